"""Finding the student's own copy of the course."""

from pathlib import Path

from shared.classroom.errors import CommandError
from shared.core.paths import course_root

DEFAULT_NAME = "my-course"
HANDOUT_PACKAGE = "package"
FIRST_LESSON = "notebooks/00_start_here.ipynb"
EXERCISES = Path("notebooks", "exercises")


def is_repository(folder: Path) -> bool:
    return (folder / "shared" / "__init__.py").is_file()


def copy_around(start: Path) -> Path | None:
    """The copy that contains this folder."""
    for folder in (start, *start.parents):
        if (folder / FIRST_LESSON).is_file() and not is_repository(folder):
            return folder
    return None


def default_copy() -> Path:
    """The copy that contains the current folder, or else `my-course`, which may not exist yet."""
    here, root = Path.cwd(), course_root()
    # A student who is in the wrong folder must not get a second, blank copy.
    known = [here / DEFAULT_NAME]
    known += [root / DEFAULT_NAME] * here.is_relative_to(root)
    known += [root.parent] * (root.name == HANDOUT_PACKAGE)
    return copy_around(here) or next(filter(has_exercises, known), known[0])


def notebooks_folder(given: Path | None) -> Path:
    """Where a student's lessons run, which is where the search for `.env` must start."""
    copy = find_copy(given) if given else default_copy()
    return next((each for each in (copy / "notebooks", copy) if each.is_dir()), Path.cwd())


def has_exercises(folder: Path) -> bool:
    return (folder / EXERCISES).is_dir()


def find_copy(given: Path | None) -> Path:
    """An existing copy: the one that the user named, or else the default one."""
    if given is None:
        here = Path.cwd()
        # A student who never ran `course start` works in the repository itself.
        places = [default_copy(), here, *here.parents]
    else:
        here = given.resolve()
        # The user may have named the copy's notebooks folder or its exercises folder.
        above = [p for p in here.parents if here in (p / "notebooks", p / EXERCISES)]
        places = [here, here / DEFAULT_NAME, *above]
    for place in places:
        if has_exercises(place):
            return place
    raise CommandError(
        f"There is no copy of the course in {here}: it would hold notebooks/exercises. "
        "Name its folder, as in `course progress my-course`, or make one with `course start`."
    )
