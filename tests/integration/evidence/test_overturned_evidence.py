"""A refusal by callback, or an absence, whose definition is corrected afterwards."""

import pytest

from app.engine.maintenance.verify import verify
from tests.support.calls import action
from tests.support.definitions import lookup, progress
from tests.support.destination import reply
from tests.support.guards import CALLBACK, SECRET, Delivery, guarded, signed
from tests.support.ledger_bank import CORRECT, PAYMENT, Bank, payouts

pytestmark = pytest.mark.both_databases
STEP, NEW_INPUT, ONCE = "r/book", {**CORRECT, "note": "new"}, {"retry": {"attempts": 1}}
BROAD = {**CALLBACK, "rejected": "{{ body.type != 'made' }}"}
ACTIONS = {"retry": {}, "revise": {"input": {"amount": 6}}, "adopt": {"reason": "Corrected."}}


@pytest.fixture
def bank(bench, destination, monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)
    made = Bank(destination)
    destination.on("GET /other", reply(200, {"data": []}))
    yield made
    assert set(made.paid.values()) <= {1}
    assert verify(bench.engine).differences == []


def send(bench, bank, fate, **contract):
    bank.fates["r"] = fate
    bench.define(payouts(**contract)).start("w", input=PAYMENT)
    bench.work(5)


def tell(bench, kind):
    content, headers = signed({"type": kind, "key": bench.step(STEP)["key"], "id": "t-1"})
    bench.client.post("/api/v1/callbacks/book", data=content, headers=headers)
    return bench.step(STEP)["state"]


def then(bench, name, definitions=None):
    if definitions:
        bench.define(definitions)
    bench.act(name, STEP, **ACTIONS[name])
    bench.work(3600)
    return bench.step(STEP)


@pytest.mark.parametrize("name", ACTIONS)
def test_a_refusal_under_a_replaced_callback_test_becomes_a_doubt(bench, bank, name):
    send(bench, bank, "reply_lost", callback=BROAD)
    assert tell(bench, "pending") == "rejected"
    step = then(bench, name, payouts(NEW_INPUT, callback=CALLBACK))
    assert (step["state"], len(bank.destination.received)) == ("unknown", 1)


def test_the_test_that_read_the_callback_counts_and_a_true_refusal_settles_it(bench, bank):
    send(bench, bank, "request_lost", callback=CALLBACK)
    assert tell(bench.define(payouts(callback=BROAD)), "pending") == "rejected"
    assert then(bench, "retry", payouts(callback=CALLBACK))["state"] == "unknown"
    assert tell(bench, "refused") == "rejected"
    assert then(bench, "retry", payouts(callback=CALLBACK, timeout="9s"))["state"] == "resolved"


def test_queued_work_that_such_a_callback_refused_is_polled_again(bench, bank):
    bank.destination.on("GET /book/t-1", reply(200, {"status": "done"}))
    send(bench, bank, None, callback=BROAD, progress=progress())
    assert tell(bench, "pending") == "rejected"
    step = then(bench, "retry", payouts(callback=CALLBACK, progress=progress()))
    assert (step["state"], step["references"]) == ("resolved", ["t-1"])


def test_a_guard_does_not_let_such_a_write_through(bench, bank):
    Delivery(bench.define(guarded(callback=BROAD)))
    bench.wait(3600)
    assert tell(bench, "pending") == "rejected"
    bench.define(guarded(callback=CALLBACK)).act("retry", STEP)
    Delivery(bench)
    step = bench.step(STEP)
    assert (step["state"], step["attempt_count"]) == ("unknown", 1)


@pytest.mark.parametrize("name", ["retry", "adopt"])
def test_an_absence_by_a_wrong_lookup_is_looked_up_again(bench, bank, name):
    send(bench, bank, "reply_lost", lookup=lookup("other"), **ONCE)
    bench.work(600)
    assert bench.step(STEP)["state"] == "retryable"
    bench.define(payouts(NEW_INPUT, lookup=lookup(), **ONCE))
    assert "no longer counts" in " ".join(action(bench.step(STEP), "adopt")["will"])
    assert then(bench, name)["references"] == ["t-1"]


@pytest.mark.parametrize(
    ("name", "fixed", "state"),
    [
        ("adopt", {"lookup": lookup()}, "resolved"),
        ("retry", {"lookup": lookup()}, "unknown"),
        ("retry", {}, "unknown"),
        ("retry", {"lookup": lookup("other", absent_after="1d")}, "unknown"),
        ("retry", {"lookup": lookup("other", absent_after="5s"), "timeout": "9s"}, "resolved"),
    ],
)
def test_a_lost_write_is_sent_again_once_the_current_lookup_rules_it_out(
    bench, bank, name, fixed, state
):
    send(bench, bank, "request_lost", lookup=lookup("other"), **ONCE)
    bench.work(600)
    assert then(bench, name, payouts(**fixed, **ONCE))["state"] == state
