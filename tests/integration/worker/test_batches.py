"""A worker that stores a large wave of replies in parts keeps every limit meanwhile."""

import asyncio

from app.adapters.registry import Sender
from app.engine.worker import loop as working
from tests.support.definitions import one_step
from tests.support.destination import named_by_key, reply

PLACES = 80


class InOneWave:
    """Holds the first calls' findings until all are in, and gives a refusal last."""

    def __init__(self, folder):
        self.sender, self.held = Sender(folder), []

    async def perform(self, *call):
        finding, loop = await self.sender.perform(*call), asyncio.get_running_loop()
        if len(self.held) < PLACES:
            self.held.append((finding.observation.status, released := loop.create_future()))
            if len(self.held) == PLACES:
                for _, each in sorted(self.held, key=lambda pair: pair[0]):
                    loop.call_soon(each.set_result, None)
            await released
        return finding


def turns_of(bench, monkeypatch, until):
    """How many reports each turn stored, and how many steps it claimed."""
    turns, take_turn = [], working.commit_batch

    def noted(engine, worker_identity, reports, *more):
        turn = take_turn(engine, worker_identity, reports, *more)
        turns.append((len(reports), len(turn.claims)))
        return turn

    async def work():
        wave = InOneWave(bench.folder)
        worker = working.Worker(bench.engine, bench.worker_identity, wave, claims=True)
        running = asyncio.create_task(worker.run(lambda _: None))
        async with asyncio.timeout(60):
            while sum(stored for stored, _ in turns) < until:
                await asyncio.sleep(0.01)
        worker.stop(10)
        await running
        await wave.sender.close()

    monkeypatch.setattr(working, "commit_batch", noted)
    asyncio.run(work())
    return turns


def test_no_more_writes_are_unrecorded_than_the_adapter_has_places(bench, destination, monkeypatch):
    destination.on("POST /book", named_by_key)
    bench.define(one_step(concurrency=PLACES)).start_many("w", 2 * PLACES)
    turns, unrecorded = turns_of(bench, monkeypatch, 2 * PLACES), 0
    assert 0 < turns[1][0] < PLACES
    for stored, claimed in turns:
        unrecorded += claimed - stored
        assert unrecorded <= PLACES
    assert bench.count("state=resolved") == 2 * PLACES


def test_a_time_named_at_the_end_of_a_wave_holds_back_the_next(bench, destination, monkeypatch):
    destination.on("POST /book", reply(429, Retry_After=60), named_by_key)
    bench.define(one_step(concurrency=PLACES)).start_many("w", 2 * PLACES)
    turns_of(bench, monkeypatch, PLACES)
    assert len(destination.got("POST /book")) == PLACES
    assert bench.count("state=resolved") == PLACES - 1
