"""Keeping everything in PostgreSQL, so that several worker processes can share it."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

import psycopg
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.store.postgres.aio import AsyncPostgresStore
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from ..office.data import ORDERS
from ..office.database import SCHEMA
from .settings import SECONDS_TO_WAIT, SettingsProblem
from .storage import Storage

# For each worker. A running turn holds one lock connection, so that is also the most turns at once.
LOCK_CONNECTIONS, DATA_CONNECTIONS = 16, 4
_SECONDS_FOR_DATA = 10

# The connection that holds the running turn's lock. The queue lends it to one user at a time.
_locking: ContextVar[asyncio.Queue[Any] | None] = ContextVar("locking", default=None)


class _Pool(AsyncConnectionPool[Any]):
    """A turn saves through its lock's connection, so one that has lost its lock cannot save."""

    @asynccontextmanager
    async def connection(self, timeout: float | None = None) -> AsyncIterator[Any]:
        if (lender := _locking.get()) is None:
            async with super().connection(timeout) as connection:
                yield connection
            return
        connection = await lender.get()
        try:
            yield connection
        finally:
            lender.put_nowait(connection)


@asynccontextmanager
async def open_postgres(url: str) -> AsyncIterator[Storage]:
    orders = partial(_transaction, url)
    _try_connecting(url)
    # With one pool, turns could hold every connection for their locks and then wait for another.
    async with (
        _pool(url, LOCK_CONNECTIONS, SECONDS_TO_WAIT + 1) as locks,
        _pool(url, DATA_CONNECTIONS, _SECONDS_FOR_DATA) as data,
    ):
        storage = Storage(
            checkpointer := AsyncPostgresSaver(data),
            store := AsyncPostgresStore(data),
            orders,
            partial(_lock, locks),
        )
        async with storage.lock("setup"):  # Workers start together, and only one may make tables.
            await checkpointer.setup()
            await store.setup()
            with orders() as db:
                db.execute(SCHEMA)
                for order in ORDERS:
                    db.execute(
                        "INSERT INTO orders VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", order
                    )
        yield storage


def _try_connecting(url: str) -> None:
    """A pool would try again and again, and then report only that its time is up."""
    try:
        psycopg.connect(url, connect_timeout=10).close()
    except psycopg.OperationalError as error:
        raise SettingsProblem(f"Cannot connect to DATABASE_URL: {error}") from None
    except psycopg.ProgrammingError:
        # This error would quote the address, with its password.
        raise SettingsProblem(
            "DATABASE_URL is malformed. Write postgresql://USER:PASSWORD@HOST/DATABASE."
        ) from None


def _pool(url: str, size: int, timeout: float) -> _Pool:
    async def check(connection: psycopg.AsyncConnection[Any]) -> None:
        try:
            await pool.check_connection(connection)
        except psycopg.Error:
            # After a restart of the database, trying them one by one would take minutes.
            await pool.check()
            raise

    pool: _Pool = _Pool(
        url,
        min_size=1,
        max_size=size,
        timeout=timeout,
        kwargs={"autocommit": True, "row_factory": dict_row},
        check=check,
        open=False,
    )
    return pool


@asynccontextmanager
async def _lock(pool: _Pool, name: str) -> AsyncIterator[None]:
    """The database ends this lock with its connection, so a killed worker blocks nobody."""
    async with pool.connection() as connection:
        lender: asyncio.Queue[Any] = asyncio.Queue()
        lender.put_nowait(connection)
        token = _locking.set(lender)
        try:
            # A query that waited for the lock would deadlock with the making of new indexes.
            query = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0)) AS taken"
            while not (await (await connection.execute(query, [name])).fetchone())["taken"]:
                await asyncio.sleep(0.02)
            yield
        finally:
            _locking.reset(token)
            with suppress(psycopg.OperationalError):  # A lost connection has no locks.
                await connection.execute("SELECT pg_advisory_unlock_all()")


class _Transaction:
    """The office kit writes `?` for a value, where psycopg wants `%s`."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def execute(self, sql: str, values: Sequence[object] = ()) -> psycopg.Cursor[Any]:
        if values:
            sql = sql.replace("%", "%%").replace("?", "%s")
        return self._connection.execute(sql.encode(), values or None)


@contextmanager
def _transaction(url: str) -> Iterator[_Transaction]:
    with psycopg.connect(url, row_factory=dict_row) as connection:
        yield _Transaction(connection)
