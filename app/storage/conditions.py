"""What holds for all runs: the current definitions, rate windows, pauses, restores, accounts."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from app import values
from app.storage.statements import Prepared, Writer, insert_new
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
class Conditions:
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

    @property
    def is_copy(self) -> bool:
        return self.copied_at is not None


_ADD_VERSIONS = Writer(versions, ("version", "name", "document"), "add_new")
_STAMP = Prepared(lambda _: select(store.c.stamp))


def load(link: Connection, known: Conditions | None) -> Conditions:
    if known is not None and _STAMP.rows(link)[0][0] == known.stamp:
        return known
    row = link.execute(select(store)).one()
    closed = select(adapters).where(adapters.c.closed_until.is_not(None))
    disabled = select(accounts.c.name).where(accounts.c.disabled_at.is_not(None))
    return Conditions(
        row.stamp,
        row.salt,
        row.definitions,
        {row.name: row.closed_until for row in link.execute(closed)},
        tuple(Pause(*pause) for pause in link.execute(select(pauses))),
        frozenset(link.scalars(disabled)),
        tuple(Restore(*row) for row in link.execute(select(restores).order_by(restores.c.number))),
        row.identity,
        row.upgraded_at,
        row.is_separate,
        row.copied_at,
        row.copied_definitions,
        row.replaced_file,
    )


def restamp(link: Connection) -> None:
    # Random, since a count could be rolled back and then reached again with other content.
    link.execute(update(store).values(stamp=os.urandom(8).hex()))


def keep_versions(link: Connection, documents: Mapping[str, tuple[str, Any]]) -> None:
    rows = [(each, name, values.text(document)) for each, (name, document) in documents.items()]
    _ADD_VERSIONS.write(link, rows)


def version(link: Connection, wanted: str) -> tuple[str, Any]:
    row = link.execute(select(versions).filter_by(version=wanted)).one()
    return row.name, values.decode(row.document)


def has_version(link: Connection, wanted: str) -> bool:
    return link.scalar(select(versions.c.version).filter_by(version=wanted)) is not None


def dead_letters_of(link: Connection, names: Collection[str]) -> list[tuple[Any, ...]]:
    """Return the run's number and id, and the name, adapter and state, of these adapters' steps."""
    found = (
        select(runs.c.number, runs.c.id, *steps.c["name", "adapter", "state"])
        .join_from(steps, runs)
        .where(steps.c.category.is_not(None), steps.c.dead, steps.c.adapter.in_(names))
    )
    return sorted(map(tuple, link.execute(found)))


def set_replaced_file(link: Connection, file: str | None) -> None:
    link.execute(update(store).values(replaced_file=file))
    restamp(link)


def set_definitions(link: Connection, current: str, adapter_names: Collection[str]) -> None:
    if adapter_names:
        link.execute(insert_new(link, adapters), [{"name": name} for name in adapter_names])
    link.execute(update(store).values(definitions=current))
    restamp(link)


def set_window(link: Connection, adapter: str, until: float | None) -> None:
    """None lifts it. Another worker may have been told a later time meanwhile, which stays."""
    restamp(link)  # First, so that writers of several windows wait in one place.
    closing = update(adapters).filter_by(name=adapter).values(closed_until=until)
    if until is not None:
        closing = closing.where(func.coalesce(adapters.c.closed_until, 0.0) < until)
    link.execute(closing)


def add_restore(link: Connection, since: float, at: float, definitions: str | None) -> None:
    restamp(link)
    link.execute(insert(restores).values(since=since, at=at, definitions=definitions))


def lift_restores(link: Connection, at: float) -> bool:
    """False if none was pausing writes."""
    restamp(link)
    return (
        link.execute(update(restores).filter_by(lifted_at=None).values(lifted_at=at)).rowcount > 0
    )


def add_pause(link: Connection, pause: Pause) -> bool:
    """False if it was paused already."""
    restamp(link)
    adding = insert_new(link, pauses).values(vars(pause)).returning(pauses.c.name)
    return link.scalar(adding) is not None


def remove_pause(link: Connection, kind: str, name: str) -> bool:
    restamp(link)
    return link.execute(delete(pauses).filter_by(kind=kind, name=name)).rowcount > 0
