"""Tolerant text matching, so that a check accepts any reasonable wording."""

import math
import re
import unicodedata

_NUMBER = re.compile(r"(?<![\w.])(?<![^\W\d]-)-?\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")
_ABSENCE = re.compile(
    r"\b(no|not|none|nothing|nobody|never|cannot|unable|unknown|unrecogni[sz]ed|unavailable"
    r"|unsupported|unlisted|invalid|missing|only|error|failed|sorry)\b|n't\b"
)


def plain(text: object) -> str:
    """Fold case, width, apostrophes, underscores and runs of space."""
    folded = unicodedata.normalize("NFKC", str(text)).casefold()
    return " ".join(folded.replace("\u2019", "'").replace("_", " ").split())


def mentions(text: object, *phrases: object) -> bool:
    """Whether every phrase occurs, even inside a longer word."""
    return all(plain(phrase) in plain(text) for phrase in phrases)


def mentions_any(text: object, *phrases: object) -> bool:
    return any(mentions(text, phrase) for phrase in phrases)


def has_number(text: object, number: float) -> bool:
    """Whether the number occurs: 1200 matches "1,200.00", but not "12000" or "A1200"."""
    found = _NUMBER.findall(unicodedata.normalize("NFKC", str(text)))
    return any(math.isclose(float(each.replace(",", "")), number) for each in found)


def says_no(text: object) -> bool:
    """Whether the text reads as "not found" or "not possible", in any usual English wording."""
    return _ABSENCE.search(plain(text)) is not None
