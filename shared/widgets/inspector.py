"""The tool inspector's view."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w
from langchain_core.utils.function_calling import convert_to_openai_tool

from shared.display.view import Row, heading, panel, pre
from shared.widgets import parts
from shared.widgets.logic.form import Field, Path, arguments, fields
from shared.widgets.logic.inspection import surroundings, try_call
from shared.widgets.logic.json_text import compact, pretty
from shared.widgets.logic.running import as_tools

_OMIT, _OTHER = "(leave out)", "(another value)"


def tool_inspector(*tools: Any, runtime: Any = None) -> Any:
    """A form in which you play the model: call a tool, and read what the model would read.

    Args:
        tools: Tools or plain functions.
        runtime: For tools that take a `ToolRuntime`: a dict with any of the keys `context`,
            `state` and `store`, or a `ToolRuntime` to take them from.
    """
    return _Inspector(tools, runtime).widget


class _Inspector:
    def __init__(self, tools: tuple[Any, ...], runtime: Any) -> None:
        self.tools = as_tools(tools)
        if not self.tools:
            raise TypeError("tool_inspector() needs at least one tool.")
        self.schemas = [convert_to_openai_tool(item)["function"] for item in self.tools]
        self.around = surroundings(runtime)
        # Kept across tools, so that one call can be tried on several.
        self.typed: dict[Path, str] = {}
        self.fields: list[Field] = []

        self.actions = parts.Actions(self.refresh)
        self.choice = w.Dropdown(
            options=[(item.name, number) for number, item in enumerate(self.tools)],
            description="Tool",
            style={"description_width": "initial"},
            layout={"width": "auto"},
        )
        self.choice.observe(lambda _: self.choose(), "index")
        self.schema, self.result = parts.html("course-schema"), parts.html("course-result")
        self.form = w.VBox()
        self.raw = w.Textarea(rows=2, continuous_update=False, layout={"width": "auto"})
        self.call = self.actions.button("Call the tool", self.run, main=True)
        self.call.layout.align_self = "flex-start"
        left = parts.column(self.choice, self.schema, share=4)
        right = parts.column(
            parts.html(value=heading("Arguments", "* is required; an empty field is left out")),
            self.form,
            parts.html(value=heading("As JSON", "this is what is sent; you can edit it")),
            self.raw,
            self.call,
            self.result,
            self.actions.message,
            share=4,
        )
        self.widget = parts.frame("course-inspector", "Tool inspector", parts.columns(left, right))
        self.choose()

    def choose(self) -> None:
        schema = self.schemas[self.choice.index]
        text = parts.scrolling(pre(pretty(schema), fold=False), 450)
        self.schema.value = panel(heading("The model receives") + text, "model")
        self.fields = fields(schema.get("parameters", {}))
        width = min(24, max((len(field.label) for field in self.fields), default=0) + 3)
        self.form.children = [
            _input(field, self.typed.get(field.path, ""), width, self.type) for field in self.fields
        ]
        self.result.value = ""
        self.write_json()

    def type(self, field: Field, text: str) -> None:
        self.typed[field.path] = text
        self.write_json()

    def write_json(self) -> None:
        self.raw.value = compact(arguments({f: self.typed.get(f.path, "") for f in self.fields}))

    def run(self) -> None:
        tool, sent = self.tools[self.choice.index], self.raw.value
        self.result.value = parts.open_rows([Row("Running", "", tool.name)])
        rows = []
        try:
            rows = try_call(tool, sent, self.around)
        finally:
            self.result.value = parts.scrolling(parts.open_rows(rows), 260)

    def refresh(self) -> None:
        self.call.disabled = self.choice.disabled = self.actions.busy


def _input(field: Field, text: str, width: int, changed: Callable[[Field, str], None]) -> Any:
    label = {
        "description": field.label + (" *" if field.required else ""),
        "style": {"description_width": f"{width}ch"},
    }
    layout = {"width": "auto", "flex": "1 1 auto", "min_width": "0"}
    # Sent once, on leaving the box. Sent per key, the last keys could arrive after the click.
    box = w.Text(text, placeholder=field.hint, continuous_update=False, layout=layout)
    box.observe(lambda change: changed(field, change.new), "value")
    if not field.choices:
        box.description, box.style.description_width = label["description"], f"{width}ch"
        return w.HBox([box])

    chosen = text if text in field.choices else _OTHER if text else _OMIT
    menu = w.Dropdown(options=[_OMIT, *field.choices, _OTHER], value=chosen, layout=layout, **label)

    def pick(change: Any) -> None:
        parts.shown(box, change.new == _OTHER)
        box.value = "" if change.new in (_OMIT, _OTHER) else change.new

    menu.observe(pick, "value")
    parts.shown(box, chosen == _OTHER)
    return w.HBox([menu, box])
