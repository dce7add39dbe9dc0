"""What each user has asked the assistant to remember."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.messages import SystemMessage
from langchain.tools import ToolRuntime, tool
from langgraph.store.base import Item
from pydantic import Field

from .access import User, current_user

NAMES = ("language", "units")


def namespace(user: User) -> tuple[str, str]:
    # A store refuses dots in a namespace. Hex has none, and keeps different ids different.
    return ("preferences", user.id.encode().hex())


# Fixed choices, because these values end up in the system prompt.
@tool
def save_preferences(
    runtime: ToolRuntime[User],
    language: Annotated[
        Literal["English", "Norwegian", "Portuguese", "Arabic"] | None,
        Field(description="The language to answer in."),
    ] = None,
    units: Annotated[
        Literal["Celsius", "Fahrenheit"] | None, Field(description="The units for temperatures.")
    ] = None,
) -> str:
    """Remember the language or units that the user prefers, for later conversations."""
    user = current_user(runtime)
    if runtime.store is None or not user.id:
        return "Preferences cannot be saved here. They hold for this conversation only."
    chosen = {name: value for name, value in zip(NAMES, (language, units), strict=True) if value}
    # One key each, so that parallel calls cannot overwrite one another.
    for name, value in chosen.items():
        runtime.store.put(namespace(user), name, {"value": value})
    return f"Saved: {', '.join(chosen.values())}." if chosen else "Give a language or units."


class PreferencePrompt(AgentMiddleware[Any, User]):
    """Adds the user's saved preferences to the system prompt."""

    def wrap_model_call(
        self, request: ModelRequest[User], handler: Callable[[ModelRequest[User]], ModelResponse]
    ) -> ModelResponse:
        store, user = request.runtime.store, current_user(request.runtime)
        items = [store.get(namespace(user), name) for name in NAMES] if store and user.id else []
        return handler(_with_preferences(request, items))

    async def awrap_model_call(
        self,
        request: ModelRequest[User],
        handler: Callable[[ModelRequest[User]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        store, user = request.runtime.store, current_user(request.runtime)
        items = [await store.aget(namespace(user), n) for n in NAMES] if store and user.id else []
        return await handler(_with_preferences(request, items))


def _with_preferences(request: ModelRequest[User], items: list[Item | None]) -> ModelRequest[User]:
    lines = [f"Preferred {item.key}: {item.value['value']}." for item in items if item]
    prompt = "\n".join([request.system_prompt or "", *lines])
    return request.override(system_message=SystemMessage(prompt))
