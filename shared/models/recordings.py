"""What a real model once answered, saved under the exact request that it answered."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import httpx2

from shared.core.files import replace_file
from shared.core.paths import course_root
from shared.core.schema import Json
from shared.models.env_file import SettingsError, find_upwards

REHEARSAL_FILE = "rehearsal.json"
REHEARSAL_VARIABLE = "COURSE_REHEARSAL"  # The path of a rehearsal that is somewhere else.
# While a notebook is being recorded, this variable holds the address of the recorder.
RECORDER_VARIABLE = "COURSE_RECORDER"
_NOT_THE_QUESTION = ("model", "stream", "stream_options")

Recording = dict[str, Json]
"""By `request_key`. A reply has `model`, and either `message` and `finish_reason`, or `error`."""


def request_key(body: Json) -> str:
    asked = {name: value for name, value in body.items() if name not in _NOT_THE_QUESTION}
    # Python 3.13 removes the indentation of docstrings, which become descriptions.
    tools = re.sub(r"\\n +", r"\\n", json.dumps(asked.pop("tools", []), sort_keys=True))
    return hashlib.sha256((json.dumps(asked, sort_keys=True) + tools).encode()).hexdigest()[:24]


def recording_path(name: str) -> Path:
    if not re.fullmatch(r"\w+", str(name), re.ASCII):
        raise ValueError(f"A recording's name has only letters, digits and _, unlike {name!r}.")
    return course_root() / "recordings" / f"{name}.json"


def read_recording(path: Path) -> Recording:
    return _read(path, path.stat().st_mtime_ns) if path.is_file() else {}


@lru_cache(maxsize=16)
def _read(path: Path, version: int) -> Recording:
    try:
        replies: Recording = json.loads(path.read_bytes())["replies"]
        if all("model" in r and ("error" in r or "message" in r) for r in replies.values()):
            return replies
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise SettingsError(f"{path} is not a readable recording. Delete it, and record it again.")


def write_recording(path: Path, replies: Recording) -> None:
    text = json.dumps({"format": 1, "replies": replies}, indent=1, ensure_ascii=False)
    replace_file(path, f"{text}\n".encode("utf-8", "backslashreplace"))


@dataclass(frozen=True)
class Playback:
    """The recordings that one model plays from."""

    name: str | None
    is_rehearsal: bool
    recordings: tuple[Recording, ...]
    recorder: str | None

    def find(self, body: Json) -> Json | None:
        if self.recorder:
            asked = {"name": self.name, "body": body}
            response = httpx2.post(self.recorder, json=asked, timeout=None, trust_env=False)
            reply: Any = response.raise_for_status().json()
            return reply or None
        key = request_key(body)
        return next((each[key] for each in self.recordings if key in each), None)


def open_playback(name: str | None, *, rehearsal: bool) -> Playback | None:
    """An instructor's rehearsal, if it is wanted, and then the course's recording of that name."""
    if name is None and not rehearsal:
        return None
    paths = [] if name is None else [recording_path(name)]
    if recorder := os.environ.get(RECORDER_VARIABLE):
        return Playback(name, rehearsal, (), recorder)
    if paths and not paths[0].is_file():
        known = ", ".join(sorted(path.stem for path in paths[0].parent.glob("*.json")))
        raise ValueError(f"The course has no recording called {name!r}. It has: {known}.")
    if rehearsal:
        paths.insert(0, rehearsal_path())
    return Playback(name, rehearsal, tuple(map(read_recording, paths)), None)


def rehearsal_path(folder: Path | None = None) -> Path:
    named = os.environ.get(REHEARSAL_VARIABLE)
    path = Path(named) if named else find_upwards(REHEARSAL_FILE, folder)
    if path and path.is_file():
        return path
    raise SettingsError(
        f"Provider replay needs a {REHEARSAL_FILE}, and there is none in or above this folder. "
        "Make one with `course record NOTEBOOK`, or run `course model offline`."
    )
