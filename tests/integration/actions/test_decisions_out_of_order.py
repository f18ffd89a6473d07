"""Operators' decisions combined with late or reordered events, as the simulation explores them."""

import pytest

from app.engine.commands import controls
from tests.support.calls import action
from tests.support.definitions import KEYED, lookup, one_step, order, progress
from tests.support.destination import created, hang_up, reply

pytestmark = pytest.mark.both_databases

WHY = {"reason": "Agreed with the customer."}
RETRY_ONCE = {"retry": {"attempts": 1}}


@pytest.fixture
def shop(destination):
    for name in ("hold", "unhold", "pay", "refund", "deliver", "notify"):
        destination.on(f"POST /{name}", created(f"{name}-1"))
    return destination


def duplicate(bench, step):
    """Cause a second effect while the reply to the first is delayed, and return that reply."""
    late = bench.send(bench.claim())
    bench.wait(31)
    bench.act("risk_duplicate", step, **WHY)
    bench.work()
    return late


def test_retry_that_was_asked_before_a_receipt_of_absence_is_dropped(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step(**KEYED, **RETRY_ONCE)).start("w")
    bench.work(5)
    retry = bench.act("retry", "r/book")
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", "absent"))
    bench.work(60)
    assert bench.get(f"/operations/{retry['id']}")["completion"] == "dropped"
    assert len(destination.received) == 1


def test_duplicate_risk_that_was_authorized_before_a_receipt_is_dropped(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step(progress=progress())).start("w")
    for _ in range(2):
        bench.work()
        bench.act("risk_duplicate", "r/book", **WHY)
    receipt = bench.receipt("r/book", reference="x-1", business_result="rejected")
    bench.act("attach_receipt", "r/book", **receipt)
    bench.work(60)
    assert len(destination.received) == 2


def test_queued_work_that_was_withdrawn_is_not_asked_about_again(bench, destination):
    destination.on("POST /book", created())
    destination.on("POST /cancel", created("c-1"))
    bench.define(one_step(progress=progress())).start("w")
    bench.work()
    bench.act("withdraw", "r/book", reference="x-1", **WHY)
    bench.work()
    assert not action(bench.step("r/book"), "check")["available"]


def test_withdrawal_that_proves_absent_is_owed_again(bench, destination):
    destination.on("POST /book", created())
    destination.on("POST /cancel", hang_up)
    bench.define(one_step()).start("w")
    bench.work()
    link = "r/" + bench.act("withdraw", "r/book", reference="x-1", **WHY)["linked"]
    bench.work(5)
    bench.act("accept_uncertainty", link, proceed=False, **WHY)
    bench.act("attach_receipt", link, **bench.receipt(link, "absent"))
    bench.work(3600)
    assert (bench.step(link)["state"], bench.run()["state"]) == ("retryable", "open")
    assert len(destination.got("POST /cancel")) == 1


def test_effect_found_beside_an_accepted_doubt_reopens_a_run_that_stopped_short(bench, shop):
    shop.on("POST /pay", hang_up)
    bench.define(order()).start("w")
    bench.work()
    bench.act("risk_duplicate", "r/pay", **WHY)
    bench.work()
    bench.act("accept_uncertainty", "r/pay", proceed=False, **WHY)
    bench.work()
    assert bench.run()["state"] == "closed"
    bench.act("attach_receipt", "r/pay", **bench.receipt("r/pay", reference="pay-1"))
    assert bench.run()["state"] == "open"


def test_giving_up_on_queued_work_stops_the_run_short(bench, shop):
    bench.define(order(notify={"progress": progress("notify")})).start("w")
    bench.work()
    bench.act("waive", "r/notify", proceed=False, **WHY)
    bench.work()
    assert bench.step("r/pay")["category"] == "compensation_incomplete"


def test_unsent_step_does_not_name_the_duplicate_that_was_withdrawn(bench, shop):
    shop.on("POST /pay", created("first"), created("second"))
    bench.define(order()).start("w")
    controls.pause(bench.engine, "adapter", "deliver", "admin")
    bench.record(bench.send(bench.claim()))
    bench.record(duplicate(bench, "r/pay"))
    bench.act("withdraw", "r/pay", reference="second", **WHY)
    controls.resume(bench.engine, "adapter", "deliver")
    bench.work()
    assert [sent.json["paid"] for sent in shop.got("POST /deliver")] == ["first"]


def test_releasing_a_duplicate_hold_repairs_it(bench, shop):
    shop.on("POST /hold", created("first"), created("second"))
    bench.define(order()).start("w")
    controls.pause(bench.engine, "adapter", "pay", "admin")
    bench.record(duplicate(bench, "r/hold"))
    bench.act("withdraw", "r/hold", reference="second", **WHY)
    bench.work()
    assert bench.step("r/hold")["ending"] == "duplicate_repaired"


def test_release_waits_for_a_duplicate_that_is_still_queued(bench, destination):
    destination.on("POST /book", hang_up, created("second"))
    destination.on("GET /book/second", reply(200, {"status": "done"}))
    bench.define(one_step({"release": {"adapter": "cancel"}}, progress=progress())).start("w")
    bench.work()
    bench.act("risk_duplicate", "r/book", **WHY)
    bench.work(60)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", reference="first"))
    assert [link["target"] for link in bench.step("r/book")["links"]] == ["second"]


def test_step_whose_need_is_withdrawn_cannot_be_revised(bench, shop):
    shop.on("POST /deliver", reply(422, {"error": "No such street."}))
    bench.define(order()).start("w")
    bench.work()
    bench.act("withdraw", "r/pay", reference="pay-1", **WHY)
    answer = bench.try_to("revise", "r/deliver", input={"address": "1 High Street"})
    assert answer.json["code"] == "action_unavailable"
    assert bench.step("r/deliver")["state"] == "rejected"


def test_approval_of_a_rule_that_changed_under_the_page_is_stale(bench):
    def under(when):
        return one_step(policy={"large": {"adapter": "book", "when": when, "then": "approval"}})

    bench.define(under("{{ input.amount > 5 }}")).start("w", input={"amount": 9})
    seen = bench.step("r/book")["revision"]
    bench.define(under("{{ input.amount > 1 }}"))
    assert bench.try_to("approve", "r/book", revision=seen, **WHY).json["code"] == "stale_revision"


def test_approval_of_a_secret_that_changed_again_is_stale(bench, destination):
    destination.on("POST /book", hang_up)
    secret = {"headers": {"Authorization": "{{ secret('TOKEN') }}", "Key": "{{ key }}"}}
    bench.environment["TOKEN"] = "the-first-secret"
    bench.define(one_step(http=secret, lookup=lookup())).start("w")
    bench.work()
    bench.environment["TOKEN"] = "the-second-secret"
    bench.work(5)
    seen = bench.step("r/book")["revision"]
    bench.environment["TOKEN"] = "the-third-secret"
    bench.work(60)
    assert bench.try_to("approve", "r/book", revision=seen, **WHY).json["code"] == "stale_revision"


def test_lifting_a_long_wait_keeps_a_short_one(bench, destination):
    destination.on("POST /book", reply(429, Retry_After=90), reply(429, Retry_After=200_000))
    bench.define(one_step()).start("w", "short")
    bench.start("w", "long")
    bench.record(bench.send(bench.claim()))
    bench.act("approve", "short/book", **WHY)
    bench.work(60)
    assert len(destination.got("POST /book")) == 2


def test_repeated_start_does_not_swallow_the_review_of_a_deadline(bench):
    bench.define(one_step(workflow={"deadline": "1h"})).start("w")
    bench.time += 3601
    assert bench.api("POST", "/runs", {"id": "r", "workflow": "w", "input": {}}).status == 200
    bench.wait(1)
    assert bench.step("r/book")["ending"] == "skipped"


def test_outcomes_name_the_block_or_the_release_that_would_follow(bench, shop):
    shop.on("POST /hold", hang_up)
    bench.define(order()).start("w")
    bench.work()
    controls.pause(bench.engine, "adapter", "hold", "admin")
    outcomes = action(bench.step("r/hold"), "attach_receipt")["outcomes"]
    assert {*outcomes} == {"resolved", "policy_blocked", "compensation_incomplete"}


@pytest.mark.parametrize(("gone", "kept"), [("first", "second"), ("second", "first")])
def test_a_later_step_never_gets_a_reference_that_was_withdrawn(bench, shop, gone, kept):
    shop.on("POST /pay", created("first"), created("second"))
    bench.define(order()).start("w")
    controls.pause(bench.engine, "adapter", "deliver", "admin")
    bench.record(bench.send(bench.claim()))
    bench.record(duplicate(bench, "r/pay"))
    bench.act("withdraw", "r/pay", reference=gone, **WHY)
    bench.work()
    controls.pause(bench.engine, "adapter", "refund", "admin")
    withdrawal = bench.act("withdraw", "r/pay", reference=kept, **WHY)["linked"]
    bench.act("waive", f"r/{withdrawal}", proceed=True, **WHY)
    controls.resume(bench.engine, "adapter", "deliver")
    bench.work()
    assert [each.json["paid"] for each in shop.got("POST /deliver")] == [kept]
