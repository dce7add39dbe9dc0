"""Carrying over a 0.2.0 project's threads, approvals and store. It runs in the new project."""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import uuid4

from dotenv import dotenv_values
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain.messages import ToolMessage
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.store.postgres.aio import AsyncPostgresStore
from langgraph.store.sqlite.aio import AsyncSqliteStore

from shared.classroom.errors import CommandError
from shared.translation.interface import _, speaking

_ALL = 1_000_000_000
# In English: a model reads it.
_STOPPED = "This call was stopped before it returned. It may or may not have taken effect."


def _new(module: str) -> Any:
    return import_module(f"shop.{module}")


@wrap_tool_call
async def _always_pause(request: Any, handler: Any) -> Any:
    """Pause every call, so that a waiting approval is kept.

    The tool itself might no longer ask, for example if the order has been refunded since.
    """
    await handler(request)
    _new("approvals").ask_approval("")


@asynccontextmanager
async def _open_old(source: str, on_postgres: bool) -> AsyncIterator[tuple[Any, Any]]:
    saver: Any = AsyncPostgresSaver if on_postgres else AsyncSqliteSaver
    store: Any = AsyncPostgresStore if on_postgres else AsyncSqliteStore
    async with (
        saver.from_conn_string(source if on_postgres else f"{source}/threads.db") as checkpoints,
        store.from_conn_string(source if on_postgres else f"{source}/store.db") as items,
    ):
        yield checkpoints, items


async def _read_thread(agent: Any, thread_id: str) -> tuple[list[Any], list[Any]]:
    """Its messages and its waiting pauses. Only the calls that wait are left without a result."""
    config = {"configurable": {"thread_id": thread_id}}
    state, latest = await agent.aget_state(config), await agent.checkpointer.aget_tuple(config)
    # Release 0.2.0 noted here each approval that was given, before it ran the call.
    address = {"thread_id": thread_id, "checkpoint_ns": "office_owner"}
    record = await agent.checkpointer.aget_tuple({"configurable": address})
    notes = record.pending_writes if record else []
    spent = {value[1] for _task, channel, value in notes if channel == "office_spent"}
    refusal = CommandError(
        _(
            "An approval on thread {thread_id} waits in a tool or middleware of your own, which "
            "the new project lacks. Decide it in the old project first.",
            thread_id=thread_id,
        )
    )
    tasks = {task.id: task for task in state.tasks if task.name == "tools"}
    for task_id, channel, _value in latest.pending_writes if latest else []:
        if channel == "__interrupt__" and task_id not in tasks:
            raise refusal
    messages, waiting = list(state.values.get("messages", [])), []
    start = max((n for n, each in enumerate(messages) if each.type != "tool"), default=0)
    answered = {each.tool_call_id for each in messages[start + 1 :]}
    calls = getattr(messages[start], "tool_calls", []) if messages else []
    unfinished = (task for task in tasks.values() if task.result is None)
    for call in (each for each in calls if each["id"] not in answered):
        task = next(unfinished, None)
        if pauses := [each for each in task.interrupts if each.id not in spent] if task else []:
            if call["name"] != "refund_order" or not isinstance(pauses[0].value, str):
                raise refusal
            waiting.append((pauses[0], datetime.fromisoformat(state.created_at).timestamp()))
        else:
            names = {"tool_call_id": call["id"], "name": call["name"], "id": uuid4().hex}
            messages.append(ToolMessage(_STOPPED, status="error", **names))
    return messages, waiting


def _turns(messages: list[Any], is_waiting: bool) -> list[dict[str, Any]]:
    """The rows from which the new project reads the same transcript as the old one showed."""
    answer, rows = _new("turn").Answer, list[dict[str, Any]]()
    for each in messages:
        text = _new("approvals").whole(each.text)
        if each.type == "human":
            rows.append({"message": text, "outcome": asdict(answer())})
        elif each.type == "ai" and text:
            if not rows or rows[-1]["outcome"]["text"]:
                rows.append({"message": None})
            rows[-1]["outcome"] = asdict(answer(text, each.response_metadata.get("office_fields")))
    if rows:
        rows[-1]["outcome"]["failed"] = messages[-1].type != "ai" and not is_waiting
    return rows


async def _carry_thread(
    service: Any, old: Any, thread_id: str, user_id: str, created: float
) -> int:
    """Returns how many approvals wait on it."""
    messages, waiting = await _read_thread(old, thread_id)
    config, approvals = {"configurable": {"thread_id": thread_id}}, []
    if messages:
        sources = {each.name for each in messages if each.type == "tool"}
        values = {"messages": messages, "untrusted": bool(sources - _new("tools").TRUSTED)}
        await service.agent.aupdate_state(config, values, as_node="model")
    if waiting:
        why = next((each.text for each in reversed(messages) if each.type == "human"), "")
        # This run only pauses. The asker's real role is checked when the approval is decided.
        context = service.context_of(_new("auth").User(user_id, "manager"))
        turn = _new("turn").Turn(0, thread_id, context, why)
        await turn.run(service.agent, None, _new("traces").Trace())
        rows = {row["pause"]["id"]: row for row in turn.waiting()}
        pauses = (await service.agent.aget_state(config)).interrupts  # in the order of the calls
        for place, ((was, asked), now) in enumerate(zip(waiting, pauses, strict=True)):
            row = rows[now.id] | {"id": f"{thread_id}-{was.id}", "created": asked + place / 1e5}
            # If the amount has changed since this was asked, a yes leads to a new question.
            row["pause"]["question"] = row["pause"]["value"]["question"] = was.value
            approvals.append(row)

    def insert(db: Any) -> None:
        tables = _new("tables")
        db.execute(
            tables.threads.insert(), {"id": thread_id, "user_id": user_id, "created": created}
        )
        same = {"thread_id": thread_id, "user_id": user_id, "started": created, "alive_until": 0}
        for turn in _turns(messages, bool(waiting)):
            db.execute(tables.turns.insert(), turn | same)
        for approval in approvals:
            db.execute(tables.approvals.insert(), approval)

    await service.storage.transact(insert)
    return len(approvals)


async def _carry_store(service: Any, saver: Any, store: Any) -> list[int]:
    # LangGraph reads a checkpoint through a graph. Any agent has the two nodes that matter.
    old, counts = create_agent(service.model, _new("tools").TOOLS, checkpointer=saver), []
    # Use a time in the past, so that the copied turns do not count towards the rate limit.
    earlier = time.time() - 120
    for namespace in await store.alist_namespaces(limit=_ALL):
        found = await store.asearch(namespace, limit=_ALL, refresh_ttl=False)
        items = sorted((i for i in found if i.namespace == namespace), key=lambda i: i.created_at)
        for place, item in enumerate(items):
            if namespace[0] == "threads" and len(namespace) == 2:
                created = item.created_at.replace(tzinfo=item.created_at.tzinfo or UTC).timestamp()
                created = min(created, earlier) + place / 1e5  # Equal times would lose the order.
                user_id = bytes.fromhex(namespace[1]).decode()
                counts.append(await _carry_thread(service, old, item.key, user_id, created))
            elif namespace != ("unfinished",):
                await service.storage.store.aput(namespace, item.key, item.value)
    return counts


async def _carry(source: str, new_url: str) -> None:
    tools, settings, counts = _new("tools"), _new("settings"), []
    tools.own_middleware = lambda settings: [_always_pause]
    # These settings name no model, whatever .env does.
    # In English: it is a setting.
    own = settings.Settings(users=f"nobody guest {uuid4().hex}", database_url=new_url)
    async with _new("service").open_service(own) as service:
        if source:
            async with _open_old(source, bool(new_url)) as (saver, store):
                counts = await _carry_store(service, saver, store)
    print(
        _(
            "Carried over: .env and the data. Threads: {threads}. Approvals: {approvals}.",
            threads=len(counts),
            approvals=sum(counts),
        )
    )
    try:
        users = dotenv_values(".env", interpolate=False).get("USERS")
        _new("auth").Users(users or "", tools.PERMISSIONS)
    except settings.SettingsProblem as problem:
        print(
            _(
                "{problem} It starts once USERS fits PERMISSIONS in shop/tools/__init__.py.",
                problem=problem,
            )
        )


def _main(source: str, new_url: str) -> None:
    sys.path.insert(0, str(Path.cwd()))
    try:
        # psycopg cannot use the event loop that Windows has by default.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(_carry(source, new_url))
    except CommandError as error:
        sys.exit(str(error))
    except Exception as error:
        # Only the first line is shown, because later lines can quote the user's data.
        cause = (str(error) or repr(error)).splitlines()[0]
        sys.exit(_("Cannot carry over the old data: {cause}", cause=cause))


if __name__ == "__main__":
    language, *arguments = json.load(sys.stdin)
    with speaking(language):
        _main(*arguments)
