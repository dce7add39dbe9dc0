"""Each `course` command as a user runs it, on a small input and on one ten times as large."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from scripts.benchmark.measuring import Figure, medians, ratio
from scripts.notebooks import SOLUTIONS
from shared.classroom.copies.creating import create_copy
from shared.classroom.copies.originals import digests, open_record

FILE_DESCRIPTORS = 256
ROUNDS = 3


class Cost(NamedTuple):
    seconds: float
    memory: int
    """The peak resident size of the command and all its children, if it was watched."""


def course(folder: Path, *arguments: str, watch_memory: bool = False) -> Cost:
    """Run the installed command in a folder, with a cache of that folder's own."""
    limited = ["sh", "-c", f'ulimit -n {FILE_DESCRIPTORS} && exec "$@"', "sh"]
    command = [*limited, Path(sysconfig.get_path("scripts"), "course"), *arguments]
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / ".cache"), "COURSE_OFFLINE": ""}
    start, peak, quiet = time.perf_counter(), 0, subprocess.DEVNULL
    with psutil.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=quiet) as process:
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.05)
        assert process.wait() == 0, f"course {' '.join(arguments)} failed"
    return Cost(time.perf_counter() - start, peak)


def _used_copy(folder: Path, size: int) -> None:
    """A copy in which every cell of every lesson is out of date, and has stored output."""
    create_copy(folder)
    (folder / ".env").write_text("".join(f"OTHER_{n}=1\n" for n in range(20 * size)), "utf-8")
    with open_record(folder) as record:
        for path in folder.glob("notebooks/*.ipynb"):
            notebook = json.loads(path.read_bytes())
            for cell in notebook["cells"]:
                cell["source"].append("\n# older")
            record.delivered[f"notebooks/{path.name}"] = [digests(notebook)]
            output = {"output_type": "stream", "name": "stdout", "text": ["x" * 79 + "\n"] * 100}
            mine = {"cell_type": "code", "metadata": {}, "source": "mine", "outputs": [output]}
            notebook["cells"] += [mine | {"id": f"mine-{n}"} for n in range(10 * size)]
            path.write_text(json.dumps(notebook), encoding="utf-8")


def _median_seconds(prepare: Callable[[Path], object], *arguments: str) -> float:
    def once() -> float:
        with tempfile.TemporaryDirectory() as name:
            prepare(Path(name))
            return course(Path(name), *arguments).seconds

    return median(once() for _ in range(ROUNDS))


def quick_commands() -> Iterator[Figure]:
    imports = [sys.executable, "-c", "import langchain.agents, langchain_openai"]
    (baseline,) = medians(partial(subprocess.run, imports, check=True), rounds=ROUNDS)
    fresh = _median_seconds(lambda _: None, "start", "--copy-only")
    yield ratio("`start`, a new copy / importing LangChain", fresh, baseline, 0.5)
    for command, target in [
        ("start --copy-only", 0.5),
        ("update", 0.5),
        ("doctor", 2),
        ("model", 0.5),
        ("model offline", 0.5),
        ("new project", 0.5),
        ("handout handout", 0.5),
    ]:
        small, large = (
            _median_seconds(partial(_used_copy, size=size), *command.split()) for size in (1, 10)
        )
        name = command.removesuffix(" project").removesuffix(" handout").partition(" --")[0]
        yield ratio(f"`{name}` / importing LangChain", small, baseline, target)
        yield ratio(f"`{name}`, large copy / small", large, small, 3)


def progress() -> Iterator[Figure]:
    costs = []
    for solved in (SOLUTIONS[:2], SOLUTIONS):
        with tempfile.TemporaryDirectory() as name:
            create_copy(folder := Path(name))
            for path in solved:
                shutil.copy(path, folder / "notebooks/exercises")
            costs.append([course(folder, "progress").seconds for _ in range(2)])
    (two, _), (first, again) = costs
    yield ratio(f"`progress`, {len(SOLUTIONS)} lessons solved / 2", first, two, 10, "s")
    yield ratio("`progress` again, with nothing changed / the first", again, first, 0.1, "s")
