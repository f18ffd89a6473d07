"""What a screen reader says as it reads a page, and when it must say nothing."""

import re

import pytest
from playwright.sync_api import expect

from a11y import flows


def in_order(phrases, *beginnings):
    remaining = iter(phrases)
    for beginning in beginnings:
        found = any(phrase.startswith(beginning) for phrase in remaining)
        assert found, f"{beginning!r} is missing or out of order in {phrases}"


def test_step_is_read_as_claim_then_actions_then_evidence(visit):
    visit.reader.turn_on()
    visit.open("manual-evidence")
    in_order(
        visit.reader.read_on("heading, Gaps"),
        "link, Skip to the content",
        "complementary, Scenario",
        "Synthetic",
        "main",
        "heading, Restock the brass lamp",
        "heading, Outcome unknown, level 2",
        "The purchase order may or may not exist.",
        "heading, Actions, level 2",
        "button, Attach verified receipt, Evidence is missing",
        "link, Authorize duplicate-risk attempt",
        "heading, Not available",
        "Retry with the same key.",
        "Manual evidence required.",
        "heading, Intent",
        "heading, Requests",
        "heading, Observations",
        "heading, Receipts",
    )
    assert visit.reader.announced() == []


def test_initiator_hears_doubt_and_no_failure_or_key(visit):
    visit.reader.turn_on()
    visit.open("lost-response")
    visit.follow(visit.control("link", "Initiator", "#scenario"))
    phrases = visit.reader.read_on("end of main")
    heard = " ".join(phrases[phrases.index("main") :])
    assert "Counterfoil is checking whether the delivery booking went through" in heard
    assert re.findall(r"\b(fail|deliver-v1|lease|timed_out)", heard) == []


def test_retry_dialog_says_the_key_and_its_guarantee_as_it_opens(visit):
    visit.reader.turn_on()
    visit.open("lost-response-keyed")
    flows.open_dialog(visit, visit.control("button", "Retry"))
    visit.reader.expect("under key w-17.pay-v1.")
    visit.reader.expect(". Until 09:00:01 UTC on 5 March 2030")


@pytest.mark.parametrize(
    ("name", "path", "ending"),
    [
        ("busy-worklist", "/runs/r-1/steps/tell", "The message was verified as"),
        ("accepted-but-queued", "/runs/w-17/steps/post", "The letter was verified as lt-640."),
    ],
    ids=["repeats", "polls"],
)
def test_fifty_attempts_say_nothing_and_the_change_is_said_once(visit, name, path, ending):
    visit.reader.turn_on()
    visit.open(name)
    visit.go(path)
    disclosure = visit.page.locator("main summary").first
    visit.keys.activate(disclosure)
    flows.sit_through_attempts(visit, path, 50)
    expect(disclosure).to_be_focused()
    expect(disclosure.locator("..")).to_have_attribute("open", "")

    visit.behind_the_scenes("/clock", span="day")
    visit.reader.expect_announced_once(ending)  # By the page's own timer.
    expect(disclosure).to_be_focused()


@pytest.mark.parametrize("page", ["/runs/w-17", "/requests/w-17", "/worklist"])
def test_attempts_say_nothing_on_the_other_pages(visit, page):
    visit.reader.turn_on()
    visit.open("accepted-but-queued")
    visit.go(page)
    flows.sit_through_attempts(visit, "/runs/w-17/steps/post", 5)


def test_paused_page_says_nothing_until_it_is_resumed(visit):
    visit.reader.turn_on()
    visit.open("lost-response")
    pause = visit.page.locator("footer").get_by_role("button").first
    visit.keys.activate(pause)
    expect(pause).to_have_text("Resume updates")
    flows.advance(visit, None)
    assert visit.reader.announced() == ["The clock is now at 09:02:14 UTC."]
    visit.keys.activate(pause)
    visit.reader.expect_announced_once("The delivery booking was verified as x-82.")


def test_lost_connection_is_said_once_and_so_is_its_return(visit):
    visit.reader.turn_on()
    visit.open("lost-response")
    visit.page.context.set_offline(True)
    visit.reader.expect_announced_once("Counterfoil cannot be reached.")
    visit.audit("While the server cannot be reached")
    visit.page.context.set_offline(False)
    visit.reader.expect("The page is up to date again.")
    assert len(visit.reader.announced()) == 2
    visit.assert_no_faults()


def test_lost_connection_is_said_inside_an_open_dialog_too(visit):
    visit.open("lost-response-keyed")
    flows.open_dialog(visit, visit.control("button", "Retry"))
    visit.page.context.set_offline(True)
    # The page's own status region is inert behind the dialog.
    heard = visit.page.locator("dialog[open] [aria-live]")
    expect(heard.filter(has_text="Counterfoil cannot be reached.")).to_be_visible()
