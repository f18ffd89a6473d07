"""Finds the runs that are due for retention, and removes their data."""

from collections.abc import Collection, Mapping

from sqlalchemy import (
    ColumnElement,
    Connection,
    Text,
    and_,
    delete,
    func,
    literal_column,
    select,
    update,
)

from app.policy.events import EventData
from app.policy.privacy.retention import FINISHED
from app.storage.runtime import codec
from app.storage.tables import events, payloads, runs

EMPTIED = ""
_RUNS_PER_SCAN = 2000


def candidates(
    conn: Connection, after: int, before: float, most: int
) -> tuple[list[int], int | None]:
    """Return the due runs in the next range of run numbers, and where to continue.

    This scans, because an index would slow down every run that closes.
    """
    through = after + _RUNS_PER_SCAN
    last = and_(events.c.run == runs.c.number, events.c.id == runs.c.last_event)
    found = list(
        conn.scalars(
            select(runs.c.number)
            .join(events, last)
            .where(runs.c.number > after, runs.c.number <= through)
            .where(runs.c.state.in_([state.value for state in FINISHED]))
            .where(events.c.kind != "Purged", events.c.learned_at <= before)
            .order_by(runs.c.number)
            .limit(most)
        )
    )
    if len(found) == most:
        return found, found[-1]
    is_last = through >= (conn.scalar(select(func.max(runs.c.number))) or 0)
    return found, None if is_last else through


def remove_payloads(conn: Connection, numbers: Collection[int], digest: str | None = None) -> None:
    """Remove all the payloads of these runs, or only the one with this digest."""
    of_runs: ColumnElement[bool] = payloads.c.run.in_(numbers)
    if digest:
        of_runs &= payloads.c.digest == digest
    if conn.dialect.name != "sqlite":
        conn.execute(delete(payloads).where(of_runs))
        return
    # Overwrite the rows. A delete would move neighbouring rows to other pages, and leave copies of
    # them that nothing overwrites.
    unnamed = literal_column("'-' || hex(randomblob(8))", Text)
    conn.execute(update(payloads).where(of_runs).values(digest=unnamed, value=EMPTIED))


def rewrite(conn: Connection, number: int, changed: Mapping[int, EventData]) -> None:
    """Replace the data of events. The trigger allows this only before a `Purged` event."""
    for event, data in changed.items():
        conn.execute(
            update(events).filter_by(run=number, id=event).values(fact=codec.dump_event(data))
        )
