"""A note is added once. The step page shows the latest notes, and links to the others."""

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


def test_note_whose_reply_is_lost_is_added_once_and_later_changes_are_kept(shop, tab):
    run = shop.stuck("opaque")
    note, notes = tab.field("Note for the team"), tab.page.get_by_role("region", name="Notes")

    def add_unanswered(text):
        note.fill(text)
        tab.page.route(f"**/api/v1/runs/{run}/steps/book", lambda route: route.abort())
        tab.page.route("**/notes", lambda route: (route.fetch(), route.abort()), times=1)
        tab.press("Add note")
        expect(tab.summary).to_contain_text("No reply came.")

    tab.step(run)
    add_unanswered("Rang them.")
    tab.press("Add note")
    expect(note).to_be_empty()
    tab.page.unroute_all()
    tab.page.reload()
    expect(notes.locator("dd")).to_have_text(["Rang them."])

    add_unanswered("It is there.")
    note.fill("It is not there.")
    tab.press("Add note")
    expect(tab.summary).to_contain_text("Your changes were not sent")
    tab.page.unroute_all()
    tab.poll()
    expect(notes).to_contain_text("The earlier version of your note was added.")
    expect(tab.summary).to_have_count(0)
    expect(note).to_have_value("It is not there.")
    expect(notes.locator("dd")).to_have_text(["Rang them.", "It is there."])
