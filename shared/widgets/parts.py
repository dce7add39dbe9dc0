"""What the three views share: their style, their panes and their guard against double clicks."""

import time
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

import ipywidgets as w
from IPython.core.getipython import get_ipython

from shared.display.view import Row, heading, panel, pre, rows_view
from shared.widgets.logic import clicks
from shared.widgets.logic.running import FAILURES, describe

_STYLE = """<style>
.course-widget { --jp-widgets-font-size: 15px; --jp-widgets-inline-height: 30px; font-size: 15px; }
.course-widget .widget-html-content { font-size: 15px; line-height: 1.3; min-width: 0; }
.course-widget .widget-html code { font-size: inherit; }
.course-widget .widget-html pre { font: 14px/1.3 var(--jp-code-font-family, monospace); }
.course-widget textarea { font-family: var(--jp-code-font-family, monospace); }
.course-widget .widget-box { overflow: visible; }
.course-widget .jupyter-button.mod-primary { background: #1565c0; color: white; }
.course-widget .widget-dropdown > select { appearance: auto; background-image: none; }
</style>"""


class Actions:
    """Runs a widget's actions one at a time, once per double click, with any error shown."""

    def __init__(self, refresh: Callable[[], None]) -> None:
        self.busy = False
        self.message = html("course-message")
        self._refresh = refresh
        self._last: clicks.Handled | None = None

    def button(self, label: str, action: Callable[[], None], *, main: bool = False) -> Any:
        layout = {"width": "auto", "min_width": "7em", "flex": "0 0 auto"}
        button = w.Button(description=label, button_style="primary" if main else "", layout=layout)
        button.on_click(lambda _: self.run(action))
        return button

    def run(self, action: Callable[[], None]) -> None:
        sent, started = _time_sent(), time.monotonic()
        if self.busy or clicks.is_repeat(self._last, sent, started):
            return
        self.busy, self.message.value = True, ""
        try:
            self._refresh()
            action()
            self._refresh()
            if sent is not None:
                # Buttons stay grey while a click would be dropped, so none is lost unseen.
                time.sleep(max(0, started + clicks.DOUBLE_CLICK_SECONDS - time.monotonic()))
        except FAILURES as error:
            self.say(Row("Error", describe(error), tone="error"))
        finally:
            self.busy = False
            self._last = clicks.Handled(sent, started, time.monotonic())
            self._refresh()

    def say(self, row: Row) -> None:
        self.message.value = rows_view([row]).html


def _time_sent() -> float | None:
    """When the browser sent the message that the kernel is handling."""
    kernel = getattr(get_ipython(), "kernel", None)
    header = kernel.get_parent().get("header", {}) if kernel else {}
    date = header.get("date") if header.get("msg_type") == "comm_msg" else None
    return date.timestamp() if isinstance(date, datetime) else None


def html(name: str = "", value: str = "") -> Any:
    widget = w.HTML(value, layout={"margin": "0 2px"})
    return widget.add_class(name) if name else widget


def open_rows(rows: Iterable[Row]) -> str:
    """Rows that are never folded, for text that is the point of the widget."""
    return "".join(
        panel(heading(row.label, row.note) + pre(row.body, fold=False), row.tone) for row in rows
    )


def scrolling(content: str, height: int, *, to_end: bool = False) -> str:
    # A reversed column opens scrolled to its end, with no script.
    direction = "column-reverse" if to_end else "column"
    style = f"max-height:{height}px;overflow-y:auto;display:flex;flex-direction:{direction}"
    return f'<div style="{style}"><div>{content}</div></div>'


def column(*children: Any, share: int = 1) -> Any:
    return w.VBox(children, layout={"flex": f"{share} 1 {share * 5}em", "min_width": "16em"})


def columns(*children: Any) -> Any:
    return w.HBox(children, layout={"flex_flow": "row wrap", "grid_gap": "8px"})


def shown(widget: Any, visible: bool) -> None:
    widget.layout.display = None if visible else "none"


def frame(name: str, summary: str, *children: Any) -> Any:
    style = w.HTML(_STYLE, layout={"display": "none"})
    box = _Frame([style, *children], layout={"grid_gap": "4px"})
    box.summary = summary
    return box.add_class("course-widget").add_class(name)


class _Frame(w.VBox):  # type: ignore[misc]
    summary = ""

    def __repr__(self) -> str:
        # What a saved notebook shows on GitHub, in place of a dump of every child.
        return f"[{self.summary}. Run this cell in Jupyter to use it.]"
