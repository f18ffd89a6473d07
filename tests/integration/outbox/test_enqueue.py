"""Inserting a start, through each kind of connection."""

import asyncio
import random
import sqlite3
from contextlib import ExitStack, closing
from datetime import date
from decimal import Decimal

import psycopg
import pytest
import sqlalchemy
from counterfoil_client import exact_json, outbox
from counterfoil_client.outbox import limits
from opentelemetry import trace
from psycopg.rows import dict_row
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from app import values
from tests.integration.outbox.shop import started

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def connections_to(shop, stack, **options):
    """Yield a connection of each kind. Django has tests of its own."""
    engine = sqlalchemy.create_engine(shop.url.replace("ql://", "ql+psycopg://"), **options)
    stack.callback(engine.dispose)
    plain = shop.connect()
    if shop.is_sqlite:
        plain.row_factory, plain.isolation_level = sqlite3.Row, None if options else ""
    else:
        plain.row_factory, plain.autocommit = dict_row, bool(options)
    for each in (plain, engine.connect(), Session(engine), scoped_session(sessionmaker(engine))):
        yield stack.enter_context(closing(each))


@pytest.mark.both_databases
def test_start_follows_the_transaction_of_each_kind_of_connection(shop, counterfoil, bench):
    with ExitStack() as stack:
        for number, conn in enumerate(connections_to(shop, stack)):
            outbox.enqueue(conn, "order", "rolled-back")
            assert outbox.drain(shop.url, counterfoil).started == []
            with pytest.raises(ValueError, match="may yet be rolled back"):
                outbox.drain(conn, counterfoil)
            conn.rollback()
            outbox.enqueue(conn, "order", f"kept-{number}", {"item": "100% :name ?"})
            conn.commit()
            assert outbox.drain(conn, counterfoil).started == [f"kept-{number}"]
            assert shop.run_ids() == []
    assert started(bench) == ["kept-0", "kept-1", "kept-2", "kept-3"]


@pytest.mark.both_databases
def test_autocommit_is_refused_unless_a_transaction_was_begun(shop):
    with ExitStack() as stack:
        plain, *others = connections_to(shop, stack, isolation_level="AUTOCOMMIT")
        for conn in (plain, *others):
            with pytest.raises(ValueError, match="in no transaction"):
                outbox.enqueue(conn, "order", "refused")
        plain.execute("BEGIN")
        outbox.enqueue(plain, "order", "kept")
        plain.execute("COMMIT")
    assert shop.run_ids() == ["kept"]


def test_sqlalchemy_may_send_sqlite_its_own_begin(shop):
    engine = sqlalchemy.create_engine(shop.url, connect_args={"isolation_level": None})
    sqlalchemy.event.listen(engine, "begin", lambda conn: conn.exec_driver_sql("BEGIN"))
    with engine.connect() as conn:
        outbox.enqueue(conn, "order", "kept")
        with conn.begin_nested() as savepoint:
            outbox.enqueue(conn, "order", "rolled-back")
            savepoint.rollback()
        conn.commit()
    engine.dispose()
    assert shop.run_ids() == ["kept"]


@pytest.mark.postgresql_only
def test_async_connection_is_refused_and_run_sync_works(shop):
    async def use():
        engine = create_async_engine(shop.url.replace("ql://", "ql+psycopg://"))
        plain = await psycopg.AsyncConnection.connect(shop.url)
        async with plain, AsyncSession(engine) as session, engine.connect() as conn:
            for each in (plain, session, conn):
                with pytest.raises(TypeError, match="run_sync"):
                    outbox.enqueue(each, "order", "refused")
            for each in (session, conn):
                await each.run_sync(outbox.enqueue, "order", "rolled-back")
                await each.rollback()
                await each.run_sync(outbox.enqueue, "order", "kept")
                await each.commit()
        await engine.dispose()

    asyncio.run(use())
    assert shop.run_ids() == ["kept", "kept"]


def test_what_holds_no_transaction_is_refused(shop):
    for wrong in (shop.url, shop.conn.cursor(), sqlalchemy.create_engine(shop.url), None):
        with pytest.raises(TypeError, match="Give Django's `connection`"):
            outbox.enqueue(wrong, "order", "r")


def nested(levels):
    return [nested(levels - 1)] if levels else 0


@pytest.mark.both_databases
def test_start_past_a_limit_is_refused_and_the_transaction_goes_on(shop):
    endless = []
    endless.append(endless)
    for change, message in [
        ({"id": "a b"}, "^id: Must be 1 to 100"),
        ({"id": ""}, "^id: "),
        ({"id": 17}, "^id: Must be a str"),
        ({"workflow": "or\0der"}, "^workflow: "),
        ({"batch": "x" * 101}, "^batch: "),
        ({"test": "no"}, "^test: "),
        ({"input": {"a": "x" * 2**20}}, "over the limit of 1 MiB"),
        ({"input": {"a": ["\ud800"]}}, r"^input\.a\.0: Holds half of a surrogate"),
        ({"input": {"\udc00": 1}}, "^input: Holds half of a surrogate"),
        ({"input": {"a": date.min}}, r"^input\.a: JSON has no value of type date"),
        ({"input": {date.min: 1}}, "name cannot be of type date"),
        ({"input": {"a": float("nan")}}, "not a JSON number"),
        ({"input": {"a": Decimal("Infinity")}}, "not a JSON number"),
        ({"input": {"a": Decimal("1E+1001")}}, "over 1,000 zeros"),
        ({"input": {"a": 10**4300}}, "over 4,300 characters"),
        ({"input": {1: "a", "1": "b"}}, "both named 1"),
        ({"input": nested(65)}, "more than 64 levels"),
        ({"input": endless}, "more than 64 levels"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            outbox.enqueue(shop.conn, **{"workflow": "order", "id": "r", **change})
    shop.commit("order", "kept", nested(64), traceparent="no\0trace")
    assert shop.run_ids() == ["kept"]


def test_size_limit_is_the_servers_to_the_byte():
    chance = random.Random(1)
    scalars = [None, True, -7, 10**30, 0.5, "", 'é"\n\0\x7f😀', Decimal("10.50"), Decimal("12")]
    scalars.append(Decimal("0.12345678901234567890"))

    def anything(depth):
        if not depth or chance.random() < 0.3:
            return chance.choice(scalars)
        items = [anything(depth - 1) for _ in range(chance.randrange(4))]
        return chance.choice([items, tuple(items), dict(zip(("é", 2, None), items, strict=False))])

    for _ in range(25):
        value = anything(4)
        room = values.MAX_BYTES - len(values.encode(values.parse(exact_json.dumps([value, ""]))))
        limits.check_input([value, "x" * room])
        with pytest.raises(ValueError, match="1 MiB"):
            limits.check_input([value, "x" * (room + 1)])


@pytest.mark.both_databases
def test_run_is_the_one_that_start_would_make(shop, counterfoil, bench, proxy):
    given = {"item": "\0é😀\\u0000", "amount": Decimal("0.12345678901234567890"), "n": 10**30}
    context = trace.SpanContext(0x0AF7651916CD43DD8448EB211C80319C, 0xB7AD6B7169203331, False, 1)
    with trace.use_span(trace.NonRecordingSpan(context)):
        shop.commit("order", "r", given, test=True, batch="may")
    shop.commit("order", "untraced")
    outbox.drain(shop.url, counterfoil)

    first, second = (request for request, _ in proxy.exchanges)
    assert f"traceparent: {TRACEPARENT}".encode() in first
    assert b"traceparent" not in second
    assert bench.run("r")["batch"] == "may"
    assert counterfoil.start("order", "r", given, test=True).id == "r"  # Any difference is refused.
