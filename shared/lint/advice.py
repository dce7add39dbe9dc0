"""Rules for tools that run, but that a model is likely to misuse."""

import dis
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from shared.lint.delivery import injections
from shared.lint.rule import Problem, Rule, rule
from shared.lint.signatures import injection_in_union
from shared.lint.subject import Subject
from shared.lint.wording import overlap, split_args_section, words

ADVICE: list[Rule] = []
advice = rule(ADVICE, "advice")

MIN_WORDS = 3
MAX_OVERLAP = 0.75

# Matched against a name in lower case, without its underscores and hyphens.
IDENTITY = re.compile(
    r"(current|acting|requesting|logged(in)?)?(user|caller|requester|tenant)(id|name|email|role)?"
    r"|(customer|account|org|organi[sz]ation|session|owner)id|uid|role|isadmin"
)


@advice
def unparsed_args_section(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    if split_args_section(subject.description)[1]:
        yield Problem(
            "The `Args:` section is sent as part of the tool's description. Its lines are not "
            "attached to the parameters.",
            "Use @tool(parse_docstring=True), with a blank line before `Args:`, or move each line "
            "to its parameter.",
        )


@advice
def undescribed_parameter(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    # Those in an unparsed section have their finding already, and a bare Tool's cannot have one.
    listed = re.findall(r"^\W*(\w+)", split_args_section(subject.description)[1], re.MULTILINE)
    paths = [
        path
        for path, schema in subject.walk(skip=(*_not_for_the_model(subject), "__arg1"))
        if not str(schema.get("description") or "").strip() and path not in listed
    ]
    if paths:
        yield Problem(
            f"No description for {_quoted(paths)}, so the model must guess the meaning and format.",
            'Add a "description" to each in the schema.'
            if subject.json_schema
            else 'Describe each, using Annotated[str, "..."] or Field(description="...").',
        )


@advice
def short_description(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    summary = split_args_section(subject.description)[0]
    if subject.kind != "built-in" and not subject.refusal and len(words(summary)) < MIN_WORDS:
        fault = f"is only {summary!r}" if summary else "is empty"
        yield Problem(
            f"The description {fault}, so the model has little but the name to choose by.",
            "Say what the tool does, what it returns and when to use it.",
        )


@advice
def similar_description(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    alike = [
        other.name
        for other in earlier
        if other.name != subject.name
        and overlap(other.description, subject.description) >= MAX_OVERLAP
    ]
    if alike:
        yield Problem(
            f"The description is nearly that of {_quoted(alike)}, so the model may mix them up.",
            "Say in each what sets it apart, or merge them into one tool.",
        )


@advice
def unvalidated_schema(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    # An MCP server validates its own input.
    if subject.tool is None or subject.model or subject.from_mcp or not subject.fields:
        return
    if subject.inferred and not subject.shown:
        return
    cause = "A subclass with no args_schema" if subject.inferred else "A JSON Schema dict"
    yield Problem(
        f"{cause} is described to the model but never enforced: any value reaches the function.",
        "Use a Pydantic class as args_schema, or check the arguments in the function.",
    )


@advice
def lost_validator_reason(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    decorators = getattr(subject.model, "__pydantic_decorators__", None)
    if subject.tool is None or decorators is None:
        return
    if not isinstance(subject.tool.handle_validation_error, bool | None):
        return
    for name, validator in decorators.model_validators.items():
        # A "before" validator that raises nothing is there to tidy the input.
        if validator.info.mode != "before" or _has_raise(validator.func):
            yield Problem(
                f"When the model_validator `{name}` rejects a call, the model is not told why.",
                "Move the rule to a field_validator on the later field, or set the tool's "
                "handle_validation_error to a function that returns the reason.",
            )


@advice
def model_chosen_identity(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    for path in dict(subject.walk(skip=_not_for_the_model(subject))):
        if IDENTITY.fullmatch(re.sub(r"[_-]", "", path.rpartition(".")[2].lower())):
            yield Problem(
                f"The model chooses `{path}`, so a user can talk it into sending someone else's.",
                "If it says who is asking, remove it and read it from runtime.context.",
            )


@advice
def any_type(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    for name in subject.typeless:
        yield Problem(
            f"`{name}` accepts any value, so the model is not told what to send.",
            "Name the types you expect, such as `str | int`.",
            name,
        )


@advice
def leaked_parameter(subject: Subject, earlier: Sequence[Subject]) -> Iterator[Problem]:
    for name in (*subject.variadics, *injections(subject)):
        if name in subject.shown:
            yield Problem(
                f"The model is offered `{name}` as an argument, though it is not meant to fill it.",
                "Give the tool an args_schema with only the model's arguments.",
                name,
            )


def _not_for_the_model(subject: Subject) -> tuple[str, ...]:
    """Arguments that are in the schema by accident, which other rules report."""
    optional = [name for name, item in subject.parameters.items() if injection_in_union(item.hint)]
    placeholders = [name for name in subject.shown if name.startswith("v__")]
    return ("self", *subject.variadics, *injections(subject), *optional, *placeholders)


def _has_raise(function: Any) -> bool:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is None or any(step.opname == "RAISE_VARARGS" for step in dis.Bytecode(code))


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))
