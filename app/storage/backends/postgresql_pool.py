"""A process's connections to PostgreSQL. There are few, and transactions queue for them."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import psycopg
from sqlalchemy import URL, Connection, event, exc

from app.errors import CounterfoilError
from app.policy.rules.copies import UNKNOWN_PART
from app.storage.backends.base import BUSY_SECONDS, engine_for

T = TypeVar("T")
_USUAL_SIZE = 8
_CONNECT_AGAIN = 0.2
# libpq gives no error code for a connection that the server refuses.
_SERVER_IS_FULL = ("too many connections", "too many clients", "connection slots are reserved")
_LIMIT = """
    SELECT least(
        current_setting('max_connections')::int,
        CASE WHEN NOT rolsuper THEN least(nullif(rolconnlimit, -1), nullif(datconnlimit, -1)) END
    )
    FROM pg_roles, pg_database WHERE rolname = session_user AND datname = current_database()
"""


class Pool:
    def __init__(self, name: str, url: URL, settings: Mapping[str, str]) -> None:
        """`settings` are made in each session. The URL's `pool_size` limits the connections."""
        self._name, self._settings, self._size = name, settings, _size_in(url)
        url = url.difference_update_query(["pool_size"])
        self._engine = engine_for(
            url,
            connect_args={"autocommit": True},  # The driver's BEGIN would take a round trip more.
            pool_size=0,  # `_free` is the bound, since the size is not known before connecting.
            use_native_hstore=False,
        )
        event.listen(self._engine, "connect", self._configure)
        self.connect_args = self._engine.dialect.create_connect_args(url)[1]
        self.server_limit: int | None = None
        self._free = threading.Semaphore(1)

    @contextmanager
    def connection(self, first_use: Callable[[Connection], T]) -> Iterator[tuple[Connection, T]]:
        """Wait for a connection, and yield it with the result of `first_use`."""
        give_up_at = time.monotonic() + BUSY_SECONDS
        if not self._free.acquire(timeout=BUSY_SECONDS):
            raise exc.TimeoutError
        try:
            conn, result = self._tried(first_use, give_up_at)
            with conn:
                yield conn, result
        finally:
            self._free.release()

    def close(self) -> None:
        self._engine.dispose()

    def _tried(
        self, use: Callable[[Connection], T], give_up_at: float, may_be_stale: bool = True
    ) -> tuple[Connection, T]:
        """Take a connection and use it. Retry once if it broke while it was in the pool."""
        conn = self._take(give_up_at)
        try:
            return conn, use(conn)
        except BaseException:
            driver: Any = conn.connection.driver_connection
            is_broken = driver.broken
            conn.invalidate()
            conn.close()
            if not (is_broken and may_be_stale):
                raise
        self._engine.dispose()
        return self._tried(use, give_up_at, may_be_stale=False)

    def _take(self, give_up_at: float) -> Connection:
        """Take a connection. If the server is full, wait for room or for one to be returned."""
        while True:
            try:
                return self._engine.connect()
            except exc.OperationalError as error:
                is_full = any(words in str(error.orig) for words in _SERVER_IS_FULL)
                if not is_full or time.monotonic() > give_up_at:
                    raise
            time.sleep(_CONNECT_AGAIN)

    def _configure(self, connection: psycopg.Connection[Any], record: Any) -> None:
        if self.server_limit is None:
            self._refuse_shared_sessions(connection)
            [(limit,)] = connection.execute(_LIMIT)
            # A third each for the web server and the worker leaves room for LISTEN and commands.
            size = self._size or min(_USUAL_SIZE, (limit - 1) // 3)
            self.server_limit = limit
            if size > 1:
                self._free.release(size - 1)
        record.info["database"] = _ids_of(connection)
        connection.execute(
            "SELECT set_config(k, v, false) FROM unnest(%s::text[], %s::text[]) t(k, v)",
            ([*self._settings], [*self._settings.values()]),
        )
        # Every value but `off` waits at least for the server's own disk.
        connection.execute(
            "SELECT set_config('synchronous_commit', 'on', false) "
            "WHERE current_setting('synchronous_commit') = 'off'"
        )

    def _refuse_shared_sessions(self, one: psycopg.Connection[Any]) -> None:
        """Raise if a pooler gives each transaction whichever session is free.

        This runs before anything is set, since the pooler's other clients would inherit it.
        """
        if _session_of(one) == one.info.backend_pid:
            return  # A pooler would have announced a process id of its own.
        with psycopg.connect(autocommit=True, **self.connect_args) as other:
            # The order is uneven, so that a pooler that rotates its sessions is noticed too.
            seen = {(each, _session_of(each)) for each in (one, other, other, one, one, other)}
        if len(seen) > 2 or len({session for _, session in seen}) < 2:
            one.close()
            raise CounterfoilError(
                f"The database {self._name} is behind a pooler, such as PgBouncer, in transaction "
                "or statement mode. Counterfoil needs LISTEN and session settings, which those "
                "modes lose. Connect directly, or set pool_mode = session for this database."
            )


def _size_in(url: URL) -> int | None:
    match url.query.get("pool_size"):
        case None:
            return None
        case str(text) if text.isdecimal() and len(text) < 4 and int(text):
            return int(text)
    raise CounterfoilError("In the database's URL, pool_size must be a number from 1 to 999.")


def _session_of(connection: psycopg.Connection[Any]) -> int:
    [(process,)] = connection.execute("SELECT pg_backend_pid()", prepare=False)
    return int(process)


def _ids_of(connection: psycopg.Connection[Any]) -> tuple[str, str]:
    """Return the ids of the cluster and the database. Some hosts hide the cluster's id."""
    [(database, may_ask)] = connection.execute(
        "SELECT oid, has_function_privilege('pg_control_system()', 'EXECUTE') "
        "FROM pg_database WHERE datname = current_database()"
    )
    if not may_ask:
        return UNKNOWN_PART, str(database)
    [(cluster,)] = connection.execute("SELECT system_identifier FROM pg_control_system()")
    return str(cluster), str(database)
