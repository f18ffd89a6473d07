"""The data behind the destinations page, conflicts between pauses, and the retry of absences."""

import pytest

from app.storage.queries import destinations
from app.storage.queries.destinations import HOUR, Hourly
from app.storage.queries.metrics import Total
from tests.support.bank import Bank
from tests.support.definitions import KEYED, lookup, one_step

PAUSE = "/pauses/adapter/book"


def book(bench):
    return bench.get("/destinations", who="viewer")["items"][0]


@pytest.mark.both_databases
def test_counts_equal_their_lists_and_only_absent_steps_are_retried(bench, destination):
    bank = Bank(bench, destination).define()
    bank.pay(earlier="lost", a="paid")
    bank.apply(other := bank.preview())
    bank.pay(made="lost_reply", lost="lost", refused="refused", z="paid", last="lost")
    bench.start("w", "waiting", {"order": "waiting", "amount": 1})
    counts = book(bench)["counts"]
    assert all(bench.count(each["filters"]) == each["count"] for each in counts.values())
    assert [counts[name]["count"] for name in ("in_doubt", "need_person", "scheduled")] == [3, 5, 1]
    assert bench.step("lost/book")["among_doubts"]

    view = bank.preview()
    assert bench.count(f"absent_in={view['id']}") == 0
    bank.apply(view)
    for statement, run in ((view, "lost"), (other, "earlier")):
        shown = bench.get(f"/statements/{statement['id']}")
        listed = bench.get(f"/steps?{shown['retry_filters']}")["items"]
        assert (shown["to_retry"], [each["run"] for each in listed]) == (1, [run])
    assert not bench.step("last/book")["among_doubts"]


@pytest.mark.both_databases
def test_an_hour_replaces_the_same_hour_of_the_day_before(bench):
    now = int(bench.define(one_step()).time // HOUR)
    for hour, outcome, total in (
        (now - 24, "succeeded", Total(9, 9.0)),
        (now - 25, "unclear", Total(9, 9.0)),
        (now, "succeeded", Total(1, 1.0)),
        (now - 24, "succeeded", Total(9, 9.0)),
        (now, "succeeded", Total(2, 0.5)),
    ):
        with bench.engine.store.write() as conn:
            destinations.add_calls(conn, {Hourly("book", hour, outcome): total})
    found = book(bench)
    assert [each["calls"] for each in found["hours"]] == [*[0] * 23, 3]
    assert (found["hours"][-1]["mean_seconds"], found["health"]) == (0.5, "answering")


@pytest.mark.parametrize(
    ("contract", "fields"),
    [
        ({}, ["lookup", "idempotency.holds_for", "statement"]),
        (KEYED, ["lookup", "statement"]),
        ({**KEYED, "lookup": lookup(absent_after=None)}, ["lookup.absent_after", "statement"]),
        ({"lookup": lookup(absent_after="1m")}, []),
    ],
)
def test_gaps_name_the_fields_to_add(bench, contract, fields):
    assert [gap["field"] for gap in book(bench.define(one_step(**contract)))["gaps"]] == fields


@pytest.mark.both_databases
def test_a_pause_or_resume_of_what_has_changed_is_a_conflict(bench):
    running = {"expected_revision": book(bench.define(one_step()))["pause_revision"]}
    for _ in range(2):
        assert bench.api("PUT", PAUSE, {"reason": "A", **running}, who="operator").status == 200
    refused = bench.api("PUT", PAUSE, {"reason": "B", **running})
    assert (refused.status, refused.json["code"]) == (409, "stale_revision")
    first = book(bench)["pause_revision"]

    assert bench.api("PUT", PAUSE, {"reason": "B"}).status == 200
    assert bench.api("DELETE", f"{PAUSE}?expected_revision={first}").status == 409
    assert book(bench)["pause"]["reason"] == "B"
    resume = f"{PAUSE}?expected_revision={book(bench)['pause_revision']}"
    assert [bench.api("DELETE", resume).status for _ in range(2)] == [200, 200]
    assert book(bench)["pause"] is None
