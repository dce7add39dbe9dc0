"""The command `course doctor`."""

import argparse

from shared.classroom.copies.finding import notebooks_folder
from shared.cli.options import positive_seconds, user_path
from shared.cli.output import say
from shared.translation.interface import N_, _

SUMMARY = N_("Check the installation, the settings and the chosen model.")
_STATUSES = {"ok": N_("ok"), "warn": N_("warn"), "FAIL": N_("FAIL")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _("If a live provider is chosen, this makes five small calls to it.")
    parser.add_argument(
        "folder",
        nargs="?",
        type=user_path,
        metavar="DIR",
        help=_("your copy, if not the default one"),
    )
    parser.add_argument(
        "--timeout",
        type=positive_seconds,
        metavar="SECONDS",
        help=_("how long to wait for each call (default: COURSE_TIMEOUT, or 120)"),
    )


def run(args: argparse.Namespace) -> int:
    from shared.classroom.diagnosis.sequence import diagnose

    failed = warned = False
    for each in diagnose(notebooks_folder(args.folder), args.timeout):
        status = _(_STATUSES[each.status])
        line = _("{subject}: {detail}", subject=each.subject, detail=each.detail)
        say(f"{status:5} {line}")
        failed |= each.status == "FAIL"
        warned |= each.status == "warn"
    print()
    if failed:
        print(_("The course cannot run until that is fixed."))
        return 1
    print(_("The course can run, but read the warnings.") if warned else _("The course can run."))
    return 0
