"""Writing the stand-alone project that lesson 23 ends with."""

import re
import secrets
from collections.abc import Iterator
from pathlib import Path

from shared.classroom.writing import copy_files, new_folder
from shared.core.paths import PACKAGE, course_root

# Patterns, so that a maintainer's own .env or data is never copied.
_TEMPLATE = (
    ".env.example",
    ".gitignore",
    "README.md",
    "pyproject.toml",
    "requirements.*",
    "shop/*.py",
    "tests/*.py",
)


def create_project(folder: Path) -> None:
    with new_folder(folder, "course new DIR"):
        copy_files(_project_files(), folder)
        _write_settings(folder)


def _project_files() -> Iterator[tuple[Path, Path]]:
    template = course_root() / "project"
    for pattern in _TEMPLATE:
        for source in template.glob(pattern):
            yield source, source.relative_to(template)
    for part in ("office", "service"):
        for source in (PACKAGE / part).glob("*.py"):
            yield source, Path("shop", part, source.name)


def _write_settings(folder: Path) -> None:
    example = (folder / ".env.example").read_text(encoding="utf-8")
    settings = folder / ".env"
    settings.touch(mode=0o600)
    settings.write_text(
        re.sub("NEW_TOKEN", lambda _: secrets.token_hex(20), example), encoding="utf-8"
    )
