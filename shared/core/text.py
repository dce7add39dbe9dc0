"""Turning values into text for people to read."""

import json
import re
from collections.abc import Mapping
from typing import Any
from unicodedata import east_asian_width

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def visible(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def width_of(text: str) -> int:
    """How many columns it takes. A Chinese character takes two."""
    return sum(1 + (east_asian_width(each) in "WF") for each in text)


def json_or_repr(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError):
        return repr(value)


def readable(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json_or_repr(value)


def format_call(name: str, arguments: Mapping[str, Any]) -> str:
    """A tool call as it is shown everywhere: `get_weather(city="Oslo")`."""
    listed = ", ".join(f"{key}={json_or_repr(value)}" for key, value in arguments.items())
    return f"{name}({listed})"
