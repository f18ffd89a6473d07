"""Deriving steps again when time or a change of authority, and no event, has affected them."""

from app.engine.engine import Engine
from app.engine.journal import Journal
from app.engine.settling import settle
from app.policy import consequences, copies
from app.storage import locations, queue
from app.storage.store import Company

_MOST_AT_ONCE = 200
_PUT_OFF_FOR = 60.0


def review(engine: Engine) -> float | None:
    """Expires leases, proposals and deadlines. Returns when the next review is due."""
    with engine.changing(Company.ANY) as desk:
        numbers = queue.to_review(desk.link, desk.now, _MOST_AT_ONCE)
        desk.fetch(numbers, are_locked=True)
        put_off = [number for number in numbers if desk.isolated(number, _settle_or_put_off)]
        desk.save()
        for number in put_off:
            locations.put_off_review(desk.link, number, desk.now + _PUT_OFF_FOR)
        return queue.not_at_once(queue.next_review(desk.link), desk.now, is_held=not numbers)


def _settle_or_put_off(journal: Journal) -> bool:
    """Return True if the run's time is up, and it must not end yet because the store is a copy."""
    desk = journal.desk
    if copies.keeps_runs_as_they_are(desk.world) and consequences.time_up(journal.run, desk.now):
        return True
    settle(journal)
    return False
