"""Confirmations and counts agree with what the policy does, in cases that no scenario has."""

import pytest

from app.engine.maintenance.verify import verify
from app.web.app import create_app
from tests.support.calls import action
from tests.support.definitions import KEYED, one_step, order
from tests.support.destination import created, hang_up, reply
from tests.support.flows import PAY, REFUSED, flow

pytestmark = pytest.mark.both_databases


@pytest.fixture
def shop(bench, destination):
    for name in ("hold", "unhold", "pay", "refund", "deliver", "notify", "book"):
        destination.on(f"POST /{name}", created(f"{name}-1"))
    yield bench
    assert verify(bench.engine).differences == []


def will(view, name):
    return " ".join(action(view, name)["will"])


@pytest.mark.parametrize("target", ["r", "r/notify"])
def test_stop_is_refused_once_a_write_that_it_promised_to_prevent_has_begun(shop, target):
    shop.define(order()).start("w")
    view = shop.step(target) if "/" in target else shop.run()
    seen = {"revision": view["revision"], "basis": action(view, "stop")["basis"]}
    claims = shop.claim()
    refused = shop.try_to("stop", target, **seen)
    assert (refused.status, refused.json["code"]) == (409, "stale_revision")
    assert "a step of the run moved on" in refused.json["detail"]
    shop.record(shop.send(claims))
    shop.act("stop", target)  # A caller that sends no basis is held to its revision alone.


def test_a_command_is_repeated_without_its_basis(shop):
    shop.define(order()).start("w")
    run = shop.run()
    same = {"operation_id": "once", "revision": run["revision"]}
    first = shop.act("stop", "r", basis=action(run, "stop")["basis"], **same)
    assert shop.act("stop", "r", **same) == first


def test_bulk_stop_leaves_a_run_that_moved_after_the_preview(shop):
    shop.define(order()).start("w")
    shop.record(shop.send(shop.claim()))
    body = {"id": "b", "action": "stop"}
    assert shop.api("POST", "/bulk-actions?adapter=notify", body).json["included"] == 1
    shop.record(shop.send(shop.claim()))
    done = shop.api("POST", "/bulk-actions/b/advance", {}).json
    assert (done["accepted"], done["refused"]) == (0, 1)


def test_adopt_is_refused_if_definitions_were_published_after_its_preview(shop, destination):
    def edition(amount):
        return one_step({"input": {"amount": amount}})

    shop.define(edition("{{ input.amuont }}")).start("w", input={"amount": 5})
    shop.define(edition("{{ input.amount }}"))
    step = shop.step("r/book")
    seen = {"revision": step["revision"], "basis": action(step, "adopt")["basis"]}
    shop.define(edition("{{ input.amount * 100 }}"))
    refused = shop.try_to("adopt", "r/book", reason="Corrected.", **seen)
    assert "the definitions changed" in refused.json["detail"]
    shop.work()
    assert destination.got("POST /book") == []


def test_stop_says_that_a_release_waits_for_a_doubt(shop, destination):
    destination.on("POST /deliver", hang_up)
    shop.define(order()).start("w")
    shop.work()
    assert "will be released once no step is in doubt" in will(shop.run(), "stop")
    shop.act("stop", "r")
    shop.work()
    assert destination.got("POST /unhold") == []
    assert "Then the booking will be released." in will(
        shop.step("r/deliver"), "accept_uncertainty"
    )
    shop.act("accept_uncertainty", "r/deliver", reason="Nobody knows.", proceed=False)
    shop.work()
    assert len(destination.got("POST /unhold")) == 1


def test_stop_during_a_rollback_says_that_effects_are_still_withdrawn(shop, destination):
    destination.on("POST /hold", hang_up)
    destination.on("POST /deliver", REFUSED)
    hold = {**PAY, "adapter": "hold", "needs": ["pay"]}
    steps = {"pay": PAY, "hold": hold, "deliver": {"adapter": "deliver", "needs": ["pay"]}}
    shop.define(flow(steps, {"on_rejected": "withdraw"}, hold=KEYED)).start("w")
    shop.work()
    said = will(shop.run(), "stop")
    assert "was made, and will be withdrawn once" in said
    assert "If it does exist, it will be withdrawn." in said
    shop.act("stop", "r")
    shop.act("attach_receipt", "r/hold", **shop.receipt("r/hold", reference="hold-1"))
    shop.work()
    assert [each.json["id"] for each in destination.got("POST /refund")] == ["hold-1", "pay-1"]


def test_stop_before_a_rejection_says_that_there_is_no_rollback(shop, destination):
    destination.on("POST /deliver", REFUSED)
    steps = {"pay": PAY, "deliver": {"adapter": "deliver"}, "notify": {"adapter": "notify"}}
    shop.define(flow(steps, {"on_rejected": "withdraw"})).start("w")
    shop.record(shop.send(shop.claim()))
    claims, said = shop.claim(), will(shop.run(), "stop")
    assert "is not undone" in said
    assert "not rolled back" in said
    shop.act("stop", "r")
    shop.record(shop.send(claims))
    shop.work()
    assert (destination.got("POST /refund"), shop.step("r/pay")["dead"]) == ([], True)


def test_revise_and_withdraw_say_that_a_pause_holds_them(shop, destination):
    destination.on("POST /deliver", REFUSED)
    shop.define(order()).start("w")
    shop.work()
    assert shop.api("PUT", "/pauses/workflow/w", {}).status < 300
    held = "It is not sent yet. The workflow w is paused."
    assert held in will(shop.step("r/deliver"), "revise")
    assert held in will(shop.step("r/pay"), "withdraw")


def test_a_passed_deadline_makes_a_paid_order_need_a_person_until_it_is_decided(shop, destination):
    destination.on("POST /deliver", reply(429, Retry_After=7200))
    shop.define(order({"deadline": "1h"})).start("w")
    shop.work(3700)

    def counts():
        headers = {"Authorization": f"Bearer {shop.token('admin')}"}
        metrics = create_app(shop.engine).test_client().get("/metrics", headers=headers).text
        [gauge] = [line for line in metrics.split("\n") if line.startswith("counterfoil_dead_l")]
        needing = shop.get("/summary")["total_needing_person"]
        return {shop.count("dead=true"), needing, float(gauge.split()[-1])}

    assert counts() == {1}
    shop.act("waive", "r/pay", reason="It stays.", proceed=False)
    assert counts() == {0}


@pytest.mark.parametrize(("query", "size"), [("", 0), ("&state=rejected", 1)])
def test_rejected_steps_count_as_retryable_only_by_state(shop, destination, query, size):
    destination.on("POST /book", REFUSED)
    shop.define(one_step()).start("w")
    shop.work()
    preview = shop.api("POST", f"/bulk-actions?dead=true{query}", {"id": "b", "action": "retry"})
    assert preview.json["included"] == size
    assert shop.get(f"/summary?dead=true{query}")["retryable_count"] == size
    assert shop.count(f"dead=true&retryable=true{query}") == size
