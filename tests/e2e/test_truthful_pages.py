"""Pages say what the policy does: confirmations, counts, headlines and the initiator's view."""

import json

import pytest
from playwright.sync_api import expect

from tests.e2e.shop import DEFINITIONS, REFUSED, Shop
from tests.support.destination import Destination, created, hang_up, reply
from tests.support.stack import Stack


def definitions():
    made = json.loads(DEFINITIONS)
    order = made["workflows"]["order"]["steps"]
    hold = {"adapter": "pay", "release": {**order["pay"]["withdraw"]}}
    made["workflows"] |= {
        "held": {"steps": {"pay": hold, "book": order["book"]}},
        "typo": {"steps": {"book": {"adapter": "opaque", "input": {"at": "{{ input.ta }}"}}}},
        "fixed": {"steps": {"book": {"adapter": "opaque"}}},
    }
    made["policy"] = {"no-vans": {"adapter": "guarded", "when": "{{ true }}", "then": "deny"}}
    return json.dumps(made)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    destination = Destination()
    stack = Stack(tmp_path_factory.mktemp("truthful"), URL=destination.url)
    try:
        stack.define(definitions()).serve()
        yield Shop(stack, destination)
    finally:
        stack.close()
        destination.close()


def count(tab, name):
    return tab.page.get_by_role("region", name="Summary").locator(f"dt:text-is('{name}') + dd")


def withdraw(tab):
    tab.open("Request withdrawal")
    tab.field("Reason").fill("The order is off.")
    tab.press("Request withdrawal")


def test_stop_is_refused_if_another_step_went_through_while_it_was_open(shop, tab):
    run = shop.stuck("order", REFUSED, created("x-9"), state="rejected")
    shop.destination.on(f"POST /{run}/pay", hang_up)
    tab.step(run, "pay").open("Stop remaining work")
    expect(tab.dialog).to_contain_text("Will not be sent: a booking")
    shop.stack.act("retry", f"{run}/book")
    shop.stack.wait_for(f"{run}/again", state="unknown")
    tab.press("Stop remaining work")
    expect(tab.notice).to_contain_text("not applied. While you were reading, a step of the run")
    tab.open("Stop remaining work")
    expect(tab.dialog).to_contain_text("The booking has already been made")


def test_stop_says_that_a_held_resource_will_be_released(shop, tab):
    run = shop.stuck("held", REFUSED, state="rejected")
    tab.step(run).open("Stop remaining work")
    expect(tab.dialog).to_contain_text("The charge was made, and will be released.")
    tab.press("Stop remaining work")
    shop.stack.wait_for(f"{run}/pay.release", ending="verified_success")


def test_a_rejection_is_not_safe_to_retry_and_a_stopped_payment_needs_a_person(shop, tab):
    run = shop.stuck("order", REFUSED, state="rejected")
    tab.go(f"/worklist?run={run}")
    expect(count(tab, "Need a person")).to_have_text("1")
    expect(count(tab, "Of those, safe to retry")).to_have_text("0")
    tab.go(f"/worklist?run={run}&state=rejected")
    expect(count(tab, "Of those, safe to retry")).to_have_text("1")

    shop.stack.act("stop", run)
    tab.go(f"/worklist?run={run}&dead=true")
    expect(tab.main).to_contain_text("Waits for a person")
    expect(count(tab, "Need a person")).to_have_text("1")


def test_a_rejected_withdrawal_needs_review(shop, tab):
    run = shop.stuck("opaque", created("x-7"), state="resolved")
    shop.destination.on(f"POST /{run}/cancel", reply(422, {"error": "Too late"}))
    withdraw(tab.step(run))
    expect(tab.notice).to_contain_text("rejected the cancellation. Reason: Too late.")
    expect(tab.notice).to_contain_text("This needs review.")
    tab.go(f"/runs/{run}")
    expect(tab.state).to_contain_text("Needs review")
    expect(tab.main).to_contain_text("Undoing it was refused")


def test_a_step_whose_payment_was_refunded_cannot_be_revised(shop, tab):
    run = shop.stuck("order", REFUSED, state="rejected")
    shop.stack.act("withdraw", f"{run}/pay", reference=f"{run}-c1", reason="The order is off.")
    shop.stack.wait_for(f"{run}/pay", ending="counteracted")
    tab.step(run)
    expect(tab.main).to_contain_text("This step needs step pay, which was withdrawn")
    expect(tab.main).to_contain_text("Stop the run, and start a new one")
    expect(tab.button("Review input")).to_have_count(0)


def test_the_recovery_plan_lists_an_effect_that_may_exist(shop, tab):
    run = shop.stuck("order")
    shop.stack.act("accept_uncertainty", f"{run}/book", reason="Nobody knows.", proceed=False)
    tab.go(f"/runs/{run}/recovery")
    expect(tab.main.get_by_role("heading", level=3)).to_have_text(["A booking", "A charge"])
    expect(tab.main).to_contain_text("It may exist, and nobody has its reference")


def test_a_mistake_in_a_template_is_named_and_is_not_safe_to_retry(shop, tab):
    tab.step(shop.stuck("typo", state="retryable"))
    expect(tab.state).to_contain_text("Request cannot be built")
    expect(tab.main).to_contain_text("there is no field 'ta'")
    expect(tab.main).to_contain_text("Correct the workflow and have an admin adopt it.")


def test_an_initiator_reads_why_a_request_was_denied_or_rejected(shop, visit):
    tab = visit(shop.stack, "initiator")
    tab.go("/requests/" + shop.stuck("guarded", state="policy_blocked", who="initiator"))
    expect(tab.main).to_contain_text("the team's rules forbid it (no-vans)")
    tab.go("/requests/" + shop.stuck("fixed", REFUSED, state="rejected", who="initiator"))
    expect(tab.main).to_contain_text("Reason: No such address.")


def test_a_duplicate_says_where_each_reference_came_from_and_which_stands(shop, tab):
    run = shop.stuck("opaque", hang_up, created("x-2"))
    shop.stack.act("risk_duplicate", f"{run}/book", reason="It is worth it.")
    shop.stack.wait_for(f"{run}/book", references=["x-2"])
    shop.attach_receipt(run)
    tab.step(run)
    effects = tab.main.locator("dt:text-is('Effects') + dd p")
    expect(effects).to_contain_text(
        ["Stands. From the reply to attempt 2", "Stands. Seen by second"]
    )
    tab.open("Request withdrawal")
    expect(tab.dialog).to_contain_text("x-2: Stands. From the reply to attempt 2")
    tab.field("x-2").check()
    tab.field("Reason").fill("It is the second one.")
    tab.press("Request withdrawal")
    expect(tab.main).to_contain_text(f"x-2 was withdrawn, and {run}-found was kept.")
    expect(effects).to_contain_text(["Withdrawn. From the reply", "Stands. Seen by second"])
