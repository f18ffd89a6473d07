"""The benchmarks' stores are what the engine would write, and the console reads them by index."""

import re
import time

import pytest
from sqlalchemy import Engine, event, select

from app import values
from app.storage.tables import payloads
from benchmarks import scale, stores
from tests.support.bench import Bench

STEPS = 250


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    bench = Bench(folder)
    stores.fill(f"sqlite:///{bench.engine.store.file}", STEPS)
    bench.time = time.time()
    yield bench
    bench.engine.store.close()


def plans_for(bench, path):
    asked = []

    def note(conn, cursor, statement, given, *_):
        if re.match(r"SELECT|WITH", statement):
            asked.append((statement, given))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        bench.get(path)
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    with bench.engine.store.read() as conn:
        explained = [conn.exec_driver_sql(f"EXPLAIN QUERY PLAN {s}", p).all() for s, p in asked]
    return [row[-1] for rows in explained for row in rows]


def test_copies_follow_from_their_events_and_keep_their_digests(filled):
    filled.check_projections()
    with filled.engine.store.read() as conn:
        unemptied = select(payloads.c.digest, payloads.c.value).where(payloads.c.value != "")
        kept = conn.execute(unemptied).all()
    assert len({digest for digest, _ in kept}) >= 2 * STEPS
    assert all(digest == values.digest(values.decode(value)) for digest, value in kept)
    summary = filled.get("/summary")
    assert sum(bucket["dead_letters"] for bucket in summary["trend"]) == STEPS // 5


def test_no_page_reads_a_whole_table_but_to_search_free_text(filled):
    paths = scale.reads(filled.get, STEPS)
    scans = {
        name: {
            found[1]
            for line in plans_for(filled, path)
            if (found := re.fullmatch(r"SCAN (steps|events|payloads|effects)", line))
        }
        for name, path in paths.items()
    }
    assert {name: tables for name, tables in scans.items() if tables} == {
        "search that finds nothing": {"effects", "payloads"},
    }


@pytest.mark.parametrize("path", ["/summary", "/summary?dead=true"])
def test_the_summary_counts_from_indexes_and_sorts_only_its_causes(filled, path):
    plans = plans_for(filled, path)
    # The search for a later success reads a fixed number of rows, from one run on.
    counting = [line for line in plans if " steps " in line and "(run>?)" not in line]
    assert [" COVERING " in line for line in counting] == [True] * 5
    assert len([line for line in plans if "GROUP BY" in line]) == 1
