"""Notebooks to hand in. With the fixture `no_kernels`, each "right" in one solves an exercise."""

import json
from pathlib import Path

from shared.cli import main
from shared.core.paths import course_root

NAME = "01_first_tool.ipynb"
UNTOUCHED = course_root() / "notebooks" / "exercises" / NAME


def course(*arguments):
    return main(arguments)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.read_bytes() if isinstance(content, Path) else content)
    return path


def edited(code="x = 1"):
    document = json.loads(UNTOUCHED.read_bytes())
    document["cells"].append({"cell_type": "code", "source": code})
    return json.dumps(document).encode()
