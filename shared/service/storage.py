"""What the service keeps, and how it keeps that in SQLite."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.store.base import BaseStore
from langgraph.store.sqlite.aio import AsyncSqliteStore

from ..office import create_database
from ..office.database import Database
from .settings import Settings, SettingsProblem


@dataclass(frozen=True)
class Storage:
    checkpointer: BaseCheckpointSaver[Any]
    store: BaseStore
    orders: Database
    # Takes a thread's id, and keeps the other worker processes away from that thread.
    lock: Callable[[str], AbstractAsyncContextManager[Any]]


def open_storage(settings: Settings) -> AbstractAsyncContextManager[Storage]:
    if not settings.database_url:
        return _open_sqlite(settings.folder)
    from .postgres import open_postgres

    return open_postgres(settings.database_url)


@asynccontextmanager
async def _open_sqlite(folder: Path) -> AsyncIterator[Storage]:
    """Three files in the folder. Only one process may use them, so no shared lock is needed."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        only_process = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise SettingsProblem(
            f"Another process is using {folder}. Stop it, or set DATABASE_URL to run several."
        ) from None
    with only_process:
        async with (
            AsyncSqliteSaver.from_conn_string(str(folder / "threads.db")) as checkpointer,
            AsyncSqliteStore.from_conn_string(str(folder / "store.db")) as store,
        ):
            await checkpointer.setup()
            await store.setup()
            yield Storage(checkpointer, store, create_database(folder / "shop.db"), nullcontext)
