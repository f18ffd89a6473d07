"""A SQLite store whose file is deleted, moved or shared, or whose library is too old."""

import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from click.testing import CliRunner
from sqlalchemy.exc import IntegrityError

from app.cli.main import counterfoil
from app.storage.backends import sqlite
from app.storage.store import Store, StoreUnavailable
from tests.support.databases import blank_file, contents
from tests.support.definitions import one_step
from tests.support.stack import until

# From SQLite's description of the -shm file.
WRITE_LOCK, CHECKPOINT_LOCK = 120, 121
COMMITTING = """
import sys
from app.storage.store import Store
store = Store(sys.argv[1])
while True:
    with store.write() as link:
        link.exec_driver_sql("REPLACE INTO versions VALUES ('v', '', hex(randomblob(3000000)))")
"""


def replace(file):
    shutil.copy(file, file.with_name("other")).replace(file)


def delete_all(file):
    for each in sqlite.files_of(file):
        each.unlink()


@pytest.mark.parametrize(
    "mishap", [Path.unlink, delete_all, replace, lambda file: Path(f"{file}-wal").unlink()]
)
def test_no_run_is_acknowledged_once_the_file_is_deleted_or_replaced(stack, mishap):
    stack.define(one_step()).serve()
    stack.start("w", "before")
    mishap(stack.database)
    existed = stack.database.exists()
    answer = stack.api("POST", "/runs", {"id": "after", "workflow": "w", "input": {}})
    assert (answer.status, stack.request("GET", "/healthz").status) == (503, 503)
    assert "deleted or replaced" in answer.json["detail"]
    until(lambda: "deleted or replaced" in stack.log())
    assert stack.database.exists() == existed


def test_a_file_that_is_moved_away_in_use_gets_what_was_acknowledged(tmp_path):
    with closing(Store(file := blank_file(tmp_path / "store.db"))) as store:
        with store.write() as conn:
            conn.exec_driver_sql("INSERT INTO console VALUES ('acknowledged')")
        with pytest.raises(StoreUnavailable, match="deleted or replaced"), store.write():
            moved = file.rename(tmp_path / "moved.db")
    with closing(Store(moved)) as store:
        assert contents(store)["console"] == [("acknowledged",)]


def test_a_commit_that_fails_leaves_nothing_for_the_next_one(tmp_path):
    with closing(Store(tmp_path / "store.db")) as store:

        def write_an_orphan():
            with store.write() as conn:
                # SQLite keeps a transaction open when a deferred constraint fails its commit.
                conn.exec_driver_sql("PRAGMA defer_foreign_keys=ON")
                conn.exec_driver_sql("INSERT INTO effects VALUES ('e-1', 'pay', 404, 'pay')")

        with pytest.raises(IntegrityError):
            write_an_orphan()
        with store.write() as conn:
            assert conn.exec_driver_sql("SELECT * FROM effects").all() == []


def test_a_sqlite_that_is_too_old_is_refused_before_anything_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    (config := tmp_path / "counterfoil.yaml").write_text(one_step())
    creating = ["token", "create", "shop", "--role", "initiator", "--config", str(config)]
    done = CliRunner().invoke(counterfoil, creating)
    assert "SQLite 3.34.1, and a SQLite store needs 3.35.0 or later" in done.output
    assert (done.exit_code, [*tmp_path.iterdir()]) == (1, [config])


def locked_bytes(process):
    held = (line.split() for line in Path("/proc/locks").read_text().splitlines())
    own = (row for row in held if row[1:5] == ["POSIX", "ADVISORY", "WRITE", str(process.pid)])
    return {byte for row in own for byte in range(int(row[6]), int(row[7]) + 1)}


@pytest.mark.skipif(not Path("/proc/locks").exists(), reason="It reads Linux's list of locks.")
def test_nothing_is_committed_while_another_process_checkpoints(tmp_path, monkeypatch):
    """That overlap is what SQLite's WAL-reset bug needs."""
    store = Store(file := blank_file(tmp_path / "store.db"))
    other = subprocess.Popen(
        [sys.executable, "-c", COMMITTING, f"sqlite:///{file}"], cwd=Path(__file__).parents[3]
    )

    def is_stopped_in_a_checkpoint():
        other.send_signal(signal.SIGSTOP)
        until(lambda: psutil.Process(other.pid).status() == psutil.STATUS_STOPPED)
        if locked_bytes(other) & {WRITE_LOCK, CHECKPOINT_LOCK} == {CHECKPOINT_LOCK}:
            return True
        other.send_signal(signal.SIGCONT)
        return False

    try:
        until(is_stopped_in_a_checkpoint)
        monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.1)
        with pytest.raises(StoreUnavailable, match="locked"), store.write() as conn:
            conn.exec_driver_sql("INSERT INTO console VALUES ('overlapping')")
        with pytest.raises(StoreUnavailable, match="locked"):
            store.empty_log()
    finally:
        other.kill()
        other.wait()
    with closing(store), store.write() as conn:
        assert conn.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
