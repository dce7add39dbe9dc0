"""Building a student's agent on a scripted model, and talking to it."""

import copy
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain.agents import create_agent
from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph
from langgraph.types import Command

from shared.core.describing import describe
from shared.core.errors import Stopped
from shared.core.observing import ModelCall
from shared.core.runs import Run, run_turn, run_turn_async
from shared.core.schema import Json
from shared.exercises.attempts import Outcome, attempt, attempt_async
from shared.exercises.guard import call_limit
from shared.models.chat import scripted_model

QUESTION = "Please help."
_GIVEN_MARK = "given_by_check"


@dataclass(frozen=True)
class Conversation:
    """An agent built on a scripted model. If building failed, every turn carries that error."""

    built: Outcome
    # Unique, so that a checkpointer which outlives the check cannot change the next verdict.
    prefix: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def agent(self) -> Any:
        return self.built.value

    def config(self, thread: str = "main") -> Json:
        return {"configurable": {"thread_id": f"{self.prefix}-{thread}"}}

    def ask(
        self,
        question: Any = QUESTION,
        *,
        context: Any = None,
        state: Json | None = None,
        thread: str = "main",
        use_async: bool = False,
    ) -> Run:
        """Run one turn. The question is text, messages, a Command, or None after a crash."""
        if not self.built.ok:
            return Run(error=self.built.error)
        run = run_turn(
            self.agent,
            _input(question, state),
            use_async=use_async,
            listener=call_limit(),
            config=self.config(thread),
            context=context,
        )
        return _requiring_given_model(run)

    def resume(self, value: Any, **options: Any) -> Run:
        """Answer a pause. Takes the options of `ask`."""
        return self.ask(Command(resume=value), **options)

    async def ask_async(
        self,
        question: Any = QUESTION,
        *,
        context: Any = None,
        state: Json | None = None,
        thread: str = "main",
    ) -> Run:
        """`ask` for use inside an async scenario, on that scenario's event loop."""
        if not self.built.ok:
            return Run(error=self.built.error)
        given, config = _input(question, state), self.config(thread)
        run = await run_turn_async(self.agent, given, config=config, context=context)
        return _requiring_given_model(run)


def start(build: Callable[[Any], Any], *steps: Any) -> Conversation:
    """Call `build(model)` with a model that plays these steps, and then follows its rules."""
    return _conversation(attempt(build, _given_model(steps)))


async def start_async(build: Callable[[Any], Any], *steps: Any) -> Conversation:
    """`start` for use inside an async scenario, on that scenario's event loop."""
    return _conversation(await attempt_async(build, _given_model(steps)))


def run_agent(
    tools: Sequence[Any],
    *steps: Any,
    question: Any = QUESTION,
    context: Any = None,
    state: Json | None = None,
    use_async: bool = False,
    **options: Any,
) -> Run:
    """One turn of `create_agent(scripted_model(*steps), tools, **options)`."""
    conversation = start(lambda model: create_agent(model, list(tools), **options), *steps)
    return conversation.ask(question, context=context, state=state, use_async=use_async)


def _input(question: Any, state: Json | None) -> Any:
    if question is None or isinstance(question, Command):
        return question
    return copy.deepcopy({"messages": question, **(state or {})})


def _given_model(steps: Sequence[Any]) -> Any:
    model = scripted_model(*steps)
    model.metadata = {**(model.metadata or {}), _GIVEN_MARK: True}
    return model


def _requiring_given_model(run: Run) -> Run:
    used = any(_GIVEN_MARK in call.metadata for call in run.observation.of(ModelCall))
    if run.ok and run.requests and not used:
        run.error = Stopped("the agent uses a model of its own, not the model it was given")
    return run


def _conversation(built: Outcome) -> Conversation:
    if built.ok and not (isinstance(built.value, Runnable) and hasattr(built.value, "get_state")):
        what = "a model" if isinstance(built.value, Runnable) else describe(built.value)
        problem = f"your function returned {what}, not an agent: return create_agent(model, ...)"
        if isinstance(built.value, StateGraph):
            problem = "your function returned a StateGraph that is not compiled: add .compile(...)"
        built = Outcome(error=Stopped(problem))
    return Conversation(built)
