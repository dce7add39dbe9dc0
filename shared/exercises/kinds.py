"""The kinds of answer. Each refuses the wrong sort of object before a check sees it."""

import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from shared.core.describing import describe

AnswerKind = Callable[[Any], Any]
"""Takes the answer and returns it as the check receives it, or raises WrongKind."""

_NO_QUOTES = "Pass its name, with no quotes around it."


class WrongKind(Exception):
    def __init__(self, expected: str, got: str, advice: str = "", is_blank: bool = False) -> None:
        super().__init__(expected, got, advice)
        self.is_blank = is_blank
        self.expected, self.got, self.advice = expected, got, advice


def _within(answer: object, depth: int = 4) -> Iterator[object]:
    yield answer
    if depth and isinstance(answer, Mapping | list | tuple | set):
        for item in answer.values() if isinstance(answer, Mapping) else answer:
            yield from _within(item, depth - 1)


def is_all_blank(answer: object) -> bool:
    values = (
        item for item in _within(answer) if not isinstance(item, Mapping | list | tuple | set)
    )
    return all(item is None or item is ... for item in values)


def _refuse_non_answers(answer: object, expected: str) -> None:
    if answer is None:
        advice = "Write your answer in the cell above, run it, and give it to check after the id."
        raise WrongKind(expected, "None", advice, is_blank=True)
    if inspect.iscoroutine(answer):
        answer.close()  # Otherwise Python warns that it was never awaited.
        advice = "Pass an async function by name, without calling it, and await a value."
        raise WrongKind(expected, "a coroutine", advice)
    for item in _within(answer):
        if item is ...:
            advice = "Replace every ... with your answer, and run that cell again."
            raise WrongKind(expected, "the placeholder ... is still there", advice, is_blank=True)
        if isinstance(item, Runnable) and not isinstance(item, BaseTool):
            advice = (
                "The check brings its own offline model, so it cannot use yours. Where the task "
                "asks for a function such as build(model), pass its name, without calling it."
            )
            raise WrongKind(expected, "a model, or an agent that already holds a model", advice)


def value(*types: type, expected: str = "") -> AnswerKind:
    """A plain value, such as a prediction, of one of these types (any, if none is given)."""
    expected = expected or f"a {' or '.join(each.__name__ for each in types) or 'value'}"

    def accept(answer: Any) -> Any:
        _refuse_non_answers(answer, expected)
        if not isinstance(answer, types) if types else callable(answer):
            raise WrongKind(expected, describe(answer))
        try:
            return copy.deepcopy(answer)
        except Exception:  # It holds something that cannot be copied, such as a lock.
            return answer

    return accept


def _tool(answer: object) -> BaseTool:
    _refuse_non_answers(answer, "a tool")
    if isinstance(answer, BaseTool):
        return answer
    advice = "Pass the tool itself, by name, without invoking it."
    if isinstance(answer, str) and answer.isidentifier():
        advice = _NO_QUOTES
    elif inspect.isfunction(answer):
        advice = "Put @tool on the line above its def, and run that cell again."
    elif inspect.isclass(answer) and issubclass(answer, BaseTool):
        advice = f"Pass an instance: {answer.__name__}()."
    raise WrongKind("a tool", describe(answer), advice)


def _tools(answer: object) -> list[BaseTool]:
    _refuse_non_answers(answer, "a list of tools")
    if not isinstance(answer, list | tuple) or not answer:
        raise WrongKind("a list of tools", describe(answer), "Put your tools in square brackets.")
    return [_tool(item) for item in answer]


def _middleware(answer: object) -> list[Any]:
    # Imported here because it is slow, and the first lessons' checks do without it.
    from langchain.agents.middleware import AgentMiddleware

    expected = "a middleware, or a list of them"
    _refuse_non_answers(answer, expected)
    items = list(answer) if isinstance(answer, list | tuple) and answer else [answer]
    for item in items:
        if isinstance(item, AgentMiddleware):
            continue
        advice = ""
        if inspect.isfunction(item):
            advice = "Put a decorator such as @wrap_tool_call or @wrap_model_call above its def."
        elif inspect.isclass(item):
            advice = f"Pass an instance: {item.__name__}()."
        raise WrongKind(expected, describe(item), advice)
    return items


def _function(expected: str) -> AnswerKind:
    def accept(answer: Any) -> Any:
        _refuse_non_answers(answer, expected)
        if isinstance(answer, BaseTool):
            raise WrongKind(expected, describe(answer), "This one is a plain def, with no @tool.")
        if isinstance(answer, str) and answer.isidentifier():
            raise WrongKind(expected, describe(answer), _NO_QUOTES)
        if not callable(answer):
            raise WrongKind(expected, describe(answer), "Pass its name, without calling it.")
        return answer

    return accept


def several(**parts: AnswerKind) -> AnswerKind:
    """A tuple of answers in this order: several(prediction=VALUE, repaired=TOOL)."""
    expected = f"{len(parts)} things: ({', '.join(parts)})"

    def accept(answer: Any) -> tuple[Any, ...]:
        if not isinstance(answer, list | tuple) or len(answer) != len(parts):
            _refuse_non_answers(answer, expected)
            raise WrongKind(expected, describe(answer))
        accepted = []
        for (name, kind), item in zip(parts.items(), answer, strict=True):
            try:
                accepted.append(kind(item))
            except WrongKind as wrong:
                wrong.expected = f"{name}: {wrong.expected}"
                raise
        return tuple(accepted)

    return accept


VALUE: AnswerKind = value()
TOOL: AnswerKind = _tool
TOOLS: AnswerKind = _tools
MIDDLEWARE: AnswerKind = _middleware
FUNCTION: AnswerKind = _function("a function")
BUILD: AnswerKind = _function("a function build(model) that returns an agent")
