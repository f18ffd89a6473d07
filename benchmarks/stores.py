"""Stores to measure on: empty ones, and throwaway copies of large ones that are built once."""

import itertools
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import Connection, Engine, NullPool, create_engine, delete, func, insert, select

from app.storage import locations
from app.storage.store import Store
from app.storage.tables import db
from benchmarks import processes
from benchmarks.specimens import OF_RUN, Rows, Specimens, WaitingSpecimens
from tests.support.postgres import Postgres

SQLITE, POSTGRESQL = DATABASES = ("sqlite", "postgresql")
_AT_ONCE = 2000
_HOUR = 3600
Kind = type[Specimens] | type[WaitingSpecimens]


@contextmanager
def empty(database: str) -> Iterator[str]:
    """Its URL."""
    if database == POSTGRESQL:
        with Postgres(durable=True) as server:
            yield server.database()
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/store.db"


@contextmanager
def holding(steps: int, database: str, shelf: Path, kind: Kind = Specimens) -> Iterator[str]:
    kept = prepared(steps, database, shelf, kind)
    if database == POSTGRESQL:
        with Postgres(durable=True, like=kept) as server:
            os.sync()  # Or the copy would still be going to disk during the trial.
            yield server.url("store_1")
    else:
        with empty(SQLITE) as url:
            shutil.copy(kept, url.removeprefix("sqlite:///"))
            os.sync()
            yield url


def prepared(steps: int, database: str, shelf: Path, kind: Kind) -> Path:
    kept = shelf / f"{kind.label}{steps}.{database}"
    if kept.exists():
        return kept
    print(f"Building {kept}", flush=True)
    shelf.mkdir(parents=True, exist_ok=True)
    if database == POSTGRESQL:
        # As a replica, it does not check each row's foreign keys.
        with Postgres(max_wal_size="256MB", session_replication_role="replica") as server:
            fill(server.database(), steps, kind)
            server.keep(kept)
    else:
        with empty(SQLITE) as url:
            fill(url, steps, kind)
            shutil.move(url.removeprefix("sqlite:///"), kept)
    return kept


def fill(url: str, steps: int, kind: Kind = Specimens) -> None:
    """With the runs of the last 13 hours, so that the summary's trend has to count them all."""
    with processes.destination() as destination, tempfile.TemporaryDirectory() as folder:
        specimens = kind.make(Path(folder), destination)
    Store(url).close()
    copies = specimens.copies(steps, time.time() - 13 * _HOUR, time.time() - _HOUR)
    with _engine(url).connect() as conn:
        is_sqlite = conn.dialect.name == SQLITE
        if is_sqlite:
            conn.exec_driver_sql("PRAGMA synchronous=OFF")
            conn.exec_driver_sql("PRAGMA cache_size=-400000")
        for table, rows in specimens.shared.items():
            conn.execute(delete(table))
            if rows:
                conn.execute(insert(table), rows)
        locations.forget(conn)  # Each trial runs on a copy, which would otherwise send nothing.
        while batch := list(itertools.islice(copies, _AT_ONCE)):
            _append(conn, batch)
            conn.commit()
    if not is_sqlite:
        with _engine(url, isolation_level="AUTOCOMMIT").connect() as conn:
            for table in db.metadata.sorted_tables:
                if (serial := table.autoincrement_column) is not None:
                    sequence = func.pg_get_serial_sequence(table.name, serial.name)
                    conn.execute(select(func.setval(sequence, func.max(serial))))
            conn.exec_driver_sql("VACUUM ANALYZE")  # As autovacuum does while a store grows.


def size_of(url: str) -> int:
    """Tables and indexes, without the write-ahead log, which is reused."""
    with _engine(url).connect() as conn:
        sql = "SELECT pg_database_size(current_database())"
        if conn.dialect.name == SQLITE:
            sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(conn.exec_driver_sql(sql).scalar_one())


def vacuum(url: str) -> None:
    """What autovacuum would do within a minute: old rows' room is freed, and nothing is moved."""
    with _engine(url, isolation_level="AUTOCOMMIT").connect() as conn:
        conn.exec_driver_sql(f"VACUUM {', '.join(table.name for table in OF_RUN)}")


def spent_by_server(url: str) -> tuple[float, int]:
    """Processor seconds and bytes of write-ahead log, since a local PostgreSQL started."""
    with _engine(url).connect() as conn:
        asking = "SELECT pg_backend_pid(), pg_current_wal_insert_lsn() - '0/0'"
        session, logged = conn.exec_driver_sql(asking).one()
        server = psutil.Process(psutil.Process(session).ppid())
        seconds = 0.0
        for process in (*server.children(), server):
            with suppress(psutil.NoSuchProcess):  # Its time has then passed to the server's.
                seconds += sum(process.cpu_times()[:4])
    return seconds, int(logged)


def _engine(url: str, **options: Any) -> Engine:
    return create_engine(
        url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool, **options
    )


def _append(conn: Connection, batch: list[Rows]) -> None:
    if not conn.in_transaction():
        conn.begin()
    with closing(conn.connection.cursor()) as cursor:
        for place, table in enumerate(OF_RUN):
            rows = (row for run in batch for row in run[place])
            into = "{} ({})".format(table.name, ", ".join(f'"{each.name}"' for each in table.c))
            if conn.dialect.name == SQLITE:
                marks = ", ".join("?" * len(table.c))
                cursor.executemany(f"INSERT INTO {into} VALUES ({marks})", rows)
                continue
            with cursor.copy(f"COPY {into} FROM STDIN") as copying:
                for row in rows:
                    copying.write_row(row)
