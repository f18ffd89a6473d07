"""PostgreSQL: many writers on many machines, with the server's clock and its NOTIFY."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import psycopg
from sqlalchemy import URL, Connection

from app.errors import CounterfoilError
from app.storage import migrate
from app.storage.backends import locks
from app.storage.backends.base import BUSY_SECONDS, Location, LockScope, StoreReplaced
from app.storage.backends.postgresql_pool import Pool
from app.storage.backends.statements import run_often, run_script

T = TypeVar("T")
_CHANNEL = "counterfoil"
_NOTIFY = f"pg_notify('{_CHANNEL}', '')"  # It is delivered at the commit.
_LISTEN_AGAIN = 0.5
# `pg_restore --clean` keeps the database, and makes its tables again under new ids.
_TABLE_ID = f"to_regclass('{migrate.TABLE}')::oid"
# Defaults that the URL can override. Without them, a vanished server takes hours to notice.
_CONNECTING = {
    "application_name": "counterfoil",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "25000",
}
# The settings of every session. A read changes them for its own transaction.
_WRITING = {
    "default_transaction_isolation": "read committed",
    "lock_timeout": f"{BUSY_SECONDS}s",
    # A process that freezes inside a transaction loses its locks.
    "idle_in_transaction_session_timeout": "20s",
    "jit": "off",
    # Writers look rows up by key and reuse their plans. A plan that was made while a table was
    # small would keep scanning it.
    **{f"enable_{way}": "off" for way in ("seqscan", "bitmapscan", "hashjoin", "mergejoin")},
}
_FOR_WRITES_ONLY = sorted(_WRITING.keys() - {"default_transaction_isolation", "jit"})
_DEFAULTS = "".join(f"SET LOCAL {name} TO DEFAULT; " for name in _FOR_WRITES_ONLY)
_BEGIN_READ = (
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
    f"{_DEFAULTS}SET LOCAL plan_cache_mode = force_custom_plan"
)


class Postgresql:
    def __init__(self, url: URL) -> None:
        self.name = f"{url.host or 'localhost'}:{url.port or 5432}/{url.database or ''}"
        self.file: Path | None = None
        query = {**_CONNECTING, **url.query, "client_encoding": "utf8"}
        url = url.set(drivername="postgresql+psycopg", query=query)
        self._pool = Pool(self.name, url, _WRITING)
        self._clock = ServerClock()
        self._opened: tuple[str, ...] | None = None

    @property
    def connection_limit(self) -> int | None:
        return self._pool.server_limit

    def read(self) -> contextlib.AbstractContextManager[Connection]:
        return self._transaction(_BEGIN_READ)

    def query_once(self, query: Callable[[Connection], T]) -> T:
        with self._pool.connection(query) as (_, found):
            return found

    def write(
        self, lock_scope: LockScope, notify: bool
    ) -> contextlib.AbstractContextManager[Connection]:
        return self._transaction("BEGIN", *locks.for_scope(lock_scope), *[_NOTIFY] * notify)

    def notify_at_commit(self, conn: Connection) -> None:
        run_often(conn, f"SELECT {_NOTIFY}")

    @contextlib.contextmanager
    def migrating(self) -> Iterator[Connection]:
        with self._transaction(f"BEGIN; {_DEFAULTS}") as conn:
            locks.lock_store(conn)
            yield conn

    def data_version(self) -> object:
        """Return the snapshot, which says which of the server's transactions have ended."""
        with self.read() as conn:
            return run_often(conn, "SELECT txid_current_snapshot()::text")

    def adopt(self) -> None:
        with self.read() as conn:
            encoding = conn.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise CounterfoilError(
                f"The database {self.name} has the encoding {encoding}, which cannot hold all "
                "text. Make one with: createdb --encoding UTF8 --template template0 NAME"
            )

    def location(self, conn: Connection) -> Location:
        """Return three ids that a standby shares with its primary, so a failover is no copy."""
        table = conn.exec_driver_sql(f"SELECT {_TABLE_ID}").scalar()
        return Location(("postgresql", *conn.info["database"], str(table)))

    def mark_progress(self) -> None:
        """Do nothing: a database that is put back in the same place cannot be seen from here."""

    def empty_log(self) -> bool:
        """Do nothing: the server looks after its log."""
        return True

    def clock(self) -> float:
        return self._clock()

    def now(self, conn: Connection) -> float:
        began_at: float = conn.info["began_at"]
        return began_at

    async def listen(self, wake: Callable[[], None]) -> None:
        settings = self._pool.connect_args
        while True:
            with contextlib.suppress(psycopg.Error):
                opened = await psycopg.AsyncConnection.connect(autocommit=True, **settings)
                async with opened as connection:
                    await connection.execute(f"LISTEN {_CHANNEL}")
                    wake()  # For whatever was committed while nobody listened.
                    async for _ in connection.notifies():
                        wake()
            await asyncio.sleep(_LISTEN_AGAIN)

    def close(self) -> None:
        self._pool.close()

    @contextlib.contextmanager
    def _transaction(self, opening: str, *first: str) -> Iterator[Connection]:
        calls = ", ".join((*first, _TABLE_ID, "date_part('epoch', clock_timestamp())"))
        sql = f"{opening}; SELECT {calls}"  # Sent as one, they take one round trip.

        def begin(conn: Connection) -> float:
            *_, table, at = run_script(conn, sql)[0]
            self._check_in_place(conn, table)
            return float(at)

        def timed(conn: Connection) -> float:
            return self._clock.set_by(partial(begin, conn))

        with self._pool.connection(timed) as (conn, began_at), conn.begin():
            conn.info["began_at"] = began_at
            yield conn

    def _check_in_place(self, conn: Connection, table: int | None) -> None:
        """Raise if the database was replaced. A reconnect could reach a restored copy."""
        found = (*conn.info["database"], str(table))
        if self._opened is None:
            self._opened = found if table else None
        elif found != self._opened:
            raise StoreReplaced(self.name, "it was dropped or replaced while in use")


class ServerClock:
    """Estimates the server's time between readings from two local clocks, and uses the later.

    Two are needed: the monotonic clock stops while the machine is suspended, and the wall clock can
    be set back.
    """

    def __init__(self, local: Sequence[Callable[[], float]] = (time.monotonic, time.time)) -> None:
        self._local = local
        self._offsets = [-float("inf")] * len(local)

    def __call__(self) -> float:
        return max([read() + by for read, by in zip(self._local, self._offsets, strict=True)])

    def set_by(self, ask: Callable[[], float]) -> float:
        """Synchronize with the server's time, which `ask` returns.

        The server read its clock at some moment during `ask`. Assuming the earliest moment means
        that the estimate can only be ahead.
        """
        before = [read() for read in self._local]
        server_time = ask()
        self._offsets = [
            # Keep the offset from an earlier, faster exchange while this one agrees with it.
            by if server_time - read() <= by <= server_time - began else server_time - began
            for read, began, by in zip(self._local, before, self._offsets, strict=True)
        ]
        return server_time
