"""Grading submissions: running each notebook that is not cached, and choosing the marks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from shared.classroom.errors import CommandError
from shared.classroom.grading.cache import cached_run, save_run
from shared.classroom.grading.marking import Mark, NotebookRun, mark_run
from shared.classroom.grading.notebooks import Notebook, code_digest, read_code
from shared.classroom.grading.notes import Note, joined
from shared.classroom.grading.platforms import Student
from shared.classroom.grading.submissions import Candidate, Submission
from shared.classroom.grading.syllabus import Syllabus
from shared.translation.catalogs import ENGLISH
from shared.translation.interface import N_, _

Marks = dict[str, Mark]

_UNTOUCHED = Mark("not_started", Note(N_("the notebook is untouched")))
_MISSING = Mark("problem", Note(N_("the notebook is missing")))


@dataclass(frozen=True)
class Grades:
    student: Student
    marks: Marks
    notes: list[Note]
    has_notebook: bool = True
    """Whether any notebook for these lessons could be read."""
    language: str = ENGLISH
    """The language of the student's notebooks."""
    in_doubt: list[str] = field(default_factory=list)
    """The lessons whose marks may be too low because of a problem with this computer."""

    @property
    def total(self) -> int:
        return sum(mark.solved for mark in self.marks.values())


def grade_submissions(
    submissions: Sequence[Submission],
    lessons: Syllabus,
    *,
    timeout: float,
    jobs: int | None = None,
    fresh: bool = False,
    show_bar: bool = False,
) -> list[Grades]:
    """Grade each submission, and allow each cell `timeout` seconds."""
    notebooks = {
        candidate.notebook.code_digest: candidate.notebook
        for lesson in reversed(lessons)  # Late lessons take longest, so they start first.
        for submission in submissions
        for candidate in _attempts(submission, lesson)
        if candidate.notebook
    }
    runs = {} if fresh else {d: run for d in notebooks if (run := cached_run(d, timeout))}

    def keep(digest: str, run: NotebookRun) -> None:
        runs[digest] = run
        save_run(digest, timeout, run)

    to_run = {digest: each for digest, each in notebooks.items() if digest not in runs}
    if to_run:
        from shared.classroom.grading.running import run_all

        work = [(partial(_same_code, each), partial(keep, d)) for d, each in to_run.items()]
        run_all(work, timeout, jobs, show_bar)
    return [_collect_grades(submission, lessons, runs) for submission in submissions]


def _attempts(submission: Submission, lesson: str) -> list[Candidate]:
    return [each for each in submission.candidates.get(lesson, []) if not each.untouched]


def _same_code(notebook: Notebook) -> list[str]:
    try:
        sources = read_code(notebook.path)
    except (OSError, ValueError):
        sources = []
    if code_digest(sources) != notebook.code_digest:
        raise CommandError(
            _("{path} was changed just now. Run the command again.", path=notebook.path)
        )
    return sources


def _marks(candidate: Candidate, ids: Sequence[str], runs: dict[str, NotebookRun]) -> Marks:
    if candidate.notebook is None:
        return dict.fromkeys(ids, Mark("problem", candidate.problem))
    return mark_run(runs[candidate.notebook.code_digest], candidate.notebook.code, ids)


def _collect_grades(
    submission: Submission, lessons: Syllabus, runs: dict[str, NotebookRun]
) -> Grades:
    found = [each for lesson in lessons for each in submission.candidates.get(lesson, [])]
    languages = [each.notebook.language for each in found if each.notebook]
    language = max(languages, key=languages.count, default=ENGLISH)
    grades = Grades(submission.student, {}, list(submission.notes), bool(languages), language)
    for lesson, ids in lessons.items():
        marks = {each: _marks(each, list(ids), runs) for each in _attempts(submission, lesson)}
        scores = {each: sum(mark.solved for mark in marks[each].values()) for each in marks}
        if scores:
            best = max(scores, key=lambda each: (scores[each], not each.problem))
            grades.marks.update(marks[best])
            grades.notes.extend(_notes(lesson, submission.candidates[lesson], scores, best))
            tried = [runs[each.notebook.code_digest] for each in scores if each.notebook]
            if scores[best] < len(ids) and not all(run.is_repeatable for run in tried):
                grades.notes.append(
                    Note(
                        N_(
                            "lesson {lesson} met a time limit, a crash or a lack of resources; if "
                            "the computer was the cause, run the command again to correct the "
                            "marks"
                        ),
                        lesson=lesson,
                    )
                )
                grades.in_doubt.append(lesson)
        elif lesson in submission.candidates:
            grades.marks.update(dict.fromkeys(ids, _UNTOUCHED))
        else:
            grades.marks.update(dict.fromkeys(ids, _MISSING))
    return grades


def note_other_lessons(grades: Grades, submission: Submission, lessons: Syllabus) -> None:
    if others := sorted(submission.worked - lessons.keys()):
        grades.notes.append(
            Note(
                N_("the work on lesson {lessons} was not asked for, or run"),
                lessons=", ".join(others),
            )
        )


def _notes(
    lesson: str, candidates: Sequence[Candidate], scores: dict[Candidate, int], best: Candidate
) -> Iterator[Note]:
    """Say which notebook counts if there are several, and whether it has copied solutions."""
    untouched = [c.name for c in candidates if c.untouched and "package/notebooks" not in c.name]
    if len(scores) > 1:
        solved = N_("{name} ({score} solved)")
        listed = [Note(solved, name=c.problem or c.name, score=n) for c, n in scores.items()]
        yield Note(
            N_("{count} candidates for lesson {lesson}: {listed}; {best} counts"),
            count=len(scores),
            lesson=lesson,
            listed=joined(listed, N_("{first}, {second}")),
            best=best.name,
        )
    elif untouched:
        yield Note(
            N_("{count} candidates for lesson {lesson}: {best} counts, not the untouched {others}"),
            count=len(untouched) + 1,
            lesson=lesson,
            best=best.name,
            others=", ".join(untouched),
        )
    if best.notebook and best.notebook.has_solutions:
        yield Note(N_("{name} holds cells from the published solutions"), name=best.name)
