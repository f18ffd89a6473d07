"""The suite can fail. Each test breaks the page as it is served, and runs the ordinary check."""

import pytest

from a11y import flows
from app.scenarios.scripts import SCENARIOS


def test_removed_label_is_reported(visit):
    visit.open("rate-limit")
    visit.sabotage(
        "**/operator/runs/w-17/steps/deliver", '<label for="note">Note for the team</label>', ""
    )
    visit.go("/runs/w-17/steps/deliver")  # Playwright does not intercept the end of a redirect.
    visit.audit("Step")
    with pytest.raises(AssertionError, match=r'axe, light: label \(.*<textarea id="note"'):
        visit.assert_no_faults()


def test_focus_that_is_not_restored_after_an_action_is_reported(visit):
    visit.sabotage("**/js/commands.js", 'if (outcome.takesFocus) await focus("state");', "")
    visit.open("accepted-but-queued")
    visit.keys.patience = 2_000
    with pytest.raises(AssertionError, match="Focus is in the wrong place after check"):
        flows.follow(visit, SCENARIOS["accepted-but-queued"].drill[0])


def test_focus_that_is_not_restored_after_a_dialog_is_reported(visit):
    dropping = "dialogClosed() { document.activeElement.blur();"
    visit.sabotage("**/js/forms.js", "dialogClosed() {", dropping)
    visit.open("lost-response-keyed")
    opener = visit.control("button", "Retry")
    flows.open_dialog(visit, opener)
    visit.keys.patience = 2_000
    with pytest.raises(AssertionError, match="Focus is in the wrong place after a dialog"):
        flows.escape_dialog(visit, opener)


def test_announced_attempts_are_reported(visit):
    showing = 'patch(this, "step", step);'
    chatter = "if (this.step) announce(`Attempt ${step.attempts.length}.`);"
    visit.sabotage("**/js/pages/step.js", showing, chatter + showing)
    visit.reader.turn_on()
    visit.open("accepted-but-queued")
    with pytest.raises(AssertionError, match=r"should have said nothing.*polite: .*Attempt \d"):
        flows.sit_through_attempts(visit, "/runs/w-17/steps/post", 3)


def test_hidden_focus_ring_is_reported(visit):
    visit.sabotage("**/scenarios.css", ".synthetic {", "* { outline: 0 !important } .synthetic {")
    visit.open()
    with pytest.raises(AssertionError, match="Focus has no ring"):
        visit.keys.reach(visit.control("link", "A lost reply"))


def test_faint_text_in_a_dialog_is_reported_although_axe_cannot_tell(visit):
    visit.sabotage("**/scenarios.css", ".synthetic {", "#dialog-will { color: #999 } .synthetic {")
    visit.open("lost-response-keyed")
    flows.open_dialog(visit, visit.control("button", "Retry"))
    visit.audit("Dialog")
    with pytest.raises(AssertionError, match=r"axe, light: contrast below 4\.5:1: <p"):
        visit.assert_no_faults()


def test_each_layout_check_reports_its_own_fault(visit):
    rules = """
        .lede { width: 30rem }
        .subtitle { font-size: 15px }
        h1 { height: 70px }
        .button { border: 0 !important }
        @media (prefers-color-scheme: dark) { .hint { color: #444 !important } }
    """
    visit.sabotage("**/scenarios.css", ".synthetic {", rules + ".synthetic {")
    visit.open("rate-limit")
    visit.audit("Step")
    found = "\n".join(visit.audits[0]["faults"])
    for fault in (
        "320 px: the page scrolls sideways",
        '200% text: did not double: <span class="subtitle"',
        "200% text: does not fit its box: <h1",
        "forced colours: has only its fill: <button",
        "axe, dark: color-contrast",
    ):
        assert fault in found
    assert "axe, light" not in found
