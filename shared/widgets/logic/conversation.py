"""One thread of chat with an agent: its requests, messages, progress, pauses and crashes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from traceback import walk_tb
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.errors import is_invalid_resume
from langgraph.graph import END
from langgraph.types import Command

from shared.widgets.logic.json_text import readable
from shared.widgets.logic.memory import with_memory
from shared.widgets.logic.pauses import Answer, AnswerError, Question, questions, resume_values
from shared.widgets.logic.running import FAILURES, describe, wait_for

# Course models stop after 25 tool rounds. This stops any other, where create_agent allows 9,999.
MAX_STEPS = 300
NO_RESULT = "The run stopped before this call returned. It may or may not have taken effect."


@dataclass(frozen=True)
class Request:
    tools: tuple[str, ...]
    nested: bool  # made by a tool or a sub-agent


@dataclass(frozen=True)
class Progress:
    text: str


@dataclass(frozen=True)
class Resumed:
    text: str


@dataclass(frozen=True)
class Crash:
    text: str
    unanswered: int


Event = BaseMessage | Request | Progress | Resumed | Crash


class Conversation:
    def __init__(
        self,
        agent: Any,
        context: Any = None,
        on_change: Callable[[], None] = lambda: None,
        callbacks: Sequence[BaseCallbackHandler] = (),
    ) -> None:
        self.thread_id = f"playground-{uuid4().hex}"
        self.events: list[Event] = []
        self.state: dict[str, Any] = {}
        self.questions: list[Question] = []
        self.paused = False
        self._agent = with_memory(agent)
        self._context = context
        self._on_change = on_change
        self._callbacks = [_Requests(self._add), *callbacks]
        self._positions: dict[str | None, int] = {}
        self._awaited = _has_async_tool(self._agent)
        self._thread: RunnableConfig = {"configurable": {"thread_id": self.thread_id}}

    def send(self, text: str, state: Mapping[str, Any] | None = None) -> None:
        if self.paused:
            raise AnswerError("The agent is paused. Answer it, or start a new thread.")
        if not text.strip():
            raise AnswerError("Type a message first.")
        state = state or {}
        self._run({**state, "messages": [*state.get("messages", ()), HumanMessage(text)]})

    def resume(self, answers: Sequence[Answer]) -> None:
        if not self.paused:
            raise AnswerError("The agent is not paused.")
        values = resume_values(self.questions, answers)
        self._add(Resumed("\n".join(map(readable, values.values()))))
        # A breakpoint (interrupt_before) asks nothing, and is resumed with None.
        self._run(Command(resume=values) if values else None)

    def _run(self, given: Any) -> None:
        self.paused, self.questions = False, []
        try:
            self._stream(given)
        except FAILURES as error:
            if not is_invalid_resume(error):
                self._recover(error)
                return
            self._read_pause()
            raise AnswerError(f"The agent refused that answer. {_reasons(error)}") from None
        self._read_pause()

    def _stream(self, given: Any) -> None:
        limit = min(MAX_STEPS, (self._agent.config or {}).get("recursion_limit", MAX_STEPS))
        config = {**self._thread, "recursion_limit": limit, "callbacks": self._callbacks}
        options = {"config": config, "context": self._context, "stream_mode": ["values", "custom"]}
        if not self._awaited:
            try:
                for mode, data in self._agent.stream(given, **options):
                    self._take(mode, data)
                return
            except (NotImplementedError, TypeError) as error:
                if not _asks_for_async(error):
                    raise
            # Async middleware cannot be seen from outside. Go on from the step that refused.
            self._awaited, given = True, None

        async def stream() -> None:
            async for mode, data in self._agent.astream(given, **options):
                self._take(mode, data)

        wait_for(stream())

    def _take(self, mode: str, data: Any) -> None:
        if mode == "custom":
            self._add(Progress(readable(data)))
        elif "messages" in data:
            self._take_state(data)

    def _take_state(self, values: Mapping[str, Any]) -> None:
        # What invoke() would return, without the keys that middleware keeps to itself.
        self.state = {key: values[key] for key in self._agent.output_channels if key in values}
        for message in values.get("messages", ()):
            if message.id in self._positions:
                self.events[self._positions[message.id]] = message
            else:
                self._positions[message.id] = len(self.events)
                self.events.append(message)
        self._on_change()

    def _add(self, event: Event) -> None:
        self.events.append(event)
        self._on_change()

    def _read_pause(self) -> None:
        snapshot = self._agent.get_state(self._thread)
        # A task that was answered and has finished still lists its interrupt.
        waiting = [task for task in snapshot.tasks if not task.result]
        self.questions = questions(pause for task in waiting for pause in task.interrupts)
        self.paused = bool(self.questions or snapshot.next)

    def _recover(self, error: BaseException) -> None:
        """Answer the calls that a crash left open, or a provider would refuse the next request."""
        repairs: list[ToolMessage] = []
        try:
            # Ends the broken step, keeping the results of the calls in it that did finish.
            self._agent.update_state(self._thread, None, as_node=END)
            self._take_state(self._agent.get_state(self._thread).values)
            repairs = _missing_results(self.state.get("messages", []))
        finally:
            self._add(Crash(describe(error), len(repairs)))
        if repairs:
            self._agent.update_state(self._thread, {"messages": repairs}, as_node="__start__")
            self._take_state(self._agent.get_state(self._thread).values)


class _Requests(BaseCallbackHandler):
    """Sees each request after middleware has changed it, whichever chat model is used."""

    run_inline = True

    def __init__(self, add: Callable[[Event], None]) -> None:
        self._add = add

    def on_chat_model_start(self, serialized: Any, messages: Any, **details: Any) -> None:
        tools = (details.get("invocation_params") or {}).get("tools") or ()
        place = (details.get("metadata") or {}).get("langgraph_checkpoint_ns", "")
        self._add(Request(tuple(map(_tool_name, tools)), place.startswith("tools:")))


def _tool_name(schema: Any) -> str:
    if not isinstance(schema, dict):
        return str(getattr(schema, "name", schema))
    return str(schema.get("function", schema).get("name") or schema.get("type"))


def _has_async_tool(agent: Any) -> bool:
    node = getattr(agent.nodes.get("tools"), "bound", None)
    tools = getattr(node, "tools_by_name", {}).values()
    return any(getattr(item, "coroutine", None) and not item.func for item in tools)


def _asks_for_async(error: BaseException) -> bool:
    """Whether a step refused to start. One that failed midway must not be run again."""
    frames = [frame.f_code.co_qualname for frame, _ in walk_tb(error.__traceback__)]
    if "BaseTool.run" in frames:
        body = [name for name in frames[frames.index("BaseTool.run") :] if name != "BaseTool.run"]
        is_stub = len(body) == 1 and body[0].endswith("._run")
        return is_stub and isinstance(error, NotImplementedError)
    return str(error).startswith(("Synchronous implementation of", "No synchronous function"))


def _reasons(error: Any) -> str:
    return " ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}." for e in error.errors())


def _missing_results(messages: list[BaseMessage]) -> list[ToolMessage]:
    answered = set()
    for message in reversed(messages):
        if isinstance(message, ToolMessage):
            answered.add(message.tool_call_id)
        elif isinstance(message, AIMessage):
            return [
                ToolMessage(NO_RESULT, tool_call_id=call["id"], name=call["name"], status="error")
                for call in message.tool_calls
                if call["id"] not in answered
            ]
    return []
