"""Case 16: the database goes away, or a commit's answer does."""

import os
import signal
import threading
import time
from contextlib import contextmanager

from tests.support.definitions import KEYED, lookup, side_by_side
from tests.support.destination import after, created, named_by_key, reply
from tests.support.keys import key_of
from tests.support.proxy import Proxy
from tests.support.stack import until

PATIENT = {"timeout": "60s", "retry": {"backoff": "100ms"}}


@contextmanager
def outage(postgres, stack, mode):
    postgres.stop(mode)
    try:
        for method, body in (("GET", None), ("POST", {"id": "meanwhile", "workflow": "opaque"})):
            refused = stack.api(method, "/runs", body)
            assert (refused.status, refused.json["code"]) == (503, "store_unavailable")
            assert postgres.password not in refused.text
        assert stack.request("GET", "/healthz").status == 503
        yield
        time.sleep(2)  # The length of the outage. Nothing is expected to happen within it.
    finally:
        postgres.start()


def test_case_16_restart_during_ordinary_work(stack, destination, postgres):
    stack.define(side_by_side(opaque={**PATIENT, "concurrency": 10})).serve()
    stack.spawn("worker")
    until(lambda: len(stack.workers()) == 2)
    ids = []
    for mode in ("fast", "immediate"):
        # Some calls are done, some end while it is away, and the rest have not begun.
        release, before = threading.Event(), len(ids)
        destination.on("POST /opaque", *[named_by_key] * 30, after(release, named_by_key))
        ids += stack.start_many("opaque", 100, mode)
        until(lambda before=before: len(destination.received) > before + 30)
        with outage(postgres, stack, mode):
            release.set()
        until(lambda: stack.get("/runs?state=open&limit=1")["total"] == 0)
    assert stack.count("ending=verified_success") == 200
    assert destination.keys("POST /opaque") == sorted(key_of(f"{run}/book") for run in ids)
    assert stack.api("GET", "/runs/meanwhile").status == 404
    assert len(stack.workers()) == 2, "A worker was replaced."
    assert "Traceback" not in stack.log()
    assert postgres.password not in stack.log()


def test_case_16_restart_during_crash_recovery(stack, destination, postgres):
    crashed, release = threading.Event(), threading.Event()

    def found(request):
        return reply(200, {"data": [{"id": request.query["key"][0]}]})

    for name in ("opaque", "keyed"):
        destination.on(f"POST /{name}", after(crashed, None))
    destination.on("GET /opaque", after(release, found))
    asked = {**PATIENT, "lookup": lookup("opaque")}
    stack.define(side_by_side(opaque=asked, keyed=PATIENT | KEYED)).serve("--lease", "8s")
    opaque, keyed = stack.start_many("opaque", 5), stack.start_many("keyed", 5)
    until(lambda: len(destination.received) == 10)
    [worker] = until(stack.workers)
    assert os.getpgid(worker) == stack.server.pid

    with outage(postgres, stack, "immediate"):
        os.kill(worker, signal.SIGKILL)  # So the one that replaces it starts without a database.
        destination.on("POST /keyed", after(release, named_by_key))
        crashed.set()
    until(lambda: len(destination.received) > 10, "recovery to begin")
    with outage(postgres, stack, "fast"):
        release.set()

    until(lambda: stack.get("/runs?state=closed&limit=1")["total"] == 10)
    assert destination.keys("POST /opaque") == [key_of(f"{run}/book") for run in opaque]
    assert {*destination.keys("POST /keyed")} == {key_of(f"{run}/book") for run in keyed}
    for runs, ending in ((opaque, "verified_success"), (keyed, "idempotent_retry")):
        for run in runs:
            step = stack.step(f"{run}/book")
            assert (step["ending"], step["references"]) == (ending, [key_of(f"{run}/book")])


def commit_of(*events):
    """A test for the proxy: the commit that follows a write with events of all these kinds."""
    written = []

    def test(request):
        if all(f'"{event}"'.encode() in request for event in events):
            written.append(request)
        return bool(written) and b"COMMIT" in request

    return test


def test_commit_that_is_cut_off_doubles_no_report_and_leaves_no_doubt(stack, destination, postgres):
    stack.define(side_by_side(opaque=PATIENT)).serve("--no-worker")
    with Proxy(postgres.port) as proxy:
        through = stack.database.replace(f":{postgres.port}/", f":{proxy.port}/")
        stack.spawn("worker", COUNTERFOIL_DATABASE=through)
        for lose, lost, event, withheld in (
            (proxy.lose_reply, proxy.lost_replies, "Began", 1),
            (proxy.lose_reply, proxy.lost_replies, "Observed", 0),
            (proxy.lose_request, proxy.lost_requests, "Began", 0),
            (proxy.lose_request, proxy.lost_requests, "Observed", 0),
        ):
            run = f"{lose.__name__}-{event}"
            destination.on("POST /opaque", created(run))
            lost.clear()
            lose(commit_of(event))
            stack.start("opaque", run)
            stack.wait_for(f"{run}/book", ending="verified_success")
            # The worker has dealt with what it was unsure of by the time that it does another.
            destination.on("POST /opaque", created(f"after-{run}"))
            stack.start("opaque", f"after-{run}")
            stack.wait_for(f"after-{run}/book", ending="verified_success")

            assert len(lost) == 1
            seen = stack.step(f"{run}/book")["evidence"]["observations"]
            assert [each["code"] for each in seen] == ["withheld"] * withheld + [None], run
            assert destination.keys("POST /opaque").count(key_of(f"{run}/book")) == 1
