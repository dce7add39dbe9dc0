"""`show_tools`: what a model is told about a tool, beside what is hidden from it."""

import inspect
import json
from collections.abc import Iterable
from textwrap import indent
from typing import Any

from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool

from shared.display.view import View, heading, panel, pre, publish, visible

_SENT, _HIDDEN = "Sent to the model", "Hidden from the model"


def show_tools(*tools: Any) -> None:
    """Display each tool's name, description and parameters, as a model receives them."""
    publish(tool_cards(tools))


def tool_cards(tools: Iterable[Any]) -> View:
    flat = [one for item in tools for one in (item if isinstance(item, list | tuple) else [item])]
    cards = [_card(_as_tool(item)) for item in flat]
    if not cards:
        return View(pre("No tools"), "No tools")
    return View("\n".join(c.html for c in cards), "\n\n".join(c.text for c in cards))


def _as_tool(item: Any) -> BaseTool:
    if isinstance(item, BaseTool):
        return item
    if inspect.isroutine(item):
        return tool(item)
    raise TypeError(f"show_tools() takes tools or functions, not a {type(item).__name__}.")


def _card(item: BaseTool) -> View:
    function = convert_to_openai_tool(item)["function"]
    sent = "\n".join(_sent(function))
    hidden = "\n".join(_hidden(item, function.get("parameters", {}).get("properties", {})))
    columns = panel(heading(item.name, _SENT) + pre(sent, fold=False), "model", "flex:3 1 24em")
    columns += panel(heading("", _HIDDEN) + pre(hidden), "plain", "flex:1 1 12em")
    text = f"{_SENT}:\n{indent(sent, '  ')}\n{_HIDDEN}:\n{indent(hidden, '  ')}"
    return View(
        f'<div style="display:flex;flex-wrap:wrap;margin-bottom:4px">{columns}</div>',
        visible(f"{item.name}\n{indent(text, '  ')}"),
    )


def _sent(function: dict[str, Any]) -> list[str]:
    schema = function.get("parameters", {})
    properties = schema.get("properties", {})
    lines = [f"description: {function.get('description', '')}"]
    lines.append("parameters:" if properties else "parameters: none")
    for name, details in properties.items():
        need = "required" if name in schema.get("required", ()) else "optional"
        lines.append(f"  {name} ({need}): {json.dumps(details, ensure_ascii=False)}")
    for key in sorted(schema.keys() - {"properties", "required", "type"}):
        lines.append(f"{key}: {json.dumps(schema[key], ensure_ascii=False)}")
    return lines


def _hidden(item: BaseTool, sent: dict[str, Any]) -> list[str]:
    lines = ["the code and its return type"]
    function = getattr(item, "func", None) or getattr(item, "coroutine", None) or item._run
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in sent and parameter.kind not in (
            parameter.VAR_KEYWORD,
            parameter.VAR_POSITIONAL,
        ):
            lines.append(f"parameter {name}")
    if decorators := getattr(item.args_schema, "__pydantic_decorators__", None):
        validators = [*decorators.field_validators, *decorators.model_validators]
        lines += [f"validator {name}" for name in validators]
    if item.return_direct:
        lines.append("return_direct=True")
    if item.response_format == "content_and_artifact":
        lines.append("the artifact")
    return lines
