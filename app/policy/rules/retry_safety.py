"""Decides whether a retry is safe, and when a lookup can prove absence (rules 4, 5 and 7)."""

from app.policy.model.context import StepContext
from app.policy.model.reasons import Reason
from app.policy.rules import reversals, write_permission
from app.policy.rules.step_state import is_writing


def key_ends_at(ctx: StepContext) -> float | None:
    holds_for, first_sent_at = ctx.contract.holds_for, ctx.step.writes.first_sent_at
    return None if holds_for is None or first_sent_at is None else first_sent_at + holds_for


def last_repeat_at(ctx: StepContext) -> float | None:
    """Return the latest start for a repeat, which must also end before the key expires."""
    ends_at = key_ends_at(ctx)
    if ends_at is None or untraceable(ctx) or old_key(ctx):
        return None
    return ends_at - ctx.contract.timeout


def old_key(ctx: StepContext) -> str | None:
    """Return the key in the form of release 0.3.0, if a lost write may have used it."""
    possibly_sent = (
        doubt.possibly_sent for doubt in ctx.step.evidence.doubts if doubt.possibly_sent
    )
    return next((each.old_key for each in possibly_sent if each.old_key), None)


def doubts_match_request(ctx: StepContext) -> bool:
    """Tell whether every doubt is about the step's current key, binding and account.

    A late report can raise a doubt about a request that has since been replaced. A lookup or a
    repeat of the current request says nothing about that one.
    """
    writes = ctx.step.writes
    return all(
        (doubt.key, doubt.binding) == (ctx.key, writes.binding or "")
        and (doubt.account in writes.accounts or not doubt.binding)
        for doubt in ctx.step.evidence.doubts
    )


def untraceable(ctx: StepContext) -> Reason | None:
    """Return why a lookup or a repeat could miss the write in doubt, or None."""
    if ctx.step.writes.changed:
        return Reason.REQUEST_CHANGED
    for doubt in ctx.step.evidence.doubts:
        if possibly_sent := doubt.possibly_sent:
            if possibly_sent.other_key:
                return Reason.MAY_HAVE_OTHER_KEY
            current = ctx.global_state.contracts.get(ctx.step.adapter, ctx.contract)
            if not possibly_sent.contract == ctx.contract.version == current.version:
                return Reason.CHANGED_SINCE_BACKUP
    return None


def repeat_blocker(ctx: StepContext) -> Reason | None:
    """Return why the destination might not recognise a repeat of the write in doubt, or None."""
    if not doubts_match_request(ctx):
        return Reason.OTHER_REQUEST
    if why := untraceable(ctx):
        return why
    if old_key(ctx):
        return Reason.EITHER_KEY
    if reversals.key_is_spent(ctx.step):
        return Reason.KEY_SPENT
    last_at = last_repeat_at(ctx)
    if last_at is None:
        return Reason.NO_KEY
    if ctx.now >= last_at:
        return Reason.KEY_EXPIRED
    if ctx.step.approvals.other_account is not None:
        return Reason.SECRET_CHANGED
    return None


def may_send_until(ctx: StepContext) -> float:
    return max((doubt.may_send_until for doubt in ctx.step.evidence.doubts), default=0.0)


def absent_from(ctx: StepContext) -> float | None:
    """Return the earliest start of a lookup whose empty answer proves absence, if any can."""
    return None if untraceable(ctx) else visible_from(ctx)


def visible_from(ctx: StepContext) -> float | None:
    """Return when any effect of the writes in doubt must be visible to a lookup."""
    lookup = ctx.contract.lookup
    if lookup is None or lookup.absent_after is None:
        return None
    return may_send_until(ctx) + lookup.absent_after


def retry_blocker(ctx: StepContext) -> Reason | None:
    """Return why a retry is unsafe or forbidden now, or None if it may be sent."""
    if why := _send_blocker(ctx):
        return why
    if ctx.step.evidence.in_doubt and (why := repeat_blocker(ctx)):
        return why
    return write_permission.write_blocker(ctx)


def duplicate_risk_blocker(ctx: StepContext) -> Reason | None:
    """Return why the step may not be sent again even at the risk of a duplicate, or None."""
    if not ctx.step.evidence.in_doubt:
        return Reason.NO_DOUBT
    if why := _send_blocker(ctx):
        return why
    if ctx.run.rejected_step and ctx.step.parent is None:
        return Reason.RUN_REJECTED  # A rollback allows only a repeat, which adds no effect.
    if not doubts_match_request(ctx):
        return Reason.OTHER_REQUEST
    if ctx.step.approvals.other_account is not None:
        return Reason.SECRET_CHANGED
    return write_permission.write_blocker(ctx)


def _send_blocker(ctx: StepContext) -> Reason | None:
    step = ctx.step
    if step.evidence.references:
        return Reason.EFFECT_EXISTS
    if step.ending or step.decisions.waived:
        return Reason.ENDED
    return Reason.IN_FLIGHT if is_writing(step) else None
