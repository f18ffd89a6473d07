"""A long run costs work in proportion to its steps, and ends as if every step were looked at."""

import random

import pytest

from app.adapters.call import AttemptResult
from app.engine.core import journal
from app.engine.maintenance.verify import verify
from app.engine.worker.commit import commit_batch
from app.engine.worker.leases import Report
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.rules import resting
from app.storage.runtime import runs
from tests.support.bench import Bench
from tests.support.definitions import KEYED, adapter, document

FAILURES = [
    (Outcome.REJECTED, ErrorCode.REJECTED),
    (Outcome.UNCLEAR, ErrorCode.TIMED_OUT),
    (Outcome.NOT_SENT, ErrorCode.CONNECTION_FAILED),
]
ADAPTERS = {"a": adapter("a", **KEYED, breaker=False), "one": adapter("one", concurrency=1)}


def success(bench, claim):
    references = (claim.lease.step,)
    observation = Observation(Outcome.SUCCEEDED, bench.time, references=references)
    return Report(claim.lease, AttemptResult(observation))


def commit(bench, reports=()):
    return commit_batch(bench.engine, bench.worker_identity, reports, busy={}).claims


@pytest.mark.parametrize("shape", [{}, {"needs": []}], ids=["in a chain", "side by side"])
def test_rows_are_derived_a_few_times_for_each_step(bench, monkeypatch, shape):
    steps = {f"s{number}": {"adapter": "one", **shape} for number in range(60)}
    bench.define(document(ADAPTERS, steps)).start("w")
    derived, columns_of = [], journal.columns_of
    monkeypatch.setattr(journal, "columns_of", lambda ctx: derived.append(1) or columns_of(ctx))
    claims = commit(bench)
    while claims:
        claims = commit(bench, [success(bench, claim) for claim in claims])
    assert len(derived) < 10 * len(steps)
    assert bench.run()["fulfilled"]


def history(bench, seed):
    """Run a random workflow with random answers, and return its events and rows after each."""
    chance, steps, seen = random.Random(seed), {}, []
    for number in range(10):
        step = {"adapter": chance.choice(["a", "one"])}
        if chance.random() < 0.4:
            step["needs"] = chance.sample(sorted(steps), min(len(steps), chance.randrange(3)))
        if chance.random() < 0.4:
            step[chance.choice(["withdraw", "release"])] = {"adapter": "a"}
        steps[f"s{number}"] = step
    bench.define(document(ADAPTERS, steps, {"deadline": chance.choice(["40s", "1h"])})).start("w")
    claims = []
    for _ in range(25):
        reports = [success(bench, claim) for claim in claims]
        if reports and chance.random() < 0.2:
            outcome, code = chance.choice(FAILURES)
            failure = AttemptResult(Observation(outcome, bench.time, code))
            reports[0] = Report(reports[0].lease, failure)
        claims = commit(bench, reports)
        bench.wait(3)
        with bench.engine.read_only_unmasked() as uow:
            rows = [(row[1].state, row[1].category) for row in runs.load(uow.conn, [1])[1].steps]
            seen.append((rows, [(event.step, type(event.data)) for event in uow.events(1)]))
    assert verify(bench.engine).differences == []
    return seen


@pytest.mark.parametrize("seed", range(8))
def test_resting_steps_change_nothing(tmp_path, monkeypatch, seed):
    histories = []
    monkeypatch.setattr("app.policy.rules.next_attempt.backoff", lambda *_: 1.0)
    for fewest in (1, 1000):
        monkeypatch.setattr(resting, "FEWEST_STEPS", fewest)
        (folder := tmp_path / str(fewest)).mkdir()
        bench = Bench(folder, URL="http://127.0.0.1")
        histories.append(history(bench, seed))
        bench.engine.store.close()
    assert histories[0] == histories[1]
