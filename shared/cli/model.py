"""The command `course model`."""

import argparse
import sys
import time
from getpass import getpass
from pathlib import Path

from shared.classroom.copies.finding import default_copy, find_copy, notebooks_folder
from shared.classroom.errors import CommandError
from shared.cli.options import user_path
from shared.cli.output import say
from shared.models.providers import PROVIDER_NAMES
from shared.translation.interface import N_, _

SUMMARY = N_(
    "Show which model your notebooks use, or choose one. `course model local` needs no key."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        nargs="?",
        type=str.lower,
        choices=PROVIDER_NAMES,
        metavar="NAME",
        help=_("one of: {names}", names=", ".join(PROVIDER_NAMES)),
    )
    parser.add_argument("--model", help=_("another model's name, or for local a .gguf file"))
    parser.add_argument("--base-url", metavar="URL", help=_("the server's address"))
    parser.add_argument(
        "--serve",
        action="store_true",
        help=_(
            "with local: keep the model running for a project of your own, and print its settings"
        ),
    )
    parser.add_argument(
        "--embeddings-only",
        action="store_true",
        help=_("with local: set up or serve only the embedding model, and keep your chat model"),
    )
    parser.add_argument(
        "--copy",
        type=user_path,
        metavar="DIR",
        help=_("your copy of the course, if not the default"),
    )


def run(args: argparse.Namespace) -> int:
    if args.serve or args.embeddings_only:
        _set_up_without_choosing(args)
    elif args.name is None:
        _show(args.copy)
    else:
        _choose(args)
    return 0


def _show(copy: Path | None) -> None:
    from shared.classroom import model_choice
    from shared.models.settings import read_settings

    settings = read_settings(notebooks_folder(copy))
    say(_("In use: {model}", model=model_choice.describe_model(settings)))
    say(_("Why: {reason}", reason=model_choice.reason_for_model(settings)))
    for warning in model_choice.unused_settings(settings):
        say(warning)
    if settings.provider_name() == "offline":
        say(_("For a real model that needs no key, run: course model local"))


def _choose(args: argparse.Namespace) -> None:
    from shared.classroom import model_choice

    copy = _copy(args)
    choice = model_choice.Choice(copy, args.name, args.model, args.base_url)
    live = choice.complete(_ask)
    if live and live.model_file:
        model_choice.set_up_local(live.model_file, choice.mirror, say)
        from shared.classroom.diagnosis.probes import try_local_model

        say(_("Starting the model, and asking it about the weather in Oslo."))
        say(try_local_model(live))
    copy.mkdir(exist_ok=True)  # `course start` may not have been run yet.
    overriding = choice.save()
    say(_("Wrote COURSE_PROVIDER={provider} to {path}", provider=args.name, path=choice.path))
    for problem in choice.unreadable_lines:
        say(_("{problem} That line is now a comment.", problem=problem))
    if overriding:
        say(
            _(
                "The environment overrides it. Unset {names}, and restart JupyterLab.",
                names=", ".join(overriding),
            )
        )
    else:
        say(_("In a notebook, run the cell with get_model() again to use it."))
    if live and not live.model_file:
        say(_("To try {model} with five small calls, run: course doctor", model=live.model))


def _set_up_without_choosing(args: argparse.Namespace) -> None:
    from shared.classroom import model_choice
    from shared.models.local import files

    if args.name != "local":
        option = "--serve" if args.serve else "--embeddings-only"
        raise CommandError(
            _("{option} is for the local model: course model local {option}", option=option)
        )
    if args.embeddings_only and args.model:
        raise CommandError(
            _("--model names a chat model, so it does not go with --embeddings-only.")
        )
    choice = model_choice.Choice(_copy(args), "local", args.model, args.base_url)
    live = None if args.embeddings_only else choice.complete(_ask)
    chat = live.model_file if live else None
    model_choice.set_up_local(chat, choice.mirror, say)
    embedding = files.prepared_file(files.EMBEDDING)
    if args.serve:
        models = {"MODEL": chat, "EMBEDDING": embedding}
        _serve({prefix: file for prefix, file in models.items() if file and file.is_file()})
    else:
        say(_("The embedding model is ready. get_embeddings() now takes any text."))


def _serve(models: dict[str, Path]) -> None:
    """The keys of `models` begin the names of the settings that are printed."""
    from shared.models.local.files import model_name
    from shared.models.local.sharing import SharedServer, is_alive

    servers = {prefix: SharedServer(file) for prefix, file in models.items()}
    while True:
        heading = _("Put these lines in your project's .env. They are the same each time.")
        lines = ""
        addresses = [server.join() for server in servers.values()]
        for (prefix, server), address in zip(servers.items(), addresses, strict=True):
            port, key = server.usual_port_and_key() or (None, address.key)
            if key != address.key:
                heading = _(
                    "Another program has the usual port, {port}. "
                    "These lines are for this time only.",
                    port=port,
                )
            lines += f"{prefix}_NAME={model_name(server.model)}\n"
            lines += f"{prefix}_BASE_URL={address.url}\n{prefix}_API_KEY={address.key}\n"
        say(f"{heading}\n\n{lines}\n" + _("The model runs until you press Ctrl+C here."))
        while all(is_alive(address.process) for address in addresses):
            time.sleep(1)
        say(_("The model's server has ended, so it is started again."))


def _copy(args: argparse.Namespace) -> Path:
    return find_copy(args.copy) if args.copy else default_copy()


def _ask(prompt: str, is_secret: bool) -> str:
    if sys.stdin.isatty():
        return (getpass if is_secret else input)(prompt).strip()
    return sys.stdin.readline().strip()
