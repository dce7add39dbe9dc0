"""Grading a platform's download. The names are made up, in the platforms' patterns."""

import csv
import io
import zipfile
from pathlib import Path

import pytest

from shared.classroom.grading import archives
from shared.core.paths import course_root
from tests.hand_ins import NAME, UNTOUCHED, course, edited, put

pytestmark = pytest.mark.usefixtures("no_kernels")
ONE, TWO, THREE = (edited("right " * count) for count in (1, 2, 3))


class LegacyName(zipfile.ZipInfo):
    encoding = "gbk"

    def _encodeFilenameFlags(self):
        return self.filename.encode(self.encoding), self.flag_bits


def zipped(files, encoding=None):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            info = LegacyName(name) if encoding else zipfile.ZipInfo(name)
            if encoding:
                info.encoding = encoding
            archive.writestr(info, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def download(files, form="zip"):
    if form == "folder":
        for name, data in files.items():
            put(Path("class", name), data)
        return "class"
    if "Week" in form:
        files = {f"{form}/{name}": data for name, data in files.items()}
    return str(put(Path("class.zip"), zipped(files, form if form in ("gbk", "utf-8") else None)))


def totals():
    rows = csv.DictReader(Path("grades.csv").read_text(encoding="utf-8-sig").splitlines())
    return [" ".join([row["student"], row.get("id", "-"), row["total"]]) for row in rows]


CANVAS = {
    f"leekim_4101_880123_{NAME}": ONE,
    "leekim_4109_880301_2024001_work-1.ipynb": TWO,
    "张伟_LATE_4102_880124_作业.zip": zipped({f"作业/{NAME}": THREE}, "gbk"),
    f"team_3_4103_880126_{NAME}": ONE,
    "omar_late_4104_text.html": b"",
    "leekim_4101_link.html": b"",
}
MOODLE = {
    f"Kim Lee_812_assignsubmission_file_/{NAME}": ONE,
    "Kim Lee_812_assignsubmission_onlinetext/onlinetext.html": b"",
    f"Kim Lee_813_assignsubmission_file/{NAME}": TWO,
    f"张伟_814_assignsubmission_file_{NAME}": THREE,
    f"Team 3_57_assignsubmission_file/{NAME}": TWO,
}
BLACKBOARD = {
    f"Week_2_k_lee_attempt_2026-10-05-21-14-09_{NAME}": ONE,
    f"Week_2_k_lee_attempt_2026-10-06-08-00-00_{NAME}": TWO,
    "Week_2_k_lee_attempt_2026-10-05-21-14-09.txt": b"Name: Kim Lee (k_lee)\r\n",
    "Week_2_zw_attempt_2026-10-05-21-15-00.txt": "姓名：张伟 (zw)\n\t文件名：a1f9.ipynb".encode(),
    "a1f9.ipynb": THREE,
    f"Week_2_omar_attempt_2026-10-05-21-16-00_{NAME}": ONE,
}
CHAOXING = {
    "2024001-张伟.zip": zipped({"作业.zip": zipped({NAME: ONE})}, "gbk"),
    f"2024002-张伟/{NAME}": TWO,
}
LAYOUTS = {
    "canvas": (
        CANVAS,
        ["leekim 4101 1", "leekim 4109 2", "omar 4104 0", "team_3 4103 1", "张伟 4102 3"],
    ),
    "anonymous": (
        {f"anon_x7Kq2_880127_{NAME}": ONE, f"LATE_anon_12345_880128_{NAME}": TWO},
        ["anon_12345 anon_12345 2", "anon_x7Kq2 anon_x7Kq2 1"],
    ),
    "groups": (
        {f"team_1_4101_880126_{NAME}": ONE, f"team_2_4102_880127_{NAME}": TWO},
        ["team_1 4101 1", "team_2 4102 2"],
    ),
    "moodle": (MOODLE, ["Kim Lee 812 1", "Kim Lee 813 2", "Team 3 57 2", "张伟 814 3"]),
    "blackboard": (BLACKBOARD, ["Kim Lee k_lee 2", "omar omar 1", "张伟 zw 3"]),
    "chaoxing": (CHAOXING, ["'2024001-张伟 2024001 1", "'2024002-张伟 2024002 2"]),
    "folders": ({f"Kim/{NAME}": ONE, f"张伟/{NAME}": TWO}, ["Kim - 1", "张伟 - 2"]),
    "zips": ({"Kim.zip": zipped({NAME: ONE}), f"Omar/{NAME}": TWO}, ["Kim - 1", "Omar - 2"]),
}


@pytest.mark.parametrize("form", ["folder", "zip", "gbk", "utf-8", "Week 2", "CS10101-Week 2"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_each_student_their_own_marks(layout, form):
    files, expected = LAYOUTS[layout]
    if form.startswith("CS") and layout in ("folders", "zips"):
        assert course("grade", download(files, form)) == 1  # It could be one Chaoxing student.
        return
    assert course("grade", download(files, form)) == 0
    assert totals() == expected
    assert len(list(Path("grades-feedback").iterdir())) == len(expected)


@pytest.mark.parametrize(
    "files",
    [
        {f"submissions/Kim/{NAME}": ONE, f"submissions/Omar/{NAME}": TWO},
        {"submissions/kim.ipynb": ONE, "submissions/omar.ipynb": TWO},
        {f"{section}/{name}/{NAME}": ONE for section in "AB" for name in ("Kim", "Omar")},
        {f"week {week}/{name}": ONE for week in (1, 2) for name in CANVAS},
        CANVAS | MOODLE,
        {f"{section}/{name}.ipynb": ONE for section in "AB" for name in ("kim", "omar")},
        {f"Kim/{NAME}": ONE} | {f"late/{name}.ipynb": ONE for name in ("ann", "bo", "li")},
        {f"20261005-homework/{name}/{NAME}": ONE for name in ("Kim", "Omar")},
        {f"202410{n}-计科班.zip": zipped(CHAOXING) for n in (1, 2)},
        CANVAS | {f"Noor/{NAME}": ONE},
        {f"20261005-Kim/{NAME}": ONE, f"20261005-Omar/{NAME}": TWO},
    ],
    ids=range(11),
)
def test_an_ambiguous_layout_is_an_error_until_it_is_named(files, capsys, no_kernels):
    assert course("grade", download(files, "folder")) == 1
    assert "ambiguous" in capsys.readouterr().err and no_kernels == []
    assert course("grade", "class", "--layout", "folders") == 0


def test_every_file_is_accounted_for(capsys):
    more = {"leekim_4101_880129_essay.pdf": b"", "noor_4105_880130_a.rar": b"", "stray.ipynb": ONE}
    assert course("grade", download(CANVAS | more)) == 0
    printed = capsys.readouterr().out
    assert all(name in printed for name in [*more, "omar_late_4104_text.html"])


def test_an_archive_cannot_write_outside(tmp_path):
    outside = tmp_path / "outside.ipynb"
    names = ["../../outside.ipynb", str(outside), "..\\..\\outside.ipynb"]
    hostile = zipped(dict.fromkeys(names, ONE))
    assert course("grade", download({"../Kim.zip": hostile, f"../Omar/{NAME}": TWO})) == 0
    assert totals() == ["Kim - 1", "Omar - 2"]
    assert list(tmp_path.parent.rglob("outside.ipynb")) == []


@pytest.mark.parametrize(
    ("limit", "content", "words"),
    [
        ("MAX_MEGABYTES", zipped({NAME: b" " * 3 * 2**20}), "unpacks to over 2 MB"),
        ("MAX_FILES", zipped(dict.fromkeys("abc", b"")), "over 2 files"),
        ("MAX_DEPTH", zipped({"a.zip": zipped({"b.zip": zipped({NAME: ONE})})}), "at most 2 deep"),
        ("MAX_DEPTH", zipped({NAME: ONE})[:-30], "is damaged"),
    ],
    ids=["size", "count", "depth", "cut"],
)
def test_an_archive_past_a_limit_is_refused(monkeypatch, capsys, limit, content, words):
    monkeypatch.setattr(archives, limit, 2)
    assert course("grade", str(put(Path("whole.zip"), content))) == 1
    assert words in capsys.readouterr().err
    assert course("grade", download({"Kim/a.zip": content, f"Omar/{NAME}": TWO}, "folder")) == 0
    assert words in capsys.readouterr().out and totals() == ["Kim - 0", "Omar - 2"]


def test_a_date_in_a_heading_is_not_a_lesson():
    notebook = b'{"cells": [{"cell_type": "markdown", "source": "# 10.1 homework"}, %s]}'
    notebook %= b'{"cell_type": "code", "source": "check(\\"01.1\\", right)"}'
    assert course("grade", download({"Kim/a.ipynb": notebook}, "folder")) == 0
    assert Path("grades.csv").read_bytes().endswith(b'"total"\r\n"Kim",1,0,0,0,1\r\n')


def test_published_solutions_without_their_tags_earn_nothing_in_their_folder(capsys):
    bare = (course_root() / "solutions" / NAME).read_bytes().replace(b'"solution"', b'"x"')
    bare = bare.replace(b'check(\\"01.4', b'right; check(\\"01.4')
    files = {
        f"Kim/solutions/{NAME}": bare,
        f"Kim/notebooks/exercises/{NAME}": UNTOUCHED.read_bytes(),
    }
    assert course("grade", download(files | {f"Omar/{NAME}": bare})) == 0
    assert totals()[0] == "Kim - 0" and "published solutions" in capsys.readouterr().out


def test_an_untouched_notebook_adds_no_lesson_and_an_environment_hides_none():
    stray = (UNTOUCHED.parent / "04_bind_tools.ipynb").read_bytes()
    files = {"Kim/pyvenv.cfg": b"", f"Kim/work/{NAME}": TWO, f"Kim/lib/{NAME}": THREE}
    assert course("grade", download(files | {"Omar/04.ipynb": stray}, "folder")) == 0
    assert totals() == ["Kim - 2", "Omar - 0"] and b"04.1" not in Path("grades.csv").read_bytes()


def test_large_stored_outputs_cost_no_marks():
    large = TWO.replace(b'"outputs": []', b'"outputs": ["%s"]' % (b"x" * 22 * 10**6), 1)
    assert course("grade", download({f"Kim/{NAME}": large})) == 0
    assert totals() == ["Kim - 2"]


def test_feedback_has_the_missed_criteria_and_is_never_replaced_unasked():
    assert course("grade", download({f"a:b/{NAME}": THREE, f"A_b/{NAME}": ONE})) == 0
    feedback = Path("grades-feedback/a_b.txt")
    text = feedback.read_text(encoding="utf-8")
    assert "Solved 3 of 4." in text and text.count("[not met] It works\n      Expected: 7") == 1
    feedback.write_text("Well done.", encoding="utf-8")
    Path("grades.csv").unlink()
    assert course("grade", "class.zip") == 0
    assert (
        feedback.read_bytes() == b"Well done." and len([*Path("grades-feedback-2").iterdir()]) == 2
    )


def test_a_late_hand_in_costs_one_notebook(no_kernels):
    download({f"Kim/{NAME}": ONE, f"Lena/{NAME}": ONE, f"Omar/{NAME}": TWO}, "folder")
    assert (course("grade", "class"), len(no_kernels)) == (0, 2)
    download({f"Kim/{NAME}": ONE.replace(b"Easy", b"Done"), f"Noor/{NAME}": THREE}, "folder")
    assert (course("grade", "class", "--overwrite"), len(no_kernels)) == (0, 3)
    assert totals() == ["Kim - 1", "Lena - 1", "Noor - 3", "Omar - 2"]
    put(Path("my-course/notebooks/exercises", NAME), TWO)
    assert (course("progress"), len(no_kernels)) == (0, 3)
    assert (course("progress", "--fresh"), len(no_kernels)) == (0, 4)


def test_new_checks_make_the_cache_stale(no_kernels, monkeypatch):
    put(Path("my-course/notebooks/exercises", NAME), TWO)
    course("progress")
    monkeypatch.setattr("shared.classroom.grading.cache.checks_version", lambda: "other")
    assert (course("progress"), len(no_kernels)) == (0, 2)


EXPORT = """\
Student,ID,SIS User ID,Section,Week 1 (5500),Week 2 (5501),Current Score
    Points Possible,,,,4.00,10.00,(read only)
"Lee, Kim",4101,007,A,4.00,{},
"Lee, Kim",4109,,A,,{},
Omar,4104,,A,,1.00,
Absent,4200,,A,,,
"""
WORKSHEET = """\
\ufeffIdentifier,Full name,Group,Grade,Maximum Grade,Last modified (grade)\r
Participant 812,Kim Lee,,{},4.00,-\r
Participant 57,Noor,,,4.00,-\r
Participant 900,Lena,Team 3,{},4.00,-\r
"""
TRANSLATED = "标识,全名,成绩,最高分\n参与者814,张伟,{},100.00\n参与者57,李娜,,100.00\n"


@pytest.mark.parametrize(
    ("files", "book", "marks", "options"),
    [
        (CANVAS, EXPORT, ["2.5", "5"], ["--column", "week 2"]),
        (MOODLE, WORKSHEET, ["1", "2"], []),
        (MOODLE, TRANSLATED, ["75"], ["--column", "成绩"]),
        (MOODLE, "标识,全名,小组,成绩\n参与者900,李娜,Team 3,{}\n", ["2"], ["--column", "成绩"]),
        (CANVAS, 'Student,ID,A (1)\nPoints Possible,,"1,000.00"\nKim,4101,{}\n', ["250"], []),
    ],
    ids=["canvas", "moodle", "translated", "group", "thousands"],
)
def test_only_the_marks_change_in_the_gradebooks_copy(files, book, marks, options):
    original = put(Path("book.csv"), book.format("", "").encode())
    assert course("grade", download(files), "--gradebook", "book.csv", *options) == 0
    (copy,) = Path().glob("grades-*.csv")
    assert copy.read_bytes().decode() == book.format(*marks)
    assert original.read_bytes().decode() == book.format("", "")


@pytest.mark.parametrize(
    ("files", "book", "words"),
    [
        (CANVAS, EXPORT.encode(), "--column. There are: 'Week 1 (5500)', 'Week 2 (5501)'"),
        (CANVAS, WORKSHEET.encode(), "not Canvas's gradebook export"),
        (CANVAS, b"Student,ID,Week (1)\nKim,1,", "No student of the download"),
        (MOODLE, TRANSLATED.encode("gbk"), "not a UTF-8 CSV"),
        (MOODLE, b"", "not Moodle's grading worksheet"),
        (CHAOXING, EXPORT.encode(), "Canvas or Moodle"),
        (MOODLE, b"Identifier,Grade,Scale\nParticipant 812,,Pass", "not marked in points"),
        (
            {f"A_{n}_assignsubmission_file/{NAME}": ONE for n in (57, 58)},
            b"Identifier,Group,Grade\nParticipant 812,A,",
            "fits both",
        ),
        (
            CANVAS | {"team_3_4103_880999_04_bind_tools.ipynb": b"{"},
            b"Student,ID,Week (1)\nKim,4101,",
            "Only 1 of 4 students worked on lesson 04",
        ),
    ],
    ids=range(9),
)
def test_a_wrong_gradebook_is_refused_before_the_work(capsys, no_kernels, files, book, words):
    put(Path("book.csv"), book)
    assert course("grade", download(files), "--gradebook", "book.csv") == 1
    assert words in capsys.readouterr().err and no_kernels == []
