"""What `check` and `hint` return, and how it is shown."""

from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import Any

from IPython.core.getipython import get_ipython

from shared.core.text import visible
from shared.display.view import Row, Tone, View, heading, panel, pre, publish, rows_view
from shared.exercises.criteria import Criterion
from shared.translation.catalogs import language_of
from shared.translation.messages import Messages, messages_for


def _reader(exercise_id: str) -> Messages:
    """The messages in the language of the copy that this notebook is in."""
    return messages_for(language_of(Path()), exercise_id[:2])


def _running_cell() -> int | None:
    shell = get_ipython()
    return shell.execution_count if shell else None


@dataclass(frozen=True, repr=False)
class _Shown:
    """It is shown once: when it is made, and not again as the value of the same cell."""

    _shown_in: set[int] = field(default_factory=set, init=False, compare=False)

    def view(self) -> View:
        raise NotImplementedError

    def announce(self) -> None:
        if (cell := _running_cell()) is not None:
            self._shown_in.add(cell)
            publish(self.view())

    def _ipython_display_(self, **options: Any) -> None:
        if _running_cell() not in self._shown_in:
            publish(self.view())

    def __repr__(self) -> str:
        return self.view().text


@dataclass(frozen=True, repr=False)
class Result(_Shown):
    exercise_id: str
    title: str
    criteria: tuple[Criterion, ...]

    @property
    def passed(self) -> bool:
        return bool(self.criteria) and all(each.met for each in self.criteria)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def feedback(self) -> str:
        """The text of the criteria that were missed."""
        say = _reader(self.exercise_id)
        return "\n".join(each.as_text(say) for each in self.criteria if not each.met)

    def view(self) -> View:
        say = _reader(self.exercise_id)
        verdict = say("solved" if self.passed else "not yet")
        title = f"{self.exercise_id} {say(self.title)}: {verdict}"
        tone: Tone = "good" if self.passed else "warning"
        html = [panel(heading(title), tone), *(_html(each, say) for each in self.criteria)]
        text = [title, *(indent(each.as_text(say), "  ") for each in self.criteria)]
        if not self.passed:
            text.append(say(f'For a nudge, run hint("{self.exercise_id}").'))
            html.append(panel(pre(text[-1])))
        return View("\n".join(html), visible("\n".join(text)))


def _html(criterion: Criterion, say: Messages) -> str:
    details = "" if criterion.met else pre(criterion.details_text(say), fold=False)
    content = heading(say(criterion.mark), say(criterion.text)) + details
    return panel(content, "good" if criterion.met else "error", "margin-left:16px")


@dataclass(frozen=True, repr=False)
class Hint(_Shown):
    exercise_id: str
    level: int
    advice: str

    def view(self) -> View:
        more = f'for more, run hint("{self.exercise_id}", 2)' if self.level == 1 else ""
        label = f"Hint {self.level} for {self.exercise_id}"
        say = _reader(self.exercise_id)
        return rows_view([Row(say(label), say(self.advice), say(more), "user")])
