"""Looking a step up at the destination, and taking back a wrong receipt."""

from playwright.sync_api import expect

from tests.support.destination import created, hang_up
from tests.support.keys import key_of


def test_copied_reference_is_questioned_and_its_receipt_can_be_retracted(shop, tab):
    run = shop.prepare(hang_up)
    shop.destination.on(f"POST /{run}/pay", created(f"{run}-charge"))
    shop.stack.start("linked", run, {"at": run, "memo": "a van"})
    shop.stack.wait_for(f"{run}/book", state="unknown", next_at=None)
    key = key_of(f"{run}/book")
    page = f"https://courier.example/find?q={key}"
    expect(tab.step(run).page.get_by_role("link", name=f"Find key {key}")).to_have_attribute(
        "href", page
    )

    tab.fill_receipt(f"{run}-charge")
    expect(tab.dialog.get_by_role("link")).to_have_attribute("href", page)
    expect(tab.dialog).to_contain_text("Step pay of this run has the same reference.")
    tab.press("Attach receipt")
    shop.stack.wait_for(f"{run}/again", state="resolved")

    tab.step(run).open("Retract a receipt")
    expect(tab.dialog).to_contain_text("Already sent, and not undone by this: again.")
    expect(tab.dialog.get_by_role("radio")).to_be_checked()
    tab.field("Why is it wrong?").fill("That is the charge's reference.")
    tab.press("Retract receipt")
    expect(tab.state).to_contain_text("unknown")
    expect(tab.page.get_by_role("region", name="Receipts")).to_contain_text(
        "Retracted admin found", use_inner_text=True
    )
    assert len(shop.sent(run)) == 1
