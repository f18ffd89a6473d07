"""An application's tests, which test_plugin.py runs in this order in a pytest of their own."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from counterfoil_client import (
    Counterfoil,
    CounterfoilError,
    OutcomeUnknown,
    Refused,
    WaitUntil,
)

from tests.support.destination import Destination, after, created, named_by_key, reply
from tests.support.stack import COMMAND, until

BUILT_ON_IMPORT = Counterfoil()
BOOKINGS = "POST /bookings"
KEYS = []


def charge(workflow="charge", id="r", input=None):
    return BUILT_ON_IMPORT.guard(workflow, id, input).run(lambda call: call.succeeded("ch-1"))


@pytest.fixture(scope="session")
def shared_courier():
    with closing(Destination()) as made:
        yield made


@pytest.fixture
def courier(shared_courier):
    shared_courier.received.clear()
    shared_courier.on(BOOKINGS, created("b-1"))
    return shared_courier


@pytest.fixture
def counterfoil_env(courier):
    return {"COURIER_URL": courier.url}


@pytest.fixture
def server(counterfoil_server):
    return counterfoil_server


def test_call_without_a_fixture_is_refused_before_the_server_starts():
    assert psutil.Process().children() == []
    with pytest.raises(Refused, match="Add one of them to the test"):
        charge()


@pytest.mark.parametrize("turn", range(2))
def test_each_test_leaves_everything_behind_and_finds_nothing(server, counterfoil, courier, turn):
    assert server.runs() == []
    assert abs(server.now().timestamp() - time.time()) < 3600

    assert charge().is_new
    KEYS.append(server.step("r/pay").key)
    assert len({*KEYS}) == len(KEYS)

    server.make_unknown("first/pay", "queued", {"shelf": 1})  # It keeps its turn.
    with pytest.raises(WaitUntil):
        charge("queued", "second", {"shelf": 1})

    counterfoil.start("later", "due")
    server.advance(2 * 86400 - 1)
    assert courier.received == []

    counterfoil.start("slow-book", "rate")  # The one call of this hour.
    server.advance()
    assert server.step("rate/deliver").state == "resolved"

    courier.on(BOOKINGS, reply(503))
    assert {each["state"] for each in server.api("GET", "/breakers")["items"]} == {"closed"}
    for number in range(12):
        counterfoil.start("keyed-book", f"outage-{number}")
    server.advance()
    assert "open" in {each["state"] for each in server.api("GET", "/breakers")["items"]}

    courier.on(BOOKINGS, reply(429, Retry_After=3000))
    counterfoil.start("book", "window")
    server.advance()
    assert server.step("window/deliver").state == "rate_limited"
    assert server.step("window/deliver").document["attempt_count"] == 1

    server.api("PUT", "/pauses/adapter/charge", {"reason": "Left for the next test."})


@pytest.fixture(scope="module")
def release():
    yield (event := threading.Event())
    event.set()


def test_calls_are_left_in_flight(server, counterfoil, courier, release):
    courier.on(BOOKINGS, after(release, created("late")))
    counterfoil.start("book", "r")
    until(lambda: courier.received)
    KEYS.append(counterfoil.guard("charge", "guarded"))
    KEYS[-1].__enter__().succeeded("late")


def test_calls_of_the_last_test_report_nothing_to_this_one(server, counterfoil, release):
    server.make_unknown("r/deliver", "book")
    server.make_unknown("guarded/pay", "charge")
    release.set()
    with pytest.raises(CounterfoilError, match="No attempt of this run"):
        KEYS.pop().__exit__(None, None, None)
    server.advance(60)
    assert [server.step(name).references for name in ("r/deliver", "guarded/pay")] == [[], []]


def test_call_without_a_fixture_is_refused_between_tests():
    with pytest.raises(Refused, match="Add one of them to the test"):
        charge()


@pytest.fixture
def charged():
    return charge()


def test_earlier_fixture_may_call_the_application(charged, counterfoil):
    assert counterfoil.get("r").fulfilled


def test_subprocesses_reach_the_test_server_and_no_database(server):
    script = "import counterfoil_client as c; c.Counterfoil().start('charge', 'from-a-child')"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert server.runs() == ["from-a-child"]
    verifying = subprocess.run([COMMAND, "verify"], capture_output=True, text=True)
    assert "There is no store at /dev/null/" in verifying.stderr
    assert "COUNTERFOIL_OUTBOX_DATABASE" not in os.environ


def test_guarded_call_loses_its_reply_and_is_found(server):
    server.lose_reply("r/pay")
    assert charge(id="other").reference == "ch-1"
    for _ in range(2):
        with pytest.raises(OutcomeUnknown):
            charge()
    with pytest.raises(Refused, match="other/pay"):
        server.settle_found("r/pay", "ch-1")
    assert server.settle_found("r/pay", "ch-2", result={"fee": 3}).ending == "manual_receipt"
    assert (charge().reference, charge().result) == ("ch-2", {"fee": 3})


def test_guarded_call_under_a_key_is_repeated_after_its_backoff(server):
    server.lose_reply("pay", times=2)
    for _ in range(2):
        with pytest.raises(WaitUntil) as waiting:
            charge("keyed-charge")
        server.advance(waiting.value.seconds)
    assert charge("keyed-charge").is_new
    assert server.step("r/pay").ending == "idempotent_retry"


def test_lease_of_a_job_that_never_reports_runs_out(server, counterfoil):
    counterfoil.guard("charge", "r").__enter__()
    assert not server.wait("r").fulfilled
    assert server.step("r/pay").error == "lease_expired"


def test_worker_loses_a_reply_and_repeats_under_its_key(server, counterfoil, courier):
    courier.on(BOOKINGS, named_by_key)
    server.lose_reply("r/deliver")
    counterfoil.start("keyed-book", "r")
    assert server.wait("r").fulfilled
    step = server.step("r/deliver")
    assert (step.ending, courier.keys(BOOKINGS)) == ("idempotent_retry", [step.key] * 2)


def test_absence_is_shown_once_it_can_be_and_the_retry_keeps_the_rate(server, courier):
    began = server.now()
    assert server.make_unknown("r/deliver", "slow-book").error == "connection_lost"
    assert server.settle_absent("r/deliver").state == "retryable"
    assert (server.now() - began).total_seconds() >= 3600
    server.act("retry", "r/deliver")
    assert server.wait("r").fulfilled
    assert len(courier.got(BOOKINGS)) == 2


def test_helpers_refuse_what_the_product_would(server):
    charge()
    with pytest.raises(Refused):
        server.settle_absent("r/pay")
    with pytest.raises(ValueError, match="RUN/STEP"):
        server.step("pay")
    with pytest.raises(ValueError, match="forward"):
        server.advance(-1)


def test_controls_are_closed_to_the_application(server):
    charge()
    with closing(HTTPConnection(server.url[7:])) as conn:
        conn.request("POST", "/test-server/end", "{}", {"Authorization": f"Bearer {server.token}"})
        assert conn.getresponse().status == 403
    assert server.runs() == ["r"]


class TestWithoutSettings:
    @pytest.fixture
    def counterfoil_env(self):
        return {}

    def test_shell_gives_the_definitions_nothing(self, server, counterfoil):
        assert os.environ["COURIER_URL"]
        counterfoil.start("book", "r")
        server.advance()
        assert server.step("r/deliver").error == "setting_missing"


class TestWithOtherHosts:
    @pytest.fixture
    def listener(self, host):
        with socket.create_server((host, 0)) as made:
            made.setblocking(False)
            yield made

    @pytest.fixture
    def counterfoil_env(self, listener):
        return {"COURIER_URL": "http://{}:{}".format(*listener.getsockname())}

    @pytest.mark.parametrize("host", ["127.0.0.2"])
    def test_unlisted_host_gets_nothing(self, server, counterfoil, listener):
        counterfoil.start("book", "r")
        server.advance()
        assert server.step("r/deliver").error == "connection_failed"
        with pytest.raises(BlockingIOError):
            listener.accept()

    @pytest.mark.parametrize("host", ["127.0.0.3"])
    def test_listed_host_is_called(self, counterfoil, listener):
        counterfoil.start("book", "r")
        with until(listener.accept)[0] as connection:
            assert connection.recv(14) == b"POST /bookings"


def test_fails_with_the_log(server):
    server.make_unknown("logged/deliver", "book")
    pytest.fail("On purpose.")


def test_errs_for_a_misspelt_step(server):
    server.lose_reply("r/pya")
    charge()


def test_errs_when_the_server_dies(server):
    [child] = psutil.Process().children()
    child.send_signal(signal.SIGKILL)
    with pytest.raises(Refused, match="ended with code -9"):
        charge()


def test_next_test_has_a_server_at_the_same_address(server):
    assert charge().is_new
    [child] = psutil.Process().children()
    Path("server.pid").write_text(str(child.pid))


def test_pytest_is_killed(server):
    os.kill(os.getpid(), signal.SIGKILL)
