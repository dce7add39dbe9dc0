"""The two functions that students call."""

from shared.exercises.catalogue import Exercise, find
from shared.exercises.criteria import Criterion, criterion
from shared.exercises.guard import explain, offline
from shared.exercises.kinds import WrongKind
from shared.exercises.results import Hint, Result

UNREADABLE = "The check can run the answer to the end"

latest: dict[str, Result] = {}
"""The last verdict on each exercise in this process, which is what grading reads."""


def check(exercise_id: str, answer: object = None) -> Result:
    """Judge an answer on the offline model: `check("03.2", my_tool)`.

    A notebook shows the verdict at once. The result has `.passed`.
    """
    exercise = find(exercise_id)
    with offline():
        criteria = tuple(_judge(exercise, answer))
    result = latest[exercise.id] = Result(exercise.id, exercise.title, criteria)
    result.announce()
    return result


def _judge(exercise: Exercise, answer: object) -> list[Criterion]:
    criteria = []
    try:
        for each in exercise.judge(exercise.kind(answer)):
            criteria.append(each)
    except WrongKind as wrong:
        text = "The answer is of the kind that the task asks for"
        criteria.append(
            criterion(text, False, expected=wrong.expected, got=wrong.got, advice=wrong.advice)
        )
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # the answer raised, or has a shape that the check cannot read
        criteria.append(
            criterion(
                UNREADABLE,
                False,
                expected="the names, arguments and result that the task describes",
                got=explain(error),
                advice="Call your answer yourself in a new cell, and compare it with the task.",
            )
        )
    return criteria


def hint(exercise_id: str, level: int = 1) -> Hint:
    """Show a nudge: `hint("03.2")`. Level 2 is more specific. Neither is the answer."""
    exercise = find(exercise_id)
    if level not in (1, 2):
        raise ValueError(f"There is no hint level {level!r}. The levels are 1 and 2.")
    shown = Hint(exercise.id, int(level), exercise.hints[int(level) - 1])
    shown.announce()
    return shown
