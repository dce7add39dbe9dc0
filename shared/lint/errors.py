"""Rules for tools that will fail or silently misbehave.

An argument gets only its first error, so the specific rules come before the general ones.
"""

import inspect
import re
from collections.abc import Iterator, Sequence

from shared.lint.delivery import (
    added_by_agent,
    callback_parameter,
    has_empty_model,
    injections,
    is_supplied,
)
from shared.lint.rule import Problem, Rule, rule
from shared.lint.signatures import NO_HINT, Body, injection_in_union
from shared.lint.subject import Subject
from shared.offline.validation import TOOL_NAME

ERRORS: list[Rule] = []
error = rule(ERRORS, "error")


@error
def invalid_name(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    if subject.kind == "built-in" or TOOL_NAME.fullmatch(subject.name):
        return
    others = "".join(dict.fromkeys(re.findall(r"[^A-Za-z0-9_-]", subject.name)))
    fault = f"contains {others!r}" if others else f"has {len(subject.name)} characters"
    yield Problem(
        f"The name {fault}. LangChain accepts that, but providers refuse the whole request.",
        "Use 1 to 64 ASCII letters, digits, underscores or hyphens.",
    )


@error
def duplicate_name(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    # Built-in tools of one type, such as two MCP servers, are told apart by other keys.
    if any(
        other.name == subject.name and {other.kind, subject.kind} != {"built-in"}
        for other in earlier
    ):
        yield Problem(
            "An earlier tool has the same name. An agent silently keeps only the last.",
            'Remove one, or rename it with @tool("another_name").',
        )


@error
def unusable_tool(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    explained = any(
        injection_in_union(item.hint) == "ToolRuntime" for item in subject.parameters.values()
    )
    if subject.refusal and not explained:
        yield Problem(f"An agent cannot use it: {subject.refusal.reason}.", subject.refusal.fix)


@error
def unfinished_result(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    if subject.tool is None:
        return
    slots = ("_run", "_arun") if subject.kind == "subclass" else ("func", "coroutine")
    functions = [getattr(subject.tool, slot, None) for slot in slots]
    if any(inspect.isgeneratorfunction(f) or inspect.isasyncgenfunction(f) for f in functions):
        yield Problem(
            "The function yields, and nothing iterates over it, so its body never runs.",
            "Return the whole result. Report progress through runtime.stream_writer.",
        )
    elif inspect.iscoroutinefunction(functions[0]):
        yield Problem(
            f"`{slots[0]}` is an async function, and nothing awaits it, so its body never runs.",
            f"Make it the tool's `{slots[1]}`.",
        )


@error
def self_in_schema(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    first = next(iter(subject.parameters.values()), None)
    if (
        first
        and first.name in ("self", "cls")
        and first.hint is NO_HINT
        and first.required
        and (subject.inferred or first.name not in subject.shown)
    ):
        effect = "the model is asked for" if first.name in subject.shown else "nothing supplies"
        yield Problem(
            f"The tool was made from a method with no object, so {effect} `{first.name}`.",
            "Remove @tool from the method, and make the tool from an object: tool(shop.method).",
            first.name,
        )
    elif subject.tool and subject.kind != "single-input" and "self" in subject.shown:
        yield Problem(
            "The model is asked for `self`, and a call that has it raises TypeError.",
            "Rename the argument. For a method, make the tool from an object: tool(shop.method).",
            "self",
        )


@error
def runtime_extra_forbid(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    if not subject.fields or not subject.forbids_extras:
        return
    for name, kind in added_by_agent(subject).items():
        if name not in subject.fields:
            yield Problem(
                f'The agent adds `{name}` ({kind}) to the arguments, and extra="forbid" rejects '
                "it. Every call fails, with a blank reason.",
                'Remove extra="forbid" from the args_schema.',
                name,
            )


@error
def runtime_empty_schema(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    if not has_empty_model(subject):
        return
    for name, kind in injections(subject).items():
        if kind not in ("RunnableConfig", "InjectedToolArg"):
            yield Problem(
                f"The schema has no fields, so LangChain passes no arguments, not even `{name}` "
                f"({kind}).",
                f"Rename `{name}` without the leading underscore."
                if subject.inferred
                else "Remove args_schema. Injected arguments are hidden from the model anyway.",
                name,
            )


@error
def unsupplied_injection(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    for name, parameter in subject.parameters.items():
        kind = injection_in_union(parameter.hint)
        # With a dict schema nothing filters the agent's ToolRuntime out again, so it arrives.
        arrives = kind == "ToolRuntime" and subject.kind == "function" and subject.json_schema
        if kind and not arrives:
            yield Problem(
                f"`{name}` is an optional {kind}. LangChain recognises only the bare type, so it "
                "does not supply this one.",
                f"Write `{name}: {kind}`, without `| None` or Optional.",
                name,
            )
    if subject.refusal:
        return
    for name, kind in injections(subject).items():
        if is_supplied(subject, name, kind):
            continue
        if kind == "InjectedToolArg":
            cause = "an agent neither supplies it nor lets the model do so"
            fix = "Take `runtime: ToolRuntime` and read the value from runtime.context."
        elif subject.model is None and kind == "InjectedToolCallId":
            cause = "only a Pydantic args_schema fills that in"
            fix = "Take `runtime: ToolRuntime` and read runtime.tool_call_id."
        else:
            cause = "the args_schema does not declare it, so nothing supplies it"
            fix = f"Declare `{name}` in a Pydantic args_schema, with the same annotation."
        yield Problem(f"`{name}` is hidden from the model ({kind}), but {cause}.", fix, name)


@error
def reserved_argument(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    if subject.kind not in ("function", "subclass"):
        return
    injected = injections(subject)
    for name in {**subject.shown, **subject.parameters}:
        if name not in injected and (effect := _reserved_effect(subject, name)):
            fix = "Rename the argument."
            if wanted := {"config": "RunnableConfig", "runtime": "ToolRuntime"}.get(name):
                fix += f" If you meant LangChain's own, annotate it as {wanted}."
            yield Problem(f"`{name}` is a reserved name: {effect}.", fix, name)


def _reserved_effect(subject: Subject, name: str) -> str | None:
    parameter, shown = subject.parameters.get(name), name in subject.shown
    if shown and subject.kind == "function" and name in ("config", "run_manager"):
        return "the model's value never reaches the function"
    # ToolNode finds the name in a Pydantic schema or in a function's hints, not in a dict.
    annotated = subject.kind == "function" and parameter and parameter.hint is not NO_HINT
    if shown and name == "runtime" and (subject.model or subject.inferred or annotated):
        return "an agent replaces the model's value with its ToolRuntime"
    if parameter is None:
        return None
    if name in ("callbacks", "run_manager"):
        meant_as_data = parameter.hint is not NO_HINT and "Callback" not in str(parameter.hint)
        if name == callback_parameter(subject):
            return "LangChain puts a callback manager there" if shown or meant_as_data else None
        if subject.inferred and (meant_as_data or parameter.required):
            return "it is left out of the schema, and nothing supplies it"
    if subject.inferred and name in ("args", "kwargs"):
        return f"the model is shown `v__{name}` in its place, which the function does not take"
    if subject.inferred and name.startswith("_") and parameter.required and not shown:
        return "a leading underscore keeps it out of the schema, and nothing supplies it"
    return None


@error
def aliased_field(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    for name, field in subject.fields.items():
        keys = field.accepted_keys
        if keys is None or field.injection or any(key in subject.shown for key in keys):
            continue
        if name in subject.shown:
            yield Problem(
                f"The model is shown `{name}`, but validation reads only its alias `{keys[0]}`.",
                "Remove the alias, or set model_config = ConfigDict(populate_by_name=True).",
                name,
            )
        else:
            yield Problem(
                f"`{name}` has a validation_alias, which keeps it out of what the model is shown.",
                "Remove the validation_alias.",
                name,
            )


@error
def schema_mismatch(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    if subject.refusal:
        return
    if subject.kind != "single-input":
        for body in subject.bodies:
            yield from _surplus_fields(subject, body)
            yield from _unfilled_parameters(subject, body)
    elif len(subject.shown) != 1 or not all(
        b.takes_one_value or b.decorated for b in subject.bodies
    ):
        yield Problem(
            "Tool passes exactly one value, which does not fit this schema or function.",
            "Use @tool or StructuredTool.from_function.",
        )


def _surplus_fields(subject: Subject, body: Body) -> Iterator[Problem]:
    for name, field in subject.fields.items():
        # Pydantic's own placeholders stand for a parameter that is reported under its real name.
        placeholder = subject.inferred and name.startswith("v__")
        if name in body.parameters or body.double_star or placeholder or field.excluded:
            continue
        if name == body.star and subject.inferred:
            if subject.model and field.always_passed:
                yield Problem(
                    f"`*{name}` is passed by name, so every call raises TypeError.",
                    f"Take a list: `{name}: list[...]`.",
                    name,
                )
        else:
            yield Problem(
                f"The schema has `{name}`, but the function does not take it, so a call that "
                "passes it raises TypeError.",
                f"Add `{name}` to the function, or rename or remove it in the schema.",
                name,
            )


def _unfilled_parameters(subject: Subject, body: Body) -> Iterator[Problem]:
    supplied = {*injections(subject), callback_parameter(subject)}
    for name, parameter in body.parameters.items():
        field = subject.fields.get(name)
        if field and parameter.positional_only:
            message = f"`{name}` is positional-only, but a tool's arguments are passed by name."
            yield Problem(message, "Remove the `/` from the signature.", name)
        elif field and field.excluded and name not in supplied:
            message = f"`{name}` has exclude=True, so its value never reaches the function."
            yield Problem(message, "Remove exclude=True from the field.", name)
        elif not parameter.required or name in supplied or body.decorated:
            continue
        elif field is None:
            yield Problem(
                f"The function needs `{name}`, but the schema lacks it, so every call raises "
                "TypeError.",
                f"Add `{name}` to the schema, or rename it or give it a default in the function.",
                name,
            )
        elif not field.always_passed:
            yield Problem(
                f"The function needs `{name}`, but the schema lets the model leave it out, which "
                "raises TypeError.",
                f"Make `{name}` required in the schema, or give it a default in the function.",
                name,
            )


@error
def untyped_argument(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    for name in subject.typeless:
        parameter = subject.parameters.get(name)
        if subject.inferred and parameter and parameter.hint is NO_HINT:
            fix = f"Add a type hint, such as `{name}: str` or `{name}: int`."
        elif subject.hand_written_json:
            fix = f'Give `{name}` a "type" in the schema.'
        else:
            continue
        message = f"`{name}` has no type, so the model must guess one and any value gets through."
        yield Problem(message, fix, name)
