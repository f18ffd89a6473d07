"""SQLite: one file on a local disk, one writer at a time, and this machine's clock."""

import asyncio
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
from app.storage.backend import BUSY_SECONDS, Company, StoreUnavailable, engine_for
from app.storage.doorbell import Doorbell
from app.storage.statements import run

T = TypeVar("T")
_FIRST_PAUSE = 0.0005
# The driver would look in vain for a way to adapt each of these, at twenty times the cost.
_PLAIN: dict[Any, Any] = {
    NoneType: {}.get,
    bool: int,
    **dict.fromkeys(StrEnum.__subclasses__(), str),
}
for _kind, _plain in _PLAIN.items():
    sqlite3.register_adapter(_kind, _plain)


class Sqlite:
    has_one_writer = True

    def __init__(self, url: URL) -> None:
        self.name = str(file := _file_of(url))
        self.file: Path | None = file
        self.doorbell = Doorbell(Path(f"{file}-wake"))
        self._engine = engine_for(
            URL.create("sqlite", database=self.name), connect_args={"timeout": BUSY_SECONDS}
        )
        event.listen(self._engine, "connect", _configure)
        self._writer = threading.Lock()

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    def glance(self, query: Callable[[Connection], T]) -> T:
        with self._engine.connect() as link:
            return query(link)

    @contextmanager
    def write(self, company: Company, ring: bool) -> Iterator[Connection]:
        began = time.monotonic()
        # Our own threads queue here, for their polling would slow the one that they wait for.
        is_first = self._writer.acquire(timeout=BUSY_SECONDS)
        try:
            with self._engine.begin() as link:
                _take_write_lock(link, began)
                yield link
        finally:
            if is_first:
                self._writer.release()
        if ring:
            self.doorbell.ring()

    def migrating(self) -> AbstractContextManager[Connection]:
        return self.write(Company.NONE, ring=False)

    def adopt(self) -> None:
        # A file that was copied or made beforehand has whatever mode the umask gave it.
        for file in files_of(Path(self.name)):
            with suppress(OSError):  # It is not there, or is another user's to change.
                file.chmod(file.stat().st_mode & 0o700)
        self._use_write_ahead_log()

    def _use_write_ahead_log(self) -> None:
        """SQLite does not wait for its lock here, so processes that start together retry."""
        for tries_left in reversed(range(BUSY_SECONDS * 20)):
            try:
                with self._transaction("PRAGMA journal_mode=WAL"):
                    return
            except exc.DatabaseError as error:
                if not tries_left or "locked" not in str(error):
                    raise StoreUnavailable.of(self.name, error) from error
                time.sleep(0.05)

    def clock(self) -> float:
        return time.time()

    def now(self, link: Connection) -> float:
        return time.time()

    async def listen(self, wake: Callable[[], None]) -> None:
        def answer(bell: int) -> None:
            os.read(bell, 65536)
            wake()

        loop = asyncio.get_running_loop()
        with self.doorbell.listening() as bell:
            loop.add_reader(bell, answer, bell)
            try:
                await loop.create_future()
            finally:
                loop.remove_reader(bell)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self._engine.begin() as link:
            run(link, begin)
            yield link


def files_of(store: Path) -> list[Path]:
    return [Path(f"{store}{ending}") for ending in ("", "-wal", "-shm")]


def _take_write_lock(link: Connection, began: float) -> None:
    """SQLite's own pauses soon grow to 100 ms, and would miss a busy worker's short gaps."""
    run(link, "PRAGMA busy_timeout=0")
    try:
        while True:
            try:
                run(link, "BEGIN IMMEDIATE")
                return
            except exc.OperationalError as error:
                waited = time.monotonic() - began
                if waited > BUSY_SECONDS or "locked" not in str(error):
                    raise
            time.sleep(_FIRST_PAUSE + waited / 100)
    finally:
        run(link, f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")


def _file_of(url: URL) -> Path:
    if url.database in (None, "", ":memory:"):
        raise CounterfoilError("Evidence must be on disk. Name a file: sqlite:///counterfoil.db.")
    file = Path(url.database or "").resolve()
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
    for setting in ("synchronous=FULL", "fullfsync=ON", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {setting}")
