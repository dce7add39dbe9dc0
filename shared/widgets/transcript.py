"""A conversation as HTML, for the playground."""

from collections.abc import Iterator
from itertools import groupby

from shared.display.trace import trace
from shared.display.view import Row, heading, panel, pre, rows_view
from shared.widgets.logic.conversation import Conversation, Crash, Event, Progress, Request, Resumed
from shared.widgets.logic.json_text import compact

PROGRESS_LINES = 5


def transcript(events: list[Event]) -> str:
    return "".join(_blocks(events))


def summary(chat: Conversation) -> str:
    """The tools in the last request, the state and the thread's id."""
    requests = [e for e in chat.events if isinstance(e, Request) and not e.nested]
    offered = _names(requests[-1]) if requests else "no request yet"
    lines = [f"messages: {len(chat.state.get('messages', ()))}"]
    lines += [f"{k} = {compact(v)}" for k, v in sorted(chat.state.items()) if k != "messages"]
    rows = [
        Row("Tools offered", offered, "in the last request", "model"),
        Row("State", "\n".join(lines)),
        Row("Thread", chat.thread_id),
    ]
    return rows_view(rows).html


def _blocks(events: list[Event]) -> Iterator[str]:
    requests = 0
    for _, group in groupby(events, type):
        run = list(group)
        if progress := [event.text for event in run if isinstance(event, Progress)]:
            cut = len(progress) > PROGRESS_LINES
            note = f"the last {PROGRESS_LINES} of {len(progress)}" if cut else ""
            yield panel(heading("Progress", note) + pre("\n".join(progress[-PROGRESS_LINES:])))
        for event in run:
            if isinstance(event, Request):
                requests += 1
                label = f"Request {requests}" + (", from inside a tool" if event.nested else "")
                yield panel(heading(label, f"offers {_names(event)}"))
            elif isinstance(event, Resumed):
                yield rows_view([Row("Resumed", event.text, tone="warning")]).html
            elif isinstance(event, Crash):
                note = "the playground answers the open calls, so that the thread can go on"
                row = Row("The run crashed", event.text, note if event.unanswered else "", "error")
                yield rows_view([row]).html
            elif not isinstance(event, Progress):
                yield trace(event).html


def _names(request: Request) -> str:
    return ", ".join(request.tools) or "no tools"
