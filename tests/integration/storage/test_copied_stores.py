"""A store that is opened somewhere else sends nothing until an admin says what it is."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from app.engine.alerts.dispatcher import dispatch, next_dispatch_at
from app.engine.core.engine import Engine
from app.engine.maintenance.retention import Purger
from app.engine.maintenance.verify import verify
from app.storage.store import Store
from tests.support.bench import Bench
from tests.support.calls import epoch
from tests.support.databases import contents, old_store
from tests.support.definitions import lookup, one_step
from tests.support.destination import named_by_key, reply
from tests.support.keeping import DAY, kept, run, url
from tests.support.postgres import Postgres, binaries
from tests.support.stack import Stack, until

COMMANDS = ("resume store", "restore --in-place", "restore --in-place --as-new")
ALERTS = {"alerts": {"to": {"chat": {"webhook": {"url": "{{ env('URL') }}/chat"}}}}}
FIXED = {"revisable": []}


def reopen(bench, database=None):
    bench.engine.store.close()
    bench.database = database or bench.database
    bench.engine = Engine(Store(bench.database), bench.now)
    bench.client.application.extensions["counterfoil"] = bench.engine


def use(bench):
    bench.define(one_step()).start("w")
    bench.engine.store.close()
    return bench.engine.store


def is_held(database):
    with closing(Store(database)) as store, Engine(store).read_only() as uow:
        return uow.global_state.is_copy


def identity_of(database):
    with closing(Store(database)) as store, Engine(store).read_only() as uow:
        return uow.global_state.identity


@pytest.fixture
def copy(request, bench, database_kind):
    """Closes the bench's store, and returns the URL of a copy."""

    def make():
        bench.engine.store.close()
        if database_kind == "postgresql":
            return request.getfixturevalue("postgres").database(like=bench.database)
        return url(shutil.copy(bench.engine.store.file, bench.folder / "copy.db"))

    return make


@pytest.fixture
def file(tmp_path):
    """A stopped store with one step that waits."""
    return use(Bench(tmp_path)).file


@pytest.mark.both_databases
def test_two_stores_that_share_a_destination_both_take_effect(
    request, tmp_path, database_kind, destination
):
    destination.on("POST /book", named_by_key)
    for name in ("staging", "production"):
        (folder := tmp_path / name).mkdir()
        database = url(folder / "store.db")
        if database_kind == "postgresql":
            database = request.getfixturevalue("postgres").database()
        with closing(Stack(folder, database, URL=destination.url)) as stack:
            stack.define(one_step(idempotency={"holds_for": "24h"})).serve()
            stack.start("w", "order-1")
            stack.wait_for("order-1/book", state="resolved")
    assert len({each.headers["Idempotency-Key"] for each in destination.received}) == 2


@pytest.mark.both_databases
def test_a_copy_that_is_served_beside_its_original_sends_nothing(bench, copy, destination):
    destination.on("POST /book", named_by_key)
    bench.time = 1_000_000_000.0
    bench.define(one_step()).start("w")
    (folder := bench.folder / "staging").mkdir()
    with closing(Stack(folder, copy(), URL=destination.url)) as staging:
        staging.define(one_step()).serve()
        step = staging.settled("r/book")
        assert (step["state"], destination.received) == ("policy_blocked", [])
        ready = until(lambda: (got := staging.request("GET", "/readyz")).status == 200 and got)
        assert ready.json["status"] == "store_copied"
        until(lambda: "copied or moved" in staging.log())
        for command in COMMANDS:
            assert f"`counterfoil {command}`" in ready.json["detail"]
            assert f"`counterfoil {command}`" in staging.log()
        reopen(bench)
        bench.work()
        assert len(destination.received) == 1

        done = staging.cli("restore", "--in-place", "--as-new", "--keep-access")
        assert done.returncode == 0, done.stderr
        staging.start("w", "own")
        staging.wait_for("own/book", state="resolved")
        assert (staging.step("r/book")["ending"], len(destination.received)) == ("skipped", 2)


@pytest.mark.both_databases
def test_a_moved_store_goes_on_under_its_keys_once_an_admin_says_so(bench, copy, destination):
    destination.on("POST /book", named_by_key)
    bench.define(one_step()).start("w")
    key = bench.step("r/book")["key"]
    reopen(bench, copy())
    bench.start("w", "meanwhile")
    bench.work(DAY)
    assert "Pass --yes" in run(bench.database, "resume", "store", code=1)
    reopen(bench)
    bench.work(DAY)
    assert destination.received == []
    run(bench.database, "resume", "store", "--yes")
    reopen(bench)
    bench.work()
    assert (bench.step("r/book")["references"], len(destination.received)) == ([key], 2)
    assert bench.get("/audit?kind=store_moved")["total"] == 1


@pytest.mark.both_databases
def test_serving_a_copy_settles_nothing_that_a_replacement_needs(bench, copy, destination):
    destination.on("POST /book", named_by_key)
    destination.on("GET /book", reply(200, {"data": []}))
    first = kept(one_step(FIXED, {"deadline": "1h"}, lookup=lookup()), "1d")
    bench.define(first).start("w", "closed")
    bench.work()
    bench.start("w")
    copied_at = bench.time
    reopen(bench, copy())

    bench.time += 3 * DAY
    bench.define(first.replace('"1m"', '"2m"')).start("w", "meanwhile")
    bench.work(600)
    assert Purger(bench.engine).advance() is None
    refused = bench.try_to("stop", "r/book", reason="It is late.")
    assert (refused.status, refused.json["code"]) == (503, "store_copied")
    assert (bench.step("r/book")["ending"], bench.run("closed")["purged"]) == (None, False)
    assert len(destination.received) == 1

    done = run(bench.database, "restore", "--in-place", "--keep-access", "--output", "json")
    assert epoch(json.loads(done)["since"]) == copied_at
    bench.work(600)
    # The lost write was made under the copy's own definitions, so today's lookup proves nothing.
    assert bench.step("r/book")["state"] == "unknown"
    assert not is_held(bench.database)
    assert verify(bench.engine).differences == []


@pytest.mark.both_databases
def test_a_separate_copy_tells_nobody_of_the_runs_that_it_inherited(bench, copy, destination):
    destination.on("POST /book", reply(500, {}))
    destination.on("POST /chat", reply(200, {}))
    webhook = {"url": "{{ env('URL') }}/chat", "secret": "{{ secret('SIGNING') }}"}
    callbacks = {"shop": {"initiator": "admin", "webhook": webhook}}
    bench.environment["SIGNING"] = "whsec_" + "A" * 32
    bench.define(json.dumps({**json.loads(one_step()), **ALERTS, "callbacks": callbacks}))
    bench.start("w", "alerted")
    bench.work(60)
    dispatch(bench.engine)
    bench.start("w", "waiting")
    sent, identity = len(destination.received), identity_of(bench.database)
    reopen(bench, copy())

    def tell_all():
        bench.work(3600)
        bench.time += 3600
        dispatch(bench.engine)
        bench.work(60)

    tell_all()
    with bench.engine.read_only() as uow:
        assert next_dispatch_at(uow) is None
    assert "--revoke-access" in run(bench.database, "restore", "--in-place", "--as-new", code=1)
    run(bench.database, "restore", "--in-place", "--as-new", "--revoke-access")
    assert bench.api("GET", "/runs").status == 401
    tell_all()
    assert len(destination.received) == sent
    assert identity_of(bench.database) != identity

    bench.start("w", "own", who="other:admin")
    tell_all()
    paths = [each.path for each in destination.received[sent:]]
    assert paths == ["/book", "/chat"]
    assert [each["run"] for each in destination.received[-1].json["data"]["steps"]] == ["own"]


@pytest.mark.parametrize(
    ("script", "is_copy"),
    [
        ("cp counterfoil.db new.db", True),
        ("cp -a counterfoil.db new.db", True),
        ("cp -a counterfoil.db x && mv x counterfoil.db && mv counterfoil.db new.db", True),
        # The last file usually gets the inode number that the original had.
        ("cp -a counterfoil.db x && rm counterfoil.db && cp -a x new.db", True),
        ("mv counterfoil.db new.db", False),
        ("mkdir d && mv counterfoil.db d && mv d e && ln -s e/counterfoil.db new.db", False),
        ("touch counterfoil.db && chmod 644 counterfoil.db && mv counterfoil.db new.db", False),
    ],
)
def test_a_file_is_held_if_it_was_copied_and_not_if_it_was_renamed(file, script, is_copy):
    subprocess.run(["sh", "-c", script], cwd=file.parent, check=True)
    assert is_held(file.with_name("new.db")) == is_copy


def test_older_bytes_written_over_a_served_file_are_held(stack):
    stack.define(one_step())
    for earlier in (stack.folder / "first", stack.folder / "second"):
        server = stack.serve()
        until(lambda: stack.request("GET", "/readyz").status == 200)
        server.terminate()
        server.wait()
        assert not is_held(stack.database)
        shutil.copyfile(stack.database, earlier)
    shutil.copyfile(stack.folder / "first", stack.database)
    assert is_held(stack.database)
    run(url(stack.database), "restore", "--in-place", "--keep-access")
    assert not is_held(stack.database)


def test_copies_of_an_unused_store_are_not_held_and_share_no_identity(tmp_path):
    Store(blank := tmp_path / "blank.db").close()
    files = [blank, *(shutil.copy(blank, tmp_path / name) for name in ("one.db", "two.db"))]
    assert not any(map(is_held, files))
    assert len({identity_of(each) for each in files * 2}) == 3


def test_an_upgraded_store_is_at_home_where_it_is_first_opened(tmp_path):
    old_store("0007", old := tmp_path / "old.db")
    assert not is_held(old)
    assert is_held(shutil.copy(old, tmp_path / "copy.db"))


def test_backup_restore_and_move_keep_the_identity_and_hold_nothing(file, postgres):
    identity, backup = identity_of(file), file.with_name("backup")
    run(url(file), "backup", backup)
    restored, moved = [url(file.with_name("new.db")), postgres.database()], postgres.database()
    for target in restored:
        run(target, "restore", backup, "--keep-access")
    run(url(file), "move", "--to", moved)
    assert {(identity_of(each), is_held(each)) for each in (*restored, moved)} == {
        (identity, False)
    }
    assert is_held(postgres.database(like=moved))


def test_a_copy_is_not_passed_off_as_current_by_a_backup_or_a_move(bench, postgres):
    bench.time = 1_000_000_000.0
    bench.define(one_step()).start("w")
    bench.engine.store.close()
    copy = url(shutil.copy(bench.engine.store.file, bench.folder / "copy.db"))
    said = json.loads(run(copy, "backup", bench.folder / "backup", "--output", "json"))
    assert epoch(said["at"]) == bench.time
    run(copy, "move", "--to", target := postgres.database())
    assert is_held(target)


def test_a_backup_from_before_the_upgrade_is_dated_before_the_upgrade(tmp_path):
    old_store("0007", old := tmp_path / "old.db")
    run(url(old), "backup", backup := tmp_path / "backup")
    with closing(sqlite3.connect(backup)) as conn, conn:  # From a machine whose clock was ahead.
        conn.execute("UPDATE counterfoil_format SET version_num = '0007 backup of 4e9'")
    run(url(new := tmp_path / "new.db"), "restore", backup, "--keep-access")
    with closing(Store(new)) as store, Engine(store).read_only() as uow:
        assert uow.global_state.restore_gaps[-1].old_keys


def load_dump(source, target, *flags):
    dump = subprocess.run([binaries() / "pg_dump", "-Fc", source], capture_output=True, check=True)
    restoring = [binaries() / "pg_restore", "--no-owner", "-d", target, *flags]
    subprocess.run(restoring, input=dump.stdout, check=True)


@pytest.mark.postgresql_only
def test_a_dump_is_held_wherever_it_is_loaded_even_over_its_original(bench, postgres):
    bench.define(one_step()).start("w")
    load_dump(bench.database, other := postgres.database())
    assert (is_held(other), is_held(bench.database)) == (True, False)
    load_dump(bench.database, bench.database, "--clean")
    assert bench.api("GET", "/runs").status == 503
    reopen(bench)
    assert is_held(bench.database)


def test_a_failover_is_no_copy_even_for_a_role_that_may_not_read_the_clusters_id(
    tmp_path, postgres
):
    with Postgres() as primary:
        database = primary.database()
        use(Bench(tmp_path, database))
        primary.keep(tmp_path / "data")
        primary.process = None
    with Postgres(like=tmp_path / "data") as standby:
        database = standby.url(name := database.rpartition("/")[2])
        assert not is_held(database)
        with standby.connect(database) as conn:
            conn.execute("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
        assert not is_held(database)
        with closing(Store(database)) as store:
            assert len(contents(store)["runs"]) == 1
        with standby.connect() as conn:
            conn.execute(f"CREATE DATABASE clone OWNER counterfoil TEMPLATE {name}")
        assert is_held(standby.url("clone"))
