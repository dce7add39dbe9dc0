"""Bringing corrections and new lessons into a copy."""

import json
import shutil
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path

from shared.classroom.copies.material import Content, as_bytes, course_files
from shared.classroom.copies.merging import HeldBack, merge_cells
from shared.classroom.copies.originals import (
    CopyRecord,
    cell_digest,
    digests,
    first_release,
    open_record,
)
from shared.classroom.errors import CommandError
from shared.classroom.writing import replace_file
from shared.core.paths import STATE_FOLDER
from shared.core.schema import Json

HELD_BACK_PAGE = f"{STATE_FOLDER}/held-back.md"


@dataclass
class Update:
    backup: Path
    """It is made only if a file changes."""
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    held_back: list[tuple[str, str]] = field(default_factory=list)
    """A sentence for the student, and the course's text that was not brought in."""
    failures: list[str] = field(default_factory=list)


def update_copy(copy: Path) -> Update:
    if (copy / "shared").is_dir():
        raise CommandError(f"{copy} is the course's repository, not a copy. Use `git pull` there.")
    with open_record(copy) as record:
        today = copy / STATE_FOLDER / "backups" / f"{datetime.now():%Y-%m-%d}"
        folders = (today.with_name(f"{today.name}-{number}") for number in count(1))
        update = Update(next(folder for folder in folders if not folder.exists()))
        for name, content in course_files(record.edition):
            try:
                _update_file(copy, name, content, record, update)
            except OSError as error:
                update.failures.append(f"{name} was left as it is: {error.strerror}.")
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
                update.failures.append(
                    f"{name} is not a readable notebook, and was left as it is. "
                    "To get a new one, rename it and run this again."
                )
        _write_held_back(copy / HELD_BACK_PAGE, update.held_back)
    return update


def _update_file(copy: Path, name: str, new: Content, record: CopyRecord, update: Update) -> None:
    path, current = copy / name, digests(new)
    if not (path.is_symlink() or path.exists()):
        replace_file(path, as_bytes(new))
        record.note(name, current)
        update.added.append(name)
        return
    before = path.read_bytes()
    history = [record.originals_of(name), first_release().get(name, {})]
    content: Content | None = None
    originals, held_back = current, []
    if not isinstance(new, bytes):
        mine = json.loads(before)
        merged = merge_cells(mine["cells"], new["cells"], *history)
        originals = merged.originals
        held_back = [_describe(name, each) for each in merged.held_back]
        if [*map(cell_digest, merged.cells)] != [*map(cell_digest, mine["cells"])]:
            content = _with_cells(mine, merged.cells, new)
    elif digests(before) != current:
        if digests(before) in history:
            content = new
        elif history[0] != current:
            originals = history[0] or dict.fromkeys(current, "")
            held_back = [(f"{name}: you edited it. Rename it to get the new one.", "")]

    if content is not None:
        backup = update.backup / name
        replace_file(backup, before)
        shutil.copymode(path, backup)
        if path.read_bytes() != before:
            raise OSError(0, "it was saved during the update, so run this again")
        replace_file(path, as_bytes(content))
        update.changed.append(name)
    record.note(name, current, originals)
    update.held_back += held_back


def _with_cells(mine: Json, cells: list[Json], new: Json) -> Json:
    # The course's own metadata says whether an exercise notebook is still untouched.
    ours = {key: value for key, value in new["metadata"].items() if key == "course"}
    minor = max(mine.get("nbformat_minor", 0), new["nbformat_minor"])  # Cell ids came with 4.5.
    metadata = new["metadata"] | mine.get("metadata", {}) | ours
    return mine | {"cells": cells, "metadata": metadata, "nbformat_minor": minor}


def _describe(name: str, held: HeldBack) -> tuple[str, str]:
    if held.correction is None:
        return f"{name}, cell {held.number}: you edited it, and the course no longer has it.", ""
    text = "".join(held.correction["source"])
    start = " ".join(text.split())[:40]
    if held.number is None:
        return f'{name}: you deleted the cell that now begins "{start}".', text
    return f'{name}, cell {held.number}: you edited it. The new one begins "{start}".', text


def _write_held_back(page: Path, held_back: list[tuple[str, str]]) -> None:
    parts = [
        f"## {why}\n\n" + (f"````\n{text}\n````\n\n" if text else "") for why, text in held_back
    ]
    content = "".join(["# Corrections that were held back\n\n", *parts]).encode()
    if parts and not (page.exists() and page.read_bytes() == content):
        replace_file(page, content)
