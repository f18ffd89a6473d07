"""The queries behind the metrics. Each is answered from a small table or a partial index."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from app.storage.backends.statements import Prepared, Returning, insert_for
from app.storage.tables import attempt_counts, steps


class Series(NamedTuple):
    adapter: str
    kind: str
    outcome: str
    bucket: str  # The histogram bucket's upper bound, in seconds.


class Total(NamedTuple):
    attempts: int
    seconds: float


class Backlog(NamedTuple):
    category: str
    dead: bool
    deadline_near: bool
    size: int


def _adding(database: str) -> Returning:
    new = insert_for(database, attempt_counts)
    sums = {name: attempt_counts.c[name] + new.excluded[name] for name in Total._fields}
    adding = new.on_conflict_do_update(index_elements=Series._fields, set_=sums)
    return adding.returning(attempt_counts.c.attempts)


_ADD = Prepared(_adding)


def add_attempts(conn: Connection, ended: Mapping[Series, Total]) -> None:
    for series, total in sorted(ended.items()):  # In one order, or two workers could deadlock.
        _ADD.rows(conn, **series._asdict(), **total._asdict())


def attempts(conn: Connection) -> dict[Series, Total]:
    return {Series(*row[:4]): Total(*row[4:]) for row in conn.execute(select(attempt_counts))}


def backlog(conn: Connection) -> list[Backlog]:
    groups = (steps.c.category, steps.c.dead, steps.c.deadline_near)
    counting = select(*groups, func.count()).where(steps.c.category.is_not(None))
    return [Backlog(*row) for row in conn.execute(counting.group_by(*groups))]


def doubts(conn: Connection) -> tuple[int, float | None]:
    """Return how many steps are in doubt, and since when the oldest has been."""
    found = select(func.count(), func.min(steps.c.doubted_at))
    size, since = conn.execute(found.where(steps.c.doubted_at.is_not(None))).one()
    return size, since
