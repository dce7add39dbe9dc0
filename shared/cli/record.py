"""Run notebooks on your live model and save its replies, to play them later with no network."""

import argparse

from shared.classroom.copies.finding import copy_around
from shared.classroom.errors import CommandError
from shared.cli.options import user_path
from shared.core.text import visible


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notebooks", nargs="+", type=user_path, metavar="NOTEBOOK")
    parser.epilog = "The notebooks are not changed. To play the replies, run: course model replay"


def run(args: argparse.Namespace) -> int:
    from shared.classroom.kernel import read
    from shared.classroom.recorder import rehearse
    from shared.models.recordings import REHEARSAL_FILE
    from shared.models.settings import read_settings

    # Everything is checked before the first request, which may cost money.
    plan = []
    for notebook in (path.resolve() for path in args.notebooks):
        read(notebook)
        if (live := read_settings(notebook.parent).live()) is None:
            raise CommandError(
                f"No live model is chosen for {notebook.name}. Choose one with `course model NAME`."
            )
        rehearsal = (copy_around(notebook.parent) or notebook.parent) / REHEARSAL_FILE
        plan.append((notebook, live, rehearsal))
    for notebook, live, rehearsal in plan:
        print(visible(f"Recording {notebook.name} on {live.model}"), flush=True)
        print(visible(f"Saved {rehearse(notebook, live, rehearsal)} replies in {rehearsal}"))
    print("To play them, run: course model replay")
    return 0
