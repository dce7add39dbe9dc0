"""A temporary process that runs one cell at a time, with limits on time and memory."""

import asyncio
import json
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from shared.classroom.errors import CommandError
from shared.classroom.grading.marking import CellFailure
from shared.core.schema import Json
from shared.exercises.time_limits import Stopwatch
from shared.exercises.verdicts import Verdict
from shared.models.settings import offline_environment
from shared.translation.interface import N_, _

MAX_MEMORY_MEGABYTES = 2048
INTERRUPT_WAIT_SECONDS = 3.0
# Windows cannot fork, and on macOS a forked child can crash in the system's libraries.
FORKS = sys.platform == "linux"
_POLL_SECONDS = 0.2
_START_SECONDS = 120
_ENDED: Json = {"ended": True}


class Launcher:
    """Gives fresh kernels, one after another. Its process is started when it is first needed."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None

    @asynccontextmanager
    async def fresh_kernel(self) -> AsyncIterator["Kernel"]:
        """Start a kernel in a new temporary folder, and remove both afterwards."""
        with tempfile.TemporaryDirectory(prefix="course-", ignore_cleanup_errors=True) as folder:
            work = Path(folder, "work")
            work.mkdir()
            # These empty files end the upward search for .env, which could otherwise find the
            # user's keys: on Windows, the temporary folder is inside the home folder.
            (work / ".env").touch()
            Path(folder, ".env").touch()
            kernel, reusable = None, False
            try:
                kernel = Kernel(self, await self._start(folder))
                yield kernel
                reusable = FORKS
            finally:
                if kernel:
                    kernel.kill()
                if not reusable:
                    await self.aclose()
                while self._process and kernel and not kernel.has_ended:
                    kernel.has_ended = await self.receive() == _ENDED

    async def _start(self, folder: str) -> psutil.Process:
        try:
            if self._process is None:
                self._process = await _launch()
            self.send(folder=folder)
            stopwatch = Stopwatch()
            while (reply := await self.poll()) is None:
                if stopwatch.read() > _START_SECONDS:
                    raise OSError(
                        _("it gave no answer in {seconds} seconds", seconds=_START_SECONDS)
                    )
            if "started" not in reply:
                raise OSError(_("it ended at once"))
            return psutil.Process(reply["started"])
        except (OSError, psutil.Error) as error:
            raise CommandError(
                _("A kernel would not start: {error}. Run `course doctor`.", error=error)
            ) from None

    def send(self, **command: Any) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(f"{json.dumps(command)}\n".encode())

    async def poll(self) -> Json | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                return await self.receive()
        return None

    async def receive(self) -> Json:
        while self._process and self._process.stdout:
            with suppress(ValueError):  # An empty line, or half of one from a killed kernel.
                if line := await self._process.stdout.readline():
                    return dict(json.loads(line))
                await self.aclose()
        return _ENDED

    async def aclose(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                _kill(*parent.children(recursive=True), parent)
            if process.stdin:
                process.stdin.close()
            await process.wait()


async def _launch() -> asyncio.subprocess.Process:
    # A `%pip install` in one notebook must not change the packages for all the others.
    environment = offline_environment() | {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1"}
    command = [sys.executable, "-P", "-m", f"{__package__}.in_kernel"]
    if FORKS:
        command.append("--fork")
    return await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env=environment,
        start_new_session=True,  # Ctrl+C is for the grader, and must not look like a failed cell.
        limit=2**24,
    )


def _kill(*processes: psutil.Process) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


class Kernel:
    def __init__(self, launcher: Launcher, process: psutil.Process) -> None:
        self.has_ended = self.timed_out = self.disturbed = False
        self._launcher, self._process = launcher, process
        self._children: set[psutil.Process] = set()

    async def run(
        self, source: str, timeout: float
    ) -> tuple[CellFailure | None, dict[str, Verdict]]:
        """How the cell failed, if it did, and the verdicts of its checks by exercise id."""
        too_long = N_("cell {cell} was still running after {seconds:g} seconds (an endless loop?)")
        stopwatch = Stopwatch()
        self._launcher.send(source=source, timeout=timeout)
        reply = None
        while reply is None:
            reply = await self._launcher.poll()
            self.has_ended = reply == _ENDED
            if self._bytes_in_use() > MAX_MEMORY_MEGABYTES * 2**20:
                too_much = N_("cell {cell} used over {limit} MB of memory")
                return CellFailure(too_much, {"limit": MAX_MEMORY_MEGABYTES}, kernel_lost=True), {}
            if reply is None and stopwatch.read() > timeout + INTERRUPT_WAIT_SECONDS:
                return CellFailure(too_long, {"seconds": timeout}, kernel_lost=True), {}
        if self.has_ended:
            return CellFailure(N_("cell {cell} killed the kernel"), kernel_lost=True), {}
        verdicts = {name: Verdict(*fields) for name, fields in reply["verdicts"].items()}
        was_slow = any(each.was_slow and not each.passed for each in verdicts.values())
        self.timed_out |= reply["timed_out"] or was_slow
        self.disturbed |= reply["disturbed"]
        if reply["timed_out"]:
            return CellFailure(too_long, {"seconds": timeout}), verdicts
        if reply["syntax_error"]:
            return CellFailure(*reply["syntax_error"]), verdicts
        return (_failure_from(*reply["error"]) if reply["error"] else None), verdicts

    def _bytes_in_use(self) -> int:
        used = 0
        for process in self._processes():
            with suppress(psutil.Error):
                used += process.memory_info().rss
        return used

    def _processes(self) -> list[psutil.Process]:
        # The children are remembered, because they cannot be found after the kernel dies.
        with suppress(psutil.Error):
            self._children.update(self._process.children(recursive=True))
        self._children = {child for child in self._children if child.is_running()}
        return [*self._children, self._process]

    def kill(self) -> None:
        _kill(*self._processes())


def _failure_from(name: str, text: str) -> CellFailure:
    if name == "StdinNotImplementedError":
        return CellFailure(N_("cell {cell} calls input(), which cannot be answered during grading"))
    message = " ".join(text.split())
    error = f"{name}: {message}" if message else name
    return CellFailure(N_("cell {cell} raised {error}"), {"error": error}, name)
