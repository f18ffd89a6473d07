"""Decides when a person is told of a step that keeps waiting for its destination.

Polls and rate limits use up no attempts, so such a step never becomes a dead letter.
"""

from app.policy.model.context import StepContext
from app.policy.model.reasons import Reason
from app.policy.rules.step_state import undecided_references
from app.policy.rules.write_permission import LONG_WAIT

# An old step that a person retries may meet a few rate limits, and that is no news.
_MANY_LIMITS = 10


def overdue_from(ctx: StepContext) -> tuple[float, Reason] | None:
    """Return the time from which the step's wait is too long, and what it waits for."""
    step, evidence = ctx.step, ctx.step.evidence
    if step.ending:
        return None
    if evidence.queued and not evidence.unsettled:
        if not any(found in evidence.queued for found in undecided_references(ctx)):
            return None
        since = step.writes.ended_at or ctx.run.started_at
        return since + ctx.contract.done_within, Reason.STILL_QUEUED
    is_open = evidence.unsettled or not evidence.references
    if is_open and max(step.writes.limited, step.queries.limited) >= _MANY_LIMITS:
        return (step.writes.first_sent_at or ctx.run.started_at) + LONG_WAIT, Reason.STILL_LIMITED
    return None


def overdue(ctx: StepContext) -> Reason | None:
    """Return what the step has waited too long for, or None."""
    found = overdue_from(ctx)
    return found[1] if found and ctx.now >= found[0] else None
