"""What a restore asks of a store, and clears from it."""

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
    """The copy cannot have been made before this."""
    times = (conn.scalar(select(func.max(at))) for at in (events.c.learned_at, audit.c.at))
    return max(at or 0.0 for at in times)


def upgraded_after(conn: Connection, at: float) -> None:
    """Record that the store had an older format at this time, whatever our clock says."""
    earlier = update(store).where(func.coalesce(store.c.upgraded_at, 0.0) < at)
    conn.execute(earlier.values(upgraded_at=at))


def forget_who_was_here(conn: Connection) -> None:
    """People may have signed out since, and links have been used."""
    for table in (sign_ins, sign_in_links, workers):
        conn.execute(delete(table))


def forget_passwords(conn: Connection) -> None:
    conn.execute(update(accounts).values(password_hash=None))


def steps_in_doubt(conn: Connection) -> int:
    counting = select(func.count()).where(steps.c.doubted_at.is_not(None))
    return conn.execute(counting).scalar_one()
