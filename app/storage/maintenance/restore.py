"""The queries and deletions that a restore needs."""

from sqlalchemy import Connection, delete, func, select, update

from app.storage.tables import (
    accounts,
    audit,
    events,
    sign_in_links,
    sign_ins,
    steps,
    store,
    workers,
)


def last_known_at(conn: Connection) -> float:
    """Return the time of the last event or audit entry. The copy was not made before it."""
    times = (conn.scalar(select(func.max(at))) for at in (events.c.learned_at, audit.c.at))
    return max(at or 0.0 for at in times)


def upgraded_after(conn: Connection, at: float) -> None:
    """Record that the store had an older format at this time, whatever our clock says."""
    earlier = update(store).where(func.coalesce(store.c.upgraded_at, 0.0) < at)
    conn.execute(earlier.values(upgraded_at=at))


def clear_sign_ins_and_workers(conn: Connection) -> None:
    """Delete sign-ins, sign-in links and workers, any of which may have ended since the copy."""
    for table in (sign_ins, sign_in_links, workers):
        conn.execute(delete(table))


def forget_passwords(conn: Connection) -> None:
    conn.execute(update(accounts).values(password_hash=None))


def steps_in_doubt(conn: Connection) -> int:
    counting = select(func.count()).where(steps.c.doubted_at.is_not(None))
    return conn.execute(counting).scalar_one()
