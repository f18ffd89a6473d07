"""Decides which runs may be purged of user data, and what is removed from their events."""

from typing import TypeVar, assert_never
from zlib import crc32

from app.policy.events import Event, RunPurged
from app.policy.model.context import GlobalState, context_of
from app.policy.model.enums import RunState
from app.policy.model.frozen import replace
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.model.stored import Holds, StoredField, with_text_replaced
from app.policy.rules.restore import pauses_all_writes
from app.policy.rules.transitions import keeping_open

T = TypeVar("T")

REMOVED = "(removed)"
FINISHED = (RunState.CLOSED, RunState.EXPIRED)


def may_purge(run: Run, last: Event, global_state: GlobalState, after: float) -> bool:
    """Decide whether a finished run is old enough to purge and has nothing outstanding.

    The age counts from the run's last event, so a note or late evidence restarts it.
    """
    if run.state not in FINISHED or isinstance(last.data, RunPurged):
        return False
    if pauses_all_writes(global_state):
        return False  # It may have been reopened in the lost interval, and be reopened again.
    if last.learned_at > global_state.now - after or next(keeping_open(run, global_state), None):
        return False
    return not any(
        step.in_flight or step.requested_action or _awaits_the_team(run, step, global_state)
        for step in run.steps.values()
    )


def _awaits_the_team(run: Run, step: Step, global_state: GlobalState) -> bool:
    """Tell whether the step recorded a request that the team has not handled.

    Such a run closes at once, and until it is handled it holds the only copy of the request.
    """
    is_made = run.handled_by is None and bool(step.evidence.references)
    return is_made and context_of(run, step.name, global_state).contract.records


def purged(run: Run) -> Run:
    steps = {name: replace(step, purged=step.input is not None) for name, step in run.steps.items()}
    return scrubbed(replace(run, purged=True, steps=steps))


def scrubbed(value: T) -> T:
    """Remove the text that may repeat an input or a reply. No rule reads that text."""
    return with_text_replaced(value, _text_after_purge)


def _text_after_purge(text: str, field: StoredField, _: object) -> str | None:
    match holds := field.holds:
        case Holds.REPLY | Holds.FREE_TEXT:
            return None if field.default is None else REMOVED
        case Holds.RULE_ERROR:
            # Errors that differed must still differ, because a replay counts revisions by that.
            return text if text.startswith(REMOVED) else f"{REMOVED} {crc32(text.encode()):08x}"
        case Holds.OURS | Holds.DIGEST | Holds.REFERENCE | Holds.REASON | None:
            return text
        case _:
            assert_never(holds)
