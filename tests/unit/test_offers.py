"""A start that an idle worker takes over obeys every rule that an ordinary one does."""

import asyncio
import dataclasses
import math
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from app import values
from app.adapters.call import Finding
from app.definitions import keywords
from app.engine import claiming, controls, offers
from app.engine.desk import Desk
from app.engine.handover import Handover
from app.engine.offers import Offer
from app.engine.starting import Intent
from app.engine.tickets import Report
from app.engine.turns import take_offer
from app.engine.verifying import verify
from app.policy.attempt import Observation
from app.policy.vocabulary import ErrorCode, Outcome
from app.storage import locks
from app.storage.store import Company
from tests.support.definitions import adapter, document, one_step, order
from tests.support.destination import created, named_by_key, reply
from tests.support.keys import key_of
from tests.support.stack import until

pytestmark = pytest.mark.both_databases


def offer(bench, run="r", lapses_at=math.inf):
    return Offer(Intent(run, "w", {}), "admin", bench.engine.last_definitions.version, lapses_at)


def take(bench, offered=None):
    return take_offer(bench.engine, bench.hand, offered or offer(bench))


def events_of(bench, run):
    with bench.engine.reading() as desk:
        return [
            (event.step, type(event.fact), event.source, event.caused_by)
            for event in desk.events(desk.find(run).number)
        ]


def test_it_leaves_the_events_of_an_ordinary_start(bench, destination):
    for name in ("hold", "pay", "deliver", "notify", "unhold"):
        destination.on(f"POST /{name}", named_by_key)
    bench.define(order()).start("w", "ordinary")
    bench.work()
    turn = take(bench)
    assert [claim.ticket.step for claim in turn.claims] == ["hold"]
    assert bench.step("r/hold")["state"] == "running"
    bench.record(bench.send(turn.claims))
    bench.work()
    assert bench.run()["fulfilled"]
    assert events_of(bench, "r") == events_of(bench, "ordinary")
    assert verify(bench.engine).differences == []


@pytest.mark.parametrize(
    "definitions",
    [
        one_step(workflow={"confirm_within": "15m"}),
        one_step(policy={"all": {"adapter": "book", "when": "{{ true }}", "then": "approval"}}),
        one_step(step={"input": {"amount": "{{ input.absent }}"}}),
    ],
    ids=["a proposal", "an approval", "an input that fails"],
)
def test_a_step_that_must_wait_is_stored_and_not_claimed(bench, definitions):
    turn = take(bench.define(definitions))
    assert (turn.took_offer, turn.claims) == (True, [])
    assert bench.step("r/book")["attempts"] == []
    assert verify(bench.engine).differences == []


def test_it_obeys_a_pause(bench):
    controls.pause(bench.define(one_step()).engine, "adapter", "book", "operator")
    assert take(bench).claims == []
    assert bench.step("r/book")["state"] == "policy_blocked"


def test_it_keeps_a_time_that_was_named_to_another_run(bench, destination):
    destination.on("POST /book", reply(429, Retry_After=60), named_by_key)
    bench.define(one_step()).start("w", "earlier")
    bench.work()
    turn = take(bench)
    assert (turn.took_offer, turn.claims) == (True, [])
    bench.work(61)
    assert bench.run()["fulfilled"]


def test_it_claims_no_more_than_the_adapter_has_places(bench):
    adapters = {"book": adapter("book", concurrency=2), "other": adapter("other")}
    steps = {name: {"adapter": "book", "needs": []} for name in "abc"}
    bench.define(document(adapters, steps | {"d": {"adapter": "other", "needs": []}}))
    assert [claim.ticket.step for claim in take(bench).claims] == ["a", "b", "d"]
    assert [claim.ticket.step for claim in bench.claim()] == ["c"]


def test_it_does_not_overtake_what_is_due(bench):
    bench.define(one_step()).start("w", "earlier")
    assert not take(bench).took_offer
    assert bench.api("GET", "/runs/r").status == 404


def test_a_repeat_is_declined(bench, destination):
    destination.on("POST /book", created())
    bench.define(one_step()).start("w")
    bench.work()
    turn = take(bench)
    assert (turn.took_offer, turn.claims) == (False, [])


def test_a_lapsed_offer_or_one_checked_against_other_definitions_starts_nothing(bench):
    bench.define(one_step())
    assert not take(bench, offer(bench, lapses_at=0.0)).took_offer
    checked = offer(bench)
    bench.define(one_step(workflow={"input": {"type": "object", "required": ["amount"]}}))
    assert not take(bench, checked).took_offer
    assert bench.api("GET", "/runs/r").status == 404


def test_an_error_in_our_own_code_stores_nothing(bench, monkeypatch):
    monkeypatch.setattr(claiming.Claimer, "claim", lambda *_, **__: 1 / 0)
    assert not take(bench.define(one_step())).took_offer
    assert bench.api("GET", "/runs/r").status == 404


@pytest.mark.postgresql_only
def test_it_does_not_wait_for_another_start_of_its_id(bench):
    with bench.define(one_step()).engine.changing(Company.ANY) as other:
        locks.reserve(other.link, ["r"])
        assert not take(bench).took_offer
    assert take(bench).took_offer


@pytest.mark.postgresql_only
def test_the_report_of_an_unanswered_commit_waits_for_that_commit(bench, destination, monkeypatch):
    """Or it would find no run, and a call that was never made would end in doubt."""
    claims, claim_all, save = [], claiming.Claimer.claim_all, Desk.save

    def noted(claimer, journal):
        claims.extend(claim_all(claimer, journal))
        return claims

    def report_before_the_commit(desk):
        monkeypatch.setattr(Desk, "save", save)
        save(desk)
        ticket = dataclasses.replace(claims[0].ticket, left=None)
        seen = Observation(Outcome.NOT_SENT, bench.time, ErrorCode.WITHHELD)
        recording.append(thread.submit(bench.record, [Report(ticket, Finding(seen), True)]))
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND locktype = 'advisory'"
        until(lambda: recording[0].done() or desk.link.exec_driver_sql(waiting).scalar())

    destination.on("POST /book", created())
    bench.define(one_step())
    monkeypatch.setattr(claiming.Claimer, "claim_all", noted)
    monkeypatch.setattr(Desk, "save", report_before_the_commit)
    with ThreadPoolExecutor(1) as thread:
        recording = []
        take(bench)
        recording[0].result()
    bench.work(60)
    assert bench.step("r/book")["ending"] == "verified_success"


@contextmanager
def worker_that(bench, consider):
    """Behind the API's real handover, in a thread of its own."""
    ours = bench.client.application.extensions["taker"] = Handover()
    leave = threading.Event()

    async def listen():
        with ours.listening(consider):
            await asyncio.to_thread(leave.wait)

    ours.invite(True)
    with ThreadPoolExecutor(1) as thread:
        listening = thread.submit(asyncio.run, listen())
        try:
            yield
        finally:
            leave.set()
        listening.result()


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(offers, "_PATIENCE", 30)


def test_every_digit_of_the_input_reaches_the_destination(bench, destination, patient):
    given = '{"b":0.10000000000000000000001,"a":[123456789012345678901234567890,"é\\u0000"]}'
    body, claims = f'{{"id":"r","workflow":"w","input":{given}}}'.encode(), []

    def consider(offered, answer):
        claims.extend(take(bench, offered).claims)
        answer(True)

    destination.on("POST /book", created())
    with worker_that(bench.define(one_step()), consider):
        assert [bench.api("POST", "/runs", body).status for _ in range(2)] == [201, 200]
    bench.send(claims)
    assert [each.body.decode() for each in destination.received] == [given]
    assert bench.run()["input_digest"] == values.digest(values.parse(given))


@pytest.mark.parametrize(
    ("given", "status"),
    [({}, 422), ({"amount": "\ud800"}, 422), ({"amount": "9" * 50_000}, 201)],
    ids=["against the schema", "not text", "large"],
)
def test_an_input_that_is_invalid_or_large_is_not_offered(bench, patient, given, status):
    seen = []
    bench.define(one_step(workflow={"input": {"type": "object", "required": ["amount"]}}))
    with worker_that(bench, lambda offered, answer: (seen.append(offered), answer(False))):
        answer = bench.api("POST", "/runs", {"id": "r", "workflow": "w", "input": given})
    assert (answer.status, seen) == (status, [])


def test_a_repeat_is_known_although_a_new_schema_cannot_judge_it(bench, patient, monkeypatch):
    body = {"id": "r", "workflow": "w", "input": {"name": "a"}}
    assert bench.define(one_step()).api("POST", "/runs", body).status == 201
    bench.define(one_step(workflow={"input": {"properties": {"name": {"pattern": "a"}}}}))
    monkeypatch.setattr(keywords, "PATTERN_SECONDS", 0)
    with worker_that(bench, lambda _, answer: answer(False)):
        assert bench.api("POST", "/runs", body).status == 200
        assert bench.api("POST", "/runs", body | {"id": "new"}).status == 422


def test_a_start_whose_answer_comes_late_is_still_called_new(bench, monkeypatch):
    answers, start_runs = [], offers.start_runs

    def consider(offered, answer):
        take(bench, offer(bench, offered.intent.id))
        answers.append(answer)

    def after_the_worker(*arguments, **options):
        [answer] = until(lambda: answers)
        started = start_runs(*arguments, **options)
        threading.Timer(0.3, answer, [True]).start()  # As after spawning many commands.
        return started

    monkeypatch.setattr(offers, "start_runs", after_the_worker)
    with worker_that(bench.define(one_step()), consider):
        assert bench.start("w")["steps"][0]["state"] == "running"


def until_one_is_taken_over(stack):
    """Its input and its attempt are then stored in one commit."""

    def is_taken_over():
        run = stack.start("w", f"warm-{os.urandom(4).hex()}")["id"]
        timeline = stack.wait_for(f"{run}/book", ending="verified_success")["timeline"]
        began = next(entry for entry in timeline if entry["role"] == "attempt")
        return began["learned_at"] == timeline[0]["learned_at"]

    until(is_taken_over, "the worker to take a start over")


def test_of_twenty_equal_starts_at_once_one_is_new(stack, destination):
    destination.on("POST /book", named_by_key)
    stack.define(one_step()).serve()
    until_one_is_taken_over(stack)
    with ThreadPoolExecutor(20) as callers:
        for run in "abcde":
            body = {"id": run, "workflow": "w"}
            calls = [callers.submit(stack.api, "POST", "/runs", body) for _ in range(20)]
            assert sorted(call.result().status for call in calls) == [200] * 19 + [201]
            stack.wait_for(f"{run}/book", ending="verified_success")
            assert destination.keys("POST /book").count(key_of(f"{run}/book")) == 1
    assert "Traceback" not in stack.log()


@pytest.mark.parametrize("end", [signal.SIGCONT, signal.SIGKILL], ids=["thawed", "killed"])
def test_a_frozen_worker_holds_up_no_start_and_doubles_none(stack, destination, end):
    destination.on("POST /book", named_by_key)
    stack.define(one_step()).serve()
    until_one_is_taken_over(stack)
    [pid] = until(stack.workers)
    stack.freeze(worker := psutil.Process(pid))
    for run in "ab":
        assert stack.start("w", run)["steps"][0]["state"] == "ready"
    worker.send_signal(end)
    for run in "ab":
        step = stack.wait_for(f"{run}/book", ending="verified_success")
        assert len(step["attempts"]) == destination.keys("POST /book").count(step["key"]) == 1
    until_one_is_taken_over(stack)
    assert "Traceback" not in stack.log()
