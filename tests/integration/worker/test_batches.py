"""A worker that stores a large batch of replies in parts keeps every limit meanwhile."""

import asyncio

from app.adapters.sender import Sender
from app.engine.worker import loop as working
from tests.support.definitions import one_step
from tests.support.destination import named_by_key, reply

SLOTS = 80


class InOneBatch:
    """Holds the first calls' results until all are in, and gives a refusal last."""

    def __init__(self, folder):
        self.sender, self.held = Sender(folder), []

    async def perform(self, *call):
        result, loop = await self.sender.perform(*call), asyncio.get_running_loop()
        if len(self.held) < SLOTS:
            self.held.append((result.observation.status, released := loop.create_future()))
            if len(self.held) == SLOTS:
                for _, each in sorted(self.held, key=lambda pair: pair[0]):
                    loop.call_soon(each.set_result, None)
            await released
        return result


def commits_of(bench, monkeypatch, until):
    """How many reports each commit stored, and how many steps it claimed."""
    commits, commit_batch = [], working.commit_batch

    def noted(engine, worker_identity, reports, *more):
        commit = commit_batch(engine, worker_identity, reports, *more)
        commits.append((len(reports), len(commit.claims)))
        return commit

    async def work():
        batch = InOneBatch(bench.folder)
        worker = working.Worker(bench.engine, bench.worker_identity, batch, claims=True)
        running = asyncio.create_task(worker.run(lambda _: None))
        async with asyncio.timeout(60):
            while sum(stored for stored, _ in commits) < until:
                await asyncio.sleep(0.01)
        worker.stop(10)
        await running
        await batch.sender.close()

    monkeypatch.setattr(working, "commit_batch", noted)
    asyncio.run(work())
    return commits


def test_no_more_writes_are_unrecorded_than_the_adapter_has_slots(bench, destination, monkeypatch):
    destination.on("POST /book", named_by_key)
    bench.define(one_step(concurrency=SLOTS)).start_many("w", 2 * SLOTS)
    commits, unrecorded = commits_of(bench, monkeypatch, 2 * SLOTS), 0
    assert 0 < commits[1][0] < SLOTS
    for stored, claimed in commits:
        unrecorded += claimed - stored
        assert unrecorded <= SLOTS
    assert bench.count("state=resolved") == 2 * SLOTS


def test_a_time_named_at_the_end_of_a_batch_holds_back_the_next(bench, destination, monkeypatch):
    destination.on("POST /book", reply(429, Retry_After=60), named_by_key)
    bench.define(one_step(concurrency=SLOTS)).start_many("w", 2 * SLOTS)
    commits_of(bench, monkeypatch, SLOTS)
    assert len(destination.got("POST /book")) == SLOTS
    assert bench.count("state=resolved") == SLOTS - 1


def test_runs_that_a_worker_gathered_are_claimed_with_no_further_news(bench, destination):
    destination.on("POST /book", named_by_key)
    bench.define(one_step())

    async def work():
        sender = Sender(bench.folder)
        worker = working.Worker(bench.engine, bench.worker_identity, sender, claims=True)
        running = asyncio.create_task(worker.run(lambda _: None))
        for number in range(20):
            bench.start("w", f"r{number}")
            worker.work_arrived()
            await asyncio.sleep(0.001)
        async with asyncio.timeout(60):
            while bench.count("state=resolved") < 20:
                await asyncio.sleep(0.01)
        worker.stop(10)
        await running
        await sender.close()

    asyncio.run(work())
    assert len(destination.got("POST /book")) == 20
