"""Working through the worklist: filters, the keyboard's preview, and bulk actions."""

import re
from contextlib import closing

from playwright.sync_api import expect

from app.api.schemas.filters import StepQuery
from app.engine.commands import bulk
from app.engine.core.engine import Engine
from app.policy.access import Actor
from app.policy.model.enums import Role
from app.storage.store import Store
from tests.e2e.shop import HOSTILE
from tests.support.destination import created, hang_up, reply
from tests.support.keys import key_of


def keyed(shop, memo):
    return shop.stuck("keyed", hang_up, lambda sent: created(sent.path), memo=memo)


def preview_of(tab, run):
    return tab.page.get_by_role("region", name=f"Preview of {run}/book")


def test_every_filter_is_offered_kept_in_the_address_and_reset(shop, tab):
    keyed(shop, "filtered one")
    shop.stuck("opaque", reply(422, {"error": HOSTILE}), state="rejected", memo="filtered two")
    tab.go("/worklist?query=filtered")
    names = tab.page.locator("tbody th bdi")
    expect(names).to_have_count(2)
    offered = tab.page.locator("form.filters [name]").evaluate_all("all => all.map(e => e.name)")
    assert {name.removesuffix("_") for name in offered} == {*StepQuery().fields} - {
        "category",
        "offset",
        "limit",
    }
    strip = tab.page.get_by_role("region", name="Summary")
    expect(strip).to_contain_text(re.compile(r"Need a person\s*2\s"))

    tab.page.get_by_text("Reasons, actors and dispatches").click()
    strip.get_by_role("link", name="<img src=x").click()
    expect(names).to_have_text(["Book filtered two"])
    tab.page.get_by_text("More filters").click()
    tab.field("Reason is").fill("")
    tab.field("Reason family").and_(tab.page.locator("select")).select_option("retry-exhausted")
    tab.field("At or after (UTC)").fill("2020-01-01T00:00")
    tab.field("Order").select_option("most_attempts")
    tab.press("Apply all filters")
    expect(names).to_have_text(["Book filtered one"])
    expect(tab.main).to_contain_text("4 in use")
    tab.link("Reset").click()
    expect(tab.page).to_have_url(re.compile(r"/worklist$"))


def test_r_confirms_then_sends_once_and_anything_else_cancels(shop, tab):
    unsafe = shop.stuck("opaque", memo="by keys")
    first, second = keyed(shop, "by keys"), keyed(shop, "by keys")
    tab.go("/worklist?query=by+keys")
    keys, posts = tab.page.keyboard, []
    tab.page.route("**/actions/retry", lambda route: posts.append(route))
    expect(tab.state).to_have_text("3 steps")

    def select(key, run):
        keys.press(key)
        expect(preview_of(tab, run)).to_be_focused()
        expect(tab.dialog).to_have_count(0)

    select("j", unsafe)
    keys.press("r")
    tab.hears("does not recognise a repeat")
    select("j", first)
    for _ in range(2):
        keys.down("r")  # The second is the key repeating.
        expect(tab.dialog).to_contain_text(f"under key {key_of(f'{first}/book')}")
    keys.up("r")
    keys.press("Escape")
    expect(preview_of(tab, first)).to_be_focused()
    keys.press("r")
    expect(tab.dialog).to_be_visible()
    select("j", second)
    tab.assert_usable()
    assert posts == []

    keys.press("r")
    expect(tab.dialog).to_contain_text(f"under key {key_of(f'{second}/book')}")
    keys.type("rrr")
    expect(tab.dialog).to_contain_text("Sending…")
    tab.page.wait_for_timeout(200)
    [post] = posts
    post.continue_()
    expect(preview_of(tab, second)).to_contain_text("by a same-key repeat")
    expect(preview_of(tab, second)).to_be_focused()
    assert [len(shop.sent(run)) for run in (unsafe, first, second)] == [1, 1, 2]


def test_selection_survives_or_falls_to_the_first_row_and_keys_can_be_off(shop, tab):
    first, second = keyed(shop, "kept"), keyed(shop, "kept")
    tab.go("/worklist?query=kept&dead=true")
    tab.press(f"Preview {second}/book")
    tab.open("Retry with the same key")
    tab.page.reload()
    expect(preview_of(tab, second)).to_contain_text("may or may not exist")
    expect(tab.dialog).to_have_count(0)
    shop.attach_receipt(second)
    tab.poll()
    expect(preview_of(tab, second)).to_contain_text("by a person's receipt")
    tab.press("Update the list")
    expect(preview_of(tab, first)).to_contain_text("may or may not exist")

    tab.press("Turn shortcuts off")
    tab.page.reload()
    expect(tab.button("Retry with the same key")).to_be_visible()
    tab.page.keyboard.type("rr")
    tab.press("Turn shortcuts on")
    tab.field("Run, key or reference").press_sequentially("rr")
    expect(tab.dialog).to_have_count(0)
    assert len(shop.sent(first)) == 1


def test_bulk_retry_is_previewed_and_survives_a_reload_and_a_lost_request(shop, tab):
    unsafe = shop.stuck("opaque", memo="in bulk")
    runs = [keyed(shop, "in bulk") for _ in range(3)]
    tab.go("/worklist?query=in+bulk")
    tab.link("bulk retry").click()
    expect(tab.state).to_have_text("3 of 4 steps can be retried safely.")
    expect(tab.page.get_by_role("region", name="Left out")).to_contain_text(unsafe)
    newcomer = keyed(shop, "in bulk")
    shop.attach_receipt(runs[0])
    tab.page.reload()

    tab.page.route("**/advance", lambda route: route.abort(), times=1)
    tab.press("Retry 3 steps")
    tab.hears("It is safe to press the button again")
    tab.button("Retry 3 steps").dblclick(delay=150)
    tab.hears("2 of 3 accepted, 1 not applied.")
    expect(tab.page.get_by_role("region", name="Not applied", exact=True)).to_contain_text(
        f"{runs[0]}/book"
    )
    expect(tab.main).to_contain_text("2 resolved")
    assert [len(shop.sent(run)) for run in (*runs, unsafe, newcomer)] == [1, 2, 2, 1, 1]
    tab.assert_usable()


def test_bulk_approve_needs_a_reason_and_lists_what_it_leaves_out(shop, tab):
    memo = "to approve"
    held = shop.stuck("guarded", created("approved"), state="policy_blocked", memo=memo)
    others = [shop.stuck("opaque", memo=memo) for _ in range(4)]
    tab.go("/worklist?query=to+approve")
    tab.link("bulk approve").click()
    tab.link("List all 4 steps").click()
    listed = tab.page.get_by_role("region", name=re.compile(r"Left out \(.*4 steps"))
    expect(listed.get_by_role("link")).to_have_text([f"{run}/book" for run in others])
    tab.press("Approve 1 step")
    tab.hears("Give a reason")
    tab.field("Reason").fill("Finance agreed.")
    tab.page.reload()
    expect(tab.field("Reason")).to_have_value("Finance agreed.")
    tab.assert_usable()
    tab.press("Approve 1 step")
    shop.stack.wait_for(f"{held}/book", state="resolved")
    tab.go("/worklist")
    tab.link("Bulk actions").click()
    expect(tab.page.get_by_role("row", name="Bulk approve")).to_contain_text("1 of 1 accepted.")
    tab.assert_usable()


def test_half_done_bulk_action_is_on_the_worklist_and_a_server_runs_a_confirmed_one(shop, tab):
    runs = {name: keyed(shop, name) for name in ("half-done", "unattended")}
    for name, run in runs.items():
        shop.stack.api("POST", f"/bulk-actions?run={run}", {"id": name, "action": "retry"})
    with closing(Store(shop.stack.database)) as store:
        with store.write() as conn:  # As an upgrade leaves it.
            conn.exec_driver_sql(
                "UPDATE bulks SET state = 'interrupted', confirmed_at = previewed_at"
                " WHERE id = 'half-done'"
            )
        bulk.confirm(Engine(store), Actor("admin", Role.ADMIN), "unattended", token=None)
    shop.stack.wait_for(f"{runs['unattended']}/book", state="resolved")
    tab.go("/worklist")
    tab.link("A bulk retry by admin").click()
    tab.press("Cancel the rest")
    tab.hears("0 of 1 accepted, 1 not applied. It was cancelled by admin.")
    expect(tab.state).to_be_focused()
    assert len(shop.sent(runs["half-done"])) == 1
