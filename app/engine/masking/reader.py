"""The unit of work for reads. It masks every run with sensitive fields, whatever the view."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.masking.mask import Mask, mask_of
from app.policy.events import Event
from app.policy.model.frozen import replace
from app.policy.privacy.masking import bare_reason
from app.storage.queries import sensitive_workflows
from app.storage.queries.listings import ListedStep

T = TypeVar("T")


def mask_in(journal: Journal) -> Mask | None:
    """Return the run's mask, for a view that needs it. The journal must be a `MaskedReader`'s."""
    assert isinstance(journal.uow, MaskedReader)
    return journal.uow.mask(journal.number)


def masked_view(saved: Journal, view: Callable[[Journal], T]) -> T:
    """Build a view of a run that a write transaction has just saved, masked as a read would be."""
    writer = saved.uow
    reader = MaskedReader(writer.conn, writer.catalog, writer.stored_state, writer.now, False)
    if saved.run.workflow in reader.marked:
        return view(reader.journal(saved.number))
    return view(reader.take(saved.copy_for(reader)))


class MaskedReader(UnitOfWork):
    @cached_property
    def marked(self) -> sensitive_workflows.SensitiveWorkflows:
        return sensitive_workflows.load(self.conn, self.stored_state.stamp)

    @cached_property
    def _masks(self) -> dict[int, Mask | None]:
        return {}

    def mask(self, number: int) -> Mask | None:
        if not self.marked:
            return None
        self._open(number)
        return self._masks[number]

    def take(self, unmarked: Journal) -> Journal:
        """Use a run that is already in memory. Its workflow must have no sensitive field."""
        self._journals[unmarked.number], self._masks[unmarked.number] = unmarked, None
        return unmarked

    def _open(self, number: int) -> Journal:
        if number in self._journals or not self.marked:
            return super()._open(number)
        journal = super()._open(number)
        del self._journals[number]  # If masking raises, the run must not stay here unmasked.
        mask = self._masks[number] = mask_of(self, number, journal.run)
        if mask:
            journal.run = mask.over(journal.run)
            journal.saved = {
                name: (journal.run.steps[name], replace(row, reason=bare_reason(row.reason)), at)
                for name, (_, row, at) in journal.saved.items()
            }
        self._journals[number] = journal
        return journal

    def forget(self, number: int) -> None:
        """Free a run's payloads. A masked run can take far more memory than its view."""
        super().forget(number)
        self._masks.pop(number, None)

    def payload(self, number: int, digest: str) -> Any:
        read = partial(super().payload, number)
        return mask.payload(digest, read) if (mask := self.mask(number)) else read(digest)

    def events(self, number: int) -> list[Event]:
        mask = self.mask(number)
        return [*map(mask.over_event, mask.events)] if mask else super().events(number)

    def listed(self, row: ListedStep) -> ListedStep:
        if row.run.workflow not in self.marked:
            return row
        journal = self.journal(row.number)
        # The journal's own columns come straight from the driver, and SQLite has no booleans.
        columns = replace(row.columns, reason=bare_reason(row.columns.reason))
        step = journal.run.steps[row.step.name]
        return ListedStep(row.number, journal.run, step, columns, row.changed_at)
