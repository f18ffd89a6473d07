"""`counterfoil move`."""

import json
import sqlite3
import tracemalloc
from contextlib import closing

import pytest
from click.testing import CliRunner
from sqlalchemy import func, insert, select

from app.cli.main import counterfoil
from app.errors import CounterfoilError
from app.storage import tables
from app.storage.maintenance import copying
from app.storage.maintenance import move as moving
from app.storage.store import Store
from tests.support.databases import blank_file, contents, old_store
from tests.support.definitions import one_step
from tests.support.destination import named_by_key
from tests.support.keys import key_of
from tests.support.proxy import Proxy
from tests.support.stack import Stack

AWKWARD = ["", "\\N", "\\.", "a\tb\r\n\\", "É", "e", "Z", "_", "𝄞", "\uffff", "1e5", "'\""]


@pytest.fixture
def file(tmp_path):
    old_store("0001", tmp_path / "counterfoil.db")
    return tmp_path / "counterfoil.db"


@pytest.fixture
def target(postgres):
    url = postgres.database()
    yield url
    postgres.drop(url)


def move(file, target, *more):
    arguments = ["move", "--database", f"sqlite:///{file}", "--to", target, *more]
    return CliRunner().invoke(counterfoil, arguments, catch_exceptions=False)


def refusal(file, target):
    done = move(file, target)
    assert done.exit_code == 1, done.output
    return done.stderr.splitlines()[-1]


def dump(file):
    with closing(sqlite3.connect(file)) as conn:
        return list(conn.iterdump())


def tables_in(postgres, url):
    with postgres.connect(url) as conn:
        return conn.execute(
            "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        ).fetchall()


def add_pauses(file, rows):
    with closing(Store(file)) as store, store.write() as conn:
        for row in rows:
            conn.execute(
                insert(tables.pauses), {"kind": "k", "paused_by": "", "paused_at": 0} | row
            )


def test_every_row_arrives_and_the_source_is_whole_but_shut(file, target, postgres):
    times = [0.1 + 0.2, 5e-324, 1.7e308, float("inf"), -0.0, 1_900_000_000.123456] * 2
    add_pauses(
        file,
        ({"name": t, "reason": t, "paused_at": at} for t, at in zip(AWKWARD, times, strict=True)),
    )
    with closing(Store(file)) as store:
        before = contents(store)
        location = store.query_once(lambda conn: conn.scalar(select(tables.store.c.location)))
    done = move(file, target, "--output", "json")
    assert json.loads(done.stdout)["rows"] == {name: len(rows) for name, rows in before.items()}
    assert postgres.password not in done.output

    with closing(Store(target)) as store:
        with store.read() as conn:
            [row] = conn.execute(select(tables.store))
        kept = tuple({**row._mapping, "location": location}.values())
        assert {**contents(store), "store": [kept]} == before
        with store.write() as conn:
            for table in tables.Model.metadata.sorted_tables:
                if (serial := table.autoincrement_column) is not None:
                    following = func.nextval(func.pg_get_serial_sequence(table.name, serial.name))
                    highest = conn.scalar(select(func.max(serial))) or 0
                    assert conn.scalar(select(following)) == highest + 1
            disabled = "SELECT tgname FROM pg_trigger WHERE tgenabled = 'D'"
            assert conn.exec_driver_sql(disabled).all() == []

    with pytest.raises(CounterfoilError, match=f"moved to 127.0.0.1:{postgres.port}/store_"):
        Store(file)
    assert "moved to" in refusal(file, postgres.database())
    assert postgres.password.encode() not in file.read_bytes()
    with closing(sqlite3.connect(file)) as conn, conn:  # The way back, as the docs give it.
        conn.execute("UPDATE counterfoil_format SET version_num = substr(version_num, 1, 4)")
    with closing(Store(file)) as store:
        assert contents(store) == before


def test_work_that_waited_is_sent_once_from_the_new_store(tmp_path, destination, target):
    destination.on("POST /book", named_by_key)
    with closing(Stack(tmp_path, URL=destination.url)) as stack:
        server = stack.define(one_step()).serve("--no-worker")
        stack.start("w")
        assert "is in use" in refusal(stack.database, target)
        stack.start("w", "second")
        stack.kill(server)  # So the last commits are only in SQLite's log.
        assert stack.cli("move", "--to", target).returncode == 0
        refused = stack.cli("worker")
        assert (refused.returncode, "moved to" in refused.stderr) == (1, True)

        stack.serve("--database", target)
        stack.start("w", "third")
        for run in ("r", "second", "third"):
            stack.wait_for(f"{run}/book", ending="verified_success")
    assert destination.keys("POST /book") == [
        key_of("r/book"),
        key_of("second/book"),
        key_of("third/book"),
    ]


@pytest.mark.parametrize("is_ours", [True, False])
def test_target_that_is_not_empty_is_refused(file, target, postgres, is_ours):
    if is_ours:
        Store(target).close()
    else:
        with postgres.connect(target) as conn:
            conn.execute("CREATE TABLE customers (name text)")
    before = dump(file), tables_in(postgres, target)
    assert "is not empty" in refusal(file, target)
    assert (dump(file), tables_in(postgres, target)) == before


def test_wrong_places_are_named(tmp_path, file, target, postgres):
    (tmp_path / "words").write_text("No database at all. " * 20)
    (tmp_path / "empty").touch()
    latin = postgres.database(options="ENCODING 'LATIN1'")
    before = dump(file)
    for source, to, said in (
        (tmp_path / "missing.db", target, "There is no store"),
        (tmp_path / "empty", target, "There is no store"),
        (tmp_path / "words", target, "not a database"),
        (file, "words", "must be a URL"),
        (file, f"sqlite:///{tmp_path}/other.db", "must be a URL"),
        (file, f"{target}_missing", "does not exist"),
        (file, latin, "encoding LATIN1"),
    ):
        assert said in refusal(source, to)
    done = CliRunner().invoke(counterfoil, ["move", "--database", target, "--to", target])
    assert "must be SQLite's" in done.stderr
    assert (dump(file), tables_in(postgres, target)) == (before, [])
    assert not (tmp_path / "missing.db").exists()


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE runs SET started_at = started_at + 1e-6 WHERE number = 7",
        "DELETE FROM runs WHERE number = (SELECT max(number) FROM runs)",
    ],
)
def test_copy_that_differs_is_found_and_nothing_changes(
    file, target, postgres, monkeypatch, damage
):
    def copying_badly(table, old, new, copy=copying.copy):
        copy(table, old, new)
        if table is tables.runs:
            new.exec_driver_sql(damage)

    monkeypatch.setattr(copying, "copy", copying_badly)
    before = dump(file)
    assert "differs at the row of `runs` with number" in refusal(file, target)
    assert (dump(file), tables_in(postgres, target)) == (before, [])


def test_text_that_postgresql_cannot_hold_is_named_by_its_row(file, target, postgres):
    add_pauses(file, [{"name": "odd", "reason": "a\0b"}])
    assert "`pauses` with kind 'k', name 'odd'" in refusal(file, target)
    assert tables_in(postgres, target) == []
    Store(file).close()


@pytest.mark.parametrize("cut", ["rows", "commit", "answer"])
def test_move_that_is_cut_off_never_leaves_two_stores_and_can_be_run_again(
    file, target, postgres, cut
):
    before = dump(file)
    with Proxy(postgres.port) as proxy:
        through = target.replace(f":{postgres.port}/", f":{proxy.port}/")

        def is_the_commit(request):
            return b"COMMIT" in request and any(b"ANALYZE" in r for r, _ in proxy.exchanges)

        lose = proxy.lose_reply if cut == "answer" else proxy.lose_request
        lose(rb"COPY events" if cut == "rows" else is_the_commit)
        assert "cannot be used" in refusal(file, through)
        assert bool(tables_in(postgres, target)) == (cut == "answer")
        if cut == "rows":
            assert dump(file) == before
        else:
            with pytest.raises(CounterfoilError, match="Run the same `move` again"):
                Store(file)
            assert "Run the same `move` again" in refusal(file, postgres.database())
        assert move(file, through).exit_code == 0
    with closing(Store(target)) as store:
        assert len(contents(store)["runs"]) == 55
    with pytest.raises(CounterfoilError, match="moved to"):
        Store(file)


def test_memory_does_not_grow_with_the_store(tmp_path, target):
    file, megabytes = blank_file(tmp_path / "large.db"), 24
    add_pauses(file, ({"name": f"{n}", "reason": "x" * 2**17} for n in range(8 * megabytes)))
    peaks = {}

    def note(table, count):
        peaks[table] = count, tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        tracemalloc.start()

    try:
        moving.move(file, target, note)
    finally:
        tracemalloc.stop()
    assert peaks["pauses"][0] == 8 * megabytes
    assert peaks["pauses"][1] < megabytes / 6
