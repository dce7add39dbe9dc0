"""Translating argparse's own words, and wrapping its help when characters are two columns wide."""

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager

from shared.core.text import width_of
from shared.translation.interface import N_, _

# argparse looks these up by itself. They are here so that the catalog has them.
ARGPARSE_MESSAGES = (
    N_("positional arguments"),
    N_("options"),
    N_("show this help message and exit"),
    N_("%(prog)s: error: %(message)s\n"),
    N_("argument %(argument_name)s: %(message)s"),
    N_("the following arguments are required: %s"),
    N_("not allowed with argument %s"),
    N_("ignored explicit argument %r"),
    N_("expected one argument"),
    N_("expected at least one argument"),
    N_("invalid %(type)s value: %(value)r"),
    N_("invalid choice: %(value)r (choose from %(choices)s)"),
)
_USAGE = N_("usage: ")
_CLAUSE = re.compile(r".+?(?:[，。；：]|(?=（)|$)")
# A clause that is too long may break between Chinese characters, but not inside a word or a
# `command`, and punctuation stays with the text that it belongs to.
_UNBREAKABLE = re.compile(r" *[（“]*(?:`[^`]*`|[!-~]+|\S)[，。；：、？！）”]*")


class Formatter(argparse.HelpFormatter):
    def format_help(self) -> str:
        # argparse aligns the usage by counting characters, so the English word stands in until
        # now. Its translation must be as wide.
        text = re.sub(r"\Ausage: ", _(_USAGE), super().format_help())
        return re.sub(r"(?m)(?<=[^\x00-\x7f]):$", "：", text)

    def _split_lines(self, text: str, width: int) -> list[str]:
        if width_of(text) == len(text):
            return super()._split_lines(text, width)
        lines = [""]
        for clause in _CLAUSE.findall(text):
            for piece in [clause] if width_of(clause) <= width else _UNBREAKABLE.findall(clause):
                if lines[-1] and width_of(lines[-1] + piece) > width:
                    lines.append(piece.lstrip())
                else:
                    lines[-1] += piece
        return lines

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        return "\n".join(indent + line for line in self._split_lines(text, width - len(indent)))


@contextmanager
def translating_argparse() -> Iterator[None]:
    """argparse calls gettext, which would look for a compiled catalog in the system's language."""
    names = vars(argparse)
    original, names["_"] = names["_"], lambda text: text if text == _USAGE else _(text)
    try:
        yield
    finally:
        names["_"] = original
