"""Apply every rule to every tool."""

from collections.abc import Iterator, Sequence

from shared.lint.advice import ADVICE
from shared.lint.errors import ERRORS
from shared.lint.findings import Finding, Findings
from shared.lint.inputs import read_tools
from shared.lint.subject import Subject

RULES = (*ERRORS, *ADVICE)


def lint_tools(tools: object) -> Findings:
    """Report what will go wrong when `tools` are given to an agent, errors first.

    `tools` is one tool or an iterable of them: `BaseTool` instances, plain functions, schema
    classes or provider-style dicts. No tool is run and no model is called.

    Raises:
        TypeError: If something in `tools` is not a tool.
    """
    subjects = read_tools(tools)
    found = [
        finding
        for position, subject in enumerate(subjects)
        for finding in _lint_one(subject, subjects[:position])
    ]
    found.sort(key=lambda finding: finding.severity != "error")
    return Findings(found, checked=len(subjects))


def _lint_one(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Finding]:
    # One slip often breaks several rules. The first to blame an argument knows the cause best.
    blamed: set[str] = set()
    for rule in RULES:
        for problem in rule.check(subject, earlier):
            if problem.argument in blamed:
                continue
            if problem.argument and rule.severity == "error":
                blamed.add(problem.argument)
            yield Finding(subject.name, rule.name, rule.severity, problem.message, problem.fix)
