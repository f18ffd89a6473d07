"""Finds the runs and other places that mention a person, and compacts the file afterwards.

These searches see the values of sensitive fields, so only an admin's erasure may use them.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from app import values
from app.policy.privacy.mentions import Sought
from app.storage.backends.patterns import containing
from app.storage.queries.filters import StepFilter, conditions
from app.storage.store import LockScope, Store
from app.storage.tables import (
    audit,
    bulk_steps,
    effects,
    events,
    pauses,
    payloads,
    runs,
    steps,
    versions,
)

RUNS_PER_SCAN = 50_000
# Writers wait while a file is compacted, and a long wait costs the calls in flight their leases.
# Up to this size, it takes about a second.
SMALL_FILE = 64 * 2**20
# The columns that may mention a person and that no erasure changes, by the name that is reported.
_KEPT = {
    "run_ids": runs.c.id,
    "batch_names": runs.c.batch,
    "references": effects.c.reference,
    "audit_entries": audit.c.detail,
    "pauses": pauses.c.reason,
    "definitions": versions.c.document,
}


def candidates(
    conn: Connection,
    ids: Collection[str],
    text: str | None,
    filters: StepFilter,
    after: int,
    most: int,
) -> tuple[Sequence[Any], int | None]:
    """Return the number and id of the next runs that may be chosen, and where to continue."""
    newest = conn.scalar(select(func.max(runs.c.number))) or 0
    through = newest if ids else after + RUNS_PER_SCAN
    found = select(runs.c.number, runs.c.id).where(runs.c.number > after, runs.c.number <= through)
    if ids:
        found = found.where(runs.c.id.in_(ids))
    if filters:
        matching = select(steps.c.run).where(
            steps.c.run == runs.c.number, *conditions(conn, filters)
        )
        found = found.where(matching.correlate(runs).exists())
    if text:
        in_payload, in_event = (
            select(column.table.c.run).where(
                column.table.c.run == runs.c.number, _holds(column, text)
            )
            for column in (payloads.c.value, events.c.fact)
        )
        found = found.where(in_payload.exists() | in_event.exists())
    rows = conn.execute(found.order_by(runs.c.number).limit(most)).all()
    if len(rows) == most:
        return rows, rows[-1].number
    return rows, through if through < newest else None


def payloads_holding(conn: Connection, number: int, text: str) -> Iterator[Any]:
    """Yield the run's inputs, requests, results, signals and replies that contain the text."""
    holding = select(payloads.c.digest).filter_by(run=number).where(_holds(payloads.c.value, text))
    for digest in conn.scalars(holding).all():
        one = select(payloads.c.value).filter_by(run=number, digest=digest)
        yield values.decode(conn.execute(one).scalar_one())


def bulks_of(conn: Connection, ids: Collection[str]) -> dict[str, set[str]]:
    """Return, by run, the bulk actions that list one of its steps."""
    found = defaultdict(set)
    listing = select(bulk_steps.c.run, bulk_steps.c.bulk).where(bulk_steps.c.run.in_(ids))
    for run, bulk in conn.execute(listing.distinct()):
        found[run].add(bulk)
    return found


def count_kept(conn: Connection, sought: Sought) -> dict[str, int]:
    """Count the mentions of the value that an erasure leaves, by where they are."""
    counts = Counter[str]()
    for place, column in _KEPT.items():
        holding = select(column).where(containing(column, sought.text))
        texts = conn.scalars(holding.execution_options(yield_per=100))
        counts[place] = sum(map(sought.is_in, texts))
    return dict(+counts)


def compact(store: Store, even_if_large: bool) -> bool:
    """Rewrite a SQLite file. Return False if it is too large for that, and was left as it is.

    When SQLite moves a row to another page, it can leave a copy in the old page's unused space.
    No statement but VACUUM reaches that.
    """
    if store.file is None:
        return True
    if store.file.stat().st_size > SMALL_FILE and not even_if_large:
        return False
    with store.write(LockScope.GLOBAL) as conn:
        conn.exec_driver_sql("COMMIT")  # VACUUM needs the writers' lock, but no transaction.
        conn.exec_driver_sql("VACUUM")
    return True


def _holds(json: ColumnElement[str], text: str) -> ColumnElement[bool]:
    return containing(json, values.text(text)[1:-1])
