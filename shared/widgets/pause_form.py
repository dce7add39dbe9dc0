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
        options = [(choice.capitalize(), choice) for choice in question.choices]
        self._choice = w.ToggleButtons(options=options, value=None)
        self._choice.observe(lambda _: self._show_box(), "value")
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
        children = [parts.html(value=parts.scrolling(text, 160)), self._choice]
        self.widget: Any = w.VBox([*children, *self._boxes.values()]).add_class("course-question")
        self._show_box()

    def answer(self) -> Answer:
        box = self._boxes.get(self._choice.value)
        return Answer(self._choice.value, box.value if box else "")

    def _show_box(self) -> None:
        for choice, box in self._boxes.items():
            parts.shown(box, choice == self._choice.value)
