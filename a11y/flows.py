"""Operates dialogs, forms and drills by keyboard, and checks the focus after every action."""

import re

from playwright.sync_api import expect

from app.scenarios.drills import Advance, Reconcile, Resume, Signal, TryNow
from app.scenarios.toolbar import SPANS

DIALOG = "dialog[open]"
_OFFERS = {
    "check": ("button", "Check destination"),
    "retry": ("button", re.compile("^(Retry|Recompute)")),
    "revise": ("button", "Review input"),
    "approve": ("button", "Approve"),
    "adopt": ("button", "Adopt current definitions"),
    "attach_receipt": ("button", "Attach verified receipt"),
    "retract": ("button", "Retract a receipt"),
    "withdraw": ("button", "Request withdrawal"),
    "stop": ("button", "Stop remaining work"),
    "confirm": ("button", "Confirm"),
    "mark_handled": ("button", "Mark as handled"),
    "risk_duplicate": ("link", "Authorize duplicate-risk attempt"),
    "accept_uncertainty": ("link", "Close with accepted uncertainty"),
    "waive": ("link", "Waive this requirement"),
}
_AT_ONCE = ("check", "mark_handled")
_BOXES = {"reference": "Reference", "source": "Source", "reason": re.compile("^(Reason|Why)")}


def open_dialog(visit, opener):
    visit.keys.reach(opener)
    visit.reader.mark()
    visit.keys.press("Enter")
    dialog = visit.page.locator(DIALOG)
    visit.keys.expect_focus(dialog, "in a dialog that has opened")
    name = dialog.get_by_role("heading").first.inner_text()
    visit.reader.expect_dialog(name, dialog.locator("#dialog-will p").all_inner_texts())


def escape_dialog(visit, opener):
    visit.reader.mark()
    visit.keys.press("Escape")
    # The page has now handled the close.
    expect(visit.page.locator("dialog form")).to_have_count(0)
    visit.keys.expect_focus(opener, "after a dialog has closed")
    visit.reader.expect_button(opener.text_content().strip())


def submit(visit, form):
    visit.keys.reach(visit.page.locator(f"{form} button:not([type])").first)
    visit.reader.mark()
    visit.keys.press("Enter")


def fail_to_submit(visit, form):
    """Sends the form as it is. The summary takes focus, and its first entry leads to a field."""
    submit(visit, form)
    summary = visit.control("group", "There is a problem", "main")
    visit.keys.expect_focus(summary, "after an error")
    entry = summary.get_by_role("link").first
    visit.reader.expect_problem(entry.inner_text())
    field = entry.get_attribute("href")
    visit.keys.activate(entry)
    visit.keys.expect_focus(
        visit.page.locator(f"{field}:not(fieldset), {field} input").first, "after an error's link"
    )


def fill_in(visit, act, form):
    keys, fields = visit.keys, dict(act.fields)
    if "finding" in fields:
        keys.choose(visit.control("radio", "It exists", form))
    if "proceed" in fields:
        answer = "They proceed" if fields["proceed"] else "They are stopped"
        keys.choose(visit.control("radio", answer, form))
    if act.action == "withdraw":
        keys.choose(visit.control("radio", fields.pop("reference"), form))
    for name, value in fields.get("input", {}).items():
        keys.fill(visit.control("textbox", name.capitalize(), form), value)
    for name in [name for name in _BOXES if name in fields]:
        keys.fill(visit.control("textbox", _BOXES[name], form), fields[name])
    if "finding" in fields:
        keys.activate(visit.control("button", "Use the current time", form))
        expect(visit.control("textbox", "When you saw it", form)).to_have_value(re.compile("^2030"))


def begin(visit, act):
    """Opens the action's dialog or review page, and returns the selector of its form."""
    role, name = _OFFERS[act.action]
    if role == "link":
        visit.follow(visit.control(role, name))
        return "main form"
    open_dialog(visit, visit.control(role, name))
    return DIALOG


def take(visit, act):
    if act.action in _AT_ONCE:
        visit.keys.reach(visit.control(*_OFFERS[act.action]))
        visit.reader.mark()
        visit.keys.press("Enter")
    else:
        form = begin(visit, act)
        if act.fields:
            fail_to_submit(visit, form)
            fill_in(visit, act, form)
        submit(visit, form)
    visit.keys.expect_focus(visit.state(), f"after {act.action}")


def advance(visit, seconds):
    [label] = [label for label, span in SPANS.values() if span == seconds]
    choice = visit.control("combobox", "How far", "#scenario")
    visit.keys.reach(choice)
    visit.keys.press("Home")
    for _ in range([label for label, _ in SPANS.values()].index(label)):
        visit.keys.press("ArrowDown")
    button = visit.control("button", "Advance the clock", "#scenario")
    visit.keys.reach(button)
    visit.reader.mark()
    visit.keys.press("Enter")
    visit.reader.expect("The clock is now at")
    return button


def resume(visit, workflow):
    open_dialog(visit, visit.control("button", f"Resume workflow {workflow}"))
    submit(visit, DIALOG)
    heading = visit.control("heading", re.compile(f"^{workflow}$"))
    visit.keys.expect_focus(heading, "after resuming")
    return heading


def try_now(visit, adapter):
    """The trial succeeds, so the banner goes, and the focus with it."""
    visit.keys.reach(visit.control("button", f"Try now for {adapter}"))
    visit.reader.mark()
    visit.keys.press("Enter")
    return visit.state()


def reconcile(visit):
    with visit.page.expect_download() as download:
        visit.keys.activate(visit.control("link", "Download the supplier", "#scenario"))
    visit.follow(visit.control("link", "settle them together"))
    file = visit.page.get_by_label("Statement file")
    visit.keys.reach(file)
    file.set_input_files(download.value.path())
    visit.keys.choose(visit.control("checkbox", "This file lists every effect"))
    visit.follow(visit.control("button", "Preview"))
    visit.keys.reach(visit.control("button", "Apply to"))
    visit.reader.mark()
    visit.keys.press("Enter")
    return visit.state()


def let_colleague_act(visit):
    button = visit.control("button", "Another operator acts", "#scenario")
    visit.keys.reach(button)
    visit.reader.mark()
    visit.keys.press("Enter")
    return button


def follow(visit, cue):
    """Returns what should still have focus once the outcome has been announced."""
    if isinstance(cue, Advance):
        return advance(visit, cue.seconds)
    if isinstance(cue, Resume):
        return resume(visit, cue.workflow)
    if isinstance(cue, TryNow):
        return try_now(visit, cue.adapter)
    if isinstance(cue, Reconcile):
        return reconcile(visit)
    if isinstance(cue, Signal):
        return let_colleague_act(visit)
    take(visit, cue)
    return visit.state()


def sit_through_attempts(visit, path, attempts):
    """Let the worker retry several times, polling after each. No attempt may be announced."""

    def made():
        return len(visit.api(path)["attempts"])

    before, goal = visit.api(path), made() + attempts
    visit.reader.spoken()
    visit.reader.mark()
    while made() < goal:
        visit.behind_the_scenes("/clock", span="next")
        visit.poll()
    after = visit.api(path)
    assert (after["state"], after["revision"]) == (before["state"], before["revision"])
    if visit.page.url.endswith(path):
        # The page did learn of them all.
        expect(visit.page.locator(f"#event-{after['timeline'][-1]['id']}")).to_be_attached()
    visit.reader.expect_silence()
