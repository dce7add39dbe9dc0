"""The playground's controls for answering one question of a paused agent."""

from typing import Any

import ipywidgets as w

from shared.display.view import Row
from shared.widgets import parts
from shared.widgets.logic.json_text import compact
from shared.widgets.logic.pauses import Answer, Question

_PROMPTS = {
    "edit": "The arguments, as JSON",
    "reject": "A reason for the model (optional)",
    "respond": "The text that the model gets in place of a result",
    "answer": "The resume value: JSON, or plain text",
}


class QuestionForm:
    def __init__(self, question: Question, label: str) -> None:
        plain = question.kind == "plain"
        # Not ToggleButtons: while the kernel is busy the browser holds back a second change of
        # value, so Resume could overtake a switch from Approve to Reject. Clicks stay in order.
        self._buttons = {choice: self._button(choice) for choice in question.choices}
        self._boxes = {
            choice: w.Textarea(
                compact(question.args) if choice == "edit" else "",
                placeholder=_PROMPTS[choice],
                rows=2,
                continuous_update=False,
                layout={"width": "auto"},
            )
            for choice in question.choices
            if choice in _PROMPTS and not (plain and choice == "reject")
        }
        note = "Approve sends True, Reject sends False" if plain else ""
        text = parts.open_rows([Row(label, question.text, note, "warning")])
        buttons = w.HBox([*self._buttons.values()], layout={"flex_flow": "row wrap"})
        children = [parts.html(value=parts.scrolling(text, 160)), buttons]
        self.widget: Any = w.VBox([*children, *self._boxes.values()]).add_class("course-question")
        self._choose(None)

    def answer(self) -> Answer:
        box = self._boxes.get(self._choice or "")
        return Answer(self._choice, box.value if box else "")

    def _button(self, choice: str) -> Any:
        button = w.Button(description=choice.capitalize(), layout={"width": "6.5em"})
        button.on_click(lambda _: self._choose(choice))
        return button

    def _choose(self, chosen: str | None) -> None:
        self._choice = chosen
        for choice, button in self._buttons.items():
            button.button_style = "primary" if choice == chosen else ""
        for choice, box in self._boxes.items():
            parts.shown(box, choice == chosen)
