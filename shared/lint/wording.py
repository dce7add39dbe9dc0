"""Measure and compare tool descriptions."""

import re
from functools import lru_cache

_ARGS_HEADING = re.compile(r"(?:^[ \t]*|(?<=[.。]) +)(?:Args|Arguments)[:：]", re.MULTILINE)

# Thai, Lao, Japanese and Chinese put no spaces between words, so two characters count as one.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\W{_UNSPACED}]+")

_FILLER = re.compile("a|an|the|of|for|in|on|by|with|and|its|this|that|given|is")


def split_args_section(description: str) -> tuple[str, str]:
    """The text before an `Args:` heading, and the text after it."""
    summary, *rest = _ARGS_HEADING.split(description, maxsplit=1)
    return summary.strip(), "".join(rest).strip()


def words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def overlap(first: str, second: str) -> float:
    """The share of their meaningful words that two descriptions have in common, from 0 to 1."""
    ours, theirs = _meaningful(first), _meaningful(second)
    return len(ours & theirs) / len(ours | theirs) if ours or theirs else 0.0


# Every description is compared with every other.
@lru_cache(maxsize=1024)
def _meaningful(description: str) -> frozenset[str]:
    summary = split_args_section(description)[0]
    return frozenset(w.removesuffix("s") for w in words(summary) if not _FILLER.fullmatch(w))
