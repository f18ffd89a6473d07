"""Runs the worker's frequent statements directly on the driver, compiled once per database.

SQLAlchemy's work on each call and each row would take longer than the database's.
"""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import (
    ColumnElement,
    Connection,
    Dialect,
    Insert,
    Select,
    Table,
    any_,
    bindparam,
    cast,
    func,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError
from sqlalchemy.sql.dml import ReturningInsert

from app import values

Statement = Select[*tuple[Any, ...]]
Returning = ReturningInsert[*tuple[Any, ...]]
Row = tuple[Any, ...]
_POSTGRESQL = postgresql.dialect()  # type: ignore[no-untyped-call]
_MOST_JSON = 32 * 2**20  # Characters in one statement. PostgreSQL refuses a jsonb of 256 MiB.
_SMALL_JSON = 2**16


def run(conn: Connection, sql: str, given: Any = (), for_each: bool = False) -> list[Row]:
    """Execute SQL on a new cursor of the driver."""
    cursor = conn.connection.cursor()
    return _rows(conn, cursor.executemany if for_each else cursor.execute, sql, given)


def run_often(conn: Connection, sql: str, given: Any = ()) -> list[Row]:
    """Execute fixed SQL with small values, on a cached cursor that keeps psycopg's setup."""
    if conn.dialect.name == "sqlite":
        return run(conn, sql, given)
    sql, cursor = _cached_cursor(conn, sql)
    rows = _rows(conn, functools.partial(cursor.execute, prepare=True), sql, given)
    cursor.pgresult.clear()  # Or it would hold the rows until its next use.
    return rows


def run_script(conn: Connection, sql: str) -> list[Row]:
    """Execute several fixed statements on PostgreSQL, and return the rows of the last."""
    sql, cursor = _cached_cursor(conn, sql)
    return _rows(conn, lambda *given: cursor.execute(*given, prepare=False).set_result(-1), sql, ())


def _cached_cursor(conn: Connection, sql: str) -> tuple[str, Any]:
    """Return the SQL's cursor and its first string, which psycopg recognizes by identity."""
    if sql not in conn.info:
        conn.info[sql] = sql, conn.connection.cursor()
    found: tuple[str, Any] = conn.info[sql]
    return found


def _rows(conn: Connection, execute: Callable[[str, Any], Any], sql: str, given: Any) -> list[Row]:
    """Fetch the rows, and raise the driver's errors as SQLAlchemy would."""
    driver = conn.dialect.loaded_dbapi
    try:
        rows: list[Row] = execute(sql, given).fetchall()
    except driver.Error as error:
        raise DBAPIError.instance(sql, None, error, driver.Error, dialect=conn.dialect) from error
    return rows


class Prepared:
    """A statement that is compiled once per database.

    `build` is given the database's name. Parameters and results get none of SQLAlchemy's type
    conversions.
    """

    def __init__(self, build: Callable[[str], Statement | Returning]) -> None:
        self._build = build
        self._compiled: dict[str, tuple[str, dict[str, Any], Sequence[str] | None]] = {}

    def rows(self, conn: Connection, **given: Any) -> list[Row]:
        sql, fixed, order = self._for(conn.dialect)
        named = fixed | given
        return run_often(conn, sql, tuple([named[name] for name in order]) if order else named)

    def _for(self, dialect: Dialect) -> tuple[str, dict[str, Any], Sequence[str] | None]:
        if dialect.name not in self._compiled:
            compiled = self._build(dialect.name).compile(dialect=dialect)
            fixed = {name: bind.value for bind, name in compiled.bind_names.items()}
            self._compiled[dialect.name] = (str(compiled), fixed, compiled.positiontup)
        return self._compiled[dialect.name]


def among(database: str, column: ColumnElement[Any], name: str) -> ColumnElement[bool]:
    """Test whether a column is in a list.

    Bind `name` to `listed(...)`, so that one statement serves any number of values.
    """
    if database == "sqlite":
        return column.in_(select(func.json_each(bindparam(name)).table_valued("value").c.value))
    items = select(cast(func.json_array_elements_text(bindparam(name)), column.type))
    return column == any_(func.array(items.scalar_subquery()))


def listed(items: Collection[int | str]) -> str:
    return values.text([*items])


class Writer:
    """Writes many rows of one table at once. A row has the values of `fields`, in that order."""

    def __init__(
        self, table: Table, fields: Sequence[str], way: Literal["add", "add_new", "change"]
    ) -> None:
        """For `change`, a row starts with its primary key, and the last row for a key wins."""
        self._key_length = len(table.primary_key) if way == "change" else 0
        kinds = [table.c[name].type.compile(_POSTGRESQL) for name in fields]
        cells = [f"(r ->> {at})::{kind}" for at, kind in enumerate(kinds)]
        self.table = table
        self.for_sqlite = _writing(
            table, fields, way, [f"?{at + 1}" for at in range(len(fields))], ""
        )
        # One statement for all rows, where the driver would send one for each.
        self.for_postgresql = _writing(table, fields, way, cells, "FROM jsonb_array_elements(%s) r")

    def write(self, conn: Connection, rows: list[Row]) -> None:
        write_all(conn, {self: rows})

    def as_json(self, rows: list[Row]) -> str:
        if self._key_length:
            rows = [*{row[: self._key_length]: row for row in rows}.values()]
        return values.text(rows)


def write_all(conn: Connection, given: Mapping[Writer, list[Row]]) -> None:
    """Write the rows in order. PostgreSQL gets few statements, since each is a round trip."""
    writers = [writer for writer, rows in given.items() if rows]
    if conn.dialect.name == "sqlite":
        for writer in writers:
            run(conn, writer.for_sqlite, given[writer], for_each=True)
        return
    # The parts of one statement do not see each other's rows.
    is_apart = len({writer.table for writer in writers}) < len(writers)
    for group in [[writer] for writer in writers] if is_apart else filter(None, [writers]):
        texts = [each.as_json(given[each]) for each in group]
        size = sum(map(len, texts))
        if size > _MOST_JSON and max(len(given[each]) for each in group) > 1:
            del texts
            for each in group:
                half = len(given[each]) // 2
                each.write(conn, given[each][:half])
                each.write(conn, given[each][half:])
        else:
            parts = (f"part_{at} AS ({writer.for_postgresql})" for at, writer in enumerate(group))
            running = run_often if size < _SMALL_JSON else run
            running(conn, f"WITH {', '.join(parts)} SELECT", texts)


def _writing(table: Table, fields: Sequence[str], way: str, cells: list[str], source: str) -> str:
    if way == "change":
        pairs = [f'"{name}" = {cell}' for name, cell in zip(fields, cells, strict=True)]
        key, rest = pairs[: len(table.primary_key)], pairs[len(table.primary_key) :]
        return f"UPDATE {table.name} SET {', '.join(rest)} {source} WHERE {' AND '.join(key)}"
    names = ", ".join(f'"{name}"' for name in fields)
    rows = f"SELECT {', '.join(cells)} {source}" if source else f"VALUES ({', '.join(cells)})"
    known = " ON CONFLICT DO NOTHING" if way == "add_new" else ""
    return f"INSERT INTO {table.name} ({names}) {rows}{known}"


def insert_new(conn: Connection, table: Table) -> Insert:
    """Return an insert that skips a row whose key already exists."""
    return _insert_new(conn.dialect.name, table)


@functools.cache
def _insert_new(database: str, table: Table) -> Insert:
    return insert_for(database, table).on_conflict_do_nothing()


def insert_for(database: str, table: Table) -> sqlite.Insert | postgresql.Insert:
    """Return an insert of every column, in the form that can say what to do on a conflict."""
    return sqlite.insert(table) if database == "sqlite" else postgresql.insert(table)
