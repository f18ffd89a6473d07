"""A commit of any size goes through, or its worker would try it again for ever."""

import pytest

from app.storage.backends import statements
from tests.support.definitions import one_step
from tests.support.destination import named_by_key

MOST = 4000


@pytest.mark.postgresql_only
def test_large_commit_is_written_in_statements_of_bounded_size(bench, destination, monkeypatch):
    sizes, rows = [], statements._rows

    def measured(conn, execute, sql, given):
        if sql.startswith("WITH part_"):
            sizes.append(sum(map(len, given)))
        return rows(conn, execute, sql, given)

    monkeypatch.setattr(statements, "_rows", measured)
    monkeypatch.setattr(statements, "_MOST_JSON", MOST)
    destination.on("POST /book", named_by_key)
    bench.define(one_step()).start_many("w", 8)
    bench.work()
    assert bench.count("state=resolved") == 8
    assert max(sizes) <= MOST
    bench.check_projections()
