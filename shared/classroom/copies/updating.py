"""Bringing corrections and new lessons into a copy."""

import json
import shutil
from dataclasses import dataclass, field
from datetime import datetime
from itertools import count
from pathlib import Path

from shared.classroom.copies.finding import is_repository
from shared.classroom.copies.material import Content, as_bytes, course_files
from shared.classroom.copies.merging import HeldBack, merge_cells
from shared.classroom.copies.originals import (
    CopyRecord,
    cell_digest,
    digests,
    open_record,
)
from shared.classroom.errors import CommandError
from shared.core.files import replace_file
from shared.core.paths import STATE_FOLDER
from shared.core.schema import Json

BACKUPS = Path(STATE_FOLDER, "backups")
UNREADABLE = (ValueError, TypeError, KeyError, AttributeError, RecursionError)

_Notes = list[tuple[str, str]]
"""For each correction that was held back, a sentence for the student and the course's text."""


@dataclass
class Update:
    backup: Path
    """It is made only if there is something to put in it."""
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    held_back: _Notes = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def held_back_page(self) -> Path:
        return self.backup / "held-back.md"


def update_copy(copy: Path) -> Update:
    if is_repository(copy):
        raise CommandError(f"{copy} is the course's repository, not a copy. Use `git pull` there.")
    with open_record(copy) as record:
        today = copy / BACKUPS / f"{datetime.now():%Y-%m-%d}"
        folders = (today.with_name(f"{today.name}-{number}") for number in count(1))
        update, done = Update(next(folder for folder in folders if not folder.exists())), {}
        for name, content in course_files(record.edition):
            try:
                _update_file(copy / name, name, content, record, update)
                done[name] = digests(content)
            except OSError as error:
                update.failures.append(f"{name} was left as it is: {error.strerror}.")
            except UNREADABLE:
                update.failures.append(
                    f"{name} is not a readable notebook, and was left as it is. "
                    "To get a new one, rename it and run this again."
                )
        if update.held_back:
            replace_file(update.held_back_page, _page(update.held_back).encode())
        # Only now, so that a run after an interrupted one still lists what was held back.
        for name, current in done.items():
            record.note(name, current)
    return update


def corrected(
    name: str, before: bytes, new: Content, record: CopyRecord
) -> tuple[Content | None, _Notes]:
    """The file's new content, if it needs any, and the corrections that must be held back."""
    history, current = record.history(name), digests(new)
    is_news = not record.was_offered(name, current)
    if isinstance(new, bytes):
        if digests(before) == current:
            return None, []
        if digests(before) in history:
            return new, []
        text = "" if name.endswith(".png") else new.decode()
        return None, [(f"{name}: you seem to have edited it.", text)] * is_news
    mine = json.loads(before)
    merged = merge_cells(mine["cells"], new["cells"], *history)
    held_back = [_describe(name, each) for each in merged.held_back]
    if [*map(cell_digest, merged.cells)] == [*map(cell_digest, mine["cells"])]:
        return None, held_back * is_news
    return _with_cells(mine, merged.cells, new), held_back


def _update_file(path: Path, name: str, new: Content, record: CopyRecord, update: Update) -> None:
    if not (path.is_symlink() or path.exists()):
        replace_file(path, as_bytes(new))
        update.added.append(name)
        return
    before = path.read_bytes()
    content, held_back = corrected(name, before, new, record)
    if content is not None:
        backup = update.backup / name
        replace_file(backup, before)
        shutil.copymode(path, backup)
        if path.read_bytes() != before:
            raise OSError(0, "it was saved during the update, so run this again")
        replace_file(path, as_bytes(content))
        update.changed.append(name)
    update.held_back += held_back


def _with_cells(mine: Json, cells: list[Json], new: Json) -> Json:
    # The course's own metadata says whether an exercise notebook is still untouched.
    ours = {"course": new["metadata"].get("course", {})}
    minor = max(mine.get("nbformat_minor", 0), new["nbformat_minor"])  # Cell ids came with 4.5.
    metadata = new["metadata"] | mine.get("metadata", {}) | ours
    return mine | {"cells": cells, "metadata": metadata, "nbformat_minor": minor}


def _describe(name: str, held: HeldBack) -> tuple[str, str]:
    edited = f"{name}, cell {held.number}: you seem to have edited it."
    if held.correction is None:
        return f"{edited} The course no longer has it.", ""
    text = "".join(held.correction["source"])
    start = " ".join(text.split())[:40]
    if held.number is None:
        return f'{name}: you deleted the cell that now begins "{start}".', text
    return f'{edited} The new one begins "{start}".', text


def _page(held_back: _Notes) -> str:
    parts = (f"## {why}\n\n" + f"````\n{text}\n````\n\n" * bool(text) for why, text in held_back)
    return "".join(["# Corrections that were held back\n\n", *parts])
