"""Generate notebooks/exercises/ from solutions/: python -m scripts.make_exercises [--check] [NN]"""

import argparse
import copy
import posixpath
import re
import sys
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from shared.classroom.copies.material import fingerprint
from shared.classroom.kernel import read
from shared.core.paths import course_root, numbered_notebooks
from shared.translation.documents import link_targets, map_links

ROOT = course_root()
SOLUTIONS = "solutions"
EXERCISES = "notebooks/exercises"


class GenerationError(Exception):
    """A notebook cannot be generated. The message says why."""


def links(markdown: str) -> list[str]:
    """The files that a text's relative links lead to."""
    return [path for target in link_targets(markdown) if (path := target.partition("#")[0])]


def _move_link(target: str) -> str:
    if re.match(r"\d\d_\w+\.ipynb|#", target):
        return target  # That exercise notebook is in the same folder too.
    from_root = posixpath.normpath(f"{SOLUTIONS}/{target}")
    if from_root.split("/")[0] == SOLUTIONS:
        raise GenerationError(
            f"the link to {target} leads into solutions/, which a student may not have"
        )
    return posixpath.relpath(f"/{from_root}", f"/{EXERCISES}")


def generate(solution: NotebookNode) -> NotebookNode:
    notebook = copy.deepcopy(solution)
    notebook.cells = [
        cell for cell in notebook.cells if "solution" not in cell.metadata.get("tags", [])
    ]
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
        else:
            cell.source = map_links(cell.source, _move_link)
    notebook.metadata.setdefault("course", {})["generated"] = fingerprint(notebook)
    return notebook


def was_edited(path: Path) -> bool:
    """Whether the cells differ from those that this script last wrote there."""
    try:
        notebook = read(path)
        return bool(notebook.metadata.get("course", {}).get("generated") != fingerprint(notebook))
    except Exception:  # A file that cannot be read may hold work, so it must not be replaced.
        return True


def update(source: Path, target: Path, *, check_only: bool) -> bool:
    """Bring one exercise notebook up to date, and return whether it was written."""
    text = nbformat.writes(generate(read(source))) + "\n"
    if target.exists():
        if target.read_text(encoding="utf-8", errors="replace") == text:
            return False
        if was_edited(target):
            raise GenerationError(
                "it has edited or added cells, so it was left alone. Move it away to keep that "
                f"work, or make the change in {SOLUTIONS}/{source.name} and delete it"
            )
    if check_only:
        raise GenerationError("it is missing or out of date. Run: python -m scripts.make_exercises")
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text, encoding="utf-8", newline="\n")
    return True


def main(argv: list[str] | None = None, root: Path = ROOT) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a notebook is out of date"
    )
    parser.add_argument("lessons", nargs="*", metavar="NN", help="lesson numbers (default: all)")
    args = parser.parse_args(argv)
    names = {
        path.name for folder in (SOLUTIONS, EXERCISES) for path in numbered_notebooks(root / folder)
    }
    known = {name[:2] for name in names}
    wanted = {lesson.zfill(2) for lesson in args.lessons} or known
    if unknown := wanted - known:
        parser.error(f"no set {', '.join(sorted(unknown))}; choose from {', '.join(sorted(known))}")
    failed = False
    for name in sorted(name for name in names if name[:2] in wanted):
        source = root / SOLUTIONS / name
        try:
            if not source.exists():
                raise GenerationError(f"there is no {SOLUTIONS}/{name} to generate it from")
            if update(source, root / EXERCISES / name, check_only=args.check):
                print(f"Wrote {EXERCISES}/{name}")
        except GenerationError as error:
            print(f"{EXERCISES}/{name}: {error}.", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
