"""Re-run notebooks offline and store their outputs: `python -m scripts.refresh [NOTEBOOK ...]`.

Without arguments it runs every lesson and solution. A notebook's file changes only if its
outputs do.
"""

import sys
from pathlib import Path

import nbformat
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode

from scripts.notebooks import LESSONS, SOLUTIONS
from shared.classroom.kernel import execute, read
from shared.models.settings import offline_environment

METADATA = {
    "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def normalise(notebook: NotebookNode) -> None:
    """Remove what differs between runs and machines."""
    kept = {key: value for key, value in notebook.metadata.items() if key == "course"}
    notebook.metadata = nbformat.from_dict(METADATA | kept)
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", [])
        own = {key: cell.metadata[key] for key in ("tags", "demo") if cell.metadata.get(key)}
        cell.metadata = nbformat.from_dict(own)
        if "widget" in tags:
            # A stored widget is only a random id that refers to a kernel that has stopped.
            cell.outputs = []
        elif cell.cell_type == "code":
            cell.outputs = _joined(cell.outputs)


def _joined(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Join printed text that arrived in several pieces.

    nbclient has an option for this, but it also moves text past the displays in between.
    """
    joined: list[NotebookNode] = []
    for output in outputs:
        if joined and output.output_type == "stream" and joined[-1].get("name") == output.name:
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined


def refresh(path: Path) -> bool:
    """Run the notebook and store its outputs. Return whether the file changed."""
    notebook = read(path)
    execute(notebook, path.parent, offline_environment())
    normalise(notebook)
    fresh = (nbformat.writes(notebook) + "\n").encode()
    if fresh == path.read_bytes():
        return False
    path.write_bytes(fresh)
    return True


def main() -> int:
    status = 0
    for path in [Path(name) for name in sys.argv[1:]] or LESSONS + SOLUTIONS:
        try:
            outcome = "updated" if refresh(path) else "unchanged"
        except CellExecutionError as error:
            outcome, status = f"failed, and was left as it is\n{error}", 1
        print(f"{path.parent.name}/{path.name}: {outcome}", flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
