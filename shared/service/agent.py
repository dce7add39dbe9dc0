"""The agent that this service runs. Your own tools and rules go here."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, ToolCallLimitMiddleware
from langchain.chat_models import BaseChatModel

from ..office import SYSTEM_PROMPT, Assistant, build_office_agent
from .history import RecentTurns
from .settings import HISTORY_TOKENS, MAX_TOOL_CALLS, ROLES, SettingsProblem
from .storage import Storage


def build_assistant(model: BaseChatModel, storage: Storage) -> Assistant:
    middleware: list[AgentMiddleware[Any, Any]] = [
        RecentTurns(HISTORY_TOKENS),
        ToolCallLimitMiddleware(run_limit=MAX_TOOL_CALLS),
    ]
    agent = build_office_agent(
        model,
        system_prompt=SYSTEM_PROMPT,
        extra_tools=[],
        extra_middleware=[_require_async(each) for each in middleware],
        answer_schema=None,
        permissions=ROLES,
        database=storage.orders,
        checkpointer=storage.checkpointer,
        store=storage.store,
    )
    return Assistant(agent)


def _require_async(middleware: AgentMiddleware[Any, Any]) -> AgentMiddleware[Any, Any]:
    """A sync hook would fail only when a request reaches it, and only the log would say why."""

    def has(hook: str) -> bool:
        return getattr(type(middleware), hook) is not getattr(AgentMiddleware, hook)

    for hook in ("wrap_model_call", "wrap_tool_call"):
        if has(hook) and not has(f"a{hook}"):
            raise SettingsProblem(
                f"The service is async. Write the {hook} of {middleware.name} "
                "with `async def`, and with `await handler(request)`."
            )
    return middleware
