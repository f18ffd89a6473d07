"""The scheduler's own triggers, in process."""

import asyncio
from datetime import datetime, timedelta

from apscheduler.schedulers import base

from app.engine.worker.loop import Worker
from scheduler import jobs
from tests.support.definitions import one_step


def test_leases_still_expire_once_the_machines_clock_is_set_back(bench, monkeypatch):
    class Machine(datetime):
        behind = timedelta()

        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) - cls.behind

    async def until(condition):
        async with asyncio.timeout(10):
            while not condition():
                await asyncio.sleep(0.02)

    async def scheduling():
        triggers = jobs.Jobs(Worker(bench.engine, bench.worker_identity, None, claims=False))
        triggers.start()
        try:
            await until(lambda: triggers._seen_at)
            Machine.behind = timedelta(hours=1)
            bench.time += 31
            await until(lambda: bench.count("state=unknown"))
        finally:
            triggers.stop()

    for module in (base, jobs):
        monkeypatch.setattr(module, "datetime", Machine)
    monkeypatch.setattr(jobs, "_LOOK_EVERY", 0.05)
    bench.define(one_step()).start("w")
    bench.claim()
    asyncio.run(scheduling())
    assert bench.step("r/book")["error"] == "lease_expired"
