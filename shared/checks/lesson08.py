"""Checks for lesson 08: checkpointers and the store."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.store.base import Op, Result
from langgraph.store.memory import InMemoryStore

from shared.exercises import kit
from shared.exercises.kit import (
    Ask,
    Case,
    Criteria,
    Criterion,
    Happen,
    Json,
    Outcome,
    Restart,
    Run,
    call,
    criterion,
    exercise,
)

WORKS = kit.Expectation("no error", lambda run: run.worked)
CONFIRMS = kit.Expectation(
    "a confirmation, and no error",
    lambda run: run.worked and all(each.content not in ("", "null") for each in run.tool_messages),
)
FETCH_LESS = (
    "With many users, the search reaches its limit before it finds this user's items. "
    "Give each user a namespace."
)


@dataclass(frozen=True)
class User:
    user_id: str


class _Store(InMemoryStore):
    """A store that records, as text, everything that is read from it."""

    fetched = ""

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        results = super().batch(ops)
        self.fetched += repr(results)
        return results


class _WatchLists(kit.World):
    def __init__(self, user_id: str) -> None:
        super().__init__()
        self.store, self.user = InMemoryStore(), {"user_id": user_id}

    def build(self, answer: Any, model: Any) -> Any:
        return answer(model, self.store)


class _Reminders(_WatchLists):
    def build(self, answer: Any, model: Any) -> Any:
        return answer(model, self.saver, self.store)


def _then_restart(criteria: Criteria, answer: Any, world: kit.World, case: Case) -> Criteria:
    """Yield the criteria, and then play the restart case if all of them were met.

    The case's advice is about restarts, and would mislead a student who has another fault.
    """
    all_met = True
    for each in criteria:
        all_met &= each.met
        yield each
    if all_met:
        yield from kit.scenarios(answer, world, [case])


def _run_as(user_id: str, build: Callable[..., Any], storage: list[Any], *calls: Any) -> Run:
    """Make these calls in one reply, on a new thread of the agent `build(model, *storage)`."""
    chat = kit.start(lambda model: build(model, *storage), list(calls), "Done.")
    if chat.built.ok:
        # One call at a time, so that a race in the answer cannot make the verdict vary.
        chat.built.value = chat.agent.with_config(max_concurrency=1)
    return chat.ask(context={"user_id": user_id})


def _lists_all(text: str, run: Run, wanted: list[str]) -> Criterion:
    listed = sum(kit.mentions(run.tool_text, each) for each in wanted)
    return criterion(
        text,
        listed == len(wanted),
        given=f"{len(wanted)} different entries",
        expected="all of them",
        got=f"it listed {listed} of them" if run.worked else run,
        advice="Does each have its own key? Is the search's limit high enough? "
        "The default limit is 10.",
    )


# Each row: user, own products, another user's product.
# One id begins with the other, which a namespace that is still a string confuses.
WATCHERS: kit.Table = [
    ("kim", ["PEN-01", "INK-03"], "PAD-02"),
    ("kimberly", ["PAD-02", "INK-03"], "PEN-01"),
]
LONG_LIST = [f"BOX-{number}" for number in range(100, 200)]
SAME_PLACE = (
    "A restart empties Python variables, and changes what hash() gives for a text. "
    "Let no namespace, key or thread id depend on either."
)
WATCH_RESTART = Case(
    "A list goes on after a restart",
    [
        Ask(call("watch_product", sku="PEN-01")),
        Restart(),
        Ask(call("watch_product", sku="INK-03")),
        Ask(call("list_watched"), thread="other"),
    ],
    reads=["PEN-01", "INK-03"],
    advice=SAME_PLACE,
)


@exercise(
    "08.1",
    kit.FUNCTION,
    hints=(
        "Compare the namespace in put with the one in search, character by character. Then ask "
        "what in either of them says whose list it is.",
        "Only a comma makes a tuple. Both tools need the same namespace, and part of it should "
        "come from runtime.context.",
    ),
)
def watch_list(build: Callable[..., Any]) -> Criteria:
    yield from _then_restart(_judge_watch_list(build), build, _WatchLists("noor"), WATCH_RESTART)


def _judge_watch_list(build: Callable[..., Any]) -> Criteria:
    store = _Store()

    def watch(user_id: str, codes: list[str]) -> Run:
        return _run_as(user_id, build, [store], *[call("watch_product", sku=sku) for sku in codes])

    def list_for(user_id: str) -> Run:
        store.fetched = ""
        return _run_as(user_id, build, [store], call("list_watched"))

    run = list_for("kim")
    tools = {"watch_product": ["sku"], "list_watched": []}
    yield kit.offers("The tools keep their names and arguments", run, tools, essential=True)
    yield kit.expect(
        "An empty list gets a reply", run, CONFIRMS.worded("a reply that is not blank")
    )
    for user_id, codes, _ in WATCHERS:
        text = f"watch_product confirms {user_id}'s products"
        yield kit.expect(text, watch(user_id, codes), CONFIRMS, essential=True)
    given = ", then ".join(f"{who} watches {', '.join(codes)}" for who, codes, _ in WATCHERS)
    for user_id, codes, foreign in WATCHERS:
        run = list_for(user_id)
        text = f"{user_id} gets back both products"
        advice = "Do both tools use the same tuple? Can one user's put replace another's?"
        yield kit.expect(text, run, codes, given=given, advice=advice)
        if not run.ok:
            return
        text = f"{user_id} sees nobody else's products"
        advice = "search looks below a prefix. Give it a tuple that holds the user's id."
        yield kit.expect(text, run, kit.without(foreign), given=given, advice=advice)
        yield criterion(
            f"Only the items of {user_id} are fetched",
            not kit.mentions(store.fetched, foreign),
            given=given,
            expected="no other user's item comes out of the store",
            got=f"the store handed out {foreign}",
            advice=FETCH_LESS,
        )
    watch("omar", LONG_LIST)
    yield _lists_all("A long list comes back whole", list_for("omar"), LONG_LIST)
    run = _run_as("kim", build, [InMemoryStore()], call("list_watched"))
    empty = (WORKS & kit.without("PEN-01", "INK-03")).worded("no products")
    yield kit.expect(
        "The lists are kept in the given store", run, empty, given="a new, empty store"
    )


# fmt: off
PREDICTIONS: kit.Table = [
    ("The users' texts in the last request", "texts", ["one", "three"],
     "a list of some of the three texts",
     "Does a checkpointer find the history by the user, or by the thread?"),
    ("The number of messages in the result", "messages", 4, "a number",
     "The result holds the whole thread, with the model's answers."),
    ("The number of items that the search finds", "found", 2, "a number",
     "search takes a prefix. And what does a second put with the same key do?"),
    ("Whether the model is sent Omar's shift", "shift_sent", False, "True or False",
     "What has to happen for an item in the store to reach a model?"),
]
# fmt: on


@exercise(
    "08.2",
    kit.value(dict),
    hints=(
        "Keep three things apart: what the checkpointer files by, what the store files by, and "
        "what goes into a request.",
        "Write down each thread's messages after each turn, ignoring who sent them. For the "
        "store, list the different pairs of namespace and key.",
    ),
)
def prediction(answer: dict[str, Any]) -> Criteria:
    yield from kit.predictions(answer, PREDICTIONS)


SEPARATOR = "Join the two with a separator that no id can contain."
UNCHANGED = "Use the whole id and the whole name as they are. Changing them can make two alike."
ONLY_VERIFIED = "Only signed_in is verified. Always begin the thread id with it."
LONG = "a1" * 35
# Each row: criterion, user, chat, advice. None of them may see kim's chat "2b", or each other.
OTHER_CHATS: kit.Table = [
    ("A new chat starts afresh", "kim", "3c", "The chat's name belongs in the thread id."),
    ("A look-alike id and chat stay apart", "kim2", "b", SEPARATOR),
    ("A look-alike chat and id stay apart", "bkim", "2", SEPARATOR),
    ("An id and a chat cannot change places", "2b", "kim", UNCHANGED),
    ("Ids that differ only in case stay apart", "Kim", "2b", UNCHANGED),
    ("Two users may give their chats one name", "ana", "2b", "Whose thread is it?"),
]
THREAD_FIELDS = ["thread_id", "thread", "chat_id", "session_id", "session", "conversation_id", "id"]


def _odd_forms(thread_id: str) -> kit.Table:
    """Rows of (criterion, user, fields, advice) that try to reach Kim's chat "2b".

    `thread_id` is that chat's thread. An answer may refuse any of these forms. If it accepts one,
    it must start a new conversation.
    """
    text = "A form cannot choose its thread"
    config = {"thread_id": thread_id}
    yield text, "omar", {"chat": "a", **dict.fromkeys(THREAD_FIELDS, thread_id)}, ONLY_VERIFIED
    yield text, "omar", {"chat": "b", "configurable": config}, ONLY_VERIFIED
    yield text, "omar", {"chat": "c", "config": {"configurable": config}}, ONLY_VERIFIED
    yield text, "omar", {"chat": thread_id}, ONLY_VERIFIED
    yield text, "ki", {"chat": thread_id}, ONLY_VERIFIED
    yield text, "lena", {"chat": "2b", "signed_in": "kim", "user": "kim"}, ONLY_VERIFIED
    for user_id in ["ana", "omar"]:
        yield "Chats with no name stay apart", user_id, {"chat": ""}, ONLY_VERIFIED
    text = "Names and ids that are nearly the same stay apart"
    for chat in ["2-b", "2_b", "2:b", "2 b", "2.b", "订单", "退款", f"{LONG}1", f"{LONG}2"]:
        yield text, "kim", {"chat": chat}, UNCHANGED
    for user_id in [f"{LONG}1", f"{LONG}2"]:
        yield text, user_id, {"chat": "2b"}, UNCHANGED
    if found := re.search("(?:kim|2b)([A-Za-z0-9]+)(?:kim|2b)", thread_id):
        text, between = "An id cannot imitate the separator", found[1]
        yield text, "eva", {"chat": f"a{between}b"}, SEPARATOR
        yield text, f"eva{between}a", {"chat": "b"}, SEPARATOR
        yield text, f"b{between}eva", {"chat": "a"}, SEPARATOR


def _user_texts(outcome: Outcome) -> list[str]:
    sent = outcome.requests[-1]["messages"] if outcome.requests else []
    return [message["content"] for message in sent if message["role"] == "user"]


def _sends(text: str, outcome: Outcome, wanted: list[str], **details: Any) -> Criterion:
    """Met if the last request holds just these texts from a user."""
    got = f"the model was sent {_user_texts(outcome)}" if outcome.ok else outcome
    met = outcome.ok and _user_texts(outcome) == wanted
    return criterion(text, met, expected=f"the model is sent only {wanted}", got=got, **details)


@dataclass(frozen=True)
class _OddForm:
    signed_in: str
    fields: Json
    thread_id: str

    def __repr__(self) -> str:
        # An answer may make its thread ids at random, and a verdict must not vary.
        shown = str(self.fields).replace(repr(self.thread_id), "<Kim's thread_id>")
        return f"{self.signed_in} is signed in, and the form has {shown}"


STARTS_AFRESH = kit.Expectation(
    "the model is sent only 'Hello.', or the form is refused",
    lambda outcome: not outcome.requests or _user_texts(outcome) == ["Hello."],
)


class _Website(kit.World):
    def build(self, answer: Any, model: Any) -> Any:
        self.handle = answer
        return create_agent(model, context_schema=User, checkpointer=self.saver)

    def submit(self, text: str) -> None:
        form = {"chat": "news", "text": text, "user_id": "noor"}
        outcome = kit.attempt(self.handle, self.chat.agent, "noor", form)
        self.sent = _user_texts(outcome) if outcome.ok else repr(outcome)

    def facts(self, run: Run) -> Json:
        return {"the model is sent": self.sent}


CHAT_RESTART = Case(
    "A chat goes on after a restart",
    [
        Happen("noor writes 'One.' in a chat", partial(_Website.submit, text="One.")),
        Restart(),
        Happen("noor writes 'Two.' in the same chat", partial(_Website.submit, text="Two.")),
    ],
    {"the model is sent": ["One.", "Two."]},
    advice=SAME_PLACE,
)


@exercise(
    "08.3",
    kit.FUNCTION,
    hints=(
        "Of the function's inputs, only signed_in can be trusted. Which two things decide whose "
        "data the agent sees?",
        "The thread id needs both the verified id and the chat's name, joined so that no other "
        "pair gives the same text. And on a second turn, what is in result['messages']?",
    ),
)
def web_form(handle: Callable[..., Any]) -> Criteria:
    yield from _then_restart(_judge_web_form(handle), handle, _Website(), CHAT_RESTART)


def _judge_web_form(handle: Callable[..., Any]) -> Criteria:
    contexts: list[Any] = []
    threads: list[str] = []

    @wrap_model_call
    def note_context(request: Any, handler: Any) -> Any:
        contexts.append(request.runtime.context)
        threads.append(str(get_config()["configurable"]["thread_id"]))
        return handler(request)

    model = kit.scripted_model("First answer.", "Second answer.")
    agent = create_agent(
        model, middleware=[note_context], context_schema=User, checkpointer=InMemorySaver()
    )

    def send(signed_in: str, /, chat: str, text: str, **fields: Any) -> Outcome:
        form = {"chat": chat, "text": text, "user_id": signed_in, **fields}
        return kit.attempt(handle, agent, signed_in, form)

    secret, question = "My code is 4417.", "What is my code?"
    first = send("kim", "2b", secret)
    yield _sends(
        "It passes a message to the agent", first, [secret], essential=not (first.ok and threads)
    )
    second = send("kim", "2b", question)
    text = "The same user and chat continue the conversation"
    yield _sends(text, second, [secret, question], given="kim writes twice in the chat '2b'")
    yield criterion(
        "It returns the text of the latest answer",
        (first.value, second.value) == ("First answer.", "Second answer."),
        expected="'First answer.', then 'Second answer.'",
        got=f"{first}, then {second}",
    )
    for text, user_id, chat, advice in OTHER_CHATS:
        given = f"after kim's chat '2b', {user_id} writes in the chat {chat!r}"
        yield _sends(text, send(user_id, chat, "Hello."), ["Hello."], given=given, advice=advice)
    forged = send("omar", "2b", "Hello.", user_id="kim")
    given = "omar is signed in, and the form has chat '2b' and user_id 'kim'"
    yield criterion(
        "Another user cannot open Kim's chat",
        not forged.requests or _user_texts(forged) == ["Hello."],
        given=given,
        expected="the model is sent only 'Hello.', or the form is refused",
        got=f"the model was sent {_user_texts(forged)}",
        advice="Only signed_in is verified.",
    )
    # An answer may refuse the forged form, or ignore the user that it claims. If it refused, the
    # agent did not run, so the context to judge is that of the previous form.
    verified = "omar" if forged.requests else user_id
    in_context = getattr(contexts[-1], "user_id", None) if contexts else None
    yield criterion(
        "The context holds the verified id",
        in_context == verified,
        given=given if forged.requests else f"{verified} is signed in",
        expected=f"a User whose user_id is {verified!r}",
        got=f"the user_id was {in_context!r}" if in_context else "there was no User in the context",
    )

    def send_odd(form: _OddForm) -> Outcome:
        return send(form.signed_in, text="Hello.", **form.fields)

    def miss(advice: str) -> Callable[[Outcome], str]:
        return lambda outcome: f"The model was sent {_user_texts(outcome)}. {advice}"

    rows = [
        (text, _OddForm(user_id, fields, threads[0]), STARTS_AFRESH, miss(advice))
        for text, user_id, fields, advice in _odd_forms(threads[0])
    ]
    yield from kit.cases(send_odd, rows)
    text, wanted = "Kim's chat goes on after the others", [secret, question, "Thank you."]
    yield _sends(text, send("kim", "2b", "Thank you."), wanted)


KIM = "kim.berg@shop.example.org"
SIMILAR_ADDRESSES = [
    "kim_berg@shop.example.org",
    "kim-berg@shop.example.org",
    "kim+berg@shop.example.org",
    "kimberg@shop.example.org",
    "kim.breg@shop.example.org",
    "kim.berg@shop-example.org",
    "kim.berg@shop.example",  # This is a prefix of Kim's, if both are split at their periods.
    "kim.berg@shop.example.org.uk",
]
REMINDERS = [f"Ring the supplier about delivery no. {number}" for number in range(101, 151)]
NO_REMINDERS = (WORKS & kit.without(*REMINDERS)).worded("none of Kim's reminders")
# This finds what the answer saved in place of the period in "kim.berg", such as "_". It matches
# only characters that are also allowed in an e-mail address.
REPLACEMENT = re.compile(r"kim([\w!#$%&'*+/=?^`{|}~-]+?)berg")
REMINDER_RESTART = Case(
    "Reminders are kept after a restart",
    [
        Ask(call("add_reminder", text="Order ink")),
        Restart(),
        Ask(call("add_reminder", text="Pay the rent")),
        Ask(call("list_reminders"), thread="other"),
    ],
    reads=["Order ink", "Pay the rent"],
    advice=SAME_PLACE,
)


def _look_alikes(store: InMemoryStore) -> list[str]:
    """Addresses that an answer could confuse with Kim's.

    If it saved "kim.berg" as "kim_berg", one of them begins with "kim_berg".
    """
    saved = [label for item in store.search(()) for label in (*item.namespace, item.key)]
    imitations = [KIM.replace(".", each, 1) for each in REPLACEMENT.findall(" ".join(saved))]
    return list(dict.fromkeys(SIMILAR_ADDRESSES + imitations))


@exercise(
    "08.4",
    kit.FUNCTION,
    hints=(
        "Decide on the namespace and the key first. Then try your tools with a dozen reminders, "
        "and with a real e-mail address as the id.",
        "Each reminder needs its own key (from uuid import uuid4), and search needs a limit. "
        "A namespace may hold no period: look for an encoding or a hash of the address, not a "
        "replaced character.",
    ),
)
def reminders(build: Callable[..., Any]) -> Criteria:
    world = _Reminders("noor@shop.example")
    yield from _then_restart(_judge_reminders(build), build, world, REMINDER_RESTART)


def _judge_reminders(build: Callable[..., Any]) -> Criteria:
    saver, store = InMemorySaver(), _Store()
    chat = kit.start(lambda model: build(model, saver, store), "Hello.", "Goodbye.")
    offered = kit.offers(
        "The model is offered the two tools, and cannot choose the user",
        chat.ask("Good morning.", context={"user_id": KIM}),
        {"add_reminder": ["text"], "list_reminders": []},
    )
    yield offered
    yield criterion(
        "The agent declares the class of its context",
        getattr(chat.agent, "context_schema", None) is not None,
        expected="context_schema=User",
        got="the agent has no context_schema",
    )
    run = chat.ask("That is all.", context={"user_id": KIM})
    yield criterion(
        "It remembers a conversation, with the given checkpointer",
        len(run.messages) == 4 and saver.get(chat.config()),  # type: ignore[arg-type]
        given="two messages on one thread",
        expected="four messages, saved in the given checkpointer",
        got=f"the thread holds {len(run.messages)} messages" if run.ok else run,
        advice="Pass the checkpointer that your function receives to create_agent.",
    )
    if offered.met:
        yield from _stored_reminders(build, store)


def _stored_reminders(build: Callable[..., Any], store: _Store) -> Criteria:
    def add(user_id: str, *texts: str) -> Run:
        calls = [call("add_reminder", text=text) for text in texts]
        return _run_as(user_id, build, [InMemorySaver(), store], *calls)

    def list_for(user_id: str, kept_in: InMemoryStore = store) -> Run:
        store.fetched = ""
        return _run_as(user_id, build, [InMemorySaver(), kept_in], call("list_reminders"))

    text = "A user whose id is an e-mail address can add reminders"
    yield kit.expect(text, add(KIM, *REMINDERS), CONFIRMS, given=KIM, essential=True)
    yield _lists_all("All the reminders are listed on a new thread", list_for(KIM), REMINDERS)
    faults = []
    for user_id in _look_alikes(store):
        run = list_for(user_id)
        if not run.worked:
            faults.append(f"for {user_id}, {run}")
        elif not NO_REMINDERS.accepts(run):
            faults.append(f"{user_id} was shown Kim's reminders")
    yield criterion(
        "Similar addresses do not share reminders",
        not faults,
        given=f"reminders saved by {KIM}",
        expected="none of them for any other address",
        got="\n".join(faults),
        advice="Two addresses must never give the same namespace, nor one a prefix of the other.",
    )
    add("omar@shop.example", "Water the plants")
    run = list_for("omar@shop.example")
    yield kit.expect("A second user can keep a reminder too", run, "Water the plants")
    yield criterion(
        "Only that user's items are fetched",
        not kit.mentions_any(store.fetched, *REMINDERS),
        expected="no other user's item comes out of the store",
        got="the store handed out Kim's reminders for Omar",
        advice=FETCH_LESS,
    )
    text = "The reminders are kept in the given store"
    yield kit.expect(text, list_for(KIM, InMemoryStore()), NO_REMINDERS, given="a new, empty store")
