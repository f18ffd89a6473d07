"""Reports that arrive late, or that contradict a person, in orders that the simulation explores."""

from dataclasses import replace

import pytest

from tests.support.calls import action, available
from tests.support.definitions import KEYED, lookup, one_step, progress
from tests.support.destination import created, hang_up, reply

pytestmark = pytest.mark.both_databases

DONE, REFUSED = reply(200, {"status": "done"}), reply(200, {"status": "refused"})


def listed(*references):
    return reply(200, {"data": [{"id": reference} for reference in references]})


def unreported(bench):
    """Sends what is due, and lets the leases run out."""
    reports = bench.send(bench.claim())
    bench.wait(31)
    return reports


def test_late_output_of_a_replaced_input_does_not_end_the_step(bench, destination):
    destination.on("GET /book", created("for-the-old-input"), created("for-the-new-input"))
    bench.define(one_step(mode="read")).start("w", input={"amount": 1})
    reports = unreported(bench)
    bench.act("revise", "r/book", input={"amount": 2})
    bench.record(reports)
    bench.work()
    assert bench.step("r/book")["references"] == ["for-the-new-input"]


@pytest.mark.parametrize(
    ("said", "polled", "state"), [("rejected", DONE, "resolved"), ("done", REFUSED, "rejected")]
)
def test_poll_outranks_a_persons_business_result(bench, destination, said, polled, state):
    destination.on("POST /book", created())
    destination.on("GET /book/x-1", polled)
    bench.define(one_step(progress=progress())).start("w")
    bench.work()
    bench.wait(30)
    reports = unreported(bench)
    receipt = bench.receipt("r/book", reference="x-1", business_result=said)
    bench.act("attach_receipt", "r/book", **receipt)
    bench.record(reports)
    assert bench.step("r/book")["state"] == state


@pytest.mark.parametrize(("found", "state"), [((), "retryable"), (("x-1",), "resolved")])
def test_decisive_lookup_outranks_a_receipt_that_it_does_not_list(bench, destination, found, state):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", listed(*found))
    bench.define(one_step(lookup=lookup(attempts=0))).start("w")
    bench.work(100)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", reference="mistyped"))
    bench.act("check", "r/book")
    bench.work(3600)
    step = bench.step("r/book")
    assert (step["state"], step["references"]) == (state, [*found])
    assert len(destination.got("POST /book")) == 1


def test_refusal_of_one_effect_leaves_the_other_attempt_in_doubt(bench, destination):
    destination.on("POST /book", hang_up, created("second"))
    bench.define(one_step(progress=progress())).start("w")
    bench.work()
    bench.act("risk_duplicate", "r/book", reason="The customer is waiting.")
    reports = unreported(bench)
    receipt = bench.receipt("r/book", reference="second", business_result="rejected")
    bench.act("attach_receipt", "r/book", **receipt)
    bench.record(reports)
    step = bench.step("r/book")
    assert (step["state"], step["references"]) == ("unknown", [])


def test_late_reply_does_not_revive_refused_work_as_a_duplicate(bench, destination):
    destination.on("POST /book", created("first"), created("second"))
    destination.on("GET /book", listed("first"))
    destination.on("GET /book/first", REFUSED)
    destination.on("GET /book/second", DONE)
    bench.define(one_step(lookup=lookup(), progress=progress())).start("w")
    reports = unreported(bench)
    bench.work(100)
    bench.act("retry", "r/book")
    bench.work(100)
    bench.record(reports)
    step = bench.step("r/book")
    assert (step["ending"], step["references"]) == ("verified_success", ["second"])


def test_work_that_is_refused_again_is_not_retried_by_itself(bench, destination):
    destination.on("POST /book", created())
    destination.on("GET /book/x-1", REFUSED)
    bench.define(one_step(progress=progress(), **KEYED)).start("w")
    bench.work(100)
    bench.act("retry", "r/book")
    bench.work(3600)
    assert bench.step("r/book")["state"] == "rejected"
    assert len(destination.got("POST /book")) == 2


def test_late_rejection_counts_while_a_lookup_is_in_flight(bench, destination):
    destination.on("POST /book", reply(422, {"error": "No such room."}))
    destination.on("GET /book", listed())
    bench.define(one_step(lookup=lookup())).start("w")
    reports = unreported(bench)
    bench.wait(5)
    looking = bench.claim()
    bench.record([*reports, *bench.send(looking)])
    assert bench.step("r/book")["state"] == "rejected"


def test_disputed_withdrawal_does_not_record_its_step_as_waived(bench, destination):
    destination.on("POST /book", created())
    destination.on("POST /cancel", reply(422, {"error": "Too late to cancel."}))
    bench.define(one_step()).start("w")
    bench.work()
    link = "r/" + bench.act("withdraw", "r/book", reference="x-1", reason="Not wanted.")["linked"]
    reports = unreported(bench)
    receipt = bench.receipt(link, reference="c-1", target="x-1", resulting_state="cancelled")
    bench.act("attach_receipt", link, **receipt)
    bench.record(reports)
    step = bench.step("r/book")
    assert step["state"] == "compensation_incomplete"
    assert "waived" not in [receipt["type"] for receipt in step["evidence"]["receipts"]]


def test_check_declares_that_a_disputed_receipt_may_leave_the_doubt(bench, destination):
    destination.on("POST /book", created(), hang_up)
    destination.on("GET /book/x-1", REFUSED)
    destination.on("GET /book", listed("x-1"))  # The retry may have been queued under it again.
    bench.define(one_step(progress=progress(), lookup=lookup(attempts=0))).start("w")
    bench.work(60)
    bench.act("retry", "r/book")
    bench.work(200)
    receipt = bench.receipt("r/book", reference="x-9", business_result="done")
    bench.act("attach_receipt", "r/book", **receipt)
    declared = action(bench.step("r/book"), "check")["outcomes"]
    bench.act("check", "r/book")
    bench.work()
    assert bench.step("r/book")["state"] == "unknown"
    assert "unknown" in declared


def test_absence_of_a_replaced_request_leaves_the_new_one_to_a_person(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step()).start("w", input={"amount": 1})
    frozen = bench.send(bench.claim())
    bench.wait(50)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", "absent"))
    bench.act("revise", "r/book", input={"amount": 2})
    bench.wait(1)
    bench.record([ended_at(report, bench.time) for report in frozen])
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", "absent"))
    step = bench.step("r/book")
    assert step["state"] == "retryable"
    assert "retry" in available(step)


def ended_at(report, time):
    """As if its worker had been frozen in the middle of the call until then."""
    seen = replace(report.attempt_result.observation, ended_at=time)
    return replace(report, attempt_result=replace(report.attempt_result, observation=seen))
