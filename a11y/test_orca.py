"""The real Orca screen reader listens to Chromium, on a desktop of their own."""

import re

import pytest

from a11y import desktop, flows, orca, report
from a11y.test_drills import HEARD
from a11y.visit import Visit
from app.scenarios.scripts import SCENARIOS

pytestmark = [
    pytest.mark.skipif(
        bool(desktop.missing_programs()), reason=f"Not installed: {desktop.missing_programs()}"
    ),
    pytest.mark.xdist_group("orca"),
]
# These cover a plain button, a dialog, a review page, a conflict and a form with errors.
ALWAYS = (
    "lost-response",
    "lost-response-keyed",
    "held-resource",
    "two-operators",
    "rejected-input",
)


def pytest_generate_tests(metafunc):
    if "drill" in metafunc.fixturenames:
        is_all = metafunc.config.getoption("--every-drill", default=False)
        metafunc.parametrize("drill", SCENARIOS if is_all else ALWAYS)


@pytest.fixture(scope="module")
def screen():
    with desktop.desktop() as opened, orca.window(opened) as page:
        yield opened, page


@pytest.fixture
def visit(screen, server, request):
    opened, page = screen
    made = Visit(page, server)
    made.reader = orca.Orca(page, opened)
    made.keys = orca.DesktopKeyboard(page, made.reader)
    yield made
    request.node.user_properties.append((report.PROPERTY, made.record()))
    page.evaluate("sessionStorage.clear()")
    assert made.script_errors == []


def test_drill_is_spoken(visit, drill):
    visit.open(drill)
    for cue, (links, announcement) in zip(SCENARIOS[drill].drill, HEARD[drill], strict=True):
        for link in links:
            visit.follow(visit.control("link", link, "body"))
        focused = flows.follow(visit, cue)
        visit.reader.expect_announced_once(announcement)
        visit.keys.expect_focus(focused, "once the outcome has been announced")
        if focused.get_attribute("id") == "state":
            expect_state_first(visit)


def expect_state_first(visit):
    """After an action Orca says the new state, then the outcome, and names no control."""
    spoken = " | ".join(visit.reader.spoken())
    before_outcome = spoken.partition("polite: ")[0]
    assert f"{visit.state().inner_text().strip()} heading level 2" in before_outcome
    assert before_outcome.count("heading level") == 1
    assert "push button" not in spoken


def test_dialog_is_spoken_when_it_opens_and_its_button_when_it_closes(visit):
    visit.open("lost-response-keyed")
    flows.advance(visit, 60)
    opener = visit.control("button", "Retry")
    flows.open_dialog(visit, opener)
    visit.keys.press("Tab")
    flows.escape_dialog(visit, opener)
    assert "The clock is now at" not in " ".join(visit.reader.spoken())


def read_section(visit, heading, lines):
    """Go to a section by Orca's key for the next heading, and read on with the Down arrow."""
    for _ in range(visit.page.get_by_role("heading", level=2).count()):
        if f"{heading} heading" in (said := visit.reader.command("2")):
            return " ".join([said, *(visit.reader.command("Down") for _ in range(lines))])
    raise AssertionError(f"Orca does not reach {heading}.")


def test_step_is_read_with_its_words_apart_and_without_noise(visit):
    visit.open("lost-response-keyed")
    assert re.search(r"oak desk\b.*\bStep pay of run w-17", visit.reader.command("1"))
    requests = read_section(visit, "Requests", 2)
    assert requests.count("09:00:01") == 1
    timeline = read_section(visit, "Timeline", 4)
    assert "order-desk started the run." in timeline
    assert not re.search("tree level|clickable", requests + timeline)
