"""The facts about one tool that the rules read: what the model is shown and what the code takes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.tools import BaseTool

from shared.lint.signatures import Body, Injection, Parameter

Kind = Literal[
    "function",  # @tool, StructuredTool, a plain function or an MCP tool
    "subclass",  # a BaseTool with a _run of its own
    "single-input",  # Tool, which passes one value by position
    "declaration",  # a dict or a schema class: there is no code to look at
    "built-in",  # a provider's own tool, such as {"type": "web_search"}
]

_TYPE_KEYWORDS = {"type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref", "properties", "items"}


@dataclass(frozen=True)
class SchemaField:
    """One argument of the full schema, whether or not the model is shown it."""

    injection: Injection | None = None
    # False if the function may be called without it.
    always_passed: bool = True
    excluded: bool = False
    # The keys that validation reads, when the field has an alias.
    accepted_keys: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Refusal:
    """Why LangChain will not take a tool at all."""

    reason: str
    fix: str


@dataclass(frozen=True)
class Subject:
    name: str
    kind: Kind
    description: str = ""
    # The JSON Schema of each argument, as it is sent to the model.
    shown: dict[str, dict[str, Any]] = field(default_factory=dict)
    fields: dict[str, SchemaField] = field(default_factory=dict)
    bodies: tuple[Body, ...] = ()
    tool: BaseTool | None = None
    # The Pydantic class that validates calls, if there is one.
    model: Any = None
    # The schema was made from the signature, not written by the author.
    inferred: bool = False
    # The schema is a JSON Schema dict.
    json_schema: bool = False
    from_mcp: bool = False
    refusal: Refusal | None = None

    @property
    def parameters(self) -> dict[str, Parameter]:
        """The named parameters of the sync and the async function together."""
        return {name: item for body in self.bodies for name, item in body.parameters.items()}

    @property
    def variadics(self) -> list[str]:
        """The names of `*args` and `**kwargs`, where they have leaked into the schema."""
        if not self.inferred:
            return []
        names = {name for body in self.bodies for name in (body.star, body.double_star)}
        return [name for name in self.shown if name in names]

    @property
    def typeless(self) -> list[str]:
        """The arguments whose schema says nothing about their type."""
        return [name for name, schema in self.shown.items() if _TYPE_KEYWORDS.isdisjoint(schema)]

    @property
    def hand_written_json(self) -> bool:
        return self.json_schema and not self.from_mcp

    @property
    def forbids_extras(self) -> bool:
        if hasattr(self.model, "model_config"):
            return bool(self.model.model_config.get("extra") == "forbid")
        # Pydantic 1 classes, which LangChain still accepts.
        return getattr(getattr(self.model, "__config__", None), "extra", None) == "forbid"

    def walk(self, skip: tuple[str, ...] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each argument that the model is shown, nested ones too, with its dotted path."""
        for name, schema in self.shown.items():
            if name not in skip:
                yield name, schema
                yield from _nested(name, schema)


def properties(schema: Any) -> dict[str, dict[str, Any]]:
    """The properties of a JSON Schema. `true`, the schema that allows anything, becomes `{}`."""
    found = schema.get("properties") if isinstance(schema, dict) else None
    if not isinstance(found, dict):
        return {}
    return {str(name): item if isinstance(item, dict) else {} for name, item in found.items()}


def _nested(path: str, schema: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(schema, list):
        for option in schema:
            yield from _nested(path, option)
    elif isinstance(schema, dict):
        for name, child in properties(schema).items():
            yield f"{path}.{name}", child
            yield from _nested(f"{path}.{name}", child)
        for key in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
            yield from _nested(path, schema.get(key))
