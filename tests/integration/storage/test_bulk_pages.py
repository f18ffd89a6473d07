"""Pages of a bulk action that is newer than PostgreSQL's statistics. Work is counted, not timed."""

from contextlib import closing

import pytest

from app.policy.actions.bulk import BulkState
from app.storage.runtime import bulks
from app.storage.store import Store
from tests.support.databases import blank_database

SIZE = 2000
_READ = """SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables
    WHERE relname = 'bulk_steps'"""


def add(conn, name):
    bulk = bulks.Bulk(name, "", "ana", "retry", "", None, 0.0, SIZE, ())
    bulks.add(conn, bulk)
    members = [
        bulks.Member(n, f"r-{n}", "s", 1, group_id="late" if n > SIZE / 2 else "early")
        for n in range(1, SIZE + 1)
    ]
    bulks.add_members(conn, name, members)


@pytest.fixture
def store(postgres):
    with blank_database(postgres) as url, closing(Store(url)) as store:
        with store.write() as conn:
            conn.exec_driver_sql("ALTER TABLE bulk_steps SET (autovacuum_enabled = off)")
            add(conn, "old")
            conn.exec_driver_sql("ANALYZE bulk_steps")
            add(conn, "new")
        yield store


def rows_read(conn, work):
    before = conn.exec_driver_sql(_READ).scalar()
    return work(), conn.exec_driver_sql(_READ).scalar() - before


def test_a_page_reads_each_member_only_a_few_times(store):
    wanted = {"group": "late", "offset": 0, "limit": 5}
    with store.read() as conn:
        (page, total), read = rows_read(
            conn, lambda: bulks.page_of_members(conn, "new", BulkState.PREVIEWED, wanted)
        )
    assert ([each.place for each in page], total) == ([*range(1001, 1006)], 1000)
    assert 0 < read <= 3 * SIZE


def test_the_next_members_and_a_deletion_read_only_their_own_rows(store):
    with store.write() as conn:
        members, read = rows_read(conn, lambda: bulks.pending(conn, "new", 50))
        assert len(members) == 50 <= read <= 150
        bulks.expire(conn, 0.0, unfinished="new")
        assert 50 <= rows_read(conn, lambda: bulks.delete_some_expired(conn, 50))[1] <= 150
