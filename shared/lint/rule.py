"""What a rule is. Adding one takes a decorated function in errors.py or advice.py."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from shared.lint.findings import Severity
from shared.lint.subject import Subject


class Problem(NamedTuple):
    """One thing a rule objects to. `argument` is set when a single argument is to blame."""

    message: str
    fix: str
    argument: str | None = None


# Receives the tool under inspection and the tools before it in the list.
Check = Callable[[Subject, Sequence[Subject]], Iterator[Problem]]


@dataclass(frozen=True)
class Rule:
    name: str
    severity: Severity
    check: Check


def rule(table: list[Rule], severity: Severity) -> Callable[[Check], Check]:
    """A decorator that adds a check to `table`, under its own name with hyphens."""

    def add(check: Check) -> Check:
        table.append(Rule(check.__name__.replace("_", "-"), severity, check))
        return check

    return add
