"""Selects the page of a long timeline that is shown. Only routine events are ever left out."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.policy.events import (
    AttemptReported,
    AttemptStarted,
    Event,
    EventData,
    LeaseExpired,
    WaitRequested,
)
from app.policy.model.enums import Kind, Outcome

LENGTH = 200


@dataclass(frozen=True)
class TimelinePage:
    events: list[Event]
    earlier: int  # How many routine events are left out before and after this page.
    later: int
    before: int | None  # The cursor for the previous page.

    @property
    def leases(self) -> set[int]:
        return {lease for event in self.events if (lease := _lease(event)) is not None}


def timeline_page_of(events: Sequence[Event], before: int | None, is_whole: bool) -> TimelinePage:
    """Return the last routine events before the id `before`, together with all other events."""
    idle = {_lease(event) for event in events if _found_nothing(event.data)}
    routine = {e.id for e in events if _lease(e) in idle or isinstance(e.data, WaitRequested)}
    # An event that caused a shown event is evidence, and is shown too.
    for event in reversed(events):
        if event.id not in routine:
            routine.discard(event.caused_by or 0)
    ids = sorted(each for each in routine if before is None or each < before)
    chosen = ids if is_whole else ids[-LENGTH:]
    hidden, earlier = routine.difference(chosen), len(ids) - len(chosen)
    shown = [event for event in events if event.id not in hidden]
    return TimelinePage(shown, earlier, len(routine) - len(ids), chosen[0] if earlier else None)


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
