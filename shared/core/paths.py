"""Where the course's notebooks and docs are, in a checkout and in an installed wheel."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
STATE_FOLDER = ".course"
"""In a copy of the course, the folder for what the `course` command remembers."""


def course_root() -> Path:
    """The folder that holds notebooks/, solutions/, docs/ and .env.example."""
    bundled = PACKAGE / "_course"
    return bundled if bundled.is_dir() else PACKAGE.parent


def numbered_notebooks(folder: Path) -> list[Path]:
    """The NN_topic.ipynb files of a folder, in order."""
    return sorted(folder.glob("[0-9][0-9]_*.ipynb"))
