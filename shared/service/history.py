"""A bound on how much of a conversation is sent to the model."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.messages import AnyMessage, HumanMessage


class RecentTurns(AgentMiddleware[Any, Any]):
    """Sends the current turn, and as many whole earlier turns as fit. The thread keeps them all."""

    def __init__(self, max_tokens: int) -> None:
        self.max_tokens = max_tokens

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse]],
    ) -> ModelResponse:
        return await handler(request.override(messages=self.recent(request.messages)))

    def recent(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        start, tokens = None, 0
        for index in reversed(range(len(messages))):
            tokens += _tokens(messages[index])
            if tokens > self.max_tokens and start is not None:
                break
            # A cut anywhere else could part a tool's result from its call.
            if isinstance(messages[index], HumanMessage):
                start = index
        return messages[start:]


def _tokens(message: AnyMessage) -> int:
    # A count of bytes is fair to Chinese too, where one character is about one token.
    text = f"{message.content}{getattr(message, 'tool_calls', '')}"
    return 4 + len(text.encode(errors="replace")) // 3
