"""Build a Subject from a tool, by the conversions that LangChain itself applies."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, Tool
from langchain_core.tools import tool as make_tool
from langchain_core.utils.function_calling import convert_to_openai_function
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt import ToolNode
from pydantic import AliasChoices, AliasPath, BaseModel
from pydantic.fields import FieldInfo

from shared.lint.signatures import Body, injection, read_body
from shared.lint.subject import Kind, Refusal, SchemaField, Subject, properties

_WRAP_IT = (
    "Write an ordinary def, with type hints and a docstring, that calls it, and make that the tool."
)
_PLAIN_TYPES = (
    "Give each argument a type that JSON can hold, defined or imported at module level. "
    "Pass objects such as connections in ToolRuntime's context."
)


def read_declaration(name: str, definition: Any) -> Subject:
    """A dict or a schema class, of which there is only what the model is shown."""
    # Here and below: a schema can fail in many ways, and each is a finding, not our crash.
    try:
        sent = convert_to_openai_function(definition)
    except Exception as error:
        return Subject(name, "declaration", refusal=_refusal(error, _PLAIN_TYPES))
    return Subject(
        sent["name"],
        "declaration",
        description=str(sent.get("description") or ""),
        shown=properties(sent.get("parameters")),
        json_schema=isinstance(definition, dict),
    )


def read_function(function: Callable[..., Any]) -> Subject:
    """A plain function, as `create_agent` converts it."""
    if not hasattr(function, "__name__"):
        name = getattr(getattr(function, "func", None), "__name__", type(function).__name__)
        reason = f"a {type(function).__name__} object has no __name__ to use as the tool's name"
        return Subject(name, "function", refusal=Refusal(reason, _WRAP_IT))
    try:
        if inspect.getdoc(function):
            return read_tool(make_tool(function))
        subject = read_tool(make_tool(description="")(function))
    except Exception as error:
        return Subject(function.__name__, "function", refusal=_refusal(error, _PLAIN_TYPES))
    fix = "Add a docstring that says what the tool does and when to use it."
    return replace(subject, refusal=Refusal("the function has no docstring", fix))


def read_tool(tool: BaseTool) -> Subject:
    kind = _kind(tool)
    functions = _functions(tool, kind)
    schema = tool.args_schema
    subject = Subject(
        tool.name,
        kind,
        tool.description,
        bodies=_bodies(functions, kind),
        tool=tool,
        model=None if isinstance(schema, dict) else schema,
        inferred=schema is None or getattr(schema, "__module__", "").startswith("langchain_core."),
        json_schema=isinstance(schema, dict),
        from_mcp=any(
            str(getattr(function, "__module__", "")).startswith(
                ("langchain.mcp", "langchain_mcp_adapters")
            )
            for function in functions
        ),
    )
    try:
        shown = properties(convert_to_openai_function(tool).get("parameters"))
        subject = replace(subject, shown=shown, fields=_fields(tool))
        ToolNode([tool])
    except Exception as error:
        named = all(hasattr(function, "__name__") for function in functions)
        return replace(subject, refusal=_refusal(error, _PLAIN_TYPES if named else _WRAP_IT))
    return subject


def _refusal(error: Exception, fix: str) -> Refusal:
    if fix == _WRAP_IT:
        # The error's text would be the object's repr, with whatever a partial has bound.
        return Refusal("its function is a partial or a callable object, with no type hints", fix)
    first_line = str(error).partition("\n")[0].rstrip(".")
    return Refusal(f"{type(error).__name__}: {first_line}", fix)


def _kind(tool: BaseTool) -> Kind:
    if isinstance(tool, Tool):
        return "single-input"
    return "function" if type(tool)._run is StructuredTool._run else "subclass"


def _functions(tool: BaseTool, kind: Kind) -> list[Callable[..., Any]]:
    if kind == "subclass":
        inherited = type(tool)._arun in (BaseTool._arun, StructuredTool._arun)
        return [tool._run] if inherited else [tool._run, tool._arun]
    return [found for name in ("func", "coroutine") if (found := getattr(tool, name, None))]


def _bodies(functions: list[Callable[..., Any]], kind: Kind) -> tuple[Body, ...]:
    bodies = [body for function in functions if (body := read_body(function))]
    # An async-only subclass still has to define _run, often as a bare stub that raises.
    if kind == "subclass" and len(bodies) == 2 and not bodies[0].parameters:
        return (bodies[1],)
    return tuple(bodies)


def _fields(tool: BaseTool) -> dict[str, SchemaField]:
    if isinstance(tool.args_schema, dict):
        required = tool.args_schema.get("required") or ()
        names = properties(tool.args_schema)
        return {name: SchemaField(always_passed=name in required) for name in names}
    if isinstance(tool, Tool) and tool.args_schema is None:
        return {}
    model = tool.get_input_schema()
    if issubclass(model, BaseModel):
        return {name: _field(name, info, model) for name, info in model.model_fields.items()}
    return {
        name: SchemaField(injection(info.annotation)) for name, info in get_fields(model).items()
    }


def _field(name: str, info: FieldInfo, model: type[BaseModel]) -> SchemaField:
    return SchemaField(
        injection(info.annotation, info.metadata),
        # LangChain passes on the default of every field but these two.
        always_passed=info.is_required() or name not in ("args", "kwargs"),
        excluded=bool(info.exclude),
        accepted_keys=_accepted_keys(name, info, model),
    )


def _accepted_keys(name: str, info: FieldInfo, model: type[BaseModel]) -> tuple[str, ...] | None:
    alias, config = info.validation_alias, model.model_config
    if alias is None:
        return None
    choices = alias.choices if isinstance(alias, AliasChoices) else [alias]
    keys = [str(choice.path[0]) if isinstance(choice, AliasPath) else choice for choice in choices]
    by_name = config.get("populate_by_name") or config.get("validate_by_name")
    return (*keys, name) if by_name else tuple(keys)
