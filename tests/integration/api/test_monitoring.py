"""Metrics, readiness and the log of attempts."""

import logging
from random import Random

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import event, exc

from app.engine.worker.metrics import AttemptMetrics
from app.policy.model.attempt import Observation
from app.policy.model.enums import Outcome
from app.web.app import create_app
from tests.support.databases import refusing
from tests.support.definitions import KEYED, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.guards import Delivery, guarded
from tests.support.people import Person

ATTEMPTS = "counterfoil_attempts_total book write"


@pytest.fixture
def client(bench):
    return create_app(bench.define(one_step(retry={"attempts": 1}, **KEYED)).engine).test_client()


def scrape(bench, client):
    """By name and label values, as Prometheus's own parser reads them."""
    answer = client.get("/metrics", headers={"Authorization": f"Bearer {bench.token('viewer')}"})
    return {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(answer.text)
        for sample in family.samples
    }


def test_metrics_need_a_token_that_sees_evidence(bench, client):
    tokens = ("", "cf_wrong", bench.token("initiator"), bench.token("viewer"))
    answers = [client.get("/metrics", headers={"Authorization": f"Bearer {t}"}) for t in tokens]
    assert [answer.status_code for answer in answers] == [401, 401, 403, 200]


@pytest.mark.both_databases
def test_counts_of_steps_agree_with_the_worklist(bench, destination, client):
    destination.on("POST /book", hang_up, hang_up, reply(422), reply(429, **{"Retry-After": "900"}))
    bench.define(one_step(workflow={"deadline": "10m"}))
    for run in "abcd":
        bench.start("w", run)
        bench.work()
    bench.wait(590)
    found, summary = scrape(bench, client), bench.get("/summary")
    sizes = {each["name"]: each["count"] for each in summary["categories"]}
    assert sum(map(bool, sizes.values())) == 4
    assert {name: found[f"counterfoil_steps {name}"] for name in sizes} == sizes
    assert found["counterfoil_dead_letters"] == summary["total_dead_letters"]
    assert found["counterfoil_doubts"] == bench.get("/steps?state=unknown")["total"] > 0


@pytest.mark.both_databases
def test_doubt_ages_until_it_is_settled_whatever_people_try(bench, destination, client):
    destination.on("POST /book", hang_up, hang_up, created())
    bench.start("w")
    bench.wait(40)
    assert scrape(bench, client)["counterfoil_oldest_due_seconds"] == 40
    bench.work(100)
    ages = []
    for _ in range(2):
        bench.act("retry", "r/book")
        bench.work(100)
        ages.append(scrape(bench, client)["counterfoil_oldest_doubt_seconds"])
    assert ages == [200, 0]


@pytest.mark.both_databases
def test_attempts_of_several_workers_add_up_in_the_right_buckets(bench, client):
    bench.start("w")
    [claim], chance = bench.claim(), Random(7)
    meters = [AttemptMetrics(bench.engine, f"worker {n}") for n in range(3)]
    ended = [(chance.choice([*Outcome]), 2 ** chance.randint(-8, 9)) for _ in range(200)]
    for outcome, seconds in ended:
        chance.choice(meters).ended(claim, Observation(outcome, bench.time + seconds))
        if chance.random() < 0.05:
            chance.choice(meters).beat(True)
    for meter in meters:
        meter.leave()
    found, times = scrape(bench, client), [seconds for _, seconds in ended]
    for outcome in Outcome:
        assert found[f"{ATTEMPTS} {outcome}"] == sum(each is outcome for each, _ in ended)
    for bound in ("0.01", "0.5", "1.0", "300.0", "+Inf"):
        within = sum(seconds <= float(bound) for seconds in times)
        assert found[f"counterfoil_attempt_seconds_bucket book write {bound}"] == within
    assert found["counterfoil_attempt_seconds_sum book write"] == sum(times)


@pytest.mark.both_databases
def test_guarded_attempt_is_counted_and_logged_once(bench, client, caplog):
    caplog.set_level(logging.INFO, "counterfoil")
    delivery = Delivery(bench.define(guarded()))
    bench.wait(2)
    for _ in range(2):
        delivery.report("succeeded", reference="x-1")
    found = scrape(bench, client)
    assert found[f"{ATTEMPTS} succeeded"] == 1
    assert found["counterfoil_attempt_seconds_sum book write"] == 2
    [about] = [each.about for each in caplog.records]
    assert (about["run"], about["attempt"], about["worker"]) == ("r", 1, "job operator")


@pytest.mark.both_databases
def test_counts_that_the_store_refused_are_stored_once_later(bench, client):
    bench.start("w")
    meter = AttemptMetrics(bench.engine, "worker")
    meter.ended(*bench.claim(), Observation(Outcome.SUCCEEDED, bench.time))
    with refusing(bench.engine.store, "workers"), pytest.raises(exc.IntegrityError):
        meter.beat(True)
    for _ in range(2):
        meter.beat(True)
    assert scrape(bench, client)[f"{ATTEMPTS} succeeded"] == 1


def test_steps_are_counted_from_partial_indexes_alone(bench, client):
    asked = []
    with bench.engine.store.read() as conn:
        event.listen(conn.engine, "before_cursor_execute", lambda *call: asked.append(call[2:4]))
    scrape(bench, client)
    with bench.engine.store.read() as conn:
        plans = [
            row.detail
            for sql, given in [each for each in asked if "FROM steps" in each[0]]
            for row in conn.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", given)
            if " steps" in row.detail
        ]
    assert len(plans) >= 2
    assert [plan for plan in plans if "COVERING INDEX steps_" not in plan] == []


@pytest.mark.both_databases
def test_readiness_notices_a_dead_worker_or_scheduler_and_health_does_not(bench, client):
    viewer = Person.signed_in(client.application, "viewer")

    def readiness():
        assert client.get("/healthz").status_code == 200
        answer, found = client.get("/readyz"), scrape(bench, client)
        counts = (found["counterfoil_workers"], found["counterfoil_schedulers"])
        assert (answer.json["workers"], answer.json["schedulers"]) == counts
        assert int(viewer.send("GET", "/api/v1/runs").headers["Counterfoil-Workers"]) == counts[0]
        return answer.status_code, answer.json.get("code"), *counts

    server, worker = AttemptMetrics(bench.engine, "server"), AttemptMetrics(bench.engine, "worker")
    assert readiness() == (503, "no_scheduler", 0, 0)
    worker.beat(claims=True)
    bench.time += 29
    server.beat(claims=False)
    assert readiness() == (200, None, 1, 2)
    assert [each["name"] for each in bench.get("/definitions")["workers"]] == ["worker"]
    bench.time += 1
    assert readiness() == (503, "no_worker", 0, 1)
    server.leave()
    assert readiness() == (503, "no_scheduler", 0, 0)


def test_log_of_an_attempt_repeats_nothing_that_was_sent_or_answered(
    bench, destination, client, caplog
):
    destination.on("POST /book", reply(422, {"error": "private"}), created("private"))
    meter = AttemptMetrics(bench.engine, "worker")
    for run in ("a:1", "b.2"):
        bench.start("w", run, {"card": "private"})
    claims = bench.claim()
    ended = [
        (claim, report.attempt_result.observation)
        for claim, report in zip(claims, bench.send(claims), strict=True)
    ]
    meter.ended(*ended[0])
    assert caplog.records == []
    with caplog.at_level(logging.INFO, "counterfoil"):
        for each in ended:
            meter.ended(*each)
    assert caplog.messages == [
        "a:1/book attempt 1 (write) ended: rejected",
        "b.2/book attempt 1 (write) ended: succeeded",
    ]
    assert "private" not in repr([vars(record) for record in caplog.records])
