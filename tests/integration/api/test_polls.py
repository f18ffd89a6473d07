"""Polls share their answers, and never miss a change."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import Engine, event

from app.storage.runtime import global_state
from app.storage.store import Store
from tests.support.definitions import one_step
from tests.support.stack import until

pytestmark = pytest.mark.both_databases
PATHS = ["/summary", "/summary?dead=true", "/steps", "/steps?dead=true"]


def poll(bench, path, etag='"old"', who="admin"):
    return bench.api("GET", path, who=who, **{"If-None-Match": etag})


@pytest.fixture
def statements():
    seen = []

    def note(conn, cursor, sql, *_):
        seen.append(sql)

    event.listen(Engine, "before_cursor_execute", note)
    yield seen
    event.remove(Engine, "before_cursor_execute", note)


@pytest.mark.parametrize("path", PATHS)
def test_unchanged_poll_reads_no_steps(bench, statements, path):
    bench.define(one_step()).start("w")
    etag = poll(bench, path).headers["ETag"]
    assert any("FROM steps" in sql for sql in statements)

    def reads_none():
        statements.clear()
        assert poll(bench, path, etag).status == 304
        return not any("FROM steps" in sql for sql in statements)

    until(reads_none, seconds=5)  # PostgreSQL's own upkeep can commit between two polls.


def test_poll_always_agrees_with_a_plain_read(bench):
    bench.define(one_step(retry={"attempts": 1}, idempotency={"holds_for": "10m"}))
    chance = random.Random(1)
    for number in range(16):
        match chance.randrange(3):
            case 0:
                bench.start("w", f"r-{number}")
            case 1:
                bench.work()
            case 2:
                bench.time += chance.choice([1, 400, 4000])  # Nothing is committed.
        for path in PATHS:
            assert poll(bench, path).json == bench.get(path)


def test_commit_by_another_process_changes_the_data_version(bench):
    before = bench.engine.store.data_version()
    with closing(Store(bench.database)) as other, other.write() as conn:
        global_state.restamp(conn)
    assert bench.engine.store.data_version() != before


def test_shared_answer_is_not_given_to_a_role_that_may_not_read_it(bench):
    bench.define(one_step()).token("initiator")
    assert poll(bench, "/steps").status == 200
    assert poll(bench, "/steps", who="initiator").status == 403


def test_callers_that_poll_at_once_each_see_their_own_change(stack):
    stack.define(one_step()).serve("--no-worker", "--web-threads", "2")
    headers = {"Authorization": f"Bearer {stack.token('admin')}", "If-None-Match": '"old"'}

    def sees_own_run(number):
        stack.start("w", f"r-{number}")
        listed = stack.request("GET", "/api/v1/steps?limit=50", headers=headers).json["items"]
        return f"r-{number}" in {row["run"] for row in listed}

    with ThreadPoolExecutor(10) as pool:
        assert all(pool.map(sees_own_run, range(40)))
