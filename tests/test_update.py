"""`course update`, and what a copy remembers."""

import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.classroom.copies.creating import create_copy
from shared.classroom.copies.material import Edition, course_files
from shared.classroom.copies.merging import merge_cells
from shared.classroom.copies.originals import cell_digest, digests, first_release
from shared.classroom.grading.notebooks import read_notebook
from shared.cli import main

LESSON, EXERCISES = (
    "notebooks/15_office_assistant.ipynb",
    "notebooks/exercises/15_office_assistant.ipynb",
)
OUTPUT = [{"output_type": "stream", "name": "stdout", "text": "mine"}]
# A released cell may be dropped, by listing it here. Its id is never given to another cell.
RETIRED = {
    "notebooks/00_start_here.ipynb": "d56dfa36",
    "notebooks/01_first_tool.ipynb": "1c3be50f b36a4609",
    "notebooks/04_bind_tools.ipynb": "3d185b7c",
    "notebooks/06_tool_runtime.ipynb": "c97dc79d",
    "notebooks/07_command_and_state.ipynb": "6893a142 9675cd84",
    "notebooks/08_memory_and_store.ipynb": "2a11be6a 4a5cb9f6 dbb6cfc9",
    "notebooks/15_office_assistant.ipynb": (
        "06406efb 0bc9157e 5c6c410f 6a54f330 78d836af 9488cf13 cc6ca721 e5ba813b"
    ),
}


def cell(name, text=None):
    made = {"cell_type": "code", "metadata": {}, "source": text or name, "outputs": []}
    return made | {"execution_count": None} | ({"id": name} if name else {})


def cells(*names):
    """A name with a mark after its letter is another version of that letter's cell."""
    return [cell(name[0], name) for name in names]


def merged(base, mine, new):
    result = merge_cells(mine, new, digests({"cells": base}))
    return " ".join(each["source"] for each in result.cells), [h.number for h in result.held_back]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def load(path):
    return json.loads(path.read_bytes())


def texts(notebook):
    return ["".join(each["source"]) for each in notebook["cells"]]


@pytest.fixture
def old_copy(tmp_path):
    """Some files of a copy that the first release made."""
    with zipfile.ZipFile(Path(__file__).parent / "data/first_release_copy.zip") as archive:
        archive.extractall(tmp_path / "copy")
    return tmp_path / "copy"


@pytest.mark.parametrize("keeps_ids", [True, False])
@pytest.mark.parametrize(
    ("mine", "new", "expected", "held_back"),
    [
        ("a b c", "a b2 c", "a b2 c", []),
        ("a b! c", "a2 b2 c", "a2 b! c", [2]),
        ("a b! c", "a2 b c", "a2 b! c", []),
        ("a b2 c", "a b2 c2", "a b2 c2", []),
        ("a x b c", "a n b c", "a x n b c", []),
        ("x a b c", "n a b c", "x n a b c", []),
        ("a c", "a b c2", "a c2", []),
        ("a c", "a b2 c", "a c", [None]),
        ("a b x c", "a c", "a x c", []),
        ("a x b c", "b c a", "b c a x", []),
        ("c a b", "a n b c2", "c2 a n b", []),
        ("a b a c", "a2 b c", "a2 b a c", []),
    ],
)
def test_merging(keeps_ids, mine, new, expected, held_back):
    mine = cells(*mine.split())
    if not keeps_ids:
        mine = [cell(None, each["source"]) for each in mine]
    assert merged(cells(*"abc"), mine, cells(*new.split())) == (expected, held_back)


def test_an_edited_cell_stays_when_the_course_drops_it():
    assert merged(cells(*"abc"), cells("a", "b!", "c"), cells(*"ac")) == ("a b! c", [2])


def test_a_copy_of_a_cell_is_told_from_the_cell_without_ids():
    mine = [cell(None, text) for text in "cabc"]
    assert merged(cells(*"abc"), mine, cells("a", "b", "c2")) == ("c a b c2", [])


def test_a_students_tags_stay():
    mine, new = cells("a"), cells("a2")
    mine[0]["metadata"]["tags"], new[0]["metadata"]["tags"] = ["mine"], ["demo"]
    (kept,) = merge_cells(mine, new, digests({"cells": mine})).cells
    assert (kept["source"], kept["metadata"]["tags"]) == ("a2", ["demo", "mine"])


def test_an_old_notebook_that_is_saved_back_is_corrected_again(old_copy, capsys):
    old = (old_copy / LESSON).read_bytes()
    main(["update", str(old_copy)])
    new = (old_copy / LESSON).read_bytes()
    (old_copy / LESSON).write_bytes(old)
    main(["start", str(old_copy), "--copy-only"])
    assert "corrections for 1 of" in capsys.readouterr().out
    main(["update", str(old_copy)])
    assert (old_copy / LESSON).read_bytes() == new != old


def test_line_endings_and_trailing_spaces_are_not_edits():
    base, mine = [cell("a", "x = 1\ny = 2")], [cell("a", "x = 1 \r\ny = 2\r\n")]
    assert merged(base, mine, cells("a2")) == ("a2", [])


def notebooks(marks):
    names = st.tuples(st.sampled_from("abcdef"), st.sampled_from(marks))
    return st.lists(names, unique_by=lambda pair: pair[0]).map(lambda ps: cells(*map("".join, ps)))


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(notebooks([""]), notebooks(["", "!"]), notebooks(["", "2"]), st.booleans())
def test_no_work_is_lost_and_a_second_merge_changes_nothing(base, mine, new, keeps_ids):
    mine = [cell(c["id"] if keeps_ids else None, c["source"]) | {"outputs": OUTPUT} for c in mine]
    once = merge_cells(mine, new, digests({"cells": base}))
    kept = {each["source"]: each["outputs"] for each in once.cells}
    assert all(kept[each["source"]] == OUTPUT for each in mine if "!" in each["source"])
    assert len({each["id"] for each in once.cells}) == len(once.cells)
    twice = merge_cells(once.cells, new, digests({"cells": base}), digests({"cells": new}))
    assert [each["source"] for each in twice.cells] == [each["source"] for each in once.cells]


@pytest.mark.parametrize("keeps_ids", [True, False])
def test_a_first_release_copy_becomes_the_current_course(old_copy, keeps_ids):
    for path in [] if keeps_ids else old_copy.rglob("*.ipynb"):
        notebook = load(path) | {"nbformat_minor": 4}
        for each in notebook["cells"]:
            del each["id"]
        path.write_text(json.dumps(notebook), encoding="utf-8-sig")
    assert main(["update", str(old_copy)]) == 0
    for name, content in course_files(Edition(solutions=False)):
        if isinstance(content, bytes):
            assert (old_copy / name).read_bytes() == content
        else:
            assert texts(load(old_copy / name)) == texts(content)
    nbformat.validate(load(old_copy / LESSON))
    assert read_notebook(old_copy / EXERCISES).untouched
    assert not (old_copy / "solutions").exists()


def test_work_is_kept_backed_up_and_reported(old_copy, capsys):
    notebook = load(old_copy / LESSON)
    current = digests(dict(course_files(Edition()))[LESSON])
    mine = next(
        each
        for each in notebook["cells"]
        if each["cell_type"] == "code" and current.get(each["id"]) not in (None, cell_digest(each))
    )
    mine.update(source="# 我的答案 \ud83d", outputs=OUTPUT)
    (old_copy / LESSON).write_text(json.dumps(notebook), encoding="utf-8")
    (old_copy / "docs/setup.md").write_text("my notes", encoding="utf-8")
    (old_copy / ".env").write_text("COURSE_PROVIDER=offline", encoding="utf-8")
    before = contents(old_copy)

    assert main(["start", str(old_copy), "--copy-only"]) == 0
    assert "course update" in capsys.readouterr().out
    assert before.items() <= contents(old_copy).items()

    assert main(["update", str(old_copy)]) == 0
    printed = capsys.readouterr().out
    number, kept = next(
        pair
        for pair in enumerate(load(old_copy / LESSON)["cells"], 1)
        if pair[1]["id"] == mine["id"]
    )
    assert (kept["source"], kept["outputs"]) == (mine["source"], OUTPUT)
    assert (
        f"{LESSON}, cell {number}: you seem to have edited it" in printed
        and "docs/setup.md" in printed
    )
    (backup,) = old_copy.glob(f".course/backups/*/{LESSON}")
    assert backup.read_bytes() == before[old_copy / LESSON]
    for name in ("docs/setup.md", ".env"):
        assert (old_copy / name).read_bytes() == before[old_copy / name]

    after = contents(old_copy)
    assert main(["update", str(old_copy)]) == main(["start", str(old_copy), "--copy-only"]) == 0
    assert contents(old_copy) == after
    assert "course update" not in capsys.readouterr().out


def test_a_damaged_notebook_is_left_and_the_rest_is_updated(old_copy, capsys):
    (old_copy / LESSON).write_bytes(b'{"cells": [')
    assert main(["update", str(old_copy)]) == 1
    assert f"{LESSON} is not a readable notebook" in capsys.readouterr().err
    assert (old_copy / LESSON).read_bytes() == b'{"cells": ['
    assert "15.5" in (old_copy / EXERCISES).read_text(encoding="utf-8")


def test_a_failed_write_leaves_every_file_whole(old_copy, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = contents(old_copy)
    monkeypatch.setattr("os.fsync", full_disk)
    assert main(["update", str(old_copy)]) == 1
    assert before.items() <= contents(old_copy).items()
    assert list(old_copy.rglob(".*.ipynb*")) == []


def test_released_cell_ids_are_stable():
    files = {name: digests(content) for name, content in course_files(Edition())}
    gone = {}
    for name, released in first_release().items():
        if name.endswith(".ipynb") and (missing := released.keys() - files[name].keys()):
            gone[name] = " ".join(sorted(missing))
            assert not {released[each] for each in missing} & set(files[name].values())
    assert gone == RETIRED


def test_a_copy_remembers_that_it_has_no_solutions(tmp_path):
    for arguments in (["--no-solutions"], []):
        assert main(["start", str(tmp_path), "--copy-only", *arguments]) == 0
    assert main(["update", str(tmp_path)]) == 0
    assert not (tmp_path / "solutions").exists()
    assert main(["start", str(tmp_path), "--copy-only", "--solutions"]) == 0
    assert (tmp_path / "solutions").exists()


def test_a_handout_has_no_solutions_even_if_its_hidden_folder_is_lost(tmp_path, monkeypatch):
    assert main(["handout", str(tmp_path)]) == 0
    shutil.rmtree(tmp_path / ".course")
    monkeypatch.chdir(tmp_path)
    assert main(["start", "--copy-only"]) == 0
    assert not (tmp_path / "my-course").exists()
    assert not any(b'"solution"\n' in each for each in contents(tmp_path).values())
    assert main(["handout", str(tmp_path)]) == 1


def test_two_starts_at_once_make_one_whole_copy(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        added = sorted(len(made.added) for made in pool.map(create_copy, [tmp_path] * 2))
    assert added == [0, len(list(course_files(Edition())))]
