"""What lint_tools returns, and how it is displayed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from shared.display.view import Row, View, rows_view

Severity = Literal["error", "advice"]


@dataclass(frozen=True)
class Finding:
    """One problem in the tool named `tool`: `message` gives the cause and `fix` the remedy."""

    tool: str
    rule: str
    severity: Severity
    message: str
    fix: str


class Findings(list[Finding]):
    """A list of findings that displays as a report."""

    def __init__(self, findings: Iterable[Finding] = (), checked: int = 0) -> None:
        super().__init__(findings)
        self.checked = checked

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self if finding.severity == "error"]

    def __repr__(self) -> str:
        return self._view().text

    def _repr_html_(self) -> str:
        return self._view().html

    def _view(self) -> View:
        return rows_view([self._summary(), *map(_row, self)])

    def _summary(self) -> Row:
        if not self:
            label = f"No findings in {_count(self.checked, 'tool')}."
            return Row(label, "", tone="good" if self.checked else "plain")
        errors = len(self.errors)
        advice = _count(len(self) - errors, "piece")
        tools = _count(self.checked, "tool")
        return Row(f"{_count(errors, 'error')} and {advice} of advice in {tools}.", "")


def _row(finding: Finding) -> Row:
    return Row(
        f"{finding.severity}: {finding.tool}",
        f"{finding.message}\nFix: {finding.fix}",
        note=finding.rule,
        tone="error" if finding.severity == "error" else "warning",
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
