"""Tracing in the processes of `serve`, which is set up and stopped as the manual says."""

import json
import os
import signal

import pytest

from tests.support.definitions import adapter
from tests.support.destination import created
from tests.support.guards import external
from tests.support.tracing import OTHER, OTHER_TRACE, PARENT, TRACE, report

ADAPTERS = {"book": adapter("book"), "job": external()}
WORKFLOWS = {name: {"steps": {"book": {"adapter": name}}} for name in ADAPTERS}


def serve_and_work(stack, destination, stop=signal.SIGTERM, **environment):
    """Have the worker and a job make one call each, and stop the server."""
    stack.environment |= environment
    destination.on("POST /book", created())
    server = stack.define(json.dumps({"adapters": ADAPTERS, "workflows": WORKFLOWS})).serve()
    for method, path, body, traceparent in (
        ("POST", "/runs", {"id": "worked", "workflow": "book"}, PARENT),
        ("PUT", "/guards/g", {"run": "r", "workflow": "job"}, OTHER),
    ):
        headers = {"Authorization": f"Bearer {stack.token('admin')}", "traceparent": traceparent}
        assert stack.request(method, f"/api/v1{path}", body, headers).status < 300
    report(stack, "g", "succeeded", reference="x")
    stack.wait_for("worked/book", state="resolved")
    if stop == signal.SIGINT:
        os.killpg(server.pid, stop)  # A terminal sends it to the whole group.
    else:
        server.send_signal(stop)
    assert server.wait(45) == 0
    assert destination.received[0].headers["traceparent"] == PARENT


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_spans_of_both_processes_are_flushed_at_a_stop(stack, destination, collector, stop):
    settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": "600000"}
    serve_and_work(stack, destination, stop, **settings)
    found = sorted((each.name, each.trace) for each in collector.spans())
    assert found == [("write book", TRACE), ("write job", OTHER_TRACE)]
    assert stack.cli("verify").returncode == 0


def test_missing_extra_is_one_line(stack, destination, collector):
    (stack.folder / "sitecustomize.py").write_text(
        "import sys; sys.modules['opentelemetry'] = None"
    )
    settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "PYTHONPATH": str(stack.folder)}
    serve_and_work(stack, destination, **settings)
    assert stack.log().count("the extra `otlp` is not installed") == 1
    assert "Traceback" not in stack.log()


def test_nothing_of_opentelemetry_is_imported_while_spans_are_off(stack, destination):
    serve_and_work(stack, destination, PYTHONPROFILEIMPORTTIME="1")
    assert "app.engine.worker.loop" in stack.log()
    assert "app.api.views.guards" in stack.log()
    assert "opentelemetry" not in stack.log()
