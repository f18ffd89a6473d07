"""The banner of an open circuit breaker, and the worklist's one item for a long outage."""

from playwright.sync_api import expect

ITEM = "Outages that need a person"


def needing_a_person(visit):
    return visit.page.locator("dt:text-is('Need a person') + dd")


def test_a_long_outage_is_one_item_and_is_counted_unless_a_filter_leaves_it_out(visit):
    visit.open("outage")
    dead = visit.api("/summary")["total_dead_letters"]
    expect(needing_a_person(visit)).to_have_text(str(dead + 1))
    links = visit.page.get_by_role("region", name=ITEM).get_by_role("link")
    expect(links).to_have_text(["8 steps waiting for order-stock"])
    visit.follow(links)
    expect(
        visit.page.get_by_text("Waits for the destination").locator("visible=true")
    ).to_have_count(8)
    visit.audit("The steps that wait")
    visit.go("/worklist?query=w-12")
    expect(visit.page.locator("#outages")).to_be_visible()
    expect(needing_a_person(visit)).to_have_text("1")
    expect(visit.page.get_by_role("region", name=ITEM)).to_have_count(0)
    visit.assert_no_faults()


def test_the_banner_follows_the_polls_and_only_its_end_is_announced(visit):
    visit.reader.turn_on()
    visit.open("outage")
    visit.go("/runs/w-12/steps/purchase")
    banner = visit.page.get_by_role("region", name="Outages")
    expect(banner).to_contain_text("8 steps wait.")
    visit.reader.spoken()
    visit.reader.mark()
    headers = {"X-CSRF-Token": visit.page.evaluate("document.body.dataset.csrf")}
    run = {"id": "late", "workflow": "restock", "input": {"item": "stool"}}
    url = f"{visit.server}{visit.root}/api/v1/runs"
    started = visit.page.request.post(url, data=run, headers=headers)
    assert started.ok, started.text()
    expect(banner).to_contain_text("9 steps wait.")
    visit.reader.expect_silence()
    visit.behind_the_scenes("/clock", span="next")
    expect(banner).to_be_hidden()
    visit.reader.expect_announced_once("Writes to order-stock go on again.")
