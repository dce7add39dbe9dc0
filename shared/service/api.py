"""The HTTP routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent
from langchain.chat_models import BaseChatModel
from pydantic import BaseModel, Field, StrictBool

from ..office import Assistant, Reply, User, build_office_agent
from .approval_queue import ApprovalQueue, Decided, QueuedApproval, queued
from .conversations import Conversations
from .history import RecentTurns
from .settings import HISTORY_TOKENS, MAX_MESSAGE_CHARACTERS, ROLES, Settings
from .storage import Storage, open_sqlite

routes = APIRouter()


def create_app(model: BaseChatModel, settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        async with _open_storage(settings) as storage:
            agent = build_office_agent(
                model,
                database=storage.orders,
                checkpointer=storage.checkpointer,
                store=storage.store,
                permissions=ROLES,
                extra_middleware=[RecentTurns(HISTORY_TOKENS)],
            )
            conversations = Conversations(Assistant(agent), storage)
            queue = ApprovalQueue(conversations, settings)
            yield {"settings": settings, "conversations": conversations, "queue": queue}
            await conversations.finish()

    # JSON can take twelve bytes to write one character.
    largest_body = 12 * MAX_MESSAGE_CHARACTERS + 1_000
    app = FastAPI(title="Office assistant", lifespan=lifespan, max_body_size=largest_body)
    app.exception_handler(RequestValidationError)(_explain_invalid_request)
    app.include_router(routes)
    return app


def _open_storage(settings: Settings) -> AbstractAsyncContextManager[Storage]:
    if not settings.database_url:
        return open_sqlite(settings.folder)
    from .postgres import open_postgres

    return open_postgres(settings.database_url)


def _explain_invalid_request(request: Request, error: RequestValidationError) -> JSONResponse:
    """FastAPI's own answer repeats the whole input."""
    faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
    return JSONResponse({"detail": "; ".join(faults)}, 422)


class Message(BaseModel, extra="forbid", str_strip_whitespace=True):
    text: str = Field(min_length=1, max_length=MAX_MESSAGE_CHARACTERS)


class Verdict(BaseModel, extra="forbid"):
    approved: StrictBool  # A plain bool would also take "yes" and 1.


@dataclass(frozen=True)
class Answer:
    text: str
    approvals: list[QueuedApproval]


@dataclass(frozen=True)
class Transcript:
    messages: list[dict[str, str]]
    approvals: list[QueuedApproval]


Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def _caller(request: Request, given: Credentials) -> User:
    settings: Settings = request.state.settings
    if given and (user := settings.user_with_token(given.credentials)):
        return user
    advice = "The token is missing or wrong. Send the header `Authorization: Bearer TOKEN`."
    raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})


async def _conversations(request: Request) -> Any:
    return request.state.conversations


async def _queue(request: Request) -> Any:
    return request.state.queue


Caller = Annotated[User, Depends(_caller)]
Threads = Annotated[Conversations, Depends(_conversations)]
Queue = Annotated[ApprovalQueue, Depends(_queue)]


async def _own_thread(thread_id: str, user: Caller, threads: Threads) -> str:
    await threads.require_own(user, thread_id)
    return thread_id


OwnThread = Annotated[str, Depends(_own_thread)]


@routes.post("/threads", status_code=201)
async def create_thread(user: Caller, threads: Threads) -> dict[str, str]:
    return {"id": await threads.create(user)}


@routes.get("/threads")
async def list_threads(user: Caller, threads: Threads) -> list[str]:
    return await threads.ids(user)


@routes.get("/threads/{thread_id}")
async def read_thread(
    thread: OwnThread, user: Caller, threads: Threads, queue: Queue
) -> Transcript:
    roles = {"human": "user", "ai": "assistant"}  # Tool results are written for the model only.
    said = [each for each in await threads.messages(thread) if each.type in roles and each.text]
    messages = [{"role": roles[each.type], "text": str(each.text)} for each in said]
    return Transcript(messages, await queue.on_thread(user, thread))


@routes.delete("/threads/{thread_id}", status_code=204)
async def delete_thread(thread: OwnThread, user: Caller, threads: Threads) -> None:
    await threads.detach(threads.delete(user, thread))


@routes.post("/threads/{thread_id}/messages")
async def send(thread: OwnThread, message: Message, user: Caller, threads: Threads) -> Answer:
    reply = await threads.detach(threads.send(user, thread, message.text, lambda text: None))
    if reply.failed:
        raise HTTPException(502, reply.text)
    return _answer(reply, user, thread)


async def _started_stream(
    thread: OwnThread, message: Message, user: Caller, threads: Threads
) -> AsyncIterator[ServerSentEvent]:
    """Wait for the first event, because a refusal needs its status before the stream begins."""
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    turn = threads.detach(threads.send(user, thread, message.text, pieces.put_nowait))
    turn.add_done_callback(lambda _: pieces.put_nowait(None))
    if (first := await pieces.get()) is None:
        await turn

    async def events(piece: str | None) -> AsyncIterator[ServerSentEvent]:
        while piece is not None:
            yield ServerSentEvent(event="text", data=piece)
            piece = await pieces.get()
        reply = await turn
        name = "error" if reply.failed else "answer"
        yield ServerSentEvent(event=name, data=_answer(reply, user, thread))

    return events(first)


@routes.post("/threads/{thread_id}/stream", response_class=EventSourceResponse)
async def stream(
    events: Annotated[AsyncIterator[ServerSentEvent], Depends(_started_stream)],
) -> AsyncIterator[ServerSentEvent]:
    async for event in events:
        yield event


@routes.get("/approvals")
async def list_approvals(user: Caller, queue: Queue) -> list[QueuedApproval]:
    return await queue.waiting_for(user)


@routes.post("/approvals/{approval_id}")
async def decide(
    approval_id: str, verdict: Verdict, user: Caller, threads: Threads, queue: Queue
) -> Decided:
    return await threads.detach(queue.decide(user, approval_id, verdict.approved))


def _answer(reply: Reply, user: User, thread_id: str) -> Answer:
    if reply.approvals:
        approvals = [queued(approval, user, thread_id) for approval in reply.approvals]
        return Answer("A manager has been asked to approve this.", approvals)
    return Answer(reply.text, [])
