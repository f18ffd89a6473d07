"""The address decides what a list and its form show, and each count leads to that many rows."""

import re

from playwright.sync_api import expect

from tests.support.destination import created, reply

PHONE = {"viewport": {"width": 375, "height": 667}}


def start_held(shop, prefix, numbers):
    runs = [{"id": f"{prefix}-{n}", "workflow": "guarded", "input": {"memo": n}} for n in numbers]
    assert shop.stack.api("POST", "/run-batches", {"runs": runs}).status == 201


def test_each_count_lists_its_number(shop, tab):
    for error in ("No", "No, never"):
        shop.stuck("opaque", reply(422, {"error": error}), state="rejected", memo="counted")
    shop.stuck("opaque", created("counted-1"), state="resolved", memo="counted")
    waived = shop.stuck("opaque", reply(422, {"error": "No"}), state="rejected", memo="counted")
    shop.stack.act("waive", f"{waived}/book", reason="Not needed.", proceed=False)
    tab.go("/worklist?query=counted")
    expect(tab.state).to_have_text("4 steps")
    counted = tab.page.locator(
        ".causes .what a, .categories li:first-of-type a, .breakdown table:nth-of-type(-n+2) a"
    ).evaluate_all("all => all.map(a => [a.href, (a.closest('tr') ?? a).textContent])")
    counts = [int(re.search(r"\d+", text)[0]) for _, text in counted]
    assert counts == [2, 2, 2, 1, 1, 1, 1]
    for (address, _), count in zip(counted, counts, strict=True):
        tab.page.goto(address)
        expect(tab.state).to_have_text(re.compile(f"^{count} steps?$"))


def test_a_row_that_is_pushed_to_the_next_page_has_not_left_the_list(shop, tab):
    start_held(shop, "pushed", (1, 2))
    activity, newest = tab.another(), "/worklist?query=pushed&dead=true&sort=newest"
    tab.go(f"{newest}&limit=2")
    activity.go("/runs?workflow=guarded&state=open&limit=2")
    for each in (tab, activity):
        expect(each.link("Book 1")).to_be_visible()
    start_held(shop, "pushed", (3, 4, 5))
    shop.stack.act("stop", "pushed-2/book")
    for each, gone in ((tab, "Resolved"), (activity, "Left this list")):
        each.poll()
        rows = each.page.get_by_role("row")
        expect(rows.filter(has_text="pushed-1")).to_contain_text("Moved to another page")
        expect(rows.filter(has_text="pushed-2")).to_contain_text(gone)


def test_a_search_by_run_id_says_so_and_offers_to_look_everywhere(shop, tab):
    start_held(shop, "named", (1,))
    tab.go("/worklist?query=named-1")
    expect(tab.page.get_by_text("was read as a run id")).to_be_visible()
    tab.link("Search everywhere").click()
    expect(tab.state).to_have_text("1 step")
    expect(tab.link("Search everywhere")).to_have_count(0)
    with tab.page.expect_navigation():
        tab.page.evaluate("document.querySelector('form.filters').requestSubmit()")
    expect(tab.page).to_have_url(f"{tab.base}/worklist?contains=named-1")


def test_back_restores_the_form_the_selection_and_the_scroll_position(shop, tab):
    start_held(shop, "back", range(20))
    tab.go("/worklist?query=back-")
    tab.press("Preview back-15/book")
    expect(tab.page.locator("#preview")).to_contain_text("blocked from being sent")
    tab.field("Run, key or reference").fill("back-3")
    tab.page.evaluate("scrollTo(0, 900), document.querySelector('form.filters').requestSubmit()")
    expect(tab.state).to_have_text("1 step")
    expect(tab.page).to_have_url(f"{tab.base}/worklist?query=back-3")
    tab.page.go_back()
    expect(tab.field("Run, key or reference")).to_have_value("back-")
    expect(tab.page.get_by_role("region", name="Preview of back-15/book")).to_be_attached()
    for _ in range(100):
        if (top := tab.page.evaluate("scrollY")) == 900:
            break
        tab.page.wait_for_timeout(100)
    assert top == 900


def test_the_form_shows_and_keeps_values_that_it_would_not_offer(tab):
    address = "/worklist?workflow=gone&state=unknown&state=rejected"
    tab.go(address)
    tab.page.get_by_text("More filters").click()
    expect(tab.field("State").locator(":checked")).to_have_text("Outcome unknown or Rejected")
    with tab.page.expect_navigation():
        tab.press("Apply all filters")
    expect(tab.page).to_have_url(tab.base + address)


def test_times_have_controls_that_name_their_zone_and_errors_stand_beside_them(tab):
    tab.go("/worklist?dead_since=yesterday&stuck_before=2030-01-31T14:05%2B01:00")
    since = tab.field("At or after (UTC)")
    expect(since).to_have_accessible_description(re.compile("“yesterday”, which is not a time"))
    expect(tab.field("Stuck before (UTC)")).to_have_value("2030-01-31T13:05")
    expect(since).to_have_attribute("type", "datetime-local")
    tab.assert_usable()
    since.fill("2100-01-01T09:20")
    tab.press("Apply all filters")
    expect(tab.state).to_have_text("0 steps")


def test_runs_are_found_by_id_and_by_the_last_hour_and_names_in_any_case(shop, visit):
    run, tab = shop.stuck("opaque"), visit(shop.stack, "Casey:admin")
    tab.go("/runs")
    tab.field("Run id").fill(run)
    tab.press("Apply")
    expect(tab.state).to_have_text("1 run")
    tab.link("Last hour").click()
    expect(tab.field("Started at or after (UTC)")).not_to_be_empty()
    expect(tab.state).to_have_text("1 run")
    tab.assert_usable()
    for name, found in (("cASEY", "^[1-9]"), ("case", "^0 records")):
        tab.go(f"/audit?name={name}&since=1h")
        expect(tab.state).to_have_text(re.compile(found))


def test_a_phone_shows_a_cause_and_the_first_row_and_keeps_the_links_in_a_menu(shop, visit):
    for _ in range(2):
        shop.stuck("opaque", memo="on a phone")
    declined = reply(422, {"error": "Card declined"})
    shop.stuck("opaque", declined, state="rejected", memo="on a phone")
    tab = visit(shop.stack, **PHONE)
    tab.go("/worklist?query=on+a+phone")
    expect(tab.link("2 bookings were left in doubt")).to_be_in_viewport(ratio=1)
    expect(tab.link("Book on a phone").first).to_be_in_viewport(ratio=1)
    row = tab.page.get_by_role("row").filter(has_text="Card declined")
    expect(row).to_contain_text(re.compile("For (under a|1) minute"))
    tab.press("Show all 2 causes")
    expect(tab.link("1 booking was rejected")).to_be_focused()
    audit = tab.page.get_by_role("link", name="Audit")
    expect(audit).to_be_hidden()
    tab.press("Menu")
    expect(audit).to_be_visible()
    tab.assert_usable()
