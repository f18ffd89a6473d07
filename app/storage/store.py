"""Opens the database, and provides its transactions."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, exc, make_url

from app.errors import CounterfoilError
from app.policy.rules.copies import Opened
from app.storage import locations, migrate
from app.storage.backends.base import Backend, LockScope, StoreUnavailable

__all__ = ["LockScope", "Store", "StoreUnavailable"]
T = TypeVar("T")


class Store:
    def __init__(self, url: str | Path) -> None:
        """Create or migrate the database. If it is a copy, stop it from sending."""
        self.backend = backend_for(url)
        self.clock: Callable[[], float] = self.backend.clock
        try:
            self._bring_up_to_date()
            self._check_location()
        except BaseException:
            self.close()
            raise

    @property
    def file(self) -> Path | None:
        return self.backend.file

    def read(self) -> AbstractContextManager[Connection]:
        """Begin a read of one consistent snapshot. It blocks no writer."""
        return self._guarded(self.backend.read())

    def query_once(self, query: Callable[[Connection], T]) -> T:
        """Run a single read statement without a transaction."""
        with self._reporting():
            return self.backend.query_once(query)

    def write(
        self, lock_scope: LockScope = LockScope.COMMAND, notify: bool = False
    ) -> AbstractContextManager[Connection]:
        """Begin a write, which is on disk when the block ends. `notify` then wakes the workers."""
        return self._guarded(self.backend.write(lock_scope, notify))

    def data_version(self) -> object:
        """Return a value that differs after any commit, by any process."""
        with self._reporting():
            return self.backend.data_version()

    def require_connections(self, needed: int) -> None:
        """Raise if the server can never allow this many connections at once."""
        if (limit := self.backend.connection_limit) is not None and limit < needed:
            raise CounterfoilError(
                f"The database {self.backend.name} has a connection limit of {limit}, and this "
                f"command needs {needed}. Raise the CONNECTION LIMIT of the role or the database."
            )

    def mark_progress(self) -> None:
        with self._reporting():
            self.backend.mark_progress()

    def empty_log(self) -> bool:
        with self._reporting():
            return self.backend.empty_log()

    def close(self) -> None:
        self.backend.close()

    def _bring_up_to_date(self) -> None:
        with self.read() as conn:
            is_current = migrate.format_of(conn) == migrate.FORMATS[-1]
        self.backend.adopt()
        if not is_current:
            with self._guarded(self.backend.migrating()) as conn:
                migrate.upgrade(conn)

    def _check_location(self) -> None:
        with self.read() as conn:
            if locations.compare(conn, self.backend.location(conn)) is Opened.AT_HOME:
                return
        with self._guarded(self.backend.migrating()) as conn:
            here = self.backend.location(conn)
            locations.arrive(conn, here, self.backend.now(conn))
        if here.is_rolled_back:
            self.mark_progress()  # Or it would be held again at each opening.

    @contextmanager
    def _guarded(self, transaction: AbstractContextManager[Connection]) -> Iterator[Connection]:
        with self._reporting(), transaction as conn:
            yield conn

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (exc.IntegrityError, exc.ProgrammingError, exc.DataError):
            raise  # This is a bug in Counterfoil, so a retry would not help.
        except (exc.DBAPIError, exc.TimeoutError) as error:
            raise StoreUnavailable.of(self.backend.name, error) from error


def backend_for(url: str | Path) -> Backend:
    try:
        parsed = make_url(url) if isinstance(url, str) else URL.create("sqlite", database=str(url))
    except (exc.ArgumentError, ValueError):
        raise CounterfoilError(
            "The database must be a URL, such as sqlite:///counterfoil.db or postgresql://HOST/NAME."
        ) from None
    kind = parsed.get_backend_name()
    # Imported here, so that neither database's users wait for the other's driver to load.
    if kind == "sqlite":
        from app.storage.backends.sqlite import Sqlite

        return Sqlite(parsed)
    if kind in ("postgresql", "postgres"):
        from app.storage.backends.postgresql import Postgresql

        return Postgresql(parsed)
    raise CounterfoilError(f"Only SQLite and PostgreSQL are supported, not {kind}.")


_FIX = "Name yours with --database, or start `counterfoil serve` to make a new one."


def existing(database: str | Path) -> Store:
    with open_unmigrated(database):
        pass  # Its connection is closed first, since the server may have room for only one.
    return Store(database)


@contextmanager
def open_unmigrated(database: str | Path) -> Iterator[Backend]:
    """Open an existing store without migrating or changing it."""
    existing_file(database)
    with closing(backend_for(database)) as backend:
        with reporting(backend.name), backend.read() as conn:
            found = migrate.format_of(conn)
        if found is None:
            raise CounterfoilError(f"There is no store in {backend.name}. {_FIX}")
        yield backend


def existing_file(database: str | Path) -> Path | None:
    if (file := file_in(database)) and not file.is_file():
        raise CounterfoilError(f"There is no store at {file}. {_FIX}")
    return file


def file_in(database: str | Path) -> Path | None:
    """Return the database's file, or None if it is not SQLite."""
    if isinstance(database, Path):
        return database.resolve()
    url = parsed(database, "sqlite")
    return None if url is None else Path(url.database or "").resolve()


def parsed(url: str, *kinds: str) -> URL | None:
    try:
        found = make_url(url)
    except (exc.ArgumentError, ValueError):
        return None
    return found if found.get_backend_name() in kinds else None


@contextmanager
def reporting(database: str) -> Iterator[None]:
    try:
        yield
    except exc.DBAPIError as error:
        raise StoreUnavailable.of(database, error) from error
    except Exception as error:  # Copied rows go straight through the driver.
        import psycopg  # Not sooner, or every command would wait for it to load.

        if not isinstance(error, psycopg.Error | sqlite3.Error):
            raise
        raise StoreUnavailable.of(database, exc.DBAPIError(None, None, error)) from error
