"""The playground's view."""

import time
from collections.abc import Mapping
from typing import Any

import ipywidgets as w

from shared.display.view import Row, heading
from shared.widgets import parts
from shared.widgets.logic.conversation import Conversation, Progress
from shared.widgets.logic.memory import with_memory
from shared.widgets.logic.pauses import AnswerError, Question
from shared.widgets.pause_form import QuestionForm
from shared.widgets.transcript import summary, transcript

_HEIGHT = 460
# Jupyter drops a kernel's messages above 1,000 a second, so a flood of progress is thinned.
_FLOOD_EVENTS, _FLOOD_SECONDS = 30, 0.1


def playground(agent: Any, contexts: Mapping[str, Any] | None = None, question: str = "") -> Any:
    """Chat with an agent, and watch its requests, calls, state, progress and pauses.

    Args:
        agent: From `create_agent`, with or without a checkpointer. It is not changed.
        contexts: A label for each context to choose from. Choosing one starts a new thread.
        question: The text that the message box starts with.
    """
    if contexts is not None and not isinstance(contexts, Mapping):
        raise TypeError('contexts takes a dict of labels and contexts: {"Kim": Context(...)}.')
    return _Playground(with_memory(agent), dict(contexts or {}), question).widget


class _Playground:
    def __init__(self, agent: Any, contexts: dict[str, Any], question: str) -> None:
        self.agent, self.question = agent, question
        self.contexts = list(contexts.values()) or [None]
        self.asked: list[Question] = []
        self.forms: list[QuestionForm] = []
        self.drawn_at = 0.0

        self.actions = parts.Actions(self.refresh)
        self.context = w.Dropdown(
            options=[str(label) for label in contexts] or ["none"],
            description="Context",
            style={"description_width": "initial"},
            layout={"width": "auto", "flex": "0 1 auto"},
        )
        self.context.observe(lambda _: self.new_thread(), "index")
        parts.shown(self.context, bool(contexts))
        self.text = w.Text(layout={"flex": "1 1 12em", "width": "auto"})
        self.text.on_msg(self.on_enter)
        self.send_button = self.actions.button("Send", self.send, main=True)
        self.new_button = self.actions.button("New thread", self.new_thread)
        self.resume_button = self.actions.button("Resume", self.resume, main=True)
        self.resume_button.layout.align_self = "flex-start"
        self.trace, self.summary = parts.html("course-trace"), parts.html("course-summary")
        self.pause = w.VBox()
        side = parts.column(
            self.pause, self.resume_button, self.actions.message, self.summary, share=4
        )
        self.widget = parts.frame(
            "course-playground",
            "Playground",
            w.HBox([self.context, self.text, self.send_button, self.new_button]),
            parts.columns(parts.column(self.trace, share=5), side),
        )
        self.new_thread()

    def new_thread(self) -> None:
        self.chat = Conversation(self.agent, self.contexts[self.context.index], self.on_change)
        # The same question under another context is the usual demonstration.
        self.text.value = self.text.value or self.question
        self.actions.message.value = ""
        self.refresh()

    def on_change(self) -> None:
        recent = self.chat.events[-_FLOOD_EVENTS:]
        flood = all(isinstance(event, Progress) for event in recent)
        if not flood or time.monotonic() - self.drawn_at > _FLOOD_SECONDS:
            self.refresh()
            self.drawn_at = time.monotonic()

    def on_enter(self, widget: Any, content: dict[str, Any], buffers: Any) -> None:
        if content.get("event") == "submit":
            self.actions.run(self.send)

    def send(self) -> None:
        text = self.text.value
        if text.strip() and not self.chat.paused:
            self.text.value = ""
            if not self.chat.events:
                self.question = text
        try:
            self.chat.send(text)
        except AnswerError as error:
            self.actions.say(Row("Not sent", str(error), tone="warning"))

    def resume(self) -> None:
        asked = self.asked
        try:
            self.chat.resume([form.answer() for form in self.forms])
        except AnswerError as error:
            self.actions.say(Row("Not resumed", str(error), tone="error"))
            if self.chat.questions == asked:
                self.asked = self.chat.questions  # keeps the forms, and what was typed in them

    def refresh(self) -> None:
        chat, busy = self.chat, self.actions.busy
        for control in (self.context, self.new_button, self.resume_button):
            control.disabled = busy
        self.send_button.disabled = busy or chat.paused
        self.text.disabled = chat.paused
        self.text.placeholder = "Paused: answer below" if chat.paused else "Type a message"
        events = transcript(chat.events) or heading("", "No messages yet.")
        self.trace.value = parts.scrolling(events, _HEIGHT, to_end=True)
        self.summary.value = parts.scrolling(summary(chat), _HEIGHT)
        if chat.paused and chat.questions is not self.asked:
            self.show_questions(chat.questions)
        parts.shown(self.pause, chat.paused)
        parts.shown(self.resume_button, chat.paused)

    def show_questions(self, asked: list[Question]) -> None:
        self.asked = asked
        self.forms = [
            QuestionForm(question, f"Paused, {n} of {len(asked)}" if len(asked) > 1 else "Paused")
            for n, question in enumerate(asked, start=1)
        ]
        breakpoint_note = parts.open_rows([Row("Paused", "", "at a breakpoint", "warning")])
        self.pause.children = [f.widget for f in self.forms] or [parts.html(value=breakpoint_note)]
