"""The exercises of each lesson, one file for each, and the two functions that students call.

A lesson's file is imported only when it is needed, because some of them import a great deal.
"""

import importlib
import pkgutil
import re
from contextlib import suppress

from shared.core.errors import ExplainedError
from shared.exercises.exercise import Exercise
from shared.exercises.judging import judge
from shared.exercises.results import Hint, Result
from shared.translation.interface import _


class NotFoundError(ExplainedError, ValueError):
    """There is no such exercise or hint."""


def check(exercise_id: str, answer: object = None) -> Result:
    """Judge an answer on the offline model: `check("03.2", my_tool)`.

    A notebook shows the verdict at once. The result has `.passed`.
    """
    result = judge(find_exercise(exercise_id), answer)
    result.announce()
    return result


def hint(exercise_id: str, level: int = 1) -> Hint:
    """Show a hint: `hint("03.2")`. Level 2 is more specific. Neither is the answer."""
    exercise = find_exercise(exercise_id)
    if level not in (1, 2):
        raise NotFoundError(
            _("There is no hint level {level!r}. The levels are 1 and 2.", level=level)
        )
    shown = Hint(exercise.id, int(level), exercise.hints[int(level) - 1])
    shown.announce()
    return shown


def checked_lessons() -> list[str]:
    """The numbers of the lessons that have exercises."""
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name[-2:] for name in names if re.fullmatch(r"lesson\d\d", name))


def exercises_of(lesson: str) -> dict[str, Exercise]:
    module = importlib.import_module(f".lesson{lesson}", __name__)
    return {item.id: item for item in vars(module).values() if isinstance(item, Exercise)}


def find_exercise(exercise_id: object) -> Exercise:
    wanted = exercise_id.strip() if isinstance(exercise_id, str) else ""
    lesson = wanted.partition(".")[0]
    if lesson in checked_lessons() and wanted in exercises_of(lesson):
        return exercises_of(lesson)[wanted]
    valid: list[str] = []
    for each in checked_lessons():
        with suppress(Exception):  # One broken file must not hide the other lessons' ids.
            valid += exercises_of(each)
    named = repr(exercise_id) if isinstance(exercise_id, str | float | int) else "..."
    raise NotFoundError(
        _(
            "There is no exercise {named}. The id comes first, in quotes, and is one of: {ids}",
            named=named,
            ids=", ".join(valid),
        )
    )
