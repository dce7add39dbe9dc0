"""Each user's threads, and running one turn at a time on each."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakValueDictionary

from fastapi import HTTPException
from langchain.messages import AnyMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.store.base import SearchItem

from ..office import Approval, Assistant, Decision, Reply, User
from .settings import MAX_TURNS, SECONDS_FOR_A_TURN, SECONDS_TO_WAIT
from .storage import Storage

T = TypeVar("T")

# The store's list of threads on which an approval may wait.
UNFINISHED = ("unfinished",)
_PAGE = 500


class Conversations:
    def __init__(self, assistant: Assistant, storage: Storage) -> None:
        self.assistant, self.storage = assistant, storage
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._tasks: set[asyncio.Task[Any]] = set()

    async def create(self, user: User) -> str:
        thread_id = uuid4().hex
        await self.storage.store.aput(_threads_of(user), thread_id, {})
        return thread_id

    async def ids(self, user: User) -> list[str]:
        return [item.key for item in await self.listed(_threads_of(user))]

    async def require_own(self, user: User, thread_id: str) -> None:
        # One answer for both cases, so that nobody learns which threads exist.
        if not thread_id.isalnum() or not await self.storage.store.aget(
            _threads_of(user), thread_id
        ):
            raise HTTPException(404, "You have no thread with that id.")

    async def messages(self, thread_id: str) -> list[AnyMessage]:
        state = await self.assistant.agent.aget_state(_config(thread_id))
        return list(state.values.get("messages", []))

    async def waiting(self, user: User, thread_id: str) -> list[Approval]:
        agent, config = self.assistant.agent, _config(thread_id)
        # `apending` alone would give a thread that has just been deleted an owner again.
        if not (await agent.aget_state(config)).interrupts:
            return []
        pauses = await agent.apending(config, context=user)
        return [Approval.of(pause) for pause in pauses]

    async def delete(self, user: User, thread_id: str) -> None:
        async with self.alone(thread_id):
            await self.storage.store.adelete(UNFINISHED, thread_id)
            await self.storage.checkpointer.adelete_thread(thread_id)
            await self.storage.store.adelete(_threads_of(user), thread_id)

    async def send(
        self, user: User, thread_id: str, text: str, on_text: Callable[[str], None]
    ) -> Reply:
        """Wait for the thread's earlier turns, and run this one."""
        async with self.alone(thread_id):
            await self.require_own(user, thread_id)  # It may have been deleted during the wait.
            if await self.waiting(user, thread_id):
                raise HTTPException(
                    409, "This thread waits for an approval. Send this later, or in a new thread."
                )
            earlier = await self.messages(thread_id)
            if sum(isinstance(each, HumanMessage) for each in earlier) >= MAX_TURNS:
                raise HTTPException(409, f"A thread holds {MAX_TURNS} turns. Start a new one.")
            return await self.run(user, thread_id, text, on_text)

    async def run(
        self,
        user: User,
        thread_id: str,
        message: str | Decision,
        on_text: Callable[[str], None] = lambda text: None,
    ) -> Reply:
        """Run a turn as the thread's user. The caller must be `alone` on the thread."""
        # This is written first, so that an approval is found even if the worker dies as it pauses.
        await self.storage.store.aput(UNFINISHED, thread_id, {"user": user.id})
        try:
            async with asyncio.timeout(SECONDS_FOR_A_TURN):
                async for part in self.assistant.astream(user, message, thread_id):
                    if isinstance(part, Reply):
                        reply = part
                    else:
                        on_text(part)
        except TimeoutError:
            reply = Reply("That took too long, and was stopped. Ask me to check.", failed=True)
        if not (await self.waiting(user, thread_id) if reply.failed else reply.approvals):
            await self.storage.store.adelete(UNFINISHED, thread_id)
        return reply

    @asynccontextmanager
    async def alone(self, thread_id: str) -> AsyncIterator[None]:
        """Two runs at once would start from the same checkpoint, and one of them would be lost."""
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(SECONDS_TO_WAIT):
                    await held.enter_async_context(
                        self._locks.setdefault(thread_id, asyncio.Lock())
                    )
                    await held.enter_async_context(self.storage.lock(thread_id))
            except TimeoutError:
                raise HTTPException(503, "The service is busy, and did nothing.") from None
            yield

    def detach(self, work: Coroutine[Any, Any, T]) -> asyncio.Future[T]:
        """Let the work finish even if its client leaves."""
        task = asyncio.create_task(work)
        self._tasks.add(task)  # The event loop alone would not keep the task alive.
        task.add_done_callback(self._tasks.discard)
        return asyncio.shield(task)

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def listed(self, namespace: tuple[str, ...]) -> list[SearchItem]:
        """All the store's items there, oldest first."""
        limit = _PAGE
        # Pages could skip an item when another request deletes one, so ask for more each time.
        while len(items := await self.storage.store.asearch(namespace, limit=limit)) == limit:
            limit *= 4
        own = [item for item in items if item.namespace == namespace]
        return sorted(own, key=lambda item: item.created_at)


def _threads_of(user: User) -> tuple[str, str]:
    # A store refuses dots in a namespace. Hex has none, and keeps different ids different.
    return ("threads", user.id.encode().hex())


def _config(thread_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id}}
