"""A report that Counterfoil's own code could not record is applied when the run is tried again."""

import pytest

from app.engine.maintenance.verify import verify
from app.engine.worker import commit
from tests.support.definitions import one_step
from tests.support.destination import created, reply

pytestmark = pytest.mark.both_databases


@pytest.fixture
def raising_once(bench, monkeypatch):
    def record(reports):
        with monkeypatch.context() as patch:
            patch.setattr(commit, "record", lambda *_: 1 / 0)
            bench.record(reports)

    yield record
    assert verify(bench.engine).differences == []


@pytest.mark.parametrize("meanwhile", ["nothing", "a note", "a receipt of absence"])
def test_a_success_is_not_forgotten(bench, destination, raising_once, meanwhile):
    destination.on("POST /book", reply(201, {"id": "x-1", "seat": "4A"}))
    bench.define(one_step(result="{{ reply.json.seat }}")).start("w")
    raising_once(bench.send(bench.claim()))
    bench.time += 50
    if meanwhile == "a note":
        assert bench.api("POST", "/runs/r/steps/book/notes", {"text": "Seen."}).status == 201
    elif meanwhile != "nothing":
        assert (
            bench.try_to("attach_receipt", "r/book", **bench.receipt("r/book", "absent")).status
            == 409
        )
    bench.work(3600)
    step = bench.step("r/book")
    assert (step["ending"], step["references"], step["result"]) == (
        "verified_success",
        ["x-1"],
        "4A",
    )
    assert len(destination.received) == 1


def test_a_named_wait_is_not_forgotten(bench, destination, raising_once):
    destination.on("POST /book", reply(429, Retry_After=3600), created())
    bench.define(one_step(idempotency={"holds_for": "24h"})).start("w")
    raising_once(bench.send(bench.claim()))
    bench.work(3590)
    assert (bench.step("r/book")["state"], len(destination.received)) == ("rate_limited", 1)
    bench.work(20)
    assert bench.run()["fulfilled"]


def test_a_late_report_still_reopens_a_closed_run(bench, destination, raising_once):
    destination.on("POST /book", created("x-1"))
    bench.define(one_step()).start("w")
    reports = bench.send(bench.claim())
    bench.wait(100)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", reference="by-hand"))
    assert bench.run()["state"] == "closed"
    raising_once(reports)
    bench.work(120)
    assert bench.step("r/book")["state"] == "duplicated"
