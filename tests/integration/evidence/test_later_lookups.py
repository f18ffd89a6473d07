"""A lookup that is added or corrected while steps are in doubt."""

import pytest

from tests.support.calls import action, available
from tests.support.definitions import lookup
from tests.support.destination import reply
from tests.support.ledger_bank import PAYMENT, Bank, payouts

pytestmark = pytest.mark.both_databases


@pytest.fixture
def bank(destination):
    return Bank(destination)


def doubt(bench, bank, before=None, **fates):
    bench.define(payouts(**before or {}))
    bank.fates |= fates
    for run in fates:
        bench.start("w", run, PAYMENT)
    bench.work(7200)
    assert bench.count("state=unknown") == len(fates)


@pytest.mark.parametrize("before", [None, {"lookup": lookup("boook", attempts=2)}])
def test_it_finds_an_effect_with_no_approval_and_proves_no_absence(bench, bank, before):
    doubt(bench, bank, before, made="reply_lost", lost="request_lost")
    bench.define(payouts(lookup=lookup(attempts=2))).work(7200)
    made, lost = bench.step("made/book"), bench.step("lost/book")
    assert (made["ending"], made["references"]) == ("verified_success", ["t-1"])
    assert (lost["state"], lost["dead"]) == ("unknown", True)
    assert bank.paid == {"made": 1}
    asked = {request.query["key"][0] for request in bank.destination.got("GET /book")}
    assert len(asked - {made["key"], lost["key"]}) == 1


def test_a_replaced_lookup_no_longer_shows_absence(bench, bank):
    bank.destination.on("GET /other", reply(200, {"data": []}))
    bench.define(payouts(lookup=lookup("other")))
    bank.fates["r"] = "reply_lost"
    bench.start("w", input=PAYMENT)
    bench.work(10)
    bench.define(payouts(lookup=lookup())).work(7200)
    assert (bench.step("r/book")["references"], bank.paid) == (["t-1"], {"r": 1})


@pytest.mark.parametrize(
    "answer",
    [
        lambda request, key: reply(200, {"data": [{"id": "t-9"}]}),
        lambda request, key: reply(
            200 if request.query["key"] == [key] else 500, {"data": [{"id": "t-9"}]}
        ),
    ],
    ids=["ignores the key", "does not answer for an unused key"],
)
def test_what_it_finds_does_not_count_unless_an_unused_key_finds_nothing(bench, bank, answer):
    doubt(bench, bank, r="request_lost")
    key = bench.step("r/book")["key"]
    bank.destination.on("GET /book", lambda request: answer(request, key))
    bench.define(payouts(lookup=lookup(attempts=3))).work(7200)
    step = bench.step("r/book")
    assert (step["state"], step["references"], step["dead"]) == ("unknown", [], True)
    assert "adopt" in available(step)


def test_two_steps_are_not_given_one_reference(bench, bank):
    doubt(bench, bank, a="reply_lost", b="request_lost")
    keys = [[bench.step(f"{run}/book")["key"]] for run in "ab"]
    bank.destination.on(
        "GET /book",
        lambda request: reply(200, {"data": [{"id": "t-1"}] * (request.query["key"] in keys)}),
    )
    bench.time += 3600
    bench.define(payouts(lookup=lookup())).work(7200)
    steps = sorted((bench.step(f"{run}/book") for run in "ab"), key=lambda step: step["state"])
    assert [step["references"] for step in steps] == [["t-1"], []]
    assert action(steps[1], "check")["reason"] == "lookup_distrusted"


def test_one_that_does_not_ask_by_the_key_waits_for_an_adoption(bench, bank):
    doubt(bench, bank, r="reply_lost")
    bank.destination.on("GET /by-payee", reply(200, {"data": [{"id": "t-1"}]}))
    http = {"url": "{{ env('URL') }}/by-payee", "query": {"to": "{{ input.to }}"}}
    bench.define(payouts(lookup=lookup(http=http))).work(7200)
    assert not bank.destination.got("GET /by-payee")
    bench.act("adopt", "r/book", reason="Each payee is paid once.")
    bench.work(60)
    assert bench.step("r/book")["references"] == ["t-1"]


def test_one_in_flight_during_an_adoption_shows_no_absence(bench, bank):
    bank.destination.on("GET /other", reply(200, {"data": []}))
    bench.define(payouts(lookup=lookup("other")))
    bank.fates["r"] = "reply_lost"
    bench.start("w", input=PAYMENT)
    bench.work()
    bench.wait(3600)
    reports = bench.send(bench.claim())
    bench.define(payouts(lookup=lookup())).act("adopt", "r/book", reason="Wrong URL.")
    bench.record(reports)
    bench.work(7200)
    assert (bench.step("r/book")["references"], bank.paid) == (["t-1"], {"r": 1})
