"""Races, lost replies, errors and sign-outs: one effect, and nothing typed is lost."""

from playwright.sync_api import expect

from tests.support.destination import created, hang_up

ACTIONS, OPERATIONS = "**/actions/*", "**/operations/*"


def drop_the_reply(route):
    route.fetch()
    route.abort()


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
    tab.step(run).page.route(ACTIONS, drop_the_reply)
    tab.page.route(OPERATIONS, lambda route: route.abort())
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
    tab.page.route(ACTIONS, drop_the_reply)
    tab.page.route(OPERATIONS, lambda route: route.abort())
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


def test_refused_receipt_keeps_its_text_and_links_to_the_field(shop, tab):
    run = shop.stuck("opaque")
    tab.step(run).fill_receipt(f"{run}-x", "Line one.\nLine two.")
    tab.field("When you saw it").fill("2999-01-01 10:00 UTC")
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
