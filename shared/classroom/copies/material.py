"""The files that belong in a copy of the course, as this release has them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shared.classroom.copies.demos import demo_of
from shared.classroom.copies.finding import EXERCISES
from shared.core.paths import course_root, numbered_notebooks
from shared.core.schema import Json

MAINTAINERS_PAGES = ("architecture", "benchmark", "writing-exercises", "writing-lessons")

Content = Json | bytes
"""A notebook, or any other file. nbformat is not used, since it would slow down every command."""


@dataclass(frozen=True)
class Edition:
    """What a copy was asked to hold."""

    solutions: bool = True
    demos: bool = False


def course_files(edition: Edition) -> Iterator[tuple[str, Content]]:
    """The relative path and the content of each file."""
    root = course_root()
    for path in numbered_notebooks(root / "notebooks"):
        lesson = _without_outputs(json.loads(path.read_bytes()))
        yield f"notebooks/{path.name}", lesson
        if edition.demos:
            yield f"demos/demo_{path.name}", demo_of(lesson)
    for folder in [EXERCISES, Path("solutions")] if edition.solutions else [EXERCISES]:
        for path in numbered_notebooks(root / folder):
            yield path.relative_to(root).as_posix(), json.loads(path.read_bytes())
    pages = [page for page in root.glob("docs/*.md") if page.stem not in MAINTAINERS_PAGES]
    for path in sorted([*pages, *root.glob("docs/images/*.png"), root / ".env.example"]):
        yield path.relative_to(root).as_posix(), path.read_bytes()


def as_bytes(content: Content) -> bytes:
    if isinstance(content, bytes):
        return content
    # A student's output may hold half of a surrogate pair, which only an escape can store.
    return f"{json.dumps(content, indent=1, ensure_ascii=False)}\n".encode(
        errors="backslashreplace"
    )


def _without_outputs(lesson: Json) -> Json:
    """Clear a lesson's outputs, because they show the answers to its "Predict" questions."""
    for cell in lesson["cells"]:
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
    return lesson
