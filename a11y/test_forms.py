"""Conflicts, and the forms that no drill needs, by keyboard and with the screen reader."""

import pytest
from playwright.sync_api import expect

from a11y import flows
from app.policy.model.enums import ActionName
from app.scenarios.drills import Act
from app.scenarios.scripts import SCENARIOS

REASON = "Typed before the conflict."


@pytest.fixture(autouse=True)
def _listening(visit):
    visit.reader.turn_on()


@pytest.mark.parametrize(
    "act",
    [
        SCENARIOS["manual-evidence"].drill[0],
        Act("", ActionName.RISK_DUPLICATE, "w-17", "purchase", {"reason": REASON}),
    ],
    ids=["dialog", "review page"],
)
def test_conflict_is_announced_and_keeps_what_was_typed(visit, act):
    visit.open("manual-evidence")
    form = flows.begin(visit, act)
    flows.fill_in(visit, act, form)
    focused = visit.page.evaluate_handle("document.activeElement")
    visit.behind_the_scenes("/colleague")
    visit.poll()
    expect(visit.page.get_by_text("This has changed since you opened it")).to_be_visible()
    assert focused.evaluate("(element) => element === document.activeElement")
    visit.reader.expect("has changed")
    visit.audit("A form that has been overtaken")

    flows.submit(visit, form)
    visit.keys.expect_focus(visit.state(), "after a conflict")
    visit.reader.expect_announced_once("While you were reading, night-operator attached a receipt.")
    expect(visit.page.locator("main")).to_contain_text(act.fields["reason"])
    visit.audit("After a conflict, with the draft")
    visit.keys.activate(visit.control("button", "Discard the draft"))
    visit.keys.expect_focus(visit.state(), "after a draft has been discarded")
    visit.assert_no_faults()


def test_note(visit):
    visit.open("rate-limit")
    flows.fail_to_submit(visit, "main form")
    visit.audit("A note, with errors")
    visit.keys.fill(visit.control("textbox", "Note for the team"), "The courier knows.")
    flows.submit(visit, "main form")
    visit.reader.expect_announced_once("Your note was added.")
    visit.keys.expect_focus(visit.control("button", "Add note"), "after a note")
    visit.assert_no_faults()


def test_starting_a_request_that_is_already_open(visit):
    visit.open("manual-evidence")
    visit.follow(visit.control("link", "Initiator", "#scenario"))
    visit.follow(visit.control("link", "Your requests"))
    visit.follow(visit.control("link", "Start: restock"))
    flows.fail_to_submit(visit, "main form")
    visit.audit("Starting a request, with errors")
    visit.keys.fill(visit.control("textbox", "Item"), "brass lamp")
    flows.submit(visit, "main form")
    visit.keys.expect_focus(visit.control("group", "The same request"), "at the warning")
    visit.reader.expect("The same request is already open, Nothing was started.")
    visit.audit("Starting a request that is already open")
    visit.keys.activate(visit.control("button", "Start a second one"))
    visit.keys.expect_focus(visit.state(), "after starting")
    visit.reader.expect_announced_once("Your request was received.")
    visit.assert_no_faults()


def test_worklist_filter_and_rows_that_change(visit):
    visit.open("partial-completion")
    visit.go("/worklist")
    visit.keys.fill(visit.control("searchbox", "Run, key or reference"), "w-17")
    with visit.page.expect_navigation():
        visit.keys.press("Enter")
    visit.loaded()
    visit.follow(visit.control("link", "Reset"))
    row = visit.control("link", "Deliver the oak desk")
    visit.keys.reach(row)
    visit.reader.mark()
    visit.behind_the_scenes("/colleague")
    visit.reader.expect_announced_once("There are new steps to show.")
    visit.keys.expect_focus(row, "when its row is resolved")
    visit.audit("The worklist, with a resolved row and a new one")
    visit.keys.activate(visit.control("button", "Show 1 new step"))
    visit.keys.expect_focus(visit.state(), "after new rows are shown")
    visit.assert_no_faults()


def test_retry_from_the_worklists_preview(visit):
    visit.open("lost-response-keyed")
    visit.go("/worklist")
    visit.keys.press("j")
    preview = visit.control("region", "Preview of w-17")
    visit.keys.expect_focus(preview, "on a preview")
    visit.reader.expect("region, Preview of w-17/pay")
    visit.audit("The worklist, with a preview")
    flows.open_dialog(visit, visit.control("button", "Retry with the same key"))
    flows.submit(visit, flows.DIALOG)
    visit.keys.expect_focus(preview, "after a retry from the worklist")
    visit.reader.expect_announced_once("ch-204")
    visit.assert_no_faults()


def test_bulk_retry(visit):
    visit.open("busy-worklist")
    visit.go("/bulk/retry")
    visit.audit("A bulk retry's preview")
    button = visit.control("button", "Retry")
    visit.keys.activate(button)
    expect(visit.page.get_by_role("progressbar")).to_have_js_property("position", 1)
    visit.reader.expect_announced_once(visit.state().inner_text())
    visit.keys.expect_focus(visit.state(), "after a bulk retry")
    visit.audit("A bulk retry's result")
    visit.assert_no_faults()


def test_practice(visit):
    visit.open("lost-response")
    visit.follow(visit.control("link", "Practise", "#scenario"))
    flows.fail_to_submit(visit, "main form")
    visit.audit("Practice: the prediction, with errors")
    for answer in ("Check", "A question", "Whether an effect exists"):
        visit.keys.choose(visit.control("radio", answer))
    for heading, verdict in (("What the server derives", "Possible"), ("What happened", "Not so")):
        flows.submit(visit, "main form")
        visit.keys.expect_focus(visit.control("heading", heading), "on the verdict")
        visit.loaded()
        visit.reader.expect(f"heading, {heading}, level 2")
        assert visit.reader.read_on("heading, The doubt")[-1].endswith(f"{verdict}, level 3")
        visit.audit(f"Practice: {heading.lower()}")
    visit.assert_no_faults()


def test_toolbar(visit):
    visit.open("lost-response")
    colleague = visit.control("button", "Another operator acts", "#scenario")
    visit.keys.activate(colleague)
    visit.reader.expect_announced_once("night-operator asked for a check of the destination")
    visit.reader.expect_announced_once("The delivery booking was verified as x-82.")
    visit.keys.expect_focus(colleague, "after another operator has acted")
    visit.follow(visit.control("link", "Reset", "#scenario"))
    expect(visit.state()).to_contain_text("Outcome unknown")
    visit.follow(visit.control("link", "Show what the destination really holds", "#scenario"))
    expect(visit.page.locator("main li", has_text="does not know of it")).to_contain_text("x-82")
    visit.follow(visit.control("link", "All scenarios", "#scenario"))
    visit.follow(visit.control("link", "A workflow on pause"))
    expect(visit.state()).to_contain_text("Blocked by policy")
