"""Selects the page of a long timeline that is shown. Only routine events and notes are paged."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.policy.events import (
    AttemptReported,
    AttemptStarted,
    Event,
    EventData,
    LeaseExpired,
    NoteAdded,
    WaitRequested,
)
from app.policy.model.enums import Kind, Outcome

LENGTH = 200
NOTES = 50


@dataclass(frozen=True)
class LeftOut:
    earlier: int = 0  # How many events are left out before and after this page.
    later: int = 0
    before: int | None = None  # The cursor for the previous page.


@dataclass(frozen=True)
class TimelinePage:
    events: list[Event]
    left_out: LeftOut
    notes_left_out: LeftOut  # The notes among those events.

    @property
    def leases(self) -> set[int]:
        return {lease for event in self.events if (lease := _lease(event)) is not None}


def timeline_page_of(events: Sequence[Event], before: int | None, is_whole: bool) -> TimelinePage:
    """Return the last routine events and notes before the id `before`, and all other events.

    Notes have a limit of their own, so that polls cannot push them off the page. If they all fit,
    they are on every page.
    """
    idle = {_lease(event) for event in events if _found_nothing(event.data)}
    routine = {e.id for e in events if _lease(e) in idle or isinstance(e.data, WaitRequested)}
    # An event that caused a shown event is evidence, and is shown too.
    for event in reversed(events):
        if event.id not in routine:
            routine.discard(event.caused_by or 0)
    notes = {event.id for event in events if isinstance(event.data, NoteAdded)}
    hidden, of_routine = _left_out(routine, before, len(events) if is_whole else LENGTH)
    hidden_notes, of_notes = _left_out(
        notes, before if len(notes) > NOTES else None, len(events) if is_whole else NOTES
    )
    hidden |= hidden_notes
    left_out = LeftOut(
        of_routine.earlier + of_notes.earlier,
        of_routine.later + of_notes.later,
        # The later of the two cursors skips nothing of either kind.
        max(filter(None, (of_routine.before, of_notes.before)), default=None),
    )
    return TimelinePage([event for event in events if event.id not in hidden], left_out, of_notes)


def _left_out(ids: set[int], before: int | None, most: int) -> tuple[set[int], LeftOut]:
    """Return the ids that are not among the last `most` before the cursor, and their counts."""
    older = sorted(each for each in ids if before is None or each < before)
    chosen = older[-most:]
    earlier = len(older) - len(chosen)
    counts = LeftOut(earlier, len(ids) - len(older), chosen[0] if earlier else None)
    return ids.difference(chosen), counts


def _lease(event: Event) -> int | None:
    data = event.data
    if isinstance(data, AttemptStarted | AttemptReported | LeaseExpired):
        return data.attempt.lease
    return None


def _found_nothing(data: EventData) -> bool:
    if not isinstance(data, AttemptReported) or data.observation.references:
        return False
    if data.attempt.kind is Kind.WRITE:
        return data.observation.outcome in (Outcome.RATE_LIMITED, Outcome.NOT_SENT)
    return data.observation.outcome not in (Outcome.SUCCEEDED, Outcome.REJECTED)
