"""Bring corrections and new lessons into your copy. Cells that you edited or added stay."""

import argparse
import sys

from shared.classroom.copies.finding import find_copy
from shared.cli.options import add_copy_argument
from shared.core.text import visible


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_copy_argument(parser)
    parser.epilog = "Save and close your notebooks first. Each one is backed up before it changes."


def run(args: argparse.Namespace) -> int:
    from shared.classroom.copies.updating import update_copy

    copy = find_copy(args.folder)
    update = update_copy(copy)
    if update.added or update.changed:
        print(f"{copy}: {len(update.changed)} files corrected, {len(update.added)} added.")
    else:
        print(f"{copy}: nothing was changed.")
    if update.changed:
        print(f"The files as they were are in {update.backup}")
        print("For a notebook that is open now, choose File > Reload Notebook from Disk.")
    if update.held_back:
        print(f"\nThese corrections were held back. Their text is in {update.held_back_page}")
        print(*(f"  {sentence}" for sentence, _ in update.held_back), sep="\n")
    for failure in update.failures:
        print(visible(failure), file=sys.stderr)
    return int(bool(update.failures))
