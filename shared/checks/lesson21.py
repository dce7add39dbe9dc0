"""Checks for lesson 21: long conversations."""

from collections.abc import Callable
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import BaseTool
from langgraph.store.memory import InMemoryStore

from shared.exercises import kit
from shared.exercises.kit import Criteria, Expectation, Run, call, criterion, exercise

Messages = list[BaseMessage]


def _plain_chat(length: int, long_one: int | None = None) -> Messages:
    """Messages of the user and the model in turn. The last one is the user's."""
    return [
        (HumanMessage if (length - n) % 2 else AIMessage)(
            f"note-{n:02} " + "pens " * (5000 if n == long_one else 1)
        )
        for n in range(length)
    ]


# Each row: criterion, the number of messages, which one is very long, how many are summarised.
HISTORIES: kit.Table = [
    ("A history of 11 messages is left alone", 11, None, 0),
    ("A short history with a very long message is left alone", 7, 1, 0),
    ("At 12 messages, all but the newest 5 are summarised", 12, None, 7),
    ("At 31 messages, all but the newest 5 are summarised", 31, None, 26),
    ("The writer reads all older messages, even past a very long one", 13, 3, 8),
]


def _numbers_in(requests: list[Any], length: int) -> list[int]:
    return [n for n in range(length) if f"note-{n:02}" in str(requests)]


@exercise(
    "21.1",
    kit.FUNCTION,
    hints=(
        "Three settings have defaults that do not suit this task, and none of them warns you.",
        'Give trigger and keep as pairs such as ("messages", 3). The lesson\'s section '
        '"One large result" has the third setting.',
    ),
)
def summary_settings(summarising: Callable[..., Any]) -> Criteria:
    for text, length, long_one, older in HISTORIES:
        read: list[Any] = []

        def write(request: kit.Json, read: list[Any] = read) -> str:
            read.append(request)
            return "A summary."

        made = kit.attempt(summarising, kit.scripted_model(write))
        if not isinstance(made.value, AgentMiddleware):
            expected = "a SummarizationMiddleware"
            yield criterion("summarising returns middleware", False, expected=expected, got=made)
            return
        run = kit.run_agent([], question=_plain_chat(length, long_one), middleware=[made.value])
        got = _numbers_in(read, length), _numbers_in(run.requests[-1:], length)
        wanted = list(range(older)), list(range(older, length))
        report = "the writer reads {}, and the agent's model reads {}"
        yield criterion(
            text,
            run.ok and got == wanted,
            given=f"{length} messages, numbered from 0",
            expected=report.format(*wanted),
            got=report.format(*got) if run.ok else run,
        )


def _turn(number: int, *rounds: list[str], size: int = 20, finished: bool = True) -> Messages:
    """A question, then for each round a reply that calls these tools, with their results."""
    messages: Messages = [HumanMessage(f"Question {number}, about an order of paper and pens.")]
    for step, names in enumerate(rounds):
        ids = {f"call_{number}{step}{n}": name for n, name in enumerate(names)}
        calls = [{"name": name, "args": {}, "id": id_} for id_, name in ids.items()]
        messages.append(AIMessage("", tool_calls=calls))
        messages += [
            ToolMessage(f"{name} {id_}: " + "data " * size, tool_call_id=id_, name=name)
            for id_, name in ids.items()
        ]
    return [*messages, AIMessage(f"Answer {number}.")] if finished else messages


LOOKUP = ["get_order"]
EARLIER = [_turn(1, LOOKUP), _turn(2), _turn(3, LOOKUP * 2)]
SHORT = _turn(4, finished=False)
LONG = _turn(4, LOOKUP * 3, LOOKUP, size=100, finished=False)
# Each row: criterion, the current turn, the turns that the budget is made for, tokens more than
# these need, the turns to return.
BUDGETS: kit.Table = [
    ("A history that fits is returned whole", SHORT, 4, 50, 4),
    ("Turns that fit exactly are all returned", SHORT, 3, 0, 3),
    ("A turn that fits only in part is left out", SHORT, 2, -1, 1),
    ("The cut never separates a call from its result", LONG, 4, -30, 3),
    ("A current turn that is too large is returned whole", LONG, 1, -200, 1),
    ("A question that is too large is still returned", SHORT, 1, -5, 1),
]


def _newest(turns: int, current: Messages) -> Messages:
    return [message.model_copy() for turn in [*EARLIER, current][-turns:] for message in turn]


def _outline(messages: Any) -> str:
    return f"{len(messages)} messages: {', '.join(message.type for message in messages)}"


@exercise(
    "21.2",
    kit.FUNCTION,
    hints=(
        "There are two faults: where the cut falls, and what is left when nothing fits.",
        "trim_messages can be told which type of message to start on. If it then returns an "
        "empty list, find the last message whose type is human, and return all from there.",
    ),
)
def trim_whole_turns(recent: Callable[..., Any]) -> Criteria:
    unchanged = True
    for text, current, fitting, extra, returned in BUDGETS:
        messages, wanted = _newest(4, current), _newest(returned, current)
        budget = count_tokens_approximately(_newest(fitting, current)) + extra
        outcome = kit.attempt(recent, messages, budget)
        value = outcome.value
        are_messages = isinstance(value, list) and all(isinstance(m, BaseMessage) for m in value)
        yield criterion(
            text,
            value == wanted,
            given=f"a budget of {budget}, and {_outline(_newest(4, current))}",
            expected=_outline(wanted),
            got=_outline(value) if are_messages else outcome,
        )
        unchanged &= messages == _newest(4, current)
    yield criterion(
        "The given list is not changed", unchanged, expected="the same list", got="it was changed"
    )


# The turns before the current one, and the rounds of calls that the current one has had.
CHATS: list[tuple[Messages, list[list[str]]]] = [
    ([*_turn(1, LOOKUP, ["refund", "get_stock"]), *_turn(2, LOOKUP)], [LOOKUP * 10, LOOKUP]),
    ([*_turn(1, ["refund"]), *_turn(2, ["get_refund_policy"])], []),
    ([], [LOOKUP, LOOKUP]),
]
CLEARING = {
    "earlier": "Results of earlier turns become a short note",
    "refund": "Results of refund are sent whole",
    "current": "Results of the current turn are sent whole",
    "other": "Other messages are sent as they are",
}


def _kind_of(message: BaseMessage, is_earlier: bool) -> str:
    if message.type != "tool":
        return "other"
    if message.name == "refund":
        return "refund"
    return "earlier" if is_earlier else "current"


@exercise(
    "21.3",
    kit.MIDDLEWARE,
    hints=(
        "Use wrap_model_call, as the lesson's send_recent does. The current turn starts at the "
        "last message whose type is human.",
        "Build a new list. Before the current turn, put a changed copy in place of each tool "
        "message that is not from refund. Pass the list to request.override(messages=...).",
    ),
)
def clear_earlier_turns(middleware: list[Any]) -> Criteria:
    misses: dict[str, tuple[str, str]] = {}
    runs, saved = [], True
    for earlier, rounds in CHATS:
        messages = [*earlier, *_turn(3, *rounds, finished=False)]
        run = kit.run_agent([], question=messages, middleware=middleware)
        sent = run.requests[-1]["messages"] if run.ok and run.requests else []
        runs.append((run, len(sent), len(messages)))
        if len(sent) != len(messages):
            break
        saved &= [m.text for m in run.messages[: len(messages)]] == [m.text for m in messages]
        for index, (message, each) in enumerate(zip(messages, sent, strict=True)):
            kind = _kind_of(message, index < len(earlier))
            text = str(AIMessage(each["content"] or "").text)
            is_note = 1 <= len(text) <= 60 and "data data" not in text
            if not (is_note if kind == "earlier" else text == message.text):
                misses.setdefault(kind, (message.text, text))
    run, count, wanted = runs[-1]
    yield criterion(
        "Every message is sent, and every call has its result",
        count == wanted,
        expected=f"a request with {wanted} messages",
        got=f"a request with {count} messages" if run.ok else run,
        advice="Replace the text of a result, and keep the message.",
        essential=True,
    )
    for kind, text in CLEARING.items():
        given, got = misses.get(kind, ("", ""))
        note = "1 to 60 characters that do not quote the result"
        expected = note if kind == "earlier" else "the same text"
        yield criterion(text, kind not in misses, given=given, expected=expected, got=got)
    yield criterion(
        "The saved messages do not change",
        saved,
        expected="the state still has every message with its full text",
        got="the messages in the state have changed",
        advice="The request and the state hold the same objects. Change a copy.",
    )


def _log_line(day: str, number: int) -> str:
    # Letters in place of digits, so that a line cannot be mistaken for a count.
    label = "".join("abcdefghij"[int(digit)] for digit in f"{number:04}")
    event = "void" if number % 100 == 7 else "jam" if number in (30, 900) else "sale"
    if number == 60:
        event = "[drawer] opened, [drawer] closed"
    return f"{day} entry-{label} {event} at the till"


LOG_LENGTHS = {"monday": 2340, "tuesday": 1170}
LOGS = {day: [_log_line(day, n) for n in range(length)] for day, length in LOG_LENGTHS.items()}


def _finds(day: str, text: str) -> Expectation:
    found = [line for line in LOGS[day] if text in line]

    def test(result: str) -> bool:
        shown = [line for lines in LOGS.values() for line in lines if line in result]
        return len(result) < 1000 and shown == found[:5] and kit.has_number(result, len(found))

    return kit.text_where(test, f"the total, {len(found)}, and just these lines: {found[:5]}")


NOT_LOADED = kit.containing("load_log") & kit.without("entry-")
# Each row: criterion, (thread, day, text to find), what the model must read.
# fmt: off
SEARCHES: kit.Table = [
    ("find_lines gives the matching lines and their number",
     ("maria", "monday", "jam"), _finds("monday", "jam")),
    ("find_lines gives only the first five, and the total",
     ("maria", "monday", "void"), _finds("monday", "void")),
    ("find_lines gives only the first five, and the total",
     ("maria", "tuesday", "sale"), _finds("tuesday", "sale")),
    ("find_lines takes the text as it is, and counts each line once",
     ("maria", "monday", "[drawer]"), _finds("monday", "[drawer]")),
    ("find_lines gives 0 when nothing matches",
     ("maria", "monday", "fire"), _finds("monday", "fire")),
    ("A day that is not loaded gets a message that names load_log",
     ("maria", "friday", "jam"), NOT_LOADED),
    ("Another conversation cannot search the log", ("lena", "monday", "jam"), NOT_LOADED,
     "Put the thread's id in the namespace."),
]
# fmt: on


@exercise(
    "21.4",
    kit.FUNCTION,
    hints=(
        "The lesson's first_page and read_page have the same two jobs. Here the day can be the "
        "key, and the namespace keeps conversations apart.",
        'The thread\'s id is runtime.config["configurable"]["thread_id"]. store.put takes a '
        "namespace, a key and a dict, and store.get gives None for a missing key. Count the "
        "matching lines before you cut the list.",
    ),
)
def search_a_log(log_tools: Callable[..., Any]) -> Criteria:
    store, downloads = InMemoryStore(), []
    prefix = kit.Conversation(kit.Outcome()).prefix

    def download(day: str) -> str:
        downloads.append(day)
        return "\n".join(LOGS.get(day, []))

    def use(thread: str, step: Any) -> Run:
        def build(model: Any) -> Any:
            return create_agent(model, log_tools(download), store=store)

        return kit.Conversation(kit.start(build, step, "Done.").built, prefix).ask(thread=thread)

    made = kit.attempt(log_tools, download)
    tools = made.value if isinstance(made.value, list | tuple) else []
    names = sorted(each.name for each in tools if isinstance(each, BaseTool))
    yield criterion(
        "log_tools returns the two tools",
        names == ["find_lines", "load_log"],
        expected="a list of load_log and find_lines",
        got=names or made,
        essential=True,
    )
    loads = {day: use("maria", call("load_log", day=day)) for day in LOGS}
    counts = [("load_log gives the number of lines", day, n) for day, n in LOG_LENGTHS.items()]
    yield from kit.cases(loads.__getitem__, counts)
    results = [message for run in loads.values() for message in run.tool_messages]
    size = max((len(each.text) + len(str(each.artifact or "")) for each in results), default=0)
    yield criterion(
        "The log stays out of the conversation",
        size <= 300,
        expected="at most 300 characters in the result and its artifact",
        got=f"{size} characters",
        essential=True,
    )
    yield criterion(
        "The log is saved in the store",
        store.list_namespaces(),
        expected="an entry in runtime.store, which outlives a restart",
        got="the store is empty",
        essential=True,
    )
    downloads.clear()
    yield from kit.cases(
        lambda row: use(row[0], call("find_lines", day=row[1], text=row[2])), SEARCHES
    )
    yield kit.same("find_lines never downloads", downloads, [])
