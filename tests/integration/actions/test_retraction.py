"""An admin retracts a wrong receipt, and the step returns to what the other evidence supports."""

from contextlib import closing

import pytest

from app.engine.maintenance.restore import declare, lift
from app.engine.maintenance.retention import Purger
from app.engine.maintenance.verify import verify
from tests.support.calls import action, available
from tests.support.definitions import KEYED, lookup, one_step, order, progress
from tests.support.destination import created, hang_up, reply
from tests.support.guards import Delivery
from tests.support.terminal import Terminal

pytestmark = pytest.mark.both_databases
DAY = 86400


@pytest.fixture(autouse=True)
def _the_store_verifies(bench):
    yield
    assert verify(bench.engine).differences == []


def doubt(bench, destination, *later, **contract):
    destination.on("POST /book", hang_up, *later)
    bench.define(one_step(**contract)).start("w", input={"amount": 1})
    bench.work(90)
    return bench.step("r/book")


def attach(bench, finding="exists", target="r/book", **fields):
    """Attach a receipt, and return its event's id."""
    bench.act("attach_receipt", target, "operator", **bench.receipt(target, finding, **fields))
    return action(bench.step(target), "retract")["form"]["receipts"][-1]


def retract(bench, target="r/book", **fields):
    bench.act("retract", target, reason="It was another order.", **fields)
    return bench.step(target)


def claim(step):
    return step["ending"] or step["state"], step["references"]


def listing(*references):
    return reply(200, {"data": [{"id": each} for each in references]})


@pytest.mark.parametrize("fields", [{"reference": "x-9"}, {"finding": "absent"}])
def test_doubt_returns_and_both_stay_in_the_history(bench, destination, fields):
    before = doubt(bench, destination)
    receipt = attach(bench, **fields)
    step = retract(bench)
    assert claim(step) == ("unknown", [])
    assert (step["category"], available(step)) == (before["category"], available(before))
    first, *_, last = step["evidence"]["receipts"]
    assert (first["id"], first["retracted"], first["author"]) == (receipt, True, "operator")
    assert (last["type"], last["receipt"], last["author"]) == ("retraction", receipt, "admin")
    assert (last["reason"], step["justified_by"]) == ("It was another order.", last["id"])
    bench.work(DAY)
    assert (bench.run()["state"], len(destination.received)) == ("open", 1)
    attach(bench, reference="x-1")
    assert claim(bench.step("r/book")) == ("manual_receipt", ["x-1"])


def test_it_takes_an_admin_a_reason_and_a_receipt(bench, destination):
    assert action(doubt(bench, destination), "retract")["reason"] == "no_receipt"
    receipt = attach(bench, reference="x-9")
    assert bench.try_to("retract", "r/book", "operator", reason="Wrong.").status == 403
    assert [*bench.try_to("retract", "r/book").json["errors"]] == ["reason"]
    for other in (1, receipt + 1, "first", True, 10**30):
        answer = bench.try_to("retract", "r/book", reason="Wrong.", receipt=other)
        assert [*answer.json["errors"]] == ["receipt"]
    assert claim(bench.step("r/book")) == ("manual_receipt", ["x-9"])


def test_old_doubt_returns_beside_the_effect_of_a_retry(bench, destination):
    doubt(bench, destination, created("x-2"))
    attach(bench, "absent")
    bench.act("retry", "r/book")
    bench.work()
    assert claim(retract(bench)) == ("unknown", ["x-2"])
    attach(bench, reference="x-1")
    assert bench.step("r/book")["state"] == "duplicated"


@pytest.mark.parametrize("contract", [{}, {**KEYED, "retry": {"attempts": 1}}])
def test_retry_that_rested_on_the_receipt_is_dropped(bench, destination, contract):
    doubt(bench, destination, created("x-2"), **contract)
    attach(bench, "absent")
    retry = bench.act("retry", "r/book")
    retract(bench)
    bench.work(DAY)
    assert bench.get(f"/operations/{retry['id']}")["completion"] == "dropped"
    assert len(destination.received) == 1


def test_it_waits_for_an_attempt_in_flight(bench, destination):
    doubt(bench, destination)
    attach(bench, "absent")
    bench.act("retry", "r/book")
    bench.claim()
    assert action(bench.step("r/book"), "retract")["reason"] == "in_flight"


def test_nothing_is_lost_of_what_a_lookup_has_confirmed(bench, destination):
    destination.on("GET /book", listing("x-1"))
    doubt(bench, destination, lookup=lookup(attempts=0))
    attach(bench, reference="x-1")
    bench.act("check", "r/book")
    bench.work()
    assert claim(retract(bench)) == ("verified_success", ["x-1"])
    assert bench.run()["state"] == "closed"


@pytest.mark.parametrize(("is_revised", "state"), [(False, "retryable"), (True, "unknown")])
def test_later_absence_covers_the_old_doubt_only_under_the_same_key(
    bench, destination, is_revised, state
):
    destination.on("GET /book", listing())
    doubt(bench, destination, lookup=lookup(attempts=0), retry={"attempts": 1})
    attach(bench, "absent")
    if is_revised:
        bench.act("revise", "r/book", input={"amount": 2})
    else:
        bench.act("retry", "r/book")
    bench.work(90)
    bench.act("check", "r/book")
    bench.work()
    assert bench.step("r/book")["state"] == "retryable"
    step = retract(bench)
    assert (step["state"], "retry" in available(step)) == (state, not is_revised)


def test_absence_of_a_second_effect_does_not_become_absence_of_any(bench, destination):
    doubt(bench, destination)
    bench.act("risk_duplicate", "r/book", reason="The customer is waiting.")
    bench.work(5)
    mistyped = attach(bench, reference="x-9")
    absence = attach(bench, "absent")
    errors = bench.try_to("retract", "r/book", reason="Wrong.").json["errors"]
    assert errors["receipt"][0].endswith(f"{mistyped} or {absence}.")
    assert claim(retract(bench, receipt=mistyped)) == ("unknown", [])


def test_receipts_can_be_retracted_one_after_another(bench, destination):
    doubt(bench, destination)
    first = attach(bench, "absent")
    bench.act("retry", "r/book")
    bench.work(5)
    attach(bench, reference="x-2")
    assert claim(retract(bench, receipt=first)) == ("unknown", ["x-2"])
    assert claim(retract(bench)) == ("unknown", [])
    attach(bench, reference="x-1")
    assert claim(bench.step("r/book")) == ("unknown", ["x-1"])


def test_accepted_risk_does_not_cover_a_doubt_that_the_admin_could_not_see(bench, destination):
    doubt(bench, destination, hang_up, created("x-3"))
    attach(bench, "absent")
    for name in ("retry", "risk_duplicate"):
        bench.act(name, "r/book", reason="The customer is waiting.")
        bench.work(5)
    assert claim(bench.step("r/book")) == ("accepted_uncertainty", ["x-3"])
    assert claim(retract(bench)) == ("unknown", ["x-3"])


def test_poll_about_a_wrong_reference_proves_nothing(bench, destination):
    destination.on("GET /book/x-9", reply(200, {"status": "done"}))
    doubt(bench, destination, progress=progress())
    attach(bench, reference="x-9")
    bench.work(60)
    assert bench.step("r/book")["state"] == "resolved"
    assert claim(retract(bench)) == ("unknown", [])


@pytest.mark.parametrize("result", ["done", "rejected"])
def test_queued_work_is_polled_again(bench, destination, result):
    destination.on("POST /book", created("x-1"))
    destination.on("GET /book/x-1", reply(200, {"status": "done"}))
    bench.define(one_step(progress=progress())).start("w")
    bench.work()
    attach(bench, reference="x-1", business_result=result)
    step = retract(bench)
    assert (claim(step), step["error"]) == (("accepted", ["x-1"]), None)
    bench.work(60)
    assert claim(bench.step("r/book")) == ("verified_success", ["x-1"])


def test_computation_is_made_again_only_if_a_person_asks(bench, destination):
    destination.on("POST /book", reply(500))
    made = one_step(mode="compute", retry={"attempts": 1})
    bench.define(made.replace('"reference": "{{ reply.json.id }}",', "", 1)).start("w")
    bench.work()
    attach(bench, content_digest="ab" * 32)
    assert claim(retract(bench)) == ("retryable", [])
    bench.work(DAY)
    assert len(destination.received) == 1


@pytest.fixture
def paid_in_doubt(bench, destination):
    for name in ("hold", "unhold", "deliver", "notify", "refund"):
        destination.on(f"POST /{name}", created(f"{name}-1"))
    destination.on("POST /pay", hang_up)
    bench.define(order(deliver={"retry": {"backoff": "1m"}})).start("w")
    bench.work(5)


def test_later_steps_that_were_sent_are_named_and_stay(bench, paid_in_doubt):
    attach(bench, target="r/pay", reference="ch-9")
    bench.work()
    will = action(bench.step("r/pay"), "retract")["will"]
    assert "Already sent, and not undone by this: deliver and notify." in will
    retract(bench, "r/pay")
    assert (bench.run()["state"], bench.step("r/deliver")["state"]) == ("open", "resolved")


def test_unsent_step_waits_and_then_uses_the_right_reference(bench, destination, paid_in_doubt):
    attach(bench, target="r/pay", reference="ch-9")
    retract(bench, "r/pay")
    bench.work(DAY)
    assert bench.step("r/deliver")["state"] == "pending"
    attach(bench, target="r/pay", reference="ch-1")
    bench.work()
    assert [each.json["paid"] for each in destination.got("POST /deliver")] == ["ch-1"]


def test_attempted_step_does_not_go_on_with_the_wrong_reference(bench, destination, paid_in_doubt):
    destination.on("POST /deliver", reply(429, Retry_After=60), created("d-1"))
    attach(bench, target="r/pay", reference="ch-9")
    bench.work()
    retract(bench, "r/pay")
    attach(bench, target="r/pay", reference="ch-1")
    bench.work(DAY)
    assert (len(destination.got("POST /deliver")), bench.step("r/deliver")["dead"]) == (1, True)


def test_later_step_that_a_false_duplicate_held_up_is_not_sent(bench, destination, paid_in_doubt):
    destination.on("POST /pay", created("ch-2"))
    bench.act("risk_duplicate", "r/pay", reason="The customer is waiting.")
    bench.record(bench.send(bench.claim()))
    attach(bench, target="r/pay", reference="ch-9")
    assert claim(retract(bench, "r/pay")) == ("accepted_uncertainty", ["ch-2"])
    bench.work(DAY)
    assert (destination.got("POST /deliver"), bench.step("r/deliver")["dead"]) == ([], True)
    bench.act("retry", "r/deliver")
    bench.work()
    assert bench.run()["state"] == "closed"


def test_withdrawal_of_the_retracted_reference_is_not_sent(bench, destination):
    doubt(bench, destination)
    attach(bench, reference="x-9")
    bench.act("withdraw", "r/book", reference="x-9", reason="Not wanted.")
    retract(bench)
    bench.work(DAY)
    assert (destination.got("POST /cancel"), bench.step("r/book.withdraw-1")["dead"]) == ([], True)


def test_effect_is_no_longer_withdrawn_without_the_withdrawals_receipt(bench, destination):
    destination.on("POST /book", created("x-1"))
    destination.on("POST /cancel", hang_up)
    bench.define(one_step()).start("w")
    bench.work()
    bench.act("withdraw", "r/book", reference="x-1", reason="Not wanted.")
    bench.work(5)
    fields = bench.receipt("r/book.withdraw-1", reference="c-9", resulting_state="cancelled")
    bench.act("attach_receipt", "r/book.withdraw-1", **fields, target="x-1")
    assert bench.step("r/book")["ending"] == "counteracted"
    assert claim(retract(bench, "r/book.withdraw-1")) == ("unknown", [])
    assert bench.step("r/book")["state"] == "compensation_incomplete"


def test_purged_run_reopens(bench, destination):
    doubt(bench, destination)
    bench.define(one_step()[:-1] + ', "retention": {"after": "1h"}}')
    attach(bench, reference="x-9")
    bench.wait(7200)
    purger = Purger(bench.engine)
    while purger.advance() < bench.time + 1:
        pass
    step = retract(bench)
    assert (claim(step), step["purged"], bench.run()["state"]) == (("unknown", []), True, "open")


def test_doubt_from_a_restore_returns(bench, destination):
    bench.define(one_step()).start("w")
    declare(bench.engine, "keeper", keep_access=True)
    lift(bench.engine, "keeper")
    bench.work(90)
    attach(bench, "absent")
    assert claim(retract(bench)) == ("unknown", [])
    bench.work(DAY)
    assert destination.received == []


def test_guard_no_longer_says_done(bench):
    bench.define(
        "adapters: {book: {external: {}}}\nworkflows: {w: {steps: {book: {adapter: book}}}}"
    ).start("w")
    assert Delivery(bench, run="r", step="book").verdict == "send"
    bench.work(120)
    attach(bench, reference="x-9")
    assert Delivery(bench, run="r", step="book").verdict == "done"
    retract(bench)
    assert Delivery(bench, run="r", step="book").verdict == "unknown"


def test_terminal_links_to_the_destination_and_retracts_the_named_receipt(bench, destination):
    doubt(bench, destination, inspect="https://courier.example/{{ reference }}")
    absence = attach(bench, "absent")
    bench.act("retry", "r/book")
    bench.work(5)
    attach(bench, reference="x-2")
    with closing(Terminal(bench)) as cli:
        flags = ("--receipt", str(absence), "--reason", "It was there.", "--yes")
        done = cli("act", "retract", "r/book", *flags)
        assert (done.exit_code, done.stderr.count("Without it:")) == (0, 1)
        shown = cli("step", "r/book").stdout
    assert f"Event {absence}, retracted: operator found" in shown
    assert "https://courier.example/x-2" in shown
