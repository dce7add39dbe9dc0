"""Making a copy, or adding the files that it lacks."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from shared.classroom.copies.finding import is_repository
from shared.classroom.copies.material import Content, Edition, as_bytes, course_files
from shared.classroom.copies.originals import CopyRecord, digests, open_record
from shared.classroom.copies.updating import BACKUPS, UNREADABLE, corrected
from shared.classroom.errors import CommandError
from shared.core.files import replace_file


@dataclass
class CreatedCopy:
    edition: Edition
    has_new_language: bool
    added: list[Path] = field(default_factory=list)
    behind: list[str] = field(default_factory=list)
    """The files that `course update` has something new for."""


def create_copy(copy: Path, **choices: Any) -> CreatedCopy:
    """No file is replaced. `choices` are fields of Edition, which the copy then remembers."""
    try:
        with open_record(copy) as record:
            before, record.edition = record.edition, replace(record.edition, **choices)
            created = CreatedCopy(record.edition, record.edition.language != before.language)
            for name, content in course_files(record.edition):
                path, current = copy / name, digests(content)
                if not (path.is_symlink() or path.exists()):
                    replace_file(path, as_bytes(content))
                    record.note(name, current)
                    created.added.append(path)
                elif not is_repository(copy) and _is_behind(copy, name, content, record):
                    created.behind.append(name)
            return created
    except OSError as error:
        raise CommandError(
            f"Cannot write {error.filename or copy}: {error.strerror}. "
            "Name a folder that you can write to: course start DIR"
        ) from None


def _is_behind(copy: Path, name: str, new: Content, record: CopyRecord) -> bool:
    current = digests(new)
    if record.delivered.get(name) == [current] and not (copy / BACKUPS).exists():
        return False  # No older version has ever been here, so the file need not be read.
    try:
        content, held_back = corrected(name, (copy / name).read_bytes(), new, record)
    except (OSError, *UNREADABLE):
        return False
    if content is None and not held_back:
        record.note(name, current)
    return content is not None or bool(held_back)
