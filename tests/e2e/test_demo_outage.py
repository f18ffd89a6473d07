"""The demo's outage is settled from the worklist, by keyboard alone."""

import json
import os

from playwright.sync_api import expect

from app.demo import orders
from tests.e2e.test_every_page import assert_light
from tests.integration.cli.test_demo import Demo
from tests.support.counts import api_of, assert_counts_equal_lists
from tests.support.stack import until

STEPS = int(os.environ.get("OUTAGE_STEPS", "30"))


def test_the_worklist_reaches_zero_in_six_presses_and_a_file(tmp_path, visit):
    demo = Demo(tmp_path)
    try:
        demo.begin("--port", "0", "--outage", str(STEPS))
        until(lambda: demo.held("batch-5", "booking"), "the courier to come back", seconds=300)
        demo.wait_for_the_courier_to_settle()
        assert assert_counts_equal_lists(api_of(demo)) == {"reconcile"}
        statement = tmp_path / "statement.csv"
        statement.write_text(demo.page("/courier/statement.csv"))

        tab = visit(demo, who=None)
        tab.page.goto(demo.printed["Sign in (works once)"])
        settle(tab, statement)
        made = json.loads(demo.page("/ledger.json"))["orders"]
        assert [*map(len, made.values())] == [1] * (STEPS + 5)

        for name in orders.STORIES:
            demo.start("order", name, orders._order(name).input, batch="stories")
        until(lambda: is_at_rest(demo), "the usual orders to come to rest")
        assert assert_counts_equal_lists(api_of(demo)) >= {"approve", "reconcile"}
    finally:
        demo.close()


def is_at_rest(demo):
    return not any(step["next_at"] for step in demo.get("/steps?batch=stories")["items"])


def settle(tab, statement):
    def reach(control):
        expect(control).to_be_visible()
        for _ in range(60):
            if control.evaluate("each => each === document.activeElement"):
                return
            tab.page.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {control}.")

    def press(control, key="Enter"):
        reach(control)
        tab.page.keyboard.press(key)

    causes = tab.page.get_by_role("region", name="Causes")
    expect(causes).to_contain_text(f"{STEPS:,} delivery bookings were left in doubt")
    expect(causes).to_contain_text("The destination answered again at")
    assert_light(tab)
    press(tab.link("Reconcile from a statement"))
    reach(tab.field("Statement file"))
    with tab.page.expect_file_chooser() as chooser:
        tab.page.keyboard.press("Space")
    chooser.value.set_files(statement)
    press(tab.page.get_by_label("This file lists every effect"), "Space")
    press(tab.button("Preview"))
    press(tab.button(f"Apply to {STEPS:,} steps"))
    press(tab.page.get_by_role("button", name="absent steps"))
    expect(tab.main).to_contain_text("accepted. Of those accepted")
    expect(tab.main).to_contain_text(" 0 under way, 0 waiting for a person", timeout=120_000)
    press(tab.link("Back to the worklist"))
    expect(tab.page.get_by_role("heading", name="Nothing needs a decision")).to_be_visible()
