"""Masking a run changes its values, and not the types in its rows."""

from tests.support.definitions import one_step
from tests.support.destination import hang_up


def test_row_of_a_run_with_sensitive_fields_has_the_same_booleans(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step()).start("w", input={"pin": "1234"})
    bench.work()
    [plain] = bench.get("/steps")["items"]
    bench.define(one_step(workflow={"input": {"properties": {"pin": {}}}, "sensitive": ["pin"]}))
    flags = {name: value for name, value in plain.items() if isinstance(value, bool)}
    assert flags["dead"]
    for row in (*bench.get("/steps")["items"], bench.step("r/book")):
        assert [name for name, value in flags.items() if row[name] is not value] == []
