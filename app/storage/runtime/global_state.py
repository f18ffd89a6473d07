"""Stores the state that all runs share: definitions, rate windows, pauses and restores."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from app import values
from app.storage.backends.statements import Prepared, Writer, insert_new
from app.storage.tables import accounts, adapters, pauses, restores, runs, steps, store, versions


@dataclass(frozen=True)
class Pause:
    kind: str  # "adapter" or "workflow".
    name: str
    paused_by: str
    paused_at: float
    reason: str | None


@dataclass(frozen=True)
class Restore:
    number: int
    since: float
    at: float
    lifted_at: float | None
    definitions: str | None  # Those that the restored store had.


@dataclass(frozen=True)
class StoredState:
    stamp: str
    salt: str
    definitions: str | None
    windows: Mapping[str, float]
    pauses: tuple[Pause, ...]
    disabled: frozenset[str]
    restores: tuple[Restore, ...]
    identity: str
    upgraded_at: float | None
    is_separate: bool
    copied_at: float | None  # Set while the store is held as a copy.
    copied_definitions: str | None
    replaced_file: str | None
    # Whether any breaker has something stored. It changes without a new stamp.
    has_breakers: bool

    @property
    def is_copy(self) -> bool:
        return self.copied_at is not None


_ADD_VERSIONS = Writer(versions, ("version", "name", "document"), "add_new")
_STAMP = Prepared(lambda _: select(store.c.stamp, exists().where(adapters.c.breaker.is_not(None))))


def load(conn: Connection, known: StoredState | None) -> StoredState:
    [(stamp, has_breakers)] = _STAMP.rows(conn)
    if known is not None and stamp == known.stamp:
        is_same = known.has_breakers == has_breakers
        return known if is_same else replace(known, has_breakers=bool(has_breakers))
    row = conn.execute(select(store)).one()
    closed = select(adapters).where(adapters.c.closed_until.is_not(None))
    disabled = select(accounts.c.name).where(accounts.c.disabled_at.is_not(None))
    return StoredState(
        row.stamp,
        row.salt,
        row.definitions,
        {row.name: row.closed_until for row in conn.execute(closed)},
        tuple(Pause(*pause) for pause in conn.execute(select(pauses))),
        frozenset(conn.scalars(disabled)),
        tuple(Restore(*row) for row in conn.execute(select(restores).order_by(restores.c.number))),
        row.identity,
        row.upgraded_at,
        row.is_separate,
        row.copied_at,
        row.copied_definitions,
        row.replaced_file,
        bool(has_breakers),
    )


def restamp(conn: Connection) -> None:
    # The stamp is random, since a counter could be rolled back and then reused for other content.
    conn.execute(update(store).values(stamp=os.urandom(8).hex()))


def keep_versions(conn: Connection, documents: Mapping[str, tuple[str, Any]]) -> None:
    rows = [(each, name, values.text(document)) for each, (name, document) in documents.items()]
    _ADD_VERSIONS.write(conn, rows)


def version(conn: Connection, wanted: str) -> tuple[str, Any]:
    row = conn.execute(select(versions).filter_by(version=wanted)).one()
    return row.name, values.decode(row.document)


def has_version(conn: Connection, wanted: str) -> bool:
    return conn.scalar(select(versions.c.version).filter_by(version=wanted)) is not None


def dead_letters_of(conn: Connection, names: Collection[str]) -> list[tuple[Any, ...]]:
    """Return the run's number and id, and the name, adapter and state, of these adapters' steps."""
    found = (
        select(runs.c.number, runs.c.id, *steps.c["name", "adapter", "state"])
        .join_from(steps, runs)
        .where(steps.c.category.is_not(None), steps.c.dead, steps.c.adapter.in_(names))
    )
    return sorted(map(tuple, conn.execute(found)))


def set_replaced_file(conn: Connection, file: str | None) -> None:
    conn.execute(update(store).values(replaced_file=file))
    restamp(conn)


def set_definitions(conn: Connection, current: str, adapter_names: Collection[str]) -> None:
    if adapter_names:
        conn.execute(insert_new(conn, adapters), [{"name": name} for name in adapter_names])
    conn.execute(update(store).values(definitions=current))
    restamp(conn)


def set_window(conn: Connection, adapter: str, until: float | None) -> None:
    """Extend an adapter's rate window, or lift it if `until` is None.

    If another worker has stored a later time, that time is kept.
    """
    restamp(conn)  # This comes first, so that writers of several windows queue on one row.
    closing = update(adapters).filter_by(name=adapter).values(closed_until=until)
    if until is not None:
        closing = closing.where(func.coalesce(adapters.c.closed_until, 0.0) < until)
    conn.execute(closing)


def add_restore(conn: Connection, since: float, at: float, definitions: str | None) -> None:
    restamp(conn)
    conn.execute(insert(restores).values(since=since, at=at, definitions=definitions))


def lift_restores(conn: Connection, at: float) -> bool:
    """End the pause after a restore. Return False if there was none."""
    restamp(conn)
    return (
        conn.execute(update(restores).filter_by(lifted_at=None).values(lifted_at=at)).rowcount > 0
    )


def add_pause(conn: Connection, pause: Pause) -> bool:
    """Add a pause. Return False if it already exists."""
    restamp(conn)
    adding = insert_new(conn, pauses).values(vars(pause)).returning(pauses.c.name)
    return conn.scalar(adding) is not None


def remove_pause(conn: Connection, kind: str, name: str) -> bool:
    restamp(conn)
    return conn.execute(delete(pauses).filter_by(kind=kind, name=name)).rowcount > 0
