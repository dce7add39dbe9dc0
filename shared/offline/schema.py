"""Read a tool's JSON definition into the few facts that the rules use."""

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from shared.offline.words import FILLER, group, stems

# What a string holds, judged by the words of its name or format.
KINDS = {
    "email": group("email mail"),
    "url": group("url uri link website"),
    "date": group("date day deadline due birthday when checkin checkout"),
    "time": group("time"),
    "file": group("file filename path filepath"),
    "code": group("id sku number code reference isbn zip postcode phone"),
    "sum": group("expression formula equation"),
    "place": group("city location place country town destination origin region timezone zone"),
    "text": group(
        "query q text message body content note question topic subject title description reason "
        "task term keyword phrase sentence comment summary prompt fact"
    ),
}
_EXAMPLES = re.compile(
    r"(?:such as|e\.g\.|[Ff]or example|\blike|[Oo]ne of|[Ee]ither|:|^(?=\S+(?:,| or ) ?\S+$))"
    r"[ ,:]*(.*?)(?:\.\s|[)\n]|$)"
)


@dataclass(frozen=True)
class Parameter:
    path: tuple[str, ...]  # Longer than one inside a nested object.
    kind: str  # A key of KINDS, or "name", "number", "boolean", "choice", "object" or "any".
    required: bool
    is_list: bool
    words: frozenset[str]
    described: frozenset[str]
    choices: tuple[Any, ...]  # An enum's values, or else the examples.
    pattern: str

    @property
    def name(self) -> str:
        return ".".join(self.path)


@dataclass(frozen=True)
class Tool:
    name: str
    verb: str
    named: frozenset[str]
    described: frozenset[str]
    vocabulary: frozenset[str]  # Words that speak of the tool, and so are not values for it.
    parameters: tuple[Parameter, ...]


def read_tool(definition: dict[str, Any]) -> Tool:
    return _read_tool(json.dumps(definition["function"]))


@lru_cache(maxsize=512)
def _read_tool(definition: str) -> Tool:
    function = json.loads(definition)
    name, root = stems(function["name"]), function.get("parameters")
    parameters = tuple(_parameters(root, root, (), True))
    # An unparsed "Args:" section describes values, and "Return" opens any docstring.
    summary = _field(function, "description", str).split("Args:")[0]
    summary = re.sub(r"\bReturns?\b", "", summary)
    named = frozenset(name) - FILLER or frozenset(name)
    described = frozenset(stems(summary)) - FILLER
    vocabulary = named.union(stems(_EXAMPLES.sub("", summary)), *(p.words for p in parameters))
    verb = name[0] if name else ""
    return Tool(function["name"], verb, named, described, vocabulary - FILLER, parameters)


def _field(schema: Any, key: str, expected: type) -> Any:
    """A schema may be `true`, or plain wrong: a field of another type counts as empty."""
    value = schema.get(key) if isinstance(schema, dict) else None
    return value if isinstance(value, expected) else expected()


def _resolve(schema: Any, root: Any) -> dict[str, Any]:
    """Follow $ref, and take the first branch of a union that is not null."""
    merged: dict[str, Any] = {}
    for _ in range(6):  # A reference may lead back to itself.
        if not isinstance(schema, dict):
            break
        merged = schema | merged
        branches = [b for key in ("anyOf", "oneOf", "allOf") for b in _field(schema, key, list)]
        reference = _field(schema, "$ref", str)
        schema = next((b for b in branches if _field(b, "type", str) != "null"), None)
        if reference:
            schema = root
            for key in reference.split("/")[1:]:
                schema = _field(schema, key, dict)
    return merged


def _parameters(schema: Any, root: Any, path: tuple[str, ...], needed: bool) -> list[Parameter]:
    schema = _resolve(schema, root)
    names = [name for name in _field(schema, "required", list) if isinstance(name, str)]
    properties = _field(schema, "properties", dict)
    found = []
    for name in dict.fromkeys([*properties, *names]):
        child, required = _resolve(properties.get(name), root), needed and name in names
        # Half of an optional object would be invalid, so that one is given whole or not at all.
        divisible = required == bool(_field(child, "required", list))
        if _field(child, "properties", dict) and divisible and len(path) < 2:
            found += _parameters(child, root, (*path, name), required)
        else:
            found.append(_parameter(child, root, (*path, name), required))
    return found


def _type(schema: dict[str, Any]) -> Any:
    types = _field(schema, "type", list) or [schema.get("type")]
    return next((name for name in types if name != "null"), None)


def _parameter(schema: dict[str, Any], root: Any, path: tuple[str, ...], needed: bool) -> Parameter:
    description, is_list = _field(schema, "description", str), _type(schema) == "array"
    if is_list:
        schema = _resolve(schema.get("items"), root)
    enum = [schema["const"]] if "const" in schema else _field(schema, "enum", list)
    listed = re.split(r",|\bor\b|\band\b", ",".join(_EXAMPLES.findall(description)))
    examples = [*_field(schema, "examples", list), *(text.strip(" .'\"`") for text in listed)]
    described = frozenset(stems(_EXAMPLES.sub("", description))) - FILLER
    words = stems(path[-1])
    # The last word decides: order_date is a date, and email_subject is text.
    hints = [*words, *stems(_field(schema, "format", str))][::-1]
    kind = next((kind for hint in hints for kind in KINDS if hint in KINDS[kind]), "name")
    if enum:
        kind = "choice"
    elif _type(schema) in ("integer", "number"):
        kind = "number"
    elif _type(schema) in ("boolean", "object", "array") or "properties" in schema:
        kind = "boolean" if _type(schema) == "boolean" else "object"
    elif kind == "name" and _type(schema) is None:
        kind = "any"
    elif kind == "name":
        kind = next((k for k in ("email", "date", "code") if described & KINDS[k]), kind)
    choices = tuple(enum or (example for example in examples if example))
    pattern = _field(schema, "pattern", str)
    return Parameter(path, kind, needed, is_list, frozenset(words), described, choices, pattern)
