"""Rule 9: named times are kept."""

from email.utils import formatdate
from time import asctime, gmtime, strftime

import pytest

from tests.support.calls import action, available, epoch, iso
from tests.support.definitions import KEYED, one_step
from tests.support.destination import created, reply

pytestmark = pytest.mark.both_databases

NOW = 1_900_000_000


def limited(bench, destination, answer, **contract):
    destination.on("POST /book", answer, created())
    bench.define(one_step(**contract)).start("w")
    bench.work()
    return bench.step("r/book")


@pytest.mark.parametrize(
    "after",
    [
        "90",
        formatdate(NOW + 90, usegmt=True),
        strftime("%A, %d-%b-%y %H:%M:%S GMT", gmtime(NOW + 90)),
        asctime(gmtime(NOW + 90)),
    ],
)
def test_case_8_named_time_holds_even_against_a_person(bench, destination, after):
    step = limited(bench, destination, reply(429, Retry_After=after))
    assert (step["state"], epoch(step["next_at"])) == ("rate_limited", NOW + 90)
    assert epoch(action(step, "retry")["available_at"]) == NOW + 90
    assert "wait" in available(step)
    assert not any(each["primary"] for each in step["actions"])
    assert bench.try_to("retry", "r/book").json["code"] == "action_unavailable"
    bench.act("revise", "r/book", input={"amount": 1})
    bench.work(89.9)
    assert len(destination.received) == 1
    bench.work(0.2)
    assert bench.step("r/book")["ending"] == "verified_success"


@pytest.mark.parametrize(
    "after",
    [
        formatdate(NOW - 90, usegmt=True),
        "-1",
        "0",
        "nan",
        "inf",
        "1e9",
        "9" * 5000,
        "soon",
        "",
        "٩",
    ],
    ids=lambda after: after[:12],
)
def test_case_8_senseless_time_backs_off_as_usual(bench, destination, after):
    step = limited(bench, destination, reply(429, Retry_After=after))
    assert step["state"] == "rate_limited"
    assert 1 <= epoch(step["next_at"]) - NOW <= 1.25


def test_date_is_read_by_the_destinations_clock_when_that_is_behind(bench, destination):
    answer = reply(429, Retry_After=formatdate(NOW - 510), Date=formatdate(NOW - 600))
    assert epoch(limited(bench, destination, answer)["next_at"]) == NOW + 90


@pytest.mark.parametrize("until", [90, NOW + 90, iso(NOW + 90)])
def test_contract_can_read_the_time_from_elsewhere(bench, destination, until):
    limit = {"when": "{{ reply.status == 403 }}", "until": "{{ reply.json.reset }}"}
    step = limited(bench, destination, reply(403, {"reset": until}), rate_limit=limit)
    assert epoch(step["next_at"]) == NOW + 90


def test_time_named_by_a_reply_that_proves_nothing_is_kept_too(bench, destination):
    step = limited(bench, destination, reply(503, Retry_After=90), **KEYED)
    assert (step["state"], epoch(step["next_at"])) == ("unknown", NOW + 90)


def test_waiting_uses_up_no_attempts(bench, destination):
    destination.on("POST /book", *[reply(429, Retry_After=5)] * 7, created())
    bench.define(one_step(retry={"attempts": 1})).start("w")
    bench.work(60)
    assert bench.step("r/book")["ending"] == "verified_success"


@pytest.mark.parametrize(("holds", "sent"), [("adapter", 1), ("step", 2)])
def test_window_holds_the_adapter_or_the_step_as_the_contract_says(bench, destination, holds, sent):
    limited(bench, destination, reply(429, Retry_After=90), rate_limit={"holds": holds})
    bench.start("w", "other")
    bench.work(89)
    assert len(destination.received) == sent
    bench.work(2)
    assert len(destination.received) == 3


def test_wait_of_over_a_day_needs_review_and_an_admin_may_lift_it(bench, destination):
    step = limited(bench, destination, reply(429, Retry_After=3 * 86400))
    bench.start("w", "other")
    assert step["category"] == "review_required"
    assert bench.try_to("approve", "r/book", who="operator", reason="A mistake.").status == 403
    bench.act("approve", "r/book", reason="Support says that it was a mistake.")
    bench.work()
    assert [run["state"] for run in bench.get("/runs")["items"]] == ["closed", "closed"]
