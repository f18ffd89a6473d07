"""Focus waits for the page to show an action's outcome, whatever a poll does meanwhile."""

from a11y import flows
from app.scenarios.scripts import SCENARIOS
from tests.support.stack import until

_NOTE_HEADINGS = """() => {
  window.focusedStates = [];
  document.getElementById("state").onfocus = ({ target }) => focusedStates.push(target.innerText);
}"""


def test_poll_that_straddles_an_action_does_not_focus_the_old_state(visit):
    stop, withdraw, _ = SCENARIOS["partial-completion"].drill
    page, held = visit.page, []
    visit.open("partial-completion")
    flows.take(visit, stop)
    visit.follow(visit.control("link", "Review recovery plan"))
    flows.fill_in(visit, withdraw, flows.begin(visit, withdraw))
    page.evaluate(_NOTE_HEADINGS)

    # The poll reads the run before the action and the step after it, so it removes the button
    # while the heading still gives the old state.
    page.route("**/api/v1/runs/w-17/steps/pay", lambda route: held.append(route), times=1)
    until(lambda: page.wait_for_timeout(1) or held, "a poll")
    flows.submit(visit, flows.DIALOG)
    page.locator(flows.DIALOG).wait_for(state="detached")
    held[0].continue_()

    visit.keys.expect_focus(visit.state(), "after the withdrawal")
    assert page.evaluate("focusedStates") == ["Closed, not completed"]
