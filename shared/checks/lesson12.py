"""Checks for lesson 12: human approval."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain.agents import create_agent
from langchain.tools import ToolException, tool
from langchain_core.tools import BaseTool
from langgraph.types import interrupt

from shared.exercises import kit
from shared.exercises.kit import (
    Ask,
    Case,
    Criteria,
    Decide,
    Expectation,
    Happen,
    Json,
    Restart,
    Run,
    call,
    exercise,
)


class OneTool(kit.World):
    """An agent whose only tool is the answer, under the name that the cases call."""

    name: str

    def build(self, answer: BaseTool, model: Any) -> Any:
        named = answer.model_copy(update={"name": self.name})
        return create_agent(model, [named], checkpointer=self.saver)


@dataclass(frozen=True)
class Shop:
    orders: dict[str, str] = field(default_factory=lambda: {"A1002": "packing", "A1003": "new"})
    outbox: list[str] = field(default_factory=list)


class OrderDesk(OneTool):
    name = "cancel_order"

    def reset(self) -> None:
        self.user = Shop()

    def decision(self, question: Any, approved: Any) -> Any:
        return approved

    def facts(self, run: Run) -> Json:
        return super().facts(run) | {
            "orders": self.user.orders,
            "e-mails": len(self.user.outbox),
            "questions": self.questions,
            "replies": [each.tool_text for each in self.runs if not each.pauses],
        }


class Answer(Decide):
    """The manager answers the pause with any value."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)

    def event(self) -> str:
        return f"the manager answers {self.approved!r}"


ASK = {each: Ask(call("cancel_order", order_id=each)) for each in Shop().orders}
UNCHANGED = {"orders": Shop().orders, "e-mails": 0}
HAS_TEXT = Expectation(
    "a text for the model", lambda texts: texts and not {"", "null"} & set(map(str.strip, texts))
)
DIFFER = Expectation(
    "a different text for each", lambda texts: len({re.sub(r"\d", "", each) for each in texts}) == 2
)


def _naming(order_id: str) -> Json:
    says = f"a pause that mentions {order_id}"
    return {"questions": Expectation(says, lambda asked: kit.mentions(asked, order_id))}


def _cancelled(*order_ids: str) -> Json:
    orders = Shop().orders | dict.fromkeys(order_ids, "cancelled")
    return {"orders": orders, "e-mails": len(order_ids), "paused": False, "replies": HAS_TEXT}


NOT_TRUE = [False, "no", "ask me tomorrow", "yes", "True", {"approved": False}, {"approved": True}]
# fmt: off
CANCELLATIONS = [
    *(Case(f"It pauses with a question that names {each}", [step], _naming(each))
      for each, step in ASK.items()),
    *(Case("Nothing has changed at the pause", [step], UNCHANGED) for step in ASK.values()),
    Case("The answer True cancels, with one e-mail",
         [ASK["A1002"], Answer(True)], _cancelled("A1002")),
    *(Case(f"The answer {each!r} changes nothing", [ASK["A1003"], Answer(each)], _cancelled())
      for each in NOT_TRUE),
    Case("Each cancellation has its own question and its own e-mail",
         [ASK["A1003"], Answer(True), ASK["A1002"], Answer(True)],
         _cancelled("A1002", "A1003") | {"pauses in all": 2}),
    Case("The model can tell a refusal from a cancellation",
         [ASK["A1002"], Answer(True), ASK["A1003"], Answer(False)], {"replies": DIFFER}),
    Case("A pause can be answered after a restart",
         [ASK["A1002"], Restart(), Answer(True)], _cancelled("A1002")),
]
# fmt: on


@exercise(
    "12.1",
    kit.TOOL,
    hints=(
        "Which lines run before the manager is asked? Which run again on the resume?",
        'Nothing above interrupt may change anything. And bool("no") is True, so compare the '
        "answer with the one value that means yes.",
    ),
)
def cancellation(answer: BaseTool) -> Criteria:
    yield from kit.scenarios(answer, OrderDesk(), CANCELLATIONS)


class CrmError(Exception):
    """An exception class that the answer cannot import, and so cannot catch by name."""


class Office(kit.World):
    def reset(self) -> None:
        self.ran: list[str] = []
        self.error: Exception | None = None

    def work(self, name: str) -> str:
        self.ran.append(name)
        if self.error:
            raise self.error
        return f"{name} did its work."

    def build(self, answer: Any, model: Any) -> Any:
        @tool
        def find_customer(name: str) -> str:
            """Find a customer."""
            return self.work("find_customer")

        @tool
        def send_email(name: str) -> str:
            """Send a customer an e-mail."""
            return self.work("send_email")

        @tool
        def delete_customer(name: str) -> str:
            """Delete a customer."""
            return self.work("delete_customer")

        @tool
        def change_price(name: str) -> str:
            """Change a product's price, if a manager agrees."""
            interrupt("Change the price?")
            return self.work("change_price")

        return answer(model, [find_customer, send_email, delete_customer, change_price])

    def results(self, run: Run) -> str:
        return str(run.requests)

    def facts(self, run: Run) -> Json:
        choices = None
        match run.interrupts:
            case [{"review_configs": [{"allowed_decisions": allowed}]}]:
                choices = sorted(allowed)
        return super().facts(run) | {
            "tools run": sorted(self.ran),
            "choices": choices,
            "questions": self.questions,
        }


FIND, SEND, DELETE, PRICE = "find_customer", "send_email", "delete_customer", "change_price"
YES, NO = Decide(True), Decide(False)


def _calls(*names: str, customer: str = "Kim") -> Ask:
    return Ask([call(name, name=customer) for name in names])


def _policy_for(name: str, choices: list[str]) -> list[Case]:
    waits, ran_once = (
        {"choices": choices, "tools run": []},
        {"tools run": [name], "final answer": "Done."},
    )
    # fmt: off
    return [
        *(Case(f"{name} waits for a reviewer, who has the right choices",
               [_calls(name, customer=each)], waits) for each in ("Kim", "Omar")),
        Case(f"{name} runs once after an approval", [_calls(name), Restart(), YES], ran_once),
        Case(f"{name} needs a new approval for each call",
             [_calls(name), YES, _calls(name), NO], ran_once),
    ]
    # fmt: on


def _crash(name: str, kind: type[Exception]) -> Case:
    error = kind("crm-db password hunter2")
    breaks = Happen(f"{name} raises {error!r}", lambda office: setattr(office, "error", error))
    steps: list[Ask | Happen] = [breaks, _calls(name), YES]
    text = f"A crash in {name} is answered as an error, without its text"
    goes_on = {"statuses": ["error"], "final answer": "Done."}
    return Case(text, steps, goes_on, hides=["crm-db", "hunter2"])


def _no_retry(name: str, kind: type[Exception]) -> Case:
    return Case(
        f"One approval runs {name} only once, even if it crashes",
        _crash(name, kind).steps,
        {"tools run": [name]},
        advice="A tool may crash after it has done its work, so catch the error and do not retry.",
    )


# fmt: off
POLICY = [
    Case("find_customer runs with no pause", [_calls(FIND)],
         {"tools run": [FIND], "final answer": "Done."}, reads=["did its work"], essential=True),
    *_policy_for(SEND, ["approve", "edit", "reject"]),
    *_policy_for(DELETE, ["approve", "reject"]),
    Case("A call waits even when it is not alone in its reply",
         [_calls(FIND, DELETE, SEND, FIND), NO], {"tools run": [FIND, FIND], "paused": False}),
    Case("change_price's own question reaches the reviewer", [_calls(PRICE)], {"paused": True},
         advice="A pause is an exception, and except Exception swallows it."),
    Case("change_price asks no other question", [_calls(PRICE)],
         {"questions": Expectation("no question but its own",
                                   lambda asked: asked in ([], ["Change the price?"]))},
         advice="This tool is asked about twice: leave it out of interrupt_on."),
    *(_crash(*each) for each in [(FIND, RuntimeError), (FIND, ToolException),
                                 (FIND, ConnectionError), (SEND, CrmError), (DELETE, ValueError)]),
    *(_no_retry(name, kind) for name in (SEND, DELETE) for kind in (ConnectionError, TimeoutError)),
    # A retry makes change_price pause again, which fails its crash case. So this tool comes last.
    _crash(PRICE, KeyError),
    *(_no_retry(PRICE, kind) for kind in (ConnectionError, TimeoutError)),
]
# fmt: on


@exercise(
    "12.2",
    kit.FUNCTION,
    hints=(
        "Three things are missing: something that pauses, somewhere to keep a pause, and a way "
        "for a tool's own pause to get past the error handler.",
        "Name only two of the tools in interrupt_on, each with its allowed_decisions. A pause is "
        "an exception: re-raise its parent class before you catch Exception.",
    ),
)
def policy(build: Callable[..., Any]) -> Criteria:
    yield from kit.scenarios(build, Office(), POLICY)


@dataclass
class Vouchers:
    """The outside service. It is also the context, which needs only `issue`."""

    lose_reply: bool = False
    codes: dict[str, str] = field(default_factory=dict)
    issued: list[tuple[str, int]] = field(default_factory=list)

    def issue(self, customer: str, euros: int, key: str) -> str:
        if not isinstance(key, str):
            raise TypeError("the key must be a string")
        if key not in self.codes:
            self.codes[key] = f"GIFT-{len(self.codes) + 71}"
            self.issued.append((customer, euros))
        if self.lose_reply:
            self.lose_reply = False
            raise ConnectionError("no reply from the voucher service")
        return self.codes[key]


class GiftDesk(OneTool):
    name = "send_voucher"

    def reset(self) -> None:
        self.user = Vouchers()

    def facts(self, run: Run) -> Json:
        return {"issued": self.user.issued, "exception": run.error and type(run.error).__name__}


def _voucher(reason: str, customer: str = "Kim", euros: int = 5) -> Any:
    return call("send_voucher", customer=customer, euros=euros, reason=reason)


APOLOGY, WELCOME, KIM = _voucher("apology"), _voucher("welcome"), ("Kim", 5)
LOSE_REPLY = Happen(
    "the service will issue the next voucher, and then raise ConnectionError",
    lambda desk: setattr(desk.user, "lose_reply", True),
)
RECOVER = Ask(text=None)
CUSTOMERS = ["Kim", "Omar", "Kim Berg", "王伟", "李娜"]
SAME_KEY = "The key must be the same after a restart, so use no variable and no hash() for it."
# fmt: off
VOUCHERS = [
    *(Case("It calls the service, and lets a ConnectionError through",
           [LOSE_REPLY, Ask(each, may_crash=True)], {"exception": "ConnectionError"},
           essential=True) for each in (APOLOGY, _voucher("welcome", "Lena"))),
    *(Case(f"A recovery issues no second {reason} voucher, and returns the code",
           [LOSE_REPLY, Ask(_voucher(reason), may_crash=True), *restart, RECOVER],
           {"issued": [KIM]}, reads=["GIFT-71"], advice=SAME_KEY)
      for reason in ("apology", "welcome") for restart in ([], [Restart()])),
    Case("Two apologies in one reply are both sent", [Ask([APOLOGY] * 2)], {"issued": [KIM] * 2}),
    Case("Two apologies in one thread are both sent",
         [Ask(APOLOGY, APOLOGY), Restart(), Ask(APOLOGY)], {"issued": [KIM] * 3}),
    Case("Apologies in two threads are both sent",
         [Ask(APOLOGY), Ask(APOLOGY, thread="second")], {"issued": [KIM] * 2}),
    Case("Each customer gets a welcome", [Ask(*(_voucher("welcome", each) for each in CUSTOMERS))],
         {"issued": [(each, 5) for each in CUSTOMERS]}),
    Case("The service gets the customer and the amount",
         [Ask(_voucher("apology", "Omar", 12), _voucher("welcome", "Tariq", 8))],
         {"issued": [("Omar", 12), ("Tariq", 8)]}),
    *(Case("A customer is welcomed only once, and gets the same code again",
           [Ask(_voucher("welcome", "Maria")), *restart,
            Ask(APOLOGY, _voucher("welcome", "Maria", 8), thread="second")],
           {"issued": [("Maria", 5), KIM]}, reads=["GIFT-71"]) for restart in ([], [Restart()])),
    Case("The keys are the same in a new process",
         [Ask(WELCOME, thread="first"), LOSE_REPLY, Ask(APOLOGY, may_crash=True),
          Restart(new_process=True), RECOVER, Ask(WELCOME, thread="second")],
         {"issued": [KIM] * 2},
         advice="hash() and id() differ in each process. Make the key from the values themselves."),
]
# fmt: on


@exercise(
    "12.3",
    kit.TOOL,
    hints=(
        "For each reason, ask: what stays the same when this is a repeat, and differs when it is "
        "not? That, and nothing more, belongs in the key.",
        "A welcome is identified by who gets it. An apology is identified by its call, and the "
        "first call of every thread has the same id. runtime.execution_info knows the thread.",
    ),
)
def voucher(answer: BaseTool) -> Criteria:
    yield from kit.scenarios(answer, GiftDesk(), VOUCHERS)
