"""Decides which effects a run must still withdraw or release (rule 12)."""

from app.policy.model.context import GlobalState, StepContext
from app.policy.model.enums import RunState, State
from app.policy.model.plan import SIGNAL
from app.policy.model.run import Run
from app.policy.rules import copies
from app.policy.rules.dependencies import (
    falls_short,
    forward_work_ended,
    kept_references,
    took_effect,
)


def stopped_short(run: Run) -> bool:
    """Tell whether the forward work ended on a rejection, or with a required step unmet."""
    return forward_work_ended(run) and (
        run.rejected_step is not None or any(map(falls_short, run.planned_steps))
    )


def owed_decisions(ctx: StepContext) -> list[str]:
    """Return the step's effects that must be withdrawn or waived because the run stopped short."""
    step = ctx.step
    if not step.evidence.references or ctx.planned.withdraw is None:
        return []
    undecided = [
        found for found in kept_references(ctx.run, step) if found not in step.decisions.excused
    ]
    return undecided if undecided and stopped_short(ctx.run) else []


def rolls_back_here(run: Run, global_state: GlobalState) -> bool:
    """Tell whether this store withdraws the run's effects. A copy leaves that to the original."""
    return run.rolls_back and not copies.is_inherited(run, global_state)


def awaits_a_decision(ctx: StepContext) -> bool:
    """Tell whether a person must withdraw or waive an effect. A rollback withdraws by itself."""
    return not rolls_back_here(ctx.run, ctx.global_state) and bool(owed_decisions(ctx))


def needs_recovery(run: Run) -> bool:
    """Tell whether an open run has effects in place, although it was rejected or stopped short."""
    if run.state is not RunState.OPEN or run.rolls_back:
        return False
    is_refused = any(step.state is State.REJECTED for step in run.forward)
    calls = (step for step in run.forward if not step.adapter.startswith(SIGNAL))
    has_effects = any(kept_references(run, step) for step in calls)
    return has_effects and (is_refused or stopped_short(run))


def outlasts_a_stop(ctx: StepContext) -> bool:
    """Tell whether an effect may remain if the run is stopped. One with a release is undone."""
    exists = bool(kept_references(ctx.run, ctx.step)) or ctx.step.evidence.in_doubt
    return exists and ctx.planned.release is None and ctx.planned.signal is None


def unreleased_references(ctx: StepContext) -> list[str]:
    """Return the references that must be released and have no receipt for a release."""
    undone = [
        compensation.target
        for compensation in ctx.run.compensations(ctx.step)
        if took_effect(compensation)
    ]
    references = ctx.step.evidence.references if ctx.planned.release else ()
    return [reference for reference in references if reference not in undone]
