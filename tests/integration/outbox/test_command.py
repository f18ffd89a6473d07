"""The command, by itself and under Django, and the manual's examples."""

import asyncio
import math
import os
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy
from alembic.migration import MigrationContext
from alembic.operations import Operations
from counterfoil_client import outbox
from counterfoil_client.outbox.__main__ import main
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from tests.integration.manual.pages import blocks
from tests.integration.outbox.shop import definitions, started
from tests.support.proxy import Proxy
from tests.support.stack import until

pytestmark = pytest.mark.usefixtures("environment")
PAGE = "docs/build/outbox.md"
[DJANGOS_RELAY], [EXPORT, CREATE_TABLE, RELAY] = (
    [shlex.split(line, comments=True)[1:] for line in block.splitlines()]
    for block in blocks(PAGE, "sh")
)
MANAGE = str(Path(__file__).with_name("django_project.py"))


@contextmanager
def running(arguments, folder, **environment):
    """Run Python in the folder. Yield the process, and a function that reads its log."""
    with (folder / "relay.log").open("w") as log:
        command = [sys.executable, *arguments]
        process = subprocess.Popen(command, cwd=folder, env=os.environ | environment, stderr=log)
    try:
        yield process, (folder / "relay.log").read_text
    finally:
        process.kill()
        process.wait()


def test_relay_waits_for_its_table_and_finishes_a_request_at_sigterm(shop, bench, proxy, tmp_path):
    shop.sql("DROP TABLE counterfoil_outbox")
    # Without site-packages, which shows that it needs the standard library alone.
    with running(["-S", *RELAY], tmp_path, **dict([EXPORT[0].split("=")])) as (relay, log):
        until(lambda: "no such table" in log())
        signalled = []

        def terminate_once(_):
            if not signalled:
                signalled.append(relay.send_signal(signal.SIGTERM))

        proxy.lose_request(terminate_once)
        assert main(CREATE_TABLE[2:]) == 0
        outbox.enqueue(shop.conn, "order", "in-flight")
        shop.commit("order", "next")
        assert relay.wait(45) == 0
    assert (started(bench), shop.run_ids()) == (["in-flight"], ["next"])
    assert log().endswith("The relay has stopped.\n")


@pytest.mark.postgresql_only
@pytest.mark.parametrize("command", [RELAY, [MANAGE, *DJANGOS_RELAY[1:]]], ids=["url", "django"])
def test_relay_waits_out_outages(shop, bench, proxy, postgres, tmp_path, command):
    is_down = threading.Event()
    with Proxy(postgres.port) as database:
        database.lose_request(lambda _: is_down.is_set(), times=math.inf)
        url = shop.url.replace(f":{postgres.port}/", f":{database.port}/")
        with running(command, tmp_path, COUNTERFOIL_OUTBOX_DATABASE=url) as (relay, log):
            # The first reply is lost, and the database goes away before the row is deleted.
            proxy.lose_reply(lambda _: is_down.set() or True)
            shop.commit("order", "a")
            shop.commit("order", "b")
            until(lambda: log().count("OperationalError") >= 2)
            assert (started(bench), shop.run_ids()) == (["a"], ["a", "b"])

            bench.api("PUT", "/accounts/initiator/disabled")
            is_down.clear()
            until(lambda: "valid token" in log())
            bench.api("DELETE", "/accounts/initiator/disabled")
            until(lambda: not shop.run_ids())
            relay.terminate()
            assert relay.wait(45) == 0
    assert started(bench) == ["a", "b"]
    assert postgres.password not in log()


def shape(url):
    engine = sqlalchemy.create_engine(url.replace("ql://", "ql+psycopg://"))
    found, table = sqlalchemy.inspect(engine), "counterfoil_outbox"
    columns = [(c["name"], c["type"].python_type, c["nullable"]) for c in found.get_columns(table)]
    indexes = [(each["name"], each["column_names"]) for each in found.get_indexes(table)]
    engine.dispose()
    return columns, indexes


@pytest.mark.both_databases
def test_django_makes_the_same_table_and_passes_its_cases(shop, bench):
    plain = shape(shop.url)
    shop.sql("DROP TABLE counterfoil_outbox")
    done = subprocess.run([sys.executable, MANAGE, "cases"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert started(bench) == ["order-1", "committed"]
    assert shape(shop.url) == plain
    assert shop.run_ids() == []  # Django has emptied the table after each case.


@pytest.mark.postgresql_only
def test_manuals_examples_for_sqlalchemy(shop, counterfoil):
    class Base(DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: Mapped[str] = mapped_column(primary_key=True)
        item: Mapped[str]

    async def place():
        engine = create_async_engine(url)
        await scope["place"](AsyncSession(engine))
        await engine.dispose()

    url = shop.url.replace("ql://", "ql+psycopg://")
    scope = {"engine": sqlalchemy.create_engine(url), "Order": Order}
    _, _, revision, sync, in_async, _ = blocks(PAGE, "python")
    shop.sql("DROP TABLE counterfoil_outbox")
    exec(revision, scope)
    with scope["engine"].begin() as conn, Operations.context(MigrationContext.configure(conn)):
        scope["upgrade"]()
    exec(sync + in_async, scope)
    asyncio.run(place())
    scope["engine"].dispose()
    assert outbox.drain(url, counterfoil).started == ["order-17", "order-18"]


def test_manuals_session_with_a_refused_start(shop, bench, capsys):
    bench.define(definitions(also=()))
    shop.commit("order", "order-17")
    shop.commit("refund", "refund-17")
    assert main(["relay", "--once"]) == 3
    [session], statuses = blocks(PAGE, "console"), []
    for exchange in session.split("$ python -m counterfoil_client.outbox ")[1:]:
        line, _, output = exchange.partition("\n")
        capsys.readouterr()
        statuses.append(main(line.split()))
        assert capsys.readouterr().out == output
    assert statuses == [3, 0]
    assert (main(["status"]), main(["status", "--max-wait", "1e-6"])) == (0, 3)
    assert (main(["relay", "--once"]), main(["discard", "2"]), shop.run_ids()) == (3, 0, [])


def test_wrong_use_names_its_cause(shop, capsys, tmp_path):
    for line, status, cause in [
        ("retry", 2, "either the numbers"),
        ("discard", 2, "Give the numbers"),
        ("discard --all", 2, "only for `retry`"),
        ("status 1", 2, "takes no numbers"),
        (f"discard {2**70}", 2, "no refused start"),
        ("relay --database mysql://shop:secret@127.0.0.1/shop", 2, "sqlite:///PATH"),
        ("relay --database postgresql://shop:secret%zz@127.0.0.1/shop", 2, "sqlite:///PATH"),
        (f"status --database sqlite:///{tmp_path}/typo.db", 1, "There is no database"),
    ]:
        assert main(line.split()) == status
        assert cause in (said := capsys.readouterr().err)
        assert "secret" not in said
    assert not (tmp_path / "typo.db").exists()
