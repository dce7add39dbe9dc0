"""What a copy remembers: its edition, and a digest of each cell and file as it was delivered."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path

from shared.classroom.copies.finding import FIRST_LESSON, has_exercises
from shared.classroom.copies.material import Content, Edition, course_files, language_in
from shared.classroom.errors import CommandError
from shared.core.files import replace_file
from shared.core.paths import STATE_FOLDER, course_root
from shared.core.schema import Json
from shared.translation.catalogs import LOCALES, language_of

FORMAT = 2
WHOLE_FILE = ""

Digests = dict[str, str]
"""A notebook's digests by cell id, in order. Any other file has one, under WHOLE_FILE."""


@dataclass
class CopyRecord:
    edition: Edition
    delivered: dict[str, list[Digests]] = field(default_factory=dict)
    """By file, each version that was brought in, even if parts were held back. Newest last."""

    def history(self, name: str) -> list[Digests]:
        """Every version that the file may have come from. An old one can be saved back."""
        if name in self.delivered:
            return [first_release().get(name, {}), *self.delivered[name]]
        # If the record was lost, the file may also be this release's, in any language.
        return [each.get(name, {}) for each in (*map(_this_release, LOCALES), first_release())]

    def was_offered(self, name: str, current: Digests) -> bool:
        return list(self.history(name)[-1].items()) == list(current.items())

    def note(self, name: str, current: Digests) -> None:
        earlier = [each for each in self.delivered.get(name, []) if each != current]
        self.delivered[name] = [*earlier, current]


@cache
def first_release() -> dict[str, Digests]:
    """The originals of format 1, whose copies recorded none."""
    found: dict[str, Digests] = json.loads(Path(__file__).with_name("format1.json").read_bytes())
    return found


@cache
def _this_release(language: str) -> dict[str, Digests]:
    files = course_files(Edition(demos=True, language=language))
    return {name: digests(content) for name, content in files}


def cell_digest(cell: Json) -> str:
    return _text_digest(
        f"{cell['cell_type']}\n{''.join(cell['source']).strip()}".encode(errors="replace")
    )


def digests(content: Content) -> Digests:
    if isinstance(content, bytes):
        return {WHOLE_FILE: _text_digest(content.removeprefix(b"\xef\xbb\xbf"))}
    return {cell["id"]: cell_digest(cell) for cell in content["cells"]}


def _text_digest(text: bytes) -> str:
    # Editors change line endings and trailing spaces without being asked. That is not an edit.
    lines = b"\n".join(line.rstrip() for line in text.strip().splitlines())
    return hashlib.sha256(lines).hexdigest()[:12]


@contextmanager
def open_record(copy: Path) -> Iterator[CopyRecord]:
    """Only one command at a time has the record. It is saved even after an error."""
    from filelock import FileLock

    path = copy / STATE_FOLDER / "copy.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        record = _read_record(path, copy)
        try:
            yield record
        finally:
            content = json.dumps({"format": FORMAT, **asdict(record)}).encode()
            if not path.exists() or path.read_bytes() != content:
                replace_file(path, content)


def _read_record(path: Path, copy: Path) -> CopyRecord:
    if not path.exists():
        solutions = (copy / "solutions").is_dir() or not has_exercises(copy)
        # A handout's package makes copies in the handout's language.
        edition = Edition(solutions, (copy / "demos").is_dir(), language_of(course_root()))
        with suppress(OSError, ValueError, AttributeError):
            lesson = json.loads((copy / FIRST_LESSON).read_bytes())
            edition = replace(edition, language=language_in(lesson))
        return CopyRecord(edition)
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] > FORMAT:
            raise CommandError(f"{copy} was made by a newer release. Install that release.")
        if (edition := Edition(**saved["edition"])).language not in LOCALES:
            raise ValueError(edition.language)
        return CopyRecord(edition, dict(saved["delivered"]))
    except (ValueError, KeyError, TypeError):
        raise CommandError(
            f"{path} is damaged. Delete it and try again. It holds none of your work, but "
            "without it `course update` takes more cells for edited, and holds them back."
        ) from None
