"""A form's fields from a JSON Schema, and a call's arguments from what was typed in them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from shared.widgets.logic.json_text import compact, parse_or_text

Path = tuple[str, ...]


@dataclass(frozen=True)
class Field:
    path: Path
    types: tuple[str, ...]
    required: bool
    hint: str
    choices: tuple[str, ...]  # each as JSON

    @property
    def label(self) -> str:
        return ".".join(self.path)

    def value(self, text: str) -> Any:
        """What typing `text` sends. Nothing is refused, since refusing is the tool's job."""
        value = parse_or_text(text)
        if "string" not in self.types or self.choices:
            return value
        # A postcode typed into a text field is text, though it would parse as a number.
        kinds = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
        kind = "null" if value is None else kinds.get(type(value), "string")
        allowed = kind in self.types or (kind == "integer" and "number" in self.types)
        return value if allowed else text


def fields(schema: Mapping[str, Any]) -> list[Field]:
    """One field per argument. A nested model gives one per member."""
    return list(_fields(schema, (), True))


def arguments(typed: Mapping[Field, str]) -> dict[str, Any]:
    """The call's arguments. An empty field is left out."""
    result: dict[str, Any] = {}
    for field, text in typed.items():
        if text:
            parent = result
            for name in field.path[:-1]:
                parent = parent.setdefault(name, {})
            parent[field.path[-1]] = field.value(text)
    return result


def _fields(schema: Mapping[str, Any], parent: Path, needed: bool) -> Iterator[Field]:
    for name, member in schema.get("properties", {}).items():
        path, required = (*parent, name), needed and name in schema.get("required", ())
        options = _options(member)
        real = [option for option in options if option.get("type") != "null"]
        if len(real) == 1 and real[0].get("properties"):
            yield from _fields(real[0], path, required)
            continue
        types = tuple(dict.fromkeys(kind for option in options for kind in _types(option)))
        hint = " or ".join(dict.fromkeys(map(_hint, options)))
        if isinstance(member, dict) and "default" in member:
            hint += f", default {compact(member['default'])}"
        yield Field(path, types, required, hint, _choices(options))


def _options(schema: Any) -> list[dict[str, Any]]:
    if not isinstance(schema, dict):  # JSON Schema allows `true` for "anything"
        return [{}]
    branches = schema.get("anyOf") or schema.get("oneOf")
    if not branches and len(schema.get("allOf", ())) == 1:
        branches = schema["allOf"]
    return [option for branch in branches for option in _options(branch)] if branches else [schema]


def _types(schema: Mapping[str, Any]) -> list[str]:
    kind = schema.get("type", [])
    return [kind] if isinstance(kind, str) else list(kind)


def _hint(schema: Mapping[str, Any]) -> str:
    if schema.get("type") != "array":
        return " or ".join(_types(schema)) or "any JSON"
    item = _options(schema.get("items"))[0]
    examples = {"string": '"a", "b"', "integer": "1, 2", "number": "1.5, 2", "object": "{...}"}
    example = ", ".join(_choices([item])[:2]) or examples.get(str(item.get("type")), "...")
    return f"a list: [{example}]"


def _choices(options: list[dict[str, Any]]) -> tuple[str, ...]:
    values: list[Any] = []
    for option in options:
        if "enum" in option or "const" in option:
            values += option.get("enum", [option.get("const")])
        elif option.get("type") == "boolean":
            values += [True, False]
        elif option.get("type") == "null":
            values.append(None)
        else:
            return ()
    return tuple(dict.fromkeys(map(compact, values)))
