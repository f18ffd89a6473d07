"""Giving a workflow an `id` does not let a sheet that already ran run again."""

import pytest

from tests.support.flows import PAY, flow


@pytest.mark.both_databases
@pytest.mark.parametrize("before", [{}, {"id": "old-{{ input.number }}"}])
def test_a_row_that_ran_under_another_id_is_refused(bench, before):
    bench.define(flow({"pay": PAY}, before)).start("w", "old-1", {"number": 1})
    bench.define(flow({"pay": PAY}, {"id": "new-{{ input.number }}"}))
    runs = [{"workflow": "w", "input": {"number": number}} for number in (2, 1)]
    answer = bench.api("POST", "/run-batches", {"runs": runs})
    assert (answer.status, [*answer.json["errors"]]) == (409, ["runs.1.id"])
    assert bench.api("POST", "/run-batches", {"runs": runs[:1]}).status == 201
    assert (
        bench.api("POST", "/run-batches", {"runs": runs[:1]}).json["items"][0]["created"] is False
    )
