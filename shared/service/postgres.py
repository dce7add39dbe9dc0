"""Keeping everything in PostgreSQL, so that several worker processes can share it."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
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

Pool = AsyncConnectionPool[Any]

# For each worker. A running turn holds one lock connection, so that is also the most turns at once.
LOCK_CONNECTIONS, DATA_CONNECTIONS = 16, 4


@asynccontextmanager
async def open_postgres(url: str) -> AsyncIterator[Storage]:
    orders = partial(_transaction, url)
    _try_connecting(url)
    # With one pool, turns could hold every connection for their locks and then wait for another.
    async with _pool(url, LOCK_CONNECTIONS) as locks, _pool(url, DATA_CONNECTIONS) as data:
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


def _pool(url: str, size: int) -> Pool:
    async def check(connection: psycopg.AsyncConnection[Any]) -> None:
        try:
            await pool.check_connection(connection)
        except psycopg.Error:
            # After a restart of the database, trying them one by one would take minutes.
            await pool.check()
            raise

    pool: Pool = AsyncConnectionPool(
        url,
        min_size=1,
        max_size=size,
        timeout=SECONDS_TO_WAIT + 1,
        kwargs={"autocommit": True, "row_factory": dict_row},
        check=check,
        open=False,
    )
    return pool


@asynccontextmanager
async def _lock(pool: Pool, name: str) -> AsyncIterator[None]:
    """The database ends this lock with its connection, so a killed worker blocks nobody."""
    async with pool.connection() as connection:
        try:
            # A query that waited for the lock would deadlock with the making of new indexes.
            query = "SELECT pg_try_advisory_lock(hashtextextended(%s, 0)) AS taken"
            while not (await (await connection.execute(query, [name])).fetchone())["taken"]:
                await asyncio.sleep(0.02)
            yield
        finally:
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
