"""Writes and restores backups.

A backup is a SQLite file, whichever database it came from. It is marked so that it cannot be opened
as a store by mistake.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, MetaData, exc, inspect

from app.errors import CounterfoilError
from app.storage import locations, migrate
from app.storage.backends.base import Backend, engine_for
from app.storage.maintenance import copying, restore
from app.storage.store import Store, backend_for, file_in, reporting

_BACKUP = "backup of "
_LAST_WITH_OLD_KEYS = "0007"


def write(source: Backend, file: Path, since: float) -> int:
    """Back up one snapshot in the store's current format. Return the number of rows."""
    _refuse_existing(file)
    with _draft_beside(file) as draft:
        with reporting(f"{source.name}, or its copy,"), source.read() as old, _opened(draft) as new:
            migrate.upgrade(new, migrate.format_of(old) or "")
            shape = MetaData()
            shape.reflect(new, only=lambda name, _: name != migrate.TABLE)
            rows = 0
            for table in shape.sorted_tables:
                copying.copy(table, old, new)
                rows += copying.compare(table, old, new)
            migrate.mark(new, f"{_BACKUP}{since!r}")
        _put_in_place(draft, file)
    return rows


@contextmanager
def restoring(file: Path, target: str | Path) -> Iterator[tuple[Store, float, Callable[[], float]]]:
    """Yield a private copy of the backup, the backup's time and the target's clock.

    The copy is moved into the target when the block ends.
    """
    if not file.is_file():
        raise CounterfoilError(f"There is no backup at {file}.")
    if final := file_in(target):
        _refuse_existing(final)
        with _draft_beside(final) as draft:
            since = _unpack(file, draft)
            with closing(Store(draft)) as store:
                yield store, since, store.clock
            _put_in_place(draft, final)
        return
    with (
        closing(backend_for(target)) as server,
        _draft_beside(Path(tempfile.gettempdir(), "x")) as draft,
    ):
        with reporting(server.name), server.read() as conn:
            _refuse_filled(server, conn)
            server.adopt()
        since = _unpack(file, draft)
        with closing(Store(draft)) as store:
            yield store, since, server.clock
            with store.read() as old, reporting(server.name), server.migrating() as new:
                _refuse_filled(server, new)
                copying.fill(old, new, lambda *_: None)
                locations.record(new, server.location(new))


def _unpack(file: Path, draft: Path) -> float:
    shutil.copyfile(file, draft)
    try:
        with _opened(draft) as conn:
            mark = migrate.mark_of(conn)
            if not mark.startswith(_BACKUP):
                raise CounterfoilError(
                    f"{file} was not made by `counterfoil backup`. If it is a copy of a store, "
                    "put it in the store's place and run `counterfoil restore --in-place`."
                )
            migrate.mark(conn, "")
            found = migrate.format_of(conn) or ""
            if conn.exec_driver_sql("PRAGMA integrity_check(1)").scalar() == "ok":
                since = float(mark.removeprefix(_BACKUP))
                if found <= _LAST_WITH_OLD_KEYS:
                    migrate.upgrade(conn)
                    restore.upgraded_after(conn, since)
                locations.forget(conn)
                return since
        cause = "it fails SQLite's integrity check"
    except exc.DatabaseError as error:
        cause = str(error.orig)
    raise CounterfoilError(f"{file} cannot be read as a backup: {cause}. Nothing was restored.")


def _refuse_existing(file: Path) -> None:
    # SQLite would replay a leftover log into any new file with this name.
    for each in (file, Path(f"{file}-wal"), Path(f"{file}-journal")):
        if os.path.lexists(each):
            raise CounterfoilError(
                f"{each} exists, and is never overwritten. Move it away, or name another file."
            )


def _refuse_filled(server: Backend, conn: Connection) -> None:
    if inspect(conn).get_table_names():
        raise copying.NotEmpty(server.name)


@contextmanager
def _draft_beside(final: Path) -> Iterator[Path]:
    """Yield an empty temporary file on the same disk, which only its owner can read."""
    try:
        with tempfile.TemporaryDirectory(prefix=".counterfoil-part-", dir=final.parent) as folder:
            (draft := Path(folder, "store.db")).touch(0o600)
            yield draft
    except OSError as error:
        raise CounterfoilError(
            f"The copy could not be made in {final.parent}: {error.strerror}."
        ) from None


def _put_in_place(draft: Path, final: Path) -> None:
    """Give the file its final name. A hard link, unlike a rename, fails if the name is taken."""
    if Path(f"{draft}-wal").exists():  # A checkpoint that fails at closing raises nothing.
        raise CounterfoilError(f"The copy could not be finished in {final.parent}. Is it full?")
    _sync(draft)
    os.link(draft, final)
    _sync(final.parent)


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def _opened(file: Path) -> Iterator[Connection]:
    engine = engine_for(URL.create("sqlite", database=str(file)))
    try:
        with engine.begin() as conn:
            conn.exec_driver_sql("BEGIN")
            yield conn
    finally:
        engine.dispose()
