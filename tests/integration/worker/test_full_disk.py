"""Case 18, with real processes. A limit on the size of files stands in for a full disk."""

import threading
from contextlib import contextmanager

import psutil
import pytest

from tests.support.definitions import one_step
from tests.support.destination import after, named_by_key
from tests.support.keys import key_of
from tests.support.stack import until

pytestmark = pytest.mark.both_databases

# The error that PostgreSQL gives when a table cannot grow.
_NO_SPACE = """
CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  RAISE disk_full USING MESSAGE = 'could not extend file: No space left on device';
END $$;
CREATE TRIGGER no_space BEFORE INSERT ON events EXECUTE FUNCTION no_space()
"""


@contextmanager
def files_cannot_grow(stack):
    processes, kind = stack.processes_of(stack.server), psutil.RLIMIT_FSIZE
    usual = processes[0].rlimit(kind)
    size = (stack.folder / "counterfoil.db-wal").stat().st_size
    for process in processes:
        process.rlimit(kind, (size, usual[1]))
    yield "disk I/O error"
    for process in processes:
        process.rlimit(kind, usual)


@contextmanager
def tables_cannot_grow(stack, postgres):
    with postgres.connect(stack.database) as conn:
        conn.execute(_NO_SPACE)
        yield "No space left on device"
        conn.execute("DROP FUNCTION no_space CASCADE")


def test_case_18_nothing_is_acknowledged_or_sent_that_was_not_stored(
    request, stack, destination, database
):
    release = threading.Event()
    destination.on("POST /book", after(release, named_by_key))
    stack.define(one_step(concurrency=1, timeout="60s")).serve()
    ids = stack.start_many("w", 3)
    until(lambda: destination.received)
    workers = until(stack.workers)
    full = (
        tables_cannot_grow(stack, request.getfixturevalue("postgres"))
        if database
        else files_cannot_grow(stack)
    )
    with full as cause:
        release.set()
        for refused in (
            stack.api("POST", "/runs", {"id": "refused", "workflow": "w"}),
            stack.try_to("stop", ids[2]),
            stack.api("POST", f"/runs/{ids[2]}/steps/book/notes", {"text": "A note."}),
        ):
            assert (refused.status, refused.json["code"]) == (503, "store_unavailable")
            assert cause in refused.json["detail"]
        until(lambda: stack.log().count("Trying again") >= 2, "the worker to meet it twice")
        assert len(destination.received) == 1
        assert stack.step(f"{ids[0]}/book")["state"] == "running"

    until(lambda: stack.count("ending=verified_success") == 3)
    assert destination.keys("POST /book") == [key_of(f"{run}/book") for run in ids]
    assert stack.api("GET", "/runs/refused").status == 404
    stack.start("w", "refused")
    assert stack.settled("refused/book")["ending"] == "verified_success"
    assert stack.workers() == workers
    assert "Traceback" not in stack.log()


@pytest.mark.postgresql_only
def test_case_18_postgresql_that_cannot_write_its_log(stack, destination, postgres):
    """It then stops, as it does when the log's disk is full, and somebody has to start it."""
    release = threading.Event()
    destination.on("POST /book", after(release, named_by_key))
    stack.define(one_step(concurrency=1, timeout="60s")).serve()
    ids = stack.start_many("w", 3)
    until(lambda: destination.received)
    postgres.limit_files(0)
    try:
        release.set()
        refused = stack.api("POST", "/runs", {"id": "refused", "workflow": "w"})
        assert (refused.status, refused.json["code"]) == (503, "store_unavailable")
        until(lambda: "Trying again" in stack.log())
        assert len(destination.received) == 1
    finally:
        postgres.restart("immediate")
    until(lambda: stack.api("GET", "/steps?ending=verified_success").json.get("total") == 3)
    assert destination.keys("POST /book") == [key_of(f"{run}/book") for run in ids]
    assert stack.api("GET", "/runs/refused").status == 404
