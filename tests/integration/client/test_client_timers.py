"""The client's one waiting thread calls what falls due, and nothing that was cancelled."""

import os
import queue
import threading
import time
from functools import partial

import pytest
from counterfoil_client.timers import timers


def test_earlier_timer_is_not_held_up_by_a_later_one_or_by_a_cancelled_one():
    called, now = queue.SimpleQueue(), time.monotonic()
    late, cancelled, soon = (partial(called.put, name) for name in ("late", "cancelled", "soon"))
    timers.call_at(now + 3600, late)
    with timers._changed:
        timers.call_at(now, cancelled)
        timers.cancel(cancelled)
    timers.call_at(now + 0.02, soon)
    assert called.get(timeout=60) == "soon"
    timers.call_at(now, late)
    assert (called.get(timeout=60), called.empty()) == ("late", True)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_process_has_timers_of_its_own():
    called = queue.SimpleQueue()
    timers.call_at(time.monotonic() + 3600, of_parent := partial(called.put, 1))
    if (child := os.fork()) == 0:
        code = 2
        try:
            timers.call_at(time.monotonic(), partial(called.put, 0))
            code = called.get(timeout=60)
        finally:
            os._exit(code)
    timers.cancel(of_parent)
    assert os.waitpid(child, 0)[1] == 0


def test_timer_is_not_lost_while_no_thread_can_be_started(monkeypatch):
    called, start = queue.SimpleQueue(), threading.Thread.start
    failures = [RuntimeError("can't start new thread")]

    def start_or_fail(thread):
        if failures and threading.current_thread().name == "counterfoil-timers":
            raise failures.pop()
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_or_fail)
    timers.call_at(time.monotonic(), partial(called.put, "due"))
    assert (called.get(timeout=60), failures) == ("due", [])
