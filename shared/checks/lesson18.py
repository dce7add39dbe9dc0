"""Checks for lesson 18: tools that call an HTTP API. All requests go to a mock transport."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

import httpx2
from langchain.agents import create_agent
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver

from shared.core.errors import Stopped
from shared.exercises import kit
from shared.exercises.kit import Criteria, Expectation, Run, call, criterion, exercise

BASE_URL = "https://supplier.invalid/v2"
MOST_REQUESTS = 20
DATE = "Fri, 01 Jan 2100 00:00:00 GMT"
TEMPORARY = [429, 500, 502, 503, 504]
REFUSES = kit.raising(httpx2.HTTPStatusError).worded("httpx2.HTTPStatusError is raised")


def _respond(reply: Any, request: httpx2.Request) -> httpx2.Response:
    """A reply is JSON data, an error code, a (code, Retry-After) pair, or an exception class."""
    match reply:
        case dict():
            return httpx2.Response(200, json=reply, request=request)
        case int():
            return httpx2.Response(reply, json={"trace": "shelf-db7"}, request=request)
        case (code, wait):
            return httpx2.Response(code, headers={"Retry-After": wait}, request=request)
    if issubclass(reply, httpx2.RequestError):
        raise reply("no answer", request=request)
    raise reply("a bug")


def _words(*replies: Any) -> str:
    def words(reply: Any) -> str:
        if isinstance(reply, tuple):
            return f"{reply[0]} with Retry-After: {reply[1]}"
        return "success" if isinstance(reply, dict) else str(getattr(reply, "__name__", reply))

    return ", then ".join(map(words, replies))


@dataclass(frozen=True)
class _Branch:
    client: httpx2.Client
    key: str
    sleep: Callable[[float], None]


class _Supplier:
    """Gives these replies in turn, and repeats the last. `events` has each send and each sleep."""

    def __init__(self, *replies: Any, base_url: str = BASE_URL) -> None:
        self.key, self.replies = "key-of-north", replies
        self.requests: list[httpx2.Request] = []
        self.events: list[Any] = []
        transport = httpx2.MockTransport(self._answer)
        self.client = httpx2.Client(base_url=base_url, transport=transport, timeout=None)

    def context(self) -> _Branch:
        return _Branch(self.client, self.key, self.events.append)

    def _answer(self, request: httpx2.Request) -> httpx2.Response:
        self.requests.append(request)
        self.events.append("send")
        if len(self.requests) > MOST_REQUESTS:
            raise Stopped(f"it made more than {MOST_REQUESTS} requests")
        return _respond(self.replies[min(len(self.requests), len(self.replies)) - 1], request)

    def run(self, tool: BaseTool, **arguments: Any) -> Run:
        return _chat(tool, arguments).ask(context=self.context())

    def sent(self, header: str) -> list[str | None]:
        return [request.headers.get(header) for request in self.requests]

    def has_timeouts(self) -> bool:
        waits = [wait for each in self.requests for wait in each.extensions["timeout"].values()]
        return all(wait is not None and wait <= 10 for wait in waits)


def _chat(tool: BaseTool, arguments: kit.Json) -> kit.Conversation:
    steps = [call(tool.name, **arguments), "Done."] * 2
    return kit.start(
        lambda model: create_agent(model, [tool], checkpointer=InMemorySaver()), *steps
    )


READ, KEYED, WRITE = "GET", "POST with an Idempotency-Key", "POST"
NO_ANSWER = [httpx2.ReadTimeout, httpx2.ConnectError, httpx2.RemoteProtocolError]
# Each row: criterion, the requests, their failures, whether to retry.
# fmt: off
DECISIONS: kit.Table = [
    ("A read with no answer is retried", [READ], NO_ANSWER, True),
    ("A read with a temporary status is retried", [READ], TEMPORARY, True),
    ("Any other status is not retried", [READ, KEYED], [400, 401, 403, 404, 422, 501], False),
    ("A response with Retry-After is not retried", [READ, KEYED],
     [(429, "30"), (503, DATE)], False),
    ("A write with a key is retried", [KEYED], NO_ANSWER + TEMPORARY, True),
    ("A write with no key is not retried", [WRITE, "PATCH"], NO_ANSWER + TEMPORARY, False),
    ("Any other exception is not retried", [READ],
     [KeyError, ValueError, TimeoutError, httpx2.DecodingError], False),
]
# fmt: on


def _decision(may_retry: Callable[..., Any], kind: str, reply: Any) -> kit.Outcome:
    headers = {"Idempotency-Key": "order-1"} if kind == KEYED else {}
    request = httpx2.Request(kind.split()[0], BASE_URL, headers=headers)
    failure = kit.attempt(lambda: _respond(reply, request).raise_for_status())
    return kit.attempt(may_retry, failure.error)


@exercise(
    "18.1",
    kit.FUNCTION,
    hints=(
        "The lesson's is_temporary answers the first question. The second is about the request.",
        "Decide first whether the failure is temporary, and return False if it is not. Only then "
        "read error.request, which other exceptions do not have.",
    ),
)
def what_to_retry(may_retry: Callable[..., Any]) -> Criteria:
    for text, kinds, replies, wanted in DECISIONS:
        outcomes = {
            f"{kind}, which fails with {_words(reply)}": _decision(may_retry, kind, reply)
            for kind in kinds
            for reply in replies
        }
        right = [given for given, got in outcomes.items() if got.ok and bool(got.value) == wanted]
        miss = next((given for given in outcomes if given not in right), "")
        yield criterion(text, not miss, given=miss, expected=wanted, got=outcomes.get(miss))


INK = {"name": "Blue ink", "boxes": 42, "our_cost": 3.17}
PADS = {"name": "Note pads", "boxes": 0, "our_cost": 1.85, "contract": "gold-tier"}
BAD_SKUS = ["../account", "..", "INK-03/../../account", "../INK-03", "INK-03?all=1", "INK-033", ""]
BAD_SKUS += ["ink-03", "INKS-03", "INK-03\n"]
# Each row: criterion, the SKU and the supplier's reply, what is expected.
# fmt: off
STOCK: kit.Table = [
    ("The model reads the name and the boxes", ("INK-03", INK), ["Blue ink", 42]),
    ("The model reads the name and the boxes", ("PAD-17", PADS), ["Note pads", 0]),
    ("The model reads no other field", ("INK-03", INK), kit.without("3.17")),
    ("The model reads no other field", ("PAD-17", PADS), kit.without("1.85", "gold-tier")),
    *[("A 404 is explained in your own words", (sku, 404),
       kit.containing(sku) & kit.without("shelf-db7", "supplier.invalid"))
      for sku in ("PEN-99", "CUP-01")],
    *[("Any other error status raises", ("INK-03", code), REFUSES) for code in (401, 429, 503)],
]
# fmt: on


@exercise(
    "18.2",
    kit.TOOL,
    hints=(
        "Compare it with the lesson's track_parcel. Here the header and the timeout go with each "
        "request, since the client has neither.",
        "Give sku a Field(pattern=...) that starts with ^ and ends with $. Test for 404 before "
        "raise_for_status(), and build the result from two fields of response.json().",
    ),
)
def stock_tool(get_stock: BaseTool) -> Criteria:
    supplier, keys = _Supplier(INK), ["key-of-north", "key-of-south"]
    for key, sku in zip(keys, ["INK-03", "PAD-17"], strict=True):
        supplier.key = key
        run = supplier.run(get_stock, sku=sku)
    sent = [f"{each.method} {each.url}" for each in supplier.requests]
    wanted = [f"GET {BASE_URL}/products/{sku}" for sku in ("INK-03", "PAD-17")]
    text = "It asks for the product, with no key in the URL"
    yield criterion(text, sent == wanted, expected=wanted, got=sent or run, essential=not sent)
    wanted = [f"Bearer {key}" for key in keys]
    yield kit.same("Each branch's key is in the header", supplier.sent("Authorization"), wanted)
    stored = supplier.client.headers.get("Authorization") or supplier.client.auth
    yield criterion("The shared client holds no key", not stored, expected="none", got="a key")
    yield criterion(
        "The request has a timeout",
        supplier.has_timeouts(),
        expected="at most 10 seconds",
        got=supplier.requests[0].extensions["timeout"],
    )
    for sku in BAD_SKUS:
        supplier = _Supplier(INK)
        run = supplier.run(get_stock, sku=sku)
        if supplier.requests or not run.ok:
            break
    yield criterion(
        "A value that is not a SKU sends no request",
        run.ok and not supplier.requests,
        given={"sku": sku},
        expected="no request, and no exception",
        got=[str(each.url) for each in supplier.requests] or run,
        advice="The whole value must fit the pattern, from its first character to its last. "
        "In the re module, $ also matches before a final line break, so use re.fullmatch there.",
    )
    yield from kit.cases(lambda given: _Supplier(given[1]).run(get_stock, sku=given[0]), STOCK)


def _page(next_url: str | None, *items: str) -> kit.Json:
    return {"items": list(items), "next": next_url}


SECOND, THIRD = f"{BASE_URL}/invoices?page=2", f"{BASE_URL}/invoices?after=x7"
PAGES = [_page(SECOND, "I9", "I2"), _page(THIRD, "I3"), _page(None, "I4")]
ELSEWHERE = [
    "https://other.invalid/v2/invoices",
    "https://supplier.invalid.other.invalid/v2/invoices",
    "https://supplier.invalid:8443/v2/invoices",
    "http://supplier.invalid/v2/invoices",
]
# Each row: criterion, the pages, most_pages, the items, whether complete, how many requests.
# fmt: off
LISTS: kit.Table = [
    ("It reads every page", PAGES, 5, ["I9", "I2", "I3", "I4"], True, 3),
    ("It reads a list with no items", [_page(None)], 5, [], True, 1),
    ("It goes on after an empty page", [_page(SECOND), _page(None, "I4")], 5, ["I4"], True, 2),
    ("It stops at the bound, and says so", PAGES, 2, ["I9", "I2", "I3"], False, 2),
    ("It stops at the bound, and says so", [_page(SECOND)], 4, [], False, 4),
    ("A list that ends at the bound is complete", PAGES, 3, ["I9", "I2", "I3", "I4"], True, 3),
    *[("It follows no link to another scheme, host or port",
       [_page(url, "I1"), _page(None, "I2")], 5, ["I1"], False, 1) for url in ELSEWHERE],
    ("It checks every link", [PAGES[0], _page(ELSEWHERE[0]), PAGES[2]], 5, ["I9", "I2"], False, 2),
    ("It follows a link to another path of the supplier",
     [_page("https://supplier.invalid/archive"), _page(None, "I4")], 5, ["I4"], True, 2),
]
# fmt: on


@exercise(
    "18.3",
    kit.FUNCTION,
    hints=(
        "Start from the loop in the lesson's list_parcels. There are three ways out of it, and "
        "only one of them means that the list is complete.",
        'Loop over range(most_pages). Parse page["next"] with httpx2.URL, and compare its scheme, '
        "host and port with those of client.base_url before the next request.",
    ),
)
def follow_links(read_invoices: Callable[..., Any]) -> Criteria:
    def read(given: kit.Json) -> kit.Outcome:
        supplier = _Supplier(*given["pages"], base_url=given.get("base_url", BASE_URL))
        outcome = kit.attempt(read_invoices, supplier.client, given["most_pages"])
        if outcome.ok:
            pair = tuple(outcome.value) if isinstance(outcome.value, list) else outcome.value
            outcome.value = {"result": pair, "requests": [str(r.url) for r in supplier.requests]}
        return outcome

    rows: list[tuple[str, kit.Json, Expectation]] = []
    for text, pages, most_pages, items, complete, count in LISTS:
        urls = [f"{BASE_URL}/invoices", *[page["next"] for page in pages * count]][:count]
        wanted = kit.equal_to({"result": (items, complete), "requests": urls})
        rows.append((text, {"pages": pages, "most_pages": most_pages}, wanted))
    base = "https://papermill.invalid:8443"
    urls = [f"{base}/invoices", f"{base}/invoices?page=2"]
    given = {"base_url": base, "pages": [_page(urls[1], "I1"), *PAGES], "most_pages": 5}
    wanted = kit.equal_to({"result": (["I1", "I9", "I2"], False), "requests": urls})
    rows.append(("It takes the supplier's address from the client", given, wanted))
    for pages in ([401], [PAGES[0], 503]):
        rows.append(("An error status raises", {"pages": pages, "most_pages": 5}, REFUSES))
    yield from kit.cases(read, rows)


ORDERED, PURCHASE = {"id": "S-5081"}, {"sku": "INK-03", "boxes": 4}
BUYS, LOST = kit.containing("S-5081"), httpx2.ReadTimeout
# Each row: criterion, the supplier's replies, the sleeps between the attempts, how it ends.
# fmt: off
ATTEMPTS: kit.Table = [
    ("An order that works is sent once", [ORDERED], [], BUYS),
    ("It retries when no answer comes", [LOST, httpx2.ConnectError, ORDERED], [1, 1], BUYS),
    *[("It retries after a temporary status", [code, ORDERED], [1], BUYS) for code in TEMPORARY],
    ("It waits as Retry-After says", [(429, "10"), (503, "0"), ORDERED], [10, 0], BUYS),
    ("It waits as Retry-After says", [(429, "7"), LOST, ORDERED], [7, 1], BUYS),
    ("It gives up after three attempts", [503], [1, 1], REFUSES),
    ("It gives up after three attempts", [LOST], [1, 1], kit.raising(LOST)),
    *[("It gives up at a long wait or a date", [(429, wait)], [], REFUSES)
      for wait in ("11", DATE)],
    *[("It does not retry other errors", [reply], [], REFUSES) for reply in (400, 401, (403, "2"))],
    ("It does not retry other errors", [KeyError], [], kit.raising(KeyError)),
]
# fmt: on


def _attempts(order_stock: BaseTool) -> Criteria:
    def judge(text: str, replies: list[Any], sleeps: list[int], end: Expectation) -> kit.Criterion:
        supplier = _Supplier(*replies)
        run = supplier.run(order_stock, **PURCHASE)
        steps = ["send", *[step for seconds in sleeps for step in (seconds, "send")]]
        return criterion(
            text,
            supplier.events == steps and end.accepts(run),
            given=_words(*replies),
            expected=f"{steps}, where a number is a sleep, and then {end.says}",
            got=f"{supplier.events}\n{run}",
        )

    for text, rows in groupby(ATTEMPTS, itemgetter(0)):
        judged = (judge(*row) for row in rows)
        yield next((each for each in judged if not each.met), kit.Criterion(text, True))


def _idempotency(order_stock: BaseTool) -> Criteria:
    # Keys may be random, so they are counted and never shown.
    supplier, chat = _Supplier(LOST, LOST, LOST, ORDERED), _chat(order_stock, PURCHASE)
    chat.ask(context=supplier.context(), thread="a")
    for text, given, question, thread, wanted in [
        ("One call buys once", "three timeouts, a crash, and the call runs again", None, "a", 1),
        ("A new call on the thread is a new purchase", "the same order again", "More.", "a", 2),
        ("A call on another thread is a new purchase", "another thread's call_1", "Buy.", "b", 3),
    ]:
        chat.ask(question, context=supplier.context(), thread=thread)
        keys = supplier.sent("Idempotency-Key")
        yield criterion(
            text,
            all(keys) and len(set(keys)) == wanted,
            given=given,
            expected=f"{wanted} different idempotency key(s) so far",
            got=f"{len(set(keys))} different key(s)" if all(keys) else "a request with no key",
            essential=True,
        )


@exercise(
    "18.4",
    kit.TOOL,
    hints=(
        "Write a function that takes an exception and returns the seconds to wait, or raises it "
        "to give up. For the idempotency key, ask what stays the same when one call runs again.",
        "Build the idempotency key from the thread's id and the call's id. Put post and "
        "raise_for_status in a try inside a loop, and sleep in the except. The third failure must "
        "come out with no sleep. A header's value is text, so test it before you call int.",
    ),
)
def order_once(order_stock: BaseTool) -> Criteria:
    supplier = _Supplier(503, ORDERED)
    run = supplier.run(order_stock, **PURCHASE)
    sent = [
        (f"{each.method} {each.url}", json.loads(each.content or "null"), key)
        for each, key in zip(supplier.requests, supplier.sent("Authorization"), strict=True)
    ]
    wanted = (f"POST {BASE_URL}/orders", PURCHASE, f"Bearer {supplier.key}")
    yield criterion(
        "Every attempt keeps the body, the branch's key and the timeout",
        sent and all(each == wanted for each in sent) and supplier.has_timeouts(),
        expected=f"{wanted}, with a timeout of at most 10 seconds",
        got=sent or run,
        essential=True,
    )
    yield from _attempts(order_stock)
    yield from _idempotency(order_stock)
