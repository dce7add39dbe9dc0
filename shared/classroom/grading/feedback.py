"""A text file for each student, with the criteria that they missed."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from textwrap import indent

from shared.classroom.grading.engine import Grades
from shared.classroom.grading.syllabus import Syllabus
from shared.core.text import visible
from shared.translation.messages import messages_for

FOLDER_ENDING = "-feedback"


def write_feedback(
    class_grades: Sequence[Grades], lessons: Syllabus, folder: Path, *, overwrite: bool
) -> Path:
    """Return the folder that was used. Without `overwrite`, that is always a new one."""
    if not overwrite:
        names = (f"{folder.name}-{n}" if n > 1 else folder.name for n in count(1))
        folder = next(path for path in map(folder.with_name, names) if not path.exists())
    folder.mkdir(exist_ok=True)
    for earlier in folder.glob("*.txt"):
        earlier.unlink()
    taken: set[str] = set()
    for grades in class_grades:
        name = _file_name(grades)
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        text = visible("\n".join(_lines(grades, lessons)))
        (folder / f"{name}.txt").write_text(f"{text}\n", encoding="utf-8")
    return folder


def _file_name(grades: Grades) -> str:
    name, number = grades.student.name[:50], grades.student.id[:20]
    safe = re.sub(r"[^\w-]+", "_", name if number in name else f"{name}_{number}")
    # Windows keeps these names for devices.
    return f"{safe}_" if re.fullmatch(r"(?i)|con|prn|aux|nul|(com|lpt)\d", safe) else safe


def _lines(grades: Grades, lessons: Syllabus) -> Iterator[str]:
    say = messages_for(grades.language)
    yield grades.student.name
    yield say(f"Solved {grades.total} of {len(grades.marks)}.")
    for lesson, exercises in lessons.items():
        say = messages_for(grades.language, lesson)
        for exercise_id, title in exercises.items():
            mark = grades.marks[exercise_id]
            yield f"\n{exercise_id} {say(title)}: {say('solved' if mark.solved else 'not yet')}"
            if mark.status in ("problem", "not started"):
                yield "  " + say(mark.reason or "the notebook is untouched", may_quote=True)
            yield from (indent(miss.as_text(say), "  ") for miss in mark.misses)
    yield from ("\n" + say(f"Note: {note}") for note in grades.notes)
