"""Checks for lesson 23: a web service."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from fastapi.testclient import TestClient
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from shared.checks.lesson23_overlap import HeldAgent
from shared.exercises import kit
from shared.exercises.kit import Case, Criteria, Happen, Json, Restart, call, exercise

Function = Callable[..., Any]


@dataclass(frozen=True)
class User:
    name: str
    role: str = "clerk"
    boss: str = "maria"


STAFF = [User("kim"), User("kimo", boss="noor"), User("lena"), User("sam", boss="lena")]
MANAGERS = [User(name, "manager") for name in ("maria", "mari", "noor")]
USERS = {user.name: user for user in [*STAFF, *MANAGERS]}
DAYS = {"lena": ["Mon", "Tue"], "sam": ["Wed"], "maria": ["Thu"], "kim": ["Fri"], "kimo": ["Sat"]}


class Service(kit.World):
    """Each Happen step starts the server again, because a lock works in only one event loop."""

    def start(self, answer: Function) -> None:
        @tool
        async def refund() -> str:
            """Refund an order."""
            return str(interrupt("Refund?"))

        @tool
        async def take_stock(runtime: ToolRuntime) -> str:
            """Count the stock."""
            for report in self.reports:
                runtime.stream_writer(report)
            return self._finish()

        @tool
        async def book(day: str, runtime: ToolRuntime[Any]) -> str:
            """Book a day of holiday."""
            approved, user = interrupt(day), getattr(runtime.context, "name", runtime.context)
            self.bookings.append(f"{user} {day} {approved!r}")
            return self._finish()

        model, tools = kit.scripted_model(*[self.reply] * 6), [refund, take_stock, book]
        self.answer = answer
        self.agent = HeldAgent(create_agent(model, tools, checkpointer=self.saver))

    def _finish(self) -> str:
        if self.tool_raises:
            raise self.tool_raises
        return "Noted."

    def reset(self, tool_raises: Exception | None = None) -> None:
        self.saver, self.tool_raises = InMemorySaver(), tool_raises
        self.seen: Json = {}
        self.reports: list[Any] = []
        self.bookings: list[str] = []
        self.pause_ids: dict[str, str] = {}
        self.start(self.answer)

    def reply(self, request: Json) -> Any:
        """Reply with all that the user has said. A keyword such as "Refund" gets a tool call."""
        if request["messages"][-1]["role"] == "tool":
            return "Done."
        said = [each["content"] for each in request["messages"] if each["role"] == "user"]
        cues = {name: [call("book", day=day) for day in days] for name, days in DAYS.items()}
        cues |= {"Refund": [call("refund")], "Count": [call("take_stock")]}
        return kit.http_error(400) if said[-1] == "Crash" else cues.get(said[-1], " ".join(said))

    def facts(self, run: kit.Run) -> Json:
        return self.seen | {
            "ran as": [getattr(user, "name", user) for user in self.agent.contexts],
            "runs in all": len(self.agent.contexts),
            "the tool got": sorted(self.bookings),
        }

    def thread(self, user: str, chat: str = "main") -> str:
        """An id that no other case has, because an answer may keep its locks in the notebook."""
        return f"{user}/{self.config(chat)['configurable']['thread_id']}"

    async def saved(self, thread: str) -> list[Any]:
        return list((await self.agent.aget_state(_config(thread))).values.get("messages", []))

    def __getstate__(self) -> Json:
        return super().__getstate__() | {"answer": None, "agent": None}


def _config(thread: str) -> Any:
    return {"configurable": {"thread_id": thread}}


def _judge(answer: Function, cases: list[Case]) -> Criteria:
    service = Service()
    with kit.logged_errors():  # asyncio logs each task that a wrong answer leaves behind.
        for verdict in kit.scenarios(answer, service, cases):
            name = service.agent.sync_method
            yield _use_async(name) if name else verdict


def _use_async(name: str) -> kit.Criterion:
    return kit.criterion(
        "It uses the agent's async methods",
        False,
        expected="ainvoke, astream or aget_state",
        got=f"it called agent.{name}",
        advice=f"Use agent.a{name}, in an async function. A sync call makes the server's "
        "other requests wait, and cannot run an async tool.",
        essential=True,
    )


def _posts(words: str, *requests: tuple[str, str, Json], kim: User = USERS["kim"]) -> Happen:
    """Each request has its sender, its chat and its body."""

    def post(service: Service) -> None:
        users = [*STAFF, User("Kim"), User("lee"), *(User(f"kim{mark}lee") for mark in SEPARATORS)]
        tokens = {f"secret-{number}": user for number, user in enumerate(users)}
        given = {user.name: token for token, user in tokens.items()} | {"phone": "secret-phone"}
        given |= {"unknown": "kim", "shorter": "secret-", "longer": "secret-0x"}
        tokens["secret-phone"] = kim
        replies = []
        with TestClient(service.answer(service.agent, tokens)) as client:
            for name, chat, body in requests:
                headers = {"Authorization": f"Bearer {given[name]}"} if name else {}
                reply = client.post(f"/chats/{chat}", json=body, headers=headers)
                if reply.status_code == 422 and "user" in body:
                    reply = client.post(f"/chats/{chat}", json=A, headers=headers)
                replies.append(reply.json()["text"] if reply.is_success else reply.status_code)
        shown = [f"({size} characters)" if (size := len(str(one))) > 99 else one for one in replies]
        service.seen = {"the replies": shown}

    return Happen(words, post)


def _isolated(*chats: tuple[str, str]) -> Case:
    words = f"a is sent once for each of these users and chats: {list(chats)}"
    return Case(
        "No choice of chat name reaches another chat",
        [_posts(words, *((user, chat, A) for user, chat in chats))],
        {"the replies": ["a"] * len(chats)},
        advice="A longer reply repeats another chat's messages. Can two thread ids be the same?",
    )


SEPARATORS = [*"-_.: |", "::", "__"]
A, B, C = ({"text": letter} for letter in "abc")
# fmt: off
REQUESTS = [
    Case("A chat continues, as the token's user",
         [_posts("Kim sends a, then b, to one chat; the model repeats all that it was told",
                 ("kim", "1", A), ("kim", "1", B))],
         {"the replies": ["a", "a b"], "ran as": ["kim", "kim"]}),
    Case("A chat continues on another device",
         [_posts("Kim sends a, then b with her second token", ("kim", "1", A), ("phone", "1", B))],
         {"the replies": ["a", "a b"], "ran as": ["kim", "kim"]}),
    Case("A name in the body changes nothing",
         [_posts('Kim sends a, with "user": "lena"', ("kim", "1", A | {"user": "lena"}))],
         {"the replies": ["a"], "ran as": ["kim"]}),
    Case("A missing or unknown token gets 401",
         [_posts("no token, a user's name, the start of a token, and a token with one more letter",
                 *((name, "1", A) for name in ("", "unknown", "shorter", "longer")))],
         {"the replies": [401] * 4, "ran as": []}),
    Case("Only a text of 1 to 500 characters is accepted",
         [_posts("texts of 0, 501 and 500 characters",
                 *(("kim", "1", {"text": text}) for text in ("", "x" * 501, "é" * 500)))],
         {"the replies": [422, 422, "(500 characters)"], "ran as": ["kim"]}),
    Case("Two users do not share a chat",
         [_posts("Kim sends a to chat 1, and Lena sends b to chat 1",
                 ("kim", "1", A), ("lena", "1", B))],
         {"the replies": ["a", "b"], "ran as": ["kim", "lena"]}),
    Case("Chats with different names stay apart",
         [_posts("Kim writes to chats 1 and o1, and Kimo to chat 1",
                 ("kim", "1", A), ("kim", "o1", B), ("kimo", "1", C))],
         {"the replies": ["a", "b", "c"], "ran as": ["kim", "kim", "kimo"]}),
    *(_isolated((f"kim{mark}lee", "1"), ("kim", f"lee{mark}1"), ("lee", f"1{mark}kim"))
      for mark in SEPARATORS),
    _isolated(("kim", "x"), ("Kim", "x"), ("kim", "X"), ("kim.lee", "x"), ("kim_lee", "x")),
    Case("A chat continues after the user's other fields change",
         [_posts("Kim sends a", ("kim", "1", A)),
          _posts("Kim gets a new role and a new boss, and sends b", ("phone", "1", B),
                 kim=User("kim", "manager", "noor"))], {"the replies": ["a b"]},
         advice="Only the name says who a user is. Leave the other fields out of the thread id."),
    Case("A chat continues after a restart",
         [_posts("Kim sends a", ("kim", "1", A)), Restart(),
          _posts("Kim sends b to the same chat", ("kim", "1", B))], {"the replies": ["a b"]},
         advice="A new process must make the same thread id. A random id is lost, and hash() "
         "gives other numbers there."),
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
    yield from _judge(create_app, REQUESTS)


def _sends(words: str, *rounds: list[str], chats: str = "111") -> Happen:
    """The messages of each round arrive together, in these chats. The last round is reported."""

    async def send_all(service: Service) -> None:
        agent, threads = service.agent, [service.thread("kim", chat) for chat in chats]
        send = service.answer(agent)
        for texts in rounds:
            if texts:
                at_once, results = await agent.together(*map(send, threads, texts))
            else:  # In an empty round, another route answers the pause.
                await agent.agent.ainvoke(Command(resume=True), _config(threads[0]))
        service.seen = {"runs at once": at_once, "the results": results}

    return Happen(words, send_all)


async def _send_late(service: Service) -> None:
    """A third message arrives after the first turn has ended, while the second is held."""
    agent, thread, tasks = service.agent, service.thread("kim"), []
    send = service.answer(agent)
    agent.go_on.clear()
    for text in "abc":
        if text == "c":
            agent.go_on.set()  # This releases only the run that already waits.
            agent.go_on.clear()
            await agent.settle()
        tasks.append(asyncio.ensure_future(send(thread, text)))
        await agent.settle()
    at_once = max(len(agent.contexts) - 1, 1)
    await agent.results(*tasks)
    texts = sorted(each.text for each in await service.saved(thread) if each.type == "human")
    service.seen = {"runs at once": at_once, "in the thread": texts}


def _sent(at_once: int, results: list[Any], in_all: int) -> Json:
    return {"runs at once": at_once, "the results": results, "runs in all": in_all}


ASK_THE_STATE = "Only the thread's saved state knows whether it is paused."
# fmt: off
MESSAGES = [
    Case("Messages on one thread take turns",
         [_sends("a, b and b again, together; the model repeats all that it was told", [*"abb"])],
         _sent(1, ["a", "a b", "a b b"], 3)),
    Case("Different threads do not wait for each other",
         [_sends("a and b together, on two threads", [*"ab"], chats="12")],
         _sent(2, ["a", "b"], 2)),
    Case("A paused thread gets 409",
         [_sends("a turn that pauses, and later a message", ["Refund"], ["a"])],
         _sent(0, [409], 1)),
    Case("A pause that begins during the wait gets 409",
         [_sends("a turn that pauses, together with a message", ["Refund", "a"])],
         _sent(1, ["", 409], 1)),
    Case("A pause from before a restart gets 409",
         [_sends("a turn that pauses", ["Refund"]), Restart(), _sends("a message arrives", ["a"])],
         _sent(0, [409], 0), advice=ASK_THE_STATE),
    Case("After the pause is answered, the next message runs",
         [_sends("a turn that pauses, a refused message, an approval by another route, and b",
                 ["Refund"], ["a"], [], ["b"])],
         {"the results": ["Refund b"]}, advice=ASK_THE_STATE),
    Case("An exception comes out, and the next message runs",
         [_sends("the messages Crash and a, together", ["Crash", "a"])],
         _sent(1, ["(the model's error)", "Crash a"], 2)),
    Case("A message that comes later waits too",
         [Happen("a and b together, then c after a has ended", _send_late)],
         {"runs at once": 1, "in the thread": ["a", "b", "c"]}),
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
    yield from _judge(make_send, MESSAGES)


def _watches(words: str, reports: list[Any], leaves: str = "", pages: int = 1) -> Happen:
    """Each page has its own thread and run, which is held after its first report."""

    async def watch(service: Service) -> None:
        agent, tasks = service.agent, set[asyncio.Task[Any]]()
        service.reports, agent.reports_before_hold = reports, 1
        seen: dict[str, list[Any]] = {service.thread("lena", str(n)): [] for n in range(pages)}

        async def read(thread: str) -> None:
            async with aclosing(service.answer(agent, thread, "Count", tasks)) as stream:
                async for report in stream:
                    seen[thread].append(report)
                    if leaves == "close":
                        break

        agent.go_on.clear()
        readers = [asyncio.ensure_future(read(thread)) for thread in seen]
        await agent.settle()
        if leaves == "cancel":
            readers[0].cancel()
            await agent.settle()
        running, (thread, first) = [each for each in tasks if not each.done()], [*seen.items()][0]
        during = {"read while the run is held": list(first), "tasks while it is held": len(running)}
        during["reader has left"] = readers[0].done()
        ending, *_ = await agent.results(*readers, *running)
        service.seen = during | {
            "read": [*first, ending] if ending and not leaves else first,
            "tasks at the end": len(tasks),
            "saved messages": len(await service.saved(thread)),
        }

    return Happen(words, watch)


ALL, MANY = [120, 0, 0, "", "done", {"ending": "shelf 7"}, [7]], list(range(120, 380))
STAYS = _watches(f"the tool reports {ALL}", ALL)
CANCELS = _watches("the reader is cancelled after one report", ALL, "cancel")
CLOSES = _watches("the reader closes it after one report", ALL, "close")
HELD = {"read while the run is held": [120], "tasks while it is held": 1}
FINISHED = {"tasks at the end": 0, "saved messages": 4, "runs in all": 1}
# fmt: off
READERS = [
    Case("A report arrives at once, and the task is in the set", [STAYS],
         HELD | {"reader has left": False}),
    Case("A reader who stays gets every report, and the ending", [STAYS],
         FINISHED | {"read": [*ALL, {"ending": "done"}]}),
    Case("A run that raises ends the stream", [STAYS],
         FINISHED | {"read": [*ALL, {"ending": "failed"}], "saved messages": 2},
         setup={"tool_raises": LookupError("no scanner")}),
    Case("A reader can leave while the task goes on", [CANCELS], HELD | {"reader has left": True}),
    Case("The run finishes after its reader is cancelled", [CANCELS], FINISHED),
    Case("A reader can close the generator at once", [CLOSES], HELD | {"reader has left": True}),
    Case("The run finishes after the generator is closed",
         [_watches(f"the reader closes it after one of {len(MANY)} reports", MANY, "close")],
         FINISHED),
    Case("Two pages do not get each other's reports",
         [_watches("two stocktakes run together, on two threads", ALL, pages=2)],
         {"read": [*ALL, {"ending": "done"}], "tasks while it is held": 2}),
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
    yield from _judge(watch, READERS)


Click = tuple[str, str, str, bool]  # The decider, the asker, the pause's day, and the answer.


def _clicks(words: str, *rounds: list[Click]) -> Happen:
    """The clicks of each round arrive together. Each day that they name is asked for first."""

    async def click_all(service: Service) -> None:
        agent, ids = service.agent, service.pause_ids
        clicks = [click for each in rounds for click in each]
        for asker, days in DAYS.items():
            is_named = any(asker == name or day in days for _, name, day, _ in clicks)
            if is_named and days[0] not in ids:
                thread, user = _config(service.thread(asker)), USERS[asker]
                paused = await agent.agent.ainvoke({"messages": asker}, thread, context=user)
                ids |= {pause.value: pause.id for pause in paused["__interrupt__"]}
        decide = service.answer(agent, dict(USERS))

        async def click(decider: str, asker: str, day: str, approved: bool) -> str:
            await decide(USERS[decider], service.thread(asker), ids[day], approved)
            return "ok"

        played = [await agent.together(*(click(*one) for one in each)) for each in rounds]
        results = [result for _, each in played for result in each]
        service.seen = {"the results": results, "runs at once, last round": played[-1][0]}

    return Happen(words, click_all)


def _decided(results: list[Any], answers: list[str], at_once: int) -> Json:
    return {"the results": results, "the tool got": answers, "runs at once, last round": at_once}


MONDAY, NOT_TUESDAY = ("maria", "lena", "Mon", True), ("maria", "lena", "Tue", False)
WEDNESDAY, FRIDAY = ("lena", "sam", "Wed", True), ("maria", "kim", "Fri", True)
# fmt: off
CLICKS = [
    Case("The boss decides, and the run goes on as the asker",
         [_clicks("Lena, a clerk, approves Sam's day", [WEDNESDAY])],
         _decided(["ok"], ["sam Wed True"], 1)),
    Case("A decision answers only its own pause",
         [_clicks("Lena asks for two days, and Maria rejects one", [NOT_TUESDAY])],
         _decided(["ok"], ["lena Tue False"], 1)),
    Case("Anyone but the boss gets 403",
         [_clicks("Sam's day is approved by Sam, Kim, and two managers",
                  [(name, "sam", "Wed", True) for name in ("sam", "kim", "maria", "noor")])],
         _decided([403] * 4, [], 0)),
    Case("Anyone but the boss gets 403",
         [_clicks("Kim's boss Maria approves for Kimo, and Mari rejects Kim's day",
                  [("maria", "kimo", "Sat", True), ("mari", "kim", "Fri", False)])],
         _decided([403] * 2, [], 0)),
    Case("Nobody decides their own request",
         [_clicks("Maria approves her own day", [("maria", "maria", "Thu", True)])],
         _decided([403], [], 0)),
    Case("Another thread's pause gets 409",
         [_clicks("Lena names Sam's thread, and the pause of Kim's day",
                  [("lena", "sam", "Fri", True)])], _decided([409], [], 0)),
    Case("A refused decision leaves the pause waiting",
         [_clicks("Kim's day is refused on Sam's thread, then refused to Noor, and then Maria "
                  "approves it",
                  [("lena", "sam", "Fri", True)], [("noor", "kim", "Fri", True)], [FRIDAY])],
         _decided([409, 403, "ok"], ["kim Fri True"], 1)),
    Case("A decided pause gets 409 while another still waits",
         [_clicks("Maria approves Monday, twice in turn", [MONDAY], [MONDAY])],
         _decided(["ok", 409], ["lena Mon True"], 0)),
    Case("Of two clicks together, the second gets 409",
         [_clicks("Lena approves Sam's day twice, together", [WEDNESDAY, WEDNESDAY])],
         _decided(["ok", 409], ["sam Wed True"], 1)),
    Case("Decisions on one thread take turns",
         [_clicks("Maria decides both of Lena's days together", [MONDAY, NOT_TUESDAY])],
         _decided(["ok", "ok"], ["lena Mon True", "lena Tue False"], 1)),
    Case("Different threads do not wait for each other",
         [_clicks("Maria approves for Lena and Kim together", [MONDAY, FRIDAY])],
         _decided(["ok", "ok"], ["kim Fri True", "lena Mon True"], 2)),
    Case("A run that raises is not repeated, and the exception comes out",
         [_clicks("Lena, a clerk, approves Sam's day", [WEDNESDAY])],
         _decided(["(it raises ConnectionError)"], ["sam Wed True"], 1),
         setup={"tool_raises": ConnectionError("booked, but no reply came")}),
    Case("After a restart, a decided pause gets 409, and a waiting one can be decided",
         [_clicks("Maria approves Monday", [MONDAY]), Restart(),
          _clicks("Maria approves Monday again, and rejects Tuesday", [MONDAY], [NOT_TUESDAY])],
         _decided([409, "ok"], ["lena Mon True", "lena Tue False"], 1), advice=ASK_THE_STATE),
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
    yield from _judge(make_decide, CLICKS)
