"""The person who asked: their own requests, in plain words, and nothing else."""

import re

from playwright.sync_api import expect

from tests.e2e.shop import REFUSED
from tests.support.destination import created, hang_up


def fill_in(tab, at, account="9007199254740993"):
    tab.go("/")
    tab.link("Start: proposed").click()
    tab.field("At").fill(at)
    tab.field("Memo").fill("a van")
    tab.field("Account").fill(account)


def own_runs(shop, name):
    return shop.stack.get(f"/runs?initiator={name}")["items"]


def test_from_proposal_through_a_correction_and_a_doubt_to_the_outcome(shop, visit):
    at, tab = shop.prepare(REFUSED, hang_up), visit(shop.stack, "buyer:initiator")
    fill_in(tab, at, account="0")
    tab.press("Submit the request")
    expect(tab.summary).to_contain_text("Account must be 1 or more.")
    tab.field("Account").fill("9007199254740993")
    tab.field("Amount (optional)").fill("19.90")
    tab.field("large").check()
    tab.press("Submit the request")
    expect(tab.state).to_contain_text("Waiting for confirmation")
    assert shop.sent(at) == []

    tab.open("Confirm this request")
    tab.press("Confirm and start")
    expect(tab.state).to_contain_text("Needs a correction")
    assert b'"account":9007199254740993' in shop.sent(at)[0].body
    assert shop.sent(at)[0].json["amount"] == 19.9
    assert shop.sent(at)[0].json["parcel"] == {"size": "large"}

    tab.link("Your requests").click()
    tab.link("The booking was refused.").click()
    tab.field("Memo").fill("a lorry")
    tab.press("Send with this correction")
    expect(tab.state).to_contain_text("Needs review")
    expect(tab.page.locator("h1")).to_contain_text("Book a lorry")
    expect(tab.page.get_by_text("Please do not submit this again")).to_be_visible()
    assert not re.search(r"(?i)fail|\blease|\bkey\b|connection|attempt", tab.main.inner_text())
    tab.press("Refresh")
    tab.hears("The page is up to date.")
    assert len(shop.sent(at)) == 2

    shop.attach_receipt(own_runs(shop, "buyer")[0]["id"])
    expect(tab.state).to_contain_text("Done")
    expect(tab.main).to_contain_text("Booked")
    tab.hears("Done. Everything that was asked for went through.")


def test_starting_warns_of_an_open_run_with_the_same_input(shop, visit):
    at, tab = shop.prepare(created()), visit(shop.stack, "eager:initiator")
    for _ in range(2):
        fill_in(tab, at)
        tab.press("Submit the request")
        expect(tab.page.locator("#state, #alike")).to_be_focused()
    [first] = own_runs(shop, "eager")
    expect(tab.link(first["id"])).to_be_visible()
    tab.press("Start a second one")
    expect(tab.state).to_contain_text("Waiting for confirmation")
    assert len(own_runs(shop, "eager")) == 2

    tab.open("Stop remaining work")
    tab.press("Stop remaining work")
    expect(tab.main).to_contain_text("The booking was never sent.")


def test_lost_reply_to_a_start_makes_one_run(shop, visit):
    tab = visit(shop.stack, "unlucky:initiator")
    fill_in(tab, shop.prepare())
    tab.page.route("**/api/v1/runs", lambda route: (route.fetch(), route.abort()))
    tab.page.route("**/api/v1/runs/*", lambda route: route.abort())
    tab.press("Submit the request")
    expect(tab.summary).to_contain_text("not known whether this was started")
    tab.page.unroute_all()
    tab.page.reload()
    expect(tab.state).to_contain_text("Waiting for confirmation")
    assert len(own_runs(shop, "unlucky")) == 1


def test_workflow_without_a_schema_takes_json(shop, visit):
    at, tab = shop.prepare(created()), visit(shop.stack, "typist:initiator")
    tab.go("/start/opaque")
    tab.field("Input").fill('{"at": ')
    tab.press("Submit the request")
    expect(tab.summary).to_contain_text("This is not JSON.")
    tab.field("Input").fill(f'{{"at": "{at}", "memo": 12345678901234567890123}}')
    tab.field("Yes, label it as a test").check()
    tab.press("Submit the request")
    expect(tab.state).to_have_text("Done Test")
    assert shop.sent(at)[0].json["memo"] == 12345678901234567890123


def test_others_runs_and_the_operators_pages_are_closed(shop, visit):
    own = shop.stuck("opaque", who="owner:initiator", memo="mine")
    foreign = shop.stuck("opaque", memo="a secret")
    tab = visit(shop.stack, "owner:initiator")
    for path in (f"/requests/{foreign}", f"/runs/{foreign}", "/requests/never-made"):
        assert tab.go(path).status == 404
        expect(tab.main).to_contain_text("There is nothing here")
        assert "a secret" not in tab.page.content()
    step = f"/runs/{own}/steps/book"
    operators = ("/worklist", "/runs", "/definitions", f"/runs/{own}/recovery")
    for path in (*operators, step, f"{step}/review/waive"):
        assert tab.go(path).status == 403
        expect(tab.link("Go to your requests")).to_be_visible()
    assert tab.page.request.get(f"{tab.base}/api/v1{step}").status == 403
    assert tab.page.request.get(f"{tab.base}/api/v1/runs/{foreign}").status == 404

    tab.go("/")
    expect(tab.page.locator("h3 bdi")).to_have_text(["Book mine"])
    tab.go(f"/runs/{own}")
    expect(tab.page).to_have_url(f"{tab.base}/requests/{own}")
