"""The command `course start`."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from shared.classroom.copies.finding import DEFAULT_NAME, default_copy
from shared.cli.options import add_language_option, user_path
from shared.cli.output import say
from shared.translation.interface import N_, _, speaking

if TYPE_CHECKING:
    from shared.classroom.copies.creating import CreatedCopy

SUMMARY = N_("Create your copy of the course, and open it in JupyterLab.")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # DIR is not declared, because argparse would read the 8899 in `--port 8899` as DIR.
    parser.set_defaults(other_arguments=[])
    parser.usage = _("%(prog)s [options] [DIR]")
    parser.epilog = _(
        "DIR is the folder for your copy. "
        "The default is the copy you are in, or else {default}, or the only copy here if it has "
        "another name. Other options, such as --no-browser and --port 8899, are passed to "
        "JupyterLab.",
        default=DEFAULT_NAME,
    )
    parser.add_argument(
        "--solutions",
        action=argparse.BooleanOptionalAction,
        help=_("add solutions/ or leave it out; the copy remembers this"),
    )
    add_language_option(parser, None)
    parser.add_argument("--demos", action="store_true", help=_("add demos/, and open the first"))
    parser.add_argument("--copy-only", action="store_true", help=_("do not start JupyterLab"))


def run(args: argparse.Namespace) -> int:
    from shared.classroom.copies.creating import create_copy
    from shared.classroom.lab import run_lab, split_lab_arguments

    folder, lab_arguments = split_lab_arguments(args.other_arguments)
    copy = (user_path(str(folder)) if folder else default_copy()).resolve()
    choices = {"solutions": args.solutions, "demos": args.demos or None, "language": args.lang}
    made = create_copy(copy, **{name: each for name, each in choices.items() if each is not None})
    with speaking(made.edition.language):  # The copy may not have existed until now.
        for line in _report(copy, made, args):
            say(line)
        if not args.copy_only:
            run_lab(copy, lab_arguments, demos=args.demos)
    return 0


def _report(copy: Path, made: "CreatedCopy", args: argparse.Namespace) -> Iterator[str]:
    yield _(
        "Your copy of the course: {copy} ({count} files added, none replaced)",
        copy=copy,
        count=len(made.added),
    )
    if args.solutions is False and (copy / "solutions").exists():
        yield _("It already had a solutions folder, which was left there.")
    if args.solutions and not (copy / "solutions").exists():
        yield _("This is a handout, which has no solutions to add.")
    if made.behind and made.has_new_language:
        yield _(
            "The files that it already had are still in the other language. To change them, "
            "and keep your work, type `course update` in JupyterLab's terminal."
        )
    elif made.behind:
        yield _(
            "There are corrections for {count} of its files. To bring them in, and keep your "
            "work, type `course update` in JupyterLab's terminal.",
            count=len(made.behind),
        )
    if not args.copy_only:
        yield _("`course progress`, typed in JupyterLab's terminal, shows what is next.")
