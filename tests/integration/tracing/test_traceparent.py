"""A traceparent is stored, shown, logged and passed on, and identifies no request."""

import json
import logging
import re
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from standardwebhooks import Webhook

from app.cli.main import counterfoil
from app.cli.server import logs
from app.definitions.load import from_text
from app.engine.worker.metrics import AttemptMetrics
from tests.support.bench import LEASE
from tests.support.definitions import KEYED, document, lookup, one_step, progress
from tests.support.destination import created, hang_up, reply
from tests.support.guards import SECRET, guarded
from tests.support.terminal import Terminal
from tests.support.tracing import OTHER, OTHER_TRACE, PARENT, TRACE, ask, report, start


def passed_on(destination):
    return [
        (f"{r.method} {r.path}", r.headers.get_all("traceparent")) for r in destination.received
    ]


@pytest.mark.both_databases
def test_repeat_of_a_start_keeps_the_first_trace(bench):
    bench.define(one_step())
    first, again = start(bench), start(bench, OTHER)
    assert (first.status, again.status) == (201, 200)
    assert first.json["trace_id"] == again.json["trace_id"] == TRACE
    assert bench.get("/runs")["items"][0]["trace_id"] == TRACE
    assert bench.get("/runs/r?brief=true")["trace_id"] == TRACE


@pytest.mark.both_databases
def test_invalid_header_starts_the_run_and_goes_nowhere(bench, destination):
    destination.on("POST /book", created())
    assert start(bench.define(one_step()), f"{PARENT}-junk").status == 201
    bench.work()
    assert bench.run()["trace_id"] is None
    assert passed_on(destination) == [("POST /book", None)]
    assert b"traceparent" not in bench.stored()


@pytest.mark.parametrize("padding", [0, 400_000], ids=["small", "parsed in parts"])
def test_run_of_a_batch_may_have_its_own(bench, padding):
    fields = {"own": OTHER, "null": None, "junk": "00-x", "number": 7}
    runs = [{"id": name, "traceparent": value} for name, value in fields.items()] + [{"id": "none"}]
    runs = [{**run, "workflow": "w", "input": {"text": "," * padding}} for run in runs]
    answer = bench.define(one_step()).api(
        "POST", "/run-batches", {"runs": runs}, traceparent=PARENT
    )
    assert answer.status == 201, answer.text
    with bench.engine.read_only() as uow:
        assert [uow.find(run["id"]).run.traceparent for run in runs] == [OTHER, *[PARENT] * 4]


def test_write_lookup_poll_and_withdrawal_carry_it(bench, destination):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": [{"id": "x"}]}))
    destination.on("GET /book/x", reply(200, {"status": "done"}))
    destination.on("POST /cancel", created())
    start(bench.define(one_step(lookup=lookup(), progress=progress())))
    bench.work(120)
    bench.act("withdraw", "r/book", reference="x", reason="Not wanted.")
    bench.work()
    routes = ("POST /book", "GET /book", "GET /book/x", "POST /cancel")
    assert passed_on(destination) == [(route, [PARENT]) for route in routes]


def test_repeat_of_a_write_has_equal_headers_and_the_stored_request_has_none(bench, destination):
    destination.on("POST /book", hang_up, created())
    start(bench.define(one_step(**KEYED)))
    bench.work()
    start(bench.define(one_step(**KEYED, traceparent=False)), OTHER)
    bench.work(60)
    first, repeat = destination.received
    assert first.headers.items() == repeat.headers.items()
    assert first.headers["traceparent"] == PARENT
    step = bench.step("r/book")
    assert step["ending"] == "idempotent_retry"
    assert "Idempotency-Key" in json.dumps(step)
    assert TRACE not in json.dumps(step)


def test_adopt_finds_the_same_request(bench, destination):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": [{"id": "x"}]}))
    start(bench.define(one_step()))
    bench.work(60)
    bench.define(one_step(lookup=lookup(attempts=0)))
    bench.act("adopt", "r/book", reason="It has a lookup now.")
    with bench.engine.read_only() as uow:
        assert uow.find("r").run.steps["book"].writes.rebound


def test_signature_holds_without_it(bench, destination):
    bench.environment["HOOK"] = SECRET
    destination.on("POST /book", created())
    bench.time = time.time()  # The receiver refuses a signature from another time.
    start(bench.define(one_step(http={"sign": "{{ secret('HOOK') }}"})))
    bench.work()
    [sent] = destination.received
    assert sent.headers["traceparent"] == PARENT
    del sent.headers["traceparent"]
    assert Webhook(SECRET).verify(sent.body, dict(sent.headers)) == {"amount": 1}


@pytest.mark.parametrize(
    ("contract", "sent"),
    [({"http": {"headers": {"TraceParent": OTHER}}}, [OTHER]), ({"traceparent": False}, None)],
)
def test_adapter_may_send_its_own_or_none(bench, destination, contract, sent):
    destination.on("POST /book", created())
    start(bench.define(one_step(**contract)))
    bench.work()
    assert passed_on(destination) == [("POST /book", sent)]


def test_adapter_in_the_manual_sends_none():
    page = (Path(__file__).parents[3] / "docs/operate/tracing.md").read_text()
    [example] = re.findall("```yaml\n(.*?)```", page, re.DOTALL)
    assert not from_text(example).adapters["charge"].sends_traceparent


def test_command_gets_the_runs_and_never_the_workers_own(bench, monkeypatch):
    monkeypatch.setenv("TRACEPARENT", OTHER)
    code = "import os; print(os.environ.get('TRACEPARENT', 'none'))"
    tool = {"command": {"run": [sys.executable, "-IS", "-c", code]}}
    tool["reference"] = "{{ reply.text | trim }}"
    start(bench.define(document({"tool": tool}, {"book": {"adapter": "tool"}})))
    bench.start("w", "plain")
    bench.work()
    found = [bench.step(f"{run}/book")["references"] for run in ("r", "plain")]
    assert found == [[PARENT], ["none"]]


def test_start_command_reads_the_environment(bench):
    (given := bench.folder / "input.json").write_text("{}")
    arguments = ["start", "w", "--input", str(given), "--id"]
    terminal = Terminal(bench.define(one_step()))
    try:
        assert terminal(*arguments, "by-url", TRACEPARENT=PARENT).exit_code == 0
        assert terminal(*arguments, "junk", TRACEPARENT="a\nb").exit_code == 0
    finally:
        terminal.close()
    settings = {"COUNTERFOIL_DATABASE": bench.database, "TRACEPARENT": OTHER}
    assert CliRunner().invoke(counterfoil, [*arguments, "local"], env=settings).exit_code == 0
    found = [bench.run(run)["trace_id"] for run in ("by-url", "junk", "local")]
    assert found == [TRACE, None, OTHER_TRACE]


def logged(caplog):
    lines = [r for r in caplog.records if r.name == "counterfoil.attempts"]
    return [json.loads(logs._Json().format(line)) for line in lines]


def test_log_lines_of_a_worker_carry_it(bench, destination, caplog):
    caplog.set_level(logging.INFO, "counterfoil.attempts")
    destination.on("POST /book", created())
    start(bench.define(one_step(traceparent=False)))
    [claim] = bench.claim()
    [sent] = bench.send([claim])
    AttemptMetrics(bench.engine, "worker one").ended(claim, sent.attempt_result.observation)
    bench.wait(LEASE + 1)
    ended, expired = logged(caplog)
    assert (ended["outcome"], expired["code"]) == ("succeeded", "lease_expired")
    assert all(line["trace_id"] == TRACE and TRACE in line["message"] for line in (ended, expired))


@pytest.mark.both_databases
def test_each_delivery_of_a_job_is_logged_under_its_own_trace(bench, caplog):
    caplog.set_level(logging.INFO, "counterfoil.attempts")
    bench.define(guarded(breaker=False))
    for guard, headers in {
        "a": {"traceparent": PARENT},
        "b": {"traceparent": OTHER},
        "c": {},
    }.items():
        assert ask(bench, guard, **headers)["verdict"] == "send"
        report(bench, guard, "not_sent")
        bench.wait(60)
    assert [line["trace_id"] for line in logged(caplog)] == [TRACE, OTHER_TRACE, TRACE]
    assert bench.run()["trace_id"] == TRACE
