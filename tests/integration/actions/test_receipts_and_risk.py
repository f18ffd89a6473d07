"""What people may conclude about a doubt: manual receipts and accepted risk."""

import pytest

from tests.support.calls import action, available, epoch, iso
from tests.support.definitions import lookup, one_step, order, progress
from tests.support.destination import created, hang_up
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases

NOW = 1_900_000_000  # 2030-03-17 17:46:40 UTC.


@pytest.fixture
def doubted(bench, destination):
    destination.on("POST /book", hang_up, created("x-2"))
    bench.define(one_step(if_duplicated="Two vans come.")).start("w")
    bench.work(60)
    return bench.step("r/book")


def attach(bench, finding="exists", target="r/book", **fields):
    return bench.try_to(
        "attach_receipt", target, "operator", **bench.receipt(target, finding, **fields)
    )


def test_receipt_of_an_effect_ends_the_step_under_its_authors_name(bench, doubted):
    assert attach(bench, reference=" \tx-1\u00a0\r\n", limitation="The date differs.").status == 202
    step = bench.step("r/book")
    assert (step["ending"], step["references"]) == ("manual_receipt", ["x-1"])
    receipt = step["evidence"]["receipts"][0]
    assert (receipt["type"], receipt["author"]) == ("manual_effect", "operator")
    assert receipt["contract_version"] == step["evidence"]["intent"]["contract_version"]
    assert receipt["limitation"] == "The date differs."


def test_receipt_of_absence_sends_nothing_until_a_person_retries(bench, destination, doubted):
    assert attach(bench, "absent").status == 202
    bench.work(86400)
    assert (bench.step("r/book")["state"], len(destination.received)) == ("retryable", 1)
    bench.act("retry", "r/book")
    bench.work()
    assert bench.step("r/book")["references"] == ["x-2"]


@pytest.mark.parametrize(
    ("finding", "fields", "field"),
    [
        ("maybe", {}, "finding"),
        ("exists", {"reference": " "}, "reference"),
        ("exists", {"reference": "x\ud800"}, "reference"),
        ("exists", {"reference": "x-1", "observed_at": iso(NOW - 120)}, "observed_at"),
        ("absent", {"reference": "x-1"}, "reference"),
        ("absent", {"input_digest": "sha256:" + "0" * 64}, "input_digest"),
        ("absent", {"source": ""}, "source"),
        ("absent", {"observed_at": iso(NOW + 3600)}, "observed_at"),
        ("absent", {"observed_at": iso(NOW - 1)}, "observed_at"),
        ("absent", {"observed_at": "2030-03-17T17:47:00"}, "observed_at"),
        ("absent", {"observed_at": "03/04/2030 17:47"}, "observed_at"),
        ("absent", {"observed_at": NOW}, "observed_at"),
    ],
)
def test_invalid_receipt_gets_errors_by_field_and_changes_nothing(
    bench, doubted, finding, fields, field
):
    answer = attach(bench, finding, **fields)
    assert (answer.status, [*answer.json["errors"]]) == (422, [field])
    assert bench.step("r/book") == doubted


@pytest.mark.parametrize(
    "spelling",
    [
        "2030-03-17T17:47:00Z",
        "2030-03-17t17:47:00.000000000z",
        " 2030-03-17 17:47 UTC ",
        "2030-03-17 18:47:00 +0100",
        "20300317T124700-05",
        "2030-W11-7T17:47:00,0+00:00",
    ],
)
def test_time_is_accepted_in_any_unambiguous_iso_spelling(bench, doubted, spelling):
    assert attach(bench, "absent", observed_at=spelling).status == 202
    assert epoch(bench.step("r/book")["evidence"]["receipts"][0]["observed_at"]) == NOW + 20


def test_time_may_be_rounded_down_to_the_minute_of_the_write(bench, doubted):
    assert attach(bench, reference="x-1", observed_at="2030-03-17 17:46 UTC").status == 202


def test_reference_of_an_earlier_step_of_the_run_is_questioned(bench, destination):
    destination.on("POST /hold", created("h-1"))
    destination.on("POST /pay", hang_up)
    bench.define(order()).start("w")
    bench.work()
    [warning] = action(bench.step("r/pay"), "attach_receipt")["form"]["warnings"]
    assert (warning["value"], warning["text"][:9]) == ("h-1", "Step hold")
    assert attach(bench, target="r/pay", reference="h-1").status == 202
    assert bench.step("r/pay")["evidence"]["receipts"][0]["warning"] == warning["text"]


def test_absence_waits_for_the_contracts_absent_after(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step(lookup=lookup(attempts=0))).start("w")
    bench.work(59)
    assert "17:47:40 UTC" in attach(bench, "absent").json["errors"]["observed_at"][0]


def test_reference_of_another_step_is_refused_by_name(bench, doubted):
    bench.start("w", "other")
    bench.work()
    assert attach(bench, reference="x-2").json["errors"] == {
        "reference": ["This reference belongs to step other/book."]
    }


@pytest.mark.parametrize(("result", "state"), [("done", "resolved"), ("rejected", "rejected")])
def test_queued_work_needs_its_business_result(bench, destination, result, state):
    destination.on("POST /book", hang_up)
    bench.define(one_step(progress=progress())).start("w")
    bench.work()
    attach(bench, reference="x-1")
    assert bench.step("r/book")["state"] == "accepted"
    assert [*attach(bench, reference="x-1").json["errors"]] == ["business_result"]
    attach(bench, reference="x-1", business_result=result)
    assert bench.step("r/book")["state"] == state


def test_review_of_a_duplicate_risk_says_what_is_at_stake(doubted):
    review = {
        s["heading"]: " ".join(s["sentences"]) for s in action(doubted, "risk_duplicate")["review"]
    }
    assert review["What a duplicate would change"] == "Two vans come."
    assert "no lookup" in review["Why it cannot be verified"]
    assert "17:46:40 UTC" in review["What was checked"]
    assert "cancel" in review["Whether it could be withdrawn"]


def test_duplicate_risk_authorizes_exactly_one_send(bench, destination, doubted):
    destination.on("POST /book", hang_up)
    bench.act("risk_duplicate", "r/book", reason="The customer is waiting.")
    bench.work(86400)
    assert [each.headers["Idempotency-Key"] for each in destination.received] == [
        key_of("r/book")
    ] * 2
    step = bench.step("r/book")
    assert (step["state"], step["evidence"]["receipts"][0]["type"]) == ("unknown", "accepted_risk")


@pytest.mark.parametrize(
    ("finding", "fields", "claim"),
    [("absent", {}, "verified_success"), ("exists", {"reference": "x-1"}, "duplicated")],
)
def test_evidence_about_the_first_send_can_follow_a_risk(bench, doubted, finding, fields, claim):
    bench.act("risk_duplicate", "r/book", reason="The customer is waiting.")
    bench.work()
    step = bench.step("r/book")
    assert (step["ending"], step["category"]) == ("accepted_uncertainty", "accepted_risk")
    assert attach(bench, finding, **fields).status == 202
    step = bench.step("r/book")
    assert (step["ending"] or step["state"]) == claim


def test_duplicate_risk_waits_while_a_safe_path_is_left(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step(lookup=lookup())).start("w")
    bench.work()
    assert action(bench.step("r/book"), "risk_duplicate")["reason"] == "safe_path_left"


def test_doubt_cannot_be_waived_but_can_be_closed_as_a_doubt(bench, doubted):
    assert "waive" not in available(doubted)
    bench.act("accept_uncertainty", "r/book", reason="Too small to chase.", proceed=False)
    step = bench.step("r/book")
    assert (step["ending"], step["references"]) == ("accepted_uncertainty", [])
    assert step["evidence"]["gaps"] == doubted["evidence"]["gaps"]
    assert bench.run()["plain"]["heading"] == "Closed, outcome unconfirmed"
