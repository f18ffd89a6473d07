"""Records where a store lives, and stops a store that is opened elsewhere from sending."""

import os

from sqlalchemy import Connection, inspect, select, update

from app.policy.rules import copies
from app.policy.rules.copies import Opened
from app.storage.backends.base import Location
from app.storage.maintenance import restore
from app.storage.runtime import global_state, queue
from app.storage.tables import steps, store


def compare(conn: Connection, here: Location) -> Opened:
    """Ask policy what it means that the store was opened here."""
    recorded, definitions = conn.execute(select(store.c.location, store.c.definitions)).one()
    parts = None if recorded is None else recorded.split()
    return copies.opened(parts, here.parts, definitions is not None, here.is_rolled_back)


def arrive(conn: Connection, here: Location, now: float) -> None:
    """Record the location, and hold the store if it is a copy. No other writer may be active."""
    match compare(conn, here):
        case Opened.AT_HOME:
            return
        case Opened.UNUSED_COPY:
            _renew_identity(conn)
        case Opened.COPY:
            _hold(conn, now)
    record(conn, here)


def record(conn: Connection, here: Location) -> None:
    conn.execute(update(store).values(location=" ".join(here.parts)))


def forget(conn: Connection) -> None:
    """Let the next opening record the location, and hold nothing."""
    conn.execute(update(store).values(location=None))


def copied_at(conn: Connection, here: Location) -> float | None:
    """Return the earliest time at which the store can have been copied, if it is a copy.

    It changes nothing, and works on a store of any format.
    """
    if all(each["name"] != "location" for each in inspect(conn).get_columns(store.name)):
        return None
    at: float | None = conn.scalar(select(store.c.copied_at))
    if at is None and compare(conn, here) is Opened.COPY:
        return restore.last_known_at(conn)
    return at


def release(conn: Connection, now: float) -> None:
    """End the hold, and have the open steps derived again."""
    conn.execute(update(store).values(copied_at=None, copied_definitions=None))
    global_state.restamp(conn)
    queue.review_every_step(conn, now)


def separate(conn: Connection) -> None:
    """Give the store an identity of its own, so that all runs so far count as inherited."""
    _renew_identity(conn)
    conn.execute(update(store).values(is_separate=True, upgraded_at=None))


def put_off_review(conn: Connection, run: int, until: float) -> None:
    owed = update(steps).filter_by(run=run).where(steps.c.review_at.is_not(None))
    conn.execute(owed.values(review_at=until))


def _hold(conn: Connection, now: float) -> None:
    # Later events say nothing about when the copy was made, so record a restore's starting point
    # now. A copy of a held copy keeps the earlier time.
    first = update(store).filter_by(copied_at=None)
    at = restore.last_known_at(conn)
    conn.execute(first.values(copied_at=at, copied_definitions=store.c.definitions))
    # Dequeue the steps, or a worker would claim them and apply their deadlines despite the hold.
    queued = update(steps).where(steps.c.lane.is_not(None))
    conn.execute(queued.values(lane=None, next_at=None, review_at=now))
    global_state.restamp(conn)
    queue.review_every_step(conn, now)


def _renew_identity(conn: Connection) -> None:
    conn.execute(update(store).values(identity=os.urandom(16).hex()))
    global_state.restamp(conn)
