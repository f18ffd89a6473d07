"""The report tells the truth about failures, and is itself accessible."""

from playwright.sync_api import expect

from a11y import audit, report
from app.scenarios.scripts import SCENARIOS

SPOKEN = "polite: <img src=x> was verified."


def test_report(visit, tmp_path):
    visit.open("rate-limit")
    visit.photograph()
    counts = {"axe, light": 1, "axe, dark": 0}
    axe = {"version": "0", "rules": 2, "passed": 1, "undecided": []}
    found = {"view": "Step", "axe": axe, "counts": counts, "faults": ["axe, light: label"]}
    record = {**visit.record(), "audits": [found], "transcript": [SPOKEN]}
    test = "a11y/test_x.py::test_something[rate-limit]"
    page = visit.page
    page.goto(report.write(tmp_path / "report", {test: record}, {test: "It broke."}).as_uri())

    chapter = page.locator("#rate-limit")
    for text in ("1 failed", "It broke.", "1 violations light", "axe, light: label", SPOKEN):
        expect(chapter).to_contain_text(text)
    expect(chapter.get_by_role("img")).to_have_js_property("naturalWidth", 1280)
    expect(page.get_by_role("listitem").filter(has_text="Not run")).to_have_count(len(SCENARIOS))
    assert audit.run(page)["faults"] == []
