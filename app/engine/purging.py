"""Retention: passes over the runs, a small batch at a time. Any number may run at once."""

from collections.abc import Sequence

from app.engine.desk import Desk
from app.engine.engine import Engine
from app.policy import copies, facts, restoring, retention
from app.policy.audit import Audited
from app.policy.trail import SYSTEM
from app.storage import audit, purging, runs
from app.storage.store import Company
from app.wording.phrases import span

_MOST_AT_ONCE = 25
_BETWEEN_BATCHES = 0.1
_LONGEST_REST = 3600.0


class Purger:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._after = self._removed = 0
        self._rested_at = 0.0

    def due_at(self, desk: Desk) -> float | None:
        """None while retention is off, or waits for an admin after a restore or a copy."""
        age = desk.definitions.retention
        if (
            age is None
            or restoring.is_held(desk.world)
            or copies.keeps_runs_as_they_are(desk.world)
        ):
            return None
        return self._rested_at + (_BETWEEN_BATCHES if self._after else min(age / 10, _LONGEST_REST))

    def advance(self) -> float | None:
        """One batch. Returns when the next is due."""
        self._rested_at = self._engine.clock()
        with self._engine.reading() as desk:
            age = desk.definitions.retention
            if age is None or copies.keeps_runs_as_they_are(desk.world):
                return None
            numbers, after = purging.candidates(
                desk.link, self._after, desk.now - age, _MOST_AT_ONCE
            )
        self._after = after or 0
        if numbers:
            with self._engine.changing(Company.ANY, ring=False) as writing:
                removed = _purge(writing, numbers)
            self._removed += removed
        if after is None:
            self._end_pass(age)
        self._rested_at = self._engine.clock()
        return self.due_at(desk)

    def _end_pass(self, age: float) -> None:
        store = self._engine.store
        if self._removed:
            with store.write(Company.ANY) as link:
                detail = {"runs": self._removed, "after": span(age)}
                audit.add(link, self._engine.clock(), Audited.PURGED, SYSTEM, None, **detail)
            self._removed = 0
        store.empty_log()


def _purge(desk: Desk, numbers: Sequence[int]) -> int:
    """Policy is asked under each run's lock, and under the setting as it then stands."""
    age, scrubbed = desk.definitions.retention, {}
    desk.fetch(numbers)
    for number in numbers:
        try:
            events, journal = runs.load_events(desk.link, number), desk.journal(number)
        except (ValueError, KeyError):
            continue  # It cannot be read, which `verify` reports. The others must not wait on it.
        if age is not None and retention.may_purge(journal.run, events[-1], desk.world, age):
            journal.add(None, facts.Purged())
            bare = ((event, retention.scrubbed(event.fact)) for event in events)
            scrubbed[number] = {event.id: fact for event, fact in bare if fact != event.fact}
    desk.save()
    for number, changed in scrubbed.items():
        purging.rewrite(desk.link, number, changed)
    purging.remove_payloads(desk.link, scrubbed)
    return len(scrubbed)
