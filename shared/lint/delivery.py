"""Which values reach a tool's function when an agent calls it.

Three layers each add or drop some: the agent's ToolNode, validation, and the tool's own `_run`.
tests/test_lint_agreement.py compares what is worked out here with real agent runs.
"""

from shared.lint.signatures import Injection, injection
from shared.lint.subject import Subject

_FROM_TOOL_NODE = ("ToolRuntime", "InjectedState", "InjectedStore")


def injections(subject: Subject) -> dict[str, Injection]:
    """Every argument that the author expects LangChain to fill in."""
    in_schema = {name: field.injection for name, field in subject.fields.items()}
    in_signature = {name: injection(item.hint) for name, item in subject.parameters.items()}
    return {
        name: kind for found in (in_schema, in_signature) for name, kind in found.items() if kind
    }


def added_by_agent(subject: Subject) -> dict[str, Injection]:
    """What ToolNode puts among the model's arguments, before they are validated."""
    return {
        name: kind
        for name, kind in injections(subject).items()
        # ToolNode never reads a subclass's _run, and fills anything named runtime.
        if (subject.kind != "subclass" or name in subject.fields)
        and (kind in _FROM_TOOL_NODE or name == "runtime")
    }


def has_empty_model(subject: Subject) -> bool:
    """For a Pydantic schema with no fields, LangChain drops every argument, injected ones too."""
    return subject.model is not None and not subject.fields and subject.refusal is None


def is_supplied(subject: Subject, name: str, kind: Injection) -> bool:
    """Whether an agent fills in the injected argument `name`."""
    if kind == "RunnableConfig":
        return True
    if has_empty_model(subject):
        return False
    if kind == "InjectedToolCallId":
        declared = name in subject.fields and subject.fields[name].injection == kind
        return subject.model is not None and (declared or name == "tool_call_id")
    return name in added_by_agent(subject)


def callback_parameter(subject: Subject) -> str:
    """The parameter through which LangChain hands this kind of tool its callback manager."""
    return "run_manager" if subject.kind == "subclass" else "callbacks"
