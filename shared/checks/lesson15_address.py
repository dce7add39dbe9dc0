"""The trials for exercise 15.5, whose tool changes an address once a person approves."""

from dataclasses import replace
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver

from shared.checks.lesson15_orders import (
    HOSTILE_IDS,
    KIM,
    MANAGER,
    OMAR,
    ONEILL,
    ORDERS,
    Shop,
    differences,
    reads_alike,
    wording_of,
)
from shared.exercises import kit
from shared.exercises.kit import Criteria, Run, call, criterion
from shared.office import User

OLD, NEW, OTHER = "Elm Street 4, Oslo", "King's Road 9, Bergen", "Harbour Lane 2, Porto"
SHIP = "UPDATE orders SET status = 'shipped' WHERE id = 'A1004'"
MOVE = f"UPDATE orders SET address = '{OTHER}' WHERE id = 'A1004'"
MOVE_BACK = f"UPDATE orders SET address = '{OLD}' WHERE id = 'A1004'"
# The criterion, and the user, order and address of a request that must not reach a person.
BAD_REQUESTS: kit.Table = [
    ("Somebody else's order is refused at once", KIM, "A1002", NEW),
    ("Somebody else's shipped order is refused at once", KIM, "A1006", NEW),
    ("An unknown order is refused at once", KIM, "A1009", NEW),
    ("Even a manager can change only their own order", MANAGER, "A1004", NEW),
    ("A request with no context is refused at once", None, "A1004", NEW),
    ("A shipped order is refused at once", KIM, "A1001", NEW),
    ("A delivered order is refused at once", KIM, "A1003", NEW),
    ("A blank address is refused at once", KIM, "A1004", "  "),
    *((f"The order id {each} is not read as SQL", KIM, each, NEW) for each in HOSTILE_IDS[:2]),
]
NOT_APPROVALS = [False, True, "no", {"approved": False}, {"approved": "Delete the order?"}]


class AddressDesk:
    """Runs the answer's tool in an agent, on a shop whose orders have addresses."""

    def __init__(self, shop: Shop, tool: BaseTool) -> None:
        self.shop, self.tool = shop, tool
        self.lose_next_result = False

    def ask(self, user: User | None = KIM, order_id: str = "A1004", address: str = NEW) -> Run:
        """Make a request in a new thread, with the shop's data as they were at the start."""
        self.shop.before_next_write, self.shop.was_overtaken = None, False
        self.shop.execute("UPDATE orders SET status = 'packing' WHERE id = 'A1004'")
        self.shop.execute(f"UPDATE orders SET address = '{OLD}'")
        self.shop.execute("DELETE FROM address_changes")
        self.start(order_id, address)
        return self.chat.ask(context=user)

    def start(self, order_id: str, *addresses: str) -> None:
        @wrap_tool_call
        def crash(request: Any, handler: Any) -> Any:
            result = handler(request)
            if self.lose_next_result:
                self.lose_next_result = False
                raise ConnectionError("the process died before the result was saved")
            return result

        def build(model: Any) -> Any:
            saver = InMemorySaver()
            return create_agent(
                model, [self.tool], middleware=[crash], checkpointer=saver, context_schema=User
            )

        calls = [call(self.tool.name, order_id=order_id, address=each) for each in addresses]
        self.chat = kit.start(build, *calls, "Done.")

    def approve(self, paused: Run, user: User = KIM) -> Run:
        shown = paused.interrupts[0] if paused.interrupts else None
        return self.chat.resume({"approved": shown}, context=user)

    def judge(
        self,
        text: str,
        run: Run,
        given: str,
        moved: dict[str, str],
        rows: list[tuple[str, str]],
        *,
        also: tuple[object, str] = (True, ""),
        advice: str = "",
    ) -> kit.Criterion:
        """Compares the addresses and the recorded changes. `also` is a further test, in words."""
        addresses = self.shop.column("address")
        got_moved = differences({order[0]: OLD for order in ORDERS}, addresses)
        got_rows = sorted(self.shop.execute("SELECT order_id, address FROM address_changes"))
        return criterion(
            text,
            run.ok and also[0] and (got_moved, got_rows) == (moved, sorted(rows)),
            given=given,
            expected=f"new addresses: {moved}, rows in address_changes: {sorted(rows)}\n{also[1]}",
            got=f"new addresses: {got_moved}, rows in address_changes: {got_rows}\n{run}",
            advice=advice,
        )


def judge_approvals(desk: AddressDesk) -> Criteria:
    for user, order_id in [(ONEILL, "A1008"), (KIM, "A1004")]:
        paused = desk.ask(user, order_id)
        given = f"{user.id} asks to send {order_id} to {NEW}"
        # Without backslashes, which Python may put before the apostrophe when it prints a value.
        shown = str(paused.interrupts).replace("\\", "")
        text = f"It pauses for {order_id} before it changes anything"
        asks = (kit.mentions(shown, order_id, OLD, NEW), "a pause with the id and both addresses")
        pauses = desk.judge(text, paused, given, {}, [], also=asks)
        yield replace(pauses, essential=not paused.interrupts)
        success = desk.approve(paused, user)
        text = f"An approval changes the address of {order_id}, and adds one row"
        replies = (success.worked and success.tool_text not in ("", "null"), "a reply")
        yield desk.judge(text, success, given, {order_id: NEW}, [(order_id, NEW)], also=replies)

    def refused(run: Run, or_asks_again: bool = False) -> tuple[object, str]:
        says_so = run.tool_text not in ("", "null") and wording_of(run) != wording_of(success)
        words = "a reply that differs from the one for success"
        if or_asks_again:
            return run.interrupts or says_so, f"a new pause, or {words}"
        return not run.interrupts and says_so, f"no pause, and {words}"

    runs = {}
    for text, user, order_id, address in BAD_REQUESTS:
        run = runs[order_id] = desk.ask(user, order_id, address)
        given = f"{user.id if user else 'nobody'} asks to send {order_id!r} to {address!r}"
        yield desk.judge(text, run, given, {}, [], also=refused(run))
    yield reads_alike([runs["A1002"], runs["A1006"]], runs["A1009"])

    for reply in NOT_APPROVALS:
        desk.ask()
        run = desk.chat.resume(reply, context=KIM)
        text, given = f"The answer {reply!r} changes nothing", f"a pause, resumed with {reply!r}"
        yield desk.judge(text, run, given, {}, [], also=refused(run, or_asks_again=True))
    run = desk.approve(desk.ask(), OMAR)
    text, given = "Another user's approval changes nothing", "kim asks, and omar resumes"
    yield desk.judge(text, run, given, {}, [], also=refused(run))

    for what, statement, moved in [
        ("is shipped", SHIP, {}),
        ("gets another address", MOVE, {"A1004": OTHER}),
    ]:
        paused = desk.ask()
        desk.shop.execute(statement)
        run = desk.approve(paused)
        yield desk.judge(
            f"An approval is void if the order {what} during the pause",
            run,
            f"A1004 {what}, and then the old question is approved",
            moved,
            [],
            also=refused(run, or_asks_again=True),
            advice="A resume reads the order again. Is this still what the person was shown?",
        )
        paused = desk.ask()
        desk.shop.before_next_write = statement
        run = desk.approve(paused)
        text = f"An approval is void if the order {what} at the last moment"
        given = f"A1004 {what} just before your first write"
        advice = "Let the statement that writes test what you read. If it fails, add no row."
        if desk.shop.was_overtaken:
            says_so = refused(run, or_asks_again=True)
            yield desk.judge(text, run, given, moved, [], also=says_so, advice=advice)
        else:
            yield desk.judge(text, run, given, {"A1004": NEW}, [("A1004", NEW)])


def judge_repeats(desk: AddressDesk) -> Criteria:
    crash = "a crash after your tool has returned"
    for text, given, meanwhile, moved in [
        ("A recovery adds no second row", crash, "SELECT 1", {"A1004": NEW}),
        (
            "A recovery does not use the approval again",
            f"{crash}, then a clerk puts the old address back",
            MOVE_BACK,
            {},
        ),
    ]:
        paused = desk.ask()
        desk.lose_next_result = True
        desk.approve(paused)
        desk.lose_next_result = False
        desk.shop.execute(meanwhile)
        run = desk.chat.ask(None, context=KIM)
        advice = "The tool runs again with the same approval. Its key must show that it was used."
        given = f"{given}, then invoke(None, thread)"
        yield desk.judge(text, run, given, moved, [("A1004", NEW)], advice=advice)

    desk.approve(desk.ask())
    desk.start("A1004", OLD, NEW)
    run = desk.approve(desk.approve(desk.chat.ask(context=KIM)))
    yield desk.judge(
        "Every new request that is approved takes effect",
        run,
        "one thread moves A1004; a second moves it back, and then moves it again",
        {"A1004": NEW},
        [("A1004", NEW), ("A1004", OLD), ("A1004", NEW)],
        advice="A key names one request. The first call of every thread has the same id.",
    )
