"""Case 19: what a restored store may send, judged against the destination's ledger."""

import json

import pytest

from app.engine.commands import controls
from app.engine.maintenance.restore import declare
from tests.simulation import losses
from tests.support.calls import action, available, epoch
from tests.support.definitions import KEYED, adapter, document, lookup, one_step, order, progress
from tests.support.destination import created, reply
from tests.support.keeping import FIXED, HOUR, NAMES, Ledger
from tests.support.keys import key_of


def lose_an_hour(keeper, work=True):
    keeper.back_up()
    keeper.bench.work(HOUR) if work else keeper.bench.wait(HOUR)
    return keeper.restore()


def traceable_order(workflow=None):
    made = json.loads(order(workflow, **{name: {"lookup": lookup(name)} for name in NAMES[:6]}))
    del made["workflows"]["w"]["steps"]["deliver"]["revisable"]
    return json.dumps(made)


@pytest.mark.both_databases
def test_case_19_what_was_sent_is_found_and_what_was_not_is_sent_once(bench, keeper, ledger):
    bench.define(traceable_order()).start("w", "sent")
    bench.start("w", "half")
    keeper.back_up()
    began = bench.time
    bench.record(bench.send(bench.claim()))
    bench.act("stop", "half")
    bench.start("w", "newer")
    bench.work(HOUR)
    before = ledger.counts

    done = keeper.restore()
    assert (done.since, done.until, done.steps_in_doubt) == (began, began + HOUR, 8)
    step = bench.step("sent/deliver")
    assert (step["state"], step["reason"]) == ("unknown", "lost_interval")
    assert "has no record from 17:46:40 UTC to 18:46:40 UTC" in step["claim"]
    assert f"under key {key_of('sent/deliver')}" in json.dumps(step["timeline"])
    for run in ("newer", "never"):
        assert bench.start("w", run)["plain"]["warning"]
    bench.work(HOUR)
    assert ledger.counts == before
    assert [bench.run(run)["state"] for run in ("sent", "newer")] == ["closed", "closed"]
    assert bench.step("never/hold")["reason"] == "restored"

    keeper.resume()
    bench.start("w", "later")
    assert bench.step("later/hold")["state"] == "ready"
    bench.work(HOUR)
    assert bench.get("/runs?state=closed")["total"] == 5
    assert len(ledger.effects) == 25
    kinds = [each["kind"] for each in bench.get("/audit")["items"]]
    assert kinds[:2] == ["restore_lifted", "restored"]


def test_case_19_absence_counts_from_the_latest_possible_send(bench, keeper, ledger):
    bench.define(one_step(FIXED, lookup=lookup())).start("w")
    lose_an_hour(keeper, work=False)
    keeper.resume()
    bench.work(10 + 60 - 1)
    assert (bench.step("r/book")["state"], ledger.effects) == ("unknown", [])
    bench.work(2)
    assert ledger.effects == [key_of("r/book")]


@pytest.mark.parametrize(("holds_for", "sends"), [("2h", 2), ("1h", 1)])
def test_case_19_a_keys_life_counts_from_the_backup(bench, keeper, destination, holds_for, sends):
    ledger = Ledger(destination, "book", keyed=["book"])
    bench.define(one_step(FIXED, idempotency={"holds_for": holds_for})).start("w")
    since = lose_an_hour(keeper).since
    ends_at = epoch(bench.step("r/book")["evidence"]["intent"]["key_ends_at"])
    assert ends_at == since + int(holds_for[0]) * HOUR
    bench.work(60)
    assert len(destination.got("POST /book")) == 1
    keeper.resume()
    bench.work(60)
    assert (len(destination.got("POST /book")), len(ledger.effects)) == (sends, 1)
    assert bench.step("r/book")["ending"] == ("idempotent_retry" if sends == 2 else None)


def test_case_19_a_write_in_flight_at_the_backup_is_one_doubt(bench, keeper, destination):
    ledger = Ledger(destination, "book", keyed=["book"])
    bench.define(one_step(FIXED, **KEYED)).start("w")
    claims = bench.claim()
    keeper.back_up()
    bench.record(bench.send(claims))
    keeper.restore()
    assert bench.step("r/book")["state"] == "unknown"
    keeper.resume()
    bench.work(60)
    assert (bench.step("r/book")["ending"], len(ledger.effects)) == ("idempotent_retry", 1)


def test_case_19_without_a_key_or_a_lookup_a_person_decides(bench, keeper, ledger):
    bench.define(one_step(FIXED)).start("w")
    lose_an_hour(keeper, work=False)
    keeper.resume()
    bench.work(5)
    assert bench.step("r/book")["category"] == "no_evidence_path"
    assert (
        bench.try_to("attach_receipt", "r/book", **bench.receipt("r/book", "absent")).status == 422
    )
    bench.work(HOUR)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", "absent"))
    bench.act("retry", "r/book")
    bench.work()
    assert ledger.effects == [key_of("r/book")]


def test_case_19_input_revised_since_is_not_sent_again_under_its_old_key(bench, keeper, ledger):
    bench.define(one_step(lookup=lookup(), **KEYED)).start("w", input={"amount": 1})
    keeper.back_up()
    bench.act("revise", "r/book", input={"amount": 2})
    bench.work(HOUR)
    keeper.restore()
    keeper.resume()
    bench.work(HOUR)
    step = bench.step("r/book")
    assert (step["category"], ledger.effects) == ("no_evidence_path", [key_of("r/book", 2)])
    assert action(step, "retry")["reason"] == "may_have_other_key"
    assert "risk_duplicate" in available(step)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", reference="e-0"))
    assert bench.run()["state"] == "closed"


def test_case_19_an_adapter_that_has_changed_since_cannot_show_absence(bench, keeper, ledger):
    bench.define(one_step(FIXED, lookup=lookup())).start("w")
    lose_an_hour(keeper, work=False)
    bench.define(one_step(FIXED, lookup=lookup("pay"), http={"url": "{{ env('URL') }}/pay"}))
    keeper.resume()
    bench.work(HOUR)
    assert action(bench.step("r/book"), "retry")["reason"] == "changed_since_backup"
    assert ledger.effects == []


def test_case_19_what_a_person_could_have_got_past_is_in_doubt(bench, keeper, destination):
    rules = {"large": {"adapter": "book", "when": "{{ input.n == 1 }}", "then": "approval"}}
    destination.on("POST /book", reply(422, {"error": "No."}))
    bench.define(one_step(FIXED, policy=rules, lookup=lookup()))
    bench.start("w", "blocked", {"n": 1})
    bench.start("w", "rejected", {"n": 2})
    bench.work()
    controls.pause(bench.engine, "adapter", "book", "admin")
    for run in ("paused", "stopped"):
        bench.start("w", run, {"n": 2})
    bench.act("stop", "stopped")
    assert lose_an_hour(keeper).steps_in_doubt == 3
    assert bench.step("stopped/book")["ending"] == "skipped"
    ledger = Ledger(destination, "book")
    keeper.resume()
    bench.work(HOUR)
    states = [bench.step(f"{run}/book")["state"] for run in ("blocked", "rejected", "paused")]
    assert (states, ledger.effects) == (["policy_blocked", "rejected", "policy_blocked"], [])


@pytest.mark.parametrize("was_confirmed", [True, False])
def test_case_19_a_proposal_may_have_been_confirmed(bench, keeper, ledger, was_confirmed):
    bench.define(one_step(FIXED, {"confirm_within": "1d"}, lookup=lookup())).start("w")
    keeper.back_up()
    if was_confirmed:
        bench.act("confirm", "r")
    bench.work(HOUR)
    keeper.restore()
    assert bench.run()["plain"]["heading"] == "Being checked"
    keeper.resume()
    bench.work(HOUR)
    found = (bench.run()["state"], bench.step("r/book")["state"], len(ledger.effects))
    assert found == (("closed", "resolved", 1) if was_confirmed else ("proposed", "pending", 0))


def test_case_19_a_deadline_that_passed_meanwhile_does_not_say_that_nothing_was_sent(
    bench, keeper, ledger
):
    bench.define(traceable_order({"deadline": "30m"})).start("w")
    lose_an_hour(keeper)
    bench.work(HOUR)
    assert bench.run()["fulfilled"]


def test_case_19_a_withdrawal_asked_for_long_after_may_have_been_made(bench, keeper, ledger):
    bench.define(traceable_order()).start("w")
    bench.work()
    keeper.back_up()
    bench.act("withdraw", "r/pay", reason="Asked.", reference="e-1")
    bench.work(HOUR)
    assert keeper.restore().steps_in_doubt == 0
    keeper.resume()
    bench.wait(90 * 24 * HOUR)
    bench.act("withdraw", "r/pay", reason="Asked.", reference="e-1")
    assert bench.step("r/pay.withdraw-1")["state"] == "unknown"
    bench.work(1)
    assert bench.step("r/pay")["ending"] == "counteracted"


def test_case_19_queued_work_that_was_refused_may_have_been_retried(bench, keeper, destination):
    destination.on("POST /book", created("q-1"))
    bench.define(one_step(FIXED, progress=progress())).start("w")
    bench.work()
    lose_an_hour(keeper, work=False)
    assert bench.step("r/book")["state"] == "accepted"
    destination.on("GET /book/q-1", reply(200, {"status": "refused"}))
    keeper.resume()
    bench.work(60)
    assert bench.step("r/book")["state"] == "unknown"
    assert "retry" not in available(bench.step("r/book"))


def test_case_19_a_send_that_was_authorized_before_the_backup_is_not_made_again(
    bench, keeper, destination
):
    destination.on("POST /book", reply(500))
    bench.define(one_step(FIXED)).start("w")
    bench.work()
    bench.act("risk_duplicate", "r/book", reason="Worth it.")
    lose_an_hour(keeper)
    keeper.resume()
    bench.work(HOUR)
    assert len(destination.got("POST /book")) == 2


def test_case_19_reads_go_on_and_a_record_only_waits(bench, keeper, destination):
    destination.on("GET /book", created())
    adapters = {"book": adapter("book", mode="read"), "ask": {"effect": "a request", "record": {}}}
    bench.define(document(adapters, {name: {"adapter": name} for name in adapters})).start("w")
    assert lose_an_hour(keeper, work=False).steps_in_doubt == 0
    bench.work()
    assert [step["state"] for step in bench.run()["steps"]] == ["resolved", "policy_blocked"]
    keeper.resume()
    bench.work()
    assert bench.run()["state"] == "closed"


def test_case_19_a_guard_does_not_let_a_job_send_again(bench, keeper):
    job = {"effect": "a charge", "external": {}, "timeout": "10s"}
    bench.define(document({"book": job}, {"book": {"adapter": "book"}}))

    def verdict(guard):
        answer = bench.api("PUT", f"/guards/{guard}", {"run": "r", "workflow": "w", "input": {}})
        return answer.json["verdict"]

    keeper.back_up()
    assert verdict("first") == "send"
    bench.wait(HOUR)
    keeper.restore()
    assert verdict("second") == "unknown"
    keeper.resume()
    assert verdict("third") == "unknown"


@pytest.mark.both_databases
def test_case_19_a_store_restored_by_other_means_can_be_declared_so_twice(bench, keeper, ledger):
    bench.define(one_step(FIXED, lookup=lookup())).start("w")
    last_event_at = bench.time
    for _ in range(2):
        bench.wait(HOUR)
        done = declare(bench.engine, "keeper", keep_access=True)
        assert (done.since, done.steps_in_doubt) == (last_event_at, 1)
        bench.work(80)
        assert bench.step("r/book")["state"] == "policy_blocked"
        last_event_at = bench.time - 10
    keeper.resume()
    bench.work()
    assert ledger.effects == [key_of("r/book")]


def test_case_19_seeded_losses_make_no_duplicate():
    reached = losses.play(range(20))
    assert all(reached[each] for each in ("writes", "verified_success", "recorded", "withdraw"))
