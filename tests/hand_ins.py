"""Notebooks to hand in. With the fixture `no_kernels`, each "right" in one solves an exercise."""

import csv
import io
import json
import zipfile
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


ONE, TWO, THREE = (edited("right " * count) for count in (1, 2, 3))


class LegacyName(zipfile.ZipInfo):
    encoding = "gbk"

    def _encodeFilenameFlags(self):
        return self.filename.encode(self.encoding), self.flag_bits & ~0x800  # not marked as UTF-8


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
