"""Replies that a contract declares to mean "nothing was done; try again later"."""

import pytest

from app.definitions.load import from_text
from app.wording.calls import of_adapter
from tests.support.calls import epoch
from tests.support.definitions import KEYED, one_step
from tests.support.destination import created, hang_up, reply

BUSY = "{{ reply.status in [409, 503] }}"


def first_attempt(bench, destination, *answers, **contract):
    destination.on("POST /book", *answers)
    bench.define(one_step(**contract)).start("w")
    bench.work()
    return bench.step("r/book")


@pytest.mark.parametrize("status", [409, 503])
def test_retryable_reply_is_sent_again_after_its_named_time(bench, destination, status):
    busy = reply(status, {"error": "locked"}, Retry_After=90)
    step = first_attempt(bench, destination, busy, created(), retryable=BUSY)
    assert (step["state"], step["error"]) == ("retryable", "refused_for_now")
    assert epoch(step["next_at"]) == bench.now() + 90
    assert "locked" in step["evidence"]["observations"][0]["text"]
    bench.work(89)
    assert len(destination.received) == 1
    bench.work(2)
    assert bench.step("r/book")["ending"] == "verified_success"


def test_retryable_replies_use_up_attempts(bench, destination):
    first_attempt(bench, destination, reply(503), retryable=BUSY, retry={"attempts": 3})
    bench.work(600)
    step = bench.step("r/book")
    assert (step["state"], step["category"]) == ("retryable", "review_required")
    assert len(destination.received) == 3


def test_retryable_reply_does_not_clear_an_earlier_doubt(bench, destination):
    first_attempt(bench, destination, hang_up, reply(503), retryable=BUSY, **KEYED)
    bench.work(600)
    assert len(destination.received) == 5
    assert bench.step("r/book")["state"] == "unknown"


@pytest.mark.parametrize(("test", "state"), [("retryable", "retryable"), ("rejected", "rejected")])
@pytest.mark.parametrize("status", [307, 308])
def test_contract_can_name_a_redirect_that_asks_for_a_resend(
    bench, destination, status, test, state
):
    contract = {test: "{{ reply.status in [307, 308] }}"}
    assert first_attempt(bench, destination, reply(status), **contract)["state"] == state


@pytest.mark.parametrize("test", ["retryable", "rejected"])
@pytest.mark.parametrize(
    ("status", "condition"),
    [(301, "== 301"), (302, "!= 200"), (303, "!= 200"), (307, "!= 200"), (308, ">= 300")],
)
def test_other_redirects_and_broad_tests_prove_nothing(bench, destination, status, condition, test):
    contract = {test: f"{{{{ reply.status {condition} }}}}"}
    step = first_attempt(bench, destination, reply(status), **contract)
    assert (step["state"], step["error"]) == ("unknown", "redirected")


def test_check_says_what_retryable_does():
    def said(**contract):
        return " ".join(of_adapter(from_text(one_step(**contract)).adapters["book"]))

    assert "tried again" in said(retryable=BUSY)
    assert "tried again" not in said()
