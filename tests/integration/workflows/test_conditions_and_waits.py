"""`when`, `delay` and `wait_for`."""

import pytest

from app.storage.runtime import queue
from tests.support.calls import available, epoch
from tests.support.definitions import lookup
from tests.support.destination import created
from tests.support.flows import APPROVAL, PAY, REFUSED, RESERVE, flow, signal, states
from tests.support.keeping import DAY, kept, purge

pytestmark = pytest.mark.both_databases
WRAP = {"when": "{{ input.gift }}", "adapter": "deliver"}
APPROVED_PAY = {
    "approval": APPROVAL,
    "pay": {**PAY, "input": {"by": "{{ steps.approval.result.by }}"}},
}


def nobody_is_needed(bench):
    return not any(row["category"] for row in bench.get("/steps")["items"])


@pytest.mark.parametrize(("gift", "ending"), [(True, "verified_success"), (False, "not_needed")])
def test_a_condition_decides_whether_a_step_is_sent(bench, destination, ledger, gift, ending):
    bench.define(flow({"wrap": WRAP, "pay": PAY})).start("w", input={"gift": gift})
    bench.work()
    assert states(bench) == {"wrap": ending, "pay": "verified_success"}
    assert len(destination.got("POST /deliver")) == gift
    assert (bench.run()["fulfilled"], bench.run()["plain"]["heading"]) == (True, "Done")


@pytest.mark.parametrize("given", [{}, {"gift": "false"}, {"gift": 0}])
def test_a_condition_that_cannot_be_evaluated_asks_a_person(bench, destination, ledger, given):
    bench.define(flow({"wrap": WRAP, "pay": PAY})).start("w", input=given)
    bench.work(60)
    step = bench.step("r/wrap")
    assert step["dead"]
    assert "when:" in step["claim"]
    assert not destination.received
    bench.act("waive", "r/wrap", proceed=True, reason="No gift.")
    bench.work()
    assert states(bench)["pay"] == "verified_success"


def test_a_field_can_be_corrected_only_until_a_condition_has_read_it(bench, destination):
    destination.on("POST /hold", REFUSED, created())
    destination.on("POST /pay", REFUSED)
    destination.on("POST /deliver", created())
    revisable = {"revisable": ["gift"]}
    steps = {"hold": {"adapter": "hold", **revisable}, "wrap": WRAP, "pay": {**PAY, **revisable}}
    bench.define(flow(steps)).start("w", input={"gift": False})
    bench.work()
    bench.act("revise", "r/hold", input={"gift": True})
    bench.work()
    assert states(bench)["wrap"] == "verified_success"
    assert "revise" not in available(bench.step("r/pay"))


def test_a_delay_counts_from_when_the_needs_are_met(bench, destination, ledger):
    steps = {"approval": APPROVAL, "mail": {"delay": "3d", "adapter": "notify"}}
    bench.define(flow(steps)).start("w", who="initiator")
    bench.work(DAY)
    signal(bench)
    due_at = bench.time + 3 * DAY
    bench.work(3 * DAY - 1)
    run = bench.run(who="initiator")
    assert (run["plain"]["heading"], run["moving"]) == ("Waiting", True)
    assert "is scheduled for" in run["plain"]["text"]
    assert [(wait["kind"], epoch(wait["until"])) for wait in run["waits"]] == [("delay", due_at)]
    assert nobody_is_needed(bench)
    assert not destination.received
    bench.work(1)
    assert bench.run()["fulfilled"]


@pytest.mark.parametrize("step", [{"delay": "7d", "adapter": "notify"}, APPROVAL])
def test_a_run_is_moving_from_the_end_of_a_wait_until_a_timer_records_it(bench, ledger, step):
    bench.define(flow({"waits": step})).start("w")
    bench.time += 7 * DAY
    assert (states(bench), bench.run()["moving"]) == ({"waits": "pending"}, True)
    bench.work()
    assert not bench.run()["moving"]


@pytest.mark.parametrize("step", [{"delay": "3d", "adapter": "notify"}, APPROVAL])
@pytest.mark.parametrize("how", ["stop", "deadline"])
def test_a_stop_or_a_deadline_ends_a_wait(bench, destination, step, how):
    bench.define(flow({"waits": step}, {"deadline": "1d"})).start("w")
    bench.act("stop", "r") if how == "stop" else bench.work(DAY)
    assert (states(bench), bench.run()["state"]) == ({"waits": "skipped"}, "closed")
    bench.work(9 * DAY)
    assert not destination.received


def test_a_change_of_definitions_does_not_review_waiting_runs(bench):
    steps = {"mail": {"delay": "3d", "adapter": "notify"}}
    bench.define(flow(steps)).start_many("w", 5)
    bench.api("PUT", "/adapters/notify/pause", {"reason": "Checking."})
    bench.define(flow(steps, notify={"consequence": "low"}))
    with bench.engine.read_only() as uow:
        assert queue.next_review(uow.conn) == bench.time + 3 * DAY
        assert queue.heads(uow.conn) == {}


def test_a_signal_gives_the_step_its_result(bench, destination, ledger):
    bench.define(flow(APPROVED_PAY)).start("w", who="initiator")
    bench.work(DAY)
    run = bench.run(who="initiator")
    assert run["plain"]["text"].startswith("Waiting for the signal “approved”, until ")
    assert [(wait["signal"], wait["may_signal"]) for wait in run["waits"]] == [("approved", False)]
    assert nobody_is_needed(bench)
    assert signal(bench, who="operator", data={"by": "finance"}).status == 200
    bench.work()
    assert destination.got("POST /pay")[0].json == {"by": "finance"}
    assert bench.run()["fulfilled"]


def test_an_early_signal_is_kept_and_a_repeat_changes_nothing(bench, destination, ledger):
    bench.define(flow({"first": {"delay": "1h", "adapter": "hold"}, **APPROVED_PAY})).start("w")
    assert signal(bench, data={"by": "finance"}).status == 200
    revision = bench.run()["revision"]
    assert signal(bench, data={"by": "finance"}).status == 200
    assert signal(bench, id="s-2", data={"by": "sales"}).json["code"] == "already_signalled"
    assert (bench.run()["revision"], states(bench)["approval"]) == (revision, "pending")
    bench.work(3600)
    assert destination.got("POST /pay")[0].json == {"by": "finance"}
    assert signal(bench, data={"by": "finance"}).status == 200


def test_a_timeout_is_a_rejection_and_a_late_signal_is_refused(bench, destination):
    bench.define(flow(APPROVED_PAY)).start("w")
    bench.time += 7 * DAY  # No timer has run.
    assert signal(bench).json["code"] == "signal_too_late"
    step = bench.step("r/approval")
    assert (step["state"], step["dead"], step["error"]) == ("rejected", True, "signal_timed_out")
    assert available(step) == {"waive", "stop"}
    assert not destination.received


def test_an_unknown_signal_names_the_known_ones(bench):
    bench.define(flow(APPROVED_PAY)).start("w")
    answer = signal(bench, "aproved")
    assert answer.status == 404
    assert "`aproved`" in answer.json["detail"]
    assert "approved" in answer.json["detail"]


@pytest.mark.parametrize(
    ("step", "who", "status"),
    [
        (APPROVAL, "initiator", 403),
        (APPROVAL, "viewer", 403),
        ({**APPROVAL, "from": "initiator"}, "initiator", 200),
        ({"wait_for": {"signal": "approved", "from": "initiator"}}, "initiator", 200),
        ({**APPROVAL, "from": "initiator"}, "other:initiator", 404),
    ],
)
def test_who_may_send_a_signal(bench, step, who, status):
    bench.define(flow({"approval": step})).start("w", who="initiator")
    assert signal(bench, who=who).status == status


def test_signal_data_is_masked_and_purged(bench, destination, ledger):
    workflow = {"input": {"properties": {"iban": {}}}, "sensitive": ["iban"]}
    bench.define(kept(flow(APPROVED_PAY, workflow))).start("w", input={"iban": "NL00"})
    assert "very-private" not in signal(bench, data={"by": "very-private"}).text
    bench.work()
    assert destination.got("POST /pay")[0].json == {"by": "very-private"}
    for path in ("/runs/r", "/runs/r/steps/approval", "/runs/r/steps/pay"):
        assert "very-private" not in bench.api("GET", path).text
    bench.wait(31 * DAY)
    purge(bench)
    assert b"very-private" not in bench.stored()


def restored(bench, keeper, steps, given=None, workflow=None):
    """Back up a new run, send it a signal that takes it to its end, and restore it."""
    lookups = {name: {"lookup": lookup(name)} for name in ("pay", "hold", "deliver")}
    bench.define(flow({"approval": APPROVAL, **steps}, workflow, **lookups)).start("w", input=given)
    keeper.back_up()
    signal(bench, data={"gift": True, "lines": [{"sku": "a"}, {"sku": "b"}]})
    bench.work(1)
    keeper.restore()
    keeper.resume()


def test_after_a_restore_a_timeout_asks_a_person(bench, keeper, ledger):
    restored(bench, keeper, {"pay": PAY}, workflow={"on_rejected": "withdraw"})
    bench.work(8 * DAY)
    step = bench.step("r/approval")
    assert (step["state"], step["dead"]) == ("policy_blocked", True)
    assert "the signal may have arrived" in step["outlook"]
    assert not bench.run()["stopped"]
    assert signal(bench).status == 200
    bench.work(300)
    assert bench.run()["fulfilled"]
    assert len(ledger.effects) == 1


def test_after_a_restore_a_false_condition_on_a_signal_asks_a_person(bench, keeper, ledger):
    wrap = {**WRAP, "when": "{{ steps.approval.result.gift == false }}"}
    restored(bench, keeper, {"wrap": wrap})
    signal(bench, data={"gift": True})
    bench.work(300)
    assert (states(bench)["wrap"], bench.step("r/wrap")["dead"]) == ("policy_blocked", True)
    bench.act("approve", "r/wrap", reason="The same signal.")
    assert states(bench)["wrap"] == "not_needed"


def test_after_a_restore_an_effect_is_found_although_the_condition_is_now_false(
    bench, keeper, ledger
):
    restored(bench, keeper, {"wrap": {**WRAP, "when": "{{ steps.approval.result.gift }}"}})
    signal(bench, data={"gift": False})
    bench.work(300)
    assert states(bench)["wrap"] == "verified_success"


def test_after_a_restore_a_false_condition_on_the_input_needs_nobody(bench, keeper, ledger):
    bench.define(flow({"approval": APPROVAL, "wrap": WRAP})).start("w", input={"gift": False})
    keeper.back_up()
    bench.wait(1)
    keeper.restore()
    keeper.resume()
    assert nobody_is_needed(bench)
    signal(bench)
    assert bench.run()["fulfilled"]


def test_after_a_restore_a_list_from_a_signal_asks_a_person(bench, keeper, ledger):
    reserve = {**RESERVE, "for_each": "{{ steps.approval.result.lines }}"}
    restored(bench, keeper, {"reserve": reserve})
    signal(bench, data={"lines": [{"sku": "a"}, {"sku": "b"}, {"sku": "c"}]})
    bench.work(300)
    assert (states(bench)["reserve"], bench.step("r/reserve")["dead"]) == ("unknown", True)
    bench.act("approve", "r/reserve", reason="One line more.")
    bench.work(300)
    assert [*states(bench).values()] == ["verified_success"] * 3 + ["unknown"]
    assert len(ledger.effects) == 2
