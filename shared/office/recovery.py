"""Keeping a conversation usable when something goes wrong."""

import logging
from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelCallLimitMiddleware, ToolCallRequest, hook_config
from langchain.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langgraph.runtime import Runtime
from langgraph.types import StateSnapshot

from .approvals import OutcomeUnknown

log = logging.getLogger(__name__)

TOO_MANY_STEPS = "Sorry, I could not finish that. Please ask for one thing at a time."
NOT_DECIDED = "The user moved on without approving this, so it was not done."
NO_RESULT = "This call was stopped before it returned. It may or may not have taken effect."


def report_failure(error: Exception, request: ToolCallRequest) -> str:
    """For `ToolErrorMiddleware`: the log gets the exception, and the model a fixed sentence."""
    name = request.tool_call["name"]
    log.error("Tool %s failed", name, exc_info=error)
    if isinstance(error, OutcomeUnknown):
        return NO_RESULT
    return (
        f"{name} is not working just now. If it changes something, that may have happened. "
        "Do not retry; ask the user to try later."
    )


class CallLimit(ModelCallLimitMiddleware[Any, Any]):
    """LangChain's limit, with a closing sentence that is fit for a customer."""

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        if super().before_model(state, runtime):
            return {"jump_to": "end", "messages": [AIMessage(TOO_MANY_STEPS)]}
        return None


def results_of_unfinished_step(state: StateSnapshot, spent: set[str]) -> list[AnyMessage]:
    """A result for each call of a step that paused or failed.

    A new message makes LangGraph forget such a step, even the calls in it that did finish.
    """
    if not state.tasks:
        return []
    messages = state.values.get("messages", [])
    start = max((i for i, each in enumerate(messages) if isinstance(each, AIMessage)), default=0)
    waiting = [task for task in state.tasks if task.result is None]
    # A pause is certain to have done nothing. Nobody knows how far a stopped call came.
    all_paused = all(task.interrupts and not task.error for task in waiting)
    all_paused &= not any(pause.id in spent for pause in state.interrupts)
    paired = pair_calls(messages[start:], NOT_DECIDED if all_paused else NO_RESULT)
    return [message for message in paired if isinstance(message, ToolMessage)]


def pair_calls(messages: Sequence[AnyMessage], missing: str = NO_RESULT) -> list[AnyMessage]:
    """Put a result directly after each call, because providers refuse any other conversation."""
    paired: list[AnyMessage] = []
    results: dict[str | None, ToolMessage] = {}
    # Backwards, because some providers use the same call ids again in each reply.
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            results[message.tool_call_id] = message
            continue
        if isinstance(message, AIMessage):
            for call in reversed(message.tool_calls):
                result = results.pop(call["id"], None)
                paired.append(result or _error_result(call, missing))
        paired.append(message)
    return paired[::-1]


def _error_result(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call["id"] or "", name=call["name"], status="error")
