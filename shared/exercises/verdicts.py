"""The verdicts reached in this process. Grading reads them without importing LangChain."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Any, NamedTuple

from shared.core.text import width_of
from shared.translation.messages import Messages

_LABEL_WIDTH = 10

# These say what is wrong with an answer that cannot be judged. Any other text says what is right.
BLANK = "The answer is blank"
PARTLY_BLANK = "Part of the answer is blank"
WRONG_KIND = "The answer is not the kind of object that the task asks for"
UNREADABLE = "The check could not run the answer to the end"


@dataclass(frozen=True)
class Criterion:
    text: str
    met: bool
    details: tuple[tuple[str, str], ...] = ()
    """Label and text of what is shown under a miss."""
    essential: bool = False
    """If it is missed, the check ends, because later criteria would only repeat the miss."""

    @property
    def is_fault(self) -> bool:
        return self.text in (BLANK, PARTLY_BLANK, WRONG_KIND, UNREADABLE)

    @property
    def mark(self) -> str:
        if self.is_fault:
            return "not yet"
        return "met" if self.met else "not met"

    def details_text(self, say: Messages) -> str:
        lines = []
        for label, text in self.details:
            # A single word, such as the status "error", is a value and is not translated.
            shown = text if text.isalpha() else say(text, may_quote=label in ("Input", "Happened"))
            name = f"{say(label)}:"
            width = _LABEL_WIDTH - (width_of(name) - len(name))
            lines.append(f"{name:<{width}}{indent(shown, ' ' * _LABEL_WIDTH).lstrip()}")
        return "\n".join(lines)

    def as_text(self, say: Messages) -> str:
        details = indent(self.details_text(say), "    ")
        return f"[{say(self.mark)}] {say(self.text)}\n{details}".rstrip()


class Verdict(NamedTuple):
    """The result of one check. It holds only JSON values, to be sent between processes."""

    passed: bool
    misses: Sequence[Any] = ()
    """The text and the details of each criterion that was missed."""
    was_slow: bool = False
    """Whether a time limit may have decided it, so that a less busy computer could disagree."""

    def missed(self) -> tuple[Criterion, ...]:
        return tuple(Criterion(text, False, tuple(map(tuple, more))) for text, more in self.misses)


latest: dict[str, Verdict] = {}
"""The last verdict on each exercise, by id."""
