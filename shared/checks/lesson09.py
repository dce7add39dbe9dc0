"""Checks for lesson 09: errors and middleware."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import StringIO
from typing import Annotated, Any
from unittest.mock import patch

from langchain.agents.middleware import AgentMiddleware, ToolErrorMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, tool
from langgraph.types import Command

from shared.exercises import kit
from shared.exercises.kit import Criteria, Expectation, Run, call, criterion, exercise

SECRET = "vault.internal:8200"
HIDES_SECRET = kit.without("vault", "8200").worded(f"no part of {SECRET}")


class ShopError(Exception):
    """An exception that no answer can know by name."""


class _Service:
    """Makes a tool that raises these errors in turn and then works, and counts its runs."""

    def __init__(self, name: str, *errors: Exception, result: str = "11.42") -> None:
        self.runs = 0

        def run() -> str:
            self.runs += 1
            if self.runs <= len(errors):
                raise errors[self.runs - 1]
            return result

        self.tool = StructuredTool.from_function(run, name=name, description="A shop service.")


@tool
def save_note(call_id: Annotated[str, InjectedToolCallId]) -> Command[Any]:
    """Save a note."""
    return Command(update={"messages": [ToolMessage("Saved.", tool_call_id=call_id)]})


@contextmanager
def _logged() -> Iterator[StringIO]:
    """Collect logged errors, which Python would otherwise print in the middle of the verdict."""
    stream = StringIO()
    handler = logging.StreamHandler(stream)
    handler.setLevel(logging.ERROR)
    logging.getLogger().addHandler(handler)
    try:
        yield stream
    finally:
        logging.getLogger().removeHandler(handler)


def _call_once(service: _Service, middleware: list[Any]) -> tuple[Run, str]:
    with _logged() as log:
        run = kit.run_agent([service.tool], call(service.tool.name), "Done.", middleware=middleware)
    return run, log.getvalue()


def _naming(name: str) -> Expectation:
    return kit.containing(name).worded(f"text that names {name}")


# The patterns below read text from `kit.plain`, which has narrowed the Chinese comma and colon.
RETRY = re.compile(
    r"\bagain\b|re-?(try|tried|tries|run|attempt|send|submit|issue|invoke)|repeat|more time"
    r"|once more|one more|(another|second|new|fresh) (attempt|try|go|call|time|shot)|try.{,12}later"
    r"|重试|重来|重新|重复|再次|再[^,.。;]{,6}[试次遍]|再调用|再执行|再运行"
)
NO_RETRY = re.compile(
    r"(\b(not|cannot|never|no|stop|avoid|without)|n't)( (need|point|use|to|in|be|worth|make))*"
    r" (re-?)?(try|trie|call|run|repeat|attempt|another)(?![^.,;]*more than)[^.,;:!]*"
    r"|[^.,;:!]*(again|retry\w*) (will not|won't|does not|doesn't|cannot|is (useless|pointless))"
    r"|(不[要用必能可应得许]|无[需须法]|别|勿|禁止|停止|避免)[再重继进尝](?![^,。;]*超过)[^,。;:!]*"
    r"|[^,。;:!]*试也?(没有?用|无效|无用)"
)
MANAGER = re.compile(
    r"manage(r|ment)|supervisor|boss|经理|主管|管理[员者人层]|店长|负责人|上级|领导"
)
NO_MANAGER = re.compile(
    r"(\bnot|n't|never|no need to) (ask|contact|call|bother) (\w+ )?\w+"
    r"|(不[要用必]|无[需须]|别|勿)去?(找|问|联系|询问|请示|打扰)[^,。;:!]*"
)


def _advising(advice: re.Pattern[str], denial: re.Pattern[str], says: str) -> Expectation:
    """Text that gives the advice. Denials such as "do not try again" are removed first."""
    return kit.text_where(lambda text: advice.search(denial.sub("", kit.plain(text))), says)


# Each row: the exception, and the advice that the model must read.
KNOWN_FAILURES: kit.Table = [
    (TimeoutError, _advising(RETRY, NO_RETRY, "advises to try again")),
    (PermissionError, _advising(MANAGER, NO_MANAGER, "advises to ask a manager")),
]
# ConnectionError has the same parent as the two known exceptions.
BUGS = [KeyError("rate"), ConnectionError("reset"), ShopError("timeout: permission denied")]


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
    middleware = [ToolErrorMiddleware(on_error)]
    messages = set()
    for kind, advises in KNOWN_FAILURES:
        played = {
            name: _call_once(_Service(name, kind(SECRET)), middleware)
            for name in ("get_rate", "open_till")
        }
        runs = {f"{name} raises {kind(SECRET)!r}": run for name, (run, _) in played.items()}
        text = f"After a {kind.__name__}, the model reads the tool's name and what to do"
        rows = [(text, given, _naming(given.split()[0]) & advises) for given in runs]
        yield from kit.cases(runs.__getitem__, rows)
        (run, log), given = played["get_rate"], next(iter(runs))
        messages.add(run.tool_text.replace(kind.__name__, ""))
        if run.ok:
            text = f"The {kind.__name__}'s text is kept from the model"
            yield kit.expect(text, run, HIDES_SECRET, given=given)
        yield criterion(
            f"The {kind.__name__}'s text is logged",
            SECRET in log,
            given=given,
            expected=f"an entry from log.error that holds {SECRET}",
            got=f"the log holds {log.splitlines()[0]!r}"
            if log
            else "nothing was logged as an error",
        )
    yield criterion(
        "The two failures get different advice",
        len(messages) == 2,
        expected="one message for a TimeoutError, and another for a PermissionError",
        got="the model reads the same for both",
    )
    yield from kit.cases(
        lambda error: _call_once(_Service("get_rate", error), middleware)[0],
        [("Any other exception stops the agent", bug, kit.raising(type(bug))) for bug in BUGS],
    )


FAILURE_WORDS = [
    "fail", "wrong", "problem", "crash", "broke", "exception", "unsuccessful", "is down", "trouble",
    "fault", "issue", "timed out", "timeout", "unreachable", "interrupted", "unclear", "uncertain",
    "unconfirmed", "故障", "异常", "崩溃", "问题", "超时", "中断", "报错",
]  # fmt: skip
SAYS_IT_FAILED = kit.text_where(
    lambda text: kit.says_no(text) or kit.mentions_any(text, *FAILURE_WORDS),
    "says that it failed",
)


def _denies_order(text: str) -> bool:
    """Whether the order is denied. "No parcel yet", a bare "Error" and Python's None do not."""
    clauses = re.split(r"[,.;。]", kit.plain(re.sub(r"\b(None|\w*[Ee]rror)\b", "", text)))
    return any(
        kit.says_no(clause) or kit.mentions_any(clause, "existent", "wrong", "incorrect")
        for clause in clauses
        if kit.mentions_any(clause, "order", "订单")
        or not kit.mentions_any(clause, "parcel", "包裹", "运单")
    )


def _no_such_order(order_id: str) -> Expectation:
    return _naming(order_id) & kit.text_where(_denies_order, "says that there is no such order")


def _status(word: str, *translations: str) -> Expectation:
    return kit.text_where(lambda text: kit.mentions_any(text, word, *translations), word)


# fmt: off
ORDERS: kit.Table = [
    ("safe_get_order describes A1001", {"order_id": "A1001"},
     _status("shipped", "发货", "寄出", "发出") & kit.containing("NO-7731")),
    ("safe_get_order describes A1002", {"order_id": "A1002"},
     _status("packing", "打包", "包装", "备货", "配货") & kit.without("NO-7731", "PT-2208")),
    ("safe_get_order describes A1003", {"order_id": "A1003"},
     _status("delivered", "送达", "签收", "交付") & kit.containing("PT-2208")),
    ("safe_get_order explains an unknown id", {"order_id": "B7310"}, _no_such_order("B7310")),
    ("safe_get_order explains an unknown id", {"order_id": "A1004"}, _no_such_order("A1004")),
]
COMPARISONS: kit.Table = [
    ("The comparison: gives_the_status", "gives_the_status", "tool", '"tool" or "middleware"',
     "Compare what model_reads gives for your crashing_id."),
    ("The comparison: covers_new_bugs", "covers_new_bugs", "middleware", '"tool" or "middleware"',
     "Which repair surrounds tools not written yet?"),
]
# fmt: on


def _safety_net(middleware: list[Any]) -> Criteria:
    errors = {"get_order": KeyError, "get_rate": OSError, "open_till": ShopError}
    for name, kind in errors.items():
        error = kind(SECRET)
        run, _ = _call_once(_Service(name, error), middleware)
        given = f"{name} raises {error!r}"
        text = f"safety_net tells the model that {name} failed, without the exception's text"
        wanted = _naming(name) & SAYS_IT_FAILED & HIDES_SECRET
        yield kit.expect(text, run, wanted, given=given)
        if run.ok:
            yield criterion(
                f"safety_net marks the failure of {name} as an error",
                run.statuses == ["error"],
                given=given,
                expected='status="error"',
                got=f"the status is {', '.join(run.statuses) or 'missing'}",
            )
    service = _Service("get_rate")
    run, _ = _call_once(service, middleware)
    yield criterion(
        "safety_net leaves a working call alone",
        (run.tool_text, run.statuses, service.runs) == ("11.42", ["success"], 1),
        expected="the tool runs once, and the model reads '11.42'",
        got=f"{run}\nruns of the tool: {service.runs}",
    )
    with _logged():
        run = kit.run_agent([save_note], call("save_note"), "Done.", middleware=middleware)
    yield kit.expect("safety_net leaves a Command alone", run, "Saved.")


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
    yield from _safety_net(safety_net)
    yield from kit.predictions(comparison, COMPARISONS)


@tool
def count_pens(boxes: int) -> str:
    """Count the pens in some boxes."""
    return f"{boxes * 10} pens"


BAD_COUNT = call("count_pens", boxes="x")
# Each row: criterion, the model's calls in turn, the failures to record.
# fmt: off
MONITORED_CALLS: kit.Table = [
    ("Invalid arguments are recorded, and the result reaches the model",
     [BAD_COUNT], ["count_pens"]),
    ("An unknown tool is recorded, and the result reaches the model",
     [call("count_pads")], ["count_pads"]),
    ("A call that works is not recorded, and the result reaches the model",
     [call("read_log")], []),
    ("A tool that returns a Command is not recorded, and the result reaches the model",
     [call("save_note")], []),
    ("An exception is recorded, and still comes out of the agent",
     [call("get_rate")], ["get_rate"]),
    ("Every failure is recorded once, whatever its kind",
     [BAD_COUNT, call("count_pens", boxes=2), BAD_COUNT, call("open_till")],
     ["count_pens", "count_pens", "open_till"]),
]
# fmt: on
LOG_TEXT = "Error: failed. Error invoking tool: count_pads is not a valid tool, try one of [x]."


def _monitored(steps: list[Any], *middleware: Any) -> tuple[Run, tuple[Any, ...]]:
    """The run, and everything about it that a monitor must leave as it is."""
    services = [
        _Service("read_log", result=LOG_TEXT),
        _Service("get_rate", ConnectionError("no reply")),
        _Service("open_till", ShopError("jammed")),
    ]
    tools = [count_pens, save_note, *(service.tool for service in services)]
    with _logged():
        run = kit.run_agent(tools, *steps, "Done.", middleware=middleware)
    return run, (run.tool_text, run.statuses, repr(run.error), [each.runs for each in services])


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
    for text, steps, wanted in MONITORED_CALLS:
        failures: list[Any] = []
        run, outcome = _monitored(steps, kit.attempt(monitor, failures).value)
        yield criterion(
            text,
            failures == wanted and outcome == _monitored(steps)[1],
            given=steps,
            expected=f"failures == {wanted}, and the same outcome as without the middleware",
            got=f"failures == {failures}\n{run}",
        )


GET_RATE, CHARGE, MALFORMED = call("get_rate"), call("charge_card"), kit.raw_call("get_rate", "{")
MARKED = Expectation('status="error"', lambda run: run.statuses == ["error"])
OWN_ERROR = (
    MARKED & SAYS_IT_FAILED.worded("some text of your own that says that it failed") & HIDES_SECRET
)

ORDERS_RETRY = re.compile(
    r"\bre-?(try|run|submit|send|attempt)\b|\brepeat (the|it|this)|\banother (attempt|try)"
    r"|\b(try|call|run|charge|attempt|send|submit|pay)\b.*\b(again|once more|one more time)"
    r"|\b((try|attempt|pay)( it| this| that| the \w+)?|(call|run|send|submit|charge|do) "
    r"(it|this|that|charge card|the (tool|card|charge|payment))) "
    r"(later|soon|shortly|tomorrow|afterwards|in (a|an|\d+|some)|after (a|\d+|some)"
    r"|a second time)\b"
    r"|\b(wait\b.*|then )try\W*$|\bkeep trying|\bredo\b|\b(another|one more) (go|shot|try)\b"
    r"|\b(try|use) (with )?(another|a different) (card|payment)"
    r"|(稍后|稍候|晚点|晚些|待会儿?|一会儿?|明天)再?(试|尝试|调用|支付|付款)|换.{,3}卡"
    r"|再[来付刷扣]一[次遍]|重来"
    r"|重试|再试|(再次?|重新)(调用|扣|支付|付款|尝试|发起|提交|执行)"
)
WARNS = re.compile(
    r"\b(not|no|never|cannot|avoid|before|only|twice|double|duplicate|without|unsafe|stop)\b|n't"
    r"|[不勿别未没无前已]|禁止|避免|风险|重复|两次"
)
CLAIMS_NO_CHARGE = re.compile(
    r"\b(nothing|nobody|no (\w+ ){1,2}?) ?(was|were|has been|have been|got) "
    r"(charged|taken|made|paid|debited|billed|deducted|processed)"
    r"|(not|n't|never) (been )?(charged|debited|billed|go through|gone through)"
    # 扣没扣 asks whether there was a charge.
    r"|(?!(?<=扣)没扣)(未|没有?)(被|发生|产生|成功|任何)*(扣|收费|收款|收取)"
)
HEDGE = re.compile(
    r"\b(may|might|maybe|perhaps|possibl\w+|whether|assume|mean|say|claim|promise|sure|confirm\w*)\b"
    r"|(not|n't|never) (tell|know)|可能|也许|是否|有没有|确定|确认|保证|不代表|不意味|不要|勿"
    r"|不一定|不等于"
)
CONDITION = re.compile(
    r"\b(if|unless|until|after checking)\b|如果|若|除非|(确认|核实|核对).*[后再]"
)


def _invites_second_charge(text: str) -> bool:
    """Whether a sentence says, with no condition or warning, to try again or that it is safe to."""
    for sentence in re.split(r"[.!;。]", kit.plain(text)):
        if CONDITION.search(sentence):
            continue
        for clause in re.split(r"[,:]| - |\b(?:so|but)\b", sentence):
            if ORDERS_RETRY.search(clause) and not WARNS.search(clause):
                return True
            if CLAIMS_NO_CHARGE.search(clause) and not HEDGE.search(clause):
                return True
    return False


CAUTIOUS = kit.text_where(
    lambda text: not _invites_second_charge(text),
    "no advice to try again, and no claim that no money was taken",
)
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


class _Checkout:
    """The answer's agent, whose tools both raise these errors in turn and then work."""

    def __init__(self, build: Callable[..., Any], steps: list[Any], *errors: Exception) -> None:
        self.services = {name: _Service(name, *errors) for name in ("get_rate", "charge_card")}
        tools = [service.tool for service in self.services.values()]
        self.chat = kit.start(lambda model: build(model, tools), *steps, "Done.")

    def ask(self) -> Run:
        # Without its clock, ToolRetryMiddleware does not wait between attempts.
        with _logged(), patch("langchain.agents.middleware.tool_retry.time"):
            return self.chat.ask()

    def runs(self, name: str = "get_rate") -> int:
        return self.services[name].runs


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
    shop = _Checkout(build, [GET_RATE], *[ConnectionError(SECRET)] * 2)
    run = shop.ask()
    yield criterion(
        "get_rate is retried until it works",
        run.ok and run.tool_text == "11.42",
        given="get_rate fails twice, and then returns 11.42",
        expected="the model reads only '11.42'",
        got=f"{run}\nruns of get_rate: {shop.runs()}",
        advice="Can the exception reach the retrying before it is turned into a message?",
        essential=not run.requests,
    )
    yield from _failing_calls(build)
    yield from _turns(build)


def _failing_calls(build: Callable[..., Any]) -> Criteria:
    runs: dict[str, Run] = {}
    errors, charges = [], []
    for name, kind, text, wanted in FAILING_CALLS:
        shop = _Checkout(build, [call(name)], *[kind(SECRET)] * 9)
        given = f"{name} keeps raising {kind.__name__}"
        runs[given] = shop.ask()
        got, expected = f"runs of {name}: {shop.runs(name)}", f"runs of {name}: {wanted}"
        yield criterion(text, got == expected, given=given, expected=expected, got=got)
        text = f"When {name} fails, the model gets an error without the exception's text"
        errors.append((text, given, OWN_ERROR))
        if name == "charge_card" and runs[given].ok:
            advice = (
                "The charge may have gone through, and a second one would take the money twice."
            )
            charges.append(("A failed charge invites no second one", given, CAUTIOUS, advice))
    yield from kit.cases(runs.__getitem__, errors + charges)


def _turns(build: Callable[..., Any]) -> Criteria:
    shop = _Checkout(build, [CHARGE])
    run = shop.ask()
    yield criterion(
        "A charge that works runs once, and the model's answer ends the run",
        (shop.runs("charge_card"), run.tool_text, run.answer, len(run.requests))
        == (1, "11.42", "Done.", 2),
        given="a call to charge_card, then the answer 'Done.'",
        expected="one charge and two requests",
        got=f"{run}\ncharges: {shop.runs('charge_card')}, requests: {len(run.requests)}",
        advice="Jump back to the model only after a malformed call.",
    )
    run = _Checkout(build, [MALFORMED, MALFORMED, GET_RATE]).ask()
    rate_is_read = kit.containing("11.42").worded("the correct call runs")
    given = "two malformed calls in turn, then a correct one"
    yield kit.expect("Malformed JSON earns another turn", run, rate_is_read, given=given)
    shop = _Checkout(build, [[MALFORMED, GET_RATE]])
    run = shop.ask()
    yield criterion(
        "A valid call beside a malformed one still runs",
        run.ok and shop.runs() == 1,
        given="one reply with a malformed call and a correct one",
        expected="get_rate runs once, and there is no exception",
        got=run,
        advice="A jump back to the model skips the tools node, and leaves valid calls unanswered.",
    )
    for repeated, step in REPEATED_REPLIES:
        shop = _Checkout(build, [step] * 7)
        run = shop.ask()
        yield criterion(
            f"A model that repeats {repeated} is stopped in time",
            run.ok and len(run.requests) <= 5,
            expected="at most 5 requests, and no exception",
            got=f"it made {len(run.requests)} requests" if run.ok else run,
            advice="Limit the model's calls, and list that limit after any hook that jumps.",
        )
    run = shop.ask()
    yield criterion(
        "The next question reaches the model again",
        run.requests,
        given="a second question, after the first has reached the limit",
        expected="at least one request",
        got=run,
        advice="The limit is for one question, so the count must start again.",
    )
