"""A page keeps up with the record and does not disturb its reader."""

import threading

from playwright.sync_api import expect

from tests.e2e.shop import REFUSED
from tests.support.destination import after
from tests.support.keys import key_of


def test_attempts_are_silent_and_disturb_nothing(shop, tab):
    released = threading.Event()
    run = shop.prepare(lambda _: None, after(released, None))
    shop.stack.start("insistent", run, {"at": run, "memo": "a van"})
    shop.stack.wait_for(f"{run}/book", attempt_count=2)
    tab.step(run).page.get_by_text("Raw diagnostics").click()
    tab.field("Note for the team").fill("Half a sen")
    released.set()

    expect(tab.page.get_by_role("heading", name="Attempt 12, a write")).to_be_visible()
    expect(tab.main).to_contain_text("Nothing more is sent unless a person asks.")
    expect(tab.field("Note for the team")).to_be_focused()
    expect(tab.field("Note for the team")).to_have_value("Half a sen")

    shop.attach_receipt(run)
    tab.hears("Verified by a person")
    assert len(tab.spoken()) == 1
    expect(tab.page.get_by_role("status")).to_have_count(1)


def test_polls_are_conditional_and_stop_while_paused_or_hidden(shop, tab):
    run, polls = shop.stuck("opaque"), []
    tab.page.clock.install()
    with tab.page.expect_response(lambda reply: reply.status == 304):
        tab.step(run)

    def polls_in_a_minute():
        tab.press("Refresh")
        tab.hears("The page is up to date.")
        tab.page.evaluate("spoken.length = 0")
        polls.clear()
        tab.page.clock.run_for(60_000)
        tab.page.wait_for_timeout(300)
        return len(polls)

    tab.page.on("request", lambda sent: sent.method == "GET" and polls.append(sent))
    assert polls_in_a_minute() > 0
    tab.press("Pause updates")
    expect(tab.main).to_contain_text("Updates are paused. What you see was read at")
    assert polls_in_a_minute() == 0
    tab.press("Resume updates")
    tab.page.evaluate("Object.defineProperty(document, 'hidden', { value: true })")
    assert polls_in_a_minute() == 0


def test_rows_hold_still_and_new_ones_are_offered(own_shop, visit):
    tab = visit(own_shop.stack)
    tab.go("/worklist")
    expect(tab.page.get_by_role("heading", name="Nothing needs a decision")).to_be_visible()
    own_shop.stuck("opaque", REFUSED, state="rejected", memo="refused")
    first = own_shop.stuck("opaque", memo="first")
    tab.page.reload()
    names = tab.page.locator("tbody th bdi")
    expect(names).to_have_text(["Book first", "Book refused"])
    expect(tab.main.get_by_role("button", name="Retry")).to_have_count(0)
    tab.link("Book first").focus()

    own_shop.attach_receipt(first)
    own_shop.stuck("opaque", memo="second")
    row = tab.page.get_by_role("row").filter(has_text="Book first")
    expect(row).to_contain_text("Verified by a person")
    expect(row).to_contain_text("Resolved")
    expect(tab.button("Show 1 new step")).to_be_visible()
    expect(names).to_have_text(["Book first", "Book refused"])
    expect(tab.link("Book first")).to_be_focused()

    tab.press("Show 1 new step")
    expect(names).to_have_text(["Book second", "Book refused"])
    expect(tab.link("Manual evidence required 1")).to_be_visible()
    tab.page.get_by_text("2 changed in the last 24 hours").click()
    expect(tab.page.get_by_role("columnheader", name="Hour from")).to_be_visible()


def test_long_worklist_has_pages(own_shop, visit):
    runs = [{"id": f"m-{n}", "workflow": "guarded", "input": {"memo": n}} for n in range(51)]
    assert own_shop.stack.api("POST", "/run-batches", {"runs": runs}).status == 201
    tab = visit(own_shop.stack)
    tab.go("/worklist?workflow=guarded")
    expect(tab.state).to_have_text("1 to 50 of 51 steps")
    tab.link("Next page").click()
    expect(tab.page.locator("tbody th bdi")).to_have_text(["Book 50"])
    expect(tab.field("Workflow")).to_have_value("guarded")


def test_filters_are_kept_in_the_address_and_after_an_action(shop, tab):
    run = shop.stuck("opaque", memo="the one")
    tab.go("/worklist")
    tab.field("Run, key or reference").fill(key_of(f"{run}/book"))
    tab.press("Apply")
    expect(tab.state).to_have_text("1 step")
    tab.link("Book the one").click()
    tab.fill_receipt(f"{run}-x")
    tab.press("Attach receipt")
    expect(tab.notice).to_be_visible()
    tab.link("Worklist").click()
    expect(tab.field("Run, key or reference")).to_have_value(key_of(f"{run}/book"))
    expect(tab.main).to_contain_text("Verified by a person")


def test_unusable_filter_is_explained_once(tab):
    tab.go("/worklist?category=urgent")
    expect(tab.page.locator("#connection")).to_contain_text("Must be one of: no_evidence_path")
    for _ in range(2):
        with tab.page.expect_response(lambda reply: reply.status == 422):
            tab.poll()
    tab.hears("a filter that cannot be used")
    assert len(tab.spoken()) == 1
    tab.link("Clear the filters").click()
    expect(tab.state).to_be_visible()


def test_viewing_hint_locks_nothing(shop, tab, visit):
    run = shop.stuck("opaque")
    with tab.page.expect_response("**/viewers"):
        tab.step(run)
    other = visit(shop.stack, "second:operator").step(run)
    expect(other.page.get_by_text("Also viewing: admin")).to_be_visible()
    other.open("Stop remaining work")
    other.press("Stop remaining work")
    expect(other.notice).to_contain_text("Recorded")


def test_timeline_links_to_causes_and_keys_can_be_copied(shop, visit):
    run = shop.stuck("opaque")
    tab = visit(shop.stack, permissions=["clipboard-read", "clipboard-write"]).step(run)
    tab.link("caused by event").last.press("Enter")
    expect(tab.page.locator(".timeline p:focus")).to_contain_text("Attempt 1 proved nothing")
    tab.press("Copy the key")
    expect(tab.button("Copied")).to_be_focused()
    assert tab.page.evaluate("navigator.clipboard.readText()") == key_of(f"{run}/book")
