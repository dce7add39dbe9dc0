"""Reading an exercise notebook that may be renamed, edited or damaged."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from shared.classroom.copies.material import fingerprint, language_in
from shared.classroom.copies.originals import cell_digest, first_release
from shared.classroom.grading.notes import Note
from shared.classroom.grading.syntax_errors import with_ascii_punctuation
from shared.core.paths import course_root
from shared.core.schema import Json
from shared.exercises.titles import exercise_titles
from shared.translation.interface import N_

MAX_FILE_MEGABYTES = 200
TOO_LARGE = Note(
    N_("{name} is too large (over {limit} MB); clear its outputs"), limit=MAX_FILE_MEGABYTES
)
# Browsers and mail programs sometimes add a second suffix.
NOTEBOOK_SUFFIXES = (".ipynb", ".ipynb.txt", ".ipynb.json")
# A task's heading is followed by its difficulty in italics. That tells it from a heading that is
# only a date, such as "# 10.1".
_TASK = re.compile(r"^#+ +(\d\d\.\d+) .*\s+\*[^*\n]+\*\s*$", re.MULTILINE)
_CHECK = re.compile(r"""^[^#\n]*?\bcheck\(\s*(?:exercise_id\s*=\s*)?["'](\d\d\.\d+)["']""", re.M)


class UnreadableNotebook(Exception):
    """A notebook cannot be read. The argument is a Note, with {name} for the file."""


def cannot_read(error: OSError) -> Note:
    return Note(N_("{name} cannot be read ({reason})"), reason=Note(str(error.strerror)))


@dataclass(frozen=True)
class Cell:
    number: int
    """The position in the notebook, counted from 1 and including Markdown cells."""
    checks: frozenset[str]
    """The ids of the exercises that this cell checks."""


@dataclass(frozen=True)
class Notebook:
    """What marking needs. The code is not kept, so that a large class needs little memory."""

    path: Path
    code: tuple[Cell, ...]
    code_digest: str
    lessons: frozenset[str]
    main_lessons: frozenset[str]
    """Like `lessons`, but without a lesson that has only a stray check in this notebook."""
    untouched: bool
    """Whether the cells are still the same as when the notebook was generated."""
    has_solutions: bool
    language: str


def code_digest(sources: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(list(sources)).encode()).hexdigest()


def read_code(path: Path) -> list[str]:
    return list(_code(json.loads(path.read_bytes())).values())


def read_notebook(path: Path) -> Notebook:
    try:
        if path.stat().st_size > MAX_FILE_MEGABYTES * 2**20:
            raise UnreadableNotebook(TOO_LARGE)
        # nbformat is not used, because it would validate and convert outputs that grading ignores.
        return _parse(path, json.loads(path.read_bytes()))
    except OSError as error:
        raise UnreadableNotebook(cannot_read(error)) from None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise UnreadableNotebook(
            Note(N_("{name} is corrupt: it is not a readable notebook"))
        ) from None


def _code(document: Json) -> dict[int, str]:
    return {
        number: source.encode("utf-8", "replace").decode()
        for number, cell in enumerate(document["cells"], 1)
        if cell["cell_type"] == "code" and (source := "".join(cell["source"])).strip()
    }


def _parse(path: Path, document: Json) -> Notebook:
    cells = [(cell["cell_type"], "".join(cell["source"])) for cell in document["cells"]]
    sources = _code(document)
    # Convert full-width brackets and quotes, so that a check that was typed with them is reported
    # as broken, and not as missing.
    code = tuple(
        Cell(number, frozenset(_CHECK.findall(with_ascii_punctuation(text))))
        for number, text in sources.items()
    )
    tasks = _lessons(i for kind, text in cells if kind == "markdown" for i in _TASK.findall(text))
    checked = _lessons(exercise_id for cell in code for exercise_id in cell.checks)
    tags = [tag for cell in document["cells"] for tag in cell.get("metadata", {}).get("tags", [])]
    generated = document.get("metadata", {}).get("course", {}).get("generated")
    held = set(map(cell_digest, document["cells"]))
    published = [each for lesson in tasks | checked for each in _published(lesson)]
    return Notebook(
        path,
        code,
        code_digest(sources.values()),
        lessons=tasks | checked,
        main_lessons=tasks or checked,
        untouched=generated == fingerprint(document),
        has_solutions="solution" in tags or any(len(held & p) * 2 > len(p) for p in published),
        language=language_in(document),
    )


def _lessons(exercise_ids: Iterable[str]) -> frozenset[str]:
    return frozenset(each[:2] for each in exercise_ids if each in exercise_titles(each[:2]))


@cache
def _published(lesson: str) -> list[set[str]]:
    """For each release, the digests of the cells that only this lesson's solutions have."""

    def current(folder: str) -> set[str]:
        paths = course_root().glob(f"{folder}/{lesson}_*.ipynb")
        cells = [cell for path in paths for cell in json.loads(path.read_bytes())["cells"]]
        return {cell_digest(cell) for cell in cells if cell["cell_type"] == "code"}

    def first(folder: str) -> set[str]:
        files = [v for name, v in first_release().items() if name.startswith(f"{folder}/{lesson}_")]
        return {digest for cells in files for digest in cells.values()}

    return [cells("solutions") - cells("notebooks/exercises") for cells in (current, first)]
