"""A worker that lacks a secret leaves those steps to a live worker that has it."""

import pytest

from app.engine.worker.commit import commit_batch
from app.engine.worker.leases import WorkerIdentity
from app.engine.worker.metrics import AttemptMetrics
from app.storage.runtime.workers import ALIVE_FOR
from tests.support.definitions import side_by_side
from tests.support.destination import named_by_key

pytestmark = pytest.mark.both_databases
SIGNED_IN = {"http": {"headers": {"Idempotency-Key": "{{ key }}", "Token": "{{ secret('NEW') }}"}}}


def define(bench):
    return bench.define(side_by_side(old={}, new=SIGNED_IN))


def other_worker(bench, claims=True, **settings):
    identity = WorkerIdentity("worker two", 30.0, bench.environment | settings)
    AttemptMetrics(bench.engine, identity.name, identity.environment).beat(claims)
    return identity


def test_steps_are_left_to_the_worker_with_the_secret(bench, destination, caplog):
    destination.on("POST /new", named_by_key)
    other = other_worker(define(bench), NEW="a new secret")
    bench.start("new", "n")
    bench.start("old", "o")
    assert [claim.lease.adapter for claim in bench.claim()] == ["old"]
    commit = commit_batch(bench.engine, bench.worker_identity, busy={})
    assert (commit.claims, commit.next_at) == ([], None)
    assert bench.step("n/book")["state"] == "ready"
    assert caplog.text.count("lacks NEW, so it leaves the steps of adapter new") == 1

    reports = bench.send(commit_batch(bench.engine, other, busy={}).claims)
    commit_batch(bench.engine, other, reports)
    assert bench.run("n")["fulfilled"]


@pytest.mark.parametrize("other", ["lacks it too", "sends nothing", "has died"])
def test_setting_is_reported_missing_if_no_live_worker_has_it(bench, other):
    settings = {} if other == "lacks it too" else {"NEW": "a new secret"}
    other_worker(define(bench), claims=other != "sends nothing", **settings)
    bench.wait(ALIVE_FOR if other == "has died" else 0)
    bench.start("new")
    bench.claim()
    assert bench.step("r/book")["error"] == "setting_missing"


def test_new_definitions_wait_for_the_other_workers_next_heartbeat(bench):
    other_worker(bench.define(side_by_side(old={})))
    define(bench).start("new")
    bench.claim()
    assert bench.step("r/book")["state"] == "ready"
    other_worker(bench)
    bench.claim()
    assert bench.step("r/book")["error"] == "setting_missing"
