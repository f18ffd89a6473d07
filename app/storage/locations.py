"""Where a store lives, and the hold on a store that is found somewhere else."""

import os

from sqlalchemy import Connection, inspect, select, update

from app.policy import copies
from app.policy.copies import Opened
from app.storage import conditions, losses, queue
from app.storage.backend import Location
from app.storage.tables import steps, store


def compare(link: Connection, here: Location) -> Opened:
    """Ask policy what it means that the store was opened here."""
    recorded, definitions = link.execute(select(store.c.location, store.c.definitions)).one()
    parts = None if recorded is None else recorded.split()
    return copies.opened(parts, here.parts, definitions is not None, here.is_rolled_back)


def arrive(link: Connection, here: Location, now: float) -> None:
    """Record the location, and hold the store if it is a copy. No other writer may be active."""
    match compare(link, here):
        case Opened.AT_HOME:
            return
        case Opened.UNUSED_COPY:
            _renew_identity(link)
        case Opened.COPY:
            _hold(link, now)
    record(link, here)


def record(link: Connection, here: Location) -> None:
    link.execute(update(store).values(location=" ".join(here.parts)))


def forget(link: Connection) -> None:
    """Let the next opening record the location, and hold nothing."""
    link.execute(update(store).values(location=None))


def copied_at(link: Connection, here: Location) -> float | None:
    """Return the earliest time at which the store can have been copied, if it is a copy.

    It changes nothing, and works on a store of any format.
    """
    if all(each["name"] != "location" for each in inspect(link).get_columns(store.name)):
        return None
    at: float | None = link.scalar(select(store.c.copied_at))
    if at is None and compare(link, here) is Opened.COPY:
        return losses.last_known_at(link)
    return at


def release(link: Connection, now: float) -> None:
    """End the hold, and have the open steps derived again."""
    link.execute(update(store).values(copied_at=None, copied_definitions=None))
    conditions.restamp(link)
    queue.review_soon(link, now)


def separate(link: Connection) -> None:
    """Give the store an identity of its own, so that all runs so far count as inherited."""
    _renew_identity(link)
    link.execute(update(store).values(is_separate=True, upgraded_at=None))


def put_off_review(link: Connection, run: int, until: float) -> None:
    owed = update(steps).filter_by(run=run).where(steps.c.review_at.is_not(None))
    link.execute(owed.values(review_at=until))


def _hold(link: Connection, now: float) -> None:
    # Whatever is added from here on says nothing of when the copy was made. So a restore's
    # starting point is kept now, and a copy of a held copy keeps the earlier one.
    first = update(store).filter_by(copied_at=None)
    at = losses.last_known_at(link)
    link.execute(first.values(copied_at=at, copied_definitions=store.c.definitions))
    # A worker would otherwise take these up, and apply their deadlines before it left them alone.
    queued = update(steps).where(steps.c.lane.is_not(None))
    link.execute(queued.values(lane=None, next_at=None, review_at=now))
    conditions.restamp(link)
    queue.review_soon(link, now)


def _renew_identity(link: Connection) -> None:
    link.execute(update(store).values(identity=os.urandom(16).hex()))
    conditions.restamp(link)
