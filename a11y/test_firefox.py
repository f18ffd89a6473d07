"""The console's main flows work by keyboard in Firefox."""

import pytest

from a11y import firefox
from tests.support.stack import until

pytestmark = [
    pytest.mark.skipif(not firefox.PROGRAM, reason="Firefox is not installed."),
    pytest.mark.xdist_group("firefox"),
]
SUBMIT = "main form button:not([type])"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with firefox.firefox(tmp_path_factory.mktemp("firefox")) as started:
        yield started


@pytest.fixture
def tab(browser, server):
    earlier = len(browser.script_errors(server))
    yield browser
    browser.evaluate("sessionStorage.clear()")
    assert browser.script_errors(server)[earlier:] == []


def expect_outcome(tab, state, announcement):
    tab.expect_focus("#state", state)
    tab.expect_text("#status", announcement)


def test_retry_is_confirmed_in_a_dialog_that_gives_the_focus_back(tab, server):
    tab.go(f"{server}/scenarios/lost-response-keyed")
    tab.activate("button", "Retry with the same key")
    tab.expect_focus("dialog:modal")
    tab.press("Escape")
    until(lambda: not tab.text("dialog form"), "the dialog to close")
    tab.expect_focus("button", "Retry with the same key")
    tab.press("Enter")
    tab.expect_focus("dialog:modal")
    tab.activate(SUBMIT)
    expect_outcome(tab, "Verified by a safe repeat", "verified as ch-204")


def test_rejected_input_is_corrected_and_its_draft_survives_a_reload(tab, server):
    tab.go(f"{server}/scenarios/rejected-input")
    tab.activate("button", "Review input")
    tab.expect_focus("dialog:modal")
    tab.fill("Address", "12 Mill Lane")
    tab.go(tab.evaluate("location.origin + location.pathname"))
    tab.expect_text("dialog:modal .changes", "12 Mill Lane")
    tab.activate(SUBMIT)
    expect_outcome(tab, "Verified", "verified as x-82")


def test_requirement_is_waived_on_a_review_page_after_an_error(tab, server):
    tab.go(f"{server}/scenarios/held-resource")
    tab.activate("a", "Waive this requirement")
    tab.expect_text("main form", "Why waive it?")
    tab.activate(SUBMIT)
    tab.expect_focus("#error-summary")
    tab.reach("input[type=radio]")
    tab.press("Space")
    tab.fill("Why waive it?", "The hold expires by itself.")
    tab.activate(SUBMIT)
    expect_outcome(tab, "Waived", "waived a requirement")


def test_main_pages_show_their_data(tab, server):
    tab.go(f"{server}/scenarios/rejected-input")
    root = server + tab.evaluate("document.body.dataset.root")
    for path, text in {
        "/worklist": "Deliver the oak desk",
        "/runs": "Deliver the oak desk",
        "/runs/w-17": "The stock hold was verified",
        "/requests/w-17": "address",
        "/definitions": "Pause",
    }.items():
        tab.go(root + path)
        tab.expect_text("main", text)


def test_script_error_is_noticed(browser, server):
    browser.go(f"{server}/scenarios/lost-response")
    browser.evaluate("document.getElementById('main').remove()")
    browser.evaluate("""document.head.append(Object.assign(document.createElement("script"), {
        type: "module", src: document.querySelector("script[data-focus]").dataset.focus + "?again",
    }))""")
    until(lambda: browser.script_errors(server), "the error of a script that needs the page")
