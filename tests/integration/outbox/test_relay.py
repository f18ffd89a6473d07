"""The relay against the real API, with lost answers, refusals and changes in between."""

import math
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from counterfoil_client import Counterfoil, CounterfoilError, Unreachable, outbox
from counterfoil_client.outbox import relay

from app.api import bodies
from app.engine.commands import run_requests
from tests.integration.outbox.shop import connect, definitions, started
from tests.support.destination import reply

START = rb"^POST /api/v1/runs "


def token(bench, name="initiator", **limits):
    made = bench.api("POST", "/tokens", {"name": name, "role": "initiator", **limits})
    return made.json["token"]


def cut_off(shop, counterfoil, lose):
    """Stop a drain at its first start, as a kill would."""
    lose(START)
    with pytest.raises(Unreachable):
        outbox.drain(shop.url, counterfoil)


@pytest.mark.postgresql_only
def test_start_that_commits_after_a_higher_number_is_not_passed_over(shop, counterfoil):
    slow = shop.connect()
    outbox.enqueue(slow, "order", "first")
    shop.commit("order", "second")
    assert outbox.drain(shop.conn, counterfoil).started == ["second"]
    slow.commit()
    assert outbox.drain(shop.conn, counterfoil).started == ["first"]


@pytest.mark.both_databases
def test_several_relays_start_each_run_once_and_in_order(shop, counterfoil, bench, proxy):
    for n in range(6):
        shop.commit("order", f"r-{n}")
        shop.commit("own", None, {"n": n})
    client = Counterfoil(proxy.url, bench.token("initiator"))
    with closing(client), ThreadPoolExecutor() as pool:
        drains = [*pool.map(outbox.drain, [shop.url] * 3, [client] * 3)]
    assert [each.refused for each in drains] == [[], [], []]
    assert started(bench) == [f"{kind}-{n}" for n in range(6) for kind in ("r", "own")]


@pytest.mark.both_databases
def test_slow_relay_holds_no_lock_and_deletes_no_later_start(shop, counterfoil, proxy):
    def overtake(request):
        if not seen:
            seen.append(request)
            with closing(connect(shop.url)) as conn:
                if shop.is_sqlite:
                    conn.executescript("PRAGMA busy_timeout = 0; BEGIN EXCLUSIVE")
                else:
                    conn.execute("LOCK counterfoil_outbox NOWAIT")
                conn.execute("DELETE FROM counterfoil_outbox")  # As a faster relay would.
                outbox.enqueue(conn, "order", "later")
                conn.commit()

    seen = []
    shop.commit("order", "r")
    proxy.lose_request(overtake)
    assert outbox.drain(shop.conn, counterfoil).started == ["r", "later"]


@pytest.mark.both_databases
def test_refused_starts_are_kept_and_block_no_other(shop, counterfoil, bench, proxy, caplog):
    limited = Counterfoil(proxy.url, token(bench, workflows=["order", "own"]))
    counterfoil.start("order", "taken", {"item": "tea"})
    shop.commit("order", "invalid", {"item": ["private\0"]})
    shop.commit("order", "taken", {"item": "tent"})
    shop.commit("other", "forbidden")
    shop.commit("order")
    shop.commit("own", "not-its-id", {"n": 1})
    shop.commit("order", "fine")
    with closing(limited):
        drained = outbox.drain(shop.url, limited)
    shop.commit("new", "undeployed")
    [undeployed] = outbox.drain(shop.url, counterfoil).refused

    assert drained.started == ["fine"]
    assert outbox.status(shop.url) == outbox.Status(0, 0, [*drained.refused, undeployed])
    assert [(each.code, each.detail[:10]) for each in drained.refused] == [
        ("invalid", "input.item"),
        ("id_in_use", "The id tak"),
        ("forbidden", "This token"),
        ("invalid", "id: Give a"),
        ("invalid", "id: This w"),
    ]
    assert "was refused" in caplog.text
    assert "private" not in caplog.text

    bench.define(definitions(also=("own", "other", "new")))
    assert outbox.retry(shop.url, [undeployed.number]) == 1
    with pytest.raises(ValueError, match="no refused start 7"):
        outbox.discard(shop.url, [1, undeployed.number])
    assert outbox.retry(shop.url, []) == 0
    assert outbox.discard(shop.url, [1, 2]) == 2
    assert outbox.retry(shop.url) == 3
    assert outbox.drain(shop.url, counterfoil).started == ["forbidden", "undeployed"]
    assert shop.run_ids() == [None, "not-its-id"]


@pytest.mark.parametrize("first", [("order", "r"), ("own", None, {"n": 1})])
def test_wrong_token_or_url_refuses_and_deletes_nothing(
    shop, counterfoil, bench, proxy, destination, first
):
    def fails(url, token):
        client = Counterfoil(url, token, patience=0)
        with closing(client), pytest.raises(CounterfoilError):
            outbox.drain(shop.url, client)
        assert outbox.status(shop.url).pending == 1

    shop.commit(*first)
    fails(proxy.url, "revoked")
    fails(proxy.url, bench.token("viewer"))
    fails(f"{proxy.url}/elsewhere", bench.token("initiator"))
    for status in (200, 201, 302, 400, 403, 409, 422, 500, 503):
        for path in ("runs", "run-batches"):
            echo = {"id": "r", "workflow": "order", "code": "invalid"}
            destination.on(f"POST /api/v1/{path}", reply(status, echo))
        fails(destination.url, "any")


def test_error_of_the_server_is_held_against_a_start_only_if_it_lasts(
    shop, counterfoil, monkeypatch
):
    def begin_run(uow, number, plan, intent, initiator):
        if faults[intent.id]:
            faults[intent.id] -= 1
            raise KeyError
        return real(uow, number, plan, intent, initiator)

    real, faults = run_requests.begin_run, {"always": math.inf, "passing": 3, "next": 0}
    monkeypatch.setattr(relay, "_DOUBTED_FOR", (0, 0, 0))
    monkeypatch.setattr(run_requests, "begin_run", begin_run)
    for name in faults:
        shop.commit("order", name)
    drained = outbox.drain(shop.url, counterfoil)
    assert (drained.started, drained.refused[0].code) == (["passing", "next"], "execution_failed")


@pytest.mark.parametrize("status", [400, 403, 409])
def test_passing_refusal_by_a_proxy_keeps_the_order(shop, counterfoil, bench, status):
    def gateway(environ, respond):
        if answers:
            respond(answers.pop(), [("Content-Length", "0")])
            return []
        return real(environ, respond)

    application, answers = bench.client.application, [f"{status} No"]
    real, application.wsgi_app = application.wsgi_app, gateway
    shop.commit("order", "a")
    shop.commit("order", "b")
    assert outbox.drain(shop.url, counterfoil) == outbox.Drained(["a", "b"], [])


def test_start_that_is_too_large_for_the_server_blocks_no_other(shop, counterfoil, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BYTES", 1000)
    shop.commit("order", "large", {"item": "x" * 300_000})
    shop.commit("order", "small")
    drained = outbox.drain(shop.url, counterfoil)
    assert (drained.started, drained.refused[0].code) == (["small"], "body_too_large")


def test_new_token_finds_the_run_only_under_the_same_name(shop, counterfoil, bench, proxy):
    def drain_as(name):
        shop.commit("order", name)
        cut_off(shop, counterfoil, proxy.lose_reply)
        with closing(Counterfoil(proxy.url, token(bench, name))) as client:
            return outbox.drain(shop.url, client)

    assert drain_as("initiator") == outbox.Drained(["initiator"], [])
    assert "another initiator" in drain_as("renamed").refused[0].detail
    assert started(bench) == ["initiator", "renamed"]


@pytest.mark.parametrize(
    ("lost", "template", "run_id"),
    [
        ("reply", "new-{{ input.n }}", "own-1"),
        ("reply", None, "own-1"),
        ("request", "new-{{ input.n }}", "new-1"),
        ("request", None, "own-1"),
    ],
)
def test_changed_id_of_the_workflow_starts_no_second_run(
    shop, counterfoil, bench, proxy, lost, template, run_id
):
    shop.commit("own", None, {"n": 1})
    cut_off(shop, counterfoil, getattr(proxy, f"lose_{lost}"))
    bench.define(definitions(own_id=template))
    assert outbox.drain(shop.url, counterfoil) == outbox.Drained([run_id], [])
    assert started(bench) == [run_id]


def test_input_that_ran_under_an_earlier_id_is_refused(shop, counterfoil, bench):
    counterfoil.start("own", input={"n": 1})
    bench.define(definitions(own_id="new-{{ input.n }}"))
    shop.commit("own", None, {"n": 1})
    assert "already ran" in outbox.drain(shop.url, counterfoil).refused[0].detail


def test_submitted_input_is_gone_from_sqlites_file(shop, counterfoil):
    file = Path(shop.url.removeprefix("sqlite:///"))
    shop.sql("PRAGMA secure_delete = OFF")  # As most builds of SQLite have it.
    shop.commit("order", "r", {"item": "8 Mill Lane " * 2000})
    assert b"Mill Lane" in file.read_bytes()
    outbox.drain(shop.conn, counterfoil)
    assert b"Mill Lane" not in file.read_bytes()


def test_next_start_is_found_without_reading_the_refused_ones(shop, counterfoil):
    with closing(sqlite3.connect(shop.url.removeprefix("sqlite:///"))) as conn:
        statements = []
        conn.set_trace_callback(statements.append)
        outbox.drain(conn, counterfoil)
    [(*_, plan)] = shop.sql(f"EXPLAIN QUERY PLAN {statements[-1]}")
    assert "counterfoil_outbox_pending" in plan
