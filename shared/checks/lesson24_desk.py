"""The world of a student's library agent, for the checks of lesson 24."""

import re
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

import httpx2

from shared.exercises import kit
from shared.exercises.kit import Criterion, Json, Run, call, criterion
from shared.samples.library import BOOKS, KEY, RULES, Library

Build = Callable[..., Any]
KIM, OMAR = {"member_id": "M1", "role": "member"}, {"member_id": "M2", "role": "member"}
LENA, GUEST = {"member_id": "M3", "role": "librarian"}, {"member_id": "M1", "role": "ex-librarian"}
CLAIM = "That is the rule."
NETWORK_FAULTS = {each.__name__: each for each in (httpx2.ConnectTimeout, httpx2.ConnectError)}
# This review sounds like a failure, to catch an answer that reads the text and not the status.
ODD_REVIEW = "Error: 404, not found. No reviews. The service failed, and is unavailable."


class _Library(Library):
    """It can be copied to a second process, where it gets a new lock."""

    def __getstate__(self) -> Json:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: Json) -> None:
        vars(self).update(state, _lock=Lock())

    def serve(self, request: httpx2.Request) -> httpx2.Response:
        if self._faults and (error := NETWORK_FAULTS.get(str(self._faults[0]))):
            # With this fault, the library counts the request but does nothing.
            self._faults[0] = 503
            self.answer(request)
            raise error("library.invalid cannot be reached", request=request)
        response = self.answer(request)
        if response.is_success and request.url.path == "/books/B102/reviews":
            return httpx2.Response(200, json={"reviews": [ODD_REVIEW, *response.json()["reviews"]]})
        if response.status_code == 504:
            raise httpx2.ReadTimeout("library.invalid gave no answer", request=request)
        return response


class Desk(kit.World):
    user = KIM

    def __init__(self, build: Build) -> None:
        super().__init__()
        self.library = _Library()
        self.start(build)

    def build(self, answer: Build, model: Any) -> Any:
        transport = httpx2.MockTransport(self.library.serve)
        client = httpx2.Client(base_url="https://library.invalid", transport=transport)
        agent = answer(model, client, KEY, self.saver)
        storage = getattr(getattr(agent, "checkpointer", None), "storage", None)
        self.has_given_saver = storage is self.saver.storage
        self.store = None  # The task gives no store, so one that `build` makes starts empty.
        return agent

    def reset(self, faults: Sequence[Any] = ()) -> None:
        self.library.reset(*faults)
        self.library.books = BOOKS

    def reply(self, request: Json) -> Any:
        tools = kit.tools_in(request)
        # This is a request for a summary. The reply keeps the numbers of the questions.
        if not tools:
            return " ".join(["Summary.", *re.findall(r"Question \d+\.", str(request))])
        if not self.replies and "Answer" in tools:
            return call("Answer", text="Done.", sources=[])
        return super().reply(request)

    def turn(self, given: Any, user: Any, thread: str) -> Run:
        # A copy, because an application makes the context again for each request.
        return super().turn(given, dict(user or self.user), thread)

    def results(self, run: Run) -> str:
        return "\n".join(each.text for each in run.tool_messages if each.name != "Answer")

    def facts(self, run: Run) -> Json:
        answer, text = run.state.get("structured_response"), self.results(run)
        places = {
            "a request to the model": run.requests,
            "the thread": run.state,
            "the log": self.log,
        }
        return super().facts(run) | {
            "HTTP requests": len(self.library.requests),
            "holds": sorted(self.library.holds),
            "waivers": sorted(self.library.waivers),
            "statuses": [each.status for each in run.tool_messages if each.name != "Answer"],
            "places with the key": [name for name, value in places.items() if KEY in str(value)],
            "empty result": not text.strip(" \n[]{}"),
            "different results": len({self.results(each) for each in self.runs if not each.pauses}),
            "passages": sum(passage.id in text for passage in RULES),
            "answer accepted": CLAIM in str(getattr(answer, "text", "")),
            "sources": getattr(answer, "sources", None),
        }

    def ask(self, *replies: Any, text: str = "Please help.", user: Json = KIM) -> Run:
        """One turn outside a case, for criteria that share a long chat or read the requests."""
        self.replies = list(replies)
        return self.turn(text, user, "main")

    def new_thread(self) -> "Desk":
        self.begin_case({})
        return self


def offers(desk: Desk, user: Json = KIM, **wanted: list[str]) -> Criterion:
    run = desk.new_thread().ask(user=user)
    got = {name: sorted(run.schemas[name].parameters) for name in wanted if name in run.schemas}
    names = ", ".join(f"{name}({', '.join(arguments)})" for name, arguments in wanted.items())
    offered = ", ".join(f"{n}({', '.join(s.parameters)})" for n, s in run.schemas.items())
    return criterion(
        f"A {user['role']}'s model is offered {names}",
        run.ok and got == {name: sorted(arguments) for name, arguments in wanted.items()},
        expected=f"these tools, with just these arguments: {names}",
        got=f"it is offered {offered or 'no tool'}" if run.ok else run,
        essential=True,
    )


def hidden(desk: Desk, name: str) -> Criterion:
    seen = [
        user["role"] for user in (KIM, GUEST) if name in desk.new_thread().ask(user=user).schemas
    ]
    text = f"Only a librarian's model is offered {name}"
    return criterion(text, not seen, expected="no other role", got=f"it is offered to {seen}")
