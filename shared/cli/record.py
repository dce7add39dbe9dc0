"""The command `course record`."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from shared.classroom.copies.finding import copy_around
from shared.classroom.errors import CommandError
from shared.cli.options import user_path
from shared.cli.output import say
from shared.core.text import visible
from shared.translation.interface import N_, _

if TYPE_CHECKING:
    from shared.classroom.rehearsal import Take

SUMMARY = N_(
    "Run notebooks on your live model and save its replies, to play them later with no network."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("notebooks", nargs="+", type=user_path, metavar="NOTEBOOK")
    parser.add_argument(
        "--fresh",
        action="store_true",
        help=_("ask again, and replace these notebooks' saved replies"),
    )
    parser.epilog = _(
        "The notebooks are not changed. To play the replies, run: course model replay"
    )


def run(args: argparse.Namespace) -> int:
    # Everything is checked before the first request, which may cost money.
    notebooks = dict.fromkeys(path.resolve() for path in args.notebooks)
    takes = [_plan(notebook, args.fresh) for notebook in notebooks]
    unfinished = []
    for take in takes:
        say(
            _("Recording {notebook} on {model}", notebook=take.notebook.name, model=take.live.model)
        )
        try:
            take.run()
        except CommandError as error:
            unfinished.append(take.notebook.name)
            print(
                visible(
                    _(
                        "{notebook} was not recorded in full. {error}",
                        notebook=unfinished[-1],
                        error=error,
                    )
                ),
                file=sys.stderr,
            )
        else:
            if not (take.saved or take.kept):
                take.notes.append(
                    _(
                        "There was nothing to record: neither a cell nor a widget's preset "
                        "question sent a request to get_model(). Scripted models need no rehearsal."
                    )
                )
        finally:
            _report(take)
    if unfinished:
        raise CommandError(
            visible(_("Not recorded in full: {notebooks}", notebooks=", ".join(unfinished)))
        )
    say(_("To play the replies, run: course model replay"))
    return 0


def _plan(notebook: Path, fresh: bool) -> "Take":
    from shared.classroom.kernel import read
    from shared.classroom.model_choice import reason_for_model
    from shared.classroom.rehearsal import Take
    from shared.models.recordings import REHEARSAL_FILE, read_recording
    from shared.models.settings import read_settings

    if not notebook.is_file():
        raise CommandError(
            visible(
                _(
                    "{notebook} is a folder. Name a notebook, such as "
                    "demos/demo_04_bind_tools.ipynb.",
                    notebook=notebook,
                )
                if notebook.is_dir()
                else _(
                    "There is no file {notebook}. "
                    "Name a notebook, such as demos/demo_04_bind_tools.ipynb.",
                    notebook=notebook,
                )
            )
        )
    read(notebook)
    settings = read_settings(notebook.parent)
    if (live := settings.live()) is None:
        raise CommandError(
            _(
                "No live model is chosen for {notebook}: the provider is {provider}, because "
                "{reason}. Choose one with `course model NAME`.",
                notebook=visible(notebook.name),
                provider=settings.provider_name(),
                reason=reason_for_model(settings),
            )
        )
    file = (copy_around(notebook.parent) or notebook.parent) / REHEARSAL_FILE
    read_recording(file)
    return Take(notebook, live, file, fresh)


def _report(take: "Take") -> None:
    for note in take.notes:
        say(f"  {note}")
    say(f"  {_summary(take)}")
    if take.kept:
        models = ", ".join(sorted({reply["model"] for reply in take.kept.values()}))
        kept = (
            _(
                "Replies that it already had: {count}, from {models}. "
                "Other notebooks use them too.",
                count=len(take.kept),
                models=models,
            )
            if take.fresh
            else _(
                "Replies that it already had: {count}, from {models}. "
                "To replace them, add --fresh.",
                count=len(take.kept),
                models=models,
            )
        )
        say(f"  {kept}")


def _summary(take: "Take") -> str:
    match take.requests, take.saved:
        case 1, 0:
            return _("Made 1 request, and saved no new replies in {file}", file=take.file)
        case 1, 1:
            return _("Made 1 request, and saved 1 new reply in {file}", file=take.file)
        case requests, 0:
            return _(
                "Made {requests} requests, and saved no new replies in {file}",
                requests=requests,
                file=take.file,
            )
        case requests, 1:
            return _(
                "Made {requests} requests, and saved 1 new reply in {file}",
                requests=requests,
                file=take.file,
            )
    return _(
        "Made {requests} requests, and saved {saved} new replies in {file}",
        requests=take.requests,
        saved=take.saved,
        file=take.file,
    )
