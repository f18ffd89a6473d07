"""The pages of a workflow with a list, parallel steps, a signal and an id of its own."""

from playwright.sync_api import expect

from tests.support.destination import created
from tests.support.flows import PAY, REFUSED, RESERVE, flow, lines
from tests.support.stack import until

STEPS = {
    "ok": {"wait_for": {"signal": "approved", "from": "initiator"}},
    "reserve": RESERVE,
    "wrap": {"needs": ["ok"], "when": "{{ false }}", "adapter": "deliver"},
    "pay": {**PAY, "needs": ["reserve", "wrap"]},
}


def test_an_order_is_started_signalled_and_followed(stack, destination, visit):
    def hold(request):
        return REFUSED if request.json["sku"] == "sku-28" else created(request.json["sku"])

    destination.on("POST /hold", hold)
    stack.environment["URL"] = destination.url
    stack.define(flow(STEPS, {"id": "order-{{ input.lines | length }}"})).serve()
    own = visit(stack, "initiator")
    own.go("/start/w")
    own.field("Input").fill(str(lines(30)).replace("'", '"'))
    own.press("Submit the request")
    expect(own.state).to_contain_text("Waiting")
    assert own.page.url.endswith("/requests/order-30")
    expect(own.main.get_by_text("There is nothing that you need to do.")).to_be_hidden()

    tab = visit(stack)
    tab.step("order-30", "ok")
    expect(tab.main.get_by_text("This step calls nothing.")).to_be_visible()
    expect(tab.main.get_by_text("Key", exact=True)).to_have_count(0)

    own.main.get_by_text("Send the signal “approved”").click()
    own.field("Data (optional)").fill('{"limit": 12345678901234567890')
    own.press("Send the signal")
    expect(own.main.get_by_text("This is not JSON.")).to_be_focused()
    own.assert_usable()
    own.page.reload()
    own.field("Data (optional)").press("End")
    own.page.keyboard.type("}")
    own.press("Send the signal")
    expect(own.notice).to_contain_text("The signal “approved” was received.")
    assert stack.step("order-30/ok")["result"] == {"limit": 12345678901234567890}

    until(lambda: stack.count("ending=verified_success") == 30)
    tab.go("/runs/order-30")
    expect(tab.main.get_by_role("img")).to_contain_text("1 of 30: Rejected")
    expect(tab.main.get_by_role("heading", level=4)).to_contain_text(["reserve.28"])
    expect(tab.link("reserve.27")).to_be_hidden()
    tab.main.get_by_text("Show 29 other items").click()
    tab.link("Next").click()
    expect(tab.link("reserve.30")).to_be_visible()
    tab.main.get_by_text("in words").click()
    expect(tab.main.get_by_text("Step pay comes after reserve and wrap.")).to_be_visible()
    tab.assert_usable()
