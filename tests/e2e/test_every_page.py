"""What holds everywhere: text stays text, digits stay digits, and pages are light and usable."""

import json

import pytest
from playwright.sync_api import expect

from tests.e2e.shop import HOSTILE
from tests.support.destination import created, reply
from tests.support.keys import key_of

ACCOUNT = 9007199254740993
# Each page, and whether it shows the input.
PAGES = {
    "/worklist?query={run}": False,
    "/runs?initiator=author": True,
    "/runs/{run}": True,
    "/runs/{run}/recovery": False,
    "/runs/{run}/steps/book": True,
    "/runs/{run}/steps/book/review/waive": False,
    "/requests": False,
    "/requests/{run}": True,
}


@pytest.fixture(scope="module")
def hostile_run(shop):
    """Hostile text in its input, a result, a rejection and a note."""
    refusal = reply(422, {"error": HOSTILE})
    run = shop.stuck(
        "order", refusal, state="rejected", who="author:admin", memo=HOSTILE, account=ACCOUNT
    )
    assert shop.stack.api("POST", f"/runs/{run}/steps/book/notes", {"text": HOSTILE}).status == 201
    return run


def assert_inert(tab):
    expect(tab.main).to_contain_text("<b id=hostile>{{ 7*7 }}</b>")
    expect(tab.page.locator("img, #hostile")).to_have_count(0)
    shown = tab.main.inner_text()
    assert "\x1b" not in shown
    assert "\u202e" not in shown


def assert_light(tab):
    sizes = tab.page.evaluate(
        """performance.getEntriesByType("resource")
            .filter((each) => each.name.includes("/static/")).map((each) => each.encodedBodySize)"""
    )
    print(f"{tab.page.url}: {sum(sizes):,} bytes in {len(sizes)} files")
    assert 20_000 < sum(sizes) < 100_000


@pytest.mark.parametrize("path", PAGES)
def test_case_12_page_with_hostile_text(shop, visit, hostile_run, path):
    tab = visit(shop.stack, "author:admin")
    tab.go(path.format(run=hostile_run))
    expect(tab.page.locator(".state").first).to_be_visible()
    tab.page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert_inert(tab)
    if PAGES[path]:
        expect(tab.main).to_contain_text(str(ACCOUNT))
    assert tab.page.locator(".primary:visible").count() <= 1
    assert_light(tab)
    tab.assert_usable()


@pytest.mark.parametrize("path", ["/definitions", "/start/proposed", "/nowhere"])
def test_page_without_a_run(tab, path):
    tab.go(path)
    expect(tab.page.locator(".definition, .field, h1 ~ p > a").first).to_be_visible()
    tab.page.keyboard.press("Tab")
    tab.page.keyboard.press("Enter")
    expect(tab.main).to_be_focused()
    assert_light(tab)
    tab.assert_usable()


def test_case_12_hostile_text_in_a_receipt_a_note_and_a_search(shop, tab):
    run = shop.stuck("opaque")
    tab.step(run).field("Note for the team").fill(HOSTILE)
    tab.press("Add note")
    expect(tab.page.get_by_role("region", name="Notes")).to_contain_text("\\u001b[31m =1+1")
    expect(tab.field("Note for the team")).to_be_empty()
    tab.fill_receipt(HOSTILE, HOSTILE)
    reference = tab.field("Reference").input_value()
    tab.field("Source of the evidence").fill("")
    tab.press("Attach receipt")
    expect(tab.summary).to_be_focused()
    tab.assert_usable()
    tab.field("Source of the evidence").fill(HOSTILE)
    tab.press("Attach receipt")
    expect(tab.state).to_contain_text("Verified by a person")
    assert_inert(tab)
    tab.open("Request withdrawal")
    assert_inert(tab)

    tab.go("/worklist")
    tab.field("Run, key or reference").fill(reference)
    tab.press("Apply")
    expect(tab.state).to_have_text("1 step")
    expect(tab.field("Run, key or reference")).to_have_value(reference)
    expect(tab.page.locator("img, #hostile")).to_have_count(0)


def test_case_11_revising_one_field_keeps_every_digit_of_the_others(shop, tab):
    refusal = reply(422, {"error": "no"})
    run = shop.prepare(refusal, refusal, created())
    given = f'{{"at": "{run}", "memo": {json.dumps(HOSTILE)}, "account": {ACCOUNT}, "sum": 19.90}}'
    body = f'{{"id": "{run}", "workflow": "opaque", "input": {given}}}'
    assert shop.stack.api("POST", "/runs", body.encode()).status == 201
    tab.step(run).open("Review input")
    expect(tab.field("Account")).to_have_value(str(ACCOUNT))
    tab.field("Account").fill(str(ACCOUNT + 2))
    tab.press("Send with this input")
    expect(tab.notice).to_contain_text("revised the input")
    shop.stack.wait_for(f"{run}/book", key=key_of(f"{run}/book", 2), state="rejected")
    assert shop.sent(run)[1].json == {
        "at": run,
        "memo": HOSTILE,
        "account": ACCOUNT + 2,
        "sum": 19.9,
    }

    tab.step(run).open("Review input")
    tab.field("Memo").fill("plain")
    tab.press("Send with this input")
    expect(tab.state).to_contain_text("Verified")
    assert shop.sent(run)[2].json == {
        "at": run,
        "memo": "plain",
        "account": ACCOUNT + 2,
        "sum": 19.9,
    }
