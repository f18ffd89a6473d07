"""The interface that SQLite and PostgreSQL both implement: transactions, a clock and wake-ups."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from flask import Flask
from sqlalchemy import URL, Connection, Engine

from app.errors import CounterfoilError
from app.storage.tables import db

T = TypeVar("T")
BUSY_SECONDS = 10


class StoreUnavailable(CounterfoilError):
    """The transaction was not acknowledged. It may work if tried again."""

    code = "store_unavailable"

    @classmethod
    def of(cls, database: str, error: Exception) -> "StoreUnavailable":
        # PostgreSQL's further lines may quote a row.
        cause = str(getattr(error, "orig", "all of its connections are busy")).partition("\n")[0]
        return cls(f"The database {database} cannot be used: {cause.rstrip('.')}.")


class StoreReplaced(StoreUnavailable):
    """The store that this process opened is no longer there, so a commit would be lost."""

    def __init__(self, database: str, cause: str) -> None:
        self.cause = cause
        super().__init__(
            f"The database {database} cannot be used: {cause}. "
            "Stop every `serve` and `worker`, and start them again once the store is in place."
        )


class Location(NamedTuple):
    """The identifiers that distinguish a database from a copy of it."""

    parts: tuple[str, ...]
    is_rolled_back: bool = False  # It was overwritten with an older copy of itself.


class LockScope(Enum):
    """Which other writers a transaction excludes. SQLite always has one writer at a time."""

    RUN = auto()  # Changes only the runs that it locks.
    COMMAND = auto()  # Excludes other commands, since it checks what no run's lock covers.
    GLOBAL = auto()  # Excludes all other writers, since it changes global state.


class Backend(Protocol):
    name: str
    file: Path | None

    @property
    def connection_limit(self) -> int | None:
        """Return how many connections the server allows, once one has been made."""

    def read(self) -> AbstractContextManager[Connection]: ...

    def query_once(self, query: Callable[[Connection], T]) -> T: ...

    def write(self, lock_scope: LockScope, notify: bool) -> AbstractContextManager[Connection]: ...

    def notify_at_commit(self, conn: Connection) -> None:
        """Make a write that has begun wake the workers, as if it had begun with `notify`."""

    def migrating(self) -> AbstractContextManager[Connection]:
        """Begin an exclusive write. Other processes that are starting wait for it."""

    def data_version(self) -> object:
        """Return a value that differs after any commit, by any process."""

    def adopt(self) -> None:
        """Set the database up for use, once it is known to be empty or ours."""

    def location(self, conn: Connection) -> Location:
        """Return where the store lives. Call it before the transaction reads anything else."""

    def mark_progress(self) -> None:
        """Raise a counter outside the store, to detect an older copy in the same place."""

    def empty_log(self) -> bool:
        """Drop old pages from the write-ahead log. Return False if it must be tried again."""

    def clock(self) -> float:
        """Return the database's time. It may be ahead, and is never behind."""

    def now(self, conn: Connection) -> float:
        """Return the database's time in a transaction. It may be behind, and is never ahead."""

    async def listen(self, wake: Callable[[], None]) -> None:
        """Call `wake` after each write that was made with `notify`, until cancelled."""

    def close(self) -> None: ...


def engine_for(url: URL, **options: Any) -> Engine:
    holder = Flask(__name__)
    holder.config["SQLALCHEMY_DATABASE_URI"] = url
    holder.config["SQLALCHEMY_ENGINE_OPTIONS"] = {
        "hide_parameters": True,
        "pool_use_lifo": True,
        **options,
    }
    db.init_app(holder)
    with holder.app_context():
        return db.engine
