"""Statements meet reversals, lists, withdrawals, retention and references that are keys."""

import json

import pytest

from app.adapters.call import key_uuid
from app.engine.maintenance.retention import Purger
from tests.support.bank import BY_VALUES, Bank
from tests.support.calls import iso
from tests.support.definitions import one_step
from tests.support.destination import created, hang_up
from tests.support.guards import CALLBACK, SECRET, signed
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases
CLEAN = {"a": "confirmed", "made": "found", "lost": "absent", "z": "confirmed"}
DAY = {"a": "paid", "made": "lost_reply", "lost": "lost", "z": "paid"}
REVERSES = {"callback": {**CALLBACK, "reversed": "{{ body.type == 'returned' }}"}}


@pytest.fixture
def bank(bench, destination, monkeypatch):
    monkeypatch.setenv("HOOK", SECRET)
    return Bank(bench, destination).define()


def give_back(bench, reference, key=None):
    content, headers = signed({"type": "returned", "key": key, "id": reference}, None)
    answer = bench.client.post("/api/v1/callbacks/book", data=content, headers=headers)
    return answer.json["status" if answer.status_code == 200 else "code"]


def references(bench, name):
    run, step = name.split("/")
    with bench.engine.read_only_unmasked() as uow:
        return uow.find(run).run.steps[step].evidence.references


@pytest.mark.parametrize(
    ("template", "spell"), [("{{ key }}", str), ("p-{{ key_uuid }}", lambda k: f"p-{key_uuid(k)}")]
)
def test_a_reference_that_is_made_from_the_key_stands_for_its_row(bank, bench, template, spell):
    bank.define(reference=template).pay(**DAY)
    assert bank.judge() == bank.judge(reference="Remittance") == CLEAN
    bank.rows.append(["twin", *bank.row("a")[1:]])
    bank.apply(bank.preview())
    assert references(bench, "made/book") == (spell(key_of("made/book")),)
    assert references(bench, "a/book") == (spell(key_of("a/book")), "twin")
    assert bank.preview()["pending"] == bank.preview(bank.rows[::-1])["pending"] == 0


def test_zeros_that_a_spreadsheet_dropped_are_put_back(bank, bench, destination):
    destination.on(
        "POST /book", lambda sent: created("0041") if sent.json["order"] == "a" else None
    )
    bank.pay(a="paid", made="lost_reply")
    rows = [[n, key_of(f"{run}/book"), "", "", "Booked."] for n, run in ((41, "a"), (42, "made"))]
    bank.apply(bank.preview(rows))
    assert references(bench, "made/book") == ("0042",)


def test_a_later_days_file_says_nothing_of_a_day_without_successes(bank, bench):
    monday = bank.pay(made="lost_reply").interval()
    bench.wait(60)
    bank.pay(z="paid")
    assert bank.judge(bank.without("made"), **monday)["made"] == "undecided: other_interval"


def test_a_returned_payment_is_not_found_again(bank, bench):
    bank.define(**REVERSES).pay(a="paid")
    give_back(bench, "tr_0001")
    assert bank.judge() == {"a": "ambiguous: refused_reference"}
    bench.wait(600)
    since = iso(bench.time)
    bank.pay(b="lost")
    same_values = [["tr_0001", "", "b", "11.50", "booked"]]
    assert bank.preview(same_values, **BY_VALUES, complete_from=since)["counts"]["found"] == 0
    bank.fates["a"] = "lost_reply"
    bench.act("retry", "a/book")
    bench.work(120)
    bank.apply(bank.preview())
    assert references(bench, "a/book") == ("tr_0002",)


def test_a_reversal_without_a_key_is_asked_for_again_until_its_write_is_answered(bank, bench):
    bank.define(**REVERSES).fates["made"] = "lost_reply"
    assert give_back(bench, "theirs") == "ignored"
    bench.start("w", "made", {"order": "made", "amount": 1})
    reports = bench.send(bench.claim())
    assert give_back(bench, "tr_0001") == "reference_pending"
    bench.record(reports)
    assert give_back(bench, "tr_0001") == "reference_pending"
    bench.wait(10)
    bank.apply(bank.preview())
    assert [give_back(bench, each) for each in ("theirs", "tr_0001")] == ["ignored", "recorded"]


def test_a_reversal_that_only_a_wrong_receipt_tied_to_the_step_ends_no_doubt(bank, bench):
    bank.define(**REVERSES).pay(made="lost_reply")
    bench.act("attach_receipt", "made/book", **bench.receipt("made/book", reference="theirs"))
    assert give_back(bench, "theirs") == "recorded"
    bench.act("retract", "made/book", reason="Copied from the wrong line.")
    assert bench.step("made/book")["state"] == "unknown"
    assert bench.try_to("retry", "made/book").status == 409
    bank.apply(bank.preview())
    assert bench.run("made")["fulfilled"]
    bench.check_projections()


@pytest.mark.parametrize(("writes", "state"), [(1, "rejected"), (2, "unknown")])
def test_a_reversal_with_the_key_outlives_a_retraction(bank, bench, writes, state):
    bank.define(**REVERSES).pay(made="lost_reply")
    for _ in range(writes - 1):
        bank.fates["made"] = "lost_reply"
        bench.act("risk_duplicate", "made/book", reason="Urgent.")
        bench.work(120)
    bank.apply(bank.preview(bank.rows[:1]))
    give_back(bench, "tr_0001", key_of("made/book"))
    bench.act("retract", "made/book", reason="Unsure.")
    assert bench.step("made/book")["state"] == state
    assert bank.preview(bank.rows[:1])["counts"]["found"] == 0
    bench.check_projections()


def test_items_and_their_withdrawals_are_settled(bank, bench, destination):
    each = {"for_each": "{{ input.orders }}", "input": {"order": "{{ item }}", "amount": 1}}
    bench.define(one_step(step={**each, "revisable": []}, breaker=False))
    bank.fates = {"made": "lost_reply", "lost": "lost"}
    bench.start("w", "r", {"orders": ["a", "made", "lost"]})
    bench.work(10)
    bench.start("w", "z", {"orders": ["z"]})
    bench.work(120)
    for options in (BY_VALUES, {}):
        view = bank.preview(**options)
        assert [view["counts"][group] for group in ("confirmed", "found", "absent")] == [2, 1, 1]
    bank.apply(view)
    destination.on("POST /cancel", hang_up)
    bench.act("withdraw", "r/book.1", reference=bank.row("a")[0], reason="Not wanted.")
    bench.work(120)
    row = ["back", key_of("r/book.1.withdraw-1"), "", "", "booked"]
    assert bank.apply(bank.preview([row], adapter="cancel"))["accepted"] == 1
    assert bench.step("r/book.1")["ending"] == "counteracted"
    bench.check_projections()


def test_retention_removes_a_comparison_and_keeps_its_receipts(bank, bench):
    bench.define(json.dumps({**json.loads(one_step(breaker=False)), "retention": {"after": "1h"}}))
    view = bank.apply(bank.pay(**DAY).preview())
    for seconds, status in ((3000, 200), (700, 404)):
        bench.wait(seconds)
        Purger(bench.engine).advance()
        assert bench.api("GET", f"/statements/{view['id']}").status == status
    assert references(bench, "made/book") == ("tr_0002",)
    assert bench.get("/audit?kind=bulk_confirmed")["total"] == 1


@pytest.mark.sqlite_only
@pytest.mark.parametrize("padding", [b"\0", b"\0\0"])
def test_a_nul_in_a_file_is_named_as_the_cause(bank, bench, padding):
    bench.wait(10)
    content = b"Transfer id,Remittance,Status\nt1,Rent" + padding + b",booked\n"
    assert "NUL" in bank.upload(content).json["detail"]
