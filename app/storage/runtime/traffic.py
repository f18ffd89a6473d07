"""The adapters' circuit breakers, and the calls that count against their rates."""

from collections.abc import Mapping

from sqlalchemy import Connection, bindparam, delete, func, select, update

from app.policy.model.breaker import CLOSED, Breaker
from app.policy.model.enums import State
from app.policy.rules.traffic.outages import Waiting
from app.storage.backends.statements import Prepared, Row, Writer
from app.storage.runtime import codec
from app.storage.tables import adapters, counted_calls, steps, store

_LOCK = Prepared(lambda _: select(store.c.salt).with_for_update(key_share=True))
_BREAKERS = Prepared(
    lambda _: select(adapters.c.name, adapters.c.breaker).where(adapters.c.breaker.is_not(None))
)
_COUNTED = Prepared(
    lambda _: select(func.count(), func.min(counted_calls.c.until)).where(
        counted_calls.c.adapter == bindparam("adapter"), counted_calls.c.until > bindparam("now")
    )
)
_ADD = Writer(counted_calls, ("run", "event", "adapter", "until"), "add_new")
_END = Writer(counted_calls, ("run", "event", "until"), "change")


def lock(conn: Connection) -> None:
    """Wait until nobody else can change a breaker or count a call before this transaction ends.

    It is the lock that setting a rate window takes too, so the two cannot deadlock.
    """
    _LOCK.rows(conn)


def breakers(conn: Connection) -> dict[str, Breaker]:
    """Return the breakers that are open, ramping up or counting failures."""
    return {name: codec.load(text, Breaker) for name, text in _BREAKERS.rows(conn)}


def set_breakers(conn: Connection, changed: Mapping[str, Breaker]) -> None:
    for name, breaker in changed.items():
        text = None if breaker == CLOSED else codec.dump(breaker)
        conn.execute(update(adapters).filter_by(name=name).values(breaker=text))


def waiting(conn: Connection, adapter: str, is_guarded: bool) -> list[Waiting]:
    """Count an adapter's steps that have a next attempt, by lane and state."""
    found = select(steps.c.lane, steps.c.state, func.min(steps.c.next_at), func.count())
    found = found.where(steps.c.adapter == adapter).group_by(steps.c.lane, steps.c.state)
    if is_guarded:
        is_open = steps.c.ending.is_(None), steps.c.state != State.RUNNING.value
        found = found.where(*is_open, steps.c.next_at.is_not(None))
    else:
        found = found.where(steps.c.lane.is_not(None))
    return [*map(Waiting._make, conn.execute(found))]


def counted(conn: Connection, adapter: str, now: float) -> tuple[int, float]:
    """Return how many calls count against the rate, and when the first of them stops counting."""
    ((count, first),) = _COUNTED.rows(conn, adapter=adapter, now=now)
    return count, first or 0.0


def count_calls(conn: Connection, calls: list[Row], now: float) -> None:
    """Add calls as (run, event, adapter, until), and forget those that no longer count."""
    names = {adapter for _, _, adapter, _ in calls}
    over = counted_calls.c.adapter.in_(names), counted_calls.c.until <= now
    conn.execute(delete(counted_calls).where(*over))
    _ADD.write(conn, calls)


def end_calls(conn: Connection, calls: list[Row]) -> None:
    """Set, as (run, event, until), how long calls that have ended still count."""
    _END.write(conn, calls)
