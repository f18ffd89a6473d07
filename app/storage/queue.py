"""What is due. Due times live here, so a restart or a second scheduler loses and doubles none."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, func, select, update

from app.storage.tables import adapters, runs, steps

WRITES, QUERIES = "write", "query"


class Head(NamedTuple):
    """When an adapter's first query and first write are due."""

    adapter: str
    query_at: float | None
    write_at: float | None


def _first_in(lane: str) -> Any:
    first = select(func.min(steps.c.next_at))
    return first.where(steps.c.adapter == adapters.c.name, steps.c.lane == lane).scalar_subquery()


_HEADS = select(adapters.c.name, _first_in(QUERIES), _first_in(WRITES), adapters.c.closed_until)
_DUE = (
    select(steps.c.run, steps.c.name)
    .where(steps.c.adapter == bindparam("adapter"), steps.c.lane == bindparam("lane"))
    .where(steps.c.next_at <= bindparam("now"))
    .order_by(steps.c.next_at, steps.c.run)
    .limit(bindparam("most"))
)
_NEXT_REVIEW = select(func.min(steps.c.review_at)).where(steps.c.review_at.is_not(None))


def heads(link: Connection) -> list[Head]:
    return [
        Head(name, query_at, None if write_at is None else max(write_at, closed_until or 0.0))
        for name, query_at, write_at, closed_until in link.execute(_HEADS).all()
        if query_at is not None or write_at is not None
    ]


def due(link: Connection, adapter: str, lane: str, now: float, most: int) -> list[tuple[int, str]]:
    rows = link.execute(_DUE, {"adapter": adapter, "lane": lane, "now": now, "most": most}).all()
    return [(number, name) for number, name in rows]


def next_review(link: Connection) -> float | None:
    at: float | None = link.scalar(_NEXT_REVIEW)
    return at


def to_review(link: Connection, now: float, most: int) -> Sequence[int]:
    found = select(steps.c.run).where(steps.c.review_at <= now).order_by(steps.c.review_at)
    return list(dict.fromkeys(link.scalars(found.limit(most))))


def review_soon(link: Connection, now: float, adapter: str | None = None, **of_run: str) -> None:
    """Has the scheduler derive the open steps again: all, an adapter's, or those of some runs."""
    marking = update(steps).filter_by(ending=None).values(review_at=now)
    if adapter is not None:
        marking = marking.filter_by(adapter=adapter)
    if of_run:
        marking = marking.where(steps.c.run.in_(select(runs.c.number).filter_by(**of_run)))
    link.execute(marking)
