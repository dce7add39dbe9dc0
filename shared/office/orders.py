"""The tools that read and refund orders."""

from functools import cache
from typing import Annotated, Any

from langchain.tools import BaseTool, ToolRuntime, tool
from pydantic import Field

from .access import SEE_ALL_ORDERS, User, current_user
from .approvals import approver_id, ask_approval
from .database import Database, sample_database, transaction
from .text import euros, tidy

Order = dict[str, Any]
OrderId = Annotated[str, Field(description="An order number such as A1001.")]

# Also the reply for somebody else's order, so that it does not reveal which numbers exist.
NOT_FOUND = "No such order for this user. Ask them to check the number, which looks like A1001."

# Made at first use, so that importing the kit writes nothing. It is only ever read.
_shared_sample = cache(sample_database)


def find_order(database: Database, order_id: str, user: User) -> Order | None:
    """The order, if it exists and this user may see it."""
    spellings = (order_id.strip(), tidy(order_id), tidy(order_id).upper())
    with transaction(database) as db:
        rows = db.execute(
            "SELECT * FROM orders WHERE lower(id) IN (lower(?), lower(?), lower(?))", spellings
        )
        visible = [order for order in map(dict, rows) if _may_see(user, order)]
    # If two ids differ only in letter case, only the exact spelling finds either.
    matches = [order for order in visible if order["id"] == order_id.strip()] or visible
    return matches[0] if len(matches) == 1 else None


def _may_see(user: User, order: Order) -> bool:
    return bool(user.id) and (order["customer"] == user.id or user.role in SEE_ALL_ORDERS)


def lookup_tool(database: Database | None) -> BaseTool:
    @tool
    def get_order(order_id: OrderId, runtime: ToolRuntime[User]) -> str:
        """Look up one order: where it is, its items and its total."""
        order = find_order(database or _shared_sample(), order_id, current_user(runtime))
        if order is None:
            return NOT_FOUND
        return f"{order['id']}: {order['items']}, {euros(order['cents'])}, {order['status']}"

    return get_order


def refund_tool(database: Database) -> BaseTool:
    @tool
    def refund_order(order_id: OrderId, runtime: ToolRuntime[User]) -> str:
        """Refund an order in full. A person is asked to approve it first."""
        user = current_user(runtime)
        # Resuming runs this function again from the top, so it always sees the order as it is now.
        while order := find_order(database, order_id, user):
            if reason := _reason_to_refuse(database, order):
                return reason
            what = f"{euros(order['cents'])} for {order['id']}"
            if not ask_approval(runtime, f"Refund {what}?", details=tuple(order.values())):
                return "The refund was not approved. Do not ask again unless the user does."
            if record_refund(database, order, approver_id(runtime)):
                return f"Refunded {what}."
        return NOT_FOUND

    return refund_order


def _reason_to_refuse(database: Database, order: Order) -> str | None:
    with transaction(database) as db:
        paid = db.execute("SELECT 1 FROM refunds WHERE order_id = ?", (order["id"],)).fetchone()
    if paid or order["status"] == "refunded":
        return f"{order['id']} was already refunded. Nothing more was paid."
    if not isinstance(order["cents"], int) or order["cents"] <= 0:
        return f"{order['id']} has no amount that can be refunded. Nothing was paid."
    return None


def record_refund(database: Database, order: Order, approved_by: str) -> bool:
    """Refund the order, unless it has changed since it was read or has a refund already."""
    with transaction(database) as db:
        # This write changes nothing. It locks the order, from this check until the refund.
        db.execute("UPDATE orders SET status = status WHERE id = ?", (order["id"],))
        rows = db.execute("SELECT * FROM orders WHERE id = ?", (order["id"],))
        if list(map(dict, rows)) != [order]:
            return False
        # The order is the idempotency key. A call id is not: a second call has a new one.
        added: int = db.execute(
            "INSERT INTO refunds VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (order["id"], order["cents"], approved_by),
        ).rowcount
        db.execute("UPDATE orders SET status = 'refunded' WHERE id = ?", (order["id"],))
    return added == 1
