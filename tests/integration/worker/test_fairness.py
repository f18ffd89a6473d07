"""A backlog holds up only the writes of its own adapter."""

import json
from collections import Counter

import pytest

from app.engine.worker.commit import commit_batch
from app.engine.worker.schedule import MOST_AT_ONCE
from tests.support.definitions import adapter, lookup, one_step, progress, side_by_side
from tests.support.destination import created, named_by_key, reply
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases
BACKLOG = 2 * MOST_AT_ONCE + 1


@pytest.fixture
def backlog(bench, destination):
    """Each adapter has a step in doubt. Then `crowded` gets more than any one commit looks at."""
    contract = {"concurrency": 4, "retry": {"attempts": 1}}
    names = ("crowded", "quiet")
    bench.define(side_by_side(**{n: {**contract, "lookup": lookup(n, attempts=0)} for n in names}))
    for name in names:
        destination.on(f"POST /{name}", reply(503), named_by_key)
        destination.on(f"GET /{name}", reply(200, {"data": [{"id": "found"}]}))
        bench.start(name, f"doubt-{name}")
    bench.work(60)
    bench.start_many("crowded", BACKLOG)
    bench.time += 1


def commit(bench, in_flight, ended=()):
    """Commit as a worker does, with some calls in flight and others just ended."""
    busy = Counter(claim.lease.slot for claim in in_flight)
    return commit_batch(bench.engine, bench.worker_identity, bench.send(ended), busy=busy)


def keys(claims):
    return sorted(claim.lease.attempt.key for claim in claims)


def test_slow_adapter_holds_up_neither_another_nor_a_check_on_it(bench, backlog):
    in_flight = bench.claim()
    assert len(in_flight) == 4
    assert commit(bench, in_flight).next_at is None, "The worker would spin."
    bench.start("quiet", "late")
    bench.act("check", "doubt-quiet/book")
    claims = commit(bench, in_flight).claims
    assert keys(claims) == [key_of("doubt-quiet/book"), key_of("late/book")]
    assert commit(bench, in_flight, claims).claims == []
    assert bench.step("late/book")["ending"] == "verified_success"
    assert bench.step("doubt-quiet/book")["references"] == ["found"]


def test_check_has_one_slot_beside_its_own_adapters_slow_writes(bench, destination, backlog):
    destination.on("POST /crowded", reply(503))  # For a second step in doubt.
    ended, *in_flight = bench.claim()
    bench.record(bench.send([ended]))
    in_flight += commit(bench, in_flight).claims
    assert len(in_flight) == 4
    for run in ("doubt-crowded", "crowded-0"):
        bench.act("check", f"{run}/book")
        bench.time += 1
    first = commit(bench, in_flight).claims
    assert keys(first) == [key_of("doubt-crowded/book")]
    waiting = commit(bench, in_flight + first)
    assert (waiting.claims, waiting.next_at) == ([], None)
    assert keys(commit(bench, in_flight, first).claims) == [key_of("crowded-0/book")]


def test_check_goes_ahead_of_its_own_adapters_overdue_polls(bench, destination):
    bench.define(side_by_side(polled={"concurrency": 4, "progress": progress("polled")}))
    destination.on("POST /polled", named_by_key)
    *_, last = bench.start_many("polled", 12)
    for _ in range(3):
        bench.record(bench.send(bench.claim()))
        bench.time += 1
    assert bench.count("state=accepted") == 12
    bench.time += 600
    bench.act("check", f"{last}/book")
    assert key_of(f"{last}/book") in keys(bench.claim())


def test_rate_limited_adapter_holds_up_no_other(bench, backlog, destination):
    destination.on("POST /crowded", reply(429, Retry_After=3600))
    destination.on("POST /quiet", created())
    bench.record(bench.send(bench.claim()))
    sent = len(destination.got("POST /crowded"))
    bench.start("quiet", "late")
    bench.act("check", "doubt-quiet/book")
    assert bench.try_to("check", "doubt-crowded/book").json["code"] == "action_unavailable"
    claims = bench.claim()
    assert keys(claims) == [key_of("doubt-quiet/book"), key_of("late/book")]
    bench.record(bench.send(claims))
    assert bench.step("doubt-quiet/book")["references"] == ["found"]
    assert len(destination.got("POST /crowded")) == sent


def test_a_repeat_goes_ahead_of_the_backlog_while_its_key_is_valid(bench, destination):
    destination.on("POST /book", reply(500), named_by_key)
    bench.define(one_step(concurrency=4, timeout="2s", idempotency={"holds_for": "12s"}))
    bench.start_many("w", 200)
    for _ in range(20):  # The backlog would take 25 seconds.
        bench.record(bench.send(bench.claim()))
        bench.wait(0.5)
    assert bench.step("w-0/book")["ending"] == "idempotent_retry"
    assert bench.count("state=ready") > 100


def test_the_nearest_deadline_goes_first_and_workflows_take_turns(bench, destination):
    steps = {"steps": {"book": {"adapter": "book"}}}
    workflows = {
        "large": steps,
        "small": steps,
        "daily": {**steps, "deadline": "1d"},
        "urgent": {**steps, "deadline": "10s"},
    }
    adapters = {"book": adapter("book", concurrency=10)}
    bench.define(json.dumps({"adapters": adapters, "workflows": workflows}))
    for name, count in (("large", 50), ("daily", 50), ("small", 5), ("urgent", 1)):
        bench.start_many(name, count)
        bench.time += 1
    claimed = Counter(key.partition("-")[0] for key in keys(bench.claim()))
    assert claimed == {"urgent": 1, "daily": 7, "large": 1, "small": 1}


def test_lookups_that_hang_leave_slots_for_writes(bench, destination):
    destination.on("POST /book", reply(500))
    bench.define(one_step(concurrency=4, breaker=False, lookup=lookup())).start_many("w", 20)
    bench.work()
    bench.time += 5
    ended, *hanging = bench.claim()
    assert {claim.lease.attempt.kind for claim in hanging} == {"lookup"}
    bench.start("w", "healthy")
    assert keys(commit(bench, hanging, [ended]).claims) == [key_of("healthy/book")]
