"""Find the silent traps in LangChain tools without running them. docs/lint.md lists the rules."""

from shared.lint.findings import Finding, Findings
from shared.lint.run import RULES, lint_tools

__all__ = ["RULES", "Finding", "Findings", "lint_tools"]
