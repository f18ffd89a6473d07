"""Finds the steps that are due.

Due times are stored, so a restart loses none and a second scheduler duplicates none.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    func,
    literal_column,
    select,
    update,
)

from app.policy.model.enums import State
from app.storage.backends import locks
from app.storage.backends.statements import Prepared, Statement
from app.storage.tables import adapters, runs, steps, turns

Due = tuple[int, str]  # A run's number and a step's name.
_WHILE_HELD = 0.05


def _heads(_: str) -> Statement:
    """Visit each adapter's lanes with one index lookup for each, however many steps wait."""

    def lane_after(adapter: ColumnElement[str], lane: Any) -> ColumnElement[str]:
        following = select(func.min(steps.c.lane))
        return following.where(steps.c.adapter == adapter, steps.c.lane > lane).scalar_subquery()

    first = lane_after(adapters.c.name, literal_column("''")).label("lane")
    lanes = select(adapters.c.name, adapters.c.closed_until, first).cte(recursive=True)
    is_lane = lanes.c.lane.is_not(None)
    more = select(lanes.c.name, lanes.c.closed_until, lane_after(lanes.c.name, lanes.c.lane))
    lanes = lanes.union_all(more.where(is_lane))
    due_at = select(func.min(steps.c.next_at))
    due_at = due_at.where(steps.c.adapter == lanes.c.name, steps.c.lane == lanes.c.lane)
    return select(lanes, due_at.scalar_subquery()).where(lanes.c.lane.is_not(None))


def _unless_taken(found: Statement, database: str) -> Statement:
    """Lock each step's run, and skip the runs that another writer has locked."""
    if database == "sqlite":
        return found
    return found.join_from(steps, runs).with_for_update(of=runs, key_share=True, skip_locked=True)


def _in_lane(wanted: ColumnElement[bool], *order: ColumnElement[Any]) -> Prepared:
    found = (
        select(steps.c.run, steps.c.name)
        .where(steps.c.adapter == bindparam("adapter"), steps.c.lane == bindparam("lane"), wanted)
        .order_by(*order)
        .limit(bindparam("most"))
    )
    return Prepared(partial(_unless_taken, found))


_HEADS = Prepared(_heads)
_IS_DUE = steps.c.next_at <= bindparam("now")
_DUE = _in_lane(_IS_DUE, steps.c.next_at, steps.c.run)
_UNTRIED = _in_lane(_IS_DUE & (steps.c.attempts == 0), steps.c.next_at.desc(), steps.c.run.desc())
# `abs` keeps the planner from using the index on `next_at`, and then sorting the whole lane.
_BY_DEADLINE = _in_lane(
    (func.abs(steps.c.next_at) <= bindparam("now")) & steps.c.deadline.is_not(None),
    steps.c.deadline,
    steps.c.run,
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
    lambda _: select(
        *(
            select(func.min(column)).where(column.is_not(None)).scalar_subquery()
            for column in (steps.c.review_at, turns.c.due_at)
        )
    )
)


def heads(conn: Connection) -> dict[str, dict[str, float]]:
    """Return when the first step of each lane is due, by adapter and lane."""
    found: dict[str, dict[str, float]] = {}
    for adapter, closed_until, lane, at in _HEADS.rows(conn):
        found.setdefault(adapter, {})[lane] = max(at, closed_until or 0.0)
    return found


def due(conn: Connection, adapter: str, lane: str, now: float, most: int) -> list[Due]:
    """Return the steps that have been due for longest in a lane, and lock their runs."""
    return _DUE.rows(conn, adapter=adapter, lane=lane, now=now, most=most)


def due_by_deadline(conn: Connection, adapter: str, lane: str, now: float, most: int) -> list[Due]:
    """Return the due steps whose deadlines are nearest, and lock their runs."""
    found = _BY_DEADLINE.rows(conn, adapter=adapter, lane=lane, now=now, most=most)
    return found or due(conn, adapter, lane, now, most)  # A row may have outlived its deadline.


def newest_untried(conn: Connection, adapter: str, lane: str, now: float) -> list[Due]:
    """Return the newest due step that has had no attempt, if there is one, and lock its run."""
    return _UNTRIED.rows(conn, adapter=adapter, lane=lane, now=now, most=1)


def next_review(conn: Connection) -> float | None:
    return min((at for at in _NEXT_REVIEW.rows(conn)[0] if at is not None), default=None)


def to_review(conn: Connection, now: float, most: int) -> Sequence[int]:
    """Return the runs whose timers are due, and lock them."""
    return list(dict.fromkeys(number for (number,) in _TO_REVIEW.rows(conn, now=now, most=most)))


def delay_if_locked(at: float | None, now: float, is_held: bool) -> float | None:
    """Delay the next check briefly if due work is locked by another writer."""
    return now + _WHILE_HELD if is_held and at is not None and at <= now else at


def review_run(conn: Connection, number: int, now: float) -> None:
    """Have the scheduler re-check a run that this transaction has locked."""
    conn.execute(update(steps).filter_by(run=number, ending=None).values(review_at=now))


def review_every_step(conn: Connection, now: float) -> None:
    """Have the scheduler re-check every open step, as after a restore."""
    locks.lock_store(conn)
    conn.execute(update(steps).filter_by(ending=None).values(review_at=now))


def review_soon(conn: Connection, now: float, adapter: str | None = None, **of_run: str) -> None:
    """Have the scheduler re-check the open steps: all, an adapter's, or those of some runs.

    Steps that only wait are left out. No pause or rule affects them, and there may be millions.
    """
    locks.lock_store(conn)  # Or a writer that has read a step could overwrite `review_at`.
    has_begun = (steps.c.state != State.PENDING.value) | steps.c.category.is_not(None)
    marking = update(steps).filter_by(ending=None).where(has_begun).values(review_at=now)
    if adapter is not None:
        marking = marking.filter_by(adapter=adapter)
    if of_run:
        marking = marking.where(steps.c.run.in_(select(runs.c.number).filter_by(**of_run)))
    conn.execute(marking)
