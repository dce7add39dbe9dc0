"""The command `course update`."""

import argparse
import sys

from shared.classroom.copies.finding import find_copy
from shared.cli.options import add_copy_argument
from shared.cli.output import say
from shared.core.text import visible
from shared.translation.interface import N_, _, current_language
from shared.translation.messages import messages_for

SUMMARY = N_("Bring corrections and new lessons into your copy. Your edits and answers are kept.")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_copy_argument(parser)
    parser.epilog = _(
        "Save and close your notebooks first. Each one is backed up before it changes."
    )


def run(args: argparse.Namespace) -> int:
    from shared.classroom.copies.updating import update_copy

    copy = find_copy(args.folder)
    update = update_copy(copy)
    if update.added or update.changed or update.removed:
        say(
            _(
                "{copy}: {changed} files corrected, {added} added.",
                copy=copy,
                changed=len(update.changed),
                added=len(update.added),
            )
        )
    else:
        say(_("{copy}: nothing was changed.", copy=copy))
    if update.removed:
        say(
            _(
                "{count} files that the course no longer has were removed.",
                count=len(update.removed),
            )
        )
    if update.changed or update.removed:
        say(_("The files as they were are in {backup}", backup=update.backup))
        say(_("For a notebook that is open now, choose File > Reload Notebook from Disk."))
    translate = messages_for(current_language())
    for note in update.notes:
        say(translate(note))
    for failure in update.failures:
        print(visible(translate(failure)), file=sys.stderr)
    return int(bool(update.failures))
