"""Deriving steps again when time or a change of authority, and no event, has affected them."""

from app.engine.engine import Engine
from app.engine.settling import settle
from app.storage import queue

_MOST_AT_ONCE = 200


def review(engine: Engine) -> float | None:
    """Expires leases, proposals and deadlines. Returns when the next review is due."""
    with engine.changing() as desk:
        numbers = queue.to_review(desk.link, desk.now, _MOST_AT_ONCE)
        desk.fetch(numbers)
        for number in numbers:
            desk.isolated(number, settle)
        desk.save()
        return queue.next_review(desk.link)
