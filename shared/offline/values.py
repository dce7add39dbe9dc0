"""Find the stretches of a question that could be one parameter's value, and rate each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from shared.offline import words
from shared.offline.schema import KINDS, Parameter, Tool
from shared.offline.words import ARTICLES, FILLER, LINKING, NEGATING, NUMERALS, Token, group, stems

# How well each kind of value suits each kind of parameter. Anything else does not fit.
FITS: dict[str, dict[str, int]] = {
    "number": {"number": 2},
    "email": {"email": 4},
    "url": {"url": 4, "file": 3},
    "date": {"date": 4, "time": 1},
    "time": {"time": 4, "date": 1},
    "file": {"file": 4, "quoted": 2, "code": 1},
    "code": {"code": 3, "capitals": 2, "quoted": 2, "number": 1},
    "place": {"name": 2, "capitals": 2, "quoted": 2, "file": 2, "phrase": 1},
    "name": {"name": 2, "capitals": 2, "quoted": 2, "email": 2, "code": 2, "file": 2, "phrase": 1},
    "text": {"quoted": 3},
    "sum": {"quoted": 3},
}
FITS["name"] |= {"date": 1, "time": 1, "url": 1}
FITS["any"] = FITS["name"] | {"number": 3}
# A word beside a value, and the names of the parameters that it points to.
CUES = [
    (group("from"), group("from source origin start departure sender old src")),
    (group("0"), group("from source item product")),  # "0" stands for any number: "5 km".
    (group("to into until"), group("to target destination end recipient new language dst")),
    (group("in at near"), KINDS["place"] - group("origin") | group("language room folder")),
    (group("by"), group("author artist")),
    (group("for"), group("people guests party size duration customer")),
    (group("called named titled"), group("name title")),
    (group("about"), group("query q topic subject question keyword")),
    (group("saying says :"), group("text message body content note")),
    (group("because"), group("reason")),
    (group("top first"), group("limit max count")),
    (group("percent"), group("percentage rate pct tip discount")),
    (group("$ dollars euros"), group("amount price bill total cost budget")),
]
_BRIDGES = group("is of to at as :")  # As in "a limit of 3".
_CHATTY = FILLER - group("please ? . ,")
_NOT_CHOICES = words.READING | ARTICLES  # Or "Check" would pick the choice "checking".
_FLAG_WORDS = group("include only enable")
_SWITCHES = group("on off true false yes no enable disable")


@dataclass(frozen=True)
class Value:
    kind: str
    value: Any
    start: int  # Token positions, as in a slice.
    end: int


def is_unknown(token: Token, tool: Tool) -> bool:
    """Whether this word is neither filler nor about the tool."""
    known = token.stem in FILLER or token.stem in tool.vocabulary
    return token.kind == "word" and not known and token.text != tool.name


def plain_values(tokens: list[Token], tool: Tool) -> list[Value]:
    """Numbers, codes, quotations and so on, and runs of words that make a name or a phrase."""
    found: list[Value] = []
    for index, token in enumerate(tokens):
        kind, text, unknown = token.kind, token.text, is_unknown(token, tool)
        last = found[-1] if found and found[-1].end == index else Value("", "", index, index)
        if kind == "number":
            text = text.replace(",", "")
            found.append(Value(kind, float(text) if "." in text else int(text), index, index + 1))
        elif text.lower() in NUMERALS:
            found.append(Value("number", NUMERALS[text.lower()], index, index + 1))
        elif kind not in ("word", "mark", "given"):
            found.append(Value(kind, text[1:-1] if kind == "quoted" else text, index, index + 1))
        elif unknown or (last.kind == "name" and text.istitle() and token.stem not in FILLER):
            if any(other.stem in tool.vocabulary for other in tokens[index + 1 : index + 2]):
                text = re.sub("['’]s$", "", text)  # "Kim's address", but "a table at Kim's".
            kind = "capitals" if text.isupper() else "phrase" if text.islower() else "name"
            # Any sentence opens with a capital, so "Compare Oslo" is not one name.
            if last.kind == kind != "capitals" and (last.start or kind == "phrase"):
                found[-1] = Value(kind, f"{last.value} {text}", last.start, index + 1)
            else:
                found.append(Value(kind, text, index, index + 1))
        if len(found) > 2 and (joined := _join_name(found[-3:])):
            found[-3:] = [joined]
    return found


def _join_name(parts: list[Value]) -> Value | None:
    """Join a name with a short word inside it, like "Leonardo da Vinci"."""
    kinds = [part.kind for part in parts]
    if kinds != ["name", "phrase", "name"] or parts[2].start - parts[0].end != 1:
        return None
    text = " ".join(part.value for part in parts)
    short = len(parts[1].value) < 4 and parts[1].value != "vs"
    return Value("name", text, parts[0].start, parts[2].end) if short else None


def cue_words(parameter: Parameter) -> frozenset[str]:
    return (parameter.words - ARTICLES).union(*(c for c, names in CUES if names & parameter.words))


def rated(
    parameter: Parameter, tokens: list[Token], values: list[Value], tool: Tool
) -> Iterator[tuple[int, Value]]:
    """Each possible value with its rating. From 4 up, it can hardly be meant for anything else."""
    if parameter.kind == "boolean":
        yield from _switches(parameter, tokens, tool)
        return
    cues = cue_words(parameter)
    labels = {word for p in tool.parameters if p.kind == "number" for word in p.words}
    first = next((i for i, token in enumerate(tokens) if token.kind == "number"), 0)
    labels_first = first > 0 and tokens[first - 1].stem in labels
    terse = len(tokens) < 5 and not any(token.stem in _CHATTY for token in tokens)
    for value in [*_choices(parameter, tokens, values), *values]:
        rating = 4 if value.kind == "choice" else FITS.get(parameter.kind, {}).get(value.kind, 0)
        if value.kind not in ("choice", "phrase") and parameter.kind not in ("choice", "number"):
            rating = _by_shape(parameter, str(value.value), rating)
        near = [t for t in tokens[max(value.start - 3, 0) : value.start] if t.stem not in ARTICLES]
        before = ["0" if t.kind == "number" else t.stem for t in reversed(near)] + ["", ""]
        after = tokens[value.end].stem if value.end < len(tokens) else ""
        cued = before[0] in cues or (before[0] in _BRIDGES and before[1] in parameter.words)
        if value.kind == "number" and after not in FILLER and parameter.kind == "number":
            # In "width 2 height 9" labels come first, and in "2 adults 9 children" last.
            labelled = not labels_first and after in cues
            rating += 4 * labelled + 2 * (after in parameter.described | cues and not cued)
        elif value.kind == "number" and cued and parameter.kind == "name":
            rating = 1
        # An ordinary word, or a capital that opens the question, needs support from its neighbours.
        unsupported = not cued and before[0] not in LINKING and not terse
        if value.kind == "name" and not value.start and not terse:
            continue
        if value.kind == "phrase" and parameter.kind == "place" and unsupported:
            yield 0, value  # Good enough only to continue a list.
        elif rating:
            yield rating + 3 * cued, value


def _by_shape(parameter: Parameter, text: str, rating: int) -> int:
    """Rate a value by the parameter's pattern, or by its likeness to an example such as X-12."""
    # A repeated group can take exponential time, so such a pattern is not run.
    if parameter.pattern and len(text) <= 40 and not re.search(r"\)[*+{]", parameter.pattern):
        try:
            return rating + 3 if re.search(parameter.pattern, text, re.IGNORECASE) else 0
        except (re.error, OverflowError):
            return rating
    alike = [e for e in map(str, parameter.choices) if _shape(e) == _shape(text) and e.isupper()]
    if alike and not text.isalpha():
        return rating + 2 + any(example[0] == text[0] for example in alike)
    return rating + bool(alike)


def _shape(text: str) -> str:
    return re.sub(r"\d+", "9", re.sub("[A-Z]+", "A", text))


def _choices(parameter: Parameter, tokens: list[Token], values: list[Value]) -> Iterator[Value]:
    """The enum values or examples that the question mentions."""
    if parameter.kind != "choice":
        examples = [stems(text) for text in parameter.choices if isinstance(text, str)]
        for value in values if examples and parameter.kind != "number" else ():
            if value.kind in ("phrase", "name", "capitals") and stems(value.value) in examples:
                yield Value("choice", value.value, value.start, value.end)
        return
    said = [token.text.strip("\"'“”‘’`") for token in tokens]
    roots = [stems(text) for text in said]
    arithmetic = words.operations(tokens)
    for choice in parameter.choices:
        wanted = stems(str(choice))
        for index, text in enumerate(said):
            spellings = words.OPERATIONS[arithmetic[index]] if index in arithmetic else ()
            if text == choice != "a" or choice in spellings:
                yield Value("choice", choice, index, index + 1)
            elif wanted and roots[index][:1] == wanted[:1] and wanted[0] not in _NOT_CHOICES:
                size = 1 if roots[index] == wanted else len(wanted)
                if sum(roots[index : index + size], ()) == wanted:
                    yield Value("choice", choice, index, index + size)


def _switches(parameter: Parameter, tokens: list[Token], tool: Tool) -> Iterator[tuple[int, Value]]:
    """A flag is set by its own name, and a required one also by a word such as "off"."""
    own = parameter.words - FILLER - tool.named - _FLAG_WORDS
    for index, token in enumerate(tokens):
        if token.stem in own:
            near = {t.stem for t in tokens[max(index - 2, 0) : index + 2]}
            yield 5, Value("boolean", not near & NEGATING, index, index + 1)
        elif parameter.required and token.stem in _SWITCHES:
            yield 3, Value("boolean", token.stem not in NEGATING, index, index + 1)
