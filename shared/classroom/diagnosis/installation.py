"""Checks of this machine: Python, the kernel, the packages and `.env`."""

import json
import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from shared.classroom.copies.finding import has_exercises
from shared.classroom.diagnosis.result import Diagnosis
from shared.classroom.extras import installed_version, locked_packages
from shared.classroom.lab import lab_environment
from shared.core.paths import course_root
from shared.models.env_file import find_upwards
from shared.models.settings import offline_forced
from shared.translation.interface import N_, _

_REINSTALL = N_("Delete .venv and use run.py again, or run `pip install -r requirements.txt`.")


def check_python() -> Diagnosis:
    return Diagnosis(
        "ok",
        "Python",
        _("{version} at {path}", version=platform.python_version(), path=sys.executable),
    )


def check_kernel() -> Diagnosis:
    """Check the `python3` kernel that the course's JupyterLab would use."""
    # Jupyter's search depends on environment variables, so it runs in a process that has them.
    command = [sys.executable, "-P", "-m", "jupyter_client.kernelspecapp", "list", "--json"]
    listing = subprocess.run(command, env=lab_environment(), capture_output=True)
    if listing.returncode != 0:
        return Diagnosis(
            "FAIL",
            _("Kernel"),
            _("Jupyter cannot list its kernels. {remedy}", remedy=_(_REINSTALL)),
        )
    kernel = json.loads(listing.stdout)["kernelspecs"].get("python3")
    if kernel is None:
        return Diagnosis(
            "FAIL", _("Kernel"), _("Jupyter has no python3 kernel. {remedy}", remedy=_(_REINSTALL))
        )
    program = kernel["spec"]["argv"][0]
    # Jupyter replaces a bare "python" with the interpreter that it runs on.
    if Path(program).parent in (Path(), Path(sys.executable).parent):
        return Diagnosis("ok", _("Kernel"), _("python3, which runs this Python"))
    # In English: it is a command.
    remedy = f'"{sys.executable}" -m ipykernel install --sys-prefix'
    return Diagnosis(
        "FAIL",
        _("Kernel"),
        _("python3 runs another Python, {program}. Run: {remedy}", program=program, remedy=remedy),
    )


def check_packages() -> Diagnosis:
    pins = locked_packages()
    missing, different = [], []
    for pin in pins:
        if (version := installed_version(pin)) is None:
            missing.append(pin.name)
        elif not pin.specifier.contains(version, prereleases=True):
            different.append(
                _(
                    "{package} {version} (the lock says {locked})",
                    package=pin.name,
                    version=version,
                    locked=pin.specifier,
                )
            )
    if missing:
        return Diagnosis(
            "FAIL",
            _("Packages"),
            _("Missing: {packages}. {remedy}", packages=", ".join(missing), remedy=_(_REINSTALL)),
        )
    if different:
        detail = _(
            "{packages}. Outputs may differ from the text. {remedy}",
            packages=", ".join(different),
            remedy=_(_REINSTALL),
        )
        return Diagnosis("warn", _("Packages"), detail)
    langchain = metadata.version("langchain")
    return Diagnosis(
        "ok",
        _("Packages"),
        _("all {count} match the lock (langchain {version})", count=len(pins), version=langchain),
    )


def check_shadowing(folder: Path) -> list[Diagnosis]:
    """Report files in the folder that Python would import in place of an installed package."""
    folders = [folder, folder / "exercises", folder.parent / "solutions", folder.parent / "demos"]
    modules = [path for each in folders for path in each.glob("*.py")]
    modules += [path.parent for each in folders for path in each.glob("*/__init__.py")]
    installed = {"shared", *metadata.packages_distributions()} if modules else set()
    return [
        Diagnosis(
            "FAIL",
            _("Files"),
            _("{path} hides the package {name}. Rename it.", path=path, name=path.stem),
        )
        for path in modules
        if path.stem in installed and path != course_root() / "shared"
    ]


def check_env_file(folder: Path) -> list[Diagnosis]:
    if offline_forced():
        return [Diagnosis("ok", ".env", _("not read, because COURSE_OFFLINE is set"))]
    path = find_upwards(".env", folder)
    detail = (
        _("found at {path}", path=path) if path else _("none found, and none is needed offline")
    )
    results = [Diagnosis("ok", ".env", detail)]
    for name in (".env.txt", ".env.env", "env.txt"):
        if misnamed := find_upwards(name, folder):
            detail = _(
                "{misnamed} is not read. Editors often add an ending; rename the file to .env",
                misnamed=misnamed,
            )
            results.append(Diagnosis("warn", ".env", detail))
    for other in sorted(Path.cwd().glob("*/.env")):
        if other != path and has_exercises(other.parent):
            detail = _(
                "{path} was not checked. Run: course doctor {folder}",
                path=other,
                folder=other.parent.name,
            )
            results.append(Diagnosis("warn", ".env", detail))
    return results
