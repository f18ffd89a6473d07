"""Copies tables between stores on either database and compares them, a few rows at a time."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain, zip_longest
from typing import Any

import psycopg
from sqlalchemy import Connection, String, Table, delete, func, insert, select

from app.errors import CounterfoilError
from app.storage import migrate, tables

# The driver buffers whatever the server has not yet taken, until the statement ends.
_CHARACTERS_A_STATEMENT = 4_000_000
_CHARACTERS_A_CELL = 20


class NotEmpty(CounterfoilError):
    def __init__(self, database: str) -> None:
        super().__init__(f"The database {database} is not empty. Name one that has no tables.")


def fill(old: Connection, new: Connection, copied: Callable[[str, int], None]) -> None:
    """Copy a store of the current format into an empty database.

    `copied` is called with each table's name and row count once the table is verified.
    """
    migrate.upgrade(new)
    for table in tables.Model.metadata.sorted_tables:
        copy(table, old, new)
        copied(table.name, compare(table, old, new))


def copy(table: Table, old: Connection, new: Connection) -> None:
    (_to_sqlite if new.dialect.name == "sqlite" else _to_postgresql)(table, old, new)


def _to_sqlite(table: Table, old: Connection, new: Connection) -> None:
    new.execute(delete(table))
    driver = new.connection.driver_connection
    assert driver is not None
    with closing(_rows(table, old)) as rows:
        driver.executemany(str(insert(table).compile(new)), rows)


def _to_postgresql(table: Table, old: Connection, new: Connection) -> None:
    quote = new.dialect.identifier_preparer.quote
    name, columns = quote(table.name), ", ".join(quote(column.name) for column in table.c)
    # What a trigger would derive from these rows is being copied too.
    new.exec_driver_sql(f"ALTER TABLE {name} DISABLE TRIGGER USER")
    new.execute(delete(table))  # A migration may have put rows there.
    with closing(_rows(table, old)) as rows, _cursor(new) as cursor:
        for first in rows:
            with cursor.copy(f"COPY {name} ({columns}) FROM STDIN") as stream:
                _write_some(table, chain([first], rows), stream)
    new.exec_driver_sql(f"ALTER TABLE {name} ENABLE TRIGGER USER")
    if (serial := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(name, serial.name)
        new.execute(select(func.setval(sequence, func.max(serial))))
    new.exec_driver_sql(f"ANALYZE {name}")


def compare(table: Table, old: Connection, new: Connection) -> int:
    """Check that both databases have the same rows in a table, and return their number."""
    count = 0
    with closing(_rows(table, old)) as originals, closing(_rows(table, new)) as copies:
        for original, duplicate in zip_longest(originals, copies):
            if original != duplicate:
                row = _named(table, original or duplicate)
                raise CounterfoilError(f"The copy differs at {row}. Nothing was changed.")
            count += 1
    return count


def _write_some(table: Table, rows: Iterator[Sequence[Any]], stream: psycopg.Copy) -> None:
    size = 0
    for row in rows:
        texts = [cell for cell in row if isinstance(cell, str)]
        if any("\0" in each for each in texts):
            raise CounterfoilError(
                f"PostgreSQL cannot hold the NUL character in {_named(table, row)}. "
                "Nothing was changed."
            )
        stream.write_row(row)
        size += sum(map(len, texts)) + _CHARACTERS_A_CELL * len(row)
        if size > _CHARACTERS_A_STATEMENT:
            return


def _rows(table: Table, conn: Connection) -> Generator[tuple[Any, ...], None, None]:
    if conn.dialect.name == "sqlite":
        with conn.execute(select(table).order_by(*table.primary_key)) as found:
            yield from map(tuple, found)
        return
    # SQLite sorts text by its bytes.
    order = [c.collate("C") if isinstance(c.type, String) else c for c in table.primary_key]
    reading = str(select(table).order_by(*order).compile(conn))
    with _cursor(conn) as cursor:
        yield from cursor.stream(reading, binary=True)


def _cursor(conn: Connection) -> psycopg.Cursor[Any]:
    driver = conn.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver.cursor()


def _named(table: Table, row: Sequence[Any]) -> str:
    cells = zip(table.c, row, strict=True)
    key = ", ".join(f"{column.name} {cell!r}" for column, cell in cells if column.primary_key)
    return f"the row of `{table.name}` with {key}"
