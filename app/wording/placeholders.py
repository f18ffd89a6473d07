"""Fills in the placeholders, such as `{key}`, of a sentence about a step."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from app.policy.actions import receipts
from app.policy.actions.compensation import withdrawable
from app.policy.actions.spec import Flaw
from app.policy.model.context import StepContext
from app.policy.model.enums import Ending, State
from app.policy.model.frozen import frozen
from app.policy.model.reasons import Reason
from app.policy.privacy.redaction import visible
from app.policy.rules import restore, retry_safety, write_permission
from app.policy.rules.corrections import open_fields
from app.policy.rules.dependencies import not_withdrawn, waiting_for
from app.policy.rules.next_attempt import query_wait_until
from app.policy.rules.step_state import Gap
from app.wording.phrases import capital, definite, moment, sentence, series
from app.wording.reasons import FLAWS, GAPS, REASONS

# The placeholders whose values come from the definitions, and so are shared by many steps.
_SHARED = frozenset({"effect", "the_effect", "The_effect", "adapter", "workflow", "rules"})
_only_shared = ContextVar("only_shared", default=False)


@contextmanager
def without_step_values() -> Iterator[None]:
    """Leave a step's own values, such as its key, unfilled, so that sentences can be compared."""
    token = _only_shared.set(True)
    try:
        yield
    finally:
        _only_shared.reset(token)


def say(reason: Reason | Gap | Flaw, ctx: StepContext, **more: str) -> str:
    if isinstance(reason, Reason):
        return fill(REASONS[reason], ctx, **more)
    return fill(GAPS[reason] if isinstance(reason, Gap) else FLAWS[reason], ctx, **more)


def fill(template: str, ctx: StepContext, **more: str) -> str:
    """Fill in a template. Users' text must only ever be a value, and never the template."""
    return visible(template.format_map(_Values(ctx, more)))


@frozen
class _Values:
    ctx: StepContext
    more: dict[str, str]

    def __getitem__(self, name: str) -> str:
        if _only_shared.get() and name not in _SHARED:
            return name
        if name in self.more:
            return self.more[name]
        if name in _TIMES:
            at = _TIMES[name](self.ctx)
            if at is None:
                return "an unknown time"
            return moment(math.floor(at) if name in _ROUNDED_DOWN else at, self.ctx.now)
        return _TEXTS[name](self.ctx)


def _unmet_need(ctx: StepContext) -> str:
    step = waiting_for(ctx)
    if step is None:
        return "Waiting for an earlier step."
    if step.evidence.references and not not_withdrawn(ctx.run, step):
        undone = "was withdrawn" if step.ending is Ending.COUNTERACTED else "is to be withdrawn"
        return (
            f"This step needs step {step.name}, which {undone}, so it cannot be sent. "
            "Stop the run, and start a new one if the work is still wanted."
        )
    if step.ending:
        return f"This step needs step {step.name}, which ended without a known effect to build on."
    return f"Waiting for step {step.name}, which has not ended."


def _no_input(ctx: StepContext) -> str:
    if ctx.step.unbuilt_with is None or ctx.step.state is State.PENDING or ctx.run.purged:
        return "The step's input has not been built."
    return (
        "The workflow cannot build this step's input, so a retry would not help. Correct the "
        "workflow and have an admin adopt it. If the request itself is wrong, stop the run."
    )


def _withdrawn(ctx: StepContext) -> str:
    standing = not_withdrawn(ctx.run, ctx.step)
    gone = [each for each in ctx.step.evidence.references if each not in standing]
    return f"{series(gone)} {'was' if len(gone) == 1 else 'were'} withdrawn"


def _undecided(ctx: StepContext) -> str:
    if ctx.step.flow.is_needed is False:
        return "this step's condition may have been true"
    if ctx.step.is_list:
        return "this step's list may have had other items, which may have been sent"
    if ctx.planned.signal:
        return "the signal may have arrived"
    return "a rejection may have rolled the run back, and withdrawn its earlier effects"


def _doubted_key(ctx: StepContext) -> str:
    keys, possibly_sent = (
        [doubt.key for doubt in ctx.step.evidence.doubts],
        restore.possibly_sent_of(ctx.step),
    )
    old = retry_safety.old_key(ctx)
    return (
        series(dict.fromkeys(keys))
        + (f" or {old}" if old else "")
        + (", or any other" if possibly_sent and possibly_sent.other_key else "")
    )


_ROUNDED_DOWN = (
    "deadline",
    "key_ends",
    "lost_since",
)  # These must never be shown too late.
_TIMES: dict[str, Callable[[StepContext], float | None]] = {
    "deadline": lambda ctx: ctx.run.deadline,
    "flow_until": lambda ctx: ctx.step.flow.waits_until,
    "key_ends": retry_safety.key_ends_at,
    "wait_until": write_permission.wait_until,
    "query_until": query_wait_until,
    "absent_from": receipts.absent_from,
    "first_sent": lambda ctx: ctx.step.writes.first_sent_at,
    "lost_since": lambda ctx: (
        possibly_sent.since if (possibly_sent := restore.possibly_sent_of(ctx.step)) else None
    ),
    "lost_until": lambda ctx: (
        possibly_sent.until if (possibly_sent := restore.possibly_sent_of(ctx.step)) else None
    ),
}
_TEXTS: dict[str, Callable[[StepContext], str]] = {
    "effect": lambda ctx: ctx.contract.effect,
    "the_effect": lambda ctx: definite(ctx.contract.effect),
    "The_effect": lambda ctx: capital(definite(ctx.contract.effect)),
    "key": lambda ctx: ctx.key,
    "doubted_key": _doubted_key,
    "step": lambda ctx: ctx.step.name,
    "adapter": lambda ctx: ctx.step.adapter,
    "workflow": lambda ctx: ctx.run.workflow,
    "initiator": lambda ctx: ctx.run.initiator,
    "target": lambda ctx: ctx.step.target or "",
    "detail": lambda ctx: (ctx.step.detail or "no reason given").rstrip("."),
    "reason": lambda ctx: f" Reason: {sentence(ctx.step.detail)}" if ctx.step.detail else "",
    "input_digest": receipts.compared_input,
    "references": lambda ctx: series(ctx.step.evidence.references),
    "standing": lambda ctx: series(not_withdrawn(ctx.run, ctx.step)),
    "withdrawn": _withdrawn,
    "receipts": lambda ctx: " or ".join(map(str, ctx.step.receipts)),
    "queued": lambda ctx: series(ctx.step.evidence.queued),
    "withdrawable": lambda ctx: series(withdrawable(ctx)),
    "revisable": lambda ctx: series(f"“{name}”" for name in open_fields(ctx)),
    "rejected_step": lambda ctx: ctx.run.rejected_step or "",
    "undecided": _undecided,
    "unmet_need": _unmet_need,
    "no_input": _no_input,
    "open_links": lambda ctx: series(
        compensation.name
        for compensation in ctx.run.compensations(ctx.step)
        if compensation.ending is None
    ),
    "rules": lambda ctx: series(each.rule for each in write_permission.unapproved_matches(ctx)),
    "denials": lambda ctx: series(each.rule for each in ctx.step.approvals.matches if each.deny),
    "faults": lambda ctx: series(
        f"{each.rule}: {each.fault}" for each in ctx.step.approvals.matches if each.fault
    ),
}
