"""Reads the raw rows of a range of runs, for `verify`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, Table, select

from app.storage import tables
from app.storage.maintenance.retention import EMPTIED

_RUNS_AT_ONCE = 100
_LARGE_ROWS_AT_ONCE = 8


@dataclass
class Rows:
    """The rows of one run. `run` is None if the run's own row is missing."""

    run: Row[Any] | None = None
    steps: list[Row[Any]] = field(default_factory=list)
    events: list[Row[Any]] = field(default_factory=list)
    effects: list[Row[Any]] = field(default_factory=list)


@dataclass(frozen=True)
class Range:
    conn: Connection
    after: int
    through: int | None  # None for all the rest.

    @classmethod
    def following(cls, conn: Connection, after: int) -> "Range":
        number = tables.runs.c.number
        later = select(number).where(number > after).order_by(number)
        return cls(conn, after, conn.scalar(later.offset(_RUNS_AT_ONCE - 1).limit(1)))

    def rows(self) -> dict[int, Rows]:
        found: dict[int, Rows] = defaultdict(Rows)
        for row in self.conn.execute(self._of(tables.runs, "number")):
            found[row.number].run = row
        for table in (tables.steps, tables.events, tables.effects):
            for row in self.conn.execute(self._of(table)):
                getattr(found[row.run], table.name).append(row)
        return found

    def payloads(self) -> Iterator[Row[Any]]:
        return _streamed(
            self.conn, self._of(tables.payloads).where(tables.payloads.c.value != EMPTIED)
        )

    def _of(self, table: Table, column: str = "run") -> Any:
        number = table.c[column]
        found = select(table).where(number > self.after).order_by(*table.primary_key)
        return found if self.through is None else found.where(number <= self.through)


def versions(conn: Connection) -> Iterator[Row[Any]]:
    return _streamed(conn, select(tables.versions))


def _streamed(conn: Connection, reading: Any) -> Iterator[Row[Any]]:
    with conn.execute(reading.execution_options(yield_per=_LARGE_ROWS_AT_ONCE)) as found:
        yield from found
