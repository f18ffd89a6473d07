"""Rules 1 and 6: identity first, and evidence is never dropped."""

import json
import sqlite3
from contextlib import closing

import pytest

from app.engine.worker.commit import commit_batch
from tests.support.calls import epoch
from tests.support.definitions import lookup, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases


@pytest.mark.sqlite_only
def test_key_and_request_are_committed_and_no_transaction_is_open_during_a_call(bench, destination):
    stored = []

    def look_in_the_store(_):
        with closing(sqlite3.connect(bench.engine.store.file, timeout=0)) as conn:
            conn.execute("BEGIN IMMEDIATE")
            [[data]] = conn.execute("SELECT fact FROM events WHERE kind = 'Began'")
            attempt = json.loads(data)["attempt"]
            [[value]] = conn.execute(
                "SELECT value FROM payloads WHERE digest = ?", [attempt["request"]]
            )
            stored.append((attempt["key"], json.loads(value)["body"].encode()))
        return created()

    destination.on("POST /book", look_in_the_store)
    bench.define(one_step()).start("w", input={"amount": 5})
    bench.work()
    assert stored == [(key_of("r/book"), destination.received[0].body)]


def test_worker_claims_only_what_it_can_send_at_once(bench):
    bench.define(one_step(concurrency=3))
    for number in range(5):
        bench.start("w", f"r{number}")
    assert (
        len(commit_batch(bench.engine, bench.worker_identity, busy={("book", "write w"): 1}).claims)
        == 2
    )


def test_lease_that_runs_out_gives_unknown(bench, destination):
    bench.define(one_step()).start("w")
    bench.claim()
    bench.work(3600)
    step = bench.step("r/book")
    assert (step["state"], step["error"]) == ("unknown", "lease_expired")
    assert destination.received == []


def test_late_success_is_recorded_with_both_times(bench, destination):
    destination.on("POST /book", created())
    bench.define(one_step()).start("w")
    reports, sent_at = bench.send(bench.claim()), bench.time
    bench.work(100)
    bench.record(reports)
    step = bench.step("r/book")
    late = step["evidence"]["observations"][-1]
    assert (step["ending"], late["late"]) == ("verified_success", True)
    assert (epoch(late["happened_at"]), epoch(late["learned_at"])) == (sent_at, sent_at + 100)


def test_worker_that_lost_its_lease_sends_nothing_and_says_so(bench, destination):
    destination.on("POST /book", created())
    bench.define(one_step(retry={"attempts": 1})).start("w")
    claims = bench.claim()
    bench.wait(31)
    reports = bench.send(claims)
    assert destination.received == []
    bench.record(reports)
    bench.work(5)
    assert bench.step("r/book")["ending"] == "verified_success"
    assert len(destination.received) == 1


def test_lease_is_renewed_while_it_holds_and_never_after(bench):
    bench.define(one_step()).start("w")
    [claim] = bench.claim()
    revision = bench.step("r/book")["revision"]
    for _ in range(3):
        bench.wait(20)
        assert commit_batch(bench.engine, bench.worker_identity, renewing=[claim.lease]).leases
    assert (bench.step("r/book")["state"], bench.step("r/book")["revision"]) == (
        "running",
        revision,
    )
    bench.time += 31
    assert not commit_batch(bench.engine, bench.worker_identity, renewing=[claim.lease]).leases


def test_late_report_reveals_a_duplicate_and_reopens_the_run(bench, destination):
    destination.on("POST /book", created("x-1"), created("x-2"))
    destination.on("GET /book", reply(200, {"data": []}))  # It breaks its contract.
    bench.define(one_step(lookup=lookup())).start("w")
    reports = bench.send(bench.claim())
    bench.work(200)
    assert bench.run()["state"] == "closed"
    bench.record(reports)
    step = bench.step("r/book")
    assert (step["state"], step["references"]) == ("duplicated", ["x-2", "x-1"])
    assert bench.run()["state"] == "open"


def test_late_report_contradicts_a_person(bench, destination):
    destination.on("POST /book", created("x-1"))
    bench.define(one_step()).start("w")
    reports = bench.send(bench.claim())
    bench.wait(100)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", reference="x-9"))
    assert bench.run()["state"] == "closed"
    bench.record(reports)
    assert (bench.step("r/book")["state"], bench.run()["state"]) == ("duplicated", "open")


def test_late_empty_lookup_decides_nothing(bench, destination):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": []}))
    bench.define(one_step(lookup=lookup(attempts=1))).start("w")
    bench.work()
    bench.time += 61
    reports = bench.send(bench.claim())
    bench.wait(31)
    bench.record(reports)
    assert bench.step("r/book")["state"] == "unknown"
