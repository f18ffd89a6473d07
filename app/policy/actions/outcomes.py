"""Predicts the states in which an action can leave a step. The specs build on these functions."""

from app.policy.actions.spec import OnStep
from app.policy.model.context import StepContext
from app.policy.model.enums import Ending, Mode, OnRejected, State
from app.policy.model.frozen import replace
from app.policy.model.step import Step
from app.policy.reducer.evidence import cleared
from app.policy.rules.compensation import unreleased_references
from app.policy.rules.corrections import is_behind
from app.policy.rules.step_state import is_writing, supported_state
from app.policy.rules.write_permission import rules_need_evaluating


def outcomes(ctx: StepContext, action: OnStep) -> tuple[State, ...]:
    states = action.outcomes(ctx)
    may_have_effect = unreleased_references(ctx) or action.may_add_effect or is_writing(ctx.step)
    # The step's release becomes due at once if this was the last of the run's forward work.
    if ctx.planned.release and may_have_effect and {State.RESOLVED, State.DUPLICATED} & {*states}:
        states = [*states, State.COMPENSATION_INCOMPLETE]
    on_rejected = ctx.global_state.plan(ctx.run.version).on_rejected
    if on_rejected is not OnRejected.ASK and State.REJECTED in states and not ctx.step.parent:
        states = [*states, State.RESOLVED]  # The rejection stops the run.
    if ctx.planned.withdraw and {State.RESOLVED, State.DUPLICATED} & {*states} and _may_undo(ctx):
        states = [*states, State.COMPENSATION_INCOMPLETE]
    return tuple(dict.fromkeys(states))


def _may_undo(ctx: StepContext) -> bool:
    """Tell whether the run is rolling back, or may do so at once because a wait has run out."""
    if ctx.global_state.plan(ctx.run.version).on_rejected is not OnRejected.WITHDRAW:
        return ctx.run.rolls_back
    return ctx.run.rolls_back or any(each.flow.is_waiting for each in ctx.run.steps.values())


def if_found(ctx: StepContext) -> list[State]:
    """Return the possible states once the effect is known to exist."""
    step = ctx.step
    states = [State.ACCEPTED] if ctx.contract.queues else [State.RESOLVED]
    if not step.evidence.references and (ctx.run.compensations(step) or step.decisions.excused):
        # Earlier decisions about an effect that was later refused or disputed apply again.
        states += [State.RESOLVED, State.COMPENSATION_INCOMPLETE]
    return states


def if_sent(ctx: StepContext) -> list[State]:
    """Return the possible states after an attempt on a step that is not in doubt."""
    states = [*if_found(ctx), State.REJECTED, State.RATE_LIMITED, State.RETRYABLE]
    return states + [State.UNKNOWN] * (ctx.contract.mode is Mode.WRITE)


def if_refused(ctx: StepContext) -> list[State]:
    """Return the possible states once queued work is refused.

    If the step has other queued work or a doubt, that decides its state instead.
    """
    evidence = ctx.step.evidence
    others = [State.ACCEPTED] * (len(evidence.queued) > 1)
    return [State.REJECTED, *others, *[State.UNKNOWN] * evidence.in_doubt]


def if_absent(ctx: StepContext, by_receipt: bool = False) -> list[State]:
    """Return the possible states once the write in doubt is shown to have had no effect."""
    step = ctx.step
    writes = replace(step.writes, needs_manual_retry=by_receipt or step.writes.needs_manual_retry)
    step = replace(step, evidence=cleared(step.evidence, 0.0), writes=writes)
    # Rules that have not been evaluated for this input may or may not block it.
    without_rules = [replace(ctx.global_state, rules={})] * rules_need_evaluating(ctx)
    states = [
        state_of(replace(ctx, global_state=global_state), step)
        for global_state in (ctx.global_state, *without_rules)
    ]
    if is_behind(replace(ctx, step=replace(step, in_flight=None))):
        # It then takes in a correction that the doubt held back, and starts afresh.
        states += [State.READY, State.RETRYABLE, State.POLICY_BLOCKED]
        states += [State.PENDING] * bool(ctx.planned.ancestors)
    return states


def state_of(ctx: StepContext, step: Step) -> State:
    """Return the state that this changed step would have with nothing in flight or requested."""
    idle = replace(step, in_flight=None, requested_action=None)
    supported = supported_state(replace(ctx, step=idle))
    return State.RESOLVED if isinstance(supported, Ending) else supported
