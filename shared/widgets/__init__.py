"""Interactive widgets. A view is loaded on first use, so `logic` imports without ipywidgets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shared.widgets.chat import playground
    from shared.widgets.inspector import tool_inspector
    from shared.widgets.stepper import loop_stepper

__all__ = ["loop_stepper", "playground", "tool_inspector"]

_MODULES = {"loop_stepper": "stepper", "playground": "chat", "tool_inspector": "inspector"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'shared.widgets' has no attribute {name!r}")
    return getattr(import_module(f"shared.widgets.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
