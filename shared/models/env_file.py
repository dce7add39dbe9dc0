"""Finding, reading and changing `.env`."""

import io
import os
import re
import tempfile
import unicodedata
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from dotenv import dotenv_values

from shared.core.errors import ExplainedError
from shared.models.providers import KEY_NAMES
from shared.translation.interface import _

MIRROR = "HF_ENDPOINT"
SETTING_NAMES = (
    "COURSE_PROVIDER",
    "COURSE_MODEL",
    "COURSE_BASE_URL",
    "COURSE_OFFLINE",
    "COURSE_MAX_TOKENS",
    "COURSE_TIMEOUT",
    "COURSE_EXTRA_BODY",
    "COURSE_EXTRA_HEADERS",
    "COURSE_PARKED",
    MIRROR,
    *KEY_NAMES,
)
_BY_LETTERS = {name.replace("_", ""): name for name in SETTING_NAMES}
_OPEN_QUOTE = re.compile("\"[^\"]*|'[^']*")


class SettingsError(ExplainedError, ValueError):
    """The settings cannot be used. The message gives the cause and the remedy, and never a key."""


def find_upwards(name: str, folder: Path | None = None) -> Path | None:
    """The nearest file of that name in or above the folder, by default the working directory."""
    here = folder or Path.cwd()
    return next((d / name for d in (here, *here.parents) if (d / name).is_file()), None)


def read_env_file(path: Path, problems: list[str] | None = None) -> dict[str, str]:
    """The course's settings in a `.env` file, which may hold other programs' settings too.

    An unreadable line raises, unless there is a list of `problems` to add it to.
    """
    values: dict[str, str] = {}
    # Line by line, so that an error can name its line, and an open quote cannot hide the rest.
    for number, line in enumerate(_lines(path), start=1):
        try:
            if setting := _read_line(line.strip(), path, number):
                values.update([setting])
        except SettingsError as error:
            if problems is not None:
                problems.append(str(error))
            elif MIRROR not in str(error):
                # Only downloads use the mirror, so a bad value must not stop a lesson.
                raise
    return values


def change_env_file(path: Path, changes: Mapping[str, str | None]) -> None:
    """Set these names, or remove those given None. Other lines stay. Only the user may read it."""
    lines = []
    for number, line in enumerate(_lines(path) if path.exists() else [], start=1):
        try:
            setting = _read_line(line.strip(), path, number)
        except SettingsError:  # It would stop the new settings from being read.
            lines.append(f"# {line}")
            continue
        if not (setting and setting[0] in changes):
            lines.append(line)
    if lines and not lines[-1].endswith(("\n", "\r")):
        lines[-1] += "\n"
    ending = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    lines += [f"{name}={_quoted(value)}{ending}" for name, value in changes.items() if value]
    target = path.resolve()
    # mkstemp makes a file that only this user can read.
    handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".env.")
    try:
        with os.fdopen(handle, "w", encoding="utf-8", newline="") as file:
            file.writelines(lines)
        Path(draft).replace(target)
    finally:
        Path(draft).unlink(missing_ok=True)


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w./:@+-]+", value):
        return value
    return "'" + value.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _lines(path: Path) -> list[str]:
    not_utf8 = SettingsError(
        _(
            "{path} is not UTF-8 text. Save it again as UTF-8, in an editor such as Notepad. "
            "Or rename it, and run `course model NAME` to write a new one.",
            path=path,
        )
    )
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = file.readlines()
    except UnicodeDecodeError:
        raise not_utf8 from None
    except OSError as error:
        raise SettingsError(
            _(
                "Cannot read {path}: {reason}. Check its rights.",
                path=path,
                reason=_(str(error.strerror)),
            )
        ) from None
    if any("\0" in line for line in lines):
        raise not_utf8
    return lines


def _read_line(line: str, path: Path, number: int) -> tuple[str, str] | None:
    """The course's setting on this line, if it has one."""
    written, equals, value = line.removeprefix("export ").partition("=")
    name = written.strip().upper()
    if name in SETTING_NAMES and (json := re.fullmatch(r"\s*(\{.*\})\s*(#[^\"]*)?", value)):
        return name, json[1]  # dotenv would take a # inside it for a comment.
    if name in SETTING_NAMES and equals and not _OPEN_QUOTE.fullmatch(value.strip()):
        parsed = dotenv_values(stream=io.StringIO(f"{name}={value}"), interpolate=False).get(name)
        if parsed is not None:
            return name, parsed
    name = unicodedata.normalize("NFKC", written).strip().upper()
    if name.startswith("#"):
        return None
    # dotenv would skip a line that it cannot read. The course would then stay offline with no
    # explanation, so a line that looks like one of our settings is an error.
    letters = re.sub("[^A-Z]", "", name)
    is_other_name = name.isidentifier() and name.isascii() and letters not in _BY_LETTERS
    meant = next((known for each, known in _BY_LETTERS.items() if each in letters), None)
    if meant and not is_other_name:
        raise SettingsError(
            _(
                "Line {number} of {path} cannot be read. "
                "Write it as {meant}=value, in half-width letters with _ between the words, with a "
                "plain = and any quotes closed.",
                number=number,
                path=path,
                meant=meant,
            )
        )
    # Compare the names without "COURSE". Otherwise another program's COURSE_CODE would look like a
    # misspelling of COURSE_MODEL.
    rest = letters[len("COURSE") :]
    ends = {each.removeprefix("COURSE"): known for each, known in _BY_LETTERS.items()}
    close = [end for end in ends if rest.startswith(end)] or get_close_matches(rest, ends, 1, 0.8)
    if close and get_close_matches(letters[: len("COURSE")], ["COURSE"], 1, 0.8):
        meant = ends[close[0]]
        raise SettingsError(
            _(
                "Line {number} of {path} sets an unknown name. Did you mean {meant}?",
                number=number,
                path=path,
                meant=meant,
            )
        )
    return None
