"""`course grade` on a class, compared with running the same notebooks one after another."""

import csv
import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from scripts.benchmark.commands import Cost, course
from scripts.benchmark.measuring import Figure, ratio, seconds
from scripts.notebooks import SOLUTIONS
from shared.classroom.kernel import execute, read
from shared.models.settings import offline_environment

SOLVED = SOLUTIONS[2]
SERIAL_SAMPLE = 10


def class_of_a_hundred() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ten, hundred = _grade(folder / "ten", 10), _grade(folder / "hundred", 100)
        late = _grade(folder / "hundred", 101)
        run = partial(execute, folder=folder, environment=offline_environment())
        sample = sum(seconds(partial(run, read(SOLVED))) for _ in range(SERIAL_SAMPLE))
    serial = sample * 100 / SERIAL_SAMPLE
    yield ratio("`grade`, 100 hand-ins / running them in turn", hundred.seconds, serial, 0.45, "s")
    yield ratio("`grade`, 100 hand-ins / 10", hundred.seconds, ten.seconds, 10, "s")
    yield ratio("`grade`, peak memory for 100 / for 10", hundred.memory, ten.memory, 1.02, "MiB")
    yield ratio(
        "`grade` again, one late hand-in / all 100", late.seconds, hundred.seconds, 0.25, "s"
    )


def _grade(folder: Path, students: int) -> Cost:
    folder.mkdir(exist_ok=True)
    with ZipFile(folder / "submissions.zip", "w", ZIP_DEFLATED) as download:
        for number in range(students):
            notebook = json.loads(SOLVED.read_bytes())
            notebook["cells"].append({"cell_type": "code", "source": f"student = {number}"})
            name = f"student_{4000 + number}_{880000 + number}_{SOLVED.name}"
            download.writestr(name, json.dumps(notebook))
    cost = course(folder, "grade", "submissions.zip", "--overwrite", watch_memory=True)
    rows = list(csv.DictReader((folder / "grades.csv").read_text("utf-8-sig").splitlines()))
    assert [row["total"] for row in rows] == ["4"] * students, "the grading went wrong"
    return cost
