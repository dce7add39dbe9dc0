"""The student's own copy of the course."""

import json
from collections.abc import Iterator
from pathlib import Path

from shared.material import course_root, numbered_notebooks

DEFAULT_NAME = "my-course"
FIRST_LESSON = "notebooks/00_start_here.ipynb"


def default_copy() -> Path:
    """The working copy that one stands in, or else `my-course` here, which may not exist yet."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / FIRST_LESSON).is_file() and not (folder / "shared").is_dir():
            return folder
    return here / DEFAULT_NAME


def lay(target: Path, *, solutions: bool = True) -> list[Path]:
    """Add the files that the copy lacks, and return them. No existing file is touched."""
    root, added = course_root(), []
    for source in _sources(root, solutions):
        path = target / source.relative_to(root)
        if path.is_symlink() or path.exists():
            continue
        is_lesson = source.parent == root / "notebooks"
        content = _without_outputs(source) if is_lesson else source.read_bytes()
        path.parent.mkdir(parents=True, exist_ok=True)
        _create(path, content)
        added.append(path)
    return added


def _sources(root: Path, solutions: bool) -> Iterator[Path]:
    for folder in ["notebooks", "notebooks/exercises", *(["solutions"] if solutions else [])]:
        yield from numbered_notebooks(root / folder)
    yield from sorted(root.glob("docs/*.md"))
    yield from sorted(root.glob("docs/images/*.png"))
    yield root / ".env.example"


def _without_outputs(lesson: Path) -> bytes:
    """A stored output would give away the answer to each "Predict"."""
    notebook = json.loads(lesson.read_bytes())  # importing nbformat would slow every command
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return f"{json.dumps(notebook, indent=1, ensure_ascii=False)}\n".encode()


def _create(path: Path, content: bytes) -> None:
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        # Half a file would never be repaired, since existing files are left alone.
        path.unlink()
        raise
