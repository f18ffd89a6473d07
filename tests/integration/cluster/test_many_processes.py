"""Two servers and two more workers on one PostgreSQL database, all asked things at once."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from random import Random
from types import SimpleNamespace

import pytest
from sqlalchemy import update

from app.storage import tables
from app.storage.store import Store
from tests.support.definitions import KEYED, side_by_side
from tests.support.destination import Destination, after, named_by_key, reply
from tests.support.keys import IDENTITY, key_of
from tests.support.stack import Stack, until

PLAIN = ("batched", "contested", "marker", "paused", "limited")
DEFINITIONS = side_by_side(
    **{name: {} for name in PLAIN},
    spread={"concurrency": 2, "timeout": "60s"},
    stuck={**KEYED, "retry": {"attempts": 1}, "breaker": False},
)


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    """They start together, on a database that has no tables yet."""
    url, logged = postgres.database(), len(postgres.log())
    with ExitStack() as held:
        held.callback(postgres.drop, url)
        destination = held.enter_context(closing(Destination()))
        for name in PLAIN:
            destination.on(f"POST /{name}", named_by_key)
        stacks = [Stack(tmp_path_factory.mktemp("machine"), url, URL=destination.url) for _ in "ab"]
        for stack in stacks:
            held.callback(stack.define(DEFINITIONS).close)
            stack.server = stack.spawn("serve", "--port", "0")
            stack.spawn("worker")
        for stack in stacks:
            stack.await_server()
            stack.token("admin")
        until(lambda: len(stacks[0].workers()) == 4, "four workers")
        with closing(Store(url)) as store, store.write() as conn:
            conn.execute(update(tables.store).values(identity=IDENTITY, stamp="foretold"))
        yield SimpleNamespace(a=stacks[0], b=stacks[1], destination=destination, url=url)
        for stack in stacks:
            assert not any(word in stack.log() for word in ("Traceback", "ERROR", "cannot be used"))
            assert postgres.password not in stack.log()
    assert "deadlock" not in postgres.log()[logged:]


def at_once(cluster, calls):
    """Each is given one of the two servers."""
    line = threading.Barrier(len(calls))

    def make(number):
        line.wait()
        return calls[number]((cluster.a, cluster.b)[number % 2])

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(make, range(len(calls))))


def post(path, body, stack):
    return stack.api("POST", path, body)


def stuck(cluster, run):
    cluster.destination.on("POST /stuck", reply(503))
    cluster.a.start("stuck", run)
    revision = cluster.a.wait_for(f"{run}/book", state="unknown", next_at=None)["revision"]
    cluster.destination.on("POST /stuck", named_by_key)
    return revision


def let_the_workers_look(cluster, prefix):
    """Whatever was due before these has been passed over on purpose."""
    for run in cluster.a.start_many("marker", 20, prefix):
        cluster.b.wait_for(f"{run}/book", ending="verified_success")


def test_processes_that_start_together_make_one_store(cluster, postgres):
    with postgres.connect(cluster.url) as conn:
        for table in ("store", "counterfoil_format"):
            assert conn.execute(f"SELECT count(*) FROM {table}").fetchone() == (1,)
    assert sorted(cluster.a.workers()) == sorted(cluster.b.workers())


def test_every_worker_takes_its_share_and_no_step_is_taken_twice(cluster):
    release = threading.Event()
    cluster.destination.on("POST /spread", after(release, named_by_key))
    ids = cluster.a.start_many("spread", 200)
    until(lambda: len(cluster.destination.got("POST /spread")) == 4 * 2, "each worker's two calls")
    release.set()
    until(lambda: cluster.b.count("adapter=spread&ending=verified_success") == 200)
    assert cluster.destination.keys("POST /spread") == sorted(key_of(f"{run}/book") for run in ids)


def test_overlapping_batches_in_opposite_orders_start_each_run_once(cluster):
    chance, ids = Random(1), set()
    for turn in range(5):
        runs = [{"id": f"b{turn}-{number}", "workflow": "batched"} for number in range(40)]
        batches = [runs, runs[::-1], runs[:25], runs[:15:-1]]
        batches += [chance.sample(runs, 3) for _ in range(4)]
        answers = at_once(cluster, [partial(post, "/run-batches", {"runs": b}) for b in batches])
        assert {answer.status for answer in answers} <= {200, 201}
        ids |= {run["id"] for run in runs}
    until(lambda: cluster.a.count("adapter=batched&ending=verified_success") == len(ids))
    assert cluster.a.count("adapter=batched") == len(ids)
    assert cluster.destination.keys("POST /batched") == sorted(key_of(f"{run}/book") for run in ids)


def test_of_rivals_for_one_id_one_wins_and_its_input_is_what_is_sent(cluster):
    for run in ("c1", "c2", "c3"):
        bodies = [{"id": run, "workflow": "contested", "input": {"n": n}} for n in range(8)]
        statuses = [a.status for a in at_once(cluster, [partial(post, "/runs", b) for b in bodies])]
        assert sorted(statuses) == [201] + [409] * 7
        cluster.a.wait_for(f"{run}/book", ending="verified_success")
        assert cluster.destination.got("POST /contested")[-1].json == {"n": statuses.index(201)}
    assert len(cluster.destination.got("POST /contested")) == 3


@pytest.mark.parametrize(("run", "is_one_operation"), [("rivals", False), ("repeats", True)])
def test_retries_at_one_revision_make_one_request(cluster, run, is_one_operation):
    revision, path = stuck(cluster, run), f"/runs/{run}/steps/book/actions/retry"
    names = [run if is_one_operation else f"{run}-{n}" for n in range(8)]
    bodies = [{"operation_id": name, "revision": revision} for name in names]
    statuses = sorted(a.status for a in at_once(cluster, [partial(post, path, b) for b in bodies]))
    if is_one_operation:
        assert {*statuses} <= {200, 202}
    else:
        assert statuses == [202] + [409] * 7
    cluster.a.wait_for(f"{run}/book", ending="idempotent_retry")
    assert cluster.destination.keys("POST /stuck").count(key_of(f"{run}/book")) == 2


def test_one_operation_id_on_several_runs_is_applied_to_one(cluster):
    calls = []
    for run in ("o1", "o2", "o3", "o4"):
        body = {"operation_id": "shared", "revision": stuck(cluster, run)}
        calls.append(partial(post, f"/runs/{run}/steps/book/actions/retry", body))
    assert sorted(answer.status for answer in at_once(cluster, calls)) == [202, 409, 409, 409]


def test_no_note_is_lost_while_a_worker_writes_the_same_run(cluster):
    path, texts = "/runs/noted/steps/book", [f"Note {letter}." for letter in "abcdefghij"]
    retry = {"operation_id": "noted", "revision": stuck(cluster, "noted")}
    calls = [partial(post, f"{path}/notes", {"text": text}) for text in texts]
    answers = at_once(cluster, [*calls, partial(post, f"{path}/actions/retry", retry)])
    assert [answer.status for answer in answers] == [201] * 10 + [202]
    step = cluster.b.wait_for("noted/book", ending="idempotent_retry")
    assert sorted(note["text"] for note in step["notes"]) == texts


def test_pause_at_one_server_holds_every_worker_until_the_other_lifts_it(cluster):
    assert cluster.a.api("PUT", "/pauses/adapter/paused", {}).status < 300
    ids = cluster.b.start_many("paused", 30)
    let_the_workers_look(cluster, "after-pause")
    assert cluster.destination.got("POST /paused") == []
    assert cluster.b.api("DELETE", "/pauses/adapter/paused").status < 300
    until(lambda: cluster.a.count("adapter=paused&ending=verified_success") == 30)
    assert cluster.destination.keys("POST /paused") == sorted(key_of(f"{run}/book") for run in ids)


def test_pausing_and_resuming_amid_work_loses_and_doubles_nothing(cluster):
    def toggle(stack):
        for method in ("PUT", "DELETE") * 3:
            assert stack.api(method, "/pauses/workflow/marker", {}).status < 300

    def starting(prefix):
        return lambda stack: stack.start_many("marker", 40, prefix)

    *_, first, second = at_once(cluster, [toggle, toggle, starting("amid-a"), starting("amid-b")])
    until(lambda: cluster.a.count("adapter=marker&ending=verified_success") == _all(cluster))
    keys = [key for key in cluster.destination.keys("POST /marker") if key.startswith("amid")]
    assert keys == sorted(key_of(f"{run}/book") for run in first + second)


def _all(cluster):
    return cluster.a.count("adapter=marker")


def test_rate_window_that_one_worker_is_told_of_holds_them_all(cluster):
    cluster.destination.on("POST /limited", reply(429, Retry_After=3600), named_by_key)
    cluster.a.start("limited", "told")
    cluster.a.wait_for("told/book", state="rate_limited")
    cluster.b.start_many("limited", 30)
    let_the_workers_look(cluster, "after-window")
    assert cluster.destination.keys("POST /limited") == [key_of("told/book")]
