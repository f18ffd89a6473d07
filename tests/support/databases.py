"""Blank stores for tests. Each is a copy, since a migration takes longer than most tests."""

import json
import lzma
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from sqlalchemy import select, update

from app.storage import tables
from app.storage.store import Store
from tests.support.keys import IDENTITY

# Most servers sort text by a language's rules, which SQLite never does.
_IN_ENGLISH = "LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"


def blank_file(file):
    """Create a blank SQLite store, unless the file exists."""
    if not file.exists():
        file.touch(0o600)
        file.write_bytes(_blank_bytes())
    return file


@contextmanager
def blank_database(server):
    url = server.database(like=_template(server))
    try:
        yield url
    finally:
        server.drop(url)


@contextmanager
def refusing(store, table):
    """Make every insert into the table raise IntegrityError, until the block ends."""
    trigger = f"CREATE TRIGGER refuse BEFORE INSERT ON {table}"
    begin, end = f"{trigger} BEGIN SELECT RAISE(ABORT, 'no'); END", "DROP TRIGGER refuse"
    if store.file is None:
        begin = f"ALTER TABLE {table} ADD CONSTRAINT refuse CHECK (false) NOT VALID"
        end = f"ALTER TABLE {table} DROP CONSTRAINT refuse"
    with store.write() as conn:
        conn.exec_driver_sql(begin)
    yield
    with store.write() as conn:
        conn.exec_driver_sql(end)


def old_store(format_, file):
    """Write a store as an earlier release left it. Return what that release reported about it."""
    kept = Path(__file__).parents[1] / "stores"
    with closing(sqlite3.connect(file)) as conn:
        conn.executescript(lzma.decompress((kept / f"{format_}.sql.xz").read_bytes()).decode())
        conn.execute("PRAGMA journal_mode=WAL")
    return json.loads(lzma.decompress((kept / f"{format_}.json.xz").read_bytes()))


def contents(store):
    """Return every row, by table, in an order that is the same on both databases."""
    with store.read() as conn:
        return {
            table.name: sorted(map(tuple, conn.execute(select(table))), key=repr)
            for table in tables.Model.metadata.sorted_tables
        }


@cache
def _blank_bytes():
    with tempfile.TemporaryDirectory() as folder:
        _make(file := Path(folder, "blank.db"))
        return file.read_bytes()


@cache
def _template(server):
    with server.connect() as conn:
        has_icu = conn.execute("SELECT 1 FROM pg_collation WHERE collprovider = 'i'").fetchone()
        can_choose = has_icu and conn.info.server_version >= 150_000
    url = server.database(options=_IN_ENGLISH if can_choose else "")
    _make(url)
    return url


def _make(database):
    """Create a store with no location, so that each copy records its own and keeps the identity."""
    with closing(Store(database)) as store, store.write() as conn:
        conn.execute(update(tables.store).values(identity=IDENTITY, location=None))
