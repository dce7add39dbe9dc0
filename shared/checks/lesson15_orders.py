"""The shop for exercises 15.4 and 15.5, and the trials for 15.4, whose tool cancels an order."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from shared.checks.lesson15_wording import reports_a_miss, reports_cancelled
from shared.exercises import kit
from shared.exercises.kit import Criteria, Run, call, criterion
from shared.office import User, connect, create_database

ORDERS = [
    ("A1001", "kim", "pens", 900, "shipped"),
    ("A1002", "omar", "pads", 1005, "packing"),
    ("A1003", "kim", "tape", 250, "delivered"),
    ("A1004", "kim", "ink", 1990, "packing"),
    ("A1005", "kim", "glue", 300, "packing"),
    ("A1006", "omar", "clips", 120, "shipped"),
    ("A1007", "kim", "cards", 700, "refunded"),
    ("A1008", "o'neill", "paper", 480, "packing"),
]
KIM, OMAR, ONEILL = (User(name, "customer") for name in ("kim", "omar", "o'neill"))
MANAGER = User("maria", "manager")
HOSTILE_IDS = ["x' OR 1=1 --", 'x" OR 1=1 --', "x' OR 'a'='a", "A100_", "%"]


class Shop:
    """A database that somebody else can change just before the answer's first write."""

    def __init__(self, path: Path) -> None:
        self.path = create_database(path, ORDERS)
        self.before_next_write: str | None = None
        """The SQL statement that somebody else is about to run."""
        self.was_overtaken = False

    @contextmanager
    def open(self) -> Iterator[sqlite3.Connection]:
        with connect(self.path) as db:
            db.set_trace_callback(self._before_statement)
            yield db

    def _before_statement(self, statement: str) -> None:
        if self.before_next_write and re.search(r"(?i)\b(update|insert|replace)\b", statement):
            other, self.before_next_write = self.before_next_write, None
            # An answer that has locked the database keeps the others out, which is right too.
            with suppress(sqlite3.OperationalError):
                with closing(sqlite3.connect(self.path, timeout=0)) as db, db:
                    db.execute(other)
                self.was_overtaken = True

    def execute(self, statement: str) -> list[tuple[Any, ...]]:
        with connect(self.path) as db:
            return [tuple(row) for row in db.execute(statement)]

    def column(self, name: str) -> dict[str, str]:
        return dict(self.execute(f"SELECT id, {name} FROM orders"))


def differences(before: dict[str, str], after: dict[str, str]) -> dict[str, str]:
    now = {key: after.get(key, "deleted") for key in before | after}
    return {key: value for key, value in now.items() if value != before.get(key)}


def wording_of(run: Run) -> str:
    """The reply without order numbers, which it may echo or give as an example."""
    return re.sub(r" ?a\d{4} ?", "", kit.plain(run.tool_text))


def reads_alike(foreign: list[Run], unknown: Run) -> kit.Criterion:
    telling = [run.tool_text for run in foreign if wording_of(run) != wording_of(unknown)]
    return criterion(
        "Somebody else's order reads like one that does not exist",
        not telling,
        expected="the same reply for both",
        got=f"Omar's order: {min(telling, default='')!r}\nan unknown one: {unknown.tool_text!r}",
    )


# The criterion, the user and the order.
REFUSALS: kit.Table = [
    ("A second call changes nothing, and says so", KIM, "A1004"),
    ("A shipped order is left alone", KIM, "A1001"),
    ("A delivered order is left alone", KIM, "A1003"),
    ("A refunded order is left alone", KIM, "A1007"),
    ("Somebody else's order is left alone", KIM, "A1002"),
    ("Somebody else's order is left alone", KIM, "A1006"),
    ("Even a manager can cancel only their own order", MANAGER, "A1002"),
    ("An unknown order gets a message", KIM, "A1009"),
    ("With no context it changes nothing", None, "A1002"),
    *(("An order id is never read as SQL or as a pattern", KIM, each) for each in HOSTILE_IDS),
]
OTHER_WORDS_FOR_NO_CHANGE = ("already", "too late", "unchanged", "sign in", "log in", "已", "太晚")


@dataclass(frozen=True, repr=False)
class Cancellation:
    """One try to cancel an order, and the statuses that changed during it."""

    run: Run
    changes: dict[str, str]
    was_cancelled_before: bool

    def reads_as_refusal(self, success: "Cancellation") -> bool:
        reply = self.run.tool_text
        if reports_cancelled(reply) and not self.was_cancelled_before:
            return False
        refuses = reports_a_miss(reply) or kit.mentions_any(reply, *OTHER_WORDS_FOR_NO_CHANGE)
        return self.run.ok and refuses and wording_of(self.run) != wording_of(success.run)

    def __repr__(self) -> str:
        changed = ", ".join(f"{order} became {status}" for order, status in self.changes.items())
        return f"{self.run}\n{changed or 'no order changed'}"


def _cancel(shop: Shop, tool: BaseTool, user: User | None, order_id: str) -> Cancellation:
    before = shop.column("status")
    step = call(tool.name, order_id=order_id)
    run = kit.run_agent([tool], step, "Done.", context=user, context_schema=User)
    return Cancellation(
        run, differences(before, shop.column("status")), before.get(order_id) == "cancelled"
    )


def judge_cancellations(shop: Shop, tool: BaseTool) -> Criteria:
    for user, typed, order_id in [(ONEILL, "A1008", "A1008"), (KIM, " a1004 ", "A1004")]:
        success = _cancel(shop, tool, user, typed)
        yield criterion(
            f"It cancels {user.id}'s own order while it is packing",
            success.run.worked
            and success.run.tool_text not in ("", "null")
            and set(re.findall(r"A\d{4}", success.run.tool_text)) <= {order_id}
            and success.changes == {order_id: "cancelled"},
            given=f"{user.id} cancels {typed!r}",
            expected=f"{order_id} becomes cancelled, and the reply names no other order",
            got=success,
        )
    runs = {}
    for text, rows in groupby(REFUSALS, lambda row: row[0]):
        for _, user, order_id in rows:
            refusal = _cancel(shop, tool, user, order_id)
            runs[user, order_id] = refusal.run
            # A schema may refuse such an id, in the library's words.
            is_invalid = order_id in HOSTILE_IDS and refusal.run.statuses == ["error"]
            refused = not refusal.changes and (is_invalid or refusal.reads_as_refusal(success))
            if not refused:
                break
        yield criterion(
            text,
            refused,
            given=f"{user.id if user else 'nobody'} cancels {order_id!r}",
            expected="no change, and a reply that says so and calls no order cancelled that is not",
            got=refusal,
        )
    foreign = [runs[key] for key in [(KIM, "A1002"), (KIM, "A1006")] if key in runs]
    yield reads_alike(foreign, runs[KIM, "A1009"])
    shop.execute("UPDATE orders SET status = 'packing' WHERE id = 'A1005'")
    shop.before_next_write = "UPDATE orders SET status = 'shipped' WHERE id = 'A1005'"
    late = _cancel(shop, tool, KIM, "A1005")
    stayed_shipped = late.changes == {"A1005": "shipped"} and late.reads_as_refusal(success)
    yield criterion(
        "An order that is shipped at the last moment stays shipped",
        stayed_shipped if shop.was_overtaken else late.changes == {"A1005": "cancelled"},
        given="kim cancels A1005, and the warehouse ships it just before your UPDATE",
        expected="A1005 stays shipped, and the reply says that it was not cancelled",
        got=late,
        advice="A status that you read earlier may no longer be true when you write.",
    )
