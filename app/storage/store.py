"""Opening the database, and its transactions."""

import functools
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any

from flask import Flask
from sqlalchemy import URL, Connection, Dialect, Insert, Table, Update, event, exc, make_url
from sqlalchemy.dialects import sqlite

from app.errors import CounterfoilError
from app.storage import migrate
from app.storage.doorbell import Doorbell
from app.storage.tables import db

_BUSY_SECONDS = 10


class StoreUnavailable(CounterfoilError):
    """Nothing of the transaction was acknowledged. It may work if tried again."""

    code = "store_unavailable"


class Store:
    def __init__(self, url: str | Path) -> None:
        """Creates or migrates the database."""
        self.file = _file_of(url)
        self.doorbell = Doorbell(Path(f"{self.file}-wake"))
        holder = Flask(__name__)
        holder.config["SQLALCHEMY_DATABASE_URI"] = URL.create("sqlite", database=str(self.file))
        holder.config["SQLALCHEMY_ENGINE_OPTIONS"] = {
            "connect_args": {"timeout": _BUSY_SECONDS},
            "hide_parameters": True,
            "pool_use_lifo": True,
        }
        db.init_app(holder)
        with holder.app_context():
            self._engine = db.engine
        event.listen(self._engine, "connect", _configure)
        with self.read() as link:
            is_current = migrate.format_of(link) == migrate.FORMATS[-1]
        self._use_write_ahead_log()
        if not is_current:
            with self.write() as link:
                migrate.upgrade(link)

    def read(self) -> AbstractContextManager[Connection]:
        """One consistent snapshot. It holds up no writer."""
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        """On disk by the time that the block is left."""
        return self._transaction("BEGIN IMMEDIATE")

    def close(self) -> None:
        self._engine.dispose()

    def _use_write_ahead_log(self) -> None:
        """SQLite does not wait for its lock here, so processes that start together retry."""
        for tries_left in reversed(range(_BUSY_SECONDS * 20)):
            try:
                with self._transaction("PRAGMA journal_mode=WAL"):
                    return
            except StoreUnavailable as error:
                if not tries_left or "locked" not in str(error):
                    raise
                time.sleep(0.05)

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as link:
                link.exec_driver_sql(begin)
                yield link
        except (exc.IntegrityError, exc.ProgrammingError):
            raise
        except (exc.DatabaseError, exc.TimeoutError) as error:
            cause = getattr(error, "orig", "all of its connections are busy")
            raise StoreUnavailable(f"The database {self.file} cannot be used: {cause}.") from error


def execute_many(link: Connection, statement: Insert | Update, rows: list[dict[str, Any]]) -> None:
    """For rows of plain values that all have the same fields.

    Compiled once and handed to the driver: SQLAlchemy's work on each row would take
    longer than the database's.
    """
    sql, arrange = _compiled(link.dialect, statement, tuple(rows[0]))
    link.exec_driver_sql(sql, list(map(arrange, rows)) if arrange else rows)


@functools.lru_cache(maxsize=256)
def _compiled(
    dialect: Dialect, statement: Insert | Update, fields: tuple[str, ...]
) -> tuple[str, Callable[[Any], Any] | None]:
    compiled = statement.compile(dialect=dialect, column_keys=fields, for_executemany=True)
    positions = getattr(compiled, "positiontup", None)
    return str(compiled), itemgetter(*positions) if positions else None


def insert_new(link: Connection, table: Table) -> Insert:
    """An insert that leaves a row alone if its key is already there."""
    return _insert_new(link.dialect.name, table)


@functools.cache
def _insert_new(dialect: str, table: Table) -> Insert:
    return {"sqlite": sqlite}[dialect].insert(table).on_conflict_do_nothing()  # type: ignore[no-any-return]


def _file_of(url: str | Path) -> Path:
    try:
        parsed = make_url(url) if isinstance(url, str) else URL.create("sqlite", database=str(url))
    except (exc.ArgumentError, ValueError):
        message = "The database must be a URL, such as sqlite:///counterfoil.db."
        raise CounterfoilError(message) from None
    if parsed.get_backend_name() != "sqlite":
        raise CounterfoilError(f"Only SQLite is supported, not {parsed.get_backend_name()}.")
    if parsed.database in (None, "", ":memory:"):
        raise CounterfoilError("Evidence must be on disk. Name a file: sqlite:///counterfoil.db.")
    file = Path(parsed.database or "").resolve()
    try:
        # Made here so that only its owner can read it. SQLite's own files follow suit.
        os.close(os.open(file, os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        pass
    except OSError as error:
        raise CounterfoilError(f"The database {file} cannot be made: {error.strerror}.") from None
    return file


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # The driver would begin too late to take the write lock.
    for setting in ("synchronous=FULL", "fullfsync=ON", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {setting}")
