"""Trials that fail in unusual ways are spaced too, and jobs that wait lose nothing by it."""

import itertools

import pytest

from app.engine.maintenance.verify import verify
from app.policy.events import AttemptReported
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.breaker import CLOSED
from app.policy.model.contract import Lookup
from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.policy.model.step import Queries, Step
from app.policy.reducer.attempts import with_attempt, with_report
from app.policy.rules.next_attempt import next_attempt
from tests.integration.worker.test_breaker import HOUR, breaker_of, opened
from tests.support.bench import LEASE
from tests.support.definitions import adapter, document
from tests.support.destination import reply
from tests.support.guards import Delivery, external, guarded
from tests.unit.policy.builders import NOW, context, in_doubt

pytestmark = pytest.mark.both_databases


def fail_five_jobs(bench, outcome="unclear", **contract):
    bench.define(guarded(breaker=True, **contract))
    for number in range(5):
        Delivery(bench, run=f"r{number}").report(outcome)


def test_jobs_whose_connections_are_refused_open_it_and_their_trials_are_spaced(bench):
    fail_five_jobs(bench, "not_sent")
    waits = []
    for number in range(5, 9):
        waits.append(Delivery(bench, run=f"r{number}").answer["wait"])
        bench.wait(waits[-1])
        Delivery(bench, run=f"r{number}").report("not_sent")
    assert waits == [1, 2, 4, 8]


def test_trials_whose_workers_die_are_spaced_like_others_that_leave_a_doubt(bench, destination):
    opened(bench, destination, count=100)
    trials = 0
    for _ in range(HOUR // 60):
        bench.wait(60)
        trials += len(bench.claim())
    assert 10 <= trials <= 14


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("code", "used"), [(ErrorCode.CONNECTION_FAILED, 0), (ErrorCode.EXECUTION_FAILED, 1)]
)
@pytest.mark.parametrize("kind", [Kind.WRITE, Kind.LOOKUP])
def test_an_outage_does_not_excuse_a_failure_on_our_side(kind, code, used):
    attempt = Attempt(1, kind, "key", 100.0, 10.0, "binding", in_outage=True)
    report = AttemptReported(attempt, Observation(Outcome.NOT_SENT, 100.0, code), late=False)
    step = with_report(with_attempt(Step("book", "book"), attempt, 130.0), report)
    assert step.writes.attempts_used + step.queries.count - step.queries.excused == used


@pytest.mark.parametrize("excused", [0, 2])
def test_an_outage_does_not_use_up_the_two_lookups_of_a_changed_request(excused):
    queries = Queries(count=2, began_at=NOW, ended_at=NOW, excused=excused)
    step = in_doubt(writes={"changed": True}, queries=queries)
    assert bool(next_attempt(context(step, contract={"lookup": Lookup()}))) == bool(excused)


def test_a_job_that_always_fails_and_asks_first_does_not_take_every_trial(bench):
    fail_five_jobs(bench, "not_sent")
    bench.wait(10)
    Delivery(bench, run="r0").report("not_sent")
    bench.wait(2.5)
    assert [Delivery(bench, run=run).verdict for run in ("r0", "healthy")] == ["wait", "send"]


def test_a_job_that_keeps_coming_back_is_never_reported_missing(bench):
    fail_five_jobs(bench, external={"expected_within": "60s"})
    for number in range(5, 14):
        while (trial := Delivery(bench, run=f"r{number}")).verdict == "wait":
            bench.wait(trial.answer["wait"])
            assert not bench.step(f"r{number}/book")["dead"]
        trial.report("unclear")
    assert not verify(bench.engine).differences


def recover(bench, **contract):
    fail_five_jobs(bench, **contract)
    bench.wait(1)
    Delivery(bench, run="trial").report("succeeded", reference="trial")


def test_jobs_ramp_up_after_an_outage_until_nothing_limits_them(bench):
    recover(bench)
    runs, sizes = (f"job-{number}" for number in itertools.count()), []
    for _ in range(5):
        asking = (Delivery(bench, run=run) for run in itertools.islice(runs, 20))
        sending = [*itertools.takewhile(lambda job: job.verdict == "send", asking)]
        sizes.append(len(sending))
        for job in sending:
            job.report("succeeded", reference=job.id)
    assert (sizes, breaker_of(bench)) == ([1, 2, 4, 8, 16], CLOSED)


@pytest.mark.parametrize("ending", ["fails", "dies"])
def test_a_job_gives_up_its_place_in_the_ramp_however_it_ends(bench, ending):
    recover(bench)
    first, second = Delivery(bench, run="first"), Delivery(bench, run="second")
    assert (first.verdict, second.verdict, second.answer["wait"]) == ("send", "wait", 1)
    if ending == "fails":
        first.report("unclear")
    else:
        bench.wait(10)
    assert [Delivery(bench, run=run).verdict for run in ("second", "third")] == ["send", "wait"]


def test_a_job_that_the_ramp_turns_away_is_never_reported_missing(bench):
    recover(bench, external={"expected_within": "4s"})
    Delivery(bench, run="slow")
    while (job := Delivery(bench, run="next")).verdict == "wait":
        bench.wait(job.answer["wait"])
        assert not bench.step("next/book")["dead"]
    assert job.verdict == "send"


def test_a_job_that_stops_coming_back_is_reported_missing(bench):
    fail_five_jobs(bench, external={"expected_within": "60s"})
    assert Delivery(bench, run="r5").verdict == "wait"
    bench.wait(61)
    assert bench.step("r5/book")["dead"]


def test_a_job_behind_a_step_that_a_breaker_holds_back_asks_less_often(bench, destination):
    destination.on("POST /book", reply(503))
    adapters = {"book": adapter("book", concurrency=5), "ship": external()}
    steps = {"book": {"adapter": "book"}, "ship": {"adapter": "ship"}}
    bench.define(document(adapters, steps)).start_many("w", 20)
    bench.work(2 * LEASE)
    assert breaker_of(bench).outage
    assert Delivery(bench, run="w-5", step="ship").answer["wait"] == 30
