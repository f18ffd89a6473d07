"""Steps of each adapter type in a browser, and Reveal once their fields are marked sensitive."""

import threading
from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect
from werkzeug.serving import make_server

from app.policy.model.enums import Role
from app.web.app import create_app
from app.web.sign_in import single_use_link
from tests.e2e.tab import Tab
from tests.support.browser import chromium
from tests.support.mail import MailServer
from tests.support.sensitive import Planted, definitions

PLANTED = Planted(4)
REQUESTS = {"mail": "Subject: For", "program": "Standard input:", "job": "EXTERNAL"}


@pytest.fixture
def tab(bench, destination):
    """The run is played first: no event loop can start beside the browser's."""
    with closing(MailServer()) as mail:
        bench.define(definitions([], mail.port))
        PLANTED.play(bench, destination, mail)
    server, faults = make_server("127.0.0.1", 0, create_app(bench.engine), threaded=True), []
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with chromium() as browser:
        yield Tab(browser.new_page(), f"http://127.0.0.1:{server.server_port}", faults)
    server.shutdown()
    server.server_close()
    assert faults == []


def sign_in(bench, tab, role):
    assert tab.page.request.get(single_use_link(bench.engine, tab.base, role.value, role)).ok


def test_pages_of_every_adapter_are_usable_and_a_value_is_revealed_by_keyboard(bench, tab):
    page = tab.page
    sign_in(bench, tab, Role.ADMIN)
    for name, words in REQUESTS.items():
        tab.step("r", name)
        page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        expect(tab.main).to_contain_text(words)
        found = Axe().run(page, options={"resultTypes": ["violations"]})
        assert found.violations_count == 0, found.generate_report()

    bench.define(definitions())
    tab.step("r", "derived")
    assert not PLANTED.found_in(page.content())
    tab.button("Reveal input.tail").focus()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(tab.button("Hide input.card.number")).to_be_focused()
    expect(page.get_by_role("region", name="Sensitive values")).to_contain_text(PLANTED.number)
    expect(tab.main).to_contain_text("admin revealed input.card.number of step derived.")
    tab.hears("That has been recorded.")
    kept = page.evaluate("JSON.stringify([spoken, { ...sessionStorage }, { ...localStorage }])")
    assert not PLANTED.found_in(kept)
    tab.assert_usable()
    page.keyboard.press("Space")
    expect(tab.button("Reveal input.card.number")).to_be_focused()
    assert not PLANTED.found_in(page.content())

    sign_in(bench, tab, Role.OPERATOR)
    tab.step("r", "derived")
    expect(tab.main).to_contain_text("An admin can reveal one")
    expect(tab.button("Reveal input.tail")).to_have_count(0)
    tab.open("Review input")
    expect(tab.field("Pin")).to_have_value("[sensitive]")
    tab.field("Pin").fill("97531")
    tab.press("Close")
    expect(page.locator(".draft")).to_contain_text("Pin: (to be entered again)")
    assert "97531" not in page.evaluate("JSON.stringify({ ...sessionStorage })")
    tab.open("Review input")
    tab.field("Pin").fill("2468")
    tab.field("Pin").press("Enter")
    expect(tab.notice).to_contain_text("revised the input")
    for field, value in (("input.pin", 2468), ("input.card.number", PLANTED.number)):
        asked = {"field": field, "step": "derived"}
        assert bench.api("POST", "/runs/r/reveals", asked).json["value"] == value
