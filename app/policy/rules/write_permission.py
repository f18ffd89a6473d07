"""Decides whether a write is permitted now, regardless of the evidence (rules 8 to 10)."""

from app.policy.model.context import StepContext
from app.policy.model.enums import RunState
from app.policy.model.reasons import Reason
from app.policy.model.step import RuleMatch
from app.policy.rules import copies, restore, reversals
from app.policy.rules.dependencies import waiting_for

LONG_WAIT = 24 * 3600.0


def write_blocker(ctx: StepContext) -> Reason | None:
    if why := halt(ctx) or not_yet(ctx):
        return why
    return Reason.NO_INPUT if ctx.step.input is None else block(ctx)


def halt(ctx: StepContext) -> Reason | None:
    """Return why the step may never be written again, or None.

    A run's stop and deadline do not apply to a withdrawal or a release.
    """
    step, run = ctx.step, ctx.run
    if copies.is_inherited(run, ctx.global_state):
        return Reason.INHERITED
    if step.decisions.stopped:
        return Reason.STOPPED
    if step.parent is not None:
        return None
    if run.stopped and not _settles_before_rollback(ctx):
        return Reason.RUN_REJECTED if run.rejected_step else Reason.STOPPED
    if run.state is RunState.EXPIRED:
        return Reason.STOPPED
    if run.deadline is not None and ctx.now >= run.deadline:
        return Reason.OVERDUE
    return Reason.OVERDUE if run.overdue else None


def _settles_before_rollback(ctx: StepContext) -> bool:
    """Tell whether a write in doubt may still be repeated, since its effect will be withdrawn.

    Otherwise one lost reply would make a rollback wait for a person.
    """
    run, step = ctx.run, ctx.step
    if not run.rolls_back or run.stopped_by_person:
        return False
    is_undone = ctx.planned.withdraw or ctx.planned.release
    return bool(is_undone and step.evidence.unsettled and step.writes.count)


def needs_unmet(ctx: StepContext) -> Reason | None:
    """Return what the step waits for before it begins: a confirmation, its turn or a step."""
    if ctx.run.state is RunState.PROPOSED:
        return Reason.UNCONFIRMED
    if ctx.run.awaits_turn and ctx.step.parent is None:
        return Reason.AWAITS_TURN
    return Reason.NEEDS if waiting_for(ctx) else None


def not_yet(ctx: StepContext) -> Reason | None:
    """Return why the workflow does not call for the step's write now, or None."""
    if why := needs_unmet(ctx):
        return why
    planned, flow = ctx.planned, ctx.step.flow
    if planned.when and not flow.is_needed:
        return Reason.UNDECIDED if flow.is_needed is None else Reason.NOT_NEEDED
    if planned.signal or planned.item:
        return Reason.ONLY_WAITS if planned.signal else Reason.ONLY_REPEATS
    return Reason.DELAYED if planned.delay and is_delayed(ctx) else None


def is_delayed(ctx: StepContext) -> bool:
    until = ctx.step.flow.waits_until
    return ctx.planned.delay is not None and (until is None or ctx.now < until)


def block(ctx: StepContext) -> Reason | None:
    """Return why the write is forbidden for now, or None. Unlike a halt, a block can be lifted."""
    step, run, global_state = ctx.step, ctx.run, ctx.global_state
    if copies.sends_nothing(global_state):
        return Reason.STORE_COPIED
    if step.adapter not in global_state.contracts:
        return Reason.ADAPTER_DELETED
    if step.purged:
        return Reason.PURGED
    if step.parent and reversals.target_is_reversed(run, step):
        return Reason.TARGET_REVERSED
    if global_state.restore_gaps and restore.is_paused(ctx):
        return Reason.RESTORED
    if global_state.restore_gaps and restore.gap_that_may_hide_a_rollback(ctx):
        return Reason.UNSURE_AFTER_RESTORE
    if step.adapter in global_state.paused_adapters:
        return Reason.ADAPTER_PAUSED
    if run.workflow in global_state.paused_workflows:
        return Reason.WORKFLOW_PAUSED
    if step.parent is None and run.initiator in global_state.disabled:
        return Reason.INITIATOR_DISABLED
    return rule_block(ctx)


def rule_block(ctx: StepContext) -> Reason | None:
    if ctx.step.adapter not in ctx.global_state.rules:
        return None
    if rules_need_evaluating(ctx):
        return Reason.UNSCREENED
    matches = unapproved_matches(ctx)
    if any(rule_match.fault for rule_match in matches):
        return Reason.RULE_FAILED
    if any(rule_match.deny for rule_match in matches):
        return Reason.DENIED
    if matches:
        return Reason.APPROVAL_STALE if ctx.step.approvals.granted else Reason.NEEDS_APPROVAL
    return None


def rules_need_evaluating(ctx: StepContext) -> bool:
    step, rules = ctx.step, ctx.global_state.rules.get(ctx.step.adapter)
    if rules is None or step.input is None or step.purged:
        return False
    return step.approvals.evaluated != (rules, step.input)


def unapproved_matches(ctx: StepContext) -> list[RuleMatch]:
    """Return the rule matches without an approval, which covers one input and one rule version."""
    step = ctx.step
    return [
        rule_match
        for rule_match in step.approvals.matches
        if rule_match.fault or (rule_match.version, step.input) not in step.approvals.granted
    ]


def wait_until(ctx: StepContext) -> float:
    return max(ctx.step.writes.wait_until, ctx.global_state.windows.get(ctx.step.adapter, 0.0))


def waits_long(ctx: StepContext) -> bool:
    return is_long(wait_until(ctx), ctx.now)


def is_long(until: float, now: float) -> bool:
    return until - now > LONG_WAIT
