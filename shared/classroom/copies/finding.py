"""Finding and creating the student's own copy of the course."""

import json
from collections.abc import Iterator
from pathlib import Path

from shared.classroom.errors import CommandError
from shared.core.paths import course_root, numbered_notebooks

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


def create_copy(copy: Path, *, solutions: bool = True, demos: bool = False) -> list[Path]:
    """Add the files that the copy does not have yet, and return them. No file is replaced."""
    added = []
    try:
        for name, content in _course_files(solutions, demos):
            path = copy / name
            if not (path.is_symlink() or path.exists()):
                _write_new_file(path, content)
                added.append(path)
    except OSError as error:
        raise CommandError(
            f"Cannot write {error.filename or copy}: {error.strerror}. "
            "Name a folder that you can write to: course start DIR"
        ) from None
    return added


def _course_files(solutions: bool, demos: bool) -> Iterator[tuple[Path, bytes]]:
    """The relative path and the content of each file that belongs in a copy."""
    root = course_root()
    for lesson in numbered_notebooks(root / "notebooks"):
        yield lesson.relative_to(root), _without_outputs(lesson)
        if demos:
            yield Path("demos", lesson.name), _without_outputs(lesson, only_demo=True)
    for source in [
        *numbered_notebooks(root / EXERCISES),
        *(numbered_notebooks(root / "solutions") if solutions else []),
        *root.glob("docs/*.md"),
        *root.glob("docs/images/*.png"),
        root / ".env.example",
    ]:
        yield source.relative_to(root), source.read_bytes()


def _without_outputs(lesson: Path, *, only_demo: bool = False) -> bytes:
    """Clear a lesson's outputs, because they show the answers to its "Predict" questions."""
    # This uses json, because importing nbformat would slow down every command.
    notebook = json.loads(lesson.read_bytes())
    if only_demo:
        title, *cells = notebook["cells"]
        title["source"] = title["source"][:1]
        demo = [cell for cell in cells if "demo" in cell["metadata"].get("tags", [])]
        notebook["cells"] = [title, *demo]
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return f"{json.dumps(notebook, indent=1, ensure_ascii=False)}\n".encode()


def _write_new_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        # A half-written file would never be repaired, because existing files are not replaced.
        path.unlink()
        raise
