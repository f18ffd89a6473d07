"""Lists and exports find the same steps, where only some of those that hold a text show it."""

import json

import pytest

from app.storage.queries import listings
from tests.support.definitions import side_by_side

SCHEMA = {"properties": {"card": {}, "memo": {}}}


@pytest.mark.both_databases
def test_a_part_that_is_all_hidden_does_not_end_an_export(bench):
    made = json.loads(side_by_side({"input": SCHEMA}, marked={}, plain={}))
    made["workflows"]["marked"]["sensitive"] = ["card"]
    bench.define(json.dumps(made))
    given = [*[("marked", "card")] * 3, ("marked", "memo"), ("plain", "card"), ("marked", "card")]
    for number, (workflow, field) in enumerate(given, 1):
        bench.start(workflow, f"r-{number}", {field: "quince"})
    bench.start("marked", "quince", {"card": "quince"})
    found, wanted = [(0, 0)], {"query": "QUIN"}
    with bench.engine.store.read() as conn:
        while part := listings.steps_after(conn, wanted, found[-1], 2):
            found += part
        listed, _ = listings.page_of_steps(conn, wanted, "oldest", 0, 10)
    assert found[1:] == listed == [(4, 0), (5, 0), (7, 0)]
