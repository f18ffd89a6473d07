"""A batch's page shows its progress, and each count leads to exactly that many runs."""

from playwright.sync_api import expect

from tests.support.destination import created, hang_up, reply


def start(shop, batch, answer, state, who="admin"):
    run = shop.prepare(answer)
    shop.stack.start("opaque", run, {"at": run, "memo": "a van"}, who=who, batch=batch)
    shop.stack.wait_for(f"{run}/book", state=state, next_at=None)
    return run


def test_counts_lead_to_their_runs_and_follow_the_work(shop, tab):
    for reference in ("march-1", "march-2"):
        start(shop, "march", created(reference), "resolved")
    doubted = start(shop, "march", hang_up, "unknown")
    tab.go("/runs")
    tab.link("See the progress of each batch").click()
    expect(tab.main).to_contain_text("2 of 3 runs finished")
    tab.assert_usable()
    tab.link("march").click()
    expect(tab.state).to_have_text("2 of 3 runs finished")
    tab.assert_usable()

    tab.link("Done: 2 runs").click()
    expect(tab.state).to_have_text("2 runs")
    expect(tab.field("Batch")).to_have_value("march")
    expect(tab.field("Outcome")).to_have_value("fulfilled")
    tab.assert_usable()
    tab.field("Started before (UTC)").fill("2001-01-01T00:00")
    tab.press("Apply")
    expect(tab.state).to_have_text("0 runs")

    tab.go("/batches/march")
    tab.link("Show its steps on the worklist").click()
    expect(tab.state).to_have_text("1 step")
    tab.go(f"/runs/{doubted}")
    tab.link("march").click()
    expect(tab.link("In doubt: 1 run")).to_be_visible()
    shop.attach_receipt(doubted)
    tab.hears("3 of 3 runs finished")


def test_an_initiator_follows_only_their_own_part(shop, visit):
    clerk = "clerk:initiator"
    start(shop, "april", reply(422, {"error": "No"}), "rejected", clerk)
    start(shop, "april", created("april-1"), "resolved", clerk)
    start(shop, "april", created("april-2"), "resolved")
    start(shop, "private", created("private-1"), "resolved")
    tab = visit(shop.stack, clerk)
    tab.go("/requests")
    tab.link("april").first.click()
    expect(tab.state).to_have_text("1 of 2 runs finished")
    tab.link("Refused: 1 run").click()
    expect(tab.state).to_have_text("1 request")
    tab.assert_usable()
    assert tab.go("/batches/private").status == 404
