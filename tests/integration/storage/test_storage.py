"""The format on disk."""

import os
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import delete, exc, update
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import CreateIndex, CreateTable

from app.errors import CounterfoilError
from app.storage import tables
from app.storage.backends import sqlite
from app.storage.store import Store
from tests.support.definitions import one_step

pytestmark = pytest.mark.both_databases


def test_migrations_make_what_the_models_describe(bench):
    with bench.engine.store.read() as conn:
        context = MigrationContext.configure(conn, opts={"version_table": "counterfoil_format"})
        assert compare_metadata(context, tables.Model.metadata) == []


def test_tables_compile_for_postgresql_with_room_for_times_and_counts():
    for table in tables.Model.metadata.sorted_tables:
        statements = (CreateTable(table), *map(CreateIndex, table.indexes))
        sql = " ".join(str(each.compile(dialect=postgresql.dialect())) for each in statements)
        assert not any(narrow in sql for narrow in (" FLOAT", " REAL", " INTEGER", "ROWID"))


@pytest.mark.sqlite_only
def test_commits_are_synchronous_and_the_file_is_private(bench):
    with bench.engine.store.write() as conn:
        settings = [
            conn.exec_driver_sql(f"PRAGMA {n}").scalar() for n in ("journal_mode", "synchronous")
        ]
    assert settings == ["wal", 2]
    assert {file.stat().st_mode & 0o777 for file in bench.folder.glob("*.db*")} == {0o600}


@pytest.mark.parametrize("change", [delete(tables.events), update(tables.events).values(source="")])
def test_events_are_append_only(bench, change):
    bench.define(one_step()).start("w")
    with pytest.raises(exc.IntegrityError, match="append-only"), bench.engine.store.write() as conn:
        conn.execute(change)


@pytest.mark.parametrize(
    ("is_ours", "sql", "said"),
    [
        (True, "UPDATE counterfoil_format SET version_num = '9999'", "newer release"),
        (False, "CREATE TABLE customers (name)", "another program"),
    ],
)
def test_store_that_is_not_ours_to_change_is_refused_untouched(tmp_path, is_ours, sql, said):
    file = tmp_path / "a.db"
    if is_ours:
        Store(file).close()
    with closing(sqlite3.connect(file, isolation_level=None)) as conn:
        conn.execute(sql)
    before = file.read_bytes()
    with pytest.raises(CounterfoilError, match=said):
        Store(file)
    assert file.read_bytes() == before


@pytest.mark.sqlite_only
def test_processes_that_start_together_migrate_once(stack):
    processes = [stack.spawn("token", "create", f"n{n}", "--role", "admin") for n in range(4)]
    assert [process.wait(90) for process in processes] == [0] * 4


@pytest.mark.sqlite_only
def test_change_wakes_every_listening_worker(bench):
    wakeup_pipe = bench.engine.store.backend.wakeup_pipe
    bench.define(one_step())
    with wakeup_pipe.listening() as first, wakeup_pipe.listening() as second:
        bench.start("w")
        assert (os.read(first, 9), os.read(second, 9)) == (b"!", b"!")


@pytest.mark.sqlite_only
def test_a_writer_gives_up_on_another_of_its_process_and_later_ones_go_on(bench, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.1)
    bench.define(one_step()).token("admin")
    with bench.engine.store.write():
        refused = bench.api("POST", "/runs", {"id": "r", "workflow": "w"})
    assert (refused.status, refused.json["code"]) == (503, "store_unavailable")
    assert bench.start("w")["state"] == "open"
