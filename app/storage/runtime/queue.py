"""Finds the steps that are due.

Due times are stored, so a restart loses none and a second scheduler duplicates none.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select, update

from app.storage.backends import locks
from app.storage.backends.statements import Prepared, Statement
from app.storage.tables import adapters, runs, steps

# A person is waiting for a check, so checks do not queue behind lookups and polls.
WRITES, QUERIES, CHECKS = "write", "query", "check"
_LANES = (CHECKS, QUERIES, WRITES)
_WHILE_HELD = 0.05


class Head(NamedTuple):
    """When the first step of one of an adapter's lanes is due."""

    adapter: str
    lane: str
    at: float


def _first_in(lane: str) -> Any:
    first = select(func.min(steps.c.next_at))
    return first.where(steps.c.adapter == adapters.c.name, steps.c.lane == lane).scalar_subquery()


def _unless_taken(found: Statement, database: str) -> Statement:
    """Lock each step's run, and skip the runs that another writer has locked."""
    if database == "sqlite":
        return found
    return found.join_from(steps, runs).with_for_update(of=runs, key_share=True, skip_locked=True)


_HEADS = Prepared(
    lambda _: select(adapters.c.name, adapters.c.closed_until, *map(_first_in, _LANES))
)
_DUE = Prepared(
    lambda database: _unless_taken(
        select(steps.c.run, steps.c.name)
        .where(steps.c.adapter == bindparam("adapter"), steps.c.lane == bindparam("lane"))
        .where(steps.c.next_at <= bindparam("now"))
        .order_by(steps.c.next_at, steps.c.run)
        .limit(bindparam("most")),
        database,
    )
)
_TO_REVIEW = Prepared(
    lambda database: _unless_taken(
        select(steps.c.run)
        .where(steps.c.review_at <= bindparam("now"))
        .order_by(steps.c.review_at)
        .limit(bindparam("most")),
        database,
    )
)
_NEXT_REVIEW = Prepared(
    lambda _: select(func.min(steps.c.review_at)).where(steps.c.review_at.is_not(None))
)


def heads(conn: Connection) -> list[Head]:
    """Return when each adapter's lanes are next due, in the order in which they are served."""
    return [
        Head(name, lane, max(at, closed_until or 0.0))
        for name, closed_until, *times in _HEADS.rows(conn)
        for lane, at in zip(_LANES, times, strict=True)
        if at is not None
    ]


def due(conn: Connection, adapter: str, lane: str, now: float, most: int) -> list[tuple[int, str]]:
    """Return the steps that are due in a lane, and lock their runs."""
    rows = _DUE.rows(conn, adapter=adapter, lane=lane, now=now, most=most)
    return [(number, name) for number, name in rows]


def next_review(conn: Connection) -> float | None:
    at: float | None = _NEXT_REVIEW.rows(conn)[0][0]
    return at


def to_review(conn: Connection, now: float, most: int) -> Sequence[int]:
    """Return the runs whose timers are due, and lock them."""
    return list(dict.fromkeys(number for (number,) in _TO_REVIEW.rows(conn, now=now, most=most)))


def delay_if_locked(at: float | None, now: float, is_held: bool) -> float | None:
    """Delay the next check briefly if due work is locked by another writer."""
    return now + _WHILE_HELD if is_held and at is not None and at <= now else at


def review_soon(conn: Connection, now: float, adapter: str | None = None, **of_run: str) -> None:
    """Have the scheduler re-check the open steps: all, an adapter's, or those of some runs."""
    locks.lock_store(conn)  # Or a writer that has read a step could overwrite `review_at`.
    marking = update(steps).filter_by(ending=None).values(review_at=now)
    if adapter is not None:
        marking = marking.filter_by(adapter=adapter)
    if of_run:
        marking = marking.where(steps.c.run.in_(select(runs.c.number).filter_by(**of_run)))
    conn.execute(marking)
