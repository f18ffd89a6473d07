"""Case 14: finished steps add no work to a page or a worker's commit.

Work is counted, not timed.
"""

import json
import re

import pytest
from sqlalchemy import Engine, event

from app.policy.model.enums import Category
from tests.support.definitions import adapter, one_step
from tests.support.destination import created, reply

DEAD, FEW, MANY = 30, 100, 600  # The summary may read 100 finished steps beside a cause.
_OPEN = "&".join(f"category={name}" for name in Category if name is not Category.ACCEPTED_RISK)
PAGES = [
    f"/steps?{which}&limit=10&offset={offset}"
    for which in (f"sort=worklist&{_OPEN}", "dead=true", "dead=true&sort=newest")
    for offset in (0, DEAD - 10)
] + ["/summary?dead=true", "/runs/book-7/steps/s"]


@pytest.fixture
def store(bench, destination):
    adapters = {
        "book": adapter("book", breaker=False),
        "note": {"effect": "a note", "record": {"request": 1}},
    }
    workflows = {name: {"steps": {"s": {"adapter": name}}} for name in adapters}
    bench.define(json.dumps({"adapters": adapters, "workflows": workflows}))
    destination.on("POST /book", *[reply(500)] * DEAD, created())
    bench.start_many("book", DEAD)
    finish(bench, FEW)
    assert bench.count("dead=true") == DEAD
    return bench


def finish(bench, count):
    before = bench.count("state=resolved")
    bench.start_many("note", count, f"note{before}")
    bench.work()
    assert bench.count("state=resolved") == before + count


def instructions(work):
    """Count the instructions that SQLite's virtual machine executes."""
    counted, watched = [], set()

    def watch(conn):
        watched.add(driver := conn.connection.driver_connection)
        driver.set_progress_handler(lambda: counted.append(None), 1)

    # The connection for writes is kept open, so it is seen only when it begins a transaction.
    for name in ("engine_connect", "begin"):
        event.listen(Engine, name, watch)
    try:
        work()
    finally:
        for name in ("engine_connect", "begin"):
            event.remove(Engine, name, watch)
        for driver in watched:
            driver.set_progress_handler(None, 1)
    return len(counted)


def rows_visited(bench, path):
    """Count the rows that PostgreSQL reads when it uses indexes, as it does for a large table."""
    asked = []

    def note(conn, cursor, statement, given, *_):
        if re.match(r"SELECT|WITH", statement):
            asked.append((statement, given))

    def visited(node):
        each = node["Actual Rows"] + node.get("Rows Removed by Filter", 0)
        return each * node["Actual Loops"] + sum(map(visited, node.get("Plans", ())))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        bench.get(path)
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    with bench.engine.store.write() as conn:
        conn.exec_driver_sql("ANALYZE")
        explain = "EXPLAIN (ANALYZE, FORMAT JSON) "
        plans = [conn.exec_driver_sql(explain + sql, given).scalar() for sql, given in asked]
    return sum(visited(plan[0]["Plan"]) for plan in plans)


@pytest.mark.both_databases
def test_case_14_first_and_last_pages_do_not_read_finished_steps(store, database):
    def work_for(path):
        return rows_visited(store, path) if database else instructions(lambda: store.get(path))

    before = {path: work_for(path) for path in PAGES}
    finish(store, MANY)
    # Less than one more for each two finished steps, where a scan takes at least one for each.
    assert all(before.values())
    assert {p: more for p in PAGES if (more := work_for(p) - before[p]) > MANY / 2} == {}


def test_case_14_worker_does_not_read_finished_steps(store):
    def one_run(name):
        store.start("book", name)
        store.work()

    before = instructions(lambda: one_run("early"))
    finish(store, MANY)
    assert 0 < instructions(lambda: one_run("late")) < before + MANY / 2
    assert store.step("late/s")["ending"] == "verified_success"


@pytest.mark.both_databases
def test_case_14_open_page_holds_up_no_worker(store):
    with store.engine.read_only() as page:
        assert page.find("book-0")
        store.start("book", "meanwhile")
        store.work()
    assert store.step("meanwhile/s")["ending"] == "verified_success"


@pytest.mark.parametrize("workflow", [{}, {"deadline": "1h"}])
def test_a_claim_costs_the_same_whatever_the_backlog(bench, workflow):
    bench.define(one_step(workflow=workflow, concurrency=2)).start_many("w", 10, "first")
    bench.claim()
    before = instructions(bench.claim)
    bench.start_many("w", MANY)
    assert 0 < instructions(bench.claim) < before + MANY / 2
