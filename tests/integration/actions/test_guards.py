"""The rules of evidence hold for a write made by the user's own job, across its deliveries."""

import pytest

from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from app.engine.commands import controls
from tests.support.calls import action, available, epoch
from tests.support.definitions import KEYED, adapter, document, lookup, one_step, progress
from tests.support.destination import created, reply
from tests.support.guards import Delivery, external, guarded
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases
STEP = "r/book"
LEASE, EXPECTED_WITHIN = 14, 900
NOTHING = reply(200, {"data": []})


@pytest.fixture(autouse=True)
def _settings_of_the_server(monkeypatch, destination):
    monkeypatch.setenv("URL", destination.url)


def test_identity_is_committed_first_and_a_later_delivery_gets_the_stored_result(bench):
    first = Delivery(bench.define(guarded()))
    step = bench.step(STEP)
    assert (first.verdict, first.answer["key"], step["state"]) == (
        "send",
        key_of("r/book"),
        "running",
    )
    assert step["evidence"]["requests"][0]["body"] == '{"amount":1}'

    first.report("succeeded", reference=17, result={"seat": "4A"})
    again = Delivery(bench).answer
    assert (again["verdict"], again["references"], again["result"]) == (
        "done",
        ["17"],
        {"seat": "4A"},
    )
    assert (bench.step(STEP)["attempt_count"], bench.run()["fulfilled"]) == (1, True)


def test_worker_never_claims_the_write_but_does_withdraw_it(bench, destination):
    destination.on("POST /cancel", created("c-1"))
    bench.define(guarded()).start("w", input={"amount": 1}, who="operator")
    bench.work(3600)
    assert (bench.step(STEP)["attempt_count"], destination.received) == (0, [])

    Delivery(bench).report("succeeded", reference="b-1")
    bench.act("withdraw", STEP, reference="b-1", reason="Not wanted.")
    assert Delivery(bench).verdict == "ended"
    bench.work()
    assert (bench.step(STEP)["ending"], Delivery(bench).verdict) == ("counteracted", "ended")


def test_second_delivery_waits_while_the_first_is_inside_its_block(bench):
    Delivery(bench.define(guarded(**KEYED)))
    second = Delivery(bench).answer
    assert (second["verdict"], second["wait"], second["in_doubt"]) == ("wait", LEASE, True)


def test_repeated_requests_of_one_guard_change_nothing(bench):
    job = Delivery(bench.define(guarded()))
    bench.wait(3)
    assert job.ask()["call"] == {**job.answer["call"], "attempt": 1, "send_within": LEASE - 3}
    job.report("not_sent")
    timeline = bench.step(STEP)["timeline"]
    bench.wait(60)
    job.report("succeeded", reference="b-1")
    job.overrun()
    assert job.ask()["verdict"] == "spent"
    assert bench.step(STEP)["timeline"] == timeline


def test_guard_that_never_got_its_answer_takes_its_own_doubt_back(bench):
    job = Delivery(bench.define(guarded(retry={"attempts": 1})))
    bench.wait(LEASE)
    assert (job.ask()["verdict"], job.answer["state"]) == ("spent", "unknown")
    job.report("not_sent", withheld=True)
    bench.wait(2)
    assert Delivery(bench).verdict == "send"


def test_stop_reaches_a_guard_that_asks_again(bench):
    job = Delivery(bench.define(guarded()))
    bench.act("stop", "r")
    assert job.ask()["verdict"] == "spent"
    assert job.report("not_sent", withheld=True)["verdict"] == "ended"


@pytest.mark.parametrize("says", [True, False], ids=["unclear", "killed"])
def test_doubt_without_a_key_or_a_lookup_is_never_let_through(bench, says):
    job = Delivery(bench.define(guarded()))
    if says:
        assert job.report("unclear")["verdict"] == "unknown"
    bench.work(86400)
    step = bench.step(STEP)
    assert (Delivery(bench).verdict, step["category"]) == ("unknown", "no_evidence_path")
    assert "the job" in step["claim"]
    assert "worker" not in str([step["claim"], *(each["text"] for each in step["timeline"])])


def test_doubt_is_repeated_under_a_live_key_only_and_outlives_a_rejection(bench):
    Delivery(bench.define(guarded(idempotency={"holds_for": "1m"}))).report("unclear")
    bench.wait(45)
    repeat = Delivery(bench)
    assert (repeat.answer["key"], repeat.answer["call"]["send_within"]) == (key_of("r/book"), 5)
    repeat.report("rejected", reason="No seats.")
    bench.wait(5)
    assert (Delivery(bench).verdict, bench.step(STEP)["state"]) == ("unknown", "unknown")


def test_workers_look_first_and_go_on_looking_while_no_job_comes(bench, destination):
    destination.on("GET /book", NOTHING, NOTHING, NOTHING, reply(200, {"data": [{"id": "b-1"}]}))
    Delivery(bench.define(guarded(lookup=lookup(), **KEYED))).report("unclear")
    bench.wait(5)
    assert Delivery(bench).verdict == "wait"
    bench.work(60)
    assert Delivery(bench).answer["references"] == ["b-1"]


@pytest.mark.parametrize(("says", "absent_from"), [(True, 10 + 60), (False, LEASE + 10 + 60)])
def test_absence_waits_for_all_of_the_timeout(bench, destination, says, absent_from):
    destination.on("GET /book", NOTHING)
    job = Delivery(bench.define(guarded(lookup=lookup())))
    if says:
        job.report("unclear")
    bench.work(absent_from - 1)
    assert (Delivery(bench).verdict, bench.step(STEP)["state"]) == ("wait", "unknown")
    bench.work(1)
    assert Delivery(bench).verdict == "send"


def test_block_that_outlasts_its_timeout_is_not_absent_and_its_late_report_counts(
    bench, destination
):
    destination.on("GET /book", NOTHING)
    job = Delivery(bench.define(guarded(lookup=lookup(absent_after="0s"))))
    seconds = job.answer["call"]["notice_in"]
    for _ in range(6):
        bench.work(seconds)
        seconds = job.overrun()["notice_in"]
        assert (bench.step(STEP)["state"], Delivery(bench).verdict) == ("unknown", "wait")
    assert destination.got("GET /book")
    assert job.report("succeeded", reference="b-1")["verdict"] == "done"
    assert bench.step(STEP)["evidence"]["observations"][-1]["late"]


def test_frozen_job_that_wakes_reopens_the_doubt_and_reveals_its_duplicate(bench, destination):
    destination.on("GET /book", NOTHING)
    frozen = Delivery(bench.define(guarded(lookup=lookup())))
    bench.work(120)
    Delivery(bench).report("succeeded", reference="b-2")
    frozen.overrun()
    assert (bench.step(STEP)["state"], bench.run()["state"]) == ("unknown", "open")
    assert frozen.report("succeeded", reference="b-1")["references"] == ["b-2", "b-1"]
    assert bench.step(STEP)["state"] == "duplicated"


def test_named_time_holds_every_job_of_the_adapter_and_uses_no_attempt(bench):
    job = Delivery(bench.define(guarded(retry={"attempts": 1})))
    until = job.report("rate_limited", retry_after="120")["until"]
    assert epoch(until) == bench.time + 120
    bench.wait(119)
    assert [Delivery(bench, run=run).answer["until"] for run in ("r", "other")] == [until] * 2
    bench.wait(1)
    assert Delivery(bench).verdict == "send"


def test_initiator_is_told_of_a_rate_limit_that_another_run_met(bench):
    Delivery(bench.define(guarded())).report("rate_limited", retry_after="120")
    answer = Delivery(bench, who="initiator", run="other").answer
    assert answer["message"].endswith("is delayed, because the receiving service said to wait.")
    bench.wait(120)
    assert bench.run("other", who="initiator")["plain"]["text"].endswith("is about to be sent.")


def test_spent_attempts_wait_for_a_persons_retry(bench):
    job = Delivery(bench.define(guarded(retry={"attempts": 1})))
    assert job.report("not_sent", reason="Refused.")["reason"] == "retry_needed"
    assert "Deliver your own job again" in action(bench.step(STEP), "retry")["will"][-1]
    operation = bench.act("retry", STEP)
    bench.work(5)
    Delivery(bench).report("succeeded", reference="b-1")
    assert bench.get(f"/operations/{operation['id']}")["completion"] == "completed"


def test_revised_input_reaches_the_job_under_a_new_key(bench):
    Delivery(bench.define(guarded())).report("rejected", reason="Too little.")
    assert Delivery(bench).answer["rejection"] == "Too little."
    bench.act("revise", STEP, input={"amount": 2})
    answer = Delivery(bench).answer
    assert (answer["key"], answer["call"]["input"]) == (key_of("r/book", 2), {"amount": 2})


def test_duplicate_risk_lets_exactly_one_delivery_through_and_lapses_unused(bench):
    Delivery(bench.define(guarded())).report("unclear")
    bench.act("risk_duplicate", STEP, reason="It is urgent.")
    Delivery(bench).report("unclear")
    assert Delivery(bench).verdict == "unknown"

    operation = bench.act("risk_duplicate", STEP, reason="It still is.")
    bench.wait(EXPECTED_WITHIN)
    assert bench.get(f"/operations/{operation['id']}")["completion"] == "dropped"
    assert (Delivery(bench).verdict, bench.step(STEP)["attempt_count"]) == ("unknown", 2)


def test_receipt_of_absence_lets_nothing_through_until_a_person_retries(bench):
    Delivery(bench.define(guarded())).report("unclear")
    assert bench.try_to("attach_receipt", STEP, **bench.receipt(STEP, "absent")).status == 422
    bench.wait(10)
    bench.act("attach_receipt", STEP, **bench.receipt(STEP, "absent"))
    assert Delivery(bench).verdict == "blocked"
    bench.act("retry", STEP)
    assert Delivery(bench).verdict == "send"


@pytest.mark.parametrize("outcome", [None, "not_sent", "rate_limited", "unclear"])
def test_step_whose_job_never_comes_back_becomes_a_dead_letter(bench, outcome):
    bench.define(guarded(**KEYED)).start("w", input={"amount": 1}, who="operator")
    if outcome:
        Delivery(bench).report(outcome)
    bench.work(EXPECTED_WITHIN - 1)
    assert bench.get("/steps?dead=true")["items"] == []
    bench.work(5)
    [row] = bench.get("/steps?dead=true")["items"]
    assert (row["category"], row["reason"], row["next_at"]) == ("review_required", "no_job", None)
    step = bench.step(STEP)
    assert "has not come back" in step["outlook"]
    assert "retry" not in available(step)
    assert bench.run()["plain"]["heading"] == "Needs review"
    assert Delivery(bench).verdict == "send"


def test_authority_is_current_for_every_delivery(bench):
    bench.define(guarded(policy={"all": {"adapter": "book", "then": "approval"}}))
    assert Delivery(bench).answer["reason"] == "needs_approval"
    bench.act("approve", STEP, reason="Fine.")
    controls.pause(bench.engine, "adapter", "book", "operator")
    assert (job := Delivery(bench)).verdict == "blocked"
    assert job.answer["reason"] == "adapter_paused"
    controls.resume(bench.engine, "adapter", "book")
    assert Delivery(bench).verdict == "send"


def test_changed_secret_holds_a_repeat_and_is_kept_out_of_reports(bench, monkeypatch):
    looking = lookup(attempts=0)
    looking["http"]["headers"] = {"Authorization": "{{ secret('TOKEN') }}"}
    monkeypatch.setenv("TOKEN", "sesame-first")
    Delivery(bench.define(guarded(lookup=looking, **KEYED))).report(
        "unclear", reason="sesame-first"
    )
    monkeypatch.setenv("TOKEN", "sesame-other")
    bench.wait(5)
    assert Delivery(bench).answer["reason"] == "secret_changed"
    assert "sesame" not in str(bench.step(STEP))


def test_queued_call_is_polled_by_a_worker(bench, destination):
    destination.on("GET /book/b-1", reply(200, {"status": "done"}))
    job = Delivery(bench.define(guarded(progress=progress())))
    assert job.report("succeeded", reference="b-1")["state"] == "accepted"
    bench.work(30)
    assert bench.run()["fulfilled"]


def test_result_that_cannot_be_kept_does_not_cost_the_reference(bench):
    job = Delivery(bench.define(guarded()))
    assert job.tell("succeeded").status == 422
    done = job.report("succeeded", reference="b-1", result="x" * 2**20)
    assert (done["references"], done["result"]) == (["b-1"], None)


def test_initiator_guards_its_own_runs_and_only_the_beginner_reports(bench):
    job = Delivery(bench.define(guarded()), who="one:initiator")
    assert Delivery(bench, who="two:initiator", step="book").reply.status == 404
    assert Delivery(bench, who="viewer", step="book").reply.status == 403
    assert job.tell("not_sent", who="two:initiator").status == 404
    assert job.tell("not_sent", who="admin").status == 403
    assert job.report("succeeded", reference="b-1")["verdict"] == "done"


def test_initiators_word_cannot_set_a_workers_write_going(bench, destination):
    destination.on("POST /hold", created("h-1"))
    adapters = {"hold": adapter("hold"), "pay": external(), "ship": adapter("ship")}
    bench.define(document(adapters, {name: {"adapter": name} for name in adapters}))
    assert Delivery(bench, who="initiator").reply.status == 403
    assert bench.get("/runs")["total"] == 0

    bench.start("w", who="initiator")
    assert Delivery(bench, who="initiator", step="pay").reply.status == 403
    assert Delivery(bench, step="pay").answer["reason"] == "needs"
    bench.work()
    assert Delivery(bench, step="pay").verdict == "send"


def test_doubt_stays_with_the_job_when_its_adapter_is_handed_to_workers(bench, destination):
    Delivery(bench.define(guarded(**KEYED))).report("unclear")
    bench.define(one_step(**KEYED)).work(60)
    assert (destination.received, Delivery(bench).verdict) == ([], "send")


def test_guard_on_a_workers_step_starts_nothing(bench):
    refused = Delivery(bench.define(one_step())).reply
    assert (refused.status, bench.get("/runs")["total"]) == (422, 0)
    assert "`external`" in refused.json["detail"]


def test_same_id_with_another_input_is_refused(bench):
    Delivery(bench.define(guarded())).report("succeeded", reference="b-1")
    assert Delivery(bench, workflow="w", input={"amount": 2}).answer["code"] == "id_in_use"


@pytest.mark.parametrize("field", [{"reference": "{{ key }}"}, {"mode": "read"}])
def test_external_adapter_reads_no_reply(field):
    with pytest.raises(DefinitionsError, match="Remove this"):
        from_text(guarded(**field))
