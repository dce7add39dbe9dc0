"""Who may take a thread that was saved without an owner."""

from collections.abc import Sequence

from langchain.messages import AIMessage, AnyMessage, ToolMessage

from .access import Permissions, User
from .database import Database
from .orders import NOT_FOUND, find_order


def could_have_written(
    database: Database, permissions: Permissions, user: User, messages: Sequence[AnyMessage]
) -> bool:
    """Whether the thread holds only calls that this user may make, on orders that they may see."""
    results = {each.tool_call_id: each for each in messages if isinstance(each, ToolMessage)}
    calls = [call for each in messages if isinstance(each, AIMessage) for call in each.tool_calls]
    for call in calls:
        result = results.get(call["id"] or "")
        if result and (result.status == "error" or result.text == NOT_FOUND):
            continue
        if call["name"] not in permissions.get(user.role, ()):
            return False
        order_id = call["args"].get("order_id")
        if order_id is not None and not find_order(database, str(order_id), user):
            return False
    return user.role in permissions
