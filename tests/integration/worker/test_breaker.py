"""An outage costs one wave of calls and a few trials, and the backlog then drains by itself."""

from collections import Counter
from itertools import pairwise

import pytest

from app.engine.maintenance.verify import verify
from app.engine.worker.commit import commit_batch
from tests.support.bench import LEASE
from tests.support.definitions import KEYED, lookup, one_step, side_by_side
from tests.support.destination import created, named_by_key, reply
from tests.support.guards import Delivery, guarded

pytestmark = pytest.mark.both_databases
HOUR = 3600


class Service:
    """While it is down it answers 503, and every other such request has its effect all the same."""

    def __init__(self, bench, destination, name="book", keyed=False):
        self.bench, self.keyed, self.is_down = bench, keyed, True
        self.effects, self.times, self.keys = Counter(), [], []
        destination.on(f"POST /{name}", self.write)
        destination.on(f"GET /{name}", self.look_up)

    def write(self, request):
        key = request.headers["Idempotency-Key"]
        self.times.append(self.bench.time)
        self.keys.append(key)
        if (not self.is_down or len(self.keys) % 2) and not (self.keyed and self.effects[key]):
            self.effects[key] += 1
        return reply(503) if self.is_down else created(key)

    def look_up(self, request):
        (key,) = request.query["key"]
        return (
            reply(503) if self.is_down else reply(200, {"data": [{"id": key}] * self.effects[key]})
        )

    def gaps(self):
        return [after - before for before, after in pairwise(sorted({*self.times}))]


def breaker_of(bench, adapter="book"):
    with bench.engine.read_only() as uow:
        return uow.traffic.breaker(adapter)


def opened(bench, destination, count=20, **contract):
    """Five writes fail, and the rest wait."""
    service = Service(bench, destination, keyed="idempotency" in contract)
    bench.define(one_step(**{"concurrency": 5, **contract})).start_many("w", count)
    bench.work()
    assert breaker_of(bench).outage
    return service


@pytest.mark.sqlite_only
def test_an_hour_of_outage_under_steady_traffic_leaves_few_steps_for_a_person(bench, destination):
    contracts = {
        "opaque": {},
        "keyed": KEYED,
        "queryable": {"lookup": lookup("queryable")},
        "unreachable": {
            "http": {"url": "{{ env('URL') }}/unreachable"},
            "retryable": "{{ reply.status == 503 }}",
        },
    }
    bench.define(side_by_side(**contracts))
    services = {name: Service(bench, destination, name, name == "keyed") for name in contracts}
    destination.on("POST /unreachable", reply(503))
    for name in contracts:
        bench.start_many(name, 40)
    for minute in range(60):
        for name in contracts:
            bench.start_many(name, 3, f"{name}-at-{minute}")
        bench.work(60)
    for service in services.values():
        service.is_down = False
    destination.on("POST /unreachable", services["unreachable"].write)
    bench.work(900)

    dead = bench.get("/steps?dead=true&limit=200")["items"]
    assert 32 <= len(dead) <= 60
    assert {step["adapter"] for step in dead} == {"opaque"}
    assert bench.count("state=resolved") == 4 * 220 - len(dead)
    assert {max(service.effects.values()) for service in services.values()} == {1}
    assert not verify(bench.engine).differences


def test_trials_that_can_leave_a_doubt_double_up_to_ten_minutes(bench, destination):
    service = opened(bench, destination)
    bench.work(2300)
    assert service.gaps() == [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 600, 600]
    assert [key.split(".")[0] for key in service.keys[5:8]] == ["w-19", "w-18", "w-17"]
    waiting = bench.step("w-5/book")
    assert (waiting["state"], waiting["dead"]) == ("ready", False)


def test_repeats_under_a_live_key_are_tried_often_and_use_up_no_attempts(bench, destination):
    service = opened(bench, destination, count=5, **KEYED)
    bench.work(HOUR)
    assert max(service.gaps()) == 30
    assert bench.count("dead=true") == 0
    service.is_down = False
    bench.work(31)
    assert bench.count("state=resolved") == 5
    assert set(service.effects.values()) == {1}


def test_a_short_lived_key_does_not_turn_every_trial_into_a_doubt(bench, destination):
    service = opened(bench, destination, count=200, idempotency={"holds_for": "5m"})
    bench.work(HOUR)
    assert len({*service.keys}) <= 5 + 15


def test_lookups_that_fail_in_an_outage_are_not_used_up(bench, destination):
    service = opened(bench, destination, count=5, lookup=lookup(attempts=3))
    bench.work(HOUR)
    assert bench.count("dead=true") == 0
    service.is_down = False
    bench.work(400)
    assert bench.count("state=resolved") == 5
    assert set(service.effects.values()) == {1}


def test_calls_ramp_up_after_a_trial_succeeds(bench, destination):
    service = opened(bench, destination, count=30)
    service.is_down = False
    bench.time += 1
    rounds = []
    while claims := bench.claim():
        rounds.append(len(claims))
        bench.record(bench.send(claims))
    assert rounds == [1, 1, 2, 4, 5, 5, 5, 2]


def test_one_trial_goes_at_a_time_and_a_lost_one_is_replaced(bench, destination):
    opened(bench, destination)
    bench.time += 1
    assert len(bench.claim()) == 1
    bench.wait(LEASE)
    assert bench.claim() == []  # As another worker would find.
    bench.wait(10)
    assert len(bench.claim()) == 1


def test_steps_that_always_fail_do_not_hold_up_a_healthy_one(bench, destination):
    opened(bench, destination, count=5, **KEYED)
    destination.on(
        "POST /book", lambda request: created() if request.json.get("healthy") else reply(500)
    )
    bench.work(HOUR)
    bench.start("w", "healthy", {"healthy": True})
    bench.work(30)
    assert bench.step("healthy/book")["state"] == "resolved"


@pytest.mark.parametrize("answer", [named_by_key, reply(422, {"error": "No."})])
def test_a_meaningful_answer_ends_a_run_of_failures(bench, destination, answer):
    destination.on("POST /book", *[*[reply(500)] * 4, answer] * 4)
    bench.define(one_step(concurrency=1)).start_many("w", 20)
    bench.work()
    assert len(destination.received) == 20


def test_one_step_that_keeps_failing_does_not_open_it(bench, destination):
    destination.on("POST /book", reply(500))
    bench.define(one_step(retry={"attempts": 9}, **KEYED)).start("w")
    bench.work(HOUR)
    assert (len(destination.received), breaker_of(bench).outage) == (9, None)


def test_requests_that_cannot_be_built_do_not_open_it(bench, destination):
    bench.define(one_step(http={"json": "{{ input.missing }}"})).start_many("w", 10)
    bench.work()
    assert (bench.count("dead=true"), breaker_of(bench).outage) == (10, None)


def test_trials_obey_a_pause(bench, destination):
    service = opened(bench, destination)
    assert bench.api("PUT", "/pauses/adapter/book", {}).status < 300
    bench.work(HOUR)
    assert len(service.keys) == 5


def test_a_corrected_definition_is_tried_at_once(bench, destination):
    opened(bench, destination)
    bench.work(300)
    destination.on("POST /v2", named_by_key)
    bench.define(one_step(http={"url": "{{ env('URL') }}/v2"})).work()
    assert bench.count("state=ready") == 0


def test_it_is_on_by_default_and_can_be_turned_off(bench, destination):
    destination.on("POST /book", reply(503))
    bench.define(one_step(concurrency=5)).start_many("w", 20)
    bench.work()
    assert len(destination.received) == 5
    bench.define(one_step(breaker=False)).work()
    assert len(destination.received) == 20


def test_a_worker_sleeps_until_the_next_trial(bench, destination):
    opened(bench, destination)
    commit = commit_batch(bench.engine, bench.worker_identity, busy={})
    assert (commit.claims, commit.next_at) == ([], bench.time + 1)


def test_a_guard_waits_and_the_first_job_to_ask_is_the_trial(bench):
    def deliver(number):
        return Delivery(bench, run=f"r{number}")

    bench.define(guarded(breaker=True))
    for number in range(5):
        deliver(number).report("unclear")
    assert deliver(5).verdict == "wait"
    bench.wait(1)
    trial = deliver(6)
    assert (trial.verdict, deliver(5).verdict) == ("send", "wait")
    trial.report("succeeded", reference="b-6")
    assert deliver(5).verdict == "send"


def test_guards_have_no_breaker_by_default(bench):
    bench.define(guarded())
    for number in range(8):
        delivery = Delivery(bench, run=f"r{number}")
        assert delivery.verdict == "send"
        delivery.report("unclear")
