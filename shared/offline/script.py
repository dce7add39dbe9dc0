"""Replies fixed in advance, for a model that must do something on cue."""

from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import Any

from shared.offline.reply import Call, Reply

Step = str | Call | Sequence[Call] | EllipsisType
Script = tuple[Reply | None, ...]  # None leaves that reply to the rules


def compile_script(steps: Iterable[Step]) -> Script:
    return tuple(_reply(number, step) for number, step in enumerate(steps, start=1))


def _reply(number: int, step: Step) -> Reply | None:
    if step is ...:
        return None
    if isinstance(step, str):
        return Reply(text=step)
    if isinstance(step, Call):
        return Reply(calls=(step,))
    if isinstance(step, list | tuple) and step and all(isinstance(c, Call) for c in step):
        return Reply(calls=tuple(step))
    raise TypeError(
        f"Step {number} of the script is {step!r:.80}. A step is a sentence, a call(...), "
        "a list of calls, or ... to let the rules reply."
    )


def scripted_reply(script: Script, messages: list[dict[str, Any]]) -> Reply | None:
    # Counted over the whole conversation. Counted from the last user message, a "thanks" on the
    # same thread would play the script, and its refund, again.
    played = sum(message["role"] == "assistant" for message in messages)
    return script[played] if played < len(script) else None
