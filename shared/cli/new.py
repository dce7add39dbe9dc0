"""Write a project of your own: the office assistant as a web service."""

import argparse

from shared.classroom.new_project import create_project
from shared.cli.options import user_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=user_path, metavar="DIR", help="a new or empty folder")


def run(args: argparse.Namespace) -> int:
    folder = args.folder.resolve()
    create_project(folder)
    print(f"Your project: {folder}")
    print("In that folder, `uv run shop` starts it, and `uv run pytest` tests it.")
    print("Its README.md says what to try. The sample users' tokens are in its .env.")
    return 0
