"""A step's `dead_since` and `next_at` when something other than its own event moves it."""

import pytest

from app.engine.maintenance.verify import verify
from app.values import timestamp
from tests.support.destination import named_by_key, reply
from tests.support.flows import APPROVAL, PAY, flow, signal
from tests.support.keeping import DAY

pytestmark = pytest.mark.both_databases


def test_an_effect_is_a_dead_letter_from_the_stop_of_its_run(bench, destination):
    destination.on("POST /pay", named_by_key)
    bench.define(flow({"pay": PAY, "approval": APPROVAL})).start("w")
    bench.work(DAY)
    bench.act("stop", "r")
    stopped_at = timestamp(bench.time)
    bench.wait(60)
    bench.define(flow({"pay": PAY}))  # Its review must not move the time again.
    (row,) = bench.get("/steps?dead_since=2h")["items"]
    assert (row["name"], row["dead_since"], row["stuck_since"]) == ("pay", stopped_at, stopped_at)
    assert verify(bench.engine).differences == []


def test_a_step_is_a_dead_letter_from_the_edit_that_ended_its_retries(bench, destination):
    def with_attempts(count):
        retry = {"attempts": count, "backoff": "1d", "max_backoff": "2d"}
        return flow({"pay": PAY}, pay={"retry": retry, "idempotency": {"holds_for": "30d"}})

    destination.on("POST /pay", reply(503))
    bench.define(with_attempts(3)).start("w")
    bench.work(DAY / 2)
    assert not bench.step("r/pay")["dead"]
    bench.define(with_attempts(1))
    assert bench.step("r/pay")["dead_since"] == timestamp(bench.time)


def test_a_later_step_is_due_from_when_it_became_ready(bench):
    bench.define(flow({"approval": APPROVAL, "pay": PAY})).start("w")
    bench.work(DAY)
    signal(bench)
    ready_at = timestamp(bench.time)
    bench.wait(60)
    (row,) = bench.get("/steps?state=ready")["items"]
    assert row["next_at"] == bench.step("r/pay")["next_at"] == ready_at
