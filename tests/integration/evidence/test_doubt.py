"""Rules 2 to 4: a write is unknown until shown otherwise, and repeated only under a live key."""

import pytest

from tests.support.calls import action, available
from tests.support.definitions import KEYED, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases

HOUR = 3600
REFUSED = reply(422, {"error": "no_such_address"})


def test_reply_with_a_reference_verifies_the_step_and_closes_the_run(bench, destination):
    destination.on("POST /book", created("x-7"))
    bench.define(one_step()).start("w")
    bench.work()
    step = bench.step("r/book")
    assert (step["ending"], step["references"]) == ("verified_success", ["x-7"])
    [observation] = step["evidence"]["observations"]
    assert step["justified_by"] == observation["id"]
    assert step["evidence"]["receipts"][0]["caused_by"] == observation["id"]
    assert destination.received[0].headers["Idempotency-Key"] == step["key"] == key_of("r/book")
    assert bench.run()["state"] == "closed"


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (hang_up, "connection_lost"),
        (lambda _: iter([created()[:-4]]), "connection_lost"),
        (lambda _: iter([b"220 mail.invalid ESMTP\r\n\r\n"]), "reply_unreadable"),
        (reply(500, {"error": "internal"}), "undeclared_status"),
        (reply(400), "undeclared_status"),
        (reply(303, Location="/elsewhere"), "redirected"),
        (reply(307, Location="/book"), "redirected"),
        (reply(200, b"<html>"), "no_reference"),
        (reply(201, {}), "no_reference"),
        *[(created(bad), "no_reference") for bad in (None, "", " ", True, 1.5, ["x"], "x" * 513)],
    ],
)
def test_write_without_proof_is_unknown_and_never_repeated(bench, destination, answer, code):
    destination.on("POST /book", answer)
    bench.define(one_step()).start("w")
    bench.work(48 * HOUR)
    step = bench.step("r/book")
    assert (step["state"], step["error"]) == ("unknown", code)
    assert (step["category"], step["dead"], step["next_at"]) == ("no_evidence_path", True, None)
    assert not any(each["primary"] for each in step["actions"])
    assert available(step) == {"attach_receipt", "risk_duplicate", "accept_uncertainty", "stop"}
    assert step["evidence"]["gaps"][0]["text"] == (
        f"Nothing confirms or rules out a booking under key {key_of('r/book')}."
    )
    assert len(destination.received) == 1


def test_refused_connection_is_retried_until_attempts_run_out(bench, destination):
    destination.close()
    bench.define(one_step(retry={"attempts": 3})).start("w")
    bench.work()
    assert bench.step("r/book")["category"] == "retry_scheduled"
    bench.work(HOUR)
    step = bench.step("r/book")
    assert (step["state"], step["category"]) == ("retryable", "review_required")
    assert [each["outcome"] for each in step["attempts"]] == ["not_sent"] * 3
    assert action(step, "retry")["primary"]


def test_declared_rejection_waits_for_a_person(bench, destination):
    destination.on("POST /book", REFUSED)
    bench.define(one_step()).start("w")
    bench.work(HOUR)
    step = bench.step("r/book")
    assert step["state"] == "rejected"
    assert "no_such_address" in step["claim"]
    assert action(step, "revise")["primary"]
    assert len(destination.received) == 1


@pytest.mark.parametrize(
    ("tests", "state"),
    [
        ({"rejected": "{{ not reply.json.ok }}"}, "rejected"),
        ({"rate_limit": {"when": "{{ not reply.json.ok }}"}}, "rate_limited"),
        ({"rejected": "{{ true }}", "succeeded": "{{ true }}"}, "unknown"),
        ({"rejected": "{{ true }}", "rate_limit": {"when": "{{ true }}"}}, "unknown"),
        ({"rejected": "{{ reply.json.missing == 1 }}"}, "resolved"),
        ({"rejected": "{{ 'false' }}"}, "unknown"),
        ({"succeeded": "{{ reply.json.missing }}"}, "unknown"),
    ],
)
def test_declared_tests_outrank_defaults_and_prove_nothing_if_they_clash_or_fail(
    bench, destination, tests, state
):
    destination.on("POST /book", reply(200, {"ok": False, "id": "x-1"}))
    bench.define(one_step(**tests)).start("w")
    bench.work()
    assert bench.step("r/book")["state"] == state


def test_live_key_settles_a_doubt_with_the_same_bytes(bench, destination):
    destination.on("POST /book", hang_up, created())
    bench.define(one_step(**KEYED)).start("w", input={"amount": 5})
    bench.work()
    step = bench.step("r/book")
    assert (step["state"], step["category"]) == ("unknown", "retry_scheduled")
    assert action(step, "retry")["primary"]
    bench.work(10)
    assert bench.step("r/book")["ending"] == "idempotent_retry"
    first, second = destination.received
    assert (first.body, first.headers.items()) == (second.body, second.headers.items())


@pytest.mark.parametrize("later", [REFUSED, reply(429, Retry_After=5), "refused connection"])
def test_later_refusal_does_not_clear_earlier_doubt(bench, destination, later):
    destination.on("POST /book", hang_up, later)
    bench.define(one_step(**KEYED)).start("w")
    bench.work()
    revision = bench.step("r/book")["revision"]
    if later == "refused connection":
        destination.close()
    bench.work(4)
    step = bench.step("r/book")
    assert len(step["attempts"]) > 1
    assert (step["state"], step["revision"]) == ("unknown", revision)
    assert "revise" not in available(step)


@pytest.mark.parametrize(("marked", "state"), [("true", "rejected"), ("false", "unknown")])
def test_only_a_replayed_rejection_speaks_for_the_first_write(bench, destination, marked, state):
    destination.on("POST /book", hang_up, reply(422, {"error": "declined"}, replayed=marked))
    idempotency = {"holds_for": "1h", "replayed": "{{ reply.headers.get('Replayed') == 'true' }}"}
    bench.define(one_step(idempotency=idempotency)).start("w")
    bench.work(60)
    assert bench.step("r/book")["state"] == state


def test_case_3_retry_queued_in_the_keys_last_hour_is_not_sent_after_it(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step(**KEYED, retry={"attempts": 1})).start("w")
    bench.work(23.5 * HOUR)
    assert bench.get("/steps?category=deadline_near")["total"] == 1
    operation = bench.act("retry", "r/book")
    bench.time += HOUR
    assert bench.claim() == []
    step = bench.step("r/book")
    assert (step["state"], step["category"]) == ("unknown", "no_evidence_path")
    assert "key is valid only until" in step["outlook"]
    assert "key is valid only until" in step["timeline"][-1]["text"]
    assert bench.get(f"/operations/{operation['id']}")["completion"] == "dropped"
    assert len(destination.received) == 1


@pytest.mark.parametrize(("left", "repeats"), [(10.5, 1), (9.5, 0)])
def test_repeat_must_be_able_to_end_before_the_key_does(bench, destination, left, repeats):
    destination.on("POST /book", hang_up, created())
    bench.define(one_step(**KEYED)).start("w")
    bench.work()
    bench.time += 24 * HOUR - left
    bench.work()
    assert len(destination.received) == 1 + repeats


def test_repeat_claimed_in_time_is_held_back_if_the_key_runs_out_before_the_send(
    bench, destination
):
    destination.on("POST /book", hang_up, created())
    bench.define(one_step(**KEYED)).start("w")
    bench.work()
    bench.time += 24 * HOUR - 11
    claims = bench.claim()
    bench.time += 2
    bench.record(bench.send(claims))
    assert bench.step("r/book")["attempts"][1]["code"] == "withheld"
    assert len(destination.received) == 1


def test_key_is_counted_from_the_first_send_and_not_the_latest(bench, destination):
    destination.on("POST /book", hang_up)
    retry = {"attempts": 100, "backoff": "25m", "max_backoff": "25m"}
    bench.define(one_step(idempotency={"holds_for": "1h"}, retry=retry)).start("w")
    bench.work(24 * HOUR)
    assert len(destination.received) == 3


def test_case_4_conflict_with_the_running_first_request_is_tried_again(bench, destination):
    destination.on("POST /book", hang_up, reply(409, {"error": "key_in_use"}), created())
    bench.define(one_step(**KEYED)).start("w")
    bench.work(1.5)
    step = bench.step("r/book")
    assert (step["state"], step["attempts"][1]["status"]) == ("unknown", 409)
    assert step["next_at"] is not None
    bench.work(10)
    assert bench.step("r/book")["ending"] == "idempotent_retry"


def test_step_stays_unknown_while_it_is_repeated(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step(**KEYED)).start("w")
    claims = bench.claim()
    assert bench.step("r/book")["state"] == "running"
    bench.record(bench.send(claims))
    bench.time += 5
    assert bench.claim()
    step = bench.step("r/book")
    assert (step["state"], step["next_at"] is None) == ("unknown", False)
