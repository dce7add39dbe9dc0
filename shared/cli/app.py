"""Choosing the subcommand, running it, and reporting its errors."""

import argparse
import io
import sys
from collections.abc import Sequence

from shared.classroom.errors import CommandError
from shared.cli import doctor, grade, handout, install, model, new, progress, record, start, update
from shared.models.env_file import SettingsError
from shared.models.local.files import LocalModelError

COMMANDS = {
    "start": start,
    "update": update,
    "model": model,
    "install": install,
    "doctor": doctor,
    "progress": progress,
    "grade": grade,
    "handout": handout,
    "record": record,
    "new": new,
}
_INTERRUPTED = 130  # the exit status that shells use for Ctrl+C


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A console encoding such as GBK cannot encode every path, name and provider message.
            stream.reconfigure(errors="backslashreplace")

    args = _parse_arguments(argv)
    try:
        status: int = COMMANDS[args.command].run(args)
    except (CommandError, SettingsError, LocalModelError, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    except (KeyboardInterrupt, EOFError):
        return _INTERRUPTED
    return status


def _parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="course", description="The LangChain tools course.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        summary = module.__doc__
        module.add_arguments(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )

    args, other_arguments = parser.parse_known_args(argv)
    # A subcommand asks for the arguments that it has not declared by setting this default.
    if "other_arguments" in args:
        args.other_arguments = other_arguments
    elif other_arguments:
        parser.error(f"unrecognized arguments: {' '.join(other_arguments)}")
    return args
