"""Deriving steps again when time or a change of authority, and no event, has affected them."""

from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.policy.rules import copies, transitions
from app.storage import locations
from app.storage.runtime import queue
from app.storage.store import LockScope

_MOST_AT_ONCE = 200
_PUT_OFF_FOR = 60.0


def run_timers(engine: Engine) -> float | None:
    """Expires leases, proposals and deadlines. Returns when the next review is due."""
    with engine.transaction(LockScope.RUN) as uow:
        numbers = queue.to_review(uow.conn, uow.now, _MOST_AT_ONCE)
        uow.fetch(numbers, are_locked=True)
        put_off = [number for number in numbers if uow.isolated(number, _settle_or_put_off)]
        uow.save()
        for number in put_off:
            locations.put_off_review(uow.conn, number, uow.now + _PUT_OFF_FOR)
        return queue.not_at_once(queue.next_review(uow.conn), uow.now, is_held=not numbers)


def _settle_or_put_off(journal: Journal) -> bool:
    """Return True if the run's time is up, and it must not end yet because the store is a copy."""
    uow = journal.uow
    if copies.keeps_runs_as_they_are(uow.global_state) and transitions.time_up(
        journal.run, uow.now
    ):
        return True
    advance(journal)
    return False
