"""The HTTP routes."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.sse import EventSourceResponse, ServerSentEvent
from langchain.chat_models import BaseChatModel
from pydantic import BaseModel, Field, StrictBool

from ..office import Reply, User
from ..office.structured import fields_of
from .agent import build_assistant
from .approval_queue import ApprovalQueue, Decided, QueuedApproval, queued
from .conversations import Conversations
from .settings import MAX_MESSAGE_CHARACTERS, Settings
from .storage import open_storage

log = logging.getLogger(__name__)
routes = APIRouter()

FAILED = "The service failed. Your request may have taken effect."
UNFINISHED = "The last turn is still running, or was stopped. It may have taken effect."


def create_app(model: BaseChatModel, settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        async with open_storage(settings) as storage:
            conversations = Conversations(build_assistant(model, storage), storage)
            queue = ApprovalQueue(conversations, settings)
            yield {"settings": settings, "conversations": conversations, "queue": queue}
            await conversations.finish()

    # JSON can take twelve bytes to write one character.
    largest_body = 12 * MAX_MESSAGE_CHARACTERS + 1_000
    app = FastAPI(title="Office assistant", lifespan=lifespan, max_body_size=largest_body)
    app.exception_handler(RequestValidationError)(_explain_invalid_request)
    app.exception_handler(Exception)(lambda request, error: JSONResponse({"detail": FAILED}, 500))
    app.include_router(routes)
    return app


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
    fields: dict[str, Any] | None = None


@dataclass(frozen=True)
class Transcript:
    messages: list[dict[str, Any]]
    approvals: list[QueuedApproval]
    notice: str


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
    saved, approvals = await threads.messages(thread), await queue.on_thread(user, thread)
    said = [each for each in saved if each.type in roles and each.text]
    messages = [
        {"role": roles[each.type], "text": str(each.text), "fields": fields_of(each)}
        for each in said
    ]
    ended = not saved or (saved[-1].type == "ai" and not getattr(saved[-1], "tool_calls", None))
    return Transcript(messages, approvals, "" if ended or approvals else UNFINISHED)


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
        try:
            reply = await turn
        except Exception:
            log.exception("The turn failed")
            reply = Reply(FAILED, failed=True)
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
        return Answer("This waits for a second person's approval.", approvals)
    # A model can send half of a character, which cannot be written as UTF-8.
    return Answer(reply.text.encode(errors="replace").decode(), [], reply.fields)
