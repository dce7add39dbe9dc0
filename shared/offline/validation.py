"""The requests that cloud providers refuse with status 400, refused here too."""

import re
from typing import Any

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
MAX_TOOLS = 128


class BadRequest(Exception):
    """The message is what the client gets to read."""


def validate(request: dict[str, Any]) -> None:
    _validate_tools(request.get("tools") or [], request.get("tool_choice"))
    _validate_messages(request.get("messages") or [])


def _validate_tools(tools: list[dict[str, Any]], choice: Any) -> None:
    if len(tools) > MAX_TOOLS:
        raise BadRequest(f"Too many tools: {len(tools)}. The limit is {MAX_TOOLS}.")
    if any("function" not in tool for tool in tools):
        raise BadRequest("The offline model takes function tools only.")
    names = [str(tool["function"].get("name", "")) for tool in tools]
    for name in names:
        if not TOOL_NAME.fullmatch(name):
            raise BadRequest(f"Invalid tool name '{name}'. Use 1 to 64 of A-Z, a-z, 0-9, _ and -.")
    if choice in (None, "auto", "none") or (choice == "required" and names):
        return
    named = choice.get("function", {}).get("name") if isinstance(choice, dict) else None
    if named not in names:
        offered = ", ".join(names) or "none"
        raise BadRequest(f"tool_choice '{named or choice}' names no tool. Offered: {offered}.")


def _validate_messages(messages: list[dict[str, Any]]) -> None:
    if not messages:
        raise BadRequest("The request has no messages.")
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            call_id = message.get("tool_call_id")
            if call_id not in waiting:
                raise BadRequest(f"The tool message for '{call_id}' answers no open tool call.")
            waiting.remove(call_id)
            _validate_tool_content(message.get("content"))
        else:
            _require_answered(waiting)
            waiting = [call["id"] for call in message.get("tool_calls") or []]
    _require_answered(waiting)


def _require_answered(waiting: list[str]) -> None:
    if waiting:
        ids = ", ".join(map(str, waiting))
        raise BadRequest(f"Each tool call must be followed by a tool message. Unanswered: {ids}.")


def _validate_tool_content(content: Any) -> None:
    for block in content if isinstance(content, list) else []:
        if isinstance(block, dict) and block.get("type") != "text":
            raise BadRequest(
                f"A tool message can hold only text, not a block of type '{block.get('type')}'. "
                "Images belong in a user message."
            )
