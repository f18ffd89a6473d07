"""The writing transaction of a copied store, which takes new runs and changes no others."""

from functools import cached_property

from app.engine.desk import Desk
from app.engine.journal import Journal
from app.errors import CounterfoilError
from app.policy import copies
from app.wording.restoring import HELD


class StoreHeld(CounterfoilError):
    code = "store_copied"

    def __init__(self) -> None:
        super().__init__(f"Nothing was changed. {HELD}")


class HeldDesk(Desk):
    """Refuses the commit if a request added an event to a run, so that no caller can forget to."""

    @cached_property
    def _last_events(self) -> dict[Journal, int]:
        return {}

    def journal(self, number: int) -> Journal:
        journal = super().journal(number)
        self._last_events.setdefault(journal, journal.last_event)
        return journal

    def find(self, run_id: str) -> Journal:
        """A run that is missing may be one of the original's, so the caller should ask again."""
        if (journal := super().find(run_id)) is None:
            raise StoreHeld
        return journal

    def save(self) -> None:
        is_changed = any(each.last_event != last for each, last in self._last_events.items())
        if is_changed and copies.keeps_runs_as_they_are(self.world):
            raise StoreHeld
        super().save()
