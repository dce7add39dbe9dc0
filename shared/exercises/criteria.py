"""One thing that an answer must do, and whether it did."""

from collections.abc import Iterator

from shared.core.describing import describe, shorten
from shared.exercises.verdicts import Criterion as Criterion

_NOT_STATED = object()
Criteria = Iterator[Criterion]


def criterion(
    text: str,
    met: object,
    *,
    expected: object,
    got: object,
    given: object = _NOT_STATED,
    advice: str = "",
    essential: bool = False,
) -> Criterion:
    """State a criterion. A miss shows the input, what was expected, what happened and advice.

    Strings are shown as they are, and other values as Python would write them.
    """
    if met:
        return Criterion(text, True)
    stated = {
        "Input": given,
        "Expected": expected,
        "Happened": got,
        "Advice": advice or _NOT_STATED,
    }
    details = tuple(
        (label, shorten(value) if isinstance(value, str) and value else describe(value))
        for label, value in stated.items()
        if value is not _NOT_STATED
    )
    return Criterion(text, False, details, essential)
