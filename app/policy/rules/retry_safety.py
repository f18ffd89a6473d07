"""Rules 4, 5 and 7: what a contract still guarantees for a step in doubt."""

from app.policy.model.context import StepContext
from app.policy.model.reasons import Reason
from app.policy.rules import write_permission
from app.policy.rules.step_state import is_writing


def key_ends_at(ctx: StepContext) -> float | None:
    holds_for, first_sent_at = ctx.contract.holds_for, ctx.step.writes.first_sent_at
    return None if holds_for is None or first_sent_at is None else first_sent_at + holds_for


def last_repeat_at(ctx: StepContext) -> float | None:
    """A repeat must end, not merely begin, while the key holds."""
    ends_at = key_ends_at(ctx)
    if ends_at is None or untraceable(ctx) or old_key(ctx):
        return None
    return ends_at - ctx.contract.timeout


def old_key(ctx: StepContext) -> str | None:
    """Return the key of the old form, if a write that a restore lost may have gone under it."""
    possibly_sent = (
        doubt.possibly_sent for doubt in ctx.step.evidence.doubts if doubt.possibly_sent
    )
    return next((each.old_key for each in possibly_sent if each.old_key), None)


def doubts_one_request(ctx: StepContext) -> bool:
    """False once a late report has raised a doubt about a request that was since replaced."""
    writes = ctx.step.writes
    return all(
        (doubt.key, doubt.binding) == (ctx.key, writes.binding or "")
        and (doubt.account in writes.accounts or not doubt.binding)
        for doubt in ctx.step.evidence.doubts
    )


def untraceable(ctx: StepContext) -> Reason | None:
    """Return why a write in doubt may be where neither a lookup nor a repeat would meet it."""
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
    if not doubts_one_request(ctx):
        return Reason.OTHER_REQUEST
    if why := untraceable(ctx):
        return why
    if old_key(ctx):
        return Reason.EITHER_KEY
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
    """When a lookup may begin if its empty answer is to count."""
    return None if untraceable(ctx) else visible_from(ctx)


def visible_from(ctx: StepContext) -> float | None:
    """When the destination shows whatever the doubtful writes made."""
    lookup = ctx.contract.lookup
    if lookup is None or lookup.absent_after is None:
        return None
    return may_send_until(ctx) + lookup.absent_after


def retry_blocker(ctx: StepContext) -> Reason | None:
    if why := _send_blocker(ctx):
        return why
    if ctx.step.evidence.in_doubt and (why := repeat_blocker(ctx)):
        return why
    return write_permission.write_blocker(ctx)


def duplicate_risk_blocker(ctx: StepContext) -> Reason | None:
    if not ctx.step.evidence.in_doubt:
        return Reason.NO_DOUBT
    if why := _send_blocker(ctx):
        return why
    if not doubts_one_request(ctx):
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
