"""Settling an outage from a statement in the console, and the destinations page."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.e2e.shop import HOSTILE
from tests.e2e.test_every_page import assert_light
from tests.support.bank import as_csv
from tests.support.definitions import adapter, document
from tests.support.destination import Destination, created
from tests.support.stack import Stack, until

HEADINGS = ("Transfer id", "Remittance", "Status")
SETTINGS = {
    "key": "remittance",
    "reference": "Transfer ID",
    "only": {"Status": ["Booked"]},
    "settles_within": "0s",
}
STATED = "This file lists every effect"


class Outage:
    """Of the payouts that get no reply, `made-*` took effect, and `lost-*` did not."""

    def __init__(self, stack, destination):
        self.stack, self.rows, self.is_down = stack, [], True
        destination.on("POST /book", self._answer)
        once = {"breaker": False, "retry": {"attempts": 1}}
        adapters = {
            "book": adapter("book", statement=SETTINGS, **once),
            "plain": adapter("plain", **once),
        }
        stack.define(document(adapters, {"book": {"adapter": "book"}})).serve()
        stack.start_many("w", 7, "made")
        stack.start_many("w", 3, "lost")
        until(lambda: stack.count("state=unknown&dead=true") == 10)
        stack.start("w", "paid")
        stack.wait_for("paid/book", ending="verified_success")
        self.ended_at, self.file = time.time(), stack.folder / "january.csv"

    def _answer(self, request):
        key = request.headers["Idempotency-Key"]
        if self.is_down and key.startswith("lost"):
            return None
        self.rows.append([f"tr_{len(self.rows)}", f"PAYOUT {key}", "booked"])
        return None if key.startswith("made") else created(self.rows[-1][0])

    def choose(self, tab):
        if not self.file.exists():
            until(lambda: time.time() > self.ended_at + 1)  # The suggested end is rounded down.
            self.file.write_bytes(as_csv([*self.rows, ["fee_1", "Fee", HOSTILE]], HEADINGS))
        tab.field("Statement file").set_input_files(self.file)
        expect(tab.field("Complete to (UTC)")).not_to_be_empty()


@pytest.fixture(scope="module")
def outage(tmp_path_factory):
    destination = Destination()
    stack = Stack(tmp_path_factory.mktemp("outage"), URL=destination.url)
    try:
        yield Outage(stack, destination)
    finally:
        stack.close()
        destination.close()
    assert "ERROR" not in stack.log()


def check(tab):
    assert_light(tab)
    tab.assert_usable()


def test_destinations_show_calls_gaps_and_counts_that_equal_their_lists(outage, visit):
    tab = visit(outage.stack)
    tab.go("/destinations")
    book = tab.page.get_by_role("region", name="book")
    book.get_by_text("11 calls in the last 24 hours").click()
    expect(book.get_by_role("table")).to_be_visible()
    expect(book).to_contain_text("Unclear 10")
    expect(book.get_by_text("idempotency.holds_for")).to_be_visible()
    check(tab)
    book.get_by_role("link", name="In doubt 10").click()
    expect(tab.state).to_have_text("10 steps")

    tab.step("lost-0").open("Attach verified receipt")
    tab.dialog.get_by_role("link", name="settle them together").click()
    expect(tab.page).to_have_url(f"{tab.base}/reconcile/book")


def test_a_second_pause_and_an_overtaken_resume_are_conflicts(outage, visit):
    stack, tab, path = outage.stack, visit(outage.stack), "/pauses/adapter/plain"
    tab.go("/destinations")
    tab.open("Pause adapter plain")
    tab.field("Reason (optional)").fill("Mine.")
    stack.api("PUT", path, {"reason": "Theirs."}, who="operator")
    tab.press("Pause adapter plain")
    expect(tab.summary).to_contain_text("operator has paused the adapter plain")
    expect(tab.field("Reason (optional)")).to_have_value("Mine.")
    tab.press("Close")
    tab.open("Resume adapter plain")
    stack.api("PUT", path, {"reason": "Newer."}, who="operator")
    tab.poll()
    expect(tab.dialog).to_contain_text("This has changed since you opened it")
    tab.press("Resume adapter plain")
    expect(tab.summary).to_contain_text("Newer.")
    assert stack.get("/definitions")["adapters"][1]["pause"]["reason"] == "Newer."


def test_columns_are_chosen_from_the_file_and_errors_stand_beside_them(outage, visit):
    tab = visit(outage.stack)
    tab.go("/reconcile")
    tab.link("plain").click()
    outage.choose(tab)
    tab.field("Column to test").select_option("Status")
    tab.press("Preview")
    expect(tab.summary).to_be_focused()
    expect(tab.field("Key column")).to_have_accessible_description(re.compile("Choose a column"))
    expect(tab.summary).to_contain_text("Choose at least one value")
    expect(tab.page.locator("img, #hostile")).to_have_count(0)
    check(tab)
    tab.field("Key column").select_option("Remittance")
    tab.field("Reference column").select_option("Transfer id")
    tab.page.get_by_label("booked").check()
    tab.page.get_by_label(STATED).check()
    tab.field("Complete from (UTC)").fill("2020-01-01T00:00")
    expect(tab.page.get_by_label(STATED)).not_to_be_checked()
    tab.page.get_by_label(STATED).check()

    tab.page.reload()
    outage.choose(tab)
    expect(tab.field("Key column")).to_have_value("Remittance")
    expect(tab.page.get_by_label(STATED)).not_to_be_checked()
    tab.page.get_by_label(STATED).check()
    tab.press("Preview")
    settles = tab.field("Time for a row to appear")
    expect(settles).to_have_accessible_description(re.compile("Say how long an effect"))
    tab.page.get_by_label(STATED).uncheck()
    tab.page.get_by_label("It holds values of the step").check()
    tab.field("Value of the step").fill("run.id")
    tab.field("Its column").select_option("Remittance")
    tab.press("Preview")
    expect(tab.page.get_by_label(STATED)).to_have_accessible_description(re.compile("both ends"))
    tab.page.get_by_label("It holds the step").check()
    tab.press("Preview")
    expect(tab.state).to_have_text("This statement changes no step.")
    tab.page.go_back()
    expect(tab.field("Statement file")).to_be_visible()


def test_without_a_stated_interval_nothing_is_absent_and_groups_can_be_paged(outage, visit):
    tab = visit(outage.stack)
    tab.go("/reconcile/book")
    outage.choose(tab)
    tab.press("Preview")
    undecided = tab.page.get_by_role("region", name="Undecided")
    expect(undecided).to_contain_text("Preview the file again, and state its interval.")
    tab.link("List all 7 found").click()
    expect(tab.page.locator(".entries li")).to_have_count(7)
    tab.page.goto(f"{tab.page.url}&limit=4")
    tab.link("Next page").click()
    expect(tab.main).to_contain_text("5 to 7 of 7 entries")


def test_an_outage_is_settled_in_six_key_presses_and_a_file(outage, visit):
    tab, outage.is_down = visit(outage.stack), False
    tab.go("/worklist")
    tab.page.get_by_role("link", name="Destinations").press("Enter")
    tab.link("Reconcile from a statement for book").press("Enter")
    outage.choose(tab)
    expect(tab.main).to_contain_text("A row is an effect if “Status” is booked.")
    tab.page.get_by_label(STATED).press("Space")
    tab.press("Preview")
    expect(tab.main).to_contain_text("7 found, 3 absent, 1 confirmed")
    check(tab)
    tab.press("Apply to 10 steps")
    expect(tab.state).to_be_focused()
    expect(tab.button("Retry 3 absent steps")).to_be_visible()
    address = tab.page.url
    tab.press("Retry 3 absent steps")
    expect(tab.main).to_contain_text("3 resolved")
    assert outage.stack.count("dead=true") == 0
    assert len({row[1] for row in outage.rows}) == len(outage.rows) == 11

    tab.go("/bulk")
    tab.link("Bulk reconcile").click()
    expect(tab.page).to_have_url(address)
    with tab.page.expect_download() as download:
        tab.link("Download the result").click()
    assert download.value.path().read_text().count('"absent","lost-') == 3
