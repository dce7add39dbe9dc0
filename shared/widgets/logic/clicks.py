"""Tell a new click from the second half of a double click.

The kernel reads the second click only after the first one's handler has returned, when any busy
flag is clear again. What gives it away is the time at which the browser sent it.
"""

from dataclasses import dataclass

# The usual double-click time of Windows and macOS.
DOUBLE_CLICK_SECONDS = 0.5


@dataclass(frozen=True)
class Handled:
    """A click that was acted on. `sent` is by the browser's clock, the rest by the kernel's."""

    sent: float | None
    started: float
    finished: float


def is_repeat(last: Handled | None, sent: float | None, now: float) -> bool:
    """Whether a click was made before the last one had been dealt with."""
    if last is None:
        return False
    if sent is None or last.sent is None:
        return now - last.finished < DOUBLE_CLICK_SECONDS
    # Only spans are compared, because the browser's clock need not agree with the kernel's.
    return 0 <= sent - last.sent < max(last.finished - last.started, DOUBLE_CLICK_SECONDS)
