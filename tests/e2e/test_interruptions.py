"""Races, lost replies, errors and sign-outs: one effect, and nothing typed is lost."""

import re

from playwright.sync_api import expect

from tests.e2e.shop import REFUSED
from tests.support.destination import created, hang_up

ACTIONS, OPERATIONS = "**/actions/*", "**/operations/*"


def drop_the_reply(route):
    route.fetch()
    route.abort()


def lose_every_answer(tab):
    tab.page.route(ACTIONS, drop_the_reply)
    tab.page.route(OPERATIONS, lambda route: route.abort())


def commands(shop, run):
    timeline = shop.stack.step(f"{run}/book")["timeline"]
    return [entry for entry in timeline if "asked for a retry" in entry["text"]]


def test_of_two_racing_tabs_one_is_applied_and_the_other_keeps_its_draft(shop, tab):
    run = shop.stuck("opaque")
    other = tab.another()
    tab.step(run).fill_receipt(f"{run}-first")
    other.step(run).fill_receipt(f"{run}-second", "A long account of the phone call.")
    tab.press("Attach receipt")
    expect(tab.state).to_contain_text("Verified by a person")

    # Polling has learned the new revision, and the form must not use it.
    other.poll()
    expect(other.dialog.get_by_text("This has changed since you opened it")).to_be_visible()
    other.press("Attach receipt")
    expect(other.notice).to_contain_text("Your action was not applied. While you were reading")
    expect(other.notice).to_contain_text(f"verified as {run}-first")
    expect(other.state).to_be_focused()
    other.hears("Your action was not applied.")
    other.page.reload()
    expect(other.page.locator(".draft")).to_contain_text("A long account of the phone call.")
    assert shop.stack.step(f"{run}/book")["references"] == [f"{run}-first"]


def test_review_keeps_its_revision_though_the_action_is_still_available(shop, tab):
    run = shop.stuck("order")
    tab.step(run).link("Close with accepted uncertainty").click()
    tab.field("They proceed").check()
    tab.field("Why close it without knowing?").fill("Nobody answers.")
    shop.stack.act("stop", f"{run}/book", who="second:operator")
    tab.hears("The step has changed.")
    tab.press("Close without knowing")
    expect(tab.notice).to_contain_text("second stopped the remaining work")
    assert shop.stack.step(f"{run}/book")["state"] == "unknown"

    tab.link("Close with accepted uncertainty").click()
    expect(tab.field("Why close it without knowing?")).to_have_value("Nobody answers.")
    tab.press("Close without knowing")
    expect(tab.state).to_contain_text("Closed with accepted uncertainty")


def test_dropped_reply_is_settled_by_its_operation_id(shop, tab):
    run = shop.stuck("keyed", hang_up, created())
    tab.step(run).page.route(ACTIONS, drop_the_reply)
    tab.open("Retry with the same key")
    tab.press("Retry this step")
    expect(tab.notice).to_contain_text("The reply was lost, but your action had arrived.")
    expect(tab.state).to_contain_text("Verified by a safe repeat")
    assert len(shop.sent(run)) == 2


def test_dropped_reply_then_a_reload_has_one_effect(shop, tab):
    run = shop.stuck("keyed", hang_up, hang_up, created())
    lose_every_answer(tab.step(run))
    tab.open("Retry with the same key")
    tab.press("Retry this step")
    expect(tab.summary).to_contain_text("it is not known whether your action arrived")
    shop.stack.settled(f"{run}/book")

    # Retry is available again, so only the kept id stands between a second press and a send.
    tab.page.reload()
    expect(tab.summary).to_contain_text("it is not known whether your action arrived")
    tab.page.unroute(ACTIONS)
    tab.press("Retry this step")
    expect(tab.dialog).to_have_count(0)
    expect(tab.notice).to_contain_text("Accepted.")
    assert (len(commands(shop, run)), len(shop.sent(run))) == (1, 2)


def test_reload_finds_out_what_became_of_an_action(shop, tab):
    run = shop.stuck("opaque")
    tab.step(run).fill_receipt(f"{run}-x")
    lose_every_answer(tab)
    tab.press("Attach receipt")
    expect(tab.summary).to_contain_text("No reply came")
    tab.go("/definitions")
    tab.page.unroute(OPERATIONS)
    tab.step(run)
    expect(tab.notice).to_contain_text("had arrived. Recorded: admin attached a receipt.")
    expect(tab.dialog).to_have_count(0)


def test_action_that_never_arrived_is_sent_again_under_the_same_id(shop, tab):
    run, ids = shop.stuck("keyed", hang_up, created()), []

    def lose_the_first(route):
        ids.append(route.request.post_data_json["operation_id"])
        route.abort() if len(ids) == 1 else route.continue_()

    tab.step(run).page.route(ACTIONS, lose_the_first)
    tab.open("Retry with the same key")
    tab.press("Retry this step")
    expect(tab.summary).to_contain_text("has not arrived, so nothing was changed")
    tab.press("Close")
    tab.open("Retry with the same key")
    tab.press("Retry this step")
    expect(tab.state).to_contain_text("Verified by a safe repeat")
    assert ids == [ids[0]] * 2


def test_receipt_changed_after_a_lost_reply_is_kept_and_the_earlier_one_is_named(shop, tab):
    run = shop.stuck("opaque")
    tab.step(run).fill_receipt(f"{run}-x")
    tab.field("It is not there").check()
    lose_every_answer(tab)
    tab.press("Attach receipt")
    expect(tab.summary).to_contain_text("No reply came")
    tab.field("It exists").check()
    tab.press("Attach receipt")
    expect(tab.summary).to_contain_text("Your changes were not sent")

    tab.page.reload()
    expect(tab.field("It exists")).to_be_checked()
    tab.page.unroute_all()
    tab.poll()
    expect(tab.notice).to_contain_text("The earlier version that you sent was applied.")
    expect(tab.page.locator(".draft")).to_contain_text(f"Reference: {run}-x")
    assert shop.stack.step(f"{run}/book")["references"] == []


def test_revision_changed_after_a_lost_reply_is_kept(shop, tab):
    run = shop.stuck("opaque", REFUSED, REFUSED, created(), state="rejected")
    tab.step(run).press("Pause updates")
    tab.open("Review input")
    tab.field("Memo").fill("a lorry")
    lose_every_answer(tab)
    tab.press("Send with this input")
    expect(tab.summary).to_contain_text("No reply came")
    tab.field("Memo").fill("a barge")
    shop.stack.settled(f"{run}/book")
    tab.page.unroute_all()
    tab.press("Send with this input")
    expect(tab.notice).to_contain_text("The changes that you made after it were not.")

    tab.open("Review input")
    tab.press("Send with this input")
    expect(tab.notice).to_have_text("Recorded: admin revised the input.")
    shop.stack.wait_for(f"{run}/book", state="resolved")
    assert [each.json["memo"] for each in shop.sent(run)] == ["a van", "a lorry", "a barge"]


def test_changed_form_is_a_new_operation_and_the_late_one_is_refused(shop, tab):
    run, bodies = shop.stuck("opaque"), []

    def lose_the_first(route):
        bodies.append(route.request.post_data_json)
        route.abort() if len(bodies) == 1 else route.continue_()

    tab.step(run).page.route(ACTIONS, lose_the_first)
    tab.fill_receipt(f"{run}-typo")
    tab.press("Attach receipt")
    expect(tab.summary).to_contain_text("has not arrived")
    tab.field("Reference").fill(f"{run}-x")
    tab.press("Attach receipt")
    expect(tab.state).to_contain_text("Verified by a person")
    late = shop.stack.api("POST", f"/runs/{run}/steps/book/actions/attach_receipt", bodies[0])
    assert late.json["code"] == "stale_revision"
    assert shop.stack.step(f"{run}/book")["references"] == [f"{run}-x"]


def test_draft_for_a_duplicate_that_is_already_withdrawn_selects_no_other(shop, tab):
    run = shop.stuck("opaque", hang_up, lambda sent: created(f"{sent.path[1:-5]}-second"))
    step = f"{run}/book"
    shop.stack.act("risk_duplicate", step, reason="It is urgent.")
    shop.stack.wait_for(step, ending="accepted_uncertainty")
    shop.attach_receipt(run)
    tab.step(run).open("Request withdrawal")
    tab.field(f"{run}-found").check()
    tab.field("Reason").fill("One too many.")
    shop.stack.act("withdraw", step, "second:operator", reference=f"{run}-found", reason="Twice.")
    shop.stack.wait_for(f"{step}.withdraw-1", state="resolved")
    tab.press("Request withdrawal")
    expect(tab.notice).to_contain_text("Your action was not applied.")

    for _ in range(2):
        tab.open("Request withdrawal")
        expect(tab.dialog).to_contain_text(f"{run}-found is already withdrawn.")
        expect(tab.dialog).to_contain_text(f"{run}-second is the last one.")
        expect(tab.dialog).to_contain_text(f"Your draft was for “{run}-found”")
        tab.press("Request withdrawal")
        expect(tab.summary).to_contain_text("Reference to undo: Choose one.")
        tab.press("Close")
    assert len(shop.sent(run, "cancel")) == 1


def test_dialog_that_was_left_with_back_opens_on_no_page(shop, tab):
    run = shop.stuck("order")
    tab.go(f"/requests/{run}")
    tab.step(run).open("Stop remaining work")
    tab.page.go_back()
    for leave in (lambda: tab.step(run), tab.page.close):
        tab.press("Refresh")
        tab.hears("The page is up to date.")
        expect(tab.dialog).to_have_count(0)
        leave()


def test_time_of_a_receipt_is_a_control_with_its_errors_beside_it(shop, tab):
    run = shop.stuck("opaque")
    tab.step(run).fill_receipt(f"{run}-x")
    seen = tab.field("When you saw it")
    expect(seen).to_have_attribute("type", "datetime-local")
    seen.press("Backspace")
    tab.press("Attach receipt")
    expect(seen).to_have_accessible_description(re.compile("UTC.*Enter a full date and time"))
    seen.fill("2020-01-01T09:20")
    tab.press("Attach receipt")
    expect(seen).to_have_accessible_description(re.compile("UTC.*first sent later"))
    assert shop.stack.step(f"{run}/book")["state"] == "unknown"


def test_bulk_action_says_how_far_it_got_when_the_sign_in_ends(own_shop, visit):
    shop = own_shop
    answer = (hang_up, lambda sent: created(sent.path))
    runs = [shop.prepare(*answer) for _ in range(101)]  # More than one batch.
    for run in runs:
        shop.stack.start("keyed", run, {"at": run, "memo": "signed out"})
    for run in runs:
        shop.stack.wait_for(f"{run}/book", state="unknown", next_at=None)
    tab, password = visit(shop.stack, "late:operator"), "a long enough password"

    def end_the_sign_in_before_the_reply(route):
        answered = route.fetch()
        tab.page.context.clear_cookies()
        route.fulfill(response=answered)

    assert shop.stack.cli("user", "password", "late", stdin=password).returncode == 0
    tab.go("/bulk/retry?query=signed+out")
    tab.sign_in("late", password)
    tab.page.route("**/advance", end_the_sign_in_before_the_reply)
    tab.press("Retry 101 steps")
    expect(tab.page.locator("#connection")).to_contain_text("You are signed out.")
    expect(tab.state).to_contain_text("of 101 accepted")
    expect(tab.main).not_to_contain_text("Nothing was changed")
    for run in runs:
        shop.stack.wait_for(f"{run}/book", state="resolved")
    tab.page.reload()
    tab.sign_in("late", password)
    expect(tab.state).to_contain_text("101 of 101 accepted")


def test_refused_receipt_keeps_its_text_and_links_to_the_field(shop, tab):
    run = shop.stuck("opaque")
    tab.step(run).fill_receipt(f"{run}-x", "Line one.\nLine two.")
    tab.field("When you saw it").fill("2999-01-01T10:00")
    tab.press("Attach receipt")
    expect(tab.summary).to_be_focused()
    tab.page.keyboard.press("Tab")
    tab.page.keyboard.press("Enter")
    expect(tab.field("When you saw it")).to_be_focused()
    expect(tab.field("When you saw it")).to_have_attribute("aria-invalid", "true")
    expect(tab.summary).to_contain_text("When you saw it: This time is in the future.")
    expect(tab.field("Why this settles it")).to_have_value("Line one.\nLine two.")

    tab.page.reload()
    expect(tab.field("It exists")).to_be_checked()
    expect(tab.field("Why this settles it")).to_have_value("Line one.\nLine two.")
    tab.page.keyboard.press("Escape")
    expect(tab.state).to_be_focused()
    tab.press("Discard the draft")
    tab.open("Attach verified receipt")
    expect(tab.field("Why this settles it")).to_be_empty()


def test_draft_survives_being_signed_out(shop, visit):
    run, password = shop.stuck("opaque"), "a long enough password"
    tab = visit(shop.stack, "night:operator")
    tab.step(run).fill_receipt(f"{run}-x")
    assert shop.stack.cli("user", "password", "night", stdin=password).returncode == 0
    tab.press("Attach receipt")
    expect(tab.summary).to_contain_text("you are signed out")
    tab.summary.get_by_role("link", name="Sign in again").click()
    tab.sign_in("night", password)
    expect(tab.field("Reference")).to_have_value(f"{run}-x")
    tab.press("Attach receipt")
    expect(tab.state).to_contain_text("Verified by a person")


def test_page_that_is_cut_off_says_how_old_its_evidence_is(own_shop, visit):
    stack = own_shop.stack
    tab = visit(stack).step(own_shop.stuck("opaque"))
    stack.kill(stack.server)
    banner = tab.page.locator("#connection")
    expect(banner).to_contain_text("Counterfoil cannot be reached.")
    expect(banner).to_contain_text("What you see was read at")
    expect(banner).to_contain_text("seconds ago")
    expect(tab.state).to_contain_text("Outcome unknown")
    stack.serve()
    expect(banner).to_have_count(0)
    tab.hears("up to date again")
    assert tab.spoken() == ["Counterfoil cannot be reached.", "The page is up to date again."]
