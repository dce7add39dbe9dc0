"""The ways in which the course itself ends a run."""

from shared.core.text import visible


class ExplainedError(Exception):
    """Its message gives the cause and the remedy, which a traceback would push out of sight."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in place of a traceback."""
        return [f"{type(self).__name__}: {visible(str(self))}"]


class ToolLoopError(RuntimeError):
    """A model kept calling tools on one question."""


class Stopped(BaseException):
    """A run was ended from outside. It is not an Exception, so a retry loop cannot catch it."""
