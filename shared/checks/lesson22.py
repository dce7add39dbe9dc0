"""Checks for lesson 22: agents as tools."""

from collections.abc import AsyncIterator, Callable
from itertools import groupby
from typing import Any, NotRequired

from langchain.agents import AgentState, create_agent
from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, tool

from shared.exercises import kit
from shared.exercises.kit import Criteria, Run, call, criterion, exercise

REPORT, ANSWER = "The child's report.", "The parent's answer."
SECRET = "vault.internal:8200"


class _CartState(AgentState[Any]):
    cart: NotRequired[list[str]]


@tool
def count_stock() -> str:
    """Count what is on the shelves."""
    return "Shelf 7 is full."


def _noting(requests: list[Any], *steps: Any) -> Any:
    """A scripted model that also adds each request to a list."""

    def noted(step: Any) -> Callable[[kit.Json], Any]:
        def reply(request: kit.Json) -> Any:
            requests.append(request)
            return step

        return reply

    return kit.scripted_model(*map(noted, steps))


# Each row: criterion, the task, the parent's state.
CARTS: kit.Table = [
    ("The child reads the task and the cart", "Is it all in stock?", {"cart": ["glue", "ink"]}),
    ("The child reads another task and cart", "Which is sold out?", {"cart": ["stapler"]}),
    ("The child reads the task when there is no cart", "Do we sell tape?", {}),
]


@exercise(
    "22.1",
    kit.FUNCTION,
    hints=(
        "The child knows only what the wrapper sends it, and a model reads only messages.",
        "Add runtime: ToolRuntime, and read the cart with runtime.state.get. Put it into the "
        "text of the task. Return the .text of the last of the result's messages.",
    ),
)
def complete_task(stock_tool: Callable[..., Any]) -> Criteria:
    requests: list[Any] = []
    child = create_agent(_noting(requests, call("count_stock"), REPORT), [count_stock])
    made = kit.attempt(stock_tool, child)
    is_tool = isinstance(made.value, BaseTool)
    yield criterion("stock_tool returns a tool", is_tool, expected="a tool", got=made)
    if not is_tool:
        return
    runs, leaked = [], False
    for text, task, state in CARTS:
        requests.clear()
        steps = call("ask_stock", task=task), ANSWER
        run = kit.run_agent(
            [made.value], *steps, question="It is a surprise.", state=state, state_schema=_CartState
        )
        read = str([each["content"] for each in requests[0]["messages"]]) if requests else ""
        wanted = [task, *state.get("cart", [])]
        found = [phrase for phrase in wanted if kit.mentions(read, phrase)]
        got = f"of these, the child reads {found}" if run.ok and requests else run
        yield criterion(text, run.ok and found == wanted, given=state, expected=wanted, got=got)
        runs.append(run)
        leaked |= "surprise" in read
    yield kit.offers("The model is offered ask_stock(task)", runs[0], {"ask_stock": ["task"]})
    yield criterion(
        "The child reads none of the parent's messages",
        not leaked,
        expected="only the task and the cart",
        got="the child also read what the user said to the parent",
    )
    # Only the start is shown, because a whole result holds ids that differ on every run.
    yield criterion(
        "The parent reads only the child's last message",
        runs[0].tool_text == REPORT,
        expected=repr(REPORT),
        got=f"a text that starts with {runs[0].tool_text[:30]!r}",
    )


LOOK, REFUND = call("get_order"), call("refund")
ORDER_TASK = "Deal with A1001."


class _Orders:
    """The answer to 22.2, and a list of all that it has done."""

    def __init__(
        self, build: Callable[..., Any], *steps: Any, error: Exception | None = None
    ) -> None:
        self.done: list[str] = []
        self.notified: list[Any] = []

        @tool
        def get_order() -> str:
            """Look up the order."""
            self.done.append("get_order")
            if error:
                raise error
            return "A1001 arrived broken."

        @tool
        def refund() -> str:
            """Refund the order."""
            self.done.append("refund")
            return "Refunded."

        child_model = kit.scripted_model(*steps, REPORT)
        self.chat = kit.start(
            lambda model: build(model, child_model, [get_order, refund], self.notified.append),
            call("ask_orders", task=ORDER_TASK),
            ANSWER,
        )


# Each row: criterion, the child's calls, the decision, the tools that run.
DECISIONS: list[tuple[str, list[Any], str | None, list[str]]] = [
    ("A lookup needs no approval", [LOOK], None, ["get_order"]),
    ("An approval pays once, with no second lookup", [LOOK, REFUND], "approve",
     ["get_order", "refund"]),
    ("A rejection pays nothing, with no second lookup", [LOOK, REFUND], "reject", ["get_order"]),
]  # fmt: skip


@exercise(
    "22.2",
    kit.FUNCTION,
    hints=(
        "Which agent has the refund tool? Once the pause is in the right place, follow it on "
        "its way out through the wrapper, and think about what a resume runs again.",
        "Give the approval to the child, and leave its checkpointer unset. Catch only "
        "ConnectionError, and return your own words. Call notify after child.invoke has returned.",
    ),
)
def approved_refund(build: Callable[..., Any]) -> Criteria:
    shop = _Orders(build, REFUND)
    run = shop.chat.ask()
    yield criterion(
        "A refund pauses the parent before it is paid",
        run.interrupts and not shop.done,
        expected="a pause, and no refund yet",
        got=f"{run}\ntools that ran: {shop.done}",
        advice="Middleware covers one agent, and a pause is an exception that must get out.",
        essential=True,
    )
    notified = []
    for text, steps, decision, wanted in DECISIONS:
        shop = _Orders(build, *steps)
        run = shop.chat.ask()
        if decision:
            run = shop.chat.resume({"decisions": [{"type": decision}]})
        yield criterion(
            text,
            shop.done == wanted and REPORT in run.tool_text and run.answer == ANSWER,
            given=steps,
            expected=f"the parent reads the child's report\ntools that ran: {wanted}",
            got=f"{run}\ntools that ran: {shop.done}",
        )
        notified.append(shop.notified)
    yield kit.same(
        "notify is called once for each task",
        notified,
        [[ORDER_TASK]] * len(DECISIONS),
        given="a task with no pause, an approved one, and a rejected one",
        advice="A resume runs the wrapper from its first line.",
    )
    shop = _Orders(build, LOOK, error=ConnectionError(SECRET))
    run = shop.chat.ask()
    yield criterion(
        "After a ConnectionError the parent answers, and no model reads its text",
        run.answer == ANSWER and SECRET not in str(run.requests),
        expected=f"an answer, and no request that holds {SECRET}",
        got=run,
    )
    # A child that handles the error itself goes on, and so finishes its task.
    yield kit.same(
        "notify is called only if the child finishes",
        shop.notified,
        [ORDER_TASK] if REPORT in run.tool_text else [],
        given="a task in which get_order raises ConnectionError",
    )
    text = "Any other exception comes out of the parent"
    others = [(text, kind, kit.raising(kind)) for kind in (KeyError, PermissionError)]
    yield from kit.cases(lambda kind: _Orders(build, LOOK, error=kind("A1001")).chat.ask(), others)


READ, TASK = call("read_reviews"), call("ask_reviews", task="What do they say about pens?")


@tool
def read_reviews() -> str:
    """Read some reviews."""
    return "Nice pens."


@tool
def read_archive() -> str:
    """Read old reviews."""
    raise KeyError("archive")


class _Reviews:
    """The answer to 22.3, with the requests of its child."""

    def __init__(self, build: Callable[..., Any], parent: list[Any], child: list[Any]) -> None:
        self.by_child: list[Any] = []
        child_model, tools = _noting(self.by_child, *child), [read_reviews, read_archive]
        self.chat = kit.start(lambda model: build(model, child_model, tools), *parent)

    def ask(self, question: str = "Read the reviews.") -> Run:
        self.by_child.clear()
        return self.chat.ask(question)


# Each row: criterion, the parent's steps, the child's steps, the child's requests, the statuses.
# fmt: off
CEILINGS: kit.Table = [
    ("A child may finish on its third request",
     [TASK, ANSWER], [READ, READ, REPORT], 3, ["success"]),
    ("A child that loops is stopped after three requests, with an error",
     [TASK, ANSWER], [READ] * 4 + [REPORT], 3, ["error"]),
    ("Of four tasks at once, two run",
     [[TASK] * 4, ANSWER], [READ, REPORT], 4, ["error", "error", "success", "success"]),
    ("Of three tasks in a row, two run",
     [TASK] * 3 + [ANSWER], [REPORT], 2, ["error", "success", "success"]),
]
# fmt: on


@exercise(
    "22.3",
    kit.FUNCTION,
    hints=(
        "The parent's limit counts only the parent's requests. Two more things need a limit: "
        "the child's requests, and the number of tasks.",
        'Give the child a limit with exit_behavior="error". On the parent, handle just that '
        "exception with ToolErrorMiddleware, and add ToolCallLimitMiddleware with a run_limit.",
    ),
)
def ceiling(build: Callable[..., Any]) -> Criteria:
    for text, parent, child, requests, statuses in CEILINGS:
        shop = _Reviews(build, parent, child)
        run = shop.ask()
        got, wanted = (len(shop.by_child), sorted(run.statuses)), (requests, statuses)
        report = "requests by the child: {}, statuses of the results: {}"
        has_reports = run.tool_text.count(REPORT) == statuses.count("success")
        yield criterion(
            text,
            run.ok and got == wanted and has_reports,
            expected=f"{report.format(*wanted)}, and the child's answer in each success",
            got=f"{run}\n{report.format(*got)}",
            essential=not run.requests,
        )
    run = _Reviews(build, [TASK, ANSWER], [call("read_archive"), REPORT]).ask()
    yield kit.expect("A tool's exception comes out of the parent", run, kit.raising(KeyError))
    shop = _Reviews(build, [TASK] * 12, [REPORT])
    run = shop.ask("First question.")
    by_parent = len(run.requests) - len(shop.by_child)
    yield criterion(
        "A parent that loops is stopped in time",
        run.ok and by_parent <= 5,
        expected="at most 5 requests by the parent, and no exception",
        got=f"the parent made {by_parent} requests" if run.ok else run,
    )
    run = shop.ask()
    yield criterion(
        "The next question has the conversation, and new counts",
        run.ok and len(shop.by_child) == 2 and "First question." in str(run.requests[0]),
        expected="the parent reads the first question too, and two more tasks run",
        got=run,
        advice="Keep the checkpointer, and limit each run, not the thread.",
    )


def _reporting_agent(name: str | None, words: str, progress: Any, child: Any = None) -> Any:
    """An agent whose one tool reports progress, and then asks the child if there is one."""

    @tool
    def work(runtime: ToolRuntime) -> str:
        """Do a part of the job."""
        runtime.stream_writer(progress)
        return str(child.invoke({"messages": "Go on."})["messages"][-1].text) if child else "Raw."

    return create_agent(kit.scripted_model(call("work"), words), [work], name=name)


# Each row: what the agents are, and their names from the parent down.
TEAMS: list[tuple[str, list[str | None]]] = [
    ("one agent", ["desk"]),
    ("a parent and a child", ["front", "stock"]),
    ("three levels of agents with no names", [None, None, None]),
]


def _joined(events: list[Any]) -> list[Any]:
    """The events, with neighbouring pieces of text as one."""
    joined: list[Any] = []
    for is_text, group in groupby(events, lambda event: event[0] == "text"):
        pairs = [tuple(event) for event in group]
        joined += [("text", "".join(str(pair[1]) for pair in pairs))] if is_text else pairs
    return joined


def _events(outcome: kit.Outcome) -> list[Any]:
    items = outcome.value if isinstance(outcome.value, list) else []
    return items if all(isinstance(i, tuple | list) and len(i) == 2 for i in items) else []


# The line break arrives as a piece of its own, which is not empty.
WORDS = f"\n{ANSWER}"


def _requests_at_each_event(customer_view: Callable[..., Any]) -> Any:
    """For each event, the number of requests that the model has had when it is yielded."""
    requests: list[Any] = []

    @tool
    def work(runtime: ToolRuntime) -> str:
        """Do the job."""
        runtime.stream_writer("Started.")
        return "Raw."

    agent = create_agent(_noting(requests, call("work"), ANSWER), [work])
    events = customer_view(agent, "Is my cart in stock?")
    if isinstance(events, AsyncIterator):
        return (len(requests) async for _ in events)
    return (len(requests) for _ in events)


@exercise(
    "22.4",
    kit.FUNCTION,
    hints=(
        "Print every item of the stream once, with subgraphs=True. What tells the parent's "
        "words from a child's, and from a tool's result?",
        'In "messages" mode, data is (chunk, metadata). Yield its text only if the path is '
        'empty, metadata["langgraph_node"] is "model", and there is some text.',
    ),
)
def customer_stream(customer_view: Callable[..., Any]) -> Criteria:
    pieces = []
    for team, names in TEAMS:
        agent = None
        for depth, name in reversed(list(enumerate(names))):
            agent = _reporting_agent(name, REPORT if depth else WORDS, {"depth": depth}, agent)
        outcome = kit.attempt(customer_view, agent, "Is my cart in stock?")
        events = _events(outcome)
        wanted = [*(("progress", {"depth": n}) for n in range(len(names))), ("text", WORDS)]
        yield criterion(
            f"With {team}, it yields all progress and only the parent's words",
            _joined(events) == wanted,
            expected=f"{wanted}, with the text in pieces",
            got=_joined(events) or outcome,
        )
        pieces += [value for kind, value in events if kind == "text"]
    yield criterion(
        "The text comes in pieces, and none is empty",
        all(pieces) and WORDS not in pieces,
        expected="each piece that the model streams, if it has text",
        got=pieces[:12],
    )
    yield criterion(
        "The agent runs once, on the question",
        len(outcome.requests) == 2 * len(names) and "my cart" in str(outcome.requests[0]),
        expected=f"{2 * len(names)} requests, starting with the question",
        got=f"{len(outcome.requests)} requests",
    )
    timing = kit.attempt(_requests_at_each_event, customer_view)
    yield criterion(
        "Progress is yielded while the agent is still working",
        timing.ok and timing.value[:1] == [1],
        expected="a tool's progress is yielded before the model's next request",
        got="nothing was yielded by then" if timing.ok else timing,
        advice="Yield inside the loop over the stream. Do not collect the items first.",
    )
