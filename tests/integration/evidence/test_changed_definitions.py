"""Rule 7: editing a definition reconciles nothing."""

from dataclasses import replace

import pytest

from tests.support.calls import action, available
from tests.support.definitions import KEYED, adapter, document, lookup, one_step
from tests.support.destination import created, hang_up, reply

pytestmark = pytest.mark.both_databases

ELSEWHERE = {"url": "{{ env('URL') }}/elsewhere"}
WITH_SECRET = {"headers": {"Authorization": "Bearer {{ secret('TOKEN') }}", "Key": "{{ key }}"}}


def test_step_without_doubt_takes_the_mended_adapter(bench, destination):
    destination.on("POST /book", created())
    bench.define(one_step(http={"url": "{{ env('TYPO') }}/book"})).start("w")
    bench.work()
    step = bench.step("r/book")
    assert (step["state"], step["error"]) == ("retryable", "setting_missing")
    assert "http.url: the environment variable TYPO is not set" in step["claim"]
    bench.define(one_step()).work(5)
    assert bench.step("r/book")["ending"] == "verified_success"


def test_run_keeps_its_workflow_version(bench, destination):
    destination.on("POST /book", created())
    bench.define(one_step()).start("w")
    bench.define(document({"book": adapter("book")}, {"other": {"adapter": "book"}})).work()
    assert [(s["name"], s["state"]) for s in bench.run()["steps"]] == [("book", "resolved")]


def test_deleted_adapter_blocks_its_steps_until_it_is_back(bench, destination):
    destination.on("POST /book", created())
    bench.define(one_step()).start("w")
    bench.define(document({"a": adapter("a")}, {"a": {"adapter": "a"}})).work(60)
    assert bench.get("/steps?state=policy_blocked")["total"] == 1
    bench.define(one_step()).work()
    assert bench.run()["state"] == "closed"


def test_doubt_stays_bound_to_the_request_and_the_endpoint_that_caused_it(bench, destination):
    destination.on("POST /book", hang_up, created())
    bench.define(one_step(**KEYED)).start("w", input={"amount": 5})
    bench.work()
    bench.environment["URL"] += "/moved"
    bench.define(one_step(**KEYED, http={**ELSEWHERE, "json": {"other": 1}})).work(10)
    assert [(each.path, each.json) for each in destination.received] == [
        ("/book", {"amount": 5})
    ] * 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, KEYED),
        (KEYED, {}),
        (KEYED, {"idempotency": {"holds_for": "1m"}}),
        ({"idempotency": {"holds_for": "1m"}}, KEYED),
        ({}, {"lookup": lookup()}),
        ({"lookup": lookup()}, {"lookup": lookup(absent_after=None)}),
        ({"lookup": lookup()}, {"lookup": lookup(absent_after="9d")}),
        ({"lookup": lookup(absent_after="9d")}, {"lookup": lookup()}),
    ],
)
def test_doubt_is_under_the_weaker_of_the_old_and_the_current_contract(
    bench, destination, old, new
):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": []}))
    bench.define(one_step(**old)).start("w")
    bench.work()
    bench.time += 120
    bench.define(one_step(**new)).work(3600)
    step = bench.step("r/book")
    assert (step["state"], "retry" in available(step)) == ("unknown", False)
    assert len(destination.got("POST /book")) == 1


@pytest.mark.parametrize("contract", [KEYED, {"lookup": lookup()}])
def test_changed_secret_holds_repeats_and_absence_until_approved(bench, destination, contract):
    destination.on("POST /book", hang_up, created())
    destination.on("GET /book", reply(200, {"data": []}))
    file = bench.folder / "token"
    file.write_text("first-secret\n")
    bench.environment["TOKEN_FILE"] = str(file)
    bench.define(one_step(**contract, http=WITH_SECRET)).start("w")
    bench.work()
    file.write_bytes(b"\xef\xbb\xbfsecond-secret\r\n")
    bench.work(86400 / 2)
    step = bench.step("r/book")
    assert (step["state"], step["category"]) == ("unknown", "review_required")
    assert action(step, "approve")["reason"] == "secret_changed"
    bench.act("approve", "r/book", reason="Rotated, for the same account.")
    bench.work(10)
    assert bench.step("r/book")["state"] == "resolved"
    sent = [each.headers["Authorization"] for each in destination.got("POST /book")]
    assert sent == ["Bearer first-secret", "Bearer second-secret"]


def test_doubt_that_a_late_report_reopens_is_not_cleared_under_another_secret(bench, destination):
    destination.on("POST /book", hang_up, reply(429, Retry_After=3600))
    destination.on("GET /book", reply(200, {"data": []}))
    bench.environment["TOKEN"] = "first-secret"
    bench.define(one_step(lookup=lookup(), http=WITH_SECRET)).start("w")
    [report] = bench.send(bench.claim())
    bench.wait(200)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", "absent"))
    bench.environment["TOKEN"] = "second-secret"
    bench.act("retry", "r/book")
    bench.work(10)
    still_sending = replace(report.attempt_result.observation, ended_at=bench.time)
    bench.record(
        [replace(report, attempt_result=replace(report.attempt_result, observation=still_sending))]
    )
    bench.work(7200)
    step = bench.step("r/book")
    assert (step["state"], step["category"]) == ("unknown", "no_evidence_path")
    assert len(destination.got("POST /book")) == 2
