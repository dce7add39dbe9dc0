"""The CSV of grades, written so that Excel does not treat a name as a formula or a date."""

import csv
import io
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from shared.classroom.errors import CommandError
from shared.classroom.grading.engine import Grades
from shared.classroom.grading.output_files import write_output
from shared.translation.interface import _

_DATE_OR_BOOLEAN = re.compile(
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\s,./-]*\d[\d\s,./-]*|true|false",
    re.IGNORECASE,
)


def as_text(name: str) -> str:
    """Put an apostrophe before what a spreadsheet could take for a formula, number or date."""
    is_safe = name[:1].isalpha() and not _DATE_OR_BOOLEAN.fullmatch(name.strip())
    return name if is_safe else f"'{name}"


def to_csv(class_grades: Sequence[Grades]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    ids = list(class_grades[0].marks)
    more = ["id", "late"] if any(grades.student.id for grades in class_grades) else []
    # Without the "ex", Excel would show 03.1 as the number 3.1.
    # In English: programs read these column names.
    writer.writerow(
        [
            "student",
            *(f"ex {exercise_id}" for exercise_id in ids),
            "total",
            *more,
        ]
    )
    for grades in class_grades:
        student, marks = grades.student, [int(grades.marks[each].solved) for each in ids]
        # Excel leaves a short whole number as it is, unless it starts with 0.
        number = (
            student.id if re.fullmatch(r"|[1-9][0-9]{0,10}", student.id) else as_text(student.id)
        )
        values = [number, int(student.late)] if more else []
        writer.writerow([as_text(student.name), *marks, grades.total, *values])
    # Without the byte order mark, Excel reads the file in the system's legacy encoding.
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def check_destination(path: Path, inputs: Sequence[Path], *, overwrite: bool) -> None:
    """Check before grading that the CSV can be saved there. No file is changed or left behind."""
    # The CSV may be saved in the class's folder, but not in a student's folder inside it.
    here = path.resolve()
    inside = any(each.resolve() in (here, *here.parents[1:]) for each in inputs)
    if (inside and not path.is_dir()) or path.suffix.lower() in (".ipynb", ".zip"):
        raise CommandError(
            _(
                "{path} could be part of a submission, or the gradebook. Choose another --out.",
                path=path,
            )
        )
    try:
        existed = path.exists()
        if existed and not path.is_file():
            raise CommandError(
                _("{path} is a folder or a device. Give --out a file name.", path=path)
            )
        if existed and not overwrite:
            raise CommandError(
                _("{path} exists. Choose another --out, or add --overwrite.", path=path)
            )
        path.open("ab" if existed else "xb").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise CommandError(
            _(
                "Cannot write {path}: {strerror}. Check that its folder exists and that it is not "
                "open in Excel, or change --out.",
                path=path,
                strerror=_(str(error.strerror)),
            )
        ) from None


def save_csv(content: bytes, path: Path, *, overwrite: bool) -> list[str]:
    """Write the file. If that fails, write a temporary file, so that the grades are not lost."""
    try:
        return write_output(path, content, overwrite=overwrite)
    except OSError as error:
        handle, backup_path = tempfile.mkstemp(prefix="grades-", suffix=".csv")
        with os.fdopen(handle, "wb") as backup:
            backup.write(content)
        raise CommandError(
            _(
                "Cannot write {path}: {strerror}. The grades are in {backup_path} instead.",
                path=path,
                strerror=_(str(error.strerror)),
                backup_path=backup_path,
            )
        ) from None
