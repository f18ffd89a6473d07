"""Records workers' heartbeats. They decide nothing about a lease, which has its own end."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from app.policy.model.frozen import field_names
from app.storage.tables import workers

_KEPT_FOR = 24 * 3600

SEEN_EVERY = 5.0
# Several heartbeats, and longer than one may wait for a busy store.
ALIVE_FOR = 30.0


@dataclass(frozen=True)
class Heartbeat:
    name: str
    started_at: float
    seen_at: float
    claims: bool  # False for a scheduler that runs without a worker.


_HEARTBEAT = [workers.c[name] for name in field_names(Heartbeat)]


class Alive(NamedTuple):
    workers: int
    schedulers: int  # Every worker has one.


def mark_seen(conn: Connection, name: str, now: float, claims: bool = True) -> None:
    seen = {"seen_at": now, "claims": claims}
    if not conn.execute(update(workers).filter_by(name=name).values(seen)).rowcount:
        conn.execute(delete(workers).where(workers.c.seen_at < now - _KEPT_FOR))
        conn.execute(insert(workers).values(name=name, started_at=now, **seen))


def mark_lacking(
    conn: Connection, name: str, definitions: str | None, lacks: Sequence[str]
) -> None:
    """Record which of the settings that these definitions read the worker does not have."""
    lacking = {"definitions": definitions, "lacks": json.dumps(lacks)}
    conn.execute(update(workers).filter_by(name=name).values(lacking))


def lacked_by_others(
    conn: Connection, name: str, definitions: str | None, now: float
) -> list[list[str] | None]:
    """Return what each other live worker lacks, or None if it has yet to see these definitions."""
    others = select(workers).where(workers.c.claims, workers.c.name != name)
    return [
        json.loads(row.lacks) if row.definitions == definitions else None
        for row in conn.execute(others.where(workers.c.lacks.is_not(None)))
        if is_alive(row.seen_at, now)
    ]


def mark_gone(conn: Connection, name: str) -> None:
    conn.execute(delete(workers).filter_by(name=name))


def sightings(conn: Connection) -> list[Heartbeat]:
    rows = conn.execute(select(*_HEARTBEAT).order_by(workers.c.seen_at.desc()))
    return [Heartbeat(*row) for row in rows]


def alive(conn: Connection, now: float) -> Alive:
    found = [each for each in sightings(conn) if is_alive(each.seen_at, now)]
    return Alive(sum(each.claims for each in found), len(found))


def is_alive(seen_at: float, now: float) -> bool:
    return now - seen_at < ALIVE_FOR
