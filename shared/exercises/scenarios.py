"""Cases for an agent: steps in, facts out. docs/writing-exercises.md is the guide."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

from shared.core.describing import describe, shorten
from shared.core.runs import Run
from shared.core.schema import Json
from shared.exercises.attempts import attempt
from shared.exercises.conversations import QUESTION
from shared.exercises.criteria import Criteria, Criterion, criterion
from shared.exercises.expectations import Expectation
from shared.exercises.matching import has_number
from shared.exercises.restarting import Program
from shared.exercises.worlds import World
from shared.offline.reply import Call

_MOST_SHOWN = 6


def _in_words(part: object) -> str:
    return shorten(str(part)) if isinstance(part, Call) else describe(part)


class Ask:
    """The user sends a message, and the model gives these replies in turn.

    With `text=None` there is no message, and the agent goes on after a crash. With `may_crash`,
    the case goes on even if the turn raises.
    """

    def __init__(
        self,
        *replies: Any,
        text: Any = QUESTION,
        user: Any = None,
        thread: str = "main",
        may_crash: bool = False,
    ) -> None:
        self.replies, self.text, self.user, self.thread = replies, text, user, thread
        self.may_crash = may_crash

    def play(self, world: World) -> Run | None:
        return world.turn(self.text, self.user, self.thread)

    def event(self) -> str:
        if self.text is None:
            return "the agent goes on after the crash"
        return "a message arrives" if self.text == QUESTION else f"the message {self.text!r:.80}"

    def __str__(self) -> str:
        lines = [self.event()]
        if self.user is not None:
            lines.append(f"  the user is {self.user}")
        if self.thread != "main":
            lines.append(f"  the thread is {self.thread!r}")
        for reply in self.replies[:_MOST_SHOWN]:
            if not callable(reply):
                parts = map(_in_words, reply if isinstance(reply, list) and reply else [reply])
                lines.append(f"  the model replies {' together with '.join(parts)}")
        return "\n".join(lines + ["  ..."] * (len(self.replies) > _MOST_SHOWN))


class Decide(Ask):
    """A person approves or rejects what waits, if anything does. The replies come after that."""

    def __init__(
        self, approved: bool, *replies: Any, thread: str = "main", may_crash: bool = False
    ) -> None:
        super().__init__(*replies, thread=thread, may_crash=may_crash)
        self.approved = approved

    def play(self, world: World) -> Run | None:
        return world.decide(self.approved, self.thread)

    def event(self) -> str:
        return "a person approves" if self.approved else "a person rejects"


@dataclass(frozen=True)
class Happen:
    """Anything else, such as a change to the data. `action(world)` may be sync or async."""

    words: str
    action: Callable[[Any], object]

    def __str__(self) -> str:
        return self.words


@dataclass(frozen=True)
class Restart:
    """The program loses its variables, and builds the agent again on the same checkpointer.

    `hash()` of a string also changes. A new process takes seconds to start, so use it for one case,
    and only if the task says that the answer must survive a crash.
    """

    new_process: bool = False

    def __str__(self) -> str:
        if self.new_process:
            return "the program restarts in a new process"
        return "the program restarts, and loses what its variables held"


Step = Ask | Happen | Restart


@dataclass(frozen=True)
class Case:
    text: str
    steps: Sequence[Step]
    facts: Json = field(default_factory=dict)
    """Some of the world's facts. Each has its expected value, or an Expectation of that value."""
    reads: Sequence[str | float] = ()
    """What the model must find in the last turn's tool results."""
    hides: Sequence[str] = ()
    setup: Json = field(default_factory=dict)
    """The arguments of the world's `reset`."""
    advice: str = ""
    essential: bool = False


def scenarios(answer: Any, world: World, cases: Iterable[Case]) -> Criteria:
    """Play each case. Neighbours with the same text make one criterion, which shows its first miss.

    After a miss, a case that needs a new process is left out, because the verdict is known.
    """
    program, has_missed = Program(answer), False
    world.start(answer)
    for text, group in groupby(cases, lambda case: case.text):
        wanted = [case for case in group if not (has_missed and Restart(True) in case.steps)]
        if wanted:
            judged = (_play(program, world, case) for case in wanted)
            verdict = next((each for each in judged if not each.met), Criterion(text, True))
            has_missed |= not verdict.met
            yield verdict


def _play(program: Program, world: World, case: Case) -> Criterion:
    world.begin_case(case.setup)
    return _play_from(0, program, world, case)


def _after_restart(number: int, world: World, case: Case, program: Program) -> Criterion:
    world.runs = []
    world.start(program.answer)
    return _play_from(number + 1, program, world, case)


def _play_from(first: int, program: Program, world: World, case: Case) -> Criterion:
    for number, step in enumerate(case.steps[first:], first):
        if isinstance(step, Restart):
            rest = partial(_after_restart, number, world, case)
            return program.restart(rest, new_process=step.new_process)
        if isinstance(step, Happen):
            if not (outcome := attempt(step.action, world)).ok:
                return _miss(case, number, "no exception", outcome)
            continue
        world.replies = list(step.replies)
        if run := step.play(world):
            world.runs.append(run)
            if not run.ok and not step.may_crash:
                return _miss(case, number, "no exception", run)
    return _judge(world, case)


def _judge(world: World, case: Case) -> Criterion:
    run = world.runs[-1] if world.runs else Run()
    facts, text, wanted = world.facts(run), world.results(run), dict(case.facts)
    for part in (*case.reads, *case.hides):
        name = f"the model reads {part!r}"
        facts[name] = part in text if isinstance(part, str) else has_number(text, part)
        wanted[name] = part in case.reads
    missed = [name for name, value in wanted.items() if not _holds(value, facts[name])]
    if not missed:
        return Criterion(case.text, True)
    expected = (f"{name}: {getattr(wanted[name], 'says', wanted[name])}" for name in missed)
    got = [f"{name}: {facts[name]}" for name in missed] + [repr(run)] * bool(world.runs)
    return _miss(case, len(case.steps), "\n".join(expected), "\n".join(got))


def _holds(wanted: Any, fact: Any) -> bool:
    return bool(wanted.accepts(fact) if isinstance(wanted, Expectation) else wanted == fact)


def _miss(case: Case, last_step: int, expected: str, got: object) -> Criterion:
    story = [f"{name}: {value}" for name, value in case.setup.items()]
    story += map(str, case.steps[: last_step + 1])
    return criterion(
        case.text,
        False,
        given="\n".join(story),
        expected=expected,
        got=got,
        advice=case.advice,
        essential=case.essential,
    )
