"""A stand-in for a model, for the tests and for a first look. It understands nothing."""

import json
import re
from collections.abc import Iterator
from typing import Any, Self
from uuid import uuid4

from langchain.chat_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGenerationChunk, ChatResult

HELP = "I only know order numbers. Try: Where is A1001? Or: Refund A1001."


class FakeModel(BaseChatModel):
    """Calls a tool for each order number in the question, and then repeats the last result."""

    model_name: str = "the fake model (set MODEL_NAME in .env for a real one)"

    @property
    def _llm_type(self) -> str:
        return "fake"

    def bind_tools(self, tools: Any, **options: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        return generate_from_stream(self._stream(messages))

    def _stream(
        self, messages: list[BaseMessage], *args: Any, **options: Any
    ) -> Iterator[ChatGenerationChunk]:
        last = messages[-1]
        if last.type == "human" and (orders := re.findall(r"A\d{4}", last.text.upper())):
            name = "refund_order" if re.search("(?i)refund|退款", last.text) else "get_order"
            calls = [
                tool_call_chunk(
                    name=name, args=json.dumps({"order_id": order}), id=uuid4().hex, index=index
                )
                for index, order in enumerate(orders)
            ]
            yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_call_chunks=calls))
            return
        answer = last.text if last.type == "tool" else HELP
        for word in re.findall(r"\S+\s*", f"[fake model] {answer}"):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
