"""A batch labels runs, filters every list, and counts each run under one outcome."""

import json
from contextlib import closing

import pytest
from sqlalchemy import event

from app.engine.maintenance.verify import verify
from tests.support.calls import iso
from tests.support.definitions import one_step, side_by_side
from tests.support.destination import created, hang_up, reply
from tests.support.terminal import Terminal

pytestmark = pytest.mark.both_databases


@pytest.fixture
def terminal(bench):
    with closing(Terminal(bench)) as opened:
        yield opened


def counts(bench, name="march", who="admin"):
    found = bench.get(f"/batches/{name}", who)["outcomes"]
    return {each["name"]: each["count"] for each in found if each["count"]}


def ids(bench, query, who="admin"):
    return sorted(run["id"] for run in bench.get(f"/runs?{query}", who)["items"])


@pytest.fixture
def march(bench, destination):
    """One run of each outcome, named after it, and two runs outside the batch."""
    defined = json.loads(one_step(breaker=False))
    defined["workflows"]["later"] = {**defined["workflows"]["w"], "confirm_within": "1h"}
    defined["policy"] = {
        "large": {"adapter": "book", "when": "{{ input.amount > 9 }}", "then": "approval"}
    }
    bench.define(json.dumps(defined))
    answers = {
        "fulfilled": created("paid"),
        "in_doubt": hang_up,
        "unconfirmed": hang_up,
        "rejected": reply(422, {"error": "No"}),
        "not_fulfilled": created("undone"),
        "outside": hang_up,
    }
    for name, answer in answers.items():
        destination.on("POST /book", answer)
        bench.start("w", name, {"amount": 1}, batch=None if name == "outside" else "march")
        bench.work()
    bench.act("accept_uncertainty", "unconfirmed/book", reason="Nobody can tell.", proceed=False)
    destination.on("POST /cancel", created("refund"))
    bench.act("withdraw", "not_fulfilled/book", reference="undone", reason="Wrong payee.")
    bench.work()
    bench.start("w", "needs_person", {"amount": 10}, batch="march")
    bench.start("later", "proposed", {"amount": 1}, batch="march")
    bench.start("w", "in_progress", {"amount": 1}, batch="march")
    bench.start("w", "april", {"amount": 10}, batch="april")
    return bench


def test_each_count_is_the_length_of_its_list(march):
    batch = march.get("/batches/march")
    assert (batch["total"], batch["finished"], batch["text"]) == (8, 3, "3 of 8 runs finished")
    for outcome in batch["outcomes"]:
        assert outcome["count"] == 1
        assert ids(march, f"batch=march&outcome={outcome['name']}") == [outcome["name"]]
    listed = march.get("/batches")
    assert [each["name"] for each in listed["items"]] == ["april", "march"]
    assert march.get("/batches?offset=1&limit=1")["items"] == [batch]
    assert march.api("GET", "/batches/may").status == 404
    assert "outcome" in march.api("GET", "/runs?outcome=fulfilled").json["errors"]
    march.check_projections()
    assert verify(march.engine).differences == []


def test_steps_summaries_and_bulk_actions_keep_to_the_batch(march):
    assert (march.count("state=unknown"), march.count("state=unknown&batch=march")) == (2, 1)
    assert march.count("batch=april&query=pri") == 1
    assert march.count("batch=march&query=outside") == 0
    assert march.get("/summary?batch=april")["total"] == 1
    body = {"id": "b", "action": "stop", "reason": "Wrong sheet."}
    assert march.api("POST", "/bulk-actions?batch=", body).status == 422
    assert march.api("POST", "/bulk-actions?batch=april", body).status == 201
    assert [each["run"] for each in march.get("/bulk-actions/b/steps")["items"]] == ["april"]


def test_a_sheet_sent_again_under_another_name_starts_only_its_new_rows(
    bench, destination, terminal
):
    bench.define(one_step())
    destination.on("POST /book", created("a"), created("b"), created("c"))
    rows = [json.dumps({"amount": n}) for n in range(3)]
    start = ("start", "w", "--input", "-", "--batch")
    assert terminal(*start, "first", typed="\n".join(rows[:2])).exit_code == 0
    bench.work()
    again = terminal(*start, "second", typed="\n".join(rows))
    assert "not added to the batch now: 2" in again.stderr
    assert (counts(bench, "first"), counts(bench, "second")) == (
        {"fulfilled": 2},
        {"in_progress": 1},
    )
    bench.work()
    assert len(destination.got("POST /book")) == 3
    assert "first: 2 of 2 runs finished." in terminal("batch", "first").stdout
    assert "2 fulfilled" in terminal("batches").stdout
    assert terminal.json("runs", "--batch", "first", "--outcome", "fulfilled")["total"] == 2
    refused = terminal(*start, "two words", typed='{"amount": 7}')
    assert "batch: Use 1 to 100" in refused.output
    assert bench.get("/runs")["total"] == 3


def test_an_initiator_sees_only_their_own_runs_even_in_a_shared_poll(bench):
    bench.define(side_by_side(w={}))
    ann, bob = "ann:initiator", "bob:initiator"
    for run, who, batch in (("a", ann, "march"), ("b", bob, "march"), ("c", bob, "march")):
        bench.start("w", run, who=who, batch=batch)
    bench.start("w", "d", who=bob, batch="bobs")
    polling = {"If-None-Match": '"old"'}
    for who, total in ((bob, 2), (ann, 1), ("admin", 3)):
        assert bench.api("GET", "/batches/march", who=who, **polling).json["total"] == total
    assert [each["name"] for each in bench.get("/batches?initiator=bob", ann)["items"]] == ["march"]
    assert bench.api("GET", "/batches/bobs", who=ann).status == 404
    assert ids(bench, "batch=march&outcome=in_progress", ann) == ["a"]


def test_runs_and_steps_are_found_by_their_start(bench, terminal):
    bench.define(side_by_side(w={}))
    bench.start("w", "old")
    bench.time += 7200
    bench.start("w", "new")
    now = iso(bench.time).replace("+00:00", "Z")
    assert ids(bench, f"started_since={now}") == ids(bench, "started_since=1h") == ["new"]
    assert ids(bench, f"started_before={now}") == ["old"]
    assert [s["run"] for s in terminal.json("steps", "--started-before", "1h")["items"]] == ["old"]
    assert "started_since" in bench.api("GET", "/runs?started_since=soon").json["errors"]


@pytest.mark.parametrize(
    "path", ["/runs?batch=m&outcome=rejected", "/steps?batch=m", "/batches", "/batches/m"]
)
def test_a_batch_is_found_by_its_index(bench, path):
    bench.define(side_by_side(w={})).start("w", batch="m")
    asked = []
    with bench.engine.store.read() as conn:
        database = conn.engine

    def note(conn, cursor, statement, parameters, *_):
        if "runs.batch = " in statement or "runs.batch IS NOT" in statement:
            asked.append((statement, parameters))

    event.listen(database, "before_cursor_execute", note)
    bench.get(path)
    event.remove(database, "before_cursor_execute", note)
    assert asked
    with bench.engine.store.read() as conn:
        explain = "EXPLAIN QUERY PLAN"
        if conn.dialect.name == "postgresql":
            explain = "EXPLAIN"
            conn.exec_driver_sql("SET LOCAL enable_seqscan = off")
        for statement, parameters in asked:
            plan = conn.exec_driver_sql(f"{explain} {statement}", parameters).all()
            assert "runs_by_batch" in str(plan)
