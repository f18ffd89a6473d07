"""Every page, dialog and form of every scenario passes the audit."""

import pytest
from playwright.sync_api import expect

from a11y import flows
from app.scenarios.scenario import Seat
from app.scenarios.scripts import SCENARIOS

OPENERS = 'main button[aria-haspopup="dialog"]'


def audit_page(visit, view):
    """Audit the page with its disclosures open, since axe skips collapsed content."""
    visit.page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    visit.audit(view)


def audit_dialog(visit, opener):
    """Audit a form with its errors showing, which covers everything in the fresh form too."""
    flows.open_dialog(visit, opener)
    dialog = visit.page.locator(flows.DIALOG)
    view = f"Dialog: {dialog.get_by_role('heading').first.inner_text()}"
    if dialog.locator("label").filter(has_not_text="(optional)").count():
        if dialog.get_by_role("radio").count() > 1:
            visit.keys.choose(dialog.get_by_role("radio").first)  # It may bring more fields.
        flows.fail_to_submit(visit, flows.DIALOG)
        view += ", with errors"
    visit.audit(view)
    flows.escape_dialog(visit, opener)


def audit_with_its_forms(visit, view, done):
    audit_page(visit, view)
    for opener in visit.page.locator(OPENERS).all():
        if (label := opener.text_content()) not in done:
            done.add(label)
            audit_dialog(visit, opener)
    links = visit.page.locator('main a[href*="/review/"], main a[href$="/recovery"]')
    for path in links.evaluate_all("(links) => links.map((link) => link.pathname)"):
        if path in done:
            continue
        done.add(path)
        visit.go(path.removeprefix(visit.root))
        if path.endswith("/recovery"):
            audit_with_its_forms(visit, "Recovery plan", done)
        else:
            flows.fail_to_submit(visit, "main form")
            visit.audit(f"Review: {visit.page.title().split(': ')[1]}, with errors")


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario_and_its_dialogs_and_forms(visit, name):
    scenario, done = SCENARIOS[name], set()
    visit.open(name)
    visit.photograph()
    audit_with_its_forms(visit, "Where it opens", done)
    for seat in Seat:
        home = scenario.home(seat)
        if home != scenario.first_page:
            visit.root = f"{visit.root.rpartition('/')[0]}/{seat}"
            visit.go(home)
            audit_with_its_forms(visit, f"The {seat}'s view", done)
    visit.assert_no_faults()


@pytest.mark.parametrize(
    ("view", "path"),
    [
        ("Activity", "/runs?limit=10"),
        ("Requests", "/requests"),
        ("An empty worklist", "/worklist?query=no-such"),
        ("A run with withdrawals", "/runs/w-17"),
        ("What the destination really holds", "/truth"),
        ("A page that is not there", "/runs/no-such"),
    ],
)
def test_other_page(visit, view, path):
    visit.open("compensation-unknown")
    visit.go(path)
    audit_with_its_forms(visit, view, set())
    visit.assert_no_faults()


def test_index(visit):
    visit.open()
    visit.photograph()
    visit.audit("The index")
    visit.page.goto(f"{visit.server}/scenarios/lost-response/0/operator/worklist")
    expect(visit.control("link", "Open a fresh copy")).to_be_visible()
    visit.audit("The index, when a copy is gone")
    visit.assert_no_faults()


def test_definitions_and_pausing(visit):
    visit.open("paused-workflow")
    visit.go("/definitions")
    audit_page(visit, "Definitions")
    for name in ("Resume workflow order", "Pause workflow restock"):
        audit_dialog(visit, visit.control("button", name))
    visit.assert_no_faults()
