"""A mail whose recipients do not fit in one transaction reaches nobody twice, and says who."""

import asyncio
import random

import pytest

from app.adapters.sender import Sender
from app.adapters.transport import Gate
from app.engine.worker.leases import Report
from tests.support.bench import LEASE
from tests.support.calls import available
from tests.support.destination import reply
from tests.support.mail import HANG_UP, STALL, MailServer, define, first_attempt

PEOPLE = [f"p{number}@example.com" for number in range(150)]
FIVE = PEOPLE[:5]


@pytest.fixture
def server():
    made = MailServer(limit=2)
    yield made
    made.close()


def reached(server):
    return [address for each in server.stored for address in each.recipients]


def missed(step):
    return [each["address"] for each in step["result"]["refused"]]


@pytest.mark.parametrize(
    "answer",
    ["452 Too many recipients", "452 4.5.3 Later", "552 Full", "550 5.5.3 No", "451 4.5.3 No"],
)
def test_the_rest_follow_in_another_transaction(bench, server, answer):
    server.limit, server.too_many = 100, answer
    step = first_attempt(define(bench, server.port), PEOPLE)
    first, second = server.stored
    assert (first.recipients, second.recipients) == (PEOPLE[:100], PEOPLE[100:])
    assert first.content == second.content
    assert (step["error"], step["result"]["accepted"], missed(step)) == (None, PEOPLE, [])
    assert bench.run()["fulfilled"]


@pytest.mark.parametrize("answer", ["452 4.2.2 Mailbox full", "452 No room", "550 Who?"])
def test_one_recipients_refusal_holds_up_nobody_else(bench, server, answer):
    server.on(FIVE[1], answer, answer)
    step = first_attempt(define(bench, server.port), FIVE)
    assert reached(server) == step["result"]["accepted"] == [FIVE[0], *FIVE[2:]]
    assert (step["error"], missed(step)) == ("partly_refused", [FIVE[1]])


@pytest.mark.parametrize(
    ("what", "answers", "unconfirmed"),
    [
        ("greeting", [None, "421 Busy"], []),
        ("MAIL", [None, HANG_UP], []),
        (FIVE[3], [HANG_UP], []),
        ("DATA", [None, "554 No"], []),
        ("dot", [None, "451 Later"], []),
        ("dot", [None, HANG_UP], FIVE[2:4]),
        ("dot", [None, "what?"], FIVE[2:4]),
    ],
    ids=str,
)
def test_failure_of_a_later_transaction_names_who_is_left(
    bench, server, what, answers, unconfirmed
):
    server.on(what, *answers)
    first_attempt(define(bench, server.port), FIVE)
    bench.work(86_400)
    step = bench.step("r/mail")
    assert reached(server) == FIVE[:2] + unconfirmed
    assert (step["result"]["accepted"], step["result"]["unconfirmed"]) == (FIVE[:2], unconfirmed)
    assert missed(step) == FIVE[2 + len(unconfirmed) :]
    error = "partly_unconfirmed" if unconfirmed else "partly_refused"
    assert (step["error"], bench.count(f"error={error}")) == (error, 1)
    assert ("may have gone" in step["claim"]) == ("unknown" in step["headline"]) == any(unconfirmed)
    assert not {"retry", "revise", "risk_duplicate"} & available(step)
    assert not bench.run()["fulfilled"]


def test_doubt_about_the_first_transaction_stays_partial_once_it_is_settled(bench, server):
    server.on("dot", HANG_UP)
    assert first_attempt(define(bench, server.port), FIVE)["state"] == "unknown"
    bench.act("attach_receipt", "r/mail", **bench.receipt("r/mail", reference="Q1"))
    step = bench.step("r/mail")
    assert (step["error"], reached(server)) == ("partly_refused", FIVE[:2])
    assert f"not sent to the 3 recipients from {FIVE[2]} to {FIVE[4]}" in step["claim"]


def unreported(bench, people=FIVE):
    """Send a mail and let its lease expire. Return the reports that its worker did not make."""
    bench.start("w", input={"to": people})
    reports = bench.send(bench.claim())
    bench.wait(LEASE + 1)
    assert bench.step("r/mail")["state"] == "unknown"
    return reports


def attest(bench):
    bench.act("attach_receipt", "r/mail", **bench.receipt("r/mail", reference="Q1"))


@pytest.mark.parametrize("evidence", ["receipt", "lookup"])
def test_evidence_of_an_unreported_mail_does_not_claim_every_recipient(
    bench, server, destination, evidence
):
    server.on("greeting", None, "421 Busy")
    destination.on("GET /log", reply(200, ["Q1"]))
    http = {"url": "{{ env('URL') }}/log", "query": {"key": "{{ key }}"}}
    lookup = {"lookup": {"http": http, "references": "{{ reply.json }}", "complete": True}}
    unreported(define(bench, server.port, lookup if evidence == "lookup" else None))
    if evidence == "receipt":
        attest(bench)
    bench.work(86_400)
    step = bench.step("r/mail")
    assert (step["state"], step["error"]) == ("resolved", "partly_unconfirmed")
    assert "which recipients got it" in step["claim"]
    assert (reached(server), bench.run()["fulfilled"]) == (FIVE[:2], False)
    bench.check_projections()


@pytest.mark.parametrize(
    ("people", "smtp"), [(FIVE[:1], {}), (FIVE[:2], {"if_some_refused": "hold"})]
)
def test_receipt_settles_an_unreported_mail_that_cannot_be_divided(bench, server, people, smtp):
    unreported(define(bench, server.port, **smtp), people)
    attest(bench)
    assert bench.run()["fulfilled"]


@pytest.mark.parametrize("is_attested", [False, True])
@pytest.mark.parametrize(
    ("people", "what", "answer", "error"),
    [
        (FIVE, "dot", None, None),
        (FIVE, FIVE[4], "550 Who?", "partly_refused"),
        (FIVE[:2], "dot", HANG_UP, "connection_lost"),
        (FIVE, "dot", "554 Spam", "rejected"),
    ],
    ids=["all", "some", "unacknowledged", "nobody"],
)
def test_late_report_says_whom_the_mail_reached(
    bench, server, people, what, answer, error, is_attested
):
    server.on(what, answer)
    reports = unreported(define(bench, server.port), people)
    if is_attested:
        reference = (*reports[0].attempt_result.observation.references, "Q1")[0]
        bench.act("attach_receipt", "r/mail", **bench.receipt("r/mail", reference=reference))
    bench.record(reports)
    step = bench.step("r/mail")
    if is_attested and error == "rejected":  # The report disputes the receipt.
        assert (step["state"], step["error"]) == ("unknown", "lease_expired")
    elif is_attested and error == "connection_lost":
        assert bench.run()["fulfilled"]
    else:
        assert step["error"] == error
    assert "which recipients" not in step["claim"]


def test_held_mail_is_not_divided(bench, server):
    step = first_attempt(define(bench, server.port, if_some_refused="hold"), FIVE)
    assert (step["state"], server.stored) == ("retryable", [])


@pytest.mark.parametrize(
    ("what", "times", "error"), [("QUIT", 1, "partly_refused"), ("dot", 2, "partly_unconfirmed")]
)
def test_shutdown_keeps_what_earlier_transactions_did(bench, server, what, times, error):
    server.on(what, *[None] * (times - 1), STALL)
    define(bench, server.port).start("w", input={"to": FIVE})
    [claim] = bench.claim()

    async def cut_off():
        sender = Sender(bench.folder)
        task = asyncio.create_task(sender.perform(claim.call, Gate(lambda: True), bench.now))
        while server.asked.count(what) < times and not task.done():
            await asyncio.sleep(0.005)
        task.cancel()
        await sender.close()
        return await task

    bench.record([Report(claim.lease, asyncio.run(cut_off()))])
    assert (bench.step("r/mail")["error"], reached(server)) == (error, FIVE[: 2 * times])


def test_any_mix_of_failures_mails_nobody_twice_and_claims_nothing_false(bench, server):
    chance = random.Random(5)
    define(bench, server.port)
    for number in range(30):
        people = [f"{number}.{each}" for each in PEOPLE[:7]]
        server.limit, server.stored = chance.randint(1, 4), []
        for what in ("MAIL", "DATA", "dot", *people):
            faults = [HANG_UP, "451 Later", "452 No room", "550 No"]
            server.on(what, *(chance.choice(faults + [None] * 30) for _ in range(7)))
        bench.start("w", f"r{number}", {"to": people})
        bench.work(3600)
        step, got = bench.step(f"r{number}/mail"), reached(server)
        assert len(got) == len({*got})
        if result := step["result"]:
            assert got == result["accepted"] + result["unconfirmed"]
            assert sorted(got + missed(step)) == people
            assert (step["error"] is None) == (result["accepted"] == people)
        else:
            assert step["state"] == "unknown" or not got
