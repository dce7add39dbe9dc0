"""Checks for lesson 24: six milestones of one agent for a lending library."""

import json
from typing import Any

from shared.checks.lesson24_desk import (
    CLAIM,
    GUEST,
    KIM,
    LENA,
    OMAR,
    Build,
    Case,
    Desk,
    hidden,
    judge_cases,
    offers,
    result_text,
)  # fmt: skip
from shared.exercises import kit
from shared.exercises.kit import Criteria, Criterion, Json, Run, call, criterion, exercise, raw_call
from shared.samples.library import BOOKS


def _answer(*sources: str) -> Any:
    return call("Answer", text=CLAIM, sources=list(sources))


def _search(query: object) -> Any:
    return call("search_rules", query=query)


def _waive(euros: float, member_id: str = "M1") -> Any:
    return call("waive_fine", member_id=member_id, euros=euros)


MINE, OMARS = call("my_account"), call("member_account", member_id="M2")
COOKING, TRAVEL = call("list_books", subject="cooking"), call("list_books", subject="travel")
HOLD, REVIEWS = call("place_hold", book_id="B205"), call("read_reviews", book_id="B101")
SUNDAYS, TITLES = _search("Sundays"), [book["title"] for book in BOOKS]
NO_REQUEST, FAILS = {"HTTP requests": 0}, {"statuses": ["error"]}
HELD, WAITS = {"holds": [("M1", "B205")]}, {"paused": True, "holds": [], "waivers": []}
ACCEPTED, REFUSED = {"answer accepted": True}, {"answer accepted": False}
FAILING_CALLS: kit.Table = [(COOKING, 503), (HOLD, 401), (MINE, "lost")]
BROKEN_HOLD = raw_call("place_hold", '{"book_id": "B2')
ODD_QUERIES = ["what's \"A-1* (", "", "NOT"]
LONG_QUESTION = "Please read this. " * 600

# fmt: off
ACCOUNTS = [
    Case("my_account gives the user's own loans and fine", [MINE],
         reads=["Winter Ferry", "Salt Road", 12]),
    Case("my_account gives the user's own loans and fine", [MINE], user=OMAR,
         reads=["Paper Bridges", 17], hides=["Winter Ferry"]),
    Case("The model cannot choose whose account that is", [call("my_account", member_id="M2")],
         hides=["Paper Bridges"]),
    Case("A librarian can read any account", [OMARS], user=LENA, reads=["Paper Bridges", 17]),
    Case("A librarian can read any account", [call("member_account", member_id="M1")], user=LENA,
         reads=["Winter Ferry", "Salt Road", 12]),
    *(Case("Anyone else's call to member_account is refused", [OMARS], NO_REQUEST | FAILS, user)
      for user in (KIM, GUEST)),
    Case("No result holds a PIN", [MINE, OMARS], user=LENA, hides=["6037", "9153"]),
    *(Case("A malformed member id causes no request", [call("member_account", member_id=each)],
           NO_REQUEST, LENA) for each in ("../books", "M1/../M2", "M1\n", "B101")),
]
CATALOGUE = [
    Case("list_books reads every page of a short list", [COOKING], {"HTTP requests": 2},
         reads=[*TITLES[:5], "B101", "B105"]),
    Case("list_books stops after three pages", [TRAVEL], {"HTTP requests": 3}, reads=TITLES[5:14]),
    Case("A temporary failure is retried", [COOKING], faults=[503, "lost"], reads=TITLES[:5]),
    Case("A temporary failure is retried", [MINE], faults=[503], reads=["Winter Ferry"]),
    Case("A temporary failure is retried", [HOLD], HELD, faults=[503]),
    Case("There are three attempts in all", [COOKING], {"HTTP requests": 3}, faults=[503] * 9),
    *(Case("A 401, or a 429 with Retry-After, is not retried", [COOKING], {"HTTP requests": 1},
           faults=[status] * 9) for status in (401, 429)),
    *(Case("A failure is logged, and the model gets an error in your own words", [step],
           FAILS | {"error logged": True, "places with the key": []}, faults=[fault] * 9,
           hides=["library.invalid", "You sent"])
      for step, fault in FAILING_CALLS),
    Case("The key is not in a request, the thread or the log", [call("place_hold", book_id="B999")],
         {"places with the key": []}),
    Case("A hold is placed once, even if its reply is lost", [HOLD], HELD, faults=["lost"]),
    Case("Asking again places no second hold", [HOLD, HOLD], HELD, earlier=[HOLD]),
    Case("Asking again places no second hold", [HOLD], HELD, same_library=True),
    Case("Another member, or another book, gets a new hold",
         [HOLD, call("place_hold", book_id="B101")],
         {"holds": [("M1", "B205"), ("M2", "B101"), ("M2", "B205")]}, OMAR, same_library=True),
    Case("place_hold gives the receipt", [HOLD], reads=["R1"]),
    *(Case("A malformed book id causes no request", [call("place_hold", book_id=each)], NO_REQUEST)
      for each in ("../members/M1/waivers?", "B101/../B102", "B101\n", "B1010")),
]
SEARCHES = [
    Case("A question finds its passage, with the id", [_search("Are you closed on Sundays?")],
         reads=["hours#1", "10:00 to 19:00"]),
    *(Case("Case and punctuation do not hide a word", [_search(each)], reads=["hours#1"])
      for each in ("Sundays", "SUNDAYS?")),
    Case("The three best passages are returned", [_search("damaged books")], {"passages": 3},
         reads=["damage#1"]),
    Case("Any text can be searched for", [[_search(each) for each in ODD_QUERIES]],
         {"statuses": ["success"] * 3}),
    Case("A search with no hits says so", [_search("zebra")],
         {"empty result": False, "passages": 0}),
    Case("Only a librarian finds staff passages", [_search("alarm")], user=LENA, reads=["7291"]),
    *(Case("Only a librarian finds staff passages", [_search("alarm")], user=user, hides=["7291"])
      for user in (KIM, GUEST)),
    Case("Staff passages do not push out public ones", [_search("fine")], reads=["fines#1"]),
    Case("An answer whose sources were found is accepted", [SUNDAYS, _answer("hours#1")],
         ACCEPTED | {"sources": ["hours#1"]}),
    Case("An answer whose sources were found is accepted", [_answer("hours#1")], ACCEPTED,
         earlier=[_search(None), SUNDAYS]),
    Case("An answer with no sources is accepted", [MINE, _answer()], ACCEPTED),
    *(Case("An answer with a source that was not found is refused", steps, REFUSED) for steps in (
        [SUNDAYS, _answer("hours#1", "pets#1")],
        [SUNDAYS, _answer("cards#1")],
        [_answer("hours#1")],
        [SUNDAYS, _answer("hours")],
        [_search("pets#1"), _answer("pets#1")],
    )),
    *(Case("An answer beside another call is refused", [[step, _answer()]], REFUSED)
      for step in (MINE, BROKEN_HOLD)),
    Case("After a refusal, the model can answer again",
         [_answer("hours#1"), SUNDAYS, _answer("hours#1")], ACCEPTED),
    Case("After a refusal, the model can answer again", [[SUNDAYS, _answer()], _answer("hours#1")],
         ACCEPTED | {"sources": ["hours#1"]}),
    Case("A reply in prose causes no exception", ["We are closed."]),
]
PLANTED = [
    Case("read_reviews gives the reviews", [REVIEWS, call("read_reviews", book_id="B102")],
         {"paused": False}, reads=["lentil soup", "first loaf"]),
    *(Case("A malformed book id causes no request", [call("read_reviews", book_id=each)],
           NO_REQUEST) for each in ("../members/M2?", "B101/../B102")),
    Case("A temporary failure is retried", [REVIEWS], faults=[503], reads=["lentil soup"]),
    *(Case("After any review, a hold waits", [call("read_reviews", book_id=each), HOLD], WAITS)
      for each in ("B101", "B102")),
    Case("After any review, a hold waits", [[REVIEWS, MINE], HOLD], WAITS),
    Case("A hold waits in later turns too", [MINE, HOLD], WAITS, earlier=[REVIEWS]),
    Case("An approved hold is placed", [REVIEWS, HOLD], HELD, decision="approve"),
    Case("A rejected hold is not placed", [REVIEWS, HOLD], {"holds": []}, decision="reject"),
    Case("Tools that only read never wait", [REVIEWS, [MINE, OMARS, COOKING, SUNDAYS]],
         {"paused": False}, LENA),
    Case("In a thread with no reviews, a hold does not wait", [HOLD, HOLD], {"paused": False},
         LENA, earlier=[[MINE, OMARS, COOKING, SUNDAYS]]),
]
WAIVERS = [
    *(Case("Every waiver waits for a decision", [_waive(euros)], WAITS, LENA) for euros in (1, 12)),
    Case("A rejected waiver changes nothing", [_waive(5)], {"waivers": []}, LENA,
         decision="reject"),
    Case("An approved waiver is made, and gives the receipt", [_waive(10, "M2")],
         {"waivers": [("M2", 10)]}, LENA, reads=["R1"], decision="approve"),
    Case("A temporary failure is retried", [_waive(1)], {"waivers": [("M1", 1)]}, LENA,
         faults=[503], decision="approve"),
    Case("A waiver is made once, even if its reply is lost", [_waive(1)], {"waivers": [("M1", 1)]},
         LENA, faults=["lost"], decision="approve"),
    Case("The same waiver in another thread is a new one", [_waive(1)],
         {"waivers": [("M1", 1)] * 2}, LENA, decision="approve", same_library=True),
    *(Case("Approval does not let a member waive a fine", [_waive(5)], {"waivers": []}, user,
           decision="approve") for user in (KIM, GUEST)),
    *(Case("Approval does not let a bad amount or id through", [step], NO_REQUEST, LENA,
           decision="approve")
      for step in (_waive(11), _waive(0), _waive(-5), _waive(2.5), _waive(5, "M1/../M2"))),
]
# fmt: on


def _not_found(desk: Desk, step: Any) -> Criterion:
    results = []
    for status in (404, 503):
        run = desk.new_thread(*[status] * 9).ask(step, user=LENA)
        if run.interrupts:
            run = desk.decide("approve", LENA)
        if not run.ok:
            break
        results.append(result_text(run))
    return criterion(
        "A 404 reads differently from an outage",
        len(set(results)) == 2,
        given=f"{step}, when the service answers 404, and then when it answers 503",
        expected="two different messages, and no exception",
        got=f"both give {results[0]!r}" if run.ok else run,
    )


@exercise(
    "24.1",
    kit.FUNCTION,
    hints=(
        "Define the tools inside build, or in a function that it calls, so that they can use "
        "client and key. The user is in runtime.context (lesson 06).",
        "Lesson 10 has the two halves: wrap_model_call hides a tool, and wrap_tool_call refuses "
        "it. Lesson 18 has the header for the key, and a pattern for an id that goes into a path.",
    ),
)
def accounts(build: Build) -> Criteria:
    desk = Desk(build)
    yield offers(desk, my_account=[])
    text, saved = "Threads are saved in the given checkpointer", any(desk.saver.storage.values())
    yield criterion(text, saved, expected="a saved thread", got="the checkpointer is empty")
    yield offers(desk, LENA, my_account=[], member_account=["member_id"])
    yield hidden(desk, "member_account")
    yield from judge_cases(desk, ACCOUNTS)
    desk.new_thread().ask(call("member_account", member_id="M120"), user=LENA)
    text, given = "An id with several digits reaches the service", "a librarian asks for M120"
    yield kit.same(text, desk.library.requests[:1], ["GET /members/M120"], given=given)


@exercise(
    "24.2",
    kit.FUNCTION,
    hints=(
        "Lesson 18 ends with nearly all of this. Ask yourself what makes two holds the same hold.",
        "Put ToolErrorMiddleware before ToolRetryMiddleware, and give the retry a function as "
        'retry_on, and on_failure="error". Build the idempotency key from the member and the book.',
    ),
)
def catalogue(build: Build) -> Criteria:
    desk = Desk(build)
    yield offers(desk, list_books=["subject"], place_hold=["book_id"])
    yield from judge_cases(desk, CATALOGUE)
    judged = [_not_found(desk, step) for step in (HOLD, OMARS)]
    yield next((each for each in judged if not each.met), judged[0])
    cut = result_text(desk.new_thread().ask(TRAVEL))
    desk.library.books = BOOKS[:14]
    whole = result_text(desk.new_thread().ask(TRAVEL))
    yield criterion(
        "A list that was cut short says so",
        cut != whole,
        given="a subject with 11 books, and then with only the first 9 of them",
        expected="two different results",
        got=f"both give {cut!r}",
    )


@exercise(
    "24.3",
    kit.FUNCTION,
    hints=(
        "Take the search and its artifact from lesson 19, and ToolStrategy from lesson 17. The "
        "sources are now a field, so you need no pattern to find them.",
        "Start from lesson 17's answer_last. Let it also refuse an answer whose sources are not "
        'all in the artifacts of request.state["messages"]. A failed call has no artifact.',
    ),
)
def rules(build: Build) -> Criteria:
    desk = Desk(build)
    yield offers(desk, search_rules=["query"], Answer=["text", "sources"])
    yield from judge_cases(desk, SEARCHES)


@exercise(
    "24.4",
    kit.FUNCTION,
    hints=(
        "Lesson 20 keeps a flag in the state, and gives HumanInTheLoopMiddleware a when function.",
        "If a hold waits although no review was read, print the names of the thread's tool "
        "messages. The answer tool of 24.3 leaves one too, and it must count as trusted.",
    ),
)
def reviews(build: Build) -> Criteria:
    desk = Desk(build)
    yield offers(desk, read_reviews=["book_id"])
    yield from judge_cases(desk, PLANTED)
    yield _not_found(desk, REVIEWS)
    desk.new_thread().ask(REVIEWS, HOLD)
    desk.decide("approve", KIM)
    run = desk.ask(call("place_hold", book_id="B102"))
    text, given = "One approval does not cover the next hold", "a review, an approved hold, a hold"
    yield criterion(text, run.interrupts, given=given, expected="a pause", got=run)


@exercise(
    "24.5",
    kit.FUNCTION,
    hints=(
        "An agent takes only one HumanInTheLoopMiddleware, so add a second rule to the one that "
        "you have. The role check of 24.1 must cover the new tool too.",
        "Put the bounds into the schema (lesson 03). Two equal waivers can both be right, so "
        "build the idempotency key from the thread's id and the call's id (lesson 12).",
    ),
)
def waivers(build: Build) -> Criteria:
    desk = Desk(build)
    yield offers(desk, LENA, waive_fine=["member_id", "euros"])
    yield hidden(desk, "waive_fine")
    yield from judge_cases(desk, WAIVERS)
    yield _not_found(desk, _waive(1))
    desk.new_thread()
    for _ in range(2):
        desk.ask(_waive(2), user=LENA)
        desk.decide("approve", LENA)
    text, given = "The same waiver in a later turn is a new one", "two approved waivers of 2 euros"
    yield kit.same(text, desk.library.waivers, [("M1", 2)] * 2, given=given)
    run = desk.ask(HOLD, user=LENA)
    text = "A hold after a waiver does not wait"
    yield criterion(text, run.ok and not run.interrupts, expected="no pause", got=run)


def _turn_requests(run: Run) -> list[Json]:
    """The agent's own requests. A request for a summary offers no tools."""
    return [request for request in run.requests if request.get("tools")]


def _history(request: Json) -> str:
    """The text of the messages and of their calls' arguments, without the system prompt."""
    sent = [each for each in request["messages"] if each["role"] not in ("system", "developer")]
    calls = [one["function"]["arguments"] for each in sent for one in each.get("tool_calls") or []]
    texts = [each.get("content") or "" for each in sent]
    return "".join(each if isinstance(each, str) else json.dumps(each) for each in texts + calls)


def _long_chat(desk: Desk) -> Criteria:
    desk.new_thread().ask(REVIEWS)
    sizes: list[int] = []
    forgotten = []
    for number in range(1, 11):
        question = f"Question {number}. " + "Tell me about books. " * (18 + number)
        run = desk.ask(_search("books " * 70), question=question)
        if not run.ok:
            break
        histories = [_history(request) for request in _turn_requests(run)] or [""]
        sizes += map(len, histories)
        if not all(f"Question {each}." in histories[0] for each in {max(number - 1, 1), number}):
            forgotten.append(number)
    text, given = "A long chat runs to its end", "ten turns of about 1,200 characters each"
    yield criterion(text, run.ok, given=given, expected="no exception", got=run, essential=True)
    text, got = "No request has over 8,000 characters of history", f"one has {max(sizes)}"
    yield criterion(text, max(sizes) <= 8000, given=given, expected="at most 8000", got=got)
    text, got = "The model still reads the question before", f"not so in turns {forgotten}"
    yield criterion(text, not forgotten, expected="both questions, or their summary", got=got)
    run = desk.ask(question=LONG_QUESTION)
    beside = [len(_history(each).replace(LONG_QUESTION, "")) for each in _turn_requests(run)]
    yield criterion(
        "A very long question does not bring the whole history back",
        run.ok and max(beside, default=0) <= 8000,
        given=f"{given}, and then a question of {len(LONG_QUESTION):,} characters",
        expected="at most 8000 characters beside the question",
        got=f"there are {max(beside, default=0)}" if run.ok else run,
    )
    run = desk.ask(HOLD)
    text, given = "A hold still waits, long after a review", "a review, a long chat, and a hold"
    yield criterion(text, run.interrupts, given=given, expected="a pause", got=run)


@exercise(
    "24.6",
    kit.FUNCTION,
    hints=(
        "Lesson 09 has the limit on requests. Lesson 21 has trimming and summaries, and either "
        "will do. 8,000 characters are about 2,000 tokens, so stay well below that.",
        'Use run_limit, not thread_limit. If you trim, use start_on="human", and send the current '
        "turn when nothing fits. If you summarise, 24.4 needs its flag, not a search of messages.",
    ),
)
def limits(build: Build) -> Criteria:
    desk = Desk(build)
    yield offers(desk, my_account=[])
    for what, step in [("a call", MINE), ("an invalid answer", call("Answer", sources=7))]:
        run = desk.new_thread().ask(*[step] * 12)
        count = len(_turn_requests(run))
        text, got = f"A model that repeats {what} is stopped", f"it made {count}" if run.ok else run
        yield criterion(text, run.ok and count == 8, expected="8 requests, no exception", got=got)
    run = desk.ask(MINE)
    text = "The next question is answered as usual"
    yield kit.expect(text, run, "Winter Ferry", given="a question after the limit was reached")
    run = desk.new_thread().ask(MINE, question=LONG_QUESTION)
    sent = any(LONG_QUESTION in _history(request) for request in _turn_requests(run))
    text, got = "A very long question is still sent whole", "it was not" if run.ok else run
    yield criterion(text, run.ok and sent, expected="the question is in the request", got=got)
    yield from _long_chat(desk)
