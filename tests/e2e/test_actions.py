"""Each action, from its button to the destination."""

import re

from playwright.sync_api import expect

from tests.e2e.shop import REFUSED
from tests.support.destination import created, hang_up, reply
from tests.support.keys import key_of


def test_check_needs_no_confirmation_and_writes_nothing(shop, tab):
    run = shop.stuck("asked")
    shop.destination.on(f"GET /{run}/book", reply(200, {"data": [{"id": "x-82"}]}))
    tab.step(run)
    expect(tab.page.locator(".primary")).to_have_text(["Check destination"])
    tab.press("Check destination")
    expect(tab.state).to_contain_text("Verified")
    expect(tab.state).to_be_focused()
    expect(tab.notice).to_contain_text("The lookup found x-82.")
    tab.hears("verified as x-82")
    assert len(shop.sent(run)) == 1


def test_notice_goes_when_it_stops_being_true(shop, tab):
    run = shop.stuck("asked")
    shop.destination.on(f"GET /{run}/book", reply(200, {"data": []}))
    tab.step(run).press("Check destination")
    expect(tab.notice).to_contain_text("The lookup found nothing")
    shop.attach_receipt(run)
    tab.poll()
    expect(tab.state).to_contain_text("Verified by a person")
    expect(tab.notice).to_have_count(0)


def test_step_page_says_each_thing_once_above_its_record(shop, tab):
    for workflow, state in (("opaque", "unknown"), ("guarded", "policy_blocked")):
        tab.step(shop.stuck(workflow, state=state))
        top = tab.main.inner_text().partition("\nIntent\n")[0]
        sentences = re.findall(r"[A-Z][^.\n]{30,}\.", top)
        assert len(set(sentences)) == len(sentences) > 3
        assert "proved nothing" not in top


def test_retry_names_the_key_and_the_guarantee_before_it_sends(shop, tab):
    run = shop.stuck("keyed", hang_up, created())
    tab.step(run).open("Retry with the same key")
    expect(tab.dialog).to_contain_text(f"under key {key_of(f'{run}/book')}")
    expect(tab.dialog).to_contain_text("answers a repeat with the first result")
    tab.page.keyboard.press("Escape")
    expect(tab.button("Retry with the same key")).to_be_focused()
    assert len(shop.sent(run)) == 1

    tab.open("Retry with the same key")
    tab.dialog.get_by_role("button", name="Retry this step").dblclick()
    expect(tab.state).to_contain_text("Verified by a safe repeat")
    assert [each.headers["Idempotency-Key"] for each in shop.sent(run)] == [
        key_of(f"{run}/book")
    ] * 2


def test_unsafe_retry_is_a_sentence_and_no_button(shop, tab):
    tab.step(shop.stuck("opaque"))
    expect(tab.main).to_contain_text("Manual evidence required.")
    expect(tab.main).to_contain_text("Retry with the same key. The destination does not recognise")
    expect(tab.page.get_by_role("button", name="Retry")).to_have_count(0)
    expect(tab.page.locator(".primary")).to_have_count(0)


def test_wait_is_a_time_and_no_button(own_shop, visit):
    run = own_shop.prepare(reply(429, Retry_After=3600))
    own_shop.stack.start("opaque", run, {"at": run, "memo": "a van"})
    tab = visit(own_shop.stack).step(run)
    expect(tab.state).to_contain_text("Rate limited")
    actions = tab.page.get_by_role("region", name="Actions")
    expect(actions).to_contain_text("Wait until")
    expect(actions.get_by_role("button")).to_have_text(["Review input", "Stop remaining work"])


def test_revise_shows_what_changes_and_sends_under_a_new_key(shop, tab):
    run = shop.stuck("opaque", REFUSED, created(), state="rejected", account=7)
    tab.step(run).open("Review input")
    tab.press("Send with this input")
    expect(tab.summary).to_contain_text("the same as the current input")
    tab.field("Memo").fill("a lorry")
    changes = tab.dialog.get_by_role("table", name="What changes")
    expect(changes.get_by_role("cell")).to_have_text(["a van", "a lorry"])
    tab.press("Send with this input")
    expect(tab.state).to_contain_text("Verified")
    last = shop.sent(run)[-1]
    assert (last.json["memo"], last.json["account"]) == ("a lorry", 7)
    assert last.headers["Idempotency-Key"] == key_of(f"{run}/book", 2)


def test_approval_is_offered_to_an_admin_and_explained_to_an_operator(shop, tab, visit):
    run = shop.stuck("guarded", created(), state="policy_blocked")
    operator = visit(shop.stack, "operator").step(run)
    expect(operator.main).to_contain_text("Approve under current policy Needs an admin")
    expect(operator.button("Approve under current policy")).to_have_count(0)

    tab.step(run).open("Approve under current policy")
    tab.field("Reason").fill("Agreed with finance.")
    tab.press("Approve")
    expect(tab.state).to_contain_text("Verified")
    assert len(shop.sent(run)) == 1


def test_receipt_settles_the_step_and_sends_nothing(shop, tab):
    run = shop.stuck("opaque")
    tab.step(run).fill_receipt(f"{run}-x")
    tab.press("Attach receipt")
    expect(tab.state).to_contain_text("Verified by a person")
    expect(tab.state).to_be_focused()
    tab.hears("attached a receipt")
    expect(tab.page.get_by_role("region", name="Receipts")).to_contain_text("It is in their list.")
    expect(tab.main).not_to_contain_text("Your draft is kept")
    assert len(shop.sent(run)) == 1


def test_receipt_of_absence_leaves_out_the_reference_and_offers_a_retry(shop, tab):
    run = shop.stuck("opaque")
    tab.step(run).fill_receipt("typed by mistake")
    tab.field("It is not there").check()
    expect(tab.field("Reference")).to_have_count(0)
    tab.press("Attach receipt")
    expect(tab.state).to_contain_text("No effect, safe to retry")
    expect(tab.page.locator(".primary")).to_have_text(["Retry with the same key"])
    assert len(shop.sent(run)) == 1


def test_withdrawal_names_its_limits_and_becomes_a_step(shop, tab):
    run = shop.stuck("opaque", created("b-7"), state="resolved")
    tab.step(run).open("Request withdrawal")
    expect(tab.dialog).to_contain_text("The fee is kept.")
    tab.field("Reason").fill("Ordered by mistake.")
    tab.press("Request withdrawal")
    expect(tab.state).to_contain_text("Happened, then withdrawn")
    tab.link("Open step book.withdraw-1").click()
    expect(tab.main).to_contain_text("The cancellation was verified")
    assert [each.json["id"] for each in shop.sent(run, "cancel")] == ["b-7"]


def test_duplicate_risk_takes_a_review_a_reason_and_an_admin(shop, tab, visit):
    run = shop.stuck("opaque", hang_up, created())
    operator = visit(shop.stack, "operator").step(run)
    operator.link("Authorize duplicate-risk attempt").click()
    expect(operator.main).to_contain_text("Only an admin can decide this.")
    expect(operator.button("Authorize one more send")).to_have_count(0)

    tab.step(run).link("Authorize duplicate-risk attempt").click()
    expect(tab.main).to_contain_text("Two vans come.")
    tab.press("Authorize one more send")
    expect(tab.summary).to_be_focused()
    tab.field("Why is a duplicate worth risking?").fill("The customer is waiting.")
    tab.press("Authorize one more send")
    expect(tab.state).to_contain_text("Closed with accepted uncertainty")
    expect(tab.state).to_be_focused()
    assert len(shop.sent(run)) == 2


def test_accepting_uncertainty_asks_about_later_steps(shop, tab):
    run = shop.stuck("order")
    tab.step(run).link("Close with accepted uncertainty").click()
    tab.field("Why close it without knowing?").fill("The courier cannot say.")
    tab.press("Close without knowing")
    expect(tab.summary).to_contain_text("What happens to later steps? Choose one.")
    tab.field("They proceed").check()
    tab.press("Close without knowing")
    expect(tab.state).to_contain_text("Closed with accepted uncertainty")
    shop.stack.wait_for(f"{run}/again", ending="verified_success")


def test_waiver_can_stop_later_steps(shop, tab):
    run = shop.stuck("order", REFUSED, state="rejected")
    tab.step(run).link("Waive this requirement").click()
    tab.field("They are stopped for good").check()
    tab.field("Why waive it?").fill("They will collect it.")
    tab.press("Waive it")
    expect(tab.state).to_contain_text("Waived")
    assert shop.stack.step(f"{run}/again")["ending"] == "skipped"


def test_stop_says_what_has_happened_and_leads_to_the_recovery_plan(shop, tab):
    run = shop.stuck("order", REFUSED, state="rejected")
    tab.step(run).open("Stop remaining work")
    expect(tab.dialog).to_contain_text("The charge has already been made, and is not undone.")
    tab.press("Stop remaining work")
    expect(tab.page.locator(".primary")).to_have_text(["Review recovery plan"])
    tab.link("Review recovery plan").click()
    tab.open("Request withdrawal of a charge")
    tab.field("Reason").fill("The order is off.")
    tab.press("Request withdrawal")
    expect(tab.main).to_contain_text("Happened, then withdrawn")
    expect(tab.state).to_contain_text("Closed, not completed")
    assert [each.json["id"] for each in shop.sent(run, "cancel")] == [f"{run}-c1"]


def test_run_says_why_it_is_open_and_the_team_mark_proves_nothing(shop, tab):
    run = shop.stuck("order")
    tab.go(f"/runs/{run}")
    expect(tab.main).to_contain_text("Step book: Nothing confirms or rules out a booking")
    tab.press("Mark as handled")
    expect(tab.main).to_contain_text("Handled by admin. That proves no effect.")
    assert shop.stack.step(f"{run}/book")["state"] == "unknown"


def test_an_operator_pauses_and_only_an_admin_resumes(shop, tab, visit):
    operator = visit(shop.stack, "operator")
    operator.go("/destinations")
    operator.open("Pause adapter pausable")
    operator.field("Reason (optional)").fill("Their outage.")
    operator.press("Pause adapter pausable")
    expect(operator.main).to_contain_text("Their outage. An admin can resume it.")
    expect(operator.button("Resume adapter pausable")).to_have_count(0)
    run = shop.stuck("pausable", created(), state="policy_blocked")

    tab.go("/destinations")
    tab.open("Resume adapter pausable")
    tab.press("Resume adapter pausable")
    expect(tab.page.locator("#adapter-pausable")).to_be_focused()
    shop.stack.wait_for(f"{run}/book", ending="verified_success")
