"""Moves a SQLite store to PostgreSQL, so that the two are never usable at the same time."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, exc, inspect, select

from app.errors import CounterfoilError
from app.storage import locations, migrate, tables
from app.storage.backends import sqlite_file
from app.storage.backends.base import engine_for
from app.storage.backends.postgresql import Postgresql
from app.storage.maintenance import copying
from app.storage.store import existing_file, parsed, reporting

_WAIT_SECONDS = 1


def move(source: str | Path, target: str, copied: Callable[[str, int], None]) -> str:
    """Move the store and return the target's name. `copied` is called for each verified table."""
    if (file := existing_file(source)) is None:
        raise CounterfoilError("The store to move must be SQLite's: --database sqlite:///FILE.")
    with closing(_server_at(target)) as server, _locked_exclusively(file) as old:
        moving, moved = (f"{way} to {server.name}" for way in ("moving", "moved"))
        was_interrupted = migrate.mark_of(old) == moving
        if was_interrupted:
            migrate.mark(old, "")
        if migrate.format_of(old) is None:
            raise CounterfoilError(f"There is no store in {file}.")
        with reporting(server.name):
            server.adopt()
            with server.migrating() as new:
                if not inspect(new).get_table_names():
                    migrate.upgrade(old)
                    # A copy that was never opened must not lose its hold by being moved.
                    locations.arrive(old, sqlite_file.location_of(file, old), server.now(new))
                    copying.fill(old, new, copied)
                    locations.record(new, server.location(new))
                elif not (was_interrupted and _salt_of(new) == _salt_of(old)):
                    raise copying.NotEmpty(server.name)
                # Close the source before the copy commits. A crash between the two leaves both
                # unusable, and running the command again fixes that. The other order would leave
                # both usable.
                migrate.mark(old, moving)
                with reporting(str(file)):
                    old.commit()
        migrate.mark(old, moved)
        old.commit()
    return server.name


def _server_at(target: str) -> Postgresql:
    if url := parsed(target, "postgresql", "postgres"):
        return Postgresql(url)
    raise CounterfoilError("The target must be a URL like postgresql://USER@HOST/NAME.")


@contextmanager
def _locked_exclusively(file: Path) -> Iterator[Connection]:
    """Lock the file exclusively, across commits. This fails if anything else has it open."""
    url = URL.create("sqlite", database=str(file))
    engine = engine_for(url, connect_args={"timeout": _WAIT_SECONDS})
    try:
        with reporting(str(file)), engine.connect() as conn:
            try:
                for setting in ("locking_mode=EXCLUSIVE", "synchronous=FULL", "fullfsync=ON"):
                    conn.exec_driver_sql(f"PRAGMA {setting}")
                conn.exec_driver_sql("BEGIN EXCLUSIVE")
            except exc.OperationalError as error:
                if "locked" not in str(error):
                    raise
                raise CounterfoilError(
                    f"The store {file} is in use. Stop every `serve` and `worker`, and whatever "
                    "else has it open."
                ) from None
            yield conn
    finally:
        engine.dispose()


def _salt_of(conn: Connection) -> str | None:
    """Return the store's random salt, which tells a copy of it from an unrelated store."""
    if not inspect(conn).has_table(migrate.TABLE):
        return None
    salt: str | None = conn.scalar(select(tables.store.c.salt))
    return salt
