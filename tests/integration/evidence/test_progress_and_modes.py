"""Queued work, reads, computations and records."""

import hashlib

import pytest

from tests.support.calls import action, available
from tests.support.definitions import adapter, document, lookup, one_step, order, progress
from tests.support.destination import created, hang_up, reply

pytestmark = pytest.mark.both_databases


def status(word):
    return reply(200, {"status": word})


def test_queued_work_is_polled_and_holds_later_steps_until_done(bench, destination):
    for name in ("hold", "unhold", "pay", "deliver", "notify"):
        destination.on(f"POST /{name}", created(f"{name}/1"))
    destination.on("GET /deliver/deliver%2F1", status("queued"), reply(500), status("done"))
    bench.define(order(deliver={"progress": progress("deliver")})).start("w")
    bench.work(89)
    assert [step["state"] for step in bench.run()["steps"][2:]] == ["accepted", "pending"]
    bench.work(2)
    assert bench.run()["state"] == "closed"


def test_refusal_of_queued_work_is_a_rejection(bench, destination):
    destination.on("POST /book", created())
    destination.on("GET /book/x-1", status("refused"))
    bench.define(one_step(progress=progress(reason="{{ reply.json.status }}"))).start("w")
    bench.work(3600)
    step = bench.step("r/book")
    assert (step["state"], step["references"]) == ("rejected", [])
    assert len(destination.received) == 2


def test_reference_from_a_lookup_is_only_accepted_under_progress(bench, destination):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": [{"id": "x-1"}]}))
    bench.define(one_step(progress=progress(), lookup=lookup())).start("w")
    bench.work(10)
    assert bench.step("r/book")["state"] == "accepted"


def test_listing_of_a_reference_that_was_refused_does_not_show_absence(bench, destination):
    destination.on("POST /book", created(), hang_up)
    destination.on("GET /book/x-1", status("refused"))
    destination.on("GET /book", reply(200, {"data": [{"id": "x-1"}]}))
    bench.define(one_step(progress=progress(), lookup=lookup(attempts=2))).start("w")
    bench.work(60)
    bench.act("retry", "r/book")
    bench.work(3600)
    assert bench.step("r/book")["state"] == "unknown"
    assert len(destination.got("POST /book")) == 2


def test_failed_read_is_retryable_and_its_result_feeds_later_steps(bench, destination):
    destination.on("GET /rate", hang_up, reply(500), reply(200, b'{"rate": 1.10, "other": 1}'))
    destination.on("POST /book", created())
    read = {
        "mode": "read",
        "http": {"url": "{{ env('URL') }}/rate"},
        "result": {"rate": "{{ reply.json.rate }}"},
    }
    steps = {
        "rate": {"adapter": "rate"},
        "book": {"adapter": "book", "input": {"price": "{{ steps.rate.result.rate * 3 }}"}},
    }
    bench.define(document({"rate": read, "book": adapter("book")}, steps)).start("w")
    bench.work()
    assert bench.step("r/rate")["state"] == "retryable"
    bench.work(60)
    assert bench.step("r/rate")["result"] == {"rate": 1.1}
    assert destination.got("POST /book")[0].body == b'{"price":3.3}'


COMPUTE = document(
    {
        "make": {
            "mode": "compute",
            "http": {"url": "{{ env('URL') }}/make"},
            "retry": {"attempts": 1},
        }
    },
    {"make": {"adapter": "make"}},
)


def test_computation_is_named_by_the_digest_of_its_output(bench, destination):
    destination.on("POST /make", hang_up, reply(200, b"%PDF \xff"))
    bench.define(COMPUTE).start("w")
    bench.work(60)
    step = bench.step("r/make")
    assert (step["state"], action(step, "retry")["label"]) == ("retryable", "Recompute")
    bench.act("retry", "r/make")
    bench.work()
    digest = hashlib.sha256(b"%PDF \xff").hexdigest()
    assert bench.step("r/make")["references"] == [f"sha256:{digest}"]


def test_receipt_for_a_computation_needs_the_content_digest(bench, destination):
    bench.define(COMPUTE).start("w")
    bench.work()
    for digest in (None, "abc"):
        fields = bench.receipt("r/make", content_digest=digest)
        assert [*bench.try_to("attach_receipt", "r/make", **fields).json["errors"]] == [
            "content_digest"
        ]
    bench.act("attach_receipt", "r/make", **bench.receipt("r/make", content_digest="AB" * 32))
    step = bench.step("r/make")
    assert (step["ending"], step["references"]) == ("manual_receipt", ["sha256:" + "ab" * 32])


def test_result_that_cannot_be_mapped_does_not_unprove_a_write(bench, destination):
    destination.on("POST /book", created())
    bench.define(one_step(result={"fee": "{{ reply.json.fee }}"})).start("w")
    bench.work()
    step = bench.step("r/book")
    assert (step["ending"], step["result"]) == ("verified_success", None)
    assert "result.fee" in step["evidence"]["observations"][0]["text"]


@pytest.mark.parametrize("record", [None, {}, {"request": "{{ input }}"}])
def test_recorded_handled_and_done_are_different_statements(bench, destination, record):
    bench.define(document({"ask": {"record": record}}, {"ask": {"adapter": "ask"}}))
    given = {"initiator": "someone else", "need": "a laptop"}
    bench.start("w", input=given, who="desk:initiator")
    assert bench.claim() == []
    step = bench.step("r/ask")
    assert step["result"] == {"initiator": "desk", "request": given}
    assert (step["headline"], available(step)) == ("Recorded for the team", set())
    assert bench.run(who="desk:initiator")["plain"]["heading"] == "Recorded"

    assert bench.try_to("mark_handled", "r", who="desk:initiator").status == 403
    bench.act("mark_handled", "r", who="operator")
    run = bench.run()
    assert (run["plain"]["heading"], run["handled_by"]) == ("Handled", "operator")
    assert bench.step("r/ask")["revision"] == step["revision"]
    assert destination.received == []
