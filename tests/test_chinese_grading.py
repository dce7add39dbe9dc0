"""The instructor reads the report in one language, and each student reads feedback in their own."""

import json
import re
from pathlib import Path

import pytest

from shared.classroom.copies.creating import create_copy
from shared.classroom.grading import cache
from shared.classroom.grading.notebooks import cannot_read
from shared.translation.interface import speaking
from tests.hand_ins import NAME, THREE, course, download, put, zipped

CHINESE = re.compile("[\u4e00-\u9fff]")


@pytest.fixture(scope="module")
def chinese_copy(tmp_path_factory):
    create_copy(copy := tmp_path_factory.mktemp("zh") / "my-course", language="zh")
    return copy


@pytest.fixture(scope="module")
def chinese(chinese_copy):
    """A function that makes a Chinese exercise notebook, with more cells at its start or end."""
    original = (chinese_copy / "notebooks/exercises" / NAME).read_bytes()

    def edited(last="right", first=()):
        document = json.loads(original)
        before, after = ([{"cell_type": "code", "source": s} for s in c] for c in (first, [last]))
        document["cells"] = [*before, *document["cells"], *after]
        return json.dumps(document).encode()

    return edited


def feedback(name):
    return Path(f"grades-feedback/{name}.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_each_reader_gets_their_own_language(no_kernels, chinese, capsys, language):
    extras = {"a b.ipynb": b"{", "old.zip": zipped({}), "essay.pdf": b""}
    files = {f"{who}/{name}": data for who in ("Kim", "Wei") for name, data in extras.items()}
    files |= {f"Kim/{NAME}": THREE, f"Wei/{NAME}": chinese(), f"Lan/{NAME}": chinese()}
    assert course("grade", download(files | {f"Min/{NAME}": b"{"}), "--lang", language) == 0

    assert "Note: a b.ipynb is corrupt" in feedback("Kim")
    assert "Note: old.zip is an empty archive" in feedback("Kim")
    assert not CHINESE.search(feedback("Kim"))
    assert "说明：a b.ipynb 已损坏" in feedback("Wei")
    assert "说明：old.zip 是空的压缩包" in feedback("Wei")
    assert f"{NAME} 已损坏" in feedback("Min"), "most of this class reads Chinese"
    header = Path("grades.csv").read_text(encoding="utf-8-sig").splitlines()[0]
    assert header == '"student","ex 01.1","ex 01.2","ex 01.3","ex 01.4","total"'

    report = capsys.readouterr().out
    if language == "en":
        assert not CHINESE.search(report)
    else:
        assert "需要留意：\n  Kim\n    a b.ipynb 已损坏" in report
        assert "未批改：essay.pdf" in report and "01.4  4 人中 0 人通过" in report
        assert not re.search(r"[A-Za-z]{2} [a-z]{2}", report)


def test_an_instructor_with_a_chinese_copy_needs_no_option(chinese_copy, monkeypatch, capsys):
    monkeypatch.chdir(chinese_copy.parent)
    assert course("grade", "nowhere") == 1
    assert "nowhere 不存在" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        course("grade", "--help")
    assert "批改全班的作业" in capsys.readouterr().out


def test_the_systems_reason_is_in_the_readers_language(no_kernels, capsys):
    handed_in = download({f"Kim/{NAME}": THREE})
    assert course("grade", handed_in, "--out", "nowhere/grades.csv", "--lang", "zh") == 1
    error = capsys.readouterr().err
    assert "无法写入" in error and "No such file" not in error
    note = cannot_read(PermissionError(13, "Permission denied")).about(NAME)
    assert "Permission denied" in str(note)
    with speaking("zh"):
        assert "Permission" not in str(note)


def test_the_gradebook_keeps_its_form_and_the_remarks_are_chinese(no_kernels, capsys):
    book = "Student,ID,Homework (7)\nPoints Possible,,8\nKim,4102,{}\n"
    put(Path("book.csv"), book.format(2).encode())
    handed_in = download({f"kim_4102_880124_{NAME}": THREE})
    assert course("grade", handed_in, "--gradebook", "book.csv", "--lang", "zh") == 0
    assert Path("grades-canvas.csv").read_text(encoding="utf-8") == book.format(6)
    printed = capsys.readouterr().out
    assert "已把 4 道题折算为 8 分。" in printed and "的分数从 2 改为 6。" in printed


def test_one_cached_run_is_reported_in_either_language(tmp_path, monkeypatch, chinese, capsys):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path / ".cache")
    monkeypatch.chdir(tmp_path)
    notebook = chinese(first=["raise ValueError('no stock')", "print（1）"])
    handed_in = download({f"Wei/{NAME}": notebook})

    assert course("grade", handed_in, "--lang", "zh") == 0
    failures = "第 1 个单元格抛出了 ValueError: no stock；第 2 个单元格的第 1 行用了字符“（”"
    report = capsys.readouterr().out
    assert failures in report and "未通过；答案还是空白的" in report
    assert failures in feedback("Wei") and "[未通过] 答案还是空白的" in feedback("Wei")
    (saved,) = tmp_path.glob(".cache/verdicts/*/*.json")
    assert not CHINESE.search(str(json.loads(saved.read_bytes())))

    before, written = feedback("Wei"), saved.stat().st_mtime_ns
    assert course("grade", handed_in, "--lang", "en", "--overwrite") == 0
    report = capsys.readouterr().out
    assert "cell 1 raised ValueError: no stock" in report
    assert "not yet; the answer is blank" in report
    assert (feedback("Wei"), saved.stat().st_mtime_ns) == (before, written)

    create_copy(tmp_path / "mine", language="zh")
    put(tmp_path / "mine/notebooks/exercises" / NAME, notebook)
    assert course("progress", "mine", "--lessons", "01") == 0
    assert "未通过；答案还是空白的" in capsys.readouterr().out
