"""Counterfoil keeps within the server's connection limit, and says when a pooler cannot work."""

import os
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import psycopg
import pytest

from app.errors import CounterfoilError
from app.storage.store import Store
from tests.support.definitions import one_step
from tests.support.destination import created
from tests.support.stack import until


def limit(postgres, database, most):
    with postgres.connect() as conn:
        conn.execute(f"ALTER DATABASE {database.rpartition('/')[2]} CONNECTION LIMIT {most}")


def sessions_used(store, threads=12):
    def session(_):
        with store.read() as conn:
            return conn.exec_driver_sql("SELECT pg_backend_pid(), pg_sleep(0.05)").scalar()

    with ThreadPoolExecutor(threads) as pool:
        return len(set(pool.map(session, range(threads))))


@pytest.mark.parametrize("most", [10, 5, 3])
def test_requests_queue_under_a_low_limit(stack, database, postgres, destination, most):
    destination.on("POST /book", created())
    stack.token("admin")
    limit(postgres, database, most)
    stack.define(one_step()).serve()

    def order(number):
        stack.start("w", f"r-{number}")
        stack.get("/summary")

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(order, range(40)))
    until(lambda: stack.count("state=accepted&state=resolved") == 40)
    assert "ERROR" not in stack.log()
    assert "WARNING" not in stack.log()


def test_limit_that_cannot_do_is_explained(stack, database, postgres):
    limit(postgres, database, 2)
    done = stack.define(one_step()).cli("serve", "--port", "0")
    assert done.returncode == 1
    assert "connection limit of 2, and this command needs 3" in done.stderr


def test_pool_size_bounds_the_connections(database):
    with closing(Store(f"{database}?pool_size=2")) as store:
        assert sessions_used(store) <= 2


@pytest.mark.parametrize("size", ["0", "-1", "many", "1.5", "1000", "1&pool_size=2"])
def test_unreadable_pool_size_is_refused(database, size):
    with pytest.raises(CounterfoilError, match="pool_size must be a number"):
        Store(f"{database}?pool_size={size}")


def test_transactions_queue_when_others_have_filled_the_server(database, postgres):
    limit(postgres, database, 10)
    with closing(Store(database)) as store, ExitStack() as others:
        for _ in range(9):
            others.enter_context(until(lambda: psycopg.connect(database)))
        assert sessions_used(store) == 1


def test_reads_and_writes_keep_their_own_settings_on_one_connection(database):
    names = ("transaction_isolation", "transaction_read_only", "enable_seqscan", "lock_timeout")

    def settings(transaction):
        with transaction as conn:
            return [conn.exec_driver_sql(f"SHOW {name}").scalar() for name in names]

    with closing(Store(f"{database}?pool_size=1")) as store:
        assert settings(store.read()) == ["repeatable read", "on", "on", "0"]
        assert settings(store.write()) == ["read committed", "off", "off", "10s"]


@contextmanager
def pgbouncer(postgres, database, folder, **settings):
    """Yield the database's URL through a PgBouncer."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("PgBouncer was not found.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
    if os.geteuid() == 0:  # It refuses to run as root.
        settings["user"] = "nobody"
    server = f"host=127.0.0.1 port={postgres.port} user=counterfoil password={postgres.password}"
    lines = ["[databases]", f"* = {server}", "[pgbouncer]", "auth_type = any"]
    lines += [f"{name} = {value}" for name, value in settings.items()]
    (folder / "pgbouncer.ini").write_text("\n".join(lines))
    with subprocess.Popen([program, folder / "pgbouncer.ini"]) as process:
        try:
            until(lambda: socket.create_connection(("127.0.0.1", port))).close()
            yield database.replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("mode", "rotates"), [("transaction", 0), ("transaction", 1), ("statement", 0)]
)
def test_pooler_that_shares_sessions_is_named(stack, database, postgres, mode, rotates):
    settings = {"pool_mode": mode, "server_round_robin": rotates}
    with pgbouncer(postgres, database, stack.folder, **settings) as url:
        if rotates:
            with psycopg.connect(url) as one, psycopg.connect(url) as other:
                one.execute("SELECT"), other.execute("SELECT")  # The pooler opens two sessions.
        done = stack.define(one_step()).cli("serve", "--port", "0", "--database", url)
        assert done.returncode == 1
        assert "set pool_mode = session" in done.stderr
        with psycopg.connect(url, autocommit=True) as conn:
            assert conn.execute("SHOW enable_seqscan").fetchone() == ("on",)


def test_pooler_in_session_mode_works(stack, database, postgres, destination):
    destination.on("POST /book", created())
    with pgbouncer(postgres, database, stack.folder, pool_mode="session") as url:
        stack.define(one_step()).serve("--database", url)
        stack.start("w")
        until(lambda: stack.count("state=accepted&state=resolved") == 1)
