"""Finding the student's own copy of the course."""

from pathlib import Path

from shared.classroom.errors import CommandError

DEFAULT_NAME = "my-course"
FIRST_LESSON = "notebooks/00_start_here.ipynb"
EXERCISES = Path("notebooks", "exercises")


def copy_around(start: Path) -> Path | None:
    """The copy that contains this folder."""
    for folder in (start, *start.parents):
        is_repository = (folder / "shared").is_dir()
        if (folder / FIRST_LESSON).is_file() and not is_repository:
            return folder
    return None


def default_copy() -> Path:
    """The copy that contains the current folder, or else `my-course`, which may not exist yet."""
    return copy_around(Path.cwd()) or Path.cwd() / DEFAULT_NAME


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
