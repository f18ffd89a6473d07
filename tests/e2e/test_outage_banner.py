"""An open page learns of an outage by polling, and only an operator can ask for a trial."""

from playwright.sync_api import expect

from tests.support.definitions import KEYED, one_step
from tests.support.destination import named_by_key, reply


def test_the_banner_comes_and_goes_without_a_reload(stack, destination, visit):
    destination.on("POST /book", reply(503))
    stack.define(one_step(**KEYED)).serve()
    operator, viewer = visit(stack, "operator"), visit(stack, "viewer")
    for tab in (operator, viewer):
        tab.go("/definitions")
        expect(tab.page.locator("#outages")).to_be_hidden()
    for number in range(8):
        stack.start("w", f"r{number}")
    expect(operator.page.locator("#status")).to_have_text(
        "The destination of book is not answering."
    )
    expect(viewer.page.locator("#outages")).to_contain_text("is not answering")
    expect(viewer.page.locator("#outages button")).to_have_count(0)

    operator.press("Try now for book")
    expect(operator.page.locator("#status")).to_have_text("A trial was requested.")
    destination.on("POST /book", named_by_key)
    assert stack.api("POST", "/breakers/book/trials").status == 200
    expect(viewer.page.locator("#outages")).to_be_hidden()
