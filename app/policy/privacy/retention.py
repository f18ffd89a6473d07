"""Decides which runs may be purged of user data, and what is removed from their events.

Retention purges a run once it is old. An erasure purges it when an admin asks, and also removes the
reasons that people gave.
"""

from enum import StrEnum, auto
from functools import partial
from typing import TypeVar, assert_never
from zlib import crc32

from app.policy.events import Event, RunPurged
from app.policy.model.context import GlobalState, context_of
from app.policy.model.enums import RunState
from app.policy.model.frozen import replace
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.model.stored import Holds, StoredField, with_text_replaced
from app.policy.rules.copies import keeps_runs_as_they_are
from app.policy.rules.restore import pauses_all_writes
from app.policy.rules.transitions import keeping_open

T = TypeVar("T")

REMOVED = "(removed)"
FINISHED = (RunState.CLOSED, RunState.EXPIRED)


class PurgeStatus(StrEnum):
    """Whether a run's data can be removed. All but the first two say why it cannot."""

    ERASABLE = auto()
    ERASED = auto()
    IN_DOUBT = auto()
    OWED_DECISION = auto()
    OPEN = auto()
    CALL_PENDING = auto()
    NOT_HANDLED = auto()
    STORE_PAUSED = auto()
    CHANGED = auto()
    UNREADABLE = auto()
    NOT_FOUND = auto()


def may_purge(
    run: Run, last: Event, global_state: GlobalState, after: float, is_quarantined: bool
) -> bool:
    """Decide whether retention may purge a run: it is old enough and has nothing outstanding.

    The age counts from the run's last event, so a note or late evidence restarts it.
    """
    if isinstance(last.data, RunPurged) or last.learned_at > global_state.now - after:
        return False
    return _purge_blocker(run, global_state, is_quarantined) is None


def erasure_status(
    run: Run, last: Event, global_state: GlobalState, previewed: int | None, is_quarantined: bool
) -> PurgeStatus:
    """Decide whether a run may be erased. `previewed` is the last event that the admin saw."""
    if isinstance(last.data, RunPurged) and last.data.is_erasure:
        return PurgeStatus.ERASED
    if blocker := _purge_blocker(run, global_state, is_quarantined):
        return blocker
    return PurgeStatus.ERASABLE if previewed in (None, last.id) else PurgeStatus.CHANGED


def _purge_blocker(run: Run, global_state: GlobalState, is_quarantined: bool) -> PurgeStatus | None:
    unsettled = [*keeping_open(run, global_state)]
    if any(step.evidence.in_doubt for step in unsettled):
        return PurgeStatus.IN_DOUBT
    if unsettled and all(step.ending for step in unsettled):
        return PurgeStatus.OWED_DECISION
    if unsettled or run.state not in FINISHED:
        return PurgeStatus.OPEN
    # The run may have been reopened in a lost interval or in the original, and be reopened again.
    if pauses_all_writes(global_state) or keeps_runs_as_they_are(global_state):
        return PurgeStatus.STORE_PAUSED
    steps = run.steps.values()
    # A quarantined run may hold a report that has yet to be applied.
    if is_quarantined or any(step.in_flight or step.requested_action for step in steps):
        return PurgeStatus.CALL_PENDING
    if any(_awaits_the_team(run, step, global_state) for step in steps):
        return PurgeStatus.NOT_HANDLED
    return None


def _awaits_the_team(run: Run, step: Step, global_state: GlobalState) -> bool:
    """Tell whether the step recorded a request that the team has not handled.

    Such a run closes at once, and until it is handled it holds the only copy of the request.
    """
    is_made = run.handled_by is None and bool(step.evidence.references)
    return is_made and context_of(run, step.name, global_state).contract.records


def purged(run: Run) -> Run:
    steps = {name: replace(step, purged=step.input is not None) for name, step in run.steps.items()}
    return scrubbed(replace(run, purged=True, steps=steps))


def scrubbed(value: T, is_erasure: bool = False) -> T:
    """Remove the text that may repeat an input or a reply. No rule reads that text."""
    return with_text_replaced(value, partial(_text_after_purge, is_erasure))


def erasable_texts(value: object) -> list[str]:
    """Return the texts that an erasure would remove from an event or another stored value."""
    found = []

    def note(text: str, field: StoredField, owner: object) -> str:
        if _text_after_purge(True, text, field, owner) != text:
            found.append(text)
        return text

    with_text_replaced(value, note)
    return found


def _text_after_purge(is_erasure: bool, text: str, field: StoredField, _: object) -> str | None:
    match holds := field.holds:
        case Holds.REPLY | Holds.FREE_TEXT:
            return None if field.default is None else REMOVED
        case Holds.RULE_ERROR:
            # Errors that differed must still differ, because a replay counts revisions by that.
            return text if text.startswith(REMOVED) else f"{REMOVED} {crc32(text.encode()):08x}"
        case Holds.REASON:
            return REMOVED if is_erasure else text
        case Holds.OURS | Holds.DIGEST | Holds.REFERENCE | None:
            return text
        case _:
            assert_never(holds)
