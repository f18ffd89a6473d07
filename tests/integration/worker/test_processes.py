"""Workers that are slow, frozen, stopped or killed, as real processes."""

import os
import signal
import sqlite3
import threading
from contextlib import closing

import pytest

from tests.support.calls import epoch
from tests.support.definitions import KEYED, one_step, order
from tests.support.destination import after, created, hang_up, reply
from tests.support.keys import key_of
from tests.support.stack import until


def test_workflow_runs_in_order_and_releases_its_hold(stack, destination):
    for name in ("hold", "pay", "deliver", "notify", "unhold"):
        destination.on(f"POST /{name}", created(f"{name}-1"))
    stack.define(order()).serve()
    stack.start("w")
    until(lambda: stack.run()["state"] == "closed")
    paths = [each.path for each in destination.received]
    assert paths == ["/hold", "/pay", "/deliver", "/notify", "/unhold"]
    assert destination.got("POST /deliver")[0].json["paid"] == "pay-1"


def test_calls_are_in_flight_together_up_to_the_concurrency(stack, destination):
    release = threading.Event()
    destination.on("POST /book", after(release, created()))
    stack.define(one_step(concurrency=20, timeout="60s")).serve()
    runs = [{"id": f"r{number}", "workflow": "w"} for number in range(30)]
    assert stack.api("POST", "/run-batches", {"runs": runs}).status == 201
    until(lambda: len(destination.received) == 20)
    assert stack.get("/steps?state=running")["total"] == 20
    release.set()
    until(lambda: stack.get("/runs?state=closed")["total"] == 30)


@pytest.mark.both_databases
def test_case_6_call_that_outlasts_the_lease_is_one_write(stack, destination):
    destination.on("POST /book", after(7, created()))
    stack.define(one_step(**KEYED, timeout="60s")).serve("--lease", "3s")
    stack.start("w")
    step = stack.settled("r/book")
    assert step["ending"] == "verified_success"
    assert [each["late"] for each in step["evidence"]["observations"]] == [False]
    assert len(destination.received) == 1


@pytest.mark.both_databases
def test_case_7_frozen_worker_reports_late_and_nothing_is_sent_twice(stack, destination):
    release = threading.Event()
    destination.on("POST /book", after(release, created()))
    stack.define(one_step(timeout="60s")).serve("--no-worker")
    worker = stack.spawn("worker", "--lease", "2s")
    stack.start("w")
    until(lambda: destination.received)
    stack.freeze(worker)
    release.set()
    stack.wait_for("r/book", state="unknown")
    worker.send_signal(signal.SIGCONT)
    step = stack.wait_for("r/book", ending="verified_success")
    expiry, late = step["evidence"]["observations"]
    assert (expiry["code"], late["late"]) == ("lease_expired", True)
    assert epoch(expiry["happened_at"]) < epoch(late["happened_at"]) <= epoch(late["learned_at"])
    assert len(destination.received) == 1


def shut_down_during_a_write(stack, destination, answer, grace):
    destination.on("POST /book", answer)
    server = stack.define(one_step(concurrency=1, timeout="60s")).serve("--grace", grace)
    stack.start("w")
    stack.start("w", "waiting")
    until(lambda: destination.received)
    server.terminate()
    assert server.wait(45) == 0
    assert "Traceback" not in stack.log()
    stack.serve("--no-worker")
    assert stack.step("waiting/book")["state"] == "ready"
    assert len(destination.received) == 1
    return stack.step("r/book")


@pytest.mark.both_databases
def test_case_17_write_that_ends_within_the_grace_records_its_receipt(stack, destination):
    step = shut_down_during_a_write(stack, destination, after(3, created()), "10s")
    assert step["ending"] == "verified_success"


@pytest.mark.both_databases
def test_case_17_write_that_outlasts_the_grace_ends_unknown(stack, destination):
    step = shut_down_during_a_write(stack, destination, after(30, created()), "1s")
    assert (step["state"], step["error"]) == ("unknown", "interrupted")


@pytest.mark.both_databases
def test_kill_during_a_write_is_settled_after_a_restart_under_the_same_key(stack, destination):
    destination.on("POST /book", after(30, None), created())
    server = stack.define(one_step(**KEYED)).serve("--lease", "2s")
    stack.start("w")
    until(lambda: destination.received)
    stack.kill(server)
    stack.serve()
    assert stack.settled("r/book")["ending"] == "idempotent_retry"
    assert [each.headers["Idempotency-Key"] for each in destination.received] == [
        key_of("r/book")
    ] * 2


def test_named_time_is_kept_across_a_restart(stack, destination):
    destination.on("POST /book", reply(429, Retry_After=6), created())
    server = stack.define(one_step()).serve()
    stack.start("w")
    stack.wait_for("r/book", state="rate_limited")
    stack.kill(server)
    stack.serve()
    stack.settled("r/book")
    first, second = destination.received
    assert second.at - first.at >= 6


def test_several_workers_send_each_step_once(stack, destination):
    destination.on("POST /book", after(0.05, created()))
    stack.define(one_step(concurrency=4)).serve()
    stack.spawn("worker")
    stack.spawn("worker")
    until(lambda: len(stack.get("/definitions")["workers"]) == 3)
    runs = [{"id": f"r{number}", "workflow": "w"} for number in range(200)]
    stack.api("POST", "/run-batches", {"runs": runs})
    until(lambda: stack.get("/runs?state=closed&limit=1")["total"] == 200)
    keys = [each.headers["Idempotency-Key"] for each in destination.received]
    assert len(keys) == len(set(keys)) == 200


def test_case_16_store_is_tried_again_and_the_call_is_not(stack, destination):
    release = threading.Event()
    destination.on("POST /book", after(release, created()), hang_up)
    stack.define(one_step(timeout="60s")).serve()
    stack.start("w")
    until(lambda: destination.received)
    with closing(sqlite3.connect(stack.database, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        release.set()
        refused = stack.api("POST", "/runs", {"id": "other", "workflow": "w"})
        until(lambda: "Trying again" in stack.log())
    assert (refused.status, refused.json["code"]) == (503, "store_unavailable")
    assert stack.settled("r/book")["ending"] == "verified_success"
    assert len(destination.received) == 1


def test_worker_that_dies_is_replaced(stack, destination):
    destination.on("POST /book", created())
    server = stack.define(one_step()).serve()
    [worker] = until(lambda: stack.get("/definitions")["workers"])
    pid = int(worker["name"].rpartition(":")[2])
    assert os.getpgid(pid) == server.pid
    os.kill(pid, signal.SIGKILL)
    stack.start("w")
    assert stack.settled("r/book")["ending"] == "verified_success"


def test_nothing_outlives_a_killed_supervisor(stack):
    server = stack.define(one_step()).serve()
    until(lambda: stack.get("/definitions")["workers"])
    server.kill()
    server.wait()
    until(lambda: not stack.processes_of(server), "the whole group to end")


def test_scheduler_ends_a_run_at_its_deadline_without_a_worker(stack, destination):
    stack.define(one_step(workflow={"deadline": "1s"})).serve("--no-worker")
    stack.start("w")
    stack.wait_for("r/book", ending="skipped")
    assert destination.received == []


def test_shutdown_by_default_waits_for_a_call_as_long_as_its_timeout(stack, destination):
    destination.on("POST /book", after(answered := threading.Event(), created()))
    server = stack.define(one_step(timeout="10m")).serve()
    stack.start("w")
    until(lambda: destination.received)
    server.terminate()
    until(lambda: "Waiting up to 600 s" in stack.log())
    answered.set()
    assert server.wait(45) == 0
    assert "Traceback" not in stack.log()
    stack.serve("--no-worker")
    assert stack.step("r/book")["ending"] == "verified_success"


def test_second_ctrl_c_cuts_off_the_calls_in_flight(stack, destination):
    destination.on("POST /book", after(threading.Event(), created()))
    server = stack.define(one_step(timeout="10m")).serve()
    stack.start("w")
    until(lambda: destination.received)
    until(lambda: os.killpg(server.pid, signal.SIGINT) or server.poll() is not None)
    stack.serve("--no-worker")
    assert stack.step("r/book")["error"] == "interrupted"
