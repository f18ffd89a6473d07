"""The queries behind the metrics. Each is answered from a small table or a partial index."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select, update

from app.storage.backends.statements import insert_new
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


def add_attempts(conn: Connection, ended: Mapping[Series, Total]) -> None:
    counts = attempt_counts.c
    for series, total in sorted(ended.items()):  # In one order, or two workers could deadlock.
        key = series._asdict()
        conn.execute(insert_new(conn, attempt_counts), [{**key, "attempts": 0, "seconds": 0.0}])
        more = {
            "attempts": counts.attempts + total.attempts,
            "seconds": counts.seconds + total.seconds,
        }
        conn.execute(update(attempt_counts).filter_by(**key).values(more))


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
