"""`tool_inspector`: a form that calls one tool, as a model would."""

from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from shared.core.text import json_or_repr, width_of
from shared.core.tools import schema_of
from shared.display.tools import as_tools
from shared.display.view import Row, heading, panel, pre
from shared.translation.interface import N_, _
from shared.widgets import controls
from shared.widgets.logic.form import FormField, form_arguments, form_fields
from shared.widgets.logic.inspection import RuntimeParts, runtime_parts, try_call
from shared.widgets.logic.json_text import pretty
from shared.widgets.panel import Actions, Panel, Values

_OTHER = N_("(another value)")


def tool_inspector(*tools: Any, runtime: Any = None) -> Panel:
    """A form in which you play the model: call a tool, and read what the model would read.

    Args:
        tools: Tools or plain functions.
        runtime: For tools that take a `ToolRuntime`: a dict with any of the keys `context`,
            `state` and `store`, or a `ToolRuntime` to take them from.
    """
    if not (offered := as_tools(tools)):
        raise TypeError(_("tool_inspector() needs at least one tool."))
    return _Inspector(offered, runtime_parts(runtime))


class _Inspector(Panel):
    def __init__(self, tools: list[BaseTool], runtime: RuntimeParts) -> None:
        self.tools, self.runtime = tools, runtime
        # By the field's path. It is kept across tools, so that one call can be tried on several.
        self.typed: dict[tuple[str, ...], str] = {}
        self.result: list[Row] = []
        self.json_was_edited = False
        self.choose_tool(0)
        names = {str(number): item.name for number, item in enumerate(tools)}
        right = (
            heading(_("Arguments"), _("* is required; an empty field is left out"))
            + controls.region("form")
            + heading(_("As JSON"), _("this is what is sent; you can edit it"))
            + controls.line(controls.text_area("json", "{}", aria_label="JSON", data_report=True))
            + controls.region("call")
            + controls.region("result")
        )
        super().__init__(
            _("Tool inspector"),
            "course-inspector",
            controls.labelled(_("Tool"), controls.menu("tool", _("Tool"), names)),
            controls.columns(controls.region("schema"), right),
        )

    def choose_tool(self, number: int) -> None:
        self.number, self.tool = number, self.tools[number]
        self.form_fields = form_fields(schema_of(self.tool).arguments)
        width = min(24, max((width_of(field.label) for field in self.form_fields), default=0) + 3)
        rows = "".join(_field_row(f, self.typed.get(f.path, "")) for f in self.form_fields)
        self.form = controls.element("div", rows, style=f"--label-width:{width}ch")
        sent = pre(pretty(convert_to_openai_tool(self.tool)["function"]), fold=False)
        self.schema = panel(
            heading(_("The model receives")) + controls.scrolling(sent, 450), "model"
        )

    def regions(self) -> dict[str, str]:
        return {
            "schema": self.schema,
            "form": self.form,
            "call": controls.line(controls.button(_("Call the tool"), self.call_action, main=True)),
            "result": controls.scrolling(controls.open_rows(self.result), 260),
        }

    @property
    def call_action(self) -> str:
        """Names the tool whose form is shown, so that a click can never call another one."""
        # In English: it is never shown.
        return f"call {self.number}"

    def actions(self) -> Actions:
        return {self.call_action: self.call}

    def on_edit(self, name: str, values: Values) -> None:
        self.result, self.json_was_edited = [], name == "json"
        if not self.json_was_edited:
            self.read_form(values)
            if name == "tool":
                self.choose_tool(int(values["tool"]))
            self.fill("json", self.form_as_json())

    def read_form(self, values: Values) -> None:
        for field in self.form_fields:
            chosen = values.get(_name("menu", field), _OTHER)
            typed = values.get(_name("box", field), self.typed.get(field.path, ""))
            self.typed[field.path] = typed if chosen == _OTHER else chosen

    def form_as_json(self) -> str:
        typed = {field: self.typed.get(field.path, "") for field in self.form_fields}
        return json_or_repr(form_arguments(typed))

    def call(self, values: Values) -> None:
        # A busy kernel has not yet written the form's last edit into the JSON box.
        self.read_form(values)
        arguments = values["json"] if self.json_was_edited else self.form_as_json()
        self.fill("json", arguments)
        self.result = [Row(_("Running"), "", self.tool.name)]
        self.redraw()
        try:
            self.result = try_call(self.tool, arguments, self.runtime)
        except BaseException:
            self.result = []
            raise


def _name(control: str, field: FormField) -> str:
    return f"{control} {json_or_repr(field.path)}"


def _field_row(field: FormField, text: str) -> str:
    label, box_name = field.label + (" *" if field.required else ""), _name("box", field)
    if not field.choices:
        box = controls.text_box(box_name, text, placeholder=field.hint, data_report=True)
        return controls.line(controls.labelled(label, box, class_="course-field"))
    options = {"": _("(leave out)"), **{each: each for each in field.choices}, _OTHER: _(_OTHER)}
    menu = controls.menu(_name("menu", field), label, options, text if text in options else _OTHER)
    box = controls.text_box(
        box_name,
        "" if text in options else text,
        placeholder=field.hint,
        data_report=True,
        data_if=_name("menu", field),
        data_is=_OTHER,
    )
    return controls.line(controls.labelled(label, menu, class_="course-field"), box)
