"""`backup` and `restore` as commands: what they refuse, and one loss with real processes."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from app.errors import CounterfoilError
from app.storage.maintenance import copying
from app.storage.store import Store
from tests.support.databases import contents, old_store
from tests.support.definitions import adapter, document, lookup, one_step
from tests.support.destination import named_by_key
from tests.support.keeping import Ledger, run, url
from tests.support.keys import key_of
from tests.support.stack import until


def names_in(folder):
    return {each.name for each in folder.iterdir() if not each.name.startswith("counterfoil.db")}


@pytest.fixture
def file(bench, destination):
    """A backup of one closed run."""
    destination.on("POST /book", named_by_key)
    bench.define(one_step()).start("w", input={"amount": 19.9, "name": "Zoë"})
    bench.work()
    run(bench.database, "backup", made := bench.folder / "backup")
    return made


@pytest.mark.both_databases
def test_either_database_restores_into_either(bench, file, postgres):
    assert (file.stat().st_mode & 0o777, names_in(bench.folder)) == (0o600, {"backup"})
    assert bench.get("/audit?kind=backed_up")["items"][0]["subject"] == str(file)
    before, written = contents(bench.engine.store), file.read_bytes()
    for target in (url(bench.folder / "new.db"), postgres.database()):
        told = json.loads(run(target, "restore", file, "--revoke-access", "--output", "json"))
        assert (told["accounts"], told["tokens"]) == (["admin"], [])
        with closing(Store(target)) as store:
            after = contents(store)
        same = ("runs", "steps", "events", "payloads", "effects", "versions", "accounts")
        assert [after[name] for name in same] == [before[name] for name in same]
        assert "Pass --yes" in run(target, "resume", "store", code=1)
        assert "Writes go on" in run(target, "resume", "store", "--yes")
        assert "No restore" in run(target, "resume", "store")
    assert file.read_bytes() == written


@pytest.mark.both_databases
def test_nothing_is_overwritten(bench, file):
    before, written = contents(bench.engine.store), file.read_bytes()
    assert "never overwritten" in run(bench.database, "backup", file, code=1)
    said = run(bench.database, "restore", file, code=1)
    assert "never overwritten" in said or "not empty" in said
    (bench.folder / "gone.db-wal").touch()
    assert "gone.db-wal exists" in run(url(bench.folder / "gone.db"), "restore", file, code=1)
    assert (contents(bench.engine.store), file.read_bytes()) == (before, written)


@pytest.mark.both_databases
def test_it_is_one_snapshot_and_whole_or_absent(bench, file, monkeypatch):
    def copying_beside_work(table, old, new, copy=copying.copy):
        assert not (bench.folder / "second").exists()
        if table.name == "steps":
            bench.start("w", f"meanwhile-{len(names_in(bench.folder))}")
        copy(table, old, new)

    monkeypatch.setattr(copying, "copy", copying_beside_work)
    run(bench.database, "backup", bench.folder / "second")
    with closing(sqlite3.connect(bench.folder / "second")) as conn:
        assert conn.execute("SELECT DISTINCT run FROM events").fetchall() == [(1,)]

    monkeypatch.setattr(copying, "copy", lambda *_: None)
    assert "The copy differs" in run(bench.database, "backup", bench.folder / "third", code=1)
    assert names_in(bench.folder) == {"backup", "second"}


def test_a_backup_that_is_put_in_place_does_not_open(file):
    written = file.read_bytes()
    with pytest.raises(CounterfoilError, match="counterfoil restore FILE"):
        Store(file)
    assert file.read_bytes() == written


def test_what_is_no_whole_backup_restores_nothing(bench, file, tmp_path):
    (tmp_path / "cut").write_bytes(file.read_bytes()[:-5000])
    (tmp_path / "text").write_text("Not a database, but long enough to be taken for one." * 9)
    Store(tmp_path / "plain").close()
    refusals = {"cut": "cannot be read", "text": "cannot be read", "plain": "--in-place"}
    for name, said in {**refusals, "none": "no backup at"}.items():
        assert said in run(url(tmp_path / "new.db"), "restore", tmp_path / name, code=1)
    assert names_in(tmp_path) == {"backup", *refusals}


def test_a_newer_format_is_refused_untouched(file, tmp_path):
    newer = tmp_path / "newer"
    for mark, commands in (
        ("9999", (["verify"], ["backup", tmp_path / "b"], ["restore", "--in-place"])),
        ("9999 backup of 1.0", (["restore", newer],)),
    ):
        shutil.copy(file, newer)
        with closing(sqlite3.connect(newer)) as conn, conn:
            conn.execute("UPDATE counterfoil_format SET version_num = ?", [mark])
        written = newer.read_bytes()
        for command in commands:
            database = url(tmp_path / "new.db" if newer in command else newer)
            assert "newer release" in run(database, *command, code=1)
        assert (newer.read_bytes(), names_in(tmp_path)) == (written, {"backup", "newer"})


def test_an_older_store_is_backed_up_as_it_is_and_restored_whole(tmp_path):
    said = old_store("0001", old := tmp_path / "old.db")
    run(url(old), "backup", tmp_path / "backup")
    with closing(sqlite3.connect(old)) as conn:
        assert conn.execute("SELECT * FROM counterfoil_format").fetchall() == [("0001",)]
    run(new := url(tmp_path / "new.db"), "restore", tmp_path / "backup", "--keep-access")
    assert f"Differences: 0. Checked: runs {len(said['runs'])}," in run(new, "verify")


def test_real_work_with_a_kill_a_loss_and_retention_makes_no_duplicate(stack, destination):
    ledger = Ledger(destination, "book")
    contract = {"timeout": "1s", "lookup": lookup(absent_after="200ms"), "concurrency": 2}
    steps = {name: {"adapter": "book"} for name in ("one", "two")}
    made = json.loads(document({"book": adapter("book", **contract)}, steps))
    stack.define(json.dumps(made)).serve("--lease", "1s")
    database, file = url(stack.database), stack.folder / "backup"
    stack.start_many("w", 12, "old")
    until(lambda: ledger.effects)
    run(database, "backup", file)
    newer = stack.start_many("w", 6, "new")
    run(database, "verify")
    until(lambda: key_of("new-0/one") in ledger.effects)
    stack.kill(stack.server)
    run(database, "verify")

    for each in stack.folder.glob("counterfoil.db*"):
        each.rename(each.with_name(f"lost-{each.name}"))
    assert "has no record from" in run(database, "restore", file, "--keep-access")
    stack.define(json.dumps({**made, "retention": {"after": "1s"}})).serve()
    assert stack.start_many("w", 6, "new") == newer
    run(database, "resume", "store", "--yes")
    until(lambda: all(each["purged"] for each in stack.get("/runs?limit=50")["items"]))
    assert (len(ledger.effects), set(ledger.counts.values())) == (36, {1})
    assert "Differences: 0." in run(database, "verify")
