"""The write transaction of a copied store. It accepts new runs and changes no existing one."""

from functools import cached_property

from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.errors import CounterfoilError
from app.policy.rules import copies
from app.wording.store import HELD


class StoreHeld(CounterfoilError):
    code = "store_copied"

    def __init__(self) -> None:
        super().__init__(f"Nothing was changed. {HELD}")


class CopiedStoreUnitOfWork(UnitOfWork):
    """Refuses to commit if an existing run got an event, so that no caller has to check."""

    @cached_property
    def _last_events(self) -> dict[Journal, int]:
        return {}

    def journal(self, number: int) -> Journal:
        journal = super().journal(number)
        self._last_events.setdefault(journal, journal.last_event)
        return journal

    def find(self, run_id: str) -> Journal:
        """Refuse if the run is missing. The original may have it, so the caller should retry."""
        if (journal := super().find(run_id)) is None:
            raise StoreHeld
        return journal

    def save(self) -> None:
        is_changed = any(each.last_event != last for each, last in self._last_events.items())
        if is_changed and copies.keeps_runs_as_they_are(self.global_state):
            raise StoreHeld
        super().save()
