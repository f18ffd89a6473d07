"""The audit list. An entry is added in the transaction of the change that it records."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select

from app import values
from app.policy.model.enums import Audited
from app.storage.backends.patterns import containing
from app.storage.tables import audit


@dataclass(frozen=True)
class Entry:
    number: int
    at: float
    kind: str
    actor: str | None  # None if nobody was signed in.
    subject: str | None
    detail: dict[str, Any]


@dataclass(frozen=True)
class AuditFilter:
    kind: Collection[str] = ()
    name: str | None = None  # The actor or the subject, in any case.
    since: float | None = None
    until: float | None = None


def add(
    conn: Connection, at: float, kind: Audited, by: str | None, subject: str | None, **detail: Any
) -> None:
    """Add an entry. Entries are permanent, so `detail` must hold no secret and no run input."""
    entry = {"at": at, "kind": kind.value, "actor": by, "subject": subject}
    conn.execute(insert(audit).values(**entry, detail=values.text(detail)))


def entries(conn: Connection, wanted: AuditFilter, offset: int, limit: int) -> list[Entry]:
    """Return a page of the matching entries, newest first."""
    found = select(audit).where(*_conditions(wanted)).order_by(audit.c.number.desc())
    return [
        Entry(row.number, row.at, row.kind, row.actor, row.subject, values.decode(row.detail))
        for row in conn.execute(found.offset(offset).limit(limit))
    ]


def count(conn: Connection, wanted: AuditFilter) -> int:
    counting = select(func.count()).select_from(audit).where(*_conditions(wanted))
    return conn.execute(counting).scalar_one()


def _conditions(wanted: AuditFilter) -> list[ColumnElement[bool]]:
    found: list[ColumnElement[bool]] = []
    if wanted.kind:
        found.append(audit.c.kind.in_(wanted.kind))
    if wanted.name:
        found.append(_is(audit.c.actor, wanted.name) | _is(audit.c.subject, wanted.name))
    if wanted.since is not None:
        found.append(audit.c.at >= wanted.since)
    if wanted.until is not None:
        found.append(audit.c.at < wanted.until)
    return found


def _is(column: ColumnElement[str], name: str) -> ColumnElement[bool]:
    return (func.length(column) == len(name)) & containing(column, name)
