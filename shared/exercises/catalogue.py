"""Declaring exercises, and finding them by id."""

import importlib
import pkgutil
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from shared.exercises import checks
from shared.exercises.criteria import Criterion
from shared.exercises.kinds import Kind

Judge = Callable[[Any], Iterable[Criterion]]


@dataclass(frozen=True)
class Exercise:
    id: str
    title: str
    kind: Kind
    hints: tuple[str, str]
    judge: Judge


def exercise(
    exercise_id: str, title: str, kind: Kind, *, hints: tuple[str, str]
) -> Callable[[Judge], Exercise]:
    """Declare an exercise on a function that takes the answer and yields criteria."""
    return lambda judge: Exercise(exercise_id, title, kind, hints, judge)


def lessons() -> list[str]:
    """The numbers of the lessons that have checks. Imports none of them."""
    names = (module.name for module in pkgutil.iter_modules(checks.__path__))
    return sorted(name[-2:] for name in names if re.fullmatch(r"lesson\d\d", name))


def exercises_of(lesson: str) -> dict[str, Exercise]:
    module = importlib.import_module(f"{checks.__name__}.lesson{lesson}")
    found = (item for item in vars(module).values() if isinstance(item, Exercise))
    return {item.id: item for item in found}


def find(exercise_id: object) -> Exercise:
    wanted = exercise_id.strip() if isinstance(exercise_id, str) else ""
    lesson = wanted.partition(".")[0]
    if lesson in lessons() and wanted in exercises_of(lesson):
        return exercises_of(lesson)[wanted]
    valid: list[str] = []
    for each in lessons():
        with suppress(Exception):  # one broken module must not hide the other lessons' ids
            valid += exercises_of(each)
    named = repr(exercise_id) if isinstance(exercise_id, str | float | int) else "of that kind"
    raise ValueError(
        f"There is no exercise {named}. The id comes first, in quotes, and is one of: "
        + ", ".join(valid)
    )
