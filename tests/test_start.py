import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import nbformat
import psutil
import pytest

from shared.classroom.copies.creating import create_copy
from shared.classroom.copies.finding import FIRST_LESSON, notebooks_folder
from shared.classroom.lab import page_to_resume, split_lab_arguments
from shared.cli import main
from shared.core.paths import course_root


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_copy_has_the_course_with_lesson_outputs_cleared(tmp_path):
    create_copy(tmp_path)
    assert {p.name for p in tmp_path.iterdir()} == {
        "notebooks",
        "solutions",
        "docs",
        ".env.example",
        ".course",
    }
    assert not (tmp_path / "docs/architecture.md").exists()
    for lesson in course_root().glob("notebooks/[0-9]*.ipynb"):
        cells = nbformat.read(tmp_path / "notebooks" / lesson.name, 4).cells
        assert [c.source for c in cells] == [c.source for c in nbformat.read(lesson, 4).cells]
        assert not any(cell.get("outputs") for cell in cells)


def test_a_demo_has_a_title_a_vote_captions_and_its_widget(tmp_path):
    assert main(["start", str(tmp_path), "--demos", "--copy-only"]) == 0
    for path in (tmp_path / "notebooks").glob("*.ipynb"):
        demo = nbformat.read(tmp_path / f"demos/demo_{path.name}", 4)
        nbformat.validate(demo)
        tags = {cell.id: cell.metadata.get("tags", []) for cell in nbformat.read(path, 4).cells}
        code = [index for index, cell in enumerate(demo.cells) if cell.cell_type == "code"]
        wanted = [name for name in tags if {"demo", "widget"} & set(tags[name])]
        assert [demo.cells[index].id for index in code] == wanted
        assert sum(cell.source.startswith("### ") for cell in demo.cells) == len(code)
        assert demo.cells[0].source.startswith(f"# Demo {path.name[:2]}. ")
        assert sum(cell.source.startswith("**Vote first:** ") for cell in demo.cells) == 1
        assert all(cell.metadata.slideshow.slide_type for cell in demo.cells)


def test_a_returning_student_lands_where_they_stopped(tmp_path):
    create_copy(tmp_path)
    assert page_to_resume(tmp_path) == f"lab/tree/{FIRST_LESSON}"
    for age, name in enumerate(["exercises/03_validation", "04_bind_tools"], 1):
        notebook = tmp_path / f"notebooks/{name}.ipynb"
        (notebook.parent / ".ipynb_checkpoints").mkdir()
        (notebook.parent / f".ipynb_checkpoints/{notebook.stem}-checkpoint.ipynb").touch()
        os.utime(notebook, (10**9 - age,) * 2)
    assert page_to_resume(tmp_path) == "lab/tree/notebooks/exercises/03_validation.ipynb"
    (tmp_path / ".course/workspaces").mkdir()
    (tmp_path / ".course/workspaces/default-37a8.jupyterlab-workspace").touch()
    assert page_to_resume(tmp_path) == "lab"


def test_only_missing_files_are_added(tmp_path):
    create_copy(tmp_path)
    (tmp_path / "notebooks/exercises/01_first_tool.ipynb").write_bytes(b"my work")
    before = contents(tmp_path)
    (tmp_path / FIRST_LESSON).unlink()
    assert create_copy(tmp_path).added == [tmp_path / FIRST_LESSON]
    assert contents(tmp_path) == before


def test_starting_inside_the_copy_makes_no_second_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["start", "--copy-only", "--no-solutions"]) == 0
    assert not (tmp_path / "my-course/solutions").exists()
    monkeypatch.chdir(tmp_path / "my-course/notebooks")
    assert main(["start", "--copy-only"]) == 0
    assert list(tmp_path.rglob("my-course")) == [tmp_path / "my-course"]


def test_every_command_finds_the_only_copy_whatever_its_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["start", "teaching", "--copy-only"]) == 0
    for name in (FIRST_LESSON, "package/shared/__init__.py"):
        (tmp_path / "handout" / name).parent.mkdir(parents=True)
        (tmp_path / "handout" / name).touch()
    for command in ("model offline", "update", "start --copy-only", "progress --lessons 01"):
        assert main(command.split()) == 0
        assert str(tmp_path / "teaching") in capsys.readouterr().out
    assert notebooks_folder(None) == tmp_path / "teaching/notebooks"

    assert main(["start", "other", "--copy-only"]) == 0
    for command in ("model offline", "model", "update", "start --copy-only", "progress", "doctor"):
        assert main(command.split()) == 1
        assert f"{tmp_path / 'other'}, {tmp_path / 'teaching'}" in capsys.readouterr().err
    assert not (tmp_path / "my-course").exists()


def test_a_file_in_place_of_the_folder_is_explained(tmp_path, capsys):
    (tmp_path / "notes").write_bytes(b"mine")
    assert main(["start", str(tmp_path / "notes")]) == 1
    assert "Cannot write" in capsys.readouterr().err
    assert (tmp_path / "notes").read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("typed", "folder", "for_lab"),
    [
        ("--port 8899 here", "here", "--port 8899"),
        ("here --port 8899", "here", "--port 8899"),
        ("--no-browser here --port=1", "here", "--no-browser --port=1"),
        ("--ServerApp.base_url /x --ip ::1", None, "--ServerApp.base_url /x --ip ::1"),
        ("--ServerApp.base_url /x here", "here", "--ServerApp.base_url /x"),
        ("--sock-mode 0600 --app-dir app here", "here", "--sock-mode 0600 --app-dir app"),
        ("--watch here", "here", "--watch"),
        ("here notes.md", "here", "notes.md"),
    ],
)
def test_an_options_value_is_not_taken_for_the_folder(typed, folder, for_lab):
    assert split_lab_arguments(typed.split()) == (folder and Path(folder), for_lab.split())


@pytest.mark.parametrize("options", [["--browser", "firefox %s"], ["--browser=firefox %s"]])
def test_a_value_with_a_space_is_not_taken_for_the_folder(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    assert main(["start", *options, "--copy-only", "here"]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["here"]


def test_other_commands_refuse_unknown_options(capsys):
    with pytest.raises(SystemExit):
        main(["doctor", "--no-browser"])
    assert "unrecognized arguments: --no-browser" in capsys.readouterr().err


@pytest.mark.parametrize("arguments", [["--help"], ["start", "--copy-only", "here"]])
def test_quick_commands_import_nothing_slow(tmp_path, arguments):
    code = "from shared.cli import main; raise SystemExit(main())"
    command = [sys.executable, "-X", "importtime", "-c", code, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "shared.cli.start" in done.stderr
    assert re.findall(r"\| +(langchain|IPython|jupyter|nbformat)", done.stderr) == []


def test_jupyterlab_opens_on_the_first_lesson_with_a_token_and_this_kernel(tmp_path):
    stale = tmp_path / "data/kernels/python3"
    stale.mkdir(parents=True)
    spec = {"argv": ["/elsewhere/python"], "display_name": "Old", "language": "python"}
    (stale / "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
    private = {
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "JUPYTER_CONFIG_DIR": str(tmp_path / "etc"),
    }
    command = [sys.executable, "-c", "from shared.cli import main; main()", "start", "--no-browser"]
    with subprocess.Popen(
        [*command, "--port", "0", "--ip", "127.0.0.1", "课程 copy"],
        cwd=tmp_path,
        env={**os.environ, **private},
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as lab:
        try:
            address = re.compile(r"(http://127.0.0.1:\d+)(\S*)\?token=(\w+)")
            base, page, token = next(filter(None, map(address.search, lab.stderr))).groups()
            assert page == f"/lab/tree/{FIRST_LESSON}"
            patient = httpx2.HTTPTransport(retries=8)  # It prints its address before it listens.
            with httpx2.Client(base_url=base, transport=patient, timeout=60) as client:
                assert client.get(f"/api/contents/{FIRST_LESSON}").status_code == 403
                client.headers["authorization"] = f"token {token}"
                assert client.get(f"/api/contents/{FIRST_LESSON}").status_code == 200
                kernels = client.get("/api/kernelspecs").json()["kernelspecs"]
                if os.name != "nt":
                    client.post("/api/terminals").raise_for_status()
                    children = psutil.Process(lab.pid).children()
                    commands = [each.cmdline() for each in children if each.terminal()]
                    # A login shell would lose `course` from its PATH on Debian.
                    assert commands and not any("-l" in command for command in commands)
                settings = "/lab/api/settings/@jupyterlab/apputils-extension:notification"
                news = client.get(settings).json()["schema"]["properties"]["fetchNews"]
                assert news["default"] == "false"
                assert client.get("/api/contents/.env.example").status_code == 200
            options = {"cwd": tmp_path / "课程 copy", "env": os.environ | private, "timeout": 60}
            second = subprocess.check_output(command, encoding="utf-8", **options)
            assert "already running" in second and token in second
            assert kernels["python3"]["spec"]["argv"][0] in ("python", sys.executable)
        finally:
            lab.terminate()
            lab.communicate()
