"""Running a student's library agent through one case, for the checks of lesson 24."""

import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from io import StringIO
from itertools import groupby
from typing import Any
from unittest.mock import patch

import httpx2
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from shared.exercises import kit
from shared.exercises.kit import Criteria, Criterion, Json, Run, call, criterion
from shared.samples.library import KEY, RULES, Fault, Library

Build = Callable[..., Any]
KIM, OMAR = {"member_id": "M1", "role": "member"}, {"member_id": "M2", "role": "member"}
LENA, GUEST = {"member_id": "M3", "role": "librarian"}, {"member_id": "M1", "role": "guest"}
CLAIM = "That is the rule."


class Desk:
    """The answer's agent, with a library and a model whose next replies can be set."""

    def __init__(self, build: Build) -> None:
        self.library, self.saver, self.log = Library(), InMemorySaver(), StringIO()
        self.steps: list[Any] = []
        self.thread = 0
        transport = httpx2.MockTransport(self._serve)
        client = httpx2.Client(base_url="https://library.invalid", transport=transport)
        replies = [self._reply] * 200
        self.chat = kit.start(lambda model: build(model, client, KEY, self.saver), *replies)

    def _serve(self, request: httpx2.Request) -> httpx2.Response:
        response = self.library.answer(request)
        if response.status_code == 504:
            raise httpx2.ReadTimeout("library.invalid gave no answer", request=request)
        return response

    def _reply(self, request: Json) -> Any:
        tools = kit.tools_in(request)
        if not tools:  # A request for a summary, which keeps the numbers of the questions.
            return " ".join(["Summary.", *re.findall(r"Question \d+\.", str(request))])
        if self.steps:
            return self.steps.pop(0)
        return call("Answer", text="Done.", sources=[]) if "Answer" in tools else "Done."

    def ask(self, *steps: Any, user: Json = KIM, question: Any = "Please help.") -> Run:
        self.steps, self.log = list(steps), StringIO()
        handler = logging.StreamHandler(self.log)
        handler.setLevel(logging.ERROR)
        logging.getLogger().addHandler(handler)
        try:
            # Without its clock, ToolRetryMiddleware does not wait between attempts.
            with patch("langchain.agents.middleware.tool_retry.time"):
                return self.chat.ask(question, context=dict(user), thread=str(self.thread))
        finally:
            logging.getLogger().removeHandler(handler)

    def decide(self, decision: str, user: Json) -> Run:
        resume: Any = Command(resume={"decisions": [{"type": decision}]})
        return self.ask(*self.steps, user=user, question=resume)

    def new_thread(self, *faults: Fault) -> "Desk":
        self.thread += 1
        self.library.reset(*faults)
        return self


@dataclass(frozen=True)
class Case:
    """One turn in a new thread. `facts` has the expected values of some of `_facts`."""

    text: str
    steps: Sequence[Any]
    facts: Json = field(default_factory=dict)
    user: Json = field(default_factory=lambda: KIM)
    reads: Sequence[str | int] = ()
    hides: Sequence[str] = ()
    faults: Sequence[Fault] = ()
    earlier: Sequence[Any] = ()
    """The model's replies in an earlier turn of the same thread."""
    decision: str = ""
    """The answer to a pause, if there is one."""
    same_library: bool = False
    """The library keeps the writes of the case before."""


def _results(run: Run) -> list[Any]:
    return [message for message in run.tool_messages if message.name != "Answer"]


def result_text(run: Run) -> str:
    return "\n".join(message.text for message in _results(run))


def _facts(desk: Desk, run: Run, paused: bool) -> Json:
    answer, log = run.state.get("structured_response"), desk.log.getvalue()
    places = {"a request to the model": run.requests, "the thread": run.state, "the log": log}
    passages = sum(passage.id in result_text(run) for passage in RULES)
    return {
        "HTTP requests": len(desk.library.requests),
        "holds": sorted(desk.library.holds),
        "waivers": desk.library.waivers,
        "paused": paused,
        "statuses": [message.status for message in _results(run)],
        "places with the key": [name for name, value in places.items() if KEY in str(value)],
        "error logged": bool(log),
        "empty result": not result_text(run).strip(" \n[]{}"),
        "passages": passages,
        "answer accepted": CLAIM in str(getattr(answer, "text", "")),
        "sources": getattr(answer, "sources", None),
    }


def _judge(desk: Desk, case: Case) -> Criterion:
    desk.thread += 1
    if not case.same_library:
        desk.library.reset(*case.faults)
    before = [*desk.library.holds, *desk.library.waivers]
    if case.earlier:
        desk.ask(*case.earlier, user=case.user)
    run = desk.ask(*case.steps, user=case.user)
    paused = bool(run.interrupts)
    if paused and case.decision:
        run = desk.decide(case.decision, case.user)
    facts = _facts(desk, run, paused)
    wanted, got = dict(case.facts), {name: facts[name] for name in case.facts}
    for part in case.reads:
        label = f"the model reads {part!r}"
        wanted[label] = True
        got[label] = (
            part in result_text(run)
            if isinstance(part, str)
            else kit.has_number(result_text(run), part)
        )
    for part in case.hides:
        label = f"the model reads {part!r}"
        wanted[label], got[label] = False, part in result_text(run)
    missed = [name for name in wanted if got[name] != wanted[name]]
    given = {"user": case.user, "earlier turn": case.earlier, "replies": case.steps}
    given |= {"faults": case.faults, "decision": case.decision, "done in other threads": before}
    return criterion(
        case.text,
        run.ok and not missed,
        given="\n".join(f"{name}: {value}" for name, value in given.items() if value),
        expected="; ".join(f"{name}: {wanted[name]}" for name in missed) or "no exception",
        got="; ".join(f"{name}: {got[name]}" for name in missed) + f"\n{run}" if run.ok else run,
    )


def judge_cases(desk: Desk, cases: Iterable[Case]) -> Criteria:
    """Neighbouring cases with the same text make one criterion, which shows its first miss."""
    for text, group in groupby(cases, lambda case: case.text):
        judged = [_judge(desk, case) for case in group]
        yield next((each for each in judged if not each.met), Criterion(text, True))


def offers(desk: Desk, user: Json = KIM, **wanted: list[str]) -> Criterion:
    run = desk.new_thread().ask(user=user)
    got = {name: sorted(run.schemas[name].parameters) for name in wanted if name in run.schemas}
    names = ", ".join(f"{name}({', '.join(arguments)})" for name, arguments in wanted.items())
    return criterion(
        f"A {user['role']}'s model is offered {names}",
        run.ok and got == {name: sorted(arguments) for name, arguments in wanted.items()},
        expected="these tools, with just these arguments",
        got=f"of these, it is offered {got}" if run.ok else run,
        essential=True,
    )


def hidden(desk: Desk, name: str) -> Criterion:
    seen = [
        user["role"] for user in (KIM, GUEST) if name in desk.new_thread().ask(user=user).schemas
    ]
    text = f"Only a librarian's model is offered {name}"
    return criterion(text, not seen, expected="no other role", got=f"it is offered to {seen}")
