"""The step page shows the latest notes, and links to the others."""

from playwright.sync_api import expect

from app.api.projections.timeline_page import NOTES


def test_earlier_notes_are_a_link_away(shop, tab):
    run = shop.stuck("opaque")
    for number in range(NOTES + 1):
        note = {"text": f"Note {number}."}
        assert shop.stack.api("POST", f"/runs/{run}/steps/book/notes", note).status == 201
    tab.step(run).field("Note for the team").fill("The last word.")
    tab.press("Add note")
    notes = tab.page.get_by_role("region", name="Notes")
    expect(notes).to_contain_text("Left out here: 2 notes.")
    expect(notes.locator("dd")).to_have_count(NOTES)

    notes.get_by_role("link", name="Earlier notes").click()
    expect(notes.locator("dd")).to_have_text(["Note 0.", "Note 1."])
    notes.get_by_role("link", name="Latest notes").click()
    expect(notes.locator("dd").last).to_have_text("The last word.")
