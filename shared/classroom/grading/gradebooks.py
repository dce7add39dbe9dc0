"""Filling the marks into a copy of Canvas's gradebook export or Moodle's grading worksheet."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from shared.classroom.errors import CommandError
from shared.classroom.grading.engine import Grades
from shared.classroom.grading.platforms import Student

_PARTICIPANT = re.compile(r"\D+?(\d+)")
_ASSIGNMENT = re.compile(r".*\(\d+\)")
_BOM = "\ufeff"


@dataclass
class Gradebook:
    platform: str
    rows: list[list[str]]
    column: int
    """The one to fill in."""
    start: str
    delimiter: str
    line_end: str

    @cached_property
    def _columns(self) -> dict[str, int]:
        return _by_heading(self.rows[0])

    def _has(self, heading: str) -> bool:
        return heading.casefold() in self._columns

    def cell(self, row: Sequence[str], heading: str) -> str:
        index = self._columns.get(heading.casefold())
        return row[index].strip() if index is not None and index < len(row) else ""

    def rows_of(self, student: Student) -> list[list[str]]:
        rows = self.rows[1:]
        if self.platform == "canvas":
            return [row for row in rows if self.cell(row, "ID") == student.id]
        # A group's download has the group's id, which may equal some other participant's.
        if members := [row for row in rows if self.cell(row, "Group") == student.name]:
            return members
        own = [row for row in rows if _participant(row) == student.id and self._is(student, row)]
        if own or self._has("Identifier"):
            return own
        # In another language, the group is in some column after the name.
        return [row for row in rows if student.name in row[2 : self.column]]

    def _is(self, student: Student, row: Sequence[str]) -> bool:
        if self._has("Full name"):
            names = [self.cell(row, "Full name")]
        elif self._has("Identifier"):
            return True
        else:  # The headings are in another language, so any cell may be the name.
            names = [*row[1:], row[0].rstrip("0123456789 ")]
        # Moodle 3 puts a group's name in front.
        return any(_letters(n) and _letters(student.name).endswith(_letters(n)) for n in names)

    def maximum(self, row: Sequence[str]) -> float:
        """The points that the assignment is out of, or 0 if the file does not say."""
        if self.platform == "canvas":
            points = [r for r in self.rows[1:4] if r and "points possible" in r[0].lower()]
            text = "".join(points[0][self.column : self.column + 1]) if points else ""
        elif self._has("Identifier"):
            text = self.cell(row, "Maximum Grade")
        else:
            text = "".join(row[self.column + 1 : self.column + 2])
        number = re.sub(r"\s|[.,](?=\d{3}\b)", "", text).replace(",", ".")
        if self.cell(row, "Scale") or not re.fullmatch(r"(\d+(\.\d\d?)?)?", number):
            raise CommandError(
                f"The gradebook's {self.rows[0][self.column]!r} is not marked in points, so it "
                "cannot be filled in. Leave out --gradebook, and use the totals in the CSV."
            )
        return float(number or 0)


def _by_heading(headings: Sequence[str]) -> dict[str, int]:
    folded = [each.strip().casefold() for each in headings]
    return {each: folded.index(each) for each in folded}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def _participant(row: Sequence[str]) -> str | None:
    found = _PARTICIPANT.fullmatch(row[0].strip()) if row else None
    return found[1] if found else None


def read_gradebook(
    path: Path, layout: str, students: Sequence[Student], column: str | None
) -> Gradebook:
    """Everything that can be wrong with the file is found here, before grading starts."""
    if layout not in ("canvas", "moodle"):
        raise CommandError("--gradebook needs a download from Canvas or Moodle, with their ids.")
    try:
        text = path.read_bytes().decode()
        first_line = text.partition("\n")[0]
        delimiter = max(",;\t", key=first_line.count)
        lines = io.StringIO(text.removeprefix(_BOM), newline="")
        rows = list(csv.reader(lines, delimiter=delimiter))
    except (UnicodeDecodeError, csv.Error):
        raise CommandError(
            f"{path} is not a UTF-8 CSV file. Export it again, and do not save it from Excel."
        ) from None
    is_canvas = bool(rows) and "id" in _by_heading(rows[0])
    if not (is_canvas if layout == "canvas" else any(map(_participant, rows[1:]))):
        needs = {
            "canvas": "Canvas's gradebook export: its first line has no column ID",
            "moodle": "Moodle's grading worksheet: no line starts like Participant 812",
        }
        raise CommandError(f"{path} is not {needs[layout]}.")
    book = Gradebook(
        layout,
        rows,
        _column(rows[0], layout, column),
        _BOM if text.startswith(_BOM) else "",
        delimiter,
        "\r\n" if first_line.endswith("\r") else "\n",
    )
    if not any(map(book.rows_of, students)):
        raise CommandError(
            f"No student of the download is in {path}. Is it for another course or assignment?"
            + " Anonymous hand-ins have no ids to match." * (layout == "canvas")
        )
    owners: dict[int, Student] = {}
    for student in students:
        for row in book.rows_of(student):
            book.maximum(row)
            if (other := owners.setdefault(id(row), student)) != student:
                raise CommandError(
                    f"The gradebook is ambiguous: its line for {row[0]!r} fits both "
                    f"{other.name!r} ({other.id}) and {student.name!r} ({student.id})."
                )
    return book


def _column(headings: Sequence[str], layout: str, asked: str | None) -> int:
    names = {index: heading.strip() for index, heading in enumerate(headings)}
    if layout == "canvas":
        names = {index: name for index, name in names.items() if _ASSIGNMENT.fullmatch(name)}
    wanted = (asked or ("Grade" if layout == "moodle" else "")).strip().casefold()
    found = [
        index
        for index, name in names.items()
        if wanted in ("", name.casefold(), re.sub(r" \(\d+\)$", "", name.casefold()))
    ]
    if len(found) != 1:
        listed = ", ".join(map(repr, names.values())) or "none; make the assignment first"
        raise CommandError(f"Say which column takes the marks, with --column. There are: {listed}")
    return found[0]


def fill_gradebook(book: Gradebook, class_grades: Sequence[Grades]) -> tuple[bytes, list[str]]:
    """The new file, and what the instructor should know about it. No other cell changes."""
    filled, remarks = 0, []
    for grades in class_grades:
        rows, who = book.rows_of(grades.student), f"{grades.student.name} ({grades.student.id})"
        if not rows:
            remarks.append(f"{who} is not in the gradebook.")
        elif not grades.has_notebook:
            remarks.append(f"{who} has no readable notebook, so that mark was left as it was.")
            continue
        for row in rows:
            out_of = book.maximum(row) or len(grades.marks)
            points = f"{round(grades.total / len(grades.marks) * out_of, 2):g}"
            row += [""] * (book.column + 1 - len(row))
            # An export with semicolons is from a place that writes a decimal comma.
            row[book.column] = points.replace(".", ",") if book.delimiter == ";" else points
            filled += 1
            if out_of != len(grades.marks):
                remarks.append(f"{len(grades.marks)} exercises were scaled to {out_of:g} points.")
    text = io.StringIO()
    csv.writer(text, delimiter=book.delimiter, lineterminator=book.line_end).writerows(book.rows)
    summary = f"Filled in {filled} marks under {book.rows[0][book.column]!r}."
    return f"{book.start}{text.getvalue()}".encode(), [summary, *dict.fromkeys(remarks)]
