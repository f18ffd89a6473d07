"""Permission is checked before every write (rule 8), and a proposed run waits to be confirmed."""

import pytest

from app.engine.commands import controls
from tests.support.calls import action, available
from tests.support.definitions import KEYED, lookup, one_step
from tests.support.destination import created, hang_up, reply

pytestmark = pytest.mark.both_databases

DESK = "desk:initiator"


def rule(then="approval", over=100):
    return {"large": {"adapter": "book", "when": f"{{{{ input.amount > {over} }}}}", "then": then}}


def test_rule_holds_a_write_until_it_is_approved(bench, destination):
    destination.on("POST /book", created())
    bench.define(one_step(policy=rule()))
    bench.start("w", "small", {"amount": 100})
    bench.start("w", input={"amount": 101})
    bench.work(3600)
    step = bench.step("r/book")
    assert (step["state"], action(step, "approve")["primary"]) == ("policy_blocked", True)
    assert len(destination.received) == 1
    bench.act("approve", "r/book", reason="Checked with finance.")
    bench.work()
    assert bench.run()["state"] == "closed"


@pytest.mark.parametrize("change", ["input", "rule"])
def test_approval_goes_stale(bench, destination, change):
    destination.on("POST /book", reply(429, Retry_After=60))
    bench.define(one_step(policy=rule())).start("w", input={"amount": 500})
    bench.act("approve", "r/book", reason="Checked with finance.")
    bench.work()
    if change == "input":
        bench.act("revise", "r/book", input={"amount": 900})
    else:
        bench.define(one_step(policy=rule(over=200)))
    bench.work(3600)
    assert action(bench.step("r/book"), "approve")["reason"] == "approval_stale"
    assert len(destination.received) == 1


@pytest.mark.parametrize(
    ("policy", "given", "reason"),
    [
        (rule("deny"), {"amount": 500}, "denied"),
        (rule(), {}, "rule_failed"),
        (rule(), {"amount": "500"}, "rule_failed"),
    ],
)
def test_denial_and_a_rule_that_cannot_be_evaluated_block(
    bench, destination, policy, given, reason
):
    bench.define(one_step(policy=policy)).start("w", input=given)
    bench.work(3600)
    step = bench.step("r/book")
    assert (step["state"], action(step, "approve")["reason"]) == ("policy_blocked", reason)
    assert available(step) == {"revise", "waive", "stop"}
    bench.act("waive", "r/book", reason="Not needed.", proceed=True)
    bench.work(3600)
    assert destination.received == []


def pause(kind, name):
    return (
        lambda bench: bench.api("PUT", f"/pauses/{kind}/{name}", who="operator"),
        lambda bench: bench.api("DELETE", f"/pauses/{kind}/{name}"),
    )


@pytest.mark.parametrize(
    ("block", "lift"),
    [
        pause("adapter", "book"),
        pause("workflow", "w"),
        (
            lambda bench: controls.set_disabled(bench.engine, "desk", True),
            lambda bench: controls.set_disabled(bench.engine, "desk", False),
        ),
    ],
)
def test_block_stops_a_queued_repeat_leaves_the_doubt_and_lets_lookups_on(
    bench, destination, block, lift
):
    destination.on("POST /book", hang_up, created())
    destination.on("GET /book", reply(500))
    bench.define(one_step(**KEYED, lookup=lookup())).start("w", who=DESK)
    bench.work()
    bench.act("retry", "r/book")
    block(bench)
    bench.work(600)
    assert bench.step("r/book")["state"] == "unknown"
    assert len(destination.got("POST /book")) == 1
    assert len(destination.got("GET /book")) > 3
    lift(bench)
    bench.work(1)
    assert bench.step("r/book")["ending"] == "idempotent_retry"


def test_disabled_initiator_blocks_no_withdrawal(bench, destination):
    destination.on("POST /book", created())
    destination.on("POST /cancel", created("c-1"))
    bench.define(one_step()).start("w", who=DESK)
    bench.work()
    controls.set_disabled(bench.engine, "desk", True)
    bench.act("withdraw", "r/book", reference="x-1", reason="They have left.")
    bench.work()
    assert bench.step("r/book")["ending"] == "counteracted"


@pytest.fixture
def proposal(bench, destination):
    destination.on("POST /book", created())
    bench.define(one_step(workflow={"confirm_within": "15m", "deadline": "1m"}))
    return bench.start("w", who=DESK, test=True)


def test_proposal_waits_for_its_initiator_and_a_test_run_is_real(bench, destination, proposal):
    assert (proposal["state"], proposal["plain"]["must_act"]) == ("proposed", True)
    bench.work(600)
    assert bench.try_to("confirm", "r").status == 403
    assert destination.received == []
    bench.act("confirm", "r", who=DESK)
    bench.work()
    assert (bench.run()["state"], bench.run()["test"]) == ("closed", True)
    assert len(destination.received) == 1


def test_proposal_expires_even_if_no_scheduler_has_looked(bench, destination, proposal):
    bench.time += 901
    assert bench.try_to("confirm", "r", who=DESK).status == 409
    bench.work(60)
    assert (bench.run()["state"], bench.step("r/book")["ending"]) == ("expired", "skipped")
    assert destination.received == []


def test_initiator_answers_the_one_question_put_to_them(bench, destination):
    destination.on("POST /book", reply(422), created())
    bench.define(one_step()).start("w", input={"amount": 500}, who=DESK)
    bench.work()
    asked = bench.run(who=DESK)["plain"]["question"]
    assert asked["form"]["fields"] == [
        {"name": "amount", "is_text": False, "sensitive": False, "text": "500"}
    ]
    refused = bench.try_to("retry", "r/book", who=DESK)
    assert (refused.status, "evidence" in refused.json["current"]) == (403, False)
    bench.act("revise", "r/book", who=DESK, revision=asked["revision"], input={"amount": 400})
    bench.work()
    assert bench.run(who=DESK)["plain"]["heading"] == "Done"
