"""Previewed bulk actions, and how far each has got."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from app.policy.model.enums import ActionName
from app.policy.model.frozen import frozen
from app.policy.model.stored import Holds, stored
from app.storage.backends.statements import Writer
from app.storage.runtime import codec
from app.storage.tables import bulk_steps, bulks, runs, steps

PENDING, ACCEPTED = "pending", "accepted"


@frozen
class Group:
    """Steps with the same state and the same reason for being included or left out.

    `why` and `will` describe the first of them.
    """

    included: bool = stored("included")
    reason: str = stored("reason", Holds.OURS)
    state: str = stored("state", Holds.OURS)
    count: int = stored("count")
    examples: tuple[str, ...] = stored("examples", Holds.OURS)
    why: str = stored("why", Holds.OURS)
    will: tuple[str, ...] = stored("will", Holds.OURS)


@frozen
class Bulk:
    id: str = stored("id", Holds.OURS)
    digest: str = stored("digest", Holds.OURS)  # Of the whole request, its author included.
    actor: str = stored("actor", Holds.OURS)
    action: ActionName = stored("action")
    filters: str = stored("filters", Holds.OURS)
    reason: str | None = stored("reason", Holds.REASON)
    previewed_at: float = stored("previewed_at")
    matched: int = stored("matched")
    groups: tuple[Group, ...] = stored("groups")


class Member(NamedTuple):
    place: int
    run: str
    step: str
    revision: int


_MARK = Writer(bulk_steps, ("bulk", "place", "outcome"), "change")


def find(conn: Connection, bulk_id: str) -> Bulk | None:
    record = conn.scalar(select(bulks.c.record).filter_by(id=bulk_id))
    return None if record is None else codec.load(record, Bulk)


def add(conn: Connection, bulk: Bulk, members: Sequence[Member]) -> None:
    row = {"id": bulk.id, "previewed_at": bulk.previewed_at, "record": codec.dump(bulk)}
    conn.execute(insert(bulks).values(row))
    if rows := [{"bulk": bulk.id, "outcome": PENDING, **each._asdict()} for each in members]:
        conn.execute(insert(bulk_steps), rows)


def forget_unconfirmed(conn: Connection, before: float) -> None:
    old = (bulks.c.confirmed_at.is_(None), bulks.c.previewed_at < before)
    conn.execute(delete(bulk_steps).where(bulk_steps.c.bulk.in_(select(bulks.c.id).where(*old))))
    conn.execute(delete(bulks).where(*old))


def confirm(conn: Connection, bulk_id: str, now: float) -> None:
    conn.execute(update(bulks).filter_by(id=bulk_id, confirmed_at=None).values(confirmed_at=now))


def confirmed_at(conn: Connection, bulk_id: str) -> float | None:
    at: float | None = conn.scalar(select(bulks.c.confirmed_at).filter_by(id=bulk_id))
    return at


def members(
    conn: Connection, bulk_id: str, outcomes: Sequence[str], offset: int, limit: int
) -> list[tuple[Member, str]]:
    """Return a page of the steps with any of these outcomes, or of all steps if none is given."""
    found = select(*(bulk_steps.c[name] for name in Member._fields), bulk_steps.c.outcome)
    found = found.filter_by(bulk=bulk_id).order_by(bulk_steps.c.place).offset(offset).limit(limit)
    rows = conn.execute(found.where(bulk_steps.c.outcome.in_(outcomes)) if outcomes else found)
    return [(Member._make(member), outcome) for *member, outcome in rows]


def mark(conn: Connection, bulk_id: str, outcomes: Mapping[int, str]) -> None:
    _MARK.write(conn, [(bulk_id, place, outcome) for place, outcome in outcomes.items()])


def count_outcomes(conn: Connection, bulk_id: str) -> dict[str, int]:
    counting = select(bulk_steps.c.outcome, func.count()).filter_by(bulk=bulk_id)
    return dict(conn.execute(counting.group_by(bulk_steps.c.outcome)).all())


def count_since(conn: Connection, bulk_id: str) -> dict[str, int]:
    """Count the steps whose operations were accepted as now moving, resolved or dead."""
    is_moving = steps.c.next_at.is_not(None)
    counting = (
        select(
            func.count().filter(is_moving).label("moving"),
            func.count().filter(~is_moving, steps.c.ending.is_not(None)).label("resolved"),
            func.count().filter(steps.c.dead).label("dead"),
        )
        .join_from(bulk_steps, runs, runs.c.id == bulk_steps.c.run)
        .join(steps, (steps.c.run == runs.c.number) & (steps.c.name == bulk_steps.c.step))
        .where(bulk_steps.c.bulk == bulk_id, bulk_steps.c.outcome == ACCEPTED)
    )
    return conn.execute(counting).one()._asdict()
