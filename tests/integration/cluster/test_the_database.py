"""What test_storage.py asks of a SQLite file, asked of PostgreSQL."""

import json
from contextlib import closing

import pytest

from app.errors import CounterfoilError
from app.storage.store import Store
from tests.support.definitions import one_step
from tests.support.destination import created
from tests.support.keys import key_of

SETTING = "SHOW synchronous_commit"


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_synchronous_whatever_the_databases_default(database, postgres, default, used):
    with postgres.connect(database) as conn:
        conn.execute(f"ALTER DATABASE {conn.info.dbname} SET synchronous_commit = {default}")
    with closing(Store(database)) as store, store.write() as conn:
        assert conn.exec_driver_sql(SETTING).scalar() == used


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("UPDATE counterfoil_format SET version_num = '9999'", "newer release"),
        ("DROP TABLE counterfoil_format", "another program"),
    ],
)
def test_store_that_is_not_ours_to_change_is_refused(database, postgres, sql, said):
    with postgres.connect(database) as conn:
        conn.execute(sql)
    with pytest.raises(CounterfoilError, match=said):
        Store(database)


def test_wrong_password_is_explained_and_not_repeated(database, postgres):
    with pytest.raises(CounterfoilError, match="password authentication failed") as refusal:
        Store(database.replace(postgres.password, "mistyped"))
    assert "mistyped" not in str(refusal.value)


def test_key_is_committed_and_no_transaction_is_open_during_a_call(bench, destination, postgres):
    found = []

    def look_in_the_store(_):
        with postgres.connect(bench.database) as conn:
            [[data]] = conn.execute("SELECT fact FROM events WHERE kind = 'Began'")
            states = conn.execute(
                "SELECT state FROM pg_stat_activity "
                "WHERE datname = current_database() AND application_name = 'counterfoil'"
            )
            found.append((json.loads(data)["attempt"]["key"], {*states}))
        return created()

    destination.on("POST /book", look_in_the_store)
    bench.define(one_step()).start("w")
    bench.work()
    assert found == [(key_of("r/book"), {("idle",)})]
