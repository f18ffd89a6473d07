"""Workers that never look by themselves, whose clock is wrong, or that freeze holding locks."""

import shutil
import signal
import subprocess
import sys
import threading
import time
from email.utils import formatdate

import psutil
import pytest

from tests.support.calls import epoch
from tests.support.definitions import KEYED, side_by_side
from tests.support.destination import after, named_by_key, reply
from tests.support.keys import key_of
from tests.support.stack import COMMAND, until

NEVER_LOOKING = """
import counterfoil_command, scheduler.jobs
assert scheduler.jobs._LOOK_EVERY
scheduler.jobs._LOOK_EVERY = 3600
counterfoil_command.main()
"""
LISTENERS = "FROM pg_stat_activity WHERE datname = current_database() AND query ^@ 'LISTEN'"


def test_notify_wakes_a_worker_even_after_its_connection_was_cut(stack, destination, postgres):
    destination.on("POST /plain", named_by_key)
    stack.define(side_by_side(plain={})).serve("--no-worker")
    stack.spawn("worker", command=(sys.executable, "-c", NEVER_LOOKING))

    def goes_through(run):
        stack.start("plain", run)
        stack.wait_for(f"{run}/book", ending="verified_success")

    for run in ("found-at-the-start", "notified", "notified-again"):
        goes_through(run)
    with postgres.connect(stack.database) as conn:
        assert conn.execute(f"SELECT pg_terminate_backend(pid) {LISTENERS}").fetchall()
    for run in ("while-nobody-listens", "notified-at-last"):
        goes_through(run)


@pytest.mark.skipif(not shutil.which("faketime"), reason="faketime is not installed.")
@pytest.mark.parametrize("off", [600, -600])
def test_worker_whose_clock_is_ten_minutes_off_goes_by_the_databases(stack, destination, off):
    wrongly = ("faketime", "-m", "--exclude-monotonic", "-f", f"{off:+}")
    began = time.time()
    told = subprocess.check_output(
        [*wrongly, sys.executable, "-c", "import time;print(time.time())"]
    )
    assert began <= float(told) - off <= time.time()

    release, patient = threading.Event(), {"timeout": "60s", "concurrency": 1}
    destination.on("POST /held", after(release, named_by_key))
    destination.on("POST /soon", reply(429, Retry_After=1), named_by_key)
    destination.on("POST /seconds", reply(429, Retry_After=240), named_by_key)
    named = int(began) + 240
    destination.on("POST /date", reply(429, Retry_After=formatdate(named, usegmt=True)))
    destination.on("POST /keyed", reply(503), named_by_key)
    keyed = {"idempotency": {"holds_for": "8m"}, "retry": {"backoff": "100ms"}}
    contracts = {"held": patient, "soon": {}, "seconds": {}, "date": {}, "keyed": keyed}
    # To a clock that is ahead, these deadlines, leases, windows and keys have all run out.
    stack.define(side_by_side({"deadline": "5m"}, **contracts)).serve("--no-worker")
    honest = stack.spawn("worker", "--grace", "120s")
    stack.start("held", "honest")
    until(lambda: destination.received)
    honest.terminate()  # It claims no more, and keeps its call.

    stack.spawn("worker", command=(*wrongly, COMMAND))
    until(lambda: len(stack.workers()) == 2)
    for name in contracts:
        stack.start(name, name)
    stack.wait_for("soon/book", ending="verified_success")
    stack.wait_for("keyed/book", ending="idempotent_retry")
    waiting = [stack.wait_for(f"{name}/book", state="rate_limited") for name in ("seconds", "date")]
    assert began + 240 <= epoch(waiting[0]["next_at"]) <= time.time() + 241
    assert named <= epoch(waiting[1]["next_at"]) <= named + 1
    first, second = destination.got("POST /soon")
    assert second.at - first.at >= 1

    until(lambda: len(destination.got("POST /held")) == 2)
    release.set()
    for run in ("honest", "held"):
        step = stack.wait_for(f"{run}/book", ending="verified_success")
        [seen] = step["evidence"]["observations"]
        assert not seen["late"]
        assert all(
            began <= epoch(seen[at]) <= time.time() + 1 for at in ("happened_at", "learned_at")
        )
    assert [len(destination.got(f"POST /{name}")) for name in contracts] == [2, 2, 1, 1, 2]


def test_worker_that_freezes_holding_a_lock_holds_nobody_up_for_good(stack, destination, postgres):
    release = threading.Event()
    destination.on("POST /held", after(release, named_by_key))
    destination.on("POST /other", named_by_key)
    stack.define(side_by_side(held={"timeout": "120s"}, other=KEYED)).serve("--no-worker")
    frozen = stack.spawn("worker", "--lease", "9s")
    stack.start("held")
    until(lambda: destination.received)

    with postgres.connect(stack.database) as conn, postgres.connect() as watching:

        def sessions(where):
            return watching.execute(f"SELECT pid FROM pg_stat_activity WHERE {where}").fetchall()

        with conn.transaction():
            conn.execute("SELECT 1 FROM runs FOR UPDATE")
            release.set()
            blocked = f"{conn.info.backend_pid} = ANY(pg_blocking_pids(pid))"
            [[session]] = until(lambda: sessions(blocked), "the worker to wait for its run")
            frozen.send_signal(signal.SIGSTOP)
            until(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED)
        until(lambda: sessions(f"pid = {session} AND state = 'idle in transaction'"))

        stack.spawn("worker")
        stack.start("other", "other")
        stack.wait_for("other/book", ending="verified_success")
        stack.wait_for("r/book", state="unknown", error="lease_expired")
        assert not sessions(f"pid = {session}")
    assert stack.api("PUT", "/pauses/adapter/other", {}).status < 300  # This needs every lock.

    frozen.send_signal(signal.SIGCONT)
    step = stack.wait_for("r/book", ending="verified_success")
    expiry, late = step["evidence"]["observations"]
    assert (expiry["code"], late["late"]) == ("lease_expired", True)
    assert destination.keys("POST /held") == [key_of("r/book")]
