"""Starts and guards that arrive together share a commit, and each is answered as if alone."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import pytest

from app.policy.model.enums import Role
from app.storage.accounts import accounts
from app.storage.backends import locks
from app.storage.store import LockScope, StoreUnavailable
from app.web.app import create_app
from tests.support.definitions import adapter, document
from tests.support.guards import Delivery, external, guarded
from tests.support.stack import until

pytestmark = pytest.mark.both_databases
SCHEMA = {"input": {"type": "object", "required": ["amount"]}}


def together(bench, *requests):
    """Make the requests arrive, in order, while an earlier group is still being served."""
    groups, serving, finish = bench.engine.request_groups, threading.Event(), threading.Event()
    bench.token("admin"), bench.token("operator")
    with ThreadPoolExecutor(len(requests) + 1) as threads:
        earlier = SimpleNamespace(run_id="")
        threads.submit(groups.join, earlier, lambda _: (serving.set(), finish.wait(60)))
        serving.wait(60)
        answers = []
        for request in requests:
            answers.append(threads.submit(request))
            until(lambda: len(groups._waiting) == sum(not each.done() for each in answers))
        finish.set()
        return [answer.result() for answer in answers]


def start(bench, run, given=None, workflow="w"):
    body = {"id": run, "workflow": workflow, "input": {"amount": 1} if given is None else given}
    return partial(bench.api, "POST", "/runs", body)


def guard(bench, run, **asking):
    return partial(Delivery, bench, run=run, **asking)


@pytest.fixture
def writes(bench, monkeypatch):
    """The number of write transactions that have begun, as a list's length."""
    begun, write = [], bench.engine.store.backend.write
    bench.define(guarded(SCHEMA)).token("admin"), bench.token("operator")
    monkeypatch.setattr(
        bench.engine.store.backend, "write", lambda *given: begun.append(given) or write(*given)
    )
    return begun


def test_starts_guards_reports_and_refusals_share_one_commit(bench, writes):
    earlier, _ = guard(bench, "a")(), start(bench, "b")()
    start(bench, "c")()
    writes.clear()
    report, repeat, conflict, invalid, missing, started, sending = together(
        bench,
        partial(earlier.tell, "succeeded", reference="x"),
        start(bench, "b"),
        start(bench, "c", {"amount": 2}),
        start(bench, "d", {}),
        partial(bench.api, "POST", "/guards/g/overruns", {"run": "e"}),
        start(bench, "f"),
        guard(bench, "g"),
    )
    assert len(writes) == 1
    statuses = [each.status for each in (report, repeat, conflict, invalid, missing, started)]
    assert statuses == [200, 200, 409, 422, 404, 201]
    assert (report.json["verdict"], sending.verdict) == ("done", "send")
    assert started.json == bench.get("/runs/f")
    assert sorted(run["id"] for run in bench.get("/runs")["items"]) == [*"abcfg"]
    bench.check_projections()


def test_requests_about_one_run_take_turns(bench, writes):
    first, second, one, other = together(
        bench, start(bench, "a"), start(bench, "a"), guard(bench, "b"), guard(bench, "b")
    )
    assert (first.status, second.status, one.verdict, other.verdict) == (201, 200, "send", "wait")
    assert len(writes) == 2


def test_request_that_fails_halfway_changes_nothing_and_harms_no_other(bench, writes):
    wrong_step = guard(bench, "b", workflow="w", input={"amount": 1}, step="cook")
    before, refused, after = together(bench, guard(bench, "a"), wrong_step, start(bench, "c"))
    assert (before.verdict, refused.reply.status, after.status) == ("send", 422, 201)
    assert sorted(run["id"] for run in bench.get("/runs")["items"]) == ["a", "c"]
    assert bench.step("a/book")["attempt_count"] == 1


def test_nobody_is_answered_if_the_commit_fails(bench, writes, monkeypatch):
    def fail(*_):
        raise StoreUnavailable("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr("app.engine.core.attempt_totals.AttemptTotals.store", fail)
        started, guarding = together(bench, start(bench, "a"), guard(bench, "b"))
    assert (started.status, guarding.reply.status, len(writes)) == (503, 503, 1)
    assert bench.get("/runs")["total"] == 0
    assert guarding.ask()["verdict"] == "send"


def test_only_the_first_of_a_queue_may_send(bench):
    bench.define(guarded({"one_at_a_time": "{{ input.amount }}"}))
    jobs = together(bench, *(guard(bench, run) for run in "abc"))
    assert [job.verdict == "send" for job in jobs] == [True, False, False]
    together(bench, partial(jobs[0].report, "succeeded", reference="x"), jobs[2].ask)
    assert [job.ask()["verdict"] == "send" for job in jobs[1:]] == [True, False]
    bench.check_projections()


def test_guards_together_take_one_trial_and_no_more_than_the_ramp(bench):
    bench.define(guarded(breaker=True))
    for number in range(5):
        guard(bench, f"down-{number}")().report("not_sent")
    bench.wait(5)
    jobs = together(bench, *(guard(bench, f"trial-{number}") for number in range(4)))
    assert [job.verdict for job in jobs] == ["send", "wait", "wait", "wait"]
    jobs[0].report("succeeded", reference="x")
    jobs = together(bench, *(guard(bench, f"ramp-{number}") for number in range(6)))
    assert [job.verdict for job in jobs] == ["send", *["wait"] * 5]


def test_new_run_with_a_sensitive_field_is_masked(bench):
    schema = {"type": "object", "properties": {"amount": {}, "iban": {}}}
    bench.define(guarded({"input": schema, "sensitive": ["iban"]}))
    given = {"amount": 1, "iban": "DE89370400440532013000"}
    started, job = together(
        bench, start(bench, "a", given), guard(bench, "b", workflow="w", input=given)
    )
    assert (started.status, given["iban"] in started.text) == (201, False)
    assert job.answer["call"]["input"] == given


def test_workers_are_woken_only_when_they_have_work(bench, monkeypatch):
    woken = []
    monkeypatch.setattr(bench.engine.store.backend, "notify_at_commit", woken.append)
    steps = {"book": {"adapter": "book"}, "mail": {"adapter": "mail"}}
    bench.define(document({"book": external(), "mail": adapter("mail")}, steps))
    job = guard(bench, "a")()
    assert (job.verdict, len(woken)) == ("send", 0)
    job.report("succeeded", reference="x")
    assert len(woken) == 1


@pytest.mark.postgresql_only
@pytest.mark.parametrize("held", ["run", "id"])
def test_run_or_id_that_another_writer_holds_delays_no_other(bench, writes, held):
    job = guard(bench, "a")()
    with ThreadPoolExecutor(1) as thread:
        with bench.engine.transaction(LockScope.RUN) as uow:
            uow.find("a") if held == "run" else locks.reserve(uow.conn, ["a"])
            writes.clear()
            again = thread.submit(job.ask)
            until(lambda: len(writes) == 2, "the guard to wait by itself")
            assert start(bench, "b")().status == 201
            assert not again.done()
        assert again.result()["verdict"] == "send"


def test_guard_of_an_item_that_is_still_to_come_starts_its_run(bench):
    steps = {"first": {"adapter": "book"}, "book": {"adapter": "book", "for_each": "{{ [1] }}"}}
    bench.define(document({"book": external()}, steps))
    early = guard(bench, "a", workflow="w", step="book.1")()
    assert (early.reply.status, "not reached" in early.reply.text) == (422, True)
    guard(bench, "a", step="first")().report("succeeded", reference="x")
    assert early.ask()["verdict"] == "send"


@pytest.mark.parametrize("way", ["revoked", "expired", "disabled"])
@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/runs", {"id": "new", "workflow": "w"}),
        ("POST", "/runs", {"id": "a", "workflow": "w", "input": {"amount": 1}}),
        ("POST", "/runs", {"workflow": "unknown"}),
        ("PUT", "/guards/g", {"run": "a"}),
        ("PUT", "/guards/g/report", {"run": "a", "outcome": "succeeded", "reference": "x"}),
        ("PUT", "/guards/g/report", {}),
    ],
)
@pytest.mark.sqlite_only
def test_token_that_was_valid_a_moment_ago_gets_nothing(bench, way, method, path, body):
    with bench.define(guarded()).engine.store.write() as conn:
        bench._tokens["shop"] = accounts.create_token(
            conn, "shop", Role.OPERATOR, bench.time, expires_at=bench.time + 1
        )
    asking = {"run": "a", "workflow": "w", "input": {"amount": 1}}
    assert bench.api("PUT", "/guards/g", asking, "shop").json["verdict"] == "send"
    with bench.engine.store.write() as conn:
        if way == "revoked":
            accounts.revoke_tokens(conn, "shop", bench.time, "admin")
        elif way == "disabled":
            accounts.set_disabled(conn, "shop", bench.time)
    bench.time += 2 * (way == "expired")
    before = bench.get("/runs")
    refused, other = together(
        bench, partial(bench.api, method, path, body, "shop"), start(bench, "other")
    )
    assert (refused.status, refused.json["code"], other.status) == (401, "unauthorized", 201)
    assert bench.get("/runs")["items"][1:] == before["items"]


def test_viewer_can_start_nothing_however_often_they_ask(bench):
    bench.define(guarded())
    assert bench.api("GET", "/runs", who="viewer").status == 200
    assert [start(bench, "a")(who="viewer").status for _ in range(2)] == [403, 403]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("path", ["/runs", "/guards/g", "/guards/g/report"])
def test_caller_without_a_token_is_asked_for_one(bench, path):
    console = create_app(bench.define(guarded()).engine).test_client()
    reply = console.open(f"/api/v1{path}", method="POST" if path == "/runs" else "PUT", json={})
    assert (reply.status_code, reply.json["code"]) == (401, "unauthorized")
