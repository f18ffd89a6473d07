"""An effect that later fails or is returned reopens its run, and only a person sends it again."""

import json

import pytest

from app.engine.maintenance.retention import Purger
from app.engine.maintenance.verify import verify
from tests.support.alerts import ALERTS, passing, told, wire
from tests.support.calls import action, available
from tests.support.definitions import KEYED, adapter, document, lookup, one_step, order, progress
from tests.support.destination import created, hang_up, reply
from tests.support.guards import CALLBACK, SECRET, Delivery, guarded, signed
from tests.support.keeping import Ledger
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases
STEP, KEY, DAY = "r/book", key_of("r/book"), 86400
REVERSES = {"callback": {**CALLBACK, "reversed": "{{ body.type == 'returned' }}"}}
AMOUNT = {"amount": "{{ input.amount }}"}
UNREVISABLE = {"revisable": []}


@pytest.fixture(autouse=True)
def _secret_and_verified_store(bench, monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)
    yield
    assert verify(bench.engine).differences == []


def tell(bench, kind="returned", reference="e-0", key=KEY, adapter="book", message=None):
    body = {"type": kind, "key": key, "id": reference, "why": "Account closed."}
    content, headers = signed(body, message)
    answer = bench.client.post(f"/api/v1/callbacks/{adapter}", data=content, headers=headers)
    return answer.json.get("status") if answer.status_code == 200 else answer.status_code


def begin(bench, **definitions):
    bench.define(one_step(**REVERSES, **definitions))
    bench.start("w", input={"amount": 1}, who="shop:initiator")
    return bench


def is_asking(bench, name=STEP):
    step, run = bench.step(name), bench.run()
    found = (step["state"], step["dead"], run["state"], run["fulfilled"])
    return found == ("rejected", True, "open", False) and "Account closed." in step["claim"]


@pytest.fixture
def ledger(destination):
    names = ("book", "cancel", "hold", "unhold", "pay", "refund", "deliver", "notify")
    return Ledger(destination, *names, keyed=names)


def test_reversal_reopens_the_run_and_tells_everyone(bench, destination, ledger):
    definitions = json.loads(one_step(**REVERSES, **KEYED))
    text = "\n".join(f"{name}: {json.dumps(it)}" for name, it in definitions.items())
    wire(bench, destination).define(f"{text}\n{ALERTS}")
    bench.start("w", input={"amount": 1}, who="shop:initiator")
    bench.work()
    assert bench.run()["fulfilled"]
    assert [tell(bench, message="one") for _ in range(2)] == ["recorded", "repeated"]
    passing(bench, 3 * DAY)
    step = bench.step(STEP)
    assert is_asking(bench)
    assert (step["headline"], step["references"]) == ("Reversed by the destination", [])
    assert bench.count("category=review_required&error=reversed") == 1
    assert (told(destination)[-1], ledger.effects) == ([STEP], [KEY])
    assert available(step) == {"retry", "revise", "attach_receipt", "waive", "stop"}
    plain = bench.run(who="shop:initiator")["plain"]
    assert (plain["heading"], plain["must_act"]) == ("Needs review", False)
    assert "was reversed" in plain["text"]
    assert bench.try_to("revise", STEP, "shop:initiator", input={"amount": 2}).status == 403


def test_retry_has_a_new_key_and_old_news_changes_nothing(bench, ledger):
    begin(bench, **KEYED).work()
    tell(bench)
    assert (tell(bench, "made"), is_asking(bench)) == ("recorded", True)
    assert action(bench.step(STEP), "retry")["label"] == "Retry with a new key"
    bench.act("retry", STEP)
    tell(bench)
    bench.work()
    tell(bench)
    tell(bench, "made")
    tell(bench, key=None)
    step = bench.step(STEP)
    assert (ledger.effects, step["references"]) == ([KEY, key_of(STEP, 2)], ["e-1"])
    assert [each["writes"] for each in step["input_versions"]] == [1, 1]
    assert bench.run()["fulfilled"]


def test_retry_may_be_given_the_same_reference_again(bench, destination):
    destination.on("POST /book", created("e-0"))
    begin(bench).work()
    tell(bench)
    bench.act("retry", STEP)
    bench.work()
    tell(bench)
    tell(bench, key=None)
    assert bench.run()["fulfilled"]
    tell(bench, key=key_of(STEP, 2))
    assert is_asking(bench)


@pytest.mark.parametrize("answer", [created("e-0"), hang_up, None], ids=["reply", "lost", "crash"])
@pytest.mark.parametrize("is_first", [False, True], ids=["after", "before"])
def test_reversal_and_the_writes_report_come_in_any_order(bench, destination, answer, is_first):
    destination.on("POST /book", answer or hang_up)
    destination.on("GET /book", reply(200, {"data": [{"id": "e-0"}]}))
    sent = begin(bench, lookup=lookup(), **KEYED).send(bench.claim())
    reports = sent if answer else []
    bench.record([] if is_first else reports)
    tell(bench)
    bench.record(reports if is_first else [])
    bench.work(DAY)
    bench.act("check", STEP)
    bench.work()
    assert (is_asking(bench), len(destination.got("POST /book"))) == (True, 1)


def test_poll_that_was_under_way_does_not_bring_the_effect_back(bench, destination, ledger):
    destination.on("GET /book/e-0", reply(200, {"status": "done"}))
    begin(bench, progress=progress()).work()
    bench.wait(30)
    [poll] = bench.send(bench.claim())
    tell(bench)
    bench.record([poll])
    assert is_asking(bench)


def test_reversal_of_an_earlier_write_does_not_settle_a_later_one(bench, destination):
    """The lookup leaves out what was reversed, so the first write looked absent."""
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": []}))
    begin(bench, lookup=lookup()).work(90)
    assert len(destination.got("POST /book")) == 2
    tell(bench)
    assert (bench.step(STEP)["state"], "retry" in available(bench.step(STEP))) == ("unknown", False)
    bench.work(DAY)
    assert (is_asking(bench), len(destination.got("POST /book"))) == (True, 2)


def test_failure_of_a_refused_write_does_not_settle_its_retry(bench, destination):
    destination.on("POST /book", reply(422, {"error": "No."}), hang_up)
    begin(bench, **KEYED).work()
    bench.act("retry", STEP)
    bench.work()
    tell(bench)
    bench.work(3600)
    step = bench.step(STEP)
    assert (step["state"], "retry" in available(step)) == ("unknown", False)
    assert len(destination.received) == 2


def test_event_that_is_both_a_rejection_and_a_reversal_is_a_reversal(bench, ledger):
    failed = "{{ body.type == 'refused' }}"
    bench.define(one_step(callback={**CALLBACK, "reversed": failed})).start("w")
    bench.work()
    assert (tell(bench, "refused"), is_asking(bench)) == ("recorded", True)


@pytest.mark.parametrize("halt", ["deadline", "stop", "purge"])
def test_a_person_is_asked_even_if_nothing_can_be_sent(bench, ledger, halt):
    workflow = {"deadline": "1h"} if halt == "deadline" else None
    definitions = json.loads(one_step(workflow=workflow, **REVERSES))
    bench.define(json.dumps({**definitions, "retention": {"after": "1d"}})).start("w")
    bench.work(2 * DAY)
    while halt == "purge" and Purger(bench.engine).advance() <= bench.time:
        pass
    tell(bench)
    if halt == "stop":
        bench.act("stop", "r")
    assert (is_asking(bench), "retry" in available(bench.step(STEP))) == (True, False)
    bench.act("waive", STEP, proceed=False, reason="Written off.")
    assert (bench.run()["state"], bench.run()["fulfilled"]) == ("closed", False)


def test_receipt_records_a_replacement_but_not_the_reversed_effect(bench, ledger):
    begin(bench).work()
    tell(bench)
    assert (
        bench.try_to("attach_receipt", STEP, **bench.receipt(STEP, reference="e-0")).status == 422
    )
    bench.act("attach_receipt", STEP, **bench.receipt(STEP, reference="cheque-7"))
    assert (bench.step(STEP)["ending"], bench.run()["fulfilled"]) == ("manual_receipt", True)


@pytest.mark.parametrize("missing", ["key", "reference"])
def test_either_the_key_or_the_reference_is_enough(bench, ledger, missing):
    begin(bench).work()
    assert tell(bench, reference="theirs", key=None) == tell(bench, key="theirs") == "ignored"
    answers = [tell(bench, message=message, **{missing: None}) for message in "aab"]
    assert (answers, is_asking(bench)) == (["recorded", "repeated", "recorded"], True)


def test_reversal_that_could_be_of_several_effects_is_refused(bench, destination):
    destination.on("POST /book", created("e-0"))
    begin(bench).start("w", "other")
    bench.work()
    tell(bench, "made", "e-1")
    assert (tell(bench, key=None), tell(bench, reference=None)) == (422, 422)
    assert bench.step(STEP)["references"] == ["e-0", "e-1"]


@pytest.mark.parametrize(("returned", "left"), [("e-0", "x-2"), ("x-2", "e-0")])
def test_reversed_duplicate_leaves_the_other_effect(bench, ledger, returned, left):
    begin(bench).work()
    tell(bench, "made", "x-2")
    tell(bench, reference=returned)
    assert (bench.step(STEP)["references"], bench.run()["fulfilled"]) == ([left], True)


def test_reversal_of_the_duplicate_that_was_kept_asks_a_person(bench, ledger):
    begin(bench).work()
    tell(bench, "made", "x-2")
    bench.act("withdraw", STEP, reference="x-2", reason="A duplicate.")
    bench.work()
    tell(bench)
    assert is_asking(bench)
    bench.act("waive", STEP, proceed=False, reason="Written off.")
    assert (bench.run()["state"], bench.run()["fulfilled"]) == ("closed", False)


def test_withdrawal_of_a_reversed_effect_is_not_sent(bench, ledger):
    begin(bench).work()
    bench.act("withdraw", STEP, reference="e-0", reason="Cancelled.")
    tell(bench)
    bench.work(DAY)
    withdrawal = bench.step(f"{STEP}.withdraw-1")
    assert (withdrawal["state"], withdrawal["dead"], ledger.effects) == (
        "policy_blocked",
        True,
        [KEY],
    )


def test_reversal_of_a_withdrawn_effect_asks_a_person(bench, ledger):
    begin(bench).work()
    bench.act("withdraw", STEP, reference="e-0", reason="Cancelled.")
    bench.work()
    tell(bench)
    assert (is_asking(bench), "undone twice" in bench.step(STEP)["claim"]) == (True, True)


def test_later_steps_that_ran_stay_and_the_others_wait(bench, ledger):
    bench.define(order(pay=REVERSES)).start("w")
    for _ in ("hold", "pay", "deliver"):
        bench.record(bench.send(bench.claim()))
    tell(bench, reference="e-1", key=key_of("r/pay"), adapter="pay")
    bench.work(DAY)
    states = [bench.step(f"r/{name}")["state"] for name in ("deliver", "notify")]
    assert (is_asking(bench, "r/pay"), states) == (True, ["resolved", "pending"])
    bench.act("retry", "r/pay")
    bench.work()
    assert (bench.run()["fulfilled"], {*ledger.counts.values()}) == (True, {1})


def test_callback_for_a_replaced_key_counts_before_the_new_input_is_built(bench, ledger):
    steps = {
        "hold": {"adapter": "hold", "revisable": ["amount"]},
        "pay": {"adapter": "pay", "input": {"hold": "{{ steps.hold.reference }}", **AMOUNT}},
    }
    bench.define(document({name: adapter(name, **REVERSES) for name in steps}, steps))
    bench.start("w", input={"amount": 1})
    bench.work()
    for number, name in enumerate(steps):
        tell(bench, reference=f"e-{number}", key=key_of(f"r/{name}"), adapter=name)
    bench.act("revise", "r/hold", input={"amount": 2})
    assert tell(bench, "made", "e-9", key_of("r/pay"), "pay") == "recorded"
    assert bench.step("r/pay")["references"] == ["e-9"]


def test_guard_refuses_until_a_person_retries(bench):
    Delivery(bench.define(guarded(**REVERSES))).report("succeeded", reference="e-0")
    tell(bench)
    answer = Delivery(bench).answer
    assert (answer["verdict"], answer["reason"]) == ("rejected", "reversed")
    bench.act("retry", STEP)
    answer = Delivery(bench).answer
    assert (answer["verdict"], answer["key"]) == ("send", key_of(STEP, 2))


def test_retry_that_a_restore_lost_is_not_made_again(bench, keeper, ledger):
    begin(bench, step=UNREVISABLE, lookup=lookup(), **KEYED).work()
    keeper.back_up()
    tell(bench)
    bench.act("retry", STEP)
    bench.work()
    keeper.restore()
    keeper.resume()
    tell(bench)
    bench.work(DAY)
    step = bench.step(STEP)
    assert (step["state"], "retry" in available(step), len(ledger.effects)) == ("unknown", False, 2)
