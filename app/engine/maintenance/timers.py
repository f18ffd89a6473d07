"""End delays, expire leases and deadlines, and re-check steps after a pause or policy change."""

from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.worker.quarantine import isolated
from app.policy.rules import copies, transitions
from app.storage import locations
from app.storage.runtime import queue
from app.storage.store import LockScope

_MOST_AT_ONCE = 200
_POSTPONE_FOR = 60.0


def run_timers(engine: Engine) -> float | None:
    """Advance the runs that are due for review. Return when the next review is due."""
    with engine.transaction(LockScope.RUN) as uow:
        numbers = queue.to_review(uow.conn, uow.now, _MOST_AT_ONCE)
        uow.fetch(numbers, are_locked=True)
        postponed = [number for number in numbers if isolated(uow, number, _advance_or_postpone)]
        uow.save()
        uow.start_turns()
        for number in postponed:
            locations.put_off_review(uow.conn, number, uow.now + _POSTPONE_FOR)
        return queue.delay_if_locked(queue.next_review(uow.conn), uow.now, is_held=not numbers)


def _advance_or_postpone(journal: Journal) -> bool:
    """Return True if the run's time is up, and it must not end yet because the store is a copy."""
    uow = journal.uow
    if copies.keeps_runs_as_they_are(uow.global_state) and transitions.time_up(
        journal.run, uow.now
    ):
        return True
    advance(journal)
    return False
