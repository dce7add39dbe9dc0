"""What the offline model says, before it is put into the wire format."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str  # JSON text, as on the wire, so that it can be malformed

    def __str__(self) -> str:
        return f"a call to {self.name} with {self.arguments}"

    def __repr__(self) -> str:
        """Has no English words, because a list of calls is shown as it is in every language."""
        return f"{self.name}({self.arguments})"


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()


def call(name: str, /, **arguments: Any) -> Call:
    """A scripted tool call: `call("get_weather", city="Oslo")`."""
    try:
        return raw_call(name, json.dumps(arguments, ensure_ascii=False))
    except TypeError as error:
        raise TypeError(f"A call needs a tool's name and JSON values: {error}") from None


def raw_call(name: str, arguments: str) -> Call:
    """A scripted tool call whose arguments are sent exactly as written, valid JSON or not."""
    if not isinstance(name, str):
        raise TypeError(f"give the tool's name as a string, not a {type(name).__name__}")
    if not isinstance(arguments, str):
        raise TypeError("raw_call takes its arguments as text; for values, use call(name, a=1)")
    return Call(name, arguments)


def text_of(message: dict[str, Any]) -> str:
    """The text of a message, whether its content is a string or a list of blocks."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(str(b.get("text", "")) if isinstance(b, dict) else str(b) for b in content)
