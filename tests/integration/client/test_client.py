"""counterfoil-client against the real API on a socket, through a proxy that loses answers."""

import asyncio
import math
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import counterfoil_client as client
import pytest

from app.api.app import create_api
from tests.support.definitions import KEYED, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.guards import guarded
from tests.support.proxy import in_front_of
from tests.support.stack import until

STEP = "r/book"
BEGIN, REPORT = rb"^PUT \S+/guards/[^/ ]+ ", rb"^PUT \S+/report "


@pytest.fixture
def proxy(bench):
    with in_front_of(create_api(bench.engine)) as made:
        yield made


@pytest.fixture
def counterfoil(bench, proxy):
    bench.define(guarded())
    return client.Counterfoil(proxy.url, bench.token("initiator"))


@pytest.fixture
def impatient(bench, proxy, counterfoil):
    return client.Counterfoil(proxy.url, bench.token("initiator"), patience=0.2)


def book(call):
    call.succeeded("b-1", {"amount": call.input["amount"]})


def never(call):
    pytest.fail("The block ran.")


def guard(counterfoil):
    return counterfoil.guard("w", "r", {"amount": 1})


def test_start_repeats_safely_and_wait_ends_when_a_person_is_needed(
    bench, proxy, counterfoil, destination
):
    destination.on("POST /book", created(), hang_up)
    bench.define(one_step())
    proxy.lose_reply(rb"^POST ")
    assert counterfoil.start("w", "r").moving
    assert (len(proxy.lost_replies), bench.get("/runs")["total"]) == (1, 1)
    with pytest.raises(client.StillMoving):
        counterfoil.wait("r", timeout=0.05)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(counterfoil.wait, "r", 45)
        bench.work()
        assert waiting.result().fulfilled

    counterfoil.start("w", "s")
    bench.work()
    run = counterfoil.wait("s")
    assert (run.state, run.fulfilled, "needs review" in run.text) == ("open", False, True)
    with pytest.raises(client.Refused) as refused:
        counterfoil.start("w", "s", {"another": "input"})
    assert (refused.value.status, refused.value.code) == (409, "id_in_use")


def test_a_run_keeps_the_batch_that_it_started_in(counterfoil):
    for batch in ("march", "april", None):
        assert counterfoil.start("w", "r", batch=batch).document["batch"] == "march"


def test_block_runs_once_though_both_answers_are_lost(bench, proxy, counterfoil):
    proxy.lose_reply(BEGIN)
    proxy.lose_reply(REPORT)
    first, again = guard(counterfoil).run(book), guard(counterfoil).run(never)
    assert (first.is_new, again.is_new) == (True, False)
    assert (again.reference, again.result) == ("b-1", {"amount": 1})
    assert (len(proxy.lost_replies), bench.step(STEP)["attempt_count"]) == (2, 1)
    with pytest.raises(client.AlreadyDone) as done, guard(counterfoil) as call:
        never(call)
    assert pickle.loads(pickle.dumps(done.value)).receipt == again


@pytest.mark.both_databases
def test_of_many_deliveries_at_once_one_makes_the_call(counterfoil):
    together, calls = threading.Barrier(8), []

    def deliver(_):
        together.wait()
        try:
            return guard(counterfoil).run(lambda call: (calls.append(call), book(call))).reference
        except client.WaitUntil:
            return "b-1"

    with ThreadPoolExecutor(8) as pool:
        assert ({*pool.map(deliver, range(8))}, len(calls)) == ({"b-1"}, 1)


def test_call_is_not_made_without_an_answer_and_leaves_no_doubt(bench, proxy, impatient):
    proxy.lose_reply(BEGIN, times=math.inf)
    with pytest.raises(client.Unreachable):
        guard(impatient).run(never)
    assert bench.step(STEP)["state"] == "retryable"


def test_call_is_not_made_on_an_answer_that_came_too_late(bench, counterfoil):
    bench.define(guarded({"deadline": "1ms"}))
    with pytest.raises(client.WaitUntil):
        guard(counterfoil).run(never)
    assert bench.step(STEP)["error"] == "withheld"


def test_report_that_cannot_be_stored_names_the_reference(proxy, impatient):
    proxy.lose_request(REPORT, times=math.inf)
    with pytest.raises(client.NotRecorded, match="succeeded as b-1") as error:
        guard(impatient).run(book)
    assert error.value.reference == "b-1"


@pytest.mark.parametrize(
    ("block", "raised", "state"),
    [
        (lambda call: call.rejected("No \x00 seats \ud800"), client.Rejected, "rejected"),
        (lambda call: call.rate_limited(30), client.WaitUntil, "rate_limited"),
        (lambda call: call.not_sent("Refused."), client.WaitUntil, "retryable"),
        (lambda call: call.unknown("HTTP 500"), client.OutcomeUnknown, "unknown"),
        (lambda call: None, client.OutcomeUnknown, "unknown"),
        (lambda call: call.succeeded(None), ValueError, "unknown"),
        (lambda call: {}["sesame"], KeyError, "unknown"),
        (lambda call: (book(call), {}["sesame"]), KeyError, "resolved"),
        (lambda call: (book(call), call.not_sent("No.")), RuntimeError, "resolved"),
    ],
)
def test_how_a_block_ends_is_recorded(bench, counterfoil, block, raised, state):
    with pytest.raises(raised):
        guard(counterfoil).run(block)
    step = bench.step(STEP)
    assert (step["state"], "sesame" in str(step)) == (state, False)


def test_no_second_request_can_follow_a_report_of_no_effect(counterfoil):
    def stubborn(call):
        try:
            call.not_sent("Refused.")
        except Exception:
            never(call)

    with pytest.raises(client.WaitUntil):
        guard(counterfoil).run(stubborn)


def test_result_that_is_not_json_does_not_cost_the_reference(counterfoil):
    receipt = guard(counterfoil).run(lambda call: call.succeeded(7, {1}))
    assert (receipt.reference, receipt.result) == ("7", None)


def test_blocked_and_ended_are_typed(bench, counterfoil):
    bench.define(guarded(policy={"all": {"adapter": "book", "then": "deny"}}))
    with pytest.raises(client.Blocked) as blocked:
        guard(counterfoil).run(never)
    assert (blocked.value.reason, blocked.value.in_doubt) == ("denied", False)
    bench.act("stop", "r")
    with pytest.raises(client.Ended):
        counterfoil.guard_step("r").run(never)


def test_block_that_outlasts_its_timeout_says_so(bench, counterfoil):
    bench.define(guarded(timeout="1ms"))
    with guard(counterfoil) as call:
        until(lambda: bench.step(STEP)["state"] == "unknown", "the notice")
        book(call)
    assert call.receipt.state == "resolved"


def test_process_killed_inside_the_block_leaves_a_doubt(bench, proxy, counterfoil):
    """Without site-packages, so the client can be seen to need none."""
    job = (
        "import os, counterfoil_client\n"
        "with counterfoil_client.Counterfoil().guard('w', 'r', {'amount': 1}):\n"
        "    os.kill(os.getpid(), 9)"
    )
    settings = {"COUNTERFOIL_URL": proxy.url, "COUNTERFOIL_TOKEN": bench.token("initiator")}
    folder = Path(client.__file__).parents[1]
    assert subprocess.run([sys.executable, "-Sc", job], cwd=folder, env=settings).returncode == -9
    with pytest.raises(client.WaitUntil) as wait:
        guard(counterfoil).run(never)
    bench.wait(wait.value.seconds)
    with pytest.raises(client.OutcomeUnknown):
        guard(counterfoil).run(never)


def test_async_block_that_is_cancelled_is_in_doubt_and_then_repeated(bench, counterfoil):
    async def hang(call):
        asyncio.current_task().cancel()
        await asyncio.sleep(45)

    async def succeed(call):
        book(call)

    bench.define(guarded(**KEYED))
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(guard(counterfoil).run_async(hang))
    bench.wait(2)
    receipts = [asyncio.run(guard(counterfoil).run_async(block)) for block in (succeed, never)]
    assert [each.is_new for each in receipts] == [True, False]
    assert bench.step(STEP)["ending"] == "idempotent_retry"


def test_async_guard_that_is_cancelled_while_asking_leaves_no_doubt(bench, counterfoil):
    async def job():
        asyncio.current_task().cancel()
        await guard(counterfoil).run_async(never)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(job())
    until(lambda: bench.step(STEP)["state"] == "retryable", "the guard to give its attempt back")


def test_redirect_is_not_followed(destination):
    destination.on("POST /api/v1/runs", reply(302, Location=f"{destination.url}/elsewhere"))
    with pytest.raises(client.Refused, match="302"):
        client.Counterfoil(destination.url, "token").start("w", "r")
    assert len(destination.received) == 1


def test_numbers_keep_every_digit_both_ways(counterfoil):
    given = {"amount": Decimal("1.234567890123456789"), "fee": Decimal("19.90"), "rate": 0.1}

    def echo(call):
        assert call.input == {**given, "fee": 19.9}
        call.succeeded("b-1", [call.input["amount"]])

    assert counterfoil.guard("w", "r", given).run(echo).result == [given["amount"]]
    with pytest.raises(ValueError, match="not a JSON number"):
        counterfoil.start("w", "other", {"amount": Decimal("NaN")})


def test_long_number_from_elsewhere_is_not_rounded(bench, counterfoil):
    body = b'{"id": "r", "workflow": "w", "input": {"amount": 1.234567890123456789}}'
    assert bench.api("POST", "/runs", body, who="initiator").status == 201
    with counterfoil.guard_step("r") as call:
        call.succeeded("b-1")
    assert str(call.input["amount"]) == "1.234567890123456789"
