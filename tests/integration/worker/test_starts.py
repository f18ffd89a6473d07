"""Starts that reach a real server at the same moment, or while its worker is frozen."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.definitions import one_step
from tests.support.destination import named_by_key
from tests.support.keys import key_of
from tests.support.stack import until

pytestmark = pytest.mark.both_databases


def test_of_twenty_equal_starts_at_once_one_is_new(stack, destination):
    destination.on("POST /book", named_by_key)
    stack.define(one_step()).serve()
    with ThreadPoolExecutor(20) as callers:
        for run in "abcde":
            body = {"id": run, "workflow": "w"}
            calls = [callers.submit(stack.api, "POST", "/runs", body) for _ in range(20)]
            assert sorted(call.result().status for call in calls) == [200] * 19 + [201]
            stack.wait_for(f"{run}/book", ending="verified_success")
            assert destination.keys("POST /book").count(key_of(f"{run}/book")) == 1
    assert "Traceback" not in stack.log()


@pytest.mark.parametrize("end", [signal.SIGCONT, signal.SIGKILL], ids=["thawed", "killed"])
def test_a_frozen_worker_holds_up_no_start_and_doubles_none(stack, destination, end):
    destination.on("POST /book", named_by_key)
    stack.define(one_step()).serve()
    [pid] = until(stack.workers)
    stack.freeze(worker := psutil.Process(pid))
    for run in "ab":
        assert stack.start("w", run)["steps"][0]["state"] == "ready"
    worker.send_signal(end)
    for run in "ab":
        step = stack.wait_for(f"{run}/book", ending="verified_success")
        assert len(step["attempts"]) == destination.keys("POST /book").count(step["key"]) == 1
    assert "Traceback" not in stack.log()
