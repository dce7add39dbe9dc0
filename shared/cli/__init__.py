"""The `course` command."""

import argparse
import io
import sys
from collections.abc import Sequence

from shared.cli import doctor, grade, progress, start

COMMANDS = {"start": start, "doctor": doctor, "progress": progress, "grade": grade}


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A console such as GBK cannot encode every path, name and provider message.
            stream.reconfigure(errors="backslashreplace")

    parser = argparse.ArgumentParser(prog="course", description="The LangChain tools course.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run=module.run)

    words = start.join_option_values(sys.argv[1:] if argv is None else argv)
    args, unknown = parser.parse_known_args(words)
    if args.command == "start":
        args.jupyter_options = unknown
    elif unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    try:
        status: int = args.run(args)
    except KeyboardInterrupt:
        return 130
    return status
