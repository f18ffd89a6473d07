"""A worker's commit is bounded in bytes and time, and the steps that do not fit take turns."""

import asyncio
from collections import Counter

import pytest

from app.adapters.sender import Sender
from app.engine.worker import budget
from app.engine.worker.commit import commit_batch
from app.engine.worker.loop import Worker
from tests.support.definitions import order, side_by_side
from tests.support.destination import named_by_key

pytestmark = pytest.mark.both_databases
LARGE = {"text": "x" * 600_000}


def adapters_of(claims):
    return Counter(claim.lease.adapter for claim in claims)


def test_large_inputs_take_turns_and_do_not_hold_up_small_ones(bench):
    bench.define(side_by_side(a={}, b={}, small={})).start_many("small", 20)
    for number in range(8):
        bench.start("ab"[number % 2], f"large-{number}", LARGE)
    first = commit_batch(bench.engine, bench.worker_identity, busy={})
    assert adapters_of(first.claims) == {"a": 2, "small": 20}
    assert first.next_at <= bench.time
    assert [adapters_of(bench.claim()) for _ in range(3)] == [{"b": 2}, {"a": 2}, {"b": 2}]


def test_commit_that_is_out_of_time_stops_claiming(bench, monkeypatch):
    monkeypatch.setattr(budget, "_MOST_SECONDS", 0.0)
    bench.define(side_by_side(a={}, b={}))
    for number in range(4):
        bench.start("ab"[number % 2], f"r-{number}")
    assert [adapters_of(bench.claim()) for _ in range(4)] == [{"a": 1}, {"b": 1}] * 2


def test_reports_that_build_large_inputs_are_recorded_in_parts(bench, destination):
    destination.on("POST /pay", named_by_key)
    destination.on("POST /hold", named_by_key)
    bench.define(order())
    for number in range(4):
        bench.start("w", f"r-{number}", LARGE)
    bench.record(bench.send(bench.claim() + bench.claim()))
    reports = bench.send(bench.claim() + bench.claim())
    commit = commit_batch(bench.engine, bench.worker_identity, reports, busy={}, may_defer=True)
    assert (commit.deferred, commit.claims) == (reports[2:], [])


def test_worker_finishes_when_each_commit_has_room_for_one_thing(bench, destination, monkeypatch):
    for name in ("hold", "pay", "deliver", "notify", "unhold"):
        destination.on(f"POST /{name}", named_by_key)
    monkeypatch.setattr(budget, "_MOST_SECONDS", 0.0)
    bench.define(order()).start_many("w", 6)

    async def work():
        sender = Sender(bench.folder)
        worker = Worker(bench.engine, bench.worker_identity, sender, claims=True)
        running = asyncio.create_task(worker.run(lambda _: worker.wake()))
        async with asyncio.timeout(60):
            while len(destination.received) < 30:
                await asyncio.sleep(0.01)
        worker.stop()
        await running
        await sender.close()

    asyncio.run(work())
    assert bench.count("state=resolved") == len(destination.received) == 30


def test_call_holds_a_large_input_as_text_until_its_reply_is_read(bench, destination):
    destination.on("POST /a", named_by_key)
    bench.define(side_by_side(a={"reference": "{{ input.id }}"}))
    bench.start("a", "r", {**LARGE, "id": "from-the-input"})
    (claim,) = bench.claim()
    assert "input" not in claim.call.scope
    (report,) = bench.send([claim])
    assert report.attempt_result.observation.references == ("from-the-input",)
