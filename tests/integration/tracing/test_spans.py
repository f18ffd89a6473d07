"""What a collector receives from the real SDK, for attempts in this process."""

import logging
import threading

import pytest

from app.cli.server import tracing
from app.engine.core import attempt_spans
from app.engine.core.unit_of_work import UnitOfWork
from tests.support.bench import LEASE
from tests.support.definitions import KEYED, lookup, one_step, side_by_side
from tests.support.destination import after, created, hang_up, reply
from tests.support.guards import guarded
from tests.support.stack import until
from tests.support.tracing import (
    EXPORT,
    OTHER,
    OTHER_SPAN,
    OTHER_TRACE,
    PARENT,
    SPAN,
    TRACE,
    ask,
    report,
    start,
)


@pytest.fixture
def export(collector, monkeypatch):
    """Turn spans on. The function that this returns stops the export, and gives what arrived."""

    def begin(**settings):
        for name, value in {"EXPORTER_OTLP_ENDPOINT": collector.url, **settings}.items():
            monkeypatch.setenv(f"OTEL_{name}", value)
        tracing.begin()
        return lambda: attempt_spans.flush_at_exit() or collector.spans()

    sdk_log = logging.getLogger("opentelemetry")
    monkeypatch.setattr(sdk_log, "handlers", [])
    monkeypatch.setattr(sdk_log, "propagate", True)
    yield begin
    attempt_spans.flush_at_exit()


def told(spans):
    return [(s.name, s.about["outcome"], s.about["state"], s.is_error) for s in spans]


def test_lost_reply_and_its_lookup_are_children_of_the_caller(bench, destination, export):
    spans = export()
    destination.on("POST /book", reply(500))
    destination.on("GET /book", reply(200, {"data": [{"id": "x"}]}))
    start(bench.define(one_step(lookup=lookup())))
    claims = bench.claim()
    bench.time += 1.5
    bench.record(bench.send(claims))
    bench.work(60)
    write, found = spans()
    assert {(each.trace, each.parent) for each in (write, found)} == {(TRACE, SPAN)}
    assert told([write, found]) == [
        ("write book", "unclear", "unknown", False),
        ("lookup book", "answered", "resolved", False),
    ]
    assert (write.seconds, write.resource["service.name"]) == (1.5, "counterfoil")
    assert write.about == {
        "run": "r",
        "workflow": "w",
        "step": "book",
        "adapter": "book",
        "attempt": 1,
        "kind": "write",
        "guarded": False,
        "outcome": "unclear",
        "code": "undeclared_status",
        "status": 500,
        "state": "unknown",
        "in_doubt": True,
    }


def test_refusal_is_an_error_unless_an_earlier_write_is_in_doubt(bench, destination, export):
    spans, refusal = export(), reply(422, {"error": "No."})
    destination.on("POST /book", refusal, hang_up, refusal)
    bench.define(one_step(**KEYED))
    for run in ("refused", "in-doubt"):
        start(bench, run=run)
        bench.work(60)
    found = spans()
    assert told(found) == [
        ("write book", "rejected", "rejected", True),
        ("write book", "unclear", "unknown", False),
        ("write book", "rejected", "unknown", False),
    ]
    assert [each.about.get("error.type") for each in found] == ["rejected", None, None]


def test_read_without_a_reply_is_an_error(bench, destination, export):
    spans = export()
    destination.on("GET /book", hang_up)
    start(bench.define(side_by_side(book={"mode": "read"})), workflow="book")
    bench.work()
    assert told(spans()) == [("write book", "unclear", "retryable", True)]


def test_lost_lease_ends_the_span_and_a_late_report_is_a_point(bench, destination, export):
    spans = export()
    destination.on("POST /book", created())
    start(bench.define(one_step()))
    reports = bench.send(bench.claim())
    bench.wait(LEASE + 5)
    bench.record(reports)
    lost, late = spans()
    assert told([lost, late]) == [
        ("write book", "unclear", "unknown", False),
        ("late report book", "succeeded", "resolved", False),
    ]
    assert (lost.about["code"], lost.seconds, late.seconds) == ("lease_expired", LEASE, 0)


def test_attempt_of_a_job_is_a_child_of_that_delivery(bench, export):
    spans = export()
    bench.define(guarded())
    ask(bench, "a", traceparent=PARENT)
    report(bench, "a", "not_sent")
    bench.wait(60)
    ask(bench, "b", traceparent=OTHER)
    for _ in range(2):
        report(bench, "b", "succeeded", reference="x")
    found = [(s.trace, s.parent, s.about["guarded"], s.is_error) for s in spans()]
    assert found == [(TRACE, SPAN, True, True), (OTHER_TRACE, OTHER_SPAN, True, False)]


def test_report_that_was_not_committed_has_no_span(bench, destination, export, monkeypatch):
    spans = export()
    destination.on("POST /book", created())
    start(bench.define(one_step()))
    reports = bench.send(bench.claim())
    with monkeypatch.context() as patched:
        patched.setattr(UnitOfWork, "save", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            bench.record(reports)
    bench.record(reports)
    assert told(spans()) == [("write book", "succeeded", "resolved", False)]


def test_sampled_flag_is_obeyed_and_a_run_without_a_trace_has_roots(bench, destination, export):
    spans, unsampled = export(SERVICE_NAME="payments"), f"00-{TRACE}-{SPAN}-00"
    destination.on("POST /book", created())
    start(bench.define(one_step()), unsampled)
    bench.start("w", "plain")
    bench.work()
    [root] = spans()
    assert (root.about["run"], root.parent, root.resource["service.name"]) == (
        "plain",
        "",
        "payments",
    )
    assert {each.headers["traceparent"] for each in destination.received} == {unsampled, None}


def test_no_data_reaches_the_collector(bench, destination, collector, export):
    spans = export()
    bench.environment["KEY"] = "private-secret"
    http = {"query": {"card": "{{ input.card }}"}, "headers": {"Key": "{{ secret('KEY') }}"}}
    destination.on("POST /book", created("private-reference"), reply(422, {"error": "private-why"}))
    workflow = {"input": {"properties": {"card": {}, "amount": {}}}, "sensitive": ["card"]}
    bench.define(one_step(http=http, workflow=workflow))
    for run in ("a", "b"):
        start(bench, run=run, given={"card": "private-card", "amount": "private-amount"})
        bench.work()
    assert len(spans()) == 2
    sent = b"".join(each.body for each in collector.received)
    assert not [word for word in (b"private", b"/book", b"127.0.0.1", b"sha256") if word in sent]


def test_collector_that_hangs_holds_up_neither_work_nor_exit(
    bench, destination, collector, export, caplog
):
    released = threading.Event()
    collector.on(EXPORT, after(released, reply(200)))
    export(EXPORTER_OTLP_TIMEOUT="600", BSP_MAX_QUEUE_SIZE="2", BSP_MAX_EXPORT_BATCH_SIZE="1")
    destination.on("POST /book", created())
    start(bench.define(one_step()))
    bench.work()
    until(lambda: collector.received, "the first export")
    bench.start_many("w", 6)
    bench.work()
    assert bench.count("state=resolved") == 7
    leaving = threading.Thread(target=attempt_spans.flush_at_exit)
    leaving.start()
    leaving.join(20)  # The SDK alone would wait for 30 s.
    assert not leaving.is_alive()
    assert len(collector.received) == 1
    assert caplog.text.count("OpenTelemetry: Queue") == 1
    released.set()
    until(lambda: len(collector.received) == 3, "the rest of the queue")


def test_header_that_cannot_be_parsed_is_not_quoted(bench, destination, collector, export, caplog):
    spans = export(EXPORTER_OTLP_HEADERS="team=shop,Bearer private-key")
    destination.on("POST /book", created())
    start(bench.define(one_step()))
    bench.work()
    assert len(spans()) == 1
    assert collector.received[0].headers["team"] == "shop"
    assert "A header for the collector was left out" in caplog.text
    assert "private" not in caplog.text


@pytest.mark.parametrize(
    ("setting", "value", "cause"),
    [
        ("HEADERS", "authorization=private%0Akey", "InvalidHeader"),
        ("ENDPOINT", "user:private@{host}", "InvalidSchema"),
        ("TRACES_ENDPOINT", "https://{host}/private?key=private", "SSLError"),
    ],
)
def test_failed_export_is_logged_without_its_url_or_headers(
    bench, collector, export, caplog, setting, value, cause
):
    value = value.format(host=collector.url.removeprefix("http://"))
    spans = export(**{f"EXPORTER_OTLP_{setting}": value})
    ask(bench.define(guarded()), "g")
    report(bench, "g", "succeeded", reference="x")
    assert not spans()
    until(lambda: "OpenTelemetry: " in caplog.text, "the warning")
    assert "private" not in caplog.text
    assert cause in caplog.text


def test_setting_that_the_sdk_refuses_is_one_line(export, caplog):
    export(BSP_MAX_QUEUE_SIZE="0")
    [line] = caplog.messages
    assert line.startswith("No spans are exported: OpenTelemetry refused a setting. max_queue_size")
    assert attempt_spans.exporter is None
