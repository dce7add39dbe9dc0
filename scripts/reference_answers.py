"""Run an exercise notebook's cells in this process, and collect what it hands to `check`."""

import ast
import asyncio
import inspect
import io
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from scripts.notebooks import SOLUTIONS, read


@dataclass(frozen=True)
class Executed:
    names: ModuleType
    """The notebook's variables, as attributes."""
    answers: dict[str, Any]
    """By exercise id. They have not been judged."""


def execute(path: Path) -> Executed:
    # Dataclasses and Pydantic look a class's module up by name.
    module = ModuleType(f"notebook_{path.parent.name}_{path.stem}")
    sys.modules[module.__name__] = module
    answers: dict[str, Any] = {}
    with asyncio.Runner() as runner, redirect_stdout(io.StringIO()):
        for number, cell in enumerate(read(path).cells):
            if cell.cell_type != "code":
                continue
            if "check" in cell.metadata.get("tags", []):
                vars(module)["check"] = answers.__setitem__
            name = f"<{path.name}, cell {number}>"
            code = compile(cell.source, name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(pending := eval(code, vars(module))):
                runner.run(pending)
    return Executed(module, answers)


def reference_answers(*lessons: str) -> dict[str, Any]:
    """The reference answer of each exercise in these lessons (default: all), by id."""
    answers: dict[str, Any] = {}
    for path in SOLUTIONS:
        if not lessons or path.name[:2] in lessons:
            answers |= execute(path).answers
    return answers
