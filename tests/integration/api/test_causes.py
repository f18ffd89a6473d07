"""The worklist's causes: how steps are grouped, what is said, and what each action would take."""

import pytest
from sqlalchemy import event

from app.cli.filters import flags_for
from app.scenarios.app import create_app
from app.scenarios.scripts import SCENARIOS
from tests.integration.cli.visitor import Visitor
from tests.support.counts import api_of, assert_counts_equal_lists
from tests.support.definitions import KEYED, lookup, one_step
from tests.support.destination import created, hang_up, reply

ONCE = {"retry": {"attempts": 1}, "breaker": False}
HOUR = 3600


def causes(bench, query="", who="admin"):
    return bench.get(f"/summary?{query}", who)["causes"]


def actions(cause):
    return {each["name"]: each["count"] for each in cause["actions"]}


@pytest.mark.both_databases
def test_an_outage_is_one_cause_apart_from_older_and_later_doubts(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step(effect="a card charge", **ONCE))
    for prefix, size, pause in (("a", 1, 5), ("b", 2, 3), ("c", 6, 0.5), ("d", 6, 2), ("e", 1, 0)):
        bench.start_many("w", size, prefix)
        bench.work(pause * HOUR)
    outage, older, later = causes(bench)
    assert [each["count"] for each in (outage, older, later)] == [12, 3, 1]
    assert outage["headline"] == "12 card charges were left in doubt"
    assert outage["period"] == "between 01:46 and 02:16 UTC"
    assert older["period"] == "between 17:46 and 22:46 UTC on 17 March 2030"
    assert outage["text"] == "The connection was lost. 12 need evidence."
    assert actions(outage) == {"reconcile": 12}

    destination.on("POST /book", created())
    bench.wait(600)
    bench.start("w", "fine")
    bench.work()
    assert "The destination answered again at 04:26 UTC." in causes(bench)[0]["text"]
    assert_counts_equal_lists(api_of(bench))
    assert_counts_equal_lists(api_of(bench), query="c-", stuck_since="2030-03-18")
    assert not causes(bench, who="viewer")[0]["actions"][0]["permitted"]


def test_actions_follow_the_key_the_definitions_and_a_pause(bench, destination):
    destination.on("POST /book", hang_up)
    contract = {"lookup": lookup(attempts=0), **KEYED, **ONCE}
    bench.define(one_step(**contract)).start_many("w", 2, "early")
    bench.work(HOUR / 2)
    bench.start_many("w", 3, "late")
    bench.work(23.75 * HOUR)
    [cause] = causes(bench)
    assert actions(cause) == {"check": 5, "retry": 3, "reconcile": 5}

    bench.define(one_step(**contract, timeout="9s"))
    assert assert_counts_equal_lists(api_of(bench)) == {"check", "retry", "adopt", "reconcile"}
    bench.api("PUT", "/pauses/adapter/book", {})
    bench.wait(0)
    assert "retry" not in assert_counts_equal_lists(api_of(bench))


@pytest.mark.parametrize("holds", ["step", "adapter"])
def test_a_retry_is_counted_only_once_the_destination_allows_it(bench, destination, holds):
    destination.on("POST /book", hang_up, reply(429, **{"Retry-After": "600"}))
    bench.define(one_step(**KEYED, **ONCE, rate_limit={"holds": holds}))
    bench.start("w", "doubted")
    bench.work()
    bench.start("w", "limited")
    bench.work()
    assert ("retry" in assert_counts_equal_lists(api_of(bench))) == (holds == "step")
    bench.wait(601)
    assert "retry" in assert_counts_equal_lists(api_of(bench))


def test_rows_and_causes_name_the_rule_or_quote_the_destination(bench, destination):
    destination.on("POST /book", reply(422, {"error": "Card declined"}))
    rule = {"adapter": "book", "when": "{{ input.amount > 9 }}", "then": "approval"}
    bench.define(one_step(policy={"large-charges": rule}))
    for run, amount in (("a", 10), ("b", 11), ("c", 1)):
        bench.start("w", run, {"amount": amount})
    bench.work()
    rows = bench.get("/steps?worklist=open")["items"]
    needs_approval = "Needs approval: large-charges"
    assert [row["why_stuck"] for row in rows] == [needs_approval, needs_approval, "Card declined"]
    held, declined = causes(bench)
    assert held["text"] == f"{needs_approval}. 2 can be approved."
    assert (declined["text"], actions(declined)) == ("The reason given is “Card declined.”", {})
    assert assert_counts_equal_lists(api_of(bench)) == {"approve"}

    marked = {"sensitive": ["amount"], "input": {"properties": {"amount": {"type": "integer"}}}}
    bench.define(one_step(policy={"large-charges": rule}, workflow=marked))
    assert "declined" not in str([bench.get("/summary"), bench.get("/steps")]).lower()


def test_causes_are_counted_from_their_index_alone(bench):
    asked = []
    with bench.define(one_step()).engine.store.read() as conn:
        event.listen(conn.engine, "before_cursor_execute", lambda *call: asked.append(call[2:4]))
    for query in ("", "dead=true", "adapter=book&state=unknown&cause=timed_out&dead=true"):
        causes(bench, query)
    counting = [each for each in asked if "steps.offers" in each[0]]
    assert len(counting) == 3
    with bench.engine.store.read() as conn:
        for sql, given in counting:
            plan = conn.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", given).first()
            assert "COVERING INDEX steps_by_cause" in plan.detail


def test_filters_are_spelled_as_options():
    assert flags_for("dead", "false") == ["--not-dead"]
    assert flags_for("stuck_since", "2h") == ["--stuck-since", "2h"]


def test_every_count_of_every_scenario_equals_its_list(tmp_path):
    visitor, fitting = Visitor(create_app(tmp_path)), set()
    for name in SCENARIOS:
        visitor.open(name)
        visitor.sit("operator")
        fitting |= assert_counts_equal_lists(lambda path, body: visitor.api(path, body).json)
    assert fitting >= {"retry", "approve", "reconcile"}
