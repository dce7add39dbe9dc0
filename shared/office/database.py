"""The shop's database, which is a SQLite file unless you bring another."""

import atexit
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from .data import ORDERS

# A SQLite file, or a function that opens a transaction on another database, as `connect` does.
Database = Path | Callable[[], AbstractContextManager[Any]]

# Money is in whole cents. An order has at most one refund, because its id is the key.
SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (
    id TEXT PRIMARY KEY, customer TEXT, items TEXT, cents INTEGER, status TEXT
);
CREATE TABLE IF NOT EXISTS refunds (order_id TEXT PRIMARY KEY, cents INTEGER, approved_by TEXT);
"""


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on a connection of its own, because parallel tool calls run in threads."""
    with closing(sqlite3.connect(path)) as db, db:
        db.row_factory = sqlite3.Row
        yield db


def transaction(database: Database) -> AbstractContextManager[Any]:
    return database() if callable(database) else connect(database)


def create_database(path: Path, orders: Iterable[tuple[str, str, str, int, str]] = ORDERS) -> Path:
    """Make the tables and add these orders. Whatever the file already holds is kept."""
    with connect(path) as db:
        db.executescript(SCHEMA)
        db.executemany("INSERT OR IGNORE INTO orders VALUES (?, ?, ?, ?, ?)", orders)
    return path


def sample_database() -> Path:
    """A fresh file with the sample orders, deleted when Python exits."""
    folder = tempfile.mkdtemp(prefix="office-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return create_database(Path(folder, "shop.db"))
