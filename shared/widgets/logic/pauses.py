"""What a paused agent is asking, and the resume values that answer it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from langgraph.types import Interrupt

from shared.widgets.logic.json_text import compact, parse, parse_or_text, readable

_DECISIONS = ("approve", "edit", "reject", "respond")


class AnswerError(ValueError):
    """An answer that cannot be sent. The agent is still paused."""


@dataclass(frozen=True)
class Question:
    interrupt_id: str
    # HumanInTheLoopMiddleware's two modes, or a tool's own interrupt().
    kind: Literal["batched", "per_call", "plain"]
    text: str
    choices: tuple[str, ...]
    tool: str = ""
    args: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Answer:
    choice: str | None
    text: str = ""


def questions(interrupts: Iterable[Interrupt]) -> list[Question]:
    return [question for pause in interrupts for question in _questions(pause)]


def resume_values(asked: Sequence[Question], answers: Sequence[Answer]) -> dict[str, Any]:
    """The value for `Command(resume=...)`, keyed by interrupt id."""
    values: dict[str, Any] = {}
    for number, (question, answer) in enumerate(zip(asked, answers, strict=True), start=1):
        which = f"request {number}" if len(asked) > 1 else "this request"
        if answer.choice not in question.choices:
            raise AnswerError(f"Choose an answer for {which}: {', '.join(question.choices)}.")
        if answer.choice in ("respond", "answer") and not answer.text.strip():
            raise AnswerError(f"Type the answer to {which}.")
        key = question.interrupt_id
        if question.kind == "plain":
            typed = answer.choice == "answer"
            values[key] = parse_or_text(answer.text) if typed else answer.choice == "approve"
        elif question.kind == "per_call":
            values[key] = _decision(question, answer)
        else:
            batch = values.setdefault(key, {"decisions": []})
            batch["decisions"].append(_decision(question, answer))
    return values


def _questions(pause: Interrupt) -> Iterator[Question]:
    value = pause.value if isinstance(pause.value, dict) else {}
    if value.get("action_requests") and "review_configs" in value:
        for action, review in zip(value["action_requests"], value["review_configs"], strict=True):
            yield _review(pause.id, "batched", action, review["allowed_decisions"])
    elif value.get("type") == "tool_approval" and isinstance(pause.response_schema, dict):
        yield _review(pause.id, "per_call", value, _allowed(pause.response_schema))
    else:
        yield Question(pause.id, "plain", readable(pause.value), ("approve", "reject", "answer"))


def _review(
    interrupt_id: str,
    kind: Literal["batched", "per_call"],
    action: Mapping[str, Any],
    allowed: Sequence[str],
) -> Question:
    name, args = action["name"], action["args"]
    text = f"{name}({', '.join(f'{key}={compact(value)}' for key, value in args.items())})"
    # The stock description is a heading and then the same call again.
    if note := action.get("description", "").partition(f"\n\nTool: {name}\nArgs: ")[0]:
        text += f"\n{note}"
    choices = tuple(choice for choice in _DECISIONS if choice in allowed)
    return Question(interrupt_id, kind, text, choices, name, args)


def _allowed(schema: Mapping[str, Any]) -> list[str]:
    if "discriminator" in schema:
        return list(schema["discriminator"]["mapping"])
    return [schema["properties"]["type"]["const"]]


def _decision(question: Question, answer: Answer) -> dict[str, Any]:
    decision: dict[str, Any] = {"type": answer.choice}
    if answer.choice == "edit":
        decision["edited_action"] = {"name": question.tool, "args": _edited(question, answer.text)}
    elif answer.choice != "approve" and answer.text.strip():
        decision["message"] = answer.text
    return decision


def _edited(question: Question, text: str) -> dict[str, Any]:
    try:
        args = parse(text)
    except ValueError as error:
        raise AnswerError(f"The edit of {question.tool} is not valid JSON: {error}.") from None
    if not isinstance(args, dict):
        raise AnswerError(f"The edit of {question.tool} must be a JSON object, in {{braces}}.")
    return args
