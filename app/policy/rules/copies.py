"""Decides what a copy of a store may do, since the original may still be sending the same steps."""

from collections.abc import Sequence
from enum import Enum, auto

from app.policy.model import keys
from app.policy.model.context import GlobalState, StepContext
from app.policy.model.run import Run

UNKNOWN_PART = "?"


class Opened(Enum):
    """The result of comparing a store's location with the one that it has recorded."""

    AT_HOME = auto()
    FIRST_TIME = auto()  # It has no location yet, as after an upgrade.
    UNUSED_COPY = auto()  # It has nothing to send twice, and only needs an identity of its own.
    COPY = auto()


def opened(
    recorded: Sequence[str] | None, found: Sequence[str], is_used: bool, is_rolled_back: bool
) -> Opened:
    """Compare the location that a store has recorded with the one where it was found.

    A part that the system would not tell on either occasion, such as a file's birth time in a
    container, is left out of the comparison.
    """
    if recorded is None:
        return Opened.FIRST_TIME
    is_same = len(recorded) == len(found) and all(
        then == now or UNKNOWN_PART in (then, now)
        for then, now in zip(recorded, found, strict=True)
    )
    if is_same and not is_rolled_back:
        return Opened.AT_HOME
    return Opened.COPY if is_used else Opened.UNUSED_COPY


def sends_nothing(global_state: GlobalState) -> bool:
    """Tell whether all calls, even lookups and alerts, wait for an admin to identify the copy."""
    return global_state.is_copy


def keeps_runs_as_they_are(global_state: GlobalState) -> bool:
    """Tell whether no deadline, person or retention may change the runs that the store has.

    A step that ended here as never sent may have been sent by the original. A restore puts only
    open steps in doubt, so they must stay open until it is known whether one follows.
    """
    return global_state.is_copy


def is_inherited(run: Run, global_state: GlobalState) -> bool:
    """Tell whether the run belongs to the store that this one was copied from."""
    return has_inherited_seed(run.id, run.key_seed, global_state)


def original_may_have_sent(ctx: StepContext) -> bool:
    """Tell whether the original store may have sent a step that shows no effect in this copy."""
    step = ctx.step
    is_open_there = is_inherited(ctx.run, ctx.global_state) or (
        ctx.global_state.is_copy and not step.ending
    )
    return is_open_there and not (step.evidence.references or step.evidence.in_doubt)


def has_inherited_seed(run_id: str, key_seed: str | None, global_state: GlobalState) -> bool:
    """Tell the same as `is_inherited`, for a run that cannot be read whole."""
    return global_state.is_separate and key_seed != keys.seed_for(global_state.identity, run_id)
