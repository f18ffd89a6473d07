"""Decides what a rejection does to its run under `on_rejected`: stop it, and withdraw effects."""

from app.policy.events import AccessRefused, AttemptReported, StoppedOnRejection
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.enums import Direction, Ending, Kind, OnRejected, Outcome, State
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.rules import copies, reversals
from app.policy.rules.compensation import owed_decisions, rolls_back_here, stopped_short
from app.policy.rules.dependencies import without_ending

_ABOUT_OUR_CREDENTIALS = (401, 403, 407)


def access_refused(ctx: StepContext, data: AttemptReported) -> AccessRefused | None:
    """Return an event if a rejection is our own fault, which must ask a person."""
    observation = data.observation
    if observation.status not in _ABOUT_OUR_CREDENTIALS or ctx.step.parent:
        return None
    is_rejection = data.attempt.kind is Kind.WRITE and observation.outcome is Outcome.REJECTED
    would_stop = ctx.global_state.plan(ctx.run.version).on_rejected is not OnRejected.ASK
    return AccessRefused(data.attempt.lease) if is_rejection and would_stop else None


def stop_for(run: Run, step: Step, global_state: GlobalState) -> StoppedOnRejection | None:
    """Return the event that stops the run, if this step's rejection calls for that."""
    if step.state is not State.REJECTED or step.parent or run.stopped:
        return None
    if reversals.is_reversed(step):
        return None  # The order went through, so what to do now is a person's decision.
    on_rejected = global_state.plan(run.version).on_rejected
    if on_rejected is OnRejected.ASK or copies.keeps_runs_as_they_are(global_state):
        return None
    if (
        step.in_flight
        or step.requested_action
        or 0 < step.flow.unauthorized_lease == step.writes.lease
    ):
        return None
    return StoppedOnRejection(step.name, rolls_back=on_rejected is OnRejected.WITHDRAW)


def next_withdrawal(run: Run, global_state: GlobalState) -> tuple[StepContext, str] | None:
    """Return the step and the reference to withdraw next: one at a time, and the last first.

    Nothing is withdrawn while a step is in doubt, in flight or queued. A withdrawal that is
    rejected or in doubt holds up the others until a person settles it.
    """
    if not (rolls_back_here(run, global_state) and stopped_short(run)):
        return None
    for step in without_ending(reversed(run.steps.values())):
        if step.direction is Direction.WITHDRAWAL:
            return None
    undone = Ending.COUNTERACTED  # Looking up a member costs more than the rest of this loop.
    for step in reversed(run.forward):
        if step.ending is not undone and step.evidence.references:
            ctx = context_of(run, step.name, global_state)
            if owed := owed_decisions(ctx):
                return ctx, owed[-1]
    return None
