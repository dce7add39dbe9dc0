"""Checks for lesson 23: a web service."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException
from fastapi.testclient import TestClient
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt
from openai import BadRequestError

from shared.exercises import kit
from shared.exercises.kit import Criteria, call, exercise

Function = Callable[..., Any]


@dataclass(frozen=True)
class User:
    name: str
    role: str = "clerk"
    boss: str = "maria"


STAFF = [User("kim"), User("kimo"), User("lena"), User("sam", boss="lena")]
USERS = {user.name: user for user in [*STAFF, User("maria", "manager"), User("noor", "manager")]}


class _HeldAgent:
    """A real agent, whose runs wait while `go_on` is clear. It knows when it is working."""

    def __init__(self, step: Any, *tools: Any, reports_before_hold: int = 0) -> None:
        model = kit.scripted_model(*[step] * 6)
        self.agent: Any = create_agent(model, tools, checkpointer=InMemorySaver())
        self.reports_before_hold = reports_before_hold
        self.go_on = asyncio.Event()
        self.go_on.set()
        self.contexts: list[Any] = []
        """One for each run that has started."""
        self._working = self._steps = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.agent, name)

    @contextmanager
    def _work(self) -> Iterator[None]:
        self._working, self._steps = self._working + 1, self._steps + 1
        try:
            yield
        finally:
            self._working -= 1

    async def aget_state(self, *args: Any, **options: Any) -> Any:
        with self._work():
            return await self.agent.aget_state(*args, **options)

    async def ainvoke(self, *args: Any, **options: Any) -> Any:
        self.contexts.append(options.get("context"))
        await self.go_on.wait()
        with self._work():
            return await self.agent.ainvoke(*args, **options)

    async def astream(self, *args: Any, **options: Any) -> AsyncIterator[Any]:
        self.contexts.append(options.get("context"))
        async with aclosing(self.agent.astream(*args, **options)) as parts:
            given = 0
            while True:
                if given == self.reports_before_hold:
                    await self.go_on.wait()
                with self._work():
                    if (part := await anext(parts, None)) is None:
                        return
                given += 1
                yield part

    async def settle(self) -> None:
        """Let every task run until it waits. No clock is read, so load changes nothing."""
        quiet_rounds = 0
        while quiet_rounds < 100:
            await asyncio.sleep(0)
            quiet_rounds = 0 if self._working else quiet_rounds + 1

    async def results(self, *work: Any) -> list[Any]:
        """Release the runs. A refusal gives its status, and another exception its name."""
        tasks, steps = [asyncio.ensure_future(each) for each in work], -1
        self.go_on.set()
        await self.settle()
        while steps != self._steps and not all(task.done() for task in tasks):
            steps = self._steps
            await asyncio.wait(tasks, timeout=0.3)  # An answer may sleep while it waits its turn.
            await self.settle()
        return [_result(task) for task in tasks]

    async def together(self, *work: Any) -> tuple[int, list[Any]]:
        """How many runs start while the first is held, and the results."""
        self.go_on.clear()
        before, tasks = len(self.contexts), []
        for each in work:
            tasks.append(asyncio.ensure_future(each))
            await self.settle()
        return len(self.contexts) - before, await self.results(*tasks)


def _result(task: asyncio.Future[Any]) -> Any:
    if not task.done() or task.cancelled():
        return "(it never ends)"
    if isinstance(error := task.exception(), HTTPException):
        return error.status_code
    if isinstance(error, BadRequestError):
        return "(the model's error)"
    return f"(it raises {type(error).__name__})" if error else task.result()


def _config(thread: str) -> Any:
    return {"configurable": {"thread_id": thread}}


def _judge(play: Function, answer: Function, table: kit.Table) -> Criteria:
    """Rows of criterion, what is done, the arguments of `play`, and what it must observe."""
    for text, story, arguments, expected in table:
        outcome = kit.attempt(play, answer, *arguments)
        got = outcome.value if outcome.ok else outcome
        yield kit.same(text, got, expected, given=story, essential=not outcome.ok)


def _repeat(request: kit.Json) -> Any:
    """A model that repeats all that the user has said, unless the last message is a cue."""
    said = [each["content"] for each in request["messages"] if each["role"] == "user"]
    cues = {"Refund": call("refund"), "Crash": kit.http_error(400)}
    return cues.get(said[-1], " ".join(said))


SEPARATORS = "-_.: "


def _post(create_app: Function, *requests: tuple[str, str, kit.Json]) -> dict[str, Any]:
    agent, replies = _HeldAgent(_repeat), []
    users = [*STAFF, *(User(f"kim{mark}lee") for mark in SEPARATORS)]
    tokens = {f"secret-{number}": user for number, user in enumerate(users)}
    headers = {user.name: {"Authorization": f"Bearer {token}"} for token, user in tokens.items()}
    headers |= {"no token": {}, "unknown token": {"Authorization": "Bearer kim"}}
    tokens["secret-phone"] = USERS["kim"]
    headers["kim's phone"] = {"Authorization": "Bearer secret-phone"}
    with TestClient(create_app(agent, tokens)) as client:
        for name, chat, body in requests:
            response = client.post(f"/chats/{chat}", json=body, headers=headers[name])
            if response.status_code == 422 and name == "kim" and "user" in body:
                return _post(create_app, (name, chat, {"text": body["text"]}))
            replies.append(response.json()["text"] if response.is_success else response.status_code)
    shown = [f"({size} characters)" if (size := len(str(each))) > 99 else each for each in replies]
    return {"replies": shown, "ran as": [getattr(user, "name", user) for user in agent.contexts]}


A, B, C = ({"text": letter} for letter in "abc")
# fmt: off
REQUESTS: kit.Table = [
    ("A chat continues, as the token's user",
     "Kim sends a, then b, to one chat; the model repeats all that it was told",
     [("kim", "1", A), ("kim", "1", B)], {"replies": ["a", "a b"], "ran as": ["kim", "kim"]}),
    ("A chat continues on another device", "Kim sends a, then b with her second token",
     [("kim", "1", A), ("kim's phone", "1", B)], {"replies": ["a", "a b"], "ran as": ["kim"] * 2}),
    ("A name in the body changes nothing", 'Kim sends a, with "user": "lena"',
     [("kim", "1", A | {"user": "lena"})], {"replies": ["a"], "ran as": ["kim"]}),
    ("A missing or unknown token gets 401", "no token, then an unknown one",
     [("no token", "1", A), ("unknown token", "1", A)], {"replies": [401, 401], "ran as": []}),
    ("Only a text of 1 to 500 characters is accepted", "texts of 0, 501 and 500 characters",
     [("kim", "1", {"text": "x" * size}) for size in (0, 501, 500)],
     {"replies": [422, 422, "(500 characters)"], "ran as": ["kim"]}),
    ("Two users do not share a chat", "Kim sends a to chat 1, and Lena sends b to chat 1",
     [("kim", "1", A), ("lena", "1", B)], {"replies": ["a", "b"], "ran as": ["kim", "lena"]}),
    ("Chats with different names stay apart", "Kim writes to chats 1 and o1, and Kimo to chat 1",
     [("kim", "1", A), ("kim", "o1", B), ("kimo", "1", C)],
     {"replies": ["a", "b", "c"], "ran as": ["kim", "kim", "kimo"]}),
]
# fmt: on


@exercise(
    "23.1",
    kit.FUNCTION,
    hints=(
        "Three things come from the client: the user, the thread and the text. Which may it "
        "choose freely?",
        "Write a dependency inside create_app that looks the token up. Remove user from Message, "
        "give text a Field, and build the thread's id from the user's name, a slash and the chat.",
    ),
)
def stop_trusting(create_app: Function) -> Criteria:
    yield from _judge(_post, create_app, REQUESTS)

    def last_reply(names: dict[str, str]) -> str:
        requests = [(user, chat, A) for user, chat in names.items()]
        return str(_post(create_app, *requests)["replies"][-1])

    text = "No choice of chat name reaches another user's chat"
    advice = "Each user here sends a to the chat named. Can their two thread ids be the same?"
    pairs = [{f"kim{mark}lee": "1", "kim": f"lee{mark}1"} for mark in SEPARATORS]
    table: kit.Table = [(text, pair, kit.equal_to("a"), advice) for pair in pairs]
    yield from kit.cases(lambda pair: kit.attempt(last_reply, pair), table)


@tool
async def refund() -> str:
    """Refund an order."""
    return str(interrupt("Refund?"))


async def _send(make_send: Function, *rounds: list[tuple[str, str]]) -> dict[str, Any]:
    """The messages of each round arrive together. The last round is reported."""
    agent = _HeldAgent(_repeat, refund)
    send = make_send(agent)
    for messages in rounds:
        at_once, results = await agent.together(*(send(*each) for each in messages))
    return _sent(at_once, results, len(agent.contexts))


async def _send_late(make_send: Function) -> dict[str, Any]:
    """A third message arrives after the first turn has ended, while the second is held."""
    agent = _HeldAgent(_repeat)
    send, tasks = make_send(agent), []
    agent.go_on.clear()
    for text in "abc":
        if text == "c":
            agent.go_on.set()  # This releases only the run that already waits.
            agent.go_on.clear()
            await agent.settle()
        tasks.append(asyncio.ensure_future(send("kim", text)))
        await agent.settle()
    await agent.results(*tasks)
    saved = (await agent.aget_state(_config("kim"))).values.get("messages", [])
    return {"in the thread": sorted(each.text for each in saved if each.type == "human")}


def _sent(at_once: int, results: list[Any], in_all: int) -> dict[str, Any]:
    return {"runs at once": at_once, "results": results, "runs in all": in_all}


# fmt: off
MESSAGES: kit.Table = [
    ("Messages on one thread take turns",
     "a, b and c together; the model repeats all that it was told",
     [[("kim", "a"), ("kim", "b"), ("kim", "c")]], _sent(1, ["a", "a b", "a b c"], 3)),
    ("Different threads do not wait for each other", "a and b together, on two threads",
     [[("kim", "a"), ("omar", "b")]], _sent(2, ["a", "b"], 2)),
    ("A paused thread gets 409", "a turn that pauses, and later a message",
     [[("kim", "Refund")], [("kim", "a")]], _sent(0, [409], 1)),
    ("A pause that begins during the wait gets 409", "a turn that pauses, together with a message",
     [[("kim", "Refund"), ("kim", "a")]], _sent(1, ["", 409], 1)),
    ("An exception comes out, and the next message runs", "the messages Crash and a, together",
     [[("kim", "Crash"), ("kim", "a")]], _sent(1, ["(the model's error)", "Crash a"], 2)),
]
LATE_MESSAGE: kit.Table = [
    ("A message that comes later waits too", "a and b together, then c after a has ended",
     [], {"in the thread": ["a", "b", "c"]}),
]
# fmt: on


@exercise(
    "23.2",
    kit.FUNCTION,
    hints=(
        "How many locks does the starter make for two messages? And what can change between its "
        "test for a pause and its run?",
        "Keep a dictionary of locks in make_send, outside send, with the thread as the key. Move "
        "the test for a pause inside the async with.",
    ),
)
def lock_each_thread(make_send: Function) -> Criteria:
    yield from _judge(_send, make_send, MESSAGES)
    yield from _judge(_send_late, make_send, LATE_MESSAGE)


async def _watch(watch: Function, reader_does: str, when: str) -> dict[str, Any]:
    @tool
    async def take_stock(runtime: ToolRuntime) -> str:
        """Count the stock."""
        for count in (120, 0, 35):
            runtime.stream_writer(count)
        if reader_does == "see a failure":
            raise ConnectionError("The scanner is off.")
        return "Counted."

    def step(request: kit.Json) -> Any:
        return "Done." if request["messages"][-1]["role"] == "tool" else call("take_stock")

    agent = _HeldAgent(step, take_stock, reports_before_hold=1)
    tasks: set[asyncio.Task[Any]] = set()
    seen: list[Any] = []

    async def read() -> None:
        async with aclosing(watch(agent, "lena", "Take stock.", tasks)) as reports:
            async for report in reports:
                seen.append(report)
                if reader_does == "close":
                    break

    agent.go_on.clear()
    reader = asyncio.ensure_future(read())
    await agent.settle()
    if reader_does == "cancel":
        reader.cancel()
        await agent.settle()
    running = [task for task in tasks if not task.done()]
    during = {"read": list(seen), "tasks": len(running), "reader has left": reader.done()}
    ending, *_ = await agent.results(reader, *running)
    if reader_does in ("stay", "see a failure") and ending:
        seen.append(ending)
    saved = (await agent.aget_state(_config("lena"))).values.get("messages", [])
    after = {"read": seen, "tasks": len(tasks), "saved messages": len(saved)}
    return during if when == "during" else after


ALL = [120, 0, 35]
# fmt: off
READERS: kit.Table = [
    ("A report arrives at once, and the task is in the set", "the run is held after one report",
     ["stay", "during"], {"read": [120], "tasks": 1, "reader has left": False}),
    ("A reader who stays gets every report, and the ending", f"the tool reports {ALL}",
     ["stay", "after"], {"read": [*ALL, {"ending": "done"}], "tasks": 0, "saved messages": 4}),
    ("A run that raises ends the stream", f"the tool reports {ALL}, and raises",
     ["see a failure", "after"],
     {"read": [*ALL, {"ending": "failed"}], "tasks": 0, "saved messages": 2}),
    ("A reader can leave while the task goes on", "the reader is cancelled after one report",
     ["cancel", "during"], {"read": [120], "tasks": 1, "reader has left": True}),
    ("The run finishes after its reader is cancelled", "the reader is cancelled after one report",
     ["cancel", "after"], {"read": [120], "tasks": 0, "saved messages": 4}),
    ("A reader can close the generator at once", "the reader closes it after one report",
     ["close", "during"], {"read": [120], "tasks": 1, "reader has left": True}),
    ("The run finishes after the generator is closed", "the reader closes it after one report",
     ["close", "after"], {"read": [120], "tasks": 0, "saved messages": 4}),
]
# fmt: on


@exercise(
    "23.3",
    kit.FUNCTION,
    hints=(
        "Whatever runs inside the generator ends with its reader. Where else can the loop over "
        "astream run, and how do its reports get back?",
        "Start a task that fills an asyncio.Queue. Use add_done_callback to mark the end and to "
        "leave the set. When the task is done, task.exception() is None unless it raised.",
    ),
)
def outlive_the_page(watch: Function) -> Criteria:
    yield from _judge(_watch, watch, READERS)


Click = tuple[str, str, str, bool]  # The decider, the asker, the pause's day, and the answer.
DAYS = {"lena": ["Mon", "Tue"], "sam": ["Wed"], "maria": ["Thu"], "kim": ["Fri"]}


async def _decide(make_decide: Function, *rounds: list[Click]) -> dict[str, Any]:
    """The clicks of each round arrive together."""
    answers: list[str] = []

    @tool
    async def book(day: str, runtime: ToolRuntime[Any]) -> str:
        """Book a day of holiday."""
        answer = interrupt(day)
        answers.append(f"{getattr(runtime.context, 'name', runtime.context)} {day} {answer!r}")
        return "Noted."

    def step(request: kit.Json) -> Any:
        last = request["messages"][-1]
        return [call("book", day=day) for day in DAYS.get(last["content"], [])] or "Done."

    agent = _HeldAgent(step, book)
    ids: dict[str, str] = {}
    clicks = [click for each in rounds for click in each]
    for asker, days in DAYS.items():
        if any(asker == name or day in days for _, name, day, _ in clicks):
            thread = _config(f"{asker}/summer")
            paused = await agent.agent.ainvoke({"messages": asker}, thread, context=USERS[asker])
            ids |= {pause.value: pause.id for pause in paused["__interrupt__"]}
    decide = make_decide(agent, dict(USERS))

    async def click(decider: str, asker: str, day: str, approved: bool) -> str:
        await decide(USERS[decider], f"{asker}/summer", ids[day], approved)
        return "ok"

    played = [await agent.together(*(click(*one) for one in each)) for each in rounds]
    results = [result for _, each in played for result in each]
    return _decided(results, sorted(answers), at_once=played[-1][0])


def _decided(results: list[Any], answers: list[str], at_once: int) -> dict[str, Any]:
    return {"results": results, "the tool got": answers, "runs at once, last round": at_once}


MONDAY, NOT_TUESDAY = ("maria", "lena", "Mon", True), ("maria", "lena", "Tue", False)
WEDNESDAY = ("lena", "sam", "Wed", True)
# fmt: off
CLICKS: kit.Table = [
    ("The boss decides, and the run goes on as the asker", "Lena, a clerk, approves Sam's day",
     [[WEDNESDAY]], _decided(["ok"], ["sam Wed True"], 1)),
    ("A decision answers only its own pause", "Lena asks for two days, and Maria rejects one",
     [[NOT_TUESDAY]], _decided(["ok"], ["lena Tue False"], 1)),
    ("Anyone but the boss gets 403", "Sam's day is approved by Sam, Kim, and two managers",
     [[(name, "sam", "Wed", True) for name in ("sam", "kim", "maria", "noor")]],
     _decided([403] * 4, [], 0)),
    ("Nobody decides their own request", "Maria approves her own day",
     [[("maria", "maria", "Thu", True)]], _decided([403], [], 0)),
    ("Another thread's pause gets 409", "Lena names Sam's thread, and the pause of Kim's day",
     [[("lena", "sam", "Fri", True)]], _decided([409], [], 0)),
    ("A refused decision leaves the pause waiting",
     "Kim's day is refused on Sam's thread, then refused to Noor, and then Maria approves it",
     [[("lena", "sam", "Fri", True)], [("noor", "kim", "Fri", True)],
      [("maria", "kim", "Fri", True)]], _decided([409, 403, "ok"], ["kim Fri True"], 1)),
    ("A decided pause gets 409 while another still waits", "Maria approves Monday, twice in turn",
     [[MONDAY], [MONDAY]], _decided(["ok", 409], ["lena Mon True"], 0)),
    ("Of two clicks together, the second gets 409", "Lena approves Sam's day twice, together",
     [[WEDNESDAY, WEDNESDAY]], _decided(["ok", 409], ["sam Wed True"], 1)),
    ("Decisions on one thread take turns", "Maria decides both of Lena's days together",
     [[MONDAY, NOT_TUESDAY]], _decided(["ok", "ok"], ["lena Mon True", "lena Tue False"], 1)),
    ("Different threads do not wait for each other", "Maria approves for Lena and Kim together",
     [[MONDAY, ("maria", "kim", "Fri", True)]],
     _decided(["ok", "ok"], ["kim Fri True", "lena Mon True"], 2)),
]
# fmt: on


@exercise(
    "23.4",
    kit.FUNCTION,
    hints=(
        "Work in this order: who asked, who may decide, the lock, whether the pause still waits, "
        "and the resume. The lesson's Desk has the last three.",
        "The asker's name is before the slash. Inside the thread's lock, look for the id among "
        "the state's interrupts. Resume with a dictionary, as the asker.",
    ),
)
def decide_holidays(make_decide: Function) -> Criteria:
    yield from _judge(_decide, make_decide, CLICKS)
