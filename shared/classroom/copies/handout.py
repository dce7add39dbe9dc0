"""Writing a folder for students: a copy without solutions, and the package that it runs on."""

import tomllib
from collections.abc import Iterator
from pathlib import Path

from shared.classroom.copies.creating import create_copy
from shared.classroom.copies.finding import HANDOUT_PACKAGE
from shared.classroom.writing import copy_files, new_folder
from shared.core.paths import PACKAGE, course_root
from shared.translation.catalogs import ENGLISH
from shared.translation.messages import messages_for

README = """\
# LangChain tools course

You need Python 3.11 or newer. Open a terminal in this folder, and type:

```sh
python3 package/run.py course start
```

In PowerShell, write `py` for `python3`. The first time, this installs the course into
`package/.venv`, which needs the network. It then opens JupyterLab. Use the same command whenever
you come back.

The lessons are in `notebooks/`, and the exercises are in `notebooks/exercises/`. To see what you
have solved, type `course progress` in JupyterLab's terminal. If something fails, see
[Troubleshooting](docs/troubleshooting.md).

If you are given a newer handout, keep this folder, because it holds your work. Replace only its
`package` folder with the new one, and type `python3 package/run.py course update`.
"""


def create_handout(folder: Path, language: str = ENGLISH) -> None:
    with new_folder(folder, "course handout DIR"):
        create_copy(folder, solutions=False, language=language)
        copy_files(_package_files(), folder / HANDOUT_PACKAGE)
        (folder / "README.md").write_text(messages_for(language)(README), encoding="utf-8")


def _package_files() -> Iterator[tuple[Path, Path]]:
    """The files of a wheel, without the solutions, at their places in the repository."""
    root = course_root()
    project = tomllib.loads((root / "pyproject.toml").read_text(encoding="utf-8"))
    wheel = project["tool"]["hatch"]["build"]["targets"]["wheel"]
    for pattern in (each.lstrip("/") for each in [*wheel["include"], *wheel["force-include"]]):
        in_package = pattern.startswith("shared/")
        base = PACKAGE.parent if in_package else root
        for source in base.glob(pattern):
            name = source.relative_to(base)
            if {"solutions", "_course"}.isdisjoint(name.parts):
                yield source, name
