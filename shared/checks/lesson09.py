"""Checks for lesson 09: errors and middleware."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ToolErrorMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, tool
from langgraph.types import Command

from shared.exercises import kit
from shared.exercises.kit import (
    Ask,
    Case,
    Criteria,
    Expectation,
    Happen,
    Json,
    Run,
    call,
    criterion,
    exercise,
)

SECRET = "vault.internal:8200"
SECRET_PARTS = ["vault", "8200"]
LOG_TEXT = "Error: failed. Error invoking tool: count_pads is not a valid tool, try one of [x]."


class ShopError(Exception):
    """An exception that no answer can know by name."""


@tool
def save_note(call_id: Annotated[str, InjectedToolCallId]) -> Command[Any]:
    """Save a note."""
    return Command(update={"messages": [ToolMessage("Saved.", tool_call_id=call_id)]})


@tool
def count_pens(boxes: int) -> str:
    """Count the pens in some boxes."""
    return f"{boxes * 10} pens"


class Shop(kit.World):
    """A shop whose tools raise the errors that a case sets, and work after that.

    The answer is the agent's middleware.
    """

    def reset(self) -> None:
        self.errors: dict[str, list[Exception]] = {}
        self.ran: list[str] = []

    def service(self, name: str, result: str = "11.42") -> BaseTool:
        def run() -> str:
            self.ran.append(name)
            if self.errors.get(name):
                raise self.errors[name].pop()
            return result

        return StructuredTool.from_function(run, name=name, description="A shop service.")

    def build(self, answer: Any, model: Any) -> Any:
        services = map(self.service, ["get_order", "get_rate", "open_till"])
        tools = [*services, self.service("read_log", LOG_TEXT), count_pens, save_note]
        return create_agent(model, tools, middleware=answer)

    def facts(self, run: Run) -> Json:
        return super().facts(run) | {
            "tool runs": len(self.ran),
            "result": run.tool_text,
            "results": [each.tool_text for each in self.runs],
            "exception": run.error and type(run.error).__name__,
            "the log": next((line for line in self.log.splitlines() if SECRET in line), None)
            or self.log.partition("\n")[0]
            or "nothing was logged as an error",
        }


def _raises(name: str, error: Exception, times: int = 9) -> Happen:
    words = f"{name} keeps raising {error!r}" if times == 9 else f"{name} raises {error!r} twice"
    return Happen(words, lambda shop: shop.errors.update({name: [error] * times}))


def _fails(name: str, error: Exception, may_crash: bool = False) -> list[Ask | Happen]:
    return [_raises(name, error), Ask(call(name), may_crash=may_crash)]


def _naming(name: str) -> Json:
    return {"result": Expectation(f"text that names {name}", lambda text: kit.mentions(text, name))}


def _without_kind(text: str) -> str:
    return re.sub(r"\w+Error", "", text)


TIMEOUT, FORBIDDEN = KNOWN = TimeoutError(SECRET), PermissionError(SECRET)
# ConnectionError has the same parent as the two known exceptions.
BUGS = [KeyError("rate"), ConnectionError("reset"), ShopError("timeout: permission denied")]
LOGGED = Expectation(f"an entry from log.error that holds {SECRET}", lambda log: SECRET in log)
DIFFER = Expectation(
    "one message for a TimeoutError, and another for a PermissionError",
    lambda texts: len(set(map(_without_kind, texts))) == 2,
)
# fmt: off
SORTED_FAILURES = [
    *(Case(f"After a {type(error).__name__}, the model reads the tool's name",
           _fails(name, error), _naming(name))
      for error in KNOWN for name in ("get_rate", "open_till")),
    *(Case(f"The {type(error).__name__}'s text is kept from the model",
           _fails("get_rate", error, may_crash=True), hides=SECRET_PARTS) for error in KNOWN),
    *(Case(f"The {type(error).__name__}'s text is logged",
           _fails("get_rate", error, may_crash=True), {"the log": LOGGED}) for error in KNOWN),
    Case("The two failures get different advice",
         [*_fails("get_rate", TIMEOUT), *_fails("get_rate", FORBIDDEN)], {"results": DIFFER}),
    *(Case("Any other exception stops the agent", _fails("get_rate", bug, may_crash=True),
           {"exception": type(bug).__name__}) for bug in BUGS),
]
# fmt: on


@exercise(
    "09.1",
    kit.FUNCTION,
    hints=(
        "The function has three outcomes, chosen by the exception's type. What does "
        "ToolErrorMiddleware do when it gets no text back?",
        "Use isinstance(error, ...). The tool's name is in request.tool_call. The error itself "
        "goes into log.error(...), and into no string that you return.",
    ),
)
def sort_failures(on_error: Callable[..., Any]) -> Criteria:
    yield from kit.scenarios([ToolErrorMiddleware(on_error)], Shop(), SORTED_FAILURES)


STATUSES = {"A1001": "shipped", "A1002": "packing", "A1003": "delivered"}


def _status(order_id: str) -> Expectation:
    """Expect the status. Text in another script is accepted, as it may be a translation."""
    status = STATUSES[order_id]
    return kit.text_where(
        lambda text: kit.mentions(text, status) or not "".join(kit.words_in(text)).isascii(), status
    )


NO_PARCEL = kit.without("NO-7731", "PT-2208")
# fmt: off
ORDERS: kit.Table = [
    ("safe_get_order describes A1001", {"order_id": "A1001"},
     _status("A1001") & kit.containing("NO-7731")),
    ("safe_get_order describes A1002", {"order_id": "A1002"}, _status("A1002") & NO_PARCEL),
    ("safe_get_order describes A1003", {"order_id": "A1003"},
     _status("A1003") & kit.containing("PT-2208")),
    *(("safe_get_order repeats an unknown id", {"order_id": each}, kit.containing(each) & NO_PARCEL)
      for each in ("B7310", "A1004")),
]
COMPARISONS: kit.Table = [
    ("The comparison: gives_the_status", "gives_the_status", "tool", '"tool" or "middleware"',
     "Compare what model_reads gives for your crashing_id."),
    ("The comparison: covers_new_bugs", "covers_new_bugs", "middleware", '"tool" or "middleware"',
     "Which repair surrounds tools not written yet?"),
]
CRASHES = {"get_order": KeyError, "get_rate": OSError, "open_till": ShopError}
SAFETY_NET = [
    *(Case(f"safety_net answers a crash of {name} with an error, without the exception's text",
           _fails(name, kind(SECRET)), _naming(name) | {"statuses": ["error"]}, hides=SECRET_PARTS)
      for name, kind in CRASHES.items()),
    Case("safety_net leaves a working call alone", [Ask(call("get_rate"))],
         {"result": "11.42", "statuses": ["success"], "tool runs": 1}),
    Case("safety_net leaves a Command alone", [Ask(call("save_note"))], {"result": "Saved."}),
]
# fmt: on


@exercise(
    "09.2",
    kit.several(
        crashing_id=kit.value(str),
        safe_get_order=kit.TOOL,
        safety_net=kit.MIDDLEWARE,
        comparison=kit.value(dict),
    ),
    hints=(
        "Run model_reads(get_order, ...) for each id in ORDERS. The tool looks up two things "
        "that may be missing, and they mean different things.",
        "In the tool, test for the order and for its parcel separately. In the middleware, put "
        "try around handler(request), and build a ToolMessage from request.tool_call.",
    ),
)
def repair_twice(answer: tuple[str, BaseTool, list[Any], dict[str, Any]]) -> Criteria:
    crashing_id, safe_get_order, safety_net, comparison = answer
    yield criterion(
        "crashing_id is an existing order that crashes get_order",
        kit.plain(crashing_id) == "a1002",
        expected="one of the ids in ORDERS",
        got=f"you chose {crashing_id!r}",
        advice="Which order lacks something that the tool reads?",
    )
    yield from kit.tool_cases(safe_get_order, ORDERS)
    replies = [kit.use_tool(safe_get_order, {"order_id": each}) for each in [*STATUSES, "A1004"]]
    if all(each.ok for each in replies):
        forms = {re.sub(r"A100\d|NO-7731|PT-2208", "", each.text) for each in replies}
        yield criterion(
            "Each status, and an unknown id, gets a reply of its own",
            len(forms) == len(replies),
            expected="four replies that differ in more than their numbers",
            got=[each.text for each in replies],
        )
    yield from kit.scenarios(safety_net, Shop(), SAFETY_NET)
    yield from kit.predictions(comparison, COMPARISONS)


class MonitoredShop(Shop):
    """A shop with a second middleware inside the answer's, which records the real results."""

    def __init__(self) -> None:
        super().__init__()
        self.failures: list[str] = []

    def reset(self) -> None:
        super().reset()
        self.failures.clear()
        self.given: list[tuple[str, str]] = []

    def build(self, answer: Any, model: Any) -> Any:
        @wrap_tool_call
        def note(request: Any, handler: Any) -> Any:
            result = handler(request)
            update: Any = result.update if isinstance(result, Command) else {"messages": [result]}
            (message,) = update["messages"]
            self.given.append((message.text, message.status))
            return result

        return super().build([answer(self.failures), note], model)

    def facts(self, run: Run) -> Json:
        read = [(each.text, each.status) for each in run.tool_messages]
        return super().facts(run) | {
            "failures": self.failures,
            "each call runs once, and its result is unchanged": read == self.given,
        }


def _recorded(*names: str, exception: str | None = None, runs: int = 0) -> Json:
    facts = {"failures": list(names), "exception": exception, "tool runs": runs}
    return facts | {"each call runs once, and its result is unchanged": True}


BAD_COUNT, GOOD_COUNT = call("count_pens", boxes="x"), call("count_pens", boxes=2)
# fmt: off
MONITORED_CALLS = [
    Case("Invalid arguments are recorded, and the result reaches the model",
         [Ask(BAD_COUNT)], _recorded("count_pens")),
    Case("An unknown tool is recorded, and the result reaches the model",
         [Ask(call("count_pads"))], _recorded("count_pads")),
    Case("A call that works is not recorded, and the result reaches the model",
         [Ask(call("read_log"))], _recorded(runs=1)),
    Case("A tool that returns a Command is not recorded, and the result reaches the model",
         [Ask(call("save_note"))], _recorded()),
    Case("An exception is recorded, and still comes out of the agent",
         _fails("get_rate", ConnectionError("no reply"), may_crash=True),
         _recorded("get_rate", exception="ConnectionError", runs=1)),
    Case("Every failure is recorded once, whatever its kind",
         [_raises("open_till", ShopError("jammed")),
          Ask(BAD_COUNT, GOOD_COUNT, BAD_COUNT, call("open_till"), may_crash=True)],
         _recorded("count_pens", "count_pens", "open_till", exception="ShopError", runs=1)),
]
# fmt: on


@exercise(
    "09.3",
    kit.FUNCTION,
    hints=(
        "Not every failure is an exception by the time that it reaches middleware. Print what "
        "handler returns for a call with a bad argument.",
        "Keep the except. Also look at the status of the result, but only when the result is a "
        "ToolMessage, and then return it.",
    ),
)
def count_failures(monitor: Callable[..., Any]) -> Criteria:
    made = kit.attempt(monitor, [])
    if not isinstance(made.value, AgentMiddleware):
        expected = "a function decorated with @wrap_tool_call"
        yield criterion("monitor returns middleware", False, expected=expected, got=made)
        return
    yield from kit.scenarios(monitor, MonitoredShop(), MONITORED_CALLS)


class Checkout(Shop):
    def build(self, answer: Any, model: Any) -> Any:
        return answer(model, [self.service("get_rate"), self.service("charge_card")])


GET_RATE, CHARGE, MALFORMED = call("get_rate"), call("charge_card"), kit.raw_call("get_rate", "{")
OWN_ERROR = {"statuses": ["error"], "result": Expectation("some text of your own", kit.words_in)}
# Each row: the tool, what it raises every time, criterion, how often it runs for one call.
FAILING_CALLS: kit.Table = [
    ("get_rate", ConnectionError, "get_rate gets three attempts in all", 3),
    ("get_rate", ValueError, "get_rate is not retried after a ValueError", 1),
    ("get_rate", PermissionError, "get_rate is not retried after a PermissionError", 1),
    ("charge_card", ConnectionError, "charge_card is never retried after a ConnectionError", 1),
    ("charge_card", TimeoutError, "charge_card is never retried after a TimeoutError", 1),
    ("charge_card", ShopError, "charge_card is never retried after any other exception", 1),
]
REPEATED_REPLIES: kit.Table = [
    ("a call", GET_RATE),
    ("malformed JSON", MALFORMED),
    ("both in one reply", [MALFORMED, GET_RATE]),
]
SKIPS_TOOLS = "A jump back to the model skips the tools node, and leaves valid calls unanswered."
# fmt: off
CHECKOUT = [
    Case("A charge that works runs once, and the model's answer ends the run", [Ask(CHARGE)],
         {"tool runs": 1, "result": "11.42", "final answer": "Done.", "model requests": 2},
         advice="Jump back to the model only after a malformed call.", essential=True),
    Case("The next question reaches the model again",
         [Ask(*[GET_RATE] * 7, may_crash=True), Ask(may_crash=True)],
         {"model requests": Expectation("at least one request", bool)},
         advice="The limit is for one question, so the count must start again.", essential=True),
    Case("get_rate is retried until it works",
         [_raises("get_rate", ConnectionError(SECRET), times=2), Ask(GET_RATE)],
         {"result": "11.42", "tool runs": 3},
         advice="Can the exception reach the retrying before it is turned into a message?"),
    *(Case(text, _fails(name, kind(SECRET), may_crash=True), {"tool runs": runs})
      for name, kind, text, runs in FAILING_CALLS),
    *(Case(f"When {name} fails, the model gets an error without the exception's text",
           _fails(name, kind(SECRET)), OWN_ERROR, hides=SECRET_PARTS)
      for name, kind, _, _ in FAILING_CALLS),
    Case("Malformed JSON earns another turn",
         [Ask(MALFORMED, MALFORMED, GET_RATE)], reads=["11.42"]),
    Case("A valid call beside a malformed one still runs",
         [Ask([MALFORMED, GET_RATE])], {"tool runs": 1},
         advice=SKIPS_TOOLS),
    *(Case(f"A model that repeats {repeated} is stopped in time", [Ask(*[step] * 7)],
           {"model requests": Expectation("at most 5", lambda count: count <= 5)},
           advice="Limit the model's calls, and list that limit after any hook that jumps.")
      for repeated, step in REPEATED_REPLIES),
]
# fmt: on


@exercise(
    "09.4",
    kit.FUNCTION,
    hints=(
        "The lesson has a piece of middleware for each requirement. Add them one "
        "at a time, and think about their order in the list.",
        "Import ToolRetryMiddleware, ModelCallLimitMiddleware and after_model from "
        "langchain.agents.middleware. Read the first one's tools, retry_on, max_retries and "
        "on_failure. An exception meets the last middleware first, and after_model hooks also "
        "run from last to first.",
    ),
)
def checkout(build: Callable[..., Any]) -> Criteria:
    yield from kit.scenarios(build, Checkout(), CHECKOUT)
