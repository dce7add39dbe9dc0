"""Keeping a conversation usable when something goes wrong."""

import logging
from typing import Any

from langchain.agents.middleware import AgentState, ToolCallRequest, after_model, before_agent
from langchain.messages import AIMessage, ToolMessage
from langgraph.runtime import Runtime

log = logging.getLogger(__name__)


def report_failure(error: Exception, request: ToolCallRequest) -> str:
    """For `ToolErrorMiddleware`: the log gets the exception, and the model a fixed sentence."""
    name = request.tool_call["name"]
    log.error("Tool %s failed", name, exc_info=error)
    return f"{name} is not working just now. Do not retry; ask the user to try later."


@after_model
def replace_broken_reply(state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any] | None:
    """A call that is not JSON would give an empty answer, and stay unanswered in the thread."""
    reply = state["messages"][-1]
    if isinstance(reply, AIMessage) and reply.invalid_tool_calls:
        return {"messages": [AIMessage("Sorry, that went wrong. Please ask again.", id=reply.id)]}
    return None


@before_agent
def drop_unanswered_calls(state: AgentState[Any], runtime: Runtime[Any]) -> dict[str, Any]:
    """A new question abandons a pause, and providers refuse a thread with a call left open."""
    answered = {m.tool_call_id for m in state["messages"] if isinstance(m, ToolMessage)}
    repaired = []
    for message in state["messages"]:
        if isinstance(message, AIMessage):
            kept = [call for call in message.tool_calls if call["id"] in answered]
            if kept != message.tool_calls:
                repaired.append(AIMessage("(Left unfinished.)", tool_calls=kept, id=message.id))
    return {"messages": repaired}
