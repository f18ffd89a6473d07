"""Gives the connections of Django, SQLAlchemy, sqlite3 and psycopg one interface.

None of those libraries is imported here. An application that passes a connection has imported it.
"""

import inspect
import re
import sys
from collections.abc import Mapping
from typing import Any

Rows = list[tuple[Any, ...]]
_PARAMETER = re.compile(r":(\w+)")
_EXPECTED = (
    "Give Django's `connection`, a SQLAlchemy Session or Connection, "
    "or a connection of sqlite3, psycopg or psycopg2."
)
_ASYNC = (
    "The outbox cannot use an async connection, and has done nothing. With SQLAlchemy, use "
    "`await session.run_sync(outbox.enqueue, workflow, id, input)`."
)


class Connection:
    """A DB-API connection. The subclasses stand for the frameworks' connections."""

    def __init__(self, inner: Any, dialect: str) -> None:
        if dialect not in ("sqlite", "postgresql"):
            raise ValueError(f"The outbox works on SQLite and PostgreSQL, and not on {dialect}.")
        self.inner, self.dialect = inner, dialect

    def execute(self, sql: str, **values: Any) -> Rows:
        """Run a statement, whose parameters are written as `:name`, and commit nothing."""
        cursor = self.inner.cursor()
        try:
            in_order = [values[name] for name in _PARAMETER.findall(sql)]
            cursor.execute(_PARAMETER.sub(self._placeholder(), sql), in_order)
            rows = cursor.fetchall() if cursor.description else []
        finally:
            cursor.close()
        return [tuple(row.values() if isinstance(row, Mapping) else row) for row in rows]

    def execute_alone(self, sql: str, **values: Any) -> Rows:
        """Run a statement in a transaction of its own, so that no lock or snapshot outlasts it."""
        try:
            rows = self.execute(sql, **values)
            self._commit()
        except BaseException:
            self._recover()
            raise
        return rows

    def autocommits(self) -> bool:
        """Tell whether the next statement would be committed at once."""
        return _is_set_to_autocommit(self.inner) and not _has_begun(self.inner)

    def in_transaction(self) -> bool:
        return _has_begun(self.inner)

    def _placeholder(self) -> str:
        return "?" if self.dialect == "sqlite" else "%s"

    def _commit(self) -> None:
        self.inner.commit()

    def _recover(self) -> None:
        if not getattr(self.inner, "closed", False):
            self.inner.rollback()


class _Django(Connection):
    def autocommits(self) -> bool:
        return bool(self.inner.get_autocommit())

    def in_transaction(self) -> bool:
        if blocks := self.inner.atomic_blocks:
            # Like `atomic(durable=True)`, disregard the transaction that TestCase begins.
            return not all(getattr(block, "_from_testcase", False) for block in blocks)
        return not self.autocommits() and _has_begun(self.inner.connection)

    def _placeholder(self) -> str:
        return "%s"

    def _commit(self) -> None:
        if not self.inner.in_atomic_block:
            self.inner.commit()

    def _recover(self) -> None:
        if not self.inner.in_atomic_block:
            self.inner.close()  # Django connects again for the next statement.


class _SqlAlchemy(Connection):
    def execute(self, sql: str, **values: Any) -> Rows:
        result = self.inner.execute(sys.modules["sqlalchemy"].text(sql), values)
        return [*map(tuple, result)] if result.returns_rows else []

    def autocommits(self) -> bool:
        is_session = hasattr(self.inner, "get_bind")
        connection = self.inner.connection() if is_session else self.inner
        if not connection.in_transaction():
            connection.begin()  # As the statement would. A listener may send BEGIN now.
        pooled = connection.connection
        is_set = _is_set_to_autocommit(pooled.dbapi_connection)
        return is_set and not _has_begun(pooled.driver_connection)

    def in_transaction(self) -> bool:
        return bool(self.inner.in_transaction())


def wrap(given: Any) -> Connection:
    if hasattr(given, "in_atomic_block"):  # Django's `connection` is a proxy of another type.
        return _Django(given, given.vendor)
    if _is(given, "sqlalchemy.orm", "scoped_session"):
        given = given()
    if _is(given, "sqlalchemy.orm", "Session"):
        return _SqlAlchemy(given, given.get_bind().dialect.name)
    if _is(given, "sqlalchemy", "Connection"):
        return _SqlAlchemy(given, given.dialect.name)
    if _is(given, "sqlite3", "Connection"):
        return Connection(given, "sqlite")
    if _is(given, "psycopg", "Connection") or _is(given, "psycopg2.extensions", "connection"):
        return Connection(given, "postgresql")
    if inspect.iscoroutinefunction(getattr(given, "close", None)):
        raise TypeError(_ASYNC)
    raise TypeError(f"The outbox cannot use an object of type {type(given).__name__}. {_EXPECTED}")


def _is(given: Any, module: str, name: str) -> bool:
    return isinstance(given, getattr(sys.modules.get(module), name, ()))


def _is_set_to_autocommit(driver: Any) -> bool:
    # sqlite3 has `autocommit` from Python 3.12, where it is -1 if `isolation_level` decides.
    if isinstance(setting := getattr(driver, "autocommit", None), bool):
        return setting
    return getattr(driver, "isolation_level", "") is None


def _has_begun(driver: Any) -> bool:
    if hasattr(driver, "info"):
        return bool(driver.info.transaction_status)  # It is 0 while the connection is idle.
    return bool(getattr(driver, "in_transaction", False))
