"""SQLite: one file on a local disk, one writer at a time, and this machine's clock."""

import asyncio
import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from types import NoneType
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, event, exc

from app.errors import CounterfoilError
from app.storage.backends import sqlite_file
from app.storage.backends.base import (
    BUSY_SECONDS,
    Location,
    LockScope,
    StoreReplaced,
    StoreUnavailable,
    engine_for,
)
from app.storage.backends.statements import run
from app.storage.backends.wakeup_pipe import WakeupPipe

T = TypeVar("T")
_FIRST_PAUSE = 0.0005
_KEPT_CONNECTIONS = 10  # More than the web server's threads, or they would keep opening new ones.
_OLDEST = (3, 35, 0)  # The first with RETURNING.
# Without an adapter for each of these, the driver searches for one, at twenty times the cost.
_PLAIN: dict[Any, Any] = {
    NoneType: {}.get,
    bool: int,
    **dict.fromkeys(StrEnum.__subclasses__(), str),
}
for _kind, _plain in _PLAIN.items():
    sqlite3.register_adapter(_kind, _plain)


class Sqlite:
    connection_limit = None

    def __init__(self, url: URL) -> None:
        _refuse_old_library()
        self.name = str(file := _file_of(url))
        self.file: Path | None = file
        self.wakeup_pipe = WakeupPipe(Path(f"{file}-wake"))
        self._engine = engine_for(
            URL.create("sqlite", database=self.name),
            connect_args={"timeout": BUSY_SECONDS},
            pool_size=_KEPT_CONNECTIONS,
        )
        event.listen(self._engine, "connect", _configure)
        self._writer = threading.Lock()
        self._writing: Connection | None = None  # The connection that every write uses.
        self._log: int | None = None  # A descriptor of the write-ahead log, to lock it by.
        self._opened = {self.name: _inode_of(self.name)}
        self._is_replaced = False
        self._watcher: Connection | None = None
        self._watching = threading.Lock()

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def query_once(self, query: Callable[[Connection], T]) -> T:
        self._check_in_place()
        with self._engine.connect() as conn:
            return query(conn)

    @contextmanager
    def write(self, lock_scope: LockScope, notify: bool) -> Iterator[Connection]:
        self._check_in_place()
        with self._only_writer() as conn, conn.begin():
            run(conn, "BEGIN IMMEDIATE")
            conn.info["notify"] = notify
            yield conn
            notify = conn.info["notify"]
        self._check_in_place()  # Never acknowledge a commit that went into a deleted file.
        if notify:
            self.wakeup_pipe.notify()

    def notify_at_commit(self, conn: Connection) -> None:
        conn.info["notify"] = True

    def migrating(self) -> AbstractContextManager[Connection]:
        return self.write(LockScope.GLOBAL, notify=False)

    def data_version(self) -> object:
        """Ask a connection that never writes, since each counts only the commits of others."""
        self._check_in_place()
        with self._watching:
            self._watcher = self._watcher or self._engine.connect()
            return self._watcher, run(self._watcher, "PRAGMA data_version")

    def adopt(self) -> None:
        # A file that was copied or made beforehand has whatever mode the umask gave it.
        for file in files_of(Path(self.name)):
            with suppress(OSError):  # It is not there, or is another user's to change.
                file.chmod(file.stat().st_mode & 0o700)
        self._use_write_ahead_log()

    def _use_write_ahead_log(self) -> None:
        """Switch to WAL mode. Retry, because SQLite does not wait for this lock."""
        for tries_left in reversed(range(BUSY_SECONDS * 20)):
            try:
                with self._transaction("PRAGMA journal_mode=WAL") as conn:
                    self._open_log(conn)
                    return
            except exc.DatabaseError as error:
                if not tries_left or "locked" not in str(error):
                    raise StoreUnavailable.of(self.name, error) from error
                time.sleep(0.05)

    def location(self, conn: Connection) -> Location:
        return sqlite_file.location_of(Path(self.name), conn)

    def mark_progress(self) -> None:
        with self.write(LockScope.RUN, notify=False) as conn:
            counter = sqlite_file.counter_in(conn) + 1
            run(conn, f"PRAGMA user_version={counter}")
        sqlite_file.keep_counter(Path(self.name), counter)

    def empty_log(self) -> bool:
        """Truncate the write-ahead log, unless a reader is using it."""
        with self._only_writer() as conn:
            run(conn, "PRAGMA busy_timeout=200")  # Writers wait for as long as this does.
            try:
                [(is_busy, *_)] = run(conn, "PRAGMA wal_checkpoint(TRUNCATE)")
                return not is_busy
            finally:
                run(conn, f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")

    def clock(self) -> float:
        return time.time()

    def now(self, conn: Connection) -> float:
        return time.time()

    async def listen(self, wake: Callable[[], None]) -> None:
        def answer(pipe: int) -> None:
            os.read(pipe, 65536)
            wake()

        loop = asyncio.get_running_loop()
        with self.wakeup_pipe.listening() as pipe:
            loop.add_reader(pipe, answer, pipe)
            try:
                await loop.create_future()
            finally:
                loop.remove_reader(pipe)

    def close(self) -> None:
        with self._writer, self._watching:
            for conn in filter(None, (self._watcher, self._writing)):
                conn.close()
            self._watcher = self._writing = None
            self._engine.dispose()
            self._opened = {self.name: self._opened[self.name]}
            if self._log is not None:
                os.close(self._log)
                self._log = None

    @contextmanager
    def _only_writer(self) -> Iterator[Connection]:
        """Keep every other process and thread from committing or checkpointing.

        SQLite frees its write lock before the checkpoint that follows a commit. In most versions
        before 3.51.3, another connection's commit at that moment can be lost: see
        https://sqlite.org/wal.html#walresetbug. This lock is held through both. The checkpoint at
        closing needs none, since it happens only when no other connection is open.
        """
        began = time.monotonic()
        # This process's threads queue here, since polling would slow the thread with the lock.
        if not self._writer.acquire(timeout=BUSY_SECONDS):
            raise _locked()
        try:
            conn = self._writing = self._writing or self._engine.connect()
            _lock(log := self._open_log(conn), began)
            try:
                yield conn
            except BaseException:
                self._writing = None
                conn.close()  # The pool rolls back whatever a failed commit has left open.
                raise
            finally:
                fcntl.flock(log, fcntl.LOCK_UN)
        finally:
            self._writer.release()

    def _open_log(self, conn: Connection) -> int:
        """Open the one file that all writers share and on which SQLite holds no lock itself."""
        if self._log is not None:
            return self._log
        run(conn, "PRAGMA user_version")  # Once a connection has read, SQLite keeps the log.
        path = f"{self.name}-wal"
        try:
            self._log = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        except OSError as error:
            raise exc.OperationalError(None, None, error) from error
        self._opened = {**self._opened, path: _inode_of(path)}
        return self._log

    def _check_in_place(self) -> None:
        """Raise if the file was deleted or replaced.

        SQLite would keep writing to a deleted file, and would create a new one on connecting.
        """
        if all(_inode_of(path) == inode for path, inode in self._opened.items()):
            return
        is_open = self._writing or self._engine.pool.checkedin()  # type: ignore[attr-defined]
        if is_open and not self._is_replaced:
            self._is_replaced = True
            # The log keeps its name. Its commits belong in the file that was moved away, and
            # would corrupt one that took its place.
            with suppress(exc.DBAPIError):
                self.empty_log()
        raise StoreReplaced(self.name, "its file was deleted or replaced while in use")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        self._check_in_place()
        with self._engine.begin() as conn:
            run(conn, begin)
            yield conn


def files_of(store: Path) -> list[Path]:
    return [Path(f"{store}{ending}") for ending in ("", "-wal", "-shm")]


def _lock(log: int, began: float) -> None:
    """Take the file lock by polling, because a blocking flock cannot time out.

    The pauses are short, so as not to miss the gaps between a busy worker's transactions.
    """
    while True:
        with suppress(BlockingIOError):
            return fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if (waited := time.monotonic() - began) > BUSY_SECONDS:
            raise _locked()
        time.sleep(_FIRST_PAUSE + waited / 100)


def _locked() -> exc.OperationalError:
    return exc.OperationalError(None, None, sqlite3.OperationalError("database is locked"))


def _inode_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _refuse_old_library() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        found, needed = (".".join(map(str, v)) for v in (sqlite3.sqlite_version_info, _OLDEST))
        raise CounterfoilError(
            f"This Python has SQLite {found}, and a SQLite store needs {needed} or later. Use a "
            "Python that brings its own, such as one from `uv python install`, or use PostgreSQL."
        )


def _file_of(url: URL) -> Path:
    if url.database in (None, "", ":memory:"):
        raise CounterfoilError("The store must be on disk. Name a file: sqlite:///counterfoil.db.")
    file = Path(url.database or "").resolve()
    try:
        # Create it here so that only its owner can read it. SQLite's other files copy the mode.
        os.close(os.open(file, os.O_CREAT | os.O_EXCL, 0o600))
    except FileExistsError:
        pass
    except OSError as error:
        raise CounterfoilError(f"The database {file} cannot be made: {error.strerror}.") from None
    return file


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # The driver would begin too late to take the write lock.
    for setting in ("synchronous=FULL", "fullfsync=ON", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {setting}")
