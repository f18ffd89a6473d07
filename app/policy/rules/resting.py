"""Decides which steps of a long run an event cannot affect, so that they need no new look.

Without this, each event costs as much as the run has steps. Only the plainest steps of the plainest
runs rest. Every other step is derived again after each event.
"""

from collections.abc import Mapping

from app.policy.model.context import StepContext
from app.policy.model.enums import Ending, RunState, State
from app.policy.model.run import Run
from app.policy.rules.dependencies import forward_work_ended, has_compensations, waiting_for

# The resting steps of a run, each with the step that it waits for, if any.
Resting = Mapping[str, str | None]
# In a shorter run, the bookkeeping costs more than it saves.
FEWEST_STEPS = 8


def rests(ctx: StepContext) -> Resting:
    """Return the step's entry if it may rest, given that no event is due for it now.

    It rests until `still_resting` drops it, its review falls due or the global state changes.
    """
    step, run = ctx.step, ctx.run
    is_plain_run = (
        run.state is RunState.OPEN
        and run.key_seed is not None
        and not (run.corrections or has_compensations(run) or ctx.global_state.restore_gaps)
    )
    if not is_plain_run or step.in_flight or step.requested_action or ctx.contract.job_within:
        return {}
    if step.ending is Ending.VERIFIED_SUCCESS:
        return {step.name: None}
    is_untried = not (step.leases or step.evidence.doubts or step.evidence.references)
    if is_untried and step.unbuilt_with is None and step.state in (State.PENDING, State.READY):
        earlier = waiting_for(ctx)
        return {step.name: earlier.name if earlier else None}
    return {}


def still_resting(resting: Resting, before: Run, after: Run, name: str | None) -> Resting:
    """Return the steps that go on resting after an event of the named step, or of the run."""
    if (
        name is None
        or has_compensations(after)
        or before.steps[name].ending  # Any later step may have relied on it.
        or forward_work_ended(before)
        or forward_work_ended(after)  # Earlier effects may now need a decision.
    ):
        return {}
    if after.steps[name].ending is None and name not in resting:
        return resting
    return {other: earlier for other, earlier in resting.items() if name not in (other, earlier)}
