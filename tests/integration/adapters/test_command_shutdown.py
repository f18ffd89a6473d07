"""A shutdown that comes while a command is being spawned."""

import asyncio
import itertools

import psutil
import pytest

from app.adapters.sender import Sender
from app.adapters.transport import Gate
from app.engine.worker.leases import Report
from tests.integration.adapters.test_command import LINGER, definitions, have_ended, shell
from tests.support.stack import until


@pytest.mark.parametrize("turns", range(6))
def test_shutdown_during_the_spawn_ends_the_group_at_once(bench, turns):
    """The shutdown comes that many turns of the event loop after the gate was passed."""
    bench.define(definitions(shell(LINGER + "wait"), timeout="10m")).start("w")
    [claim] = bench.claim()

    async def sending():
        gate = Gate(lambda: True)
        task = asyncio.create_task(Sender(bench.folder).perform(claim.call, gate, bench.now))
        passed = itertools.count()
        while not (gate.passed and next(passed) == turns):
            await asyncio.sleep(0)
        until((bench.folder / "pids").exists, "the command's child")
        task.cancel()
        if not (await asyncio.wait([task], timeout=20))[0]:
            psutil.Process(int((bench.folder / "pids").read_text().split()[1])).kill()
            pytest.fail("The shutdown is waiting for the command's child.")
        return task.result()

    bench.record([Report(claim.lease, asyncio.run(sending()))])
    step = bench.step("r/job")
    assert (step["state"], step["error"]) == ("unknown", "interrupted")
    assert have_ended(bench.folder)
