"""Each scenario is completed by keyboard alone, with the screen reader listening."""

import pytest
from playwright.sync_api import expect

from a11y import flows
from app.scenarios.scripts import SCENARIOS

# For each cue of each drill: the links that lead to it, and what must then be announced, once.
HEARD = {
    "lost-response": [((), "The delivery booking was verified as x-82.")],
    "lost-response-keyed": [((), "The card charge was verified as ch-204 by a same-key repeat.")],
    "key-expiring": [((), "The card charge was verified as ch-204 by a same-key repeat.")],
    "late-worker": [((), "The delivery booking was verified as x-82.")],
    "accepted-but-queued": [
        ((), "lt-640 is still open."),
        ((), "The letter was verified as lt-640."),
    ],
    "manual-evidence": [((), "The purchase order was verified as po-410 by a person's receipt.")],
    "wrong-receipt": [((), "The purchase order may or may not exist."), ((), "verified as po-410")],
    "rate-limit": [((), "The delivery booking was verified as x-82.")],
    "rejected-input": [((), "The delivery booking was verified as x-82.")],
    "stale-policy": [((), "The card charge was verified as ch-204.")],
    "failed-computation": [((), "The invoice was made"), ((), "The clock is now at")],
    "expired-proposal": [(("Your requests", "Order the marble basin"), "confirmed the run")],
    "paused-workflow": [(("Definitions",), "The workflow order is running again.")],
    "outage": [((), "Writes to order-stock go on again.")],
    "duplicate-reference": [((), "x-83 was withdrawn, and x-82 was kept.")],
    "compensation-unknown": [((), "The refund was verified as rf-58.")],
    "partial-completion": [
        ((), "day-operator stopped the remaining work."),
        (("Review recovery plan",), "The refund was verified as rf-58."),
        (("See the whole run",), "day-operator marked the run as handled."),
    ],
    "held-resource": [((), "day-operator waived a requirement.")],
    "duplicate-risk-drill": [
        ((), "po-411"),
        ((), "The purchase order should exist once, but exists as"),
        ((), "was made more than once"),
    ],
    "wrong-definition": [((), "The purchase order was verified as po-412")],
    "statement": [
        ((), "4 of 4 accepted"),
        (("w-17",), "The purchase order was verified as po-415."),
    ],
    "waiting": [((), "night-operator sent the signal signed"), ((), "The clock is now at")],
    "rollback": [((), "The refund was verified as rf-58.")],
    "two-operators": [
        ((), "not applied. While you were reading, night-operator asked for a retry.")
    ],
    "lost-console-response": [((), "The reply was lost, but your action had arrived.")],
    "busy-worklist": [
        (("Restock the brass lamp",), "day-operator closed it with accepted uncertainty."),
        ((), "The clock is now at"),
    ],
}


def complete(visit, name):
    scenario = SCENARIOS[name]
    visit.reader.turn_on()
    visit.open(name)
    for cue, (links, announcement) in zip(scenario.drill, HEARD[name], strict=True):
        for link in links:
            visit.follow(visit.control("link", link, "body"))
        focused = flows.follow(visit, cue)
        visit.reader.expect_announced_once(announcement)
        visit.keys.expect_focus(focused, "once the outcome has been announced")
        # A heading that is spoken before the page has caught up would give the old state.
        if focused.get_attribute("id") == "state":
            headings = [said for said in visit.reader.spoken() if said.startswith("heading, ")]
            assert headings[-1] == f"heading, {focused.inner_text().strip()}, level 2"
    run = getattr(scenario.drill[-1], "run", "w-17")
    assert visit.api(f"/runs/{run}")["state"] == "closed"


@pytest.mark.parametrize("name", SCENARIOS)
def test_drill_by_keyboard_and_ear(visit, name):
    complete(visit, name)
    visit.audit("At the end of the drill")
    visit.assert_no_faults()


def predict(visit, name, step, *answers):
    visit.open(name)
    visit.go(f"/practice/w-17/{step}")
    for answer in answers:
        visit.control("radio", answer).check()
    visit.control("button", "Compare with the server").click()


def verdicts(visit):
    return visit.page.locator(".scenario-answer .state")


@pytest.mark.parametrize(
    ("name", "step", "answers"),
    [
        ("compensation-unknown", "pay.withdraw-1", ("Retry", "Nothing: it is not", "Whether a w")),
        ("partial-completion", "deliver", ("Stop", "A different request", "No doubt")),
    ],
)
def test_practice_grades_by_what_is_sent_and_what_stays_unknown(visit, name, step, answers):
    predict(visit, name, step, *answers)
    expect(verdicts(visit)).to_have_text(["Right"] * 2)
    visit.control("button", "Try it").click()
    expect(verdicts(visit)).to_have_text(["Right"] * 4)


def test_practice_verdict_stays_after_a_second_press_and_after_going_back(visit):
    predict(visit, "lost-response-keyed", "pay", "Retry", "The same request", "No doubt")
    expect(verdicts(visit)).to_have_text(["Right", "Possible"])
    # The first press reaches the server, and the browser drops its reply for the second.
    form = visit.page.locator("main form")
    form.evaluate(
        "(form) => fetch(form.getAttribute('action'), "
        "{method: 'POST', body: new URLSearchParams(new FormData(form))})"
    )
    visit.control("button", "Try it").press("Enter")
    after = ["Right", "Right", "Right", "Possible"]
    expect(verdicts(visit)).to_have_text(after)
    visit.page.go_back()
    visit.page.reload()
    expect(verdicts(visit)).to_have_text(after)
    assert len(visit.api("/runs/w-17/steps/pay")["attempts"]) == 2
