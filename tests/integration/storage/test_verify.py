"""`verify` finds each kind of tampering, and nothing else."""

import json
import sqlite3
from contextlib import closing, nullcontext

import pytest
from click.testing import CliRunner

from app.cli.main import counterfoil
from app.engine.commands.controls import pause
from app.engine.maintenance.verify import verify
from app.engine.worker.commit import commit_batch
from app.storage.maintenance import verify as checking
from tests.support.bench import Bench
from tests.support.databases import old_store
from tests.support.definitions import KEYED, order
from tests.support.destination import hang_up, named_by_key
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases

KEY = key_of("r/pay")
PAY, DELIVER = "WHERE run = 1 AND name = 'pay'", "WHERE run = 1 AND name = 'deliver'"
TAMPERING = {
    "UPDATE runs SET state = 'closed'": "state is not",
    "UPDATE runs SET initiator = 'other'": "initiator is not",
    "UPDATE runs SET facts = replace(facts, '{', '{\"stopped\":true,')": "facts.stopped is not",
    "UPDATE runs SET last_event = last_event - 1": "last_event is not",
    "UPDATE runs SET facts = 'nonsense'": "cannot be read",
    f"UPDATE steps SET facts = replace(facts, '{KEY}', 'forged') {PAY}": "facts.evidence is not",
    f"UPDATE steps SET state = 'retryable' {DELIVER}": "state is not",
    f"UPDATE steps SET category = NULL {DELIVER}": "category is not",
    f"UPDATE steps SET lane = NULL {DELIVER}": "lane is not",
    f"UPDATE steps SET review_at = NULL {DELIVER}": "review_at is not",
    f"UPDATE steps SET ending = 'waived' {PAY}": "ending is not",
    f"UPDATE steps SET attempts = 7 {PAY}": "attempts is not",
    f"UPDATE steps SET changed_at = 7 {PAY}": "changed_at is not",
    f"DELETE FROM steps {PAY}": "the row is missing",
    "DELETE FROM effects WHERE step = 'pay'": "a reference is missing",
    "INSERT INTO effects VALUES ('forged', 'pay', 1, 'pay')": "a reference should not be there",
    "UPDATE payloads SET value = replace(value, '19.9', '1.9')": "has been changed",
    "DELETE FROM payloads": "is missing",
    "INSERT INTO payloads VALUES (1, 'sha256:0', '1')": "should not be there",
    "DELETE FROM events WHERE id = 4": "event 4 is missing",
    "DELETE FROM events WHERE id = (SELECT max(id) FROM events)": "is missing",
    f"UPDATE events SET fact = replace(fact, '{KEY}', 'forged')": "facts.evidence is not",
    "UPDATE versions SET document = replace(document, '24h', '99h')": "has been changed",
}


@pytest.fixture
def busy(bench, destination):
    """`hold` and `pay` are verified, `deliver` is in doubt, and `notify` waits."""
    for name in ("hold", "pay"):
        destination.on(f"POST /{name}", named_by_key)
    destination.on("POST /deliver", hang_up)
    bench.define(order(deliver=KEYED)).start("w", input={"amount": 19.9})
    bench.work()
    return bench


def command(bench, *arguments):
    return CliRunner().invoke(counterfoil, ["verify", "--database", bench.database, *arguments])


def test_each_kind_of_tampering_is_found(busy, monkeypatch):
    """Each change is made in a transaction that `verify` reads, and is then rolled back."""
    store = busy.engine.store
    assert verify(busy.engine).total == 0
    for statement, said in TAMPERING.items():
        with store.write() as conn, monkeypatch.context() as patch:
            for change in ("update", "delete"):
                on = "" if store.file else " ON events"
                conn.exec_driver_sql(f"DROP TRIGGER events_refuse_{change}{on}")
            conn.exec_driver_sql(statement)
            patch.setattr(store, "read", lambda conn=conn: nullcontext(conn))
            found = verify(busy.engine).differences
            conn.rollback()
        assert any(said in each.what for each in found), (statement, found)


def test_renewed_leases_and_pending_reviews_are_no_difference(busy):
    busy.start("w", "second")
    (claim,) = busy.claim()
    busy.time += 0.5
    assert commit_batch(busy.engine, busy.worker_identity, renewing=[claim.lease]).leases
    assert verify(busy.engine).differences == []
    pause(busy.engine, "adapter", "deliver", "admin")
    assert verify(busy.engine).differences == []
    busy.time += 3 * 86400
    assert verify(busy.engine).differences == []
    busy.wait(0)
    assert verify(busy.engine).differences == []


def test_the_command_counts_all_lists_some_and_says_so_in_its_status(busy, monkeypatch):
    monkeypatch.setattr(checking, "_RUNS_AT_ONCE", 2)
    busy.start_many("w", 4)
    assert "Differences: 0. Checked: runs 5, steps 20," in command(busy).output
    with busy.engine.store.write() as conn:
        conn.exec_driver_sql("UPDATE steps SET attempts = 9 WHERE name = 'notify'")
    done = command(busy, "--limit", "2", "--output", "json")
    told = json.loads(done.output)
    assert (done.exit_code, told["total"]) == (3, 5)
    assert [(each["run"], each["step"]) for each in told["differences"]] == [
        ("r", "notify"),
        ("w-0", "notify"),
    ]


@pytest.mark.sqlite_only
def test_rows_that_have_lost_their_run_are_found(busy):
    with closing(sqlite3.connect(busy.engine.store.file)) as conn, conn:
        conn.execute("DELETE FROM runs")
    assert verify(busy.engine).differences == [("#1", None, "runs", "the row is missing")]


@pytest.mark.sqlite_only
def test_a_store_of_the_first_format_has_no_difference(tmp_path):
    said = old_store("0001", tmp_path / "counterfoil.db")
    bench = Bench(tmp_path)
    bench.time = said["time"]
    with closing(bench.engine.store):
        found = verify(bench.engine)
    assert (found.runs, found.differences) == (len(said["runs"]), [])


@pytest.mark.sqlite_only
def test_no_store_is_made_where_there_is_none(tmp_path):
    done = CliRunner().invoke(counterfoil, ["verify", "--config", str(tmp_path / "c.yaml")])
    assert (done.exit_code, [*tmp_path.iterdir()]) == (1, [])
    assert "There is no store at" in done.output


def test_a_difference_names_no_reference_and_no_digest(busy):
    """Either may give a sensitive value away."""
    with busy.engine.store.write() as conn:
        for table in ("effects", "payloads"):
            conn.exec_driver_sql(f"DELETE FROM {table}")
    said = command(busy).output
    assert "missing" in said
    assert key_of("r/pay") not in said
    assert "sha256" not in said
