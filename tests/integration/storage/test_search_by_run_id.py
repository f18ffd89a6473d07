"""What a search for a run id or its start finds, and that an index finds it."""

import re
from contextlib import closing
from urllib.parse import urlencode

import pytest
from sqlalchemy import select

from app.storage.queries import filters, listings, search
from app.storage.tables import steps
from tests.support.definitions import one_step
from tests.support.destination import created
from tests.support.terminal import Terminal

pytestmark = pytest.mark.both_databases

# English sorts these otherwise than their bytes do, and LIKE would take `_` for any character.
ORDERS = ["order-10", "order-10.a", "order-10:z", "order-10_b", "order-10Z", "order-10xb"]
OTHERS = ["order-11", "order_10", "Order-10c", "order10", "re-order-10", "w-1", "w-12", "1042abcd"]
OTHERS += ["20300131-a"]
EVERYWHERE = [*ORDERS, "Order-10c", "re-order-10", "refund"]


def start(bench, inputs):
    runs = [{"id": run, "workflow": "w", "input": given} for run, given in inputs.items()]
    assert bench.api("POST", "/run-batches", {"runs": runs}).status == 201


def found(bench, **wanted):
    """Return the runs that a list finds. Exports and bulk actions must find the same."""
    listed = [row["run"] for row in bench.get(f"/steps?{urlencode(wanted)}")["items"]]
    with bench.engine.store.read() as conn:
        walked = listings.load_steps(conn, listings.steps_after(conn, wanted, (0, 0), 100))
    assert [each.run.id for each in walked] == listed
    return listed


def test_a_run_id_or_its_start_finds_the_runs_whose_id_starts_so(bench, monkeypatch):
    bench.define(one_step())
    mentions = {"of": "order-10", "after": "w-1", "customer": 1042, "invoice": 20300131}
    start(bench, {run: {} for run in ORDERS + OTHERS} | {"refund": mentions})
    cases = {
        "order-10": ORDERS,
        "order-10_": ["order-10_b"],
        "order-10:": ["order-10:z"],
        "w-1": ["w-1", "w-12"],
        # The rest name no run, and so are looked for everywhere.
        "ORDER-10": EVERYWHERE,
        "rder-10": EVERYWHERE,
        "1042": ["1042abcd", "refund"],
        "20300131": ["20300131-a", "refund"],
        "order-11/book": ["order-11"],
        "order-10%": [],
    }
    for most_held in (search.MOST_HELD, 1):
        monkeypatch.setattr(search, "MOST_HELD", most_held)
        assert {text: found(bench, query=text) for text in cases} == cases
        assert found(bench, contains="order-10") == EVERYWHERE
    both = bench.api("GET", "/steps?query=a&contains=b")
    assert (both.status, "not both" in both.text) == (422, True)


def test_each_search_says_when_it_did_not_look_everywhere(bench, destination):
    destination.on("POST /book", created("x-1"))
    bench.define(one_step())
    start(bench, {"order-10": {}})
    bench.work()
    for text, read_as in {"x-1": "reference", "order-10": "run_id", "rder-10": "text"}.items():
        assert bench.get(f"/steps?query={text}")["search"]["read_as"] == read_as
    with closing(Terminal(bench)) as cli:
        for command in (["steps"], ["export"], ["bulk", "retry", "--dry-run"]):
            assert "read as a run id" in cli(*command, "--query", "order-10").stderr
            assert "read as" not in cli(*command, "--query", "rder-10").output


def test_no_table_is_scanned_for_it(bench):
    bench.define(one_step())
    start(bench, {f"order-{number:05}": {} for number in range(400)})
    with bench.engine.store.write() as conn:
        is_sqlite = conn.dialect.name == "sqlite"
        if not is_sqlite:
            conn.exec_driver_sql("ANALYZE runs, steps")
            conn.exec_driver_sql("SET LOCAL random_page_cost = 0.1")  # The tables are small.
        for text in ("order-00123", "order-0012"):
            query = select(steps.c.name).where(*filters.conditions(conn, {"query": text}))
            sql = query.compile(conn, compile_kwargs={"literal_binds": True})
            rows = conn.exec_driver_sql(f"EXPLAIN {'QUERY PLAN' * is_sqlite} {sql}")
            plan = "\n".join(row[-1] for row in rows)
            assert re.search(r"runs_by_id (\(id>\? AND id<\?\)|.*\s+Index Cond: \(\(id >=)", plan)
            assert not re.search("SCAN |Seq Scan|payloads|effects", plan), plan
