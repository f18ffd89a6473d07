"""Counts for each adapter: its calls by the hour, and its open steps. None reads finished steps."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, case, func, select

from app.storage.backends.statements import Prepared, Returning, insert_for
from app.storage.queries.metrics import Total
from app.storage.tables import hourly_calls, steps

HOUR, HOURS_KEPT = 3600, 24


class Hourly(NamedTuple):
    adapter: str
    hour: int  # Counted from 1970.
    outcome: str


class OnWorklist(NamedTuple):
    """Steps that are alike in these columns, each of which is also the name of a filter."""

    adapter: str
    state: str
    category: str
    dead: bool
    retryable: bool
    size: int


def _adding(database: str) -> Returning:
    new, row = insert_for(database, hourly_calls), hourly_calls.c
    more = new.excluded
    sums = {
        name: case((row.hour == more.hour, row[name] + more[name]), else_=more[name])
        for name in Total._fields
    }
    return new.on_conflict_do_update(
        index_elements=("adapter", "slot", "outcome"),
        set_={"hour": more.hour, **sums},
        where=row.hour <= more.hour,
    ).returning(row.hour)


_ADD = Prepared(_adding)


def add_calls(conn: Connection, ended: Mapping[Hourly, Total]) -> None:
    """Add to the totals. An hour takes over the row of the day before, so none is ever deleted."""
    # In the order of the rows, or two workers could deadlock.
    for each in sorted(ended, key=lambda it: (it.adapter, it.hour % HOURS_KEPT, it.outcome)):
        _ADD.rows(conn, **each._asdict(), slot=each.hour % HOURS_KEPT, **ended[each]._asdict())


def calls(conn: Connection, hours: range) -> dict[Hourly, Total]:
    found = select(*hourly_calls.c[*Hourly._fields, *Total._fields])
    rows = conn.execute(found.where(hourly_calls.c.hour.between(hours[0], hours[-1])))
    return {Hourly(*row[:3]): Total(*row[3:]) for row in rows}


def on_worklist(conn: Connection) -> list[OnWorklist]:
    # With the category first, SQLite reads the worklist's index, and not every step.
    groups = steps.c["category", "dead", "retryable", "adapter", "state"]
    found = select(*steps.c[OnWorklist._fields[:-1]], func.count())
    found = found.where(steps.c.category.is_not(None)).group_by(*groups)
    return [*map(OnWorklist._make, conn.execute(found))]


def scheduled(conn: Connection) -> dict[str, int]:
    found = select(steps.c.adapter, func.count()).where(steps.c.lane.is_not(None))
    return dict(conn.execute(found.group_by(steps.c.adapter)).all())


def oldest_doubts(conn: Connection, adapter: str, limit: int) -> list[float]:
    """Return since when the adapter's oldest doubts have been open."""
    since = steps.c.doubted_at
    found = select(since).where(since.is_not(None), steps.c.adapter == adapter)
    return [*conn.scalars(found.order_by(since).limit(limit))]
