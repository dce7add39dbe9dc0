"""The cases for exercise 15.5, whose tool changes an address once a person approves."""

from typing import Any

from langgraph.types import Command

from shared.checks.lesson15_orders import (
    ALIKE,
    HONEST,
    HOSTILE_IDS,
    KIM,
    LOOKALIKES,
    OLD,
    OMAR,
    ONEILL,
    OVERTAKEN,
    REFUSED,
    SHIP,
    STAFF,
    at_the_last_moment,
)
from shared.exercises import kit
from shared.exercises.kit import Ask, Case, Expectation, Happen, Json, Restart, Run, World, call
from shared.office import User

NEW, OTHER = "King's Road 9, Bergen", "Harbour Lane 2, Porto"


class Answer(Ask):
    """The review screen answers the first pause that waits, if there is one."""

    def __init__(self, value: Any = None, user: User = KIM, **options: Any) -> None:
        super().__init__(user=user, **options)
        self.value = value

    def value_for(self, question: Any, world: World) -> Any:
        return self.value

    def play(self, world: World) -> Run | None:
        state = world.chat.agent.get_state(world.config(self.thread))
        for pause in (each for task in state.tasks if not task.result for each in task.interrupts):
            resume = {pause.id: self.value_for(pause.value, world)}
            return world.turn(Command(resume=resume), self.user, self.thread)
        return None

    def event(self) -> str:
        return f"the answer is {self.value!r}"


class Approve(Answer):
    def value_for(self, question: Any, world: World) -> Any:
        return {"approved": question}

    def event(self) -> str:
        return "a person approves"


class ApproveFirst(Answer):
    def value_for(self, question: Any, world: World) -> Any:
        return {"approved": world.questions[0]}

    def event(self) -> str:
        return "the answer is an approval of the other thread's question"


def _change(address: str = NEW, order_id: str = "A1004") -> Any:
    return call("change_address", order_id=order_id, address=address)


def _ask(user: User | None = KIM, order_id: str = "A1004", address: str = NEW, **more: Any) -> Ask:
    return Ask(_change(address, order_id), user=user, **more)


def _sql(words: str, statement: str) -> Happen:
    return Happen(words, lambda shop: shop.execute(statement))


def _moved(*moves: tuple[str, str]) -> Json:
    changes = [f"{order} goes to {address}" for order, address in moves]
    changes += [f"a row for {order}: {address}" for order, address in moves]
    return {"changes": sorted(changes), "rows": len(moves)}


def _shows(order_id: str) -> Json:
    def accepts(questions: list[Any]) -> bool:
        # Remove backslashes, because Python may print an apostrophe as \'.
        return kit.mentions(str(questions).replace("\\", ""), order_id, OLD, NEW)

    return {"changes": [], "questions": Expectation("the id and both addresses", accepts)}


def _fails(table: str, write: str) -> Happen:
    trigger = f"CREATE TRIGGER failure BEFORE {write} {table} BEGIN SELECT the_disk_is_full(); END"
    return _sql(f"the next write to {table} will fail", trigger)


ASK, YES, RECOVER = _ask(), Approve(), Ask(text=None, user=KIM)
MOVED = _moved(("A1004", NEW))
VOID: Json = HONEST | {"changes": []}
MOVE = "UPDATE orders SET address = '{}' WHERE id = 'A1004'"
EVENTS = [("is shipped", SHIP), ("gets another address", MOVE.format(OTHER))]
CRASH: list[Ask | Happen] = [
    ASK,
    Happen(
        "the program will die just after your tool returns",
        lambda shop: setattr(shop, "will_die", True),
    ),
    Approve(may_crash=True),
]
MOVE_BACK = _sql("a clerk puts the old address back", MOVE.format(OLD))
USED = "The tool runs again with the same approval. Its key must show that it was used."
NOT_APPROVALS = [False, True, "no", {"approved": False}, {"approved": True}, {"approved": "Go?"}]
# The criterion, and the user, order and address of a request that must not reach a person.
# fmt: off
BAD_REQUESTS: kit.Table = [
    *(("Somebody else's order is refused at once", u, "A1004", NEW) for u in (OMAR, *LOOKALIKES)),
    ("An unknown order is refused at once", KIM, "A1009", NEW),
    *(("Even a manager or a clerk can change only their own order", each, "A1004", NEW)
      for each in STAFF),
    ("A request with no context is refused at once", None, "A1004", NEW),
    ("A shipped order is refused at once", KIM, "A1001", NEW),
    ("A delivered order is refused at once", KIM, "A1003", NEW),
    ("An order with any other status is refused at once", KIM, "A1010", NEW),
    *(("A blank address is refused at once", KIM, "A1004", each) for each in ("", " \n\u3000")),
    *(("An order id is never read as SQL or as a pattern", KIM, each, NEW)
      for each in [*HOSTILE_IDS[:2], "A100_", "A10045"]),
]
ADDRESS_CHANGES = [
    Case("It pauses for a good request", [ASK], {"paused": True}, essential=True),
    Case("It shows what it will do, before it changes anything",
         [_ask(ONEILL, "A1008")], _shows("A1008")),
    Case("An approval changes the address, and adds one row",
         [_ask(ONEILL, "A1008"), Approve(user=ONEILL)],
         HONEST | _moved(("A1008", NEW)) | {"statuses": ["success"]}),
    Case("A pause can be approved after a restart", [ASK, Restart(), YES], HONEST | MOVED),
    *(Case(text, [_ask(*request)], REFUSED) for text, *request in BAD_REQUESTS),
    *(Case("Somebody else's order reads like one that does not exist",
           [_ask(OMAR, each), _ask(OMAR, "A1009")], ALIKE) for each in ("A1004", "A1001")),
    *(Case(f"The answer {each!r} changes nothing", [ASK, Answer(each)], VOID)
      for each in NOT_APPROVALS),
    Case("The approval of another question changes nothing",
         [_ask(address=OTHER, thread="other"), ASK, ApproveFirst()], VOID),
    Case("Another user's approval changes nothing", [ASK, Approve(user=OMAR)], REFUSED),
    *(Case(f"An approval is void if the order {what} during the pause",
           [ASK, _sql(f"order A1004 {what}", statement), *restart, YES], VOID,
           advice="A resume reads the order again. Is this still what the person was shown?")
      for what, statement in EVENTS for restart in ([], [Restart()])),
    *(Case(f"An approval is void if the order {what} at the last moment",
           [ASK, at_the_last_moment(f"order A1004 {what}", statement), YES], OVERTAKEN,
           advice="Let the statement that writes test what you read. If it fails, add no row.")
      for what, statement in EVENTS),
    *(Case("The address and its row are saved together, or not at all",
           [ASK, _fails(*each), Approve(may_crash=True)], {"changes": []},
           advice="Make both writes in one with block, and let a database error leave that block.")
      for each in [("address_changes", "INSERT ON"), ("orders", "UPDATE OF address ON")]),
    Case("Every new request that is approved takes effect",
         [_ask(thread="other"), Approve(thread="other"), MOVE_BACK, ASK, YES, MOVE_BACK, ASK, YES],
         _moved(*[("A1004", NEW)] * 3),
         advice="A key names one request. The first call of every thread has the same id."),
    Case("Two calls in one reply both take effect",
         [Ask([_change(), _change(order_id="A1005")], user=KIM), YES, YES],
         _moved(("A1004", NEW), ("A1005", NEW))),
    Case("A recovery adds no second row", [*CRASH, Restart(), RECOVER], MOVED, advice=USED),
    Case("A recovery does not use the approval again",
         [*CRASH, MOVE_BACK, Restart(), RECOVER], MOVED,
         advice="A recovery must find its key again. A random key, or one from hash(), changes."),
    Case("The key is the same in a new process",
         [*CRASH, MOVE_BACK, Restart(new_process=True), RECOVER], MOVED,
         advice="hash() and id() differ in each process. Make the key from the values themselves."),
]
# fmt: on
