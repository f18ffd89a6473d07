"""Remove the data of old runs, a small batch at a time. Several processes may do so at once."""

from collections.abc import Sequence

from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.maintenance import purge
from app.engine.statements import preview
from app.policy.events import Event, RunPurged
from app.policy.model.enums import Audited
from app.policy.privacy.retention import may_purge
from app.policy.rules import copies, restore
from app.step_stats import SYSTEM
from app.storage.accounts import audit
from app.storage.maintenance import retention
from app.storage.runtime import bulks
from app.storage.store import LockScope, Store
from app.wording.phrases import span

_BETWEEN_BATCHES = 0.1
_LONGEST_INTERVAL = 3600.0


class Purger:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._after = self._removed = 0
        self._ran_at = 0.0

    def due_at(self, uow: UnitOfWork) -> float | None:
        """Return None while retention is off, or waits for an admin after a restore or a copy."""
        age = uow.definitions.retention
        if (
            age is None
            or restore.pauses_all_writes(uow.global_state)
            or copies.keeps_runs_as_they_are(uow.global_state)
        ):
            return None
        return self._ran_at + (
            _BETWEEN_BATCHES if self._after else min(age / 10, _LONGEST_INTERVAL)
        )

    def advance(self) -> float | None:
        """Purge one batch, and return when the next is due."""
        self._ran_at = self._engine.clock()
        with self._engine.read_only() as uow:
            age = uow.definitions.retention
            if age is None or copies.keeps_runs_as_they_are(uow.global_state):
                return None
            numbers, after = retention.candidates(
                uow.conn, self._after, uow.now - age, purge.MOST_AT_ONCE
            )
        self._after = after or 0
        if numbers:
            with self._engine.transaction(LockScope.RUN, notify=False) as writing:
                removed = _purge(writing, numbers)
            self._removed += removed
        if after is None:
            self._end_pass(age)
        self._ran_at = self._engine.clock()
        return self.due_at(uow)

    def _end_pass(self, age: float) -> None:
        store = self._engine.store
        if self._removed:
            with store.write(LockScope.RUN) as conn:
                detail = {"runs": self._removed, "after": span(age)}
                audit.add(conn, self._engine.clock(), Audited.PURGED, SYSTEM, None, **detail)
            self._removed = 0
        preview.purge(self._engine, self._engine.clock() - age)
        _scrub_bulks(store, self._engine.clock() - age)
        self._engine.log_emptier.request()


def _purge(uow: UnitOfWork, numbers: Sequence[int]) -> int:
    """Purge the runs that policy allows under the current setting."""
    if (age := uow.definitions.retention) is None:
        return 0

    def is_due(journal: Journal, last: Event) -> bool:
        return may_purge(journal.run, last, uow.global_state, age, journal.may_hold_reports)

    return len(purge.purge_runs(uow, numbers, is_due, RunPurged(), SYSTEM))


def _scrub_bulks(store: Store, before: float) -> None:
    with store.read() as conn:
        ended = bulks.every(conn, ended_by=before)
        due = [each.id for each in ended if purge.scrubbed_bulk(each, is_erasure=False) != each]
    for bulk_id in due:
        with store.write() as conn:
            if found := bulks.find(conn, bulk_id):
                bulks.save(conn, purge.scrubbed_bulk(found[0], is_erasure=False), found[1].state)
