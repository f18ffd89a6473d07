"""Several changes in one commit, and repeated errors, leave each run's rows correct."""

import pytest

from app.engine.maintenance.verify import verify
from app.engine.worker import claim
from app.policy.events import RunQuarantined
from tests.support.definitions import one_step
from tests.support.destination import created, reply

pytestmark = pytest.mark.both_databases


def test_long_window_reaches_a_step_that_was_recorded_before_it(bench, destination):
    destination.on("POST /book", reply(429, Retry_After=5), reply(429, Retry_After=3 * 86400))
    bench.define(one_step()).start_many("w", 2)
    bench.record(bench.send(bench.claim()))
    bench.wait(1)
    assert bench.count("category=review_required") == 2
    assert verify(bench.engine).differences == []


def test_case_20_an_error_that_lasts_is_recorded_once(bench, destination, monkeypatch):
    destination.on("POST /book", created())
    bench.define(one_step()).start("w")
    with monkeypatch.context() as patch:
        patch.setattr(claim.Claimer, "claim", lambda *_, **__: 1 / 0)
        bench.work(200)
    with bench.engine.read_only() as uow:
        events = uow.events(uow.find("r").number)
    assert sum(isinstance(event.data, RunQuarantined) for event in events) == 1
    assert bench.count("dead=true&error=execution_failed") == 1
    bench.work(60)
    assert bench.run()["fulfilled"]
