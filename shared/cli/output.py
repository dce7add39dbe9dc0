"""Printing a command's lines."""

from shared.core.text import visible


def say(text: str) -> None:
    """The text may quote a file or a server, so the terminal must not obey what is in it."""
    print(visible(text), flush=True)
