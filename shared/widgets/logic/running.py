"""Run a user's tools, sync or async, from a click handler."""

import asyncio
import inspect
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from functools import cache
from threading import Thread
from typing import Any, TypeVar

from langchain_core.tools import BaseTool, tool

T = TypeVar("T")

# A tool may call sys.exit(), and the kernel's stop button raises KeyboardInterrupt.
FAILURES = (Exception, KeyboardInterrupt, SystemExit)


def as_tools(items: Iterable[Any]) -> list[BaseTool]:
    """Tools from tools, plain functions and lists of either."""
    tools = []
    for item in items:
        if isinstance(item, list | tuple):
            tools += as_tools(item)
        elif isinstance(item, BaseTool):
            tools.append(item)
        elif inspect.isroutine(item):
            tools.append(tool(item))
        else:
            raise TypeError(f"Expected a tool or a function, not a {type(item).__name__}.")
    return tools


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. The kernel's own loop is busy with the click that called us."""
    future = asyncio.run_coroutine_threadsafe(coroutine, _background_loop())
    try:
        return future.result()
    finally:
        future.cancel()


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    # One loop for all clicks, since a tool's client or lock belongs to the loop that first used it.
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            with suppress(KeyboardInterrupt, SystemExit):
                loop.run_forever()

    Thread(target=serve, name="widget-loop", daemon=True).start()
    return loop


def describe(error: BaseException) -> str:
    name = type(error).__name__
    return f"{name}: {error}" if str(error) else name
