import asyncio
from typing import Any

from langchain.agents.middleware import AgentMiddleware, wrap_tool_call
from langchain.messages import AIMessageChunk, ToolMessage
from langchain.tools import ToolRuntime, tool

from tests.exercise_answers import right, wrong


def deadline_that(catches=TimeoutError, status="error", fixed_seconds=None):
    def deadline(seconds):
        @wrap_tool_call
        async def limit(request, handler):
            try:
                return await asyncio.wait_for(handler(request), fixed_seconds or seconds)
            except catches:
                text = f"{request.tool_call['name']} timed out"
                return ToolMessage(text, tool_call_id=request.tool_call["id"], status=status)

        return limit

    return deadline


def waits_on_a_task(cancel):
    def deadline(seconds):
        @wrap_tool_call
        async def limit(request, handler):
            task = asyncio.ensure_future(handler(request))
            done, _ = await asyncio.wait([task], timeout=seconds)
            if done:
                return task.result()
            if cancel:
                task.cancel()
            text = f"{request.tool_call['name']} timed out"
            return ToolMessage(text, tool_call_id=request.tool_call["id"], status="error")

        return limit

    return deadline


@wrong("11.1", "async hook")
def sync_hook():
    return lambda seconds: wrap_tool_call(lambda request, handler: handler(request))


@wrong("11.1", "not passed off as a timeout", "read_ledger timed out")
def catches_everything():
    return deadline_that(catches=Exception)


@wrong("11.1", 'status="error"')
def no_status():
    return deadline_that(status="success")


@wrong("11.1", "ran to their end")
def ignores_seconds():
    return deadline_that(fixed_seconds=10)


@wrong("11.1", "Take the limit from seconds")
def the_lessons_limit():
    return deadline_that(fixed_seconds=0.05)


@wrong("11.1", "left running")
def abandons_the_call():
    return waits_on_a_task(cancel=False)


@wrong("11.1", "Is the handler awaited?")
def handler_not_awaited():
    @wrap_tool_call
    async def limit(request, handler):
        pending = handler(request)
        pending.close()  # or Python warns that it was never awaited
        return pending

    return lambda seconds: limit


@right("11.1")
def cancels_a_task():
    return waits_on_a_task(cancel=True)


@right("11.1")
def subclass_with_wait_for():
    class Deadline(AgentMiddleware):
        def __init__(self, seconds):
            self.seconds = seconds

        async def awrap_tool_call(self, request, handler):
            try:
                return await asyncio.wait_for(handler(request), self.seconds)
            except TimeoutError:
                text = f"Too slow: {request.tool.name}"
                return ToolMessage(text, tool_call_id=request.tool_call["id"], status="error")

    return Deadline


@wrong("11.2", "at most 1 waiting")
def one_after_another():
    @tool
    async def total_stock(sku: str, runtime: ToolRuntime[Any]) -> int:
        """Count."""
        total = 0
        for branch in runtime.context.names:
            units = await runtime.context.count(branch, sku)
            runtime.stream_writer({"branch": branch, "units": units})
            total += units
        return total

    return total_stock


@wrong("11.2", "waited for Bergen")
def reports_at_the_end():
    @tool
    async def total_stock(sku: str, runtime: ToolRuntime[Any]) -> int:
        """Count."""
        names = runtime.context.names
        counts = await asyncio.gather(*[runtime.context.count(name, sku) for name in names])
        for branch, units in zip(names, counts, strict=True):
            runtime.stream_writer({"branch": branch, "units": units})
        return sum(counts)

    return total_stock


@wrong("11.2", "total for INK-03", "nothing was given to runtime.stream_writer")
def hard_coded_total():
    @tool
    async def total_stock(sku: str) -> int:
        """Count."""
        return 117

    return total_stock


@right("11.2")
def as_completed_and_a_sentence():
    @tool
    async def count_everywhere(sku: str, runtime: ToolRuntime[Any]) -> str:
        """Count."""

        async def ask(branch):
            return {"units": await runtime.context.count(branch, sku), "branch": branch}

        total = 0
        for pending in asyncio.as_completed(map(ask, runtime.context.names)):
            report = await pending
            runtime.stream_writer(report)
            total += report["units"]
        return f"{total} units of {sku}"

    return count_everywhere


def events_from_chunks(modes, keep=lambda chunk: isinstance(chunk, AIMessageChunk)):
    async def chat_events(agent, question):
        messages = [{"role": "user", "content": question}]
        async for mode, data in agent.astream({"messages": messages}, stream_mode=modes):
            if mode == "custom":
                yield ["progress", data]
            elif keep(data[0]):
                for piece in getattr(data[0], "tool_call_chunks", []):
                    if piece["name"]:
                        yield ["tool", piece["name"]]
                yield ["text", data[0].text]

    return chat_events


@wrong("11.3", '"custom" mode')
def no_custom_mode():
    return events_from_chunks(["messages"])


@wrong("11.3", "no tool's result", "internal note")
def tool_results_as_text():
    return events_from_chunks(["messages", "custom"], keep=lambda chunk: True)


@wrong("11.3", "runs the agent once", "order in which they happen")
def one_run_for_each_mode():
    async def chat_events(agent, question):
        for mode in ["messages", "custom"]:
            async for event in events_from_chunks([mode])(agent, question):
                yield event

    return chat_events


@wrong("11.3", "nothing was yielded until")
def collects_first(notebook):
    async def chat_events(agent, question):
        for event in [each async for each in notebook.chat_events(agent, question)]:
            yield event

    return chat_events


@wrong("11.3", "as the tool wrote it")
def progress_as_text(notebook):
    async def chat_events(agent, question):
        async for kind, value in notebook.chat_events(agent, question):
            yield kind, str(value)

    return chat_events


@wrong("11.3", "uses yield")
def returns_a_list(notebook):
    async def chat_events(agent, question):
        return [each async for each in notebook.chat_events(agent, question)]

    return chat_events


@right("11.3")
def names_from_the_chunks():
    return events_from_chunks(["messages", "custom"])
