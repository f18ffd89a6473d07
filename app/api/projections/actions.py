"""Actions with their sentences, and what their forms need."""

import math
from collections.abc import Iterable, Sequence

from app import values
from app.engine.core.journal import Journal
from app.engine.masking.reader import mask_in
from app.policy import access
from app.policy.access import Actor
from app.policy.actions import receipts
from app.policy.actions.availability import (
    Action,
    looked_for,
    run_actions,
    step_actions,
    withdrawable,
)
from app.policy.events import Event, ReceiptKind
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Friction
from app.policy.model.reasons import Reason
from app.policy.privacy.sensitive_paths import MASK, holds_the_mask
from app.policy.rules import write_permission
from app.policy.rules.compensation import needs_recovery, owed_decisions
from app.policy.rules.next_attempt import query_wait_until
from app.policy.rules.step_state import receipt_kinds
from app.values import Json
from app.wording import actions as words
from app.wording.placeholders import say
from app.wording.reasons import REASONS
from app.wording.reviews import review


def of_step(
    journal: Journal, ctx: StepContext, actor: Actor, events: Sequence[Event]
) -> list[Json]:
    found = []
    for action in step_actions(ctx).values():
        label, button = words.labels(ctx, action.name)
        shown = {
            **_common(action, actor, journal),
            "label": label
            if action.available or action.name is not ActionName.WAIT
            else words.NO_WAIT,
            "button": button,
            "why": say(action.why, ctx),
            "looked_for": looked_for(ctx, action.name),
            "available_at": _available_at(ctx, action),
        }
        if action.available:
            shown |= {
                "will": words.will(ctx, action.name),
                "form": form(journal, ctx, action.name),
            }
        if action.available and action.friction is Friction.REVIEW:
            sections = review(ctx, action.name, journal.workflow, events)
            shown["review"] = [{"heading": head, "sentences": said} for head, said in sections]
        found.append(shown)
    return sorted(found, key=lambda action: not action["primary"])


def of_run(journal: Journal, actor: Actor) -> list[Json]:
    run, global_state = journal.run, journal.uow.global_state
    return [
        {
            **_common(action, actor, journal),
            "label": words.LABELS[name][0],
            "button": words.LABELS[name][1],
            "why": REASONS[action.why],
            "will": words.run_will(run, global_state, name) if action.available else [],
        }
        for name, action in run_actions(run, global_state).items()
        if actor.sees_evidence or access.may_take(actor, run, name)
    ]


def recovery_plan(journal: Journal) -> Json | None:
    """The effects of a run that has gone wrong, last first, each with its withdrawal."""
    run = journal.run
    if not needs_recovery(run):
        return None
    contexts = [
        journal.context(step.name) for step in reversed(run.forward) if step.evidence.references
    ]
    effects = [
        {
            "step": ctx.step.name,
            "revision": ctx.step.revision,
            "effect": ctx.contract.effect,
            "references": ctx.step.evidence.references,
            "withdrawable": withdrawable(ctx),
            "owed": bool(owed_decisions(ctx)),
            "links": [compensation.name for compensation in run.compensations(ctx.step)],
            "text": words.withdrawal_limits(ctx),
        }
        for ctx in contexts
    ]
    is_owed = any(effect["owed"] for effect in effects)
    return {"label": words.RECOVERY_PLAN, "primary": is_owed, "effects": effects}


def form(journal: Journal, ctx: StepContext, name: ActionName) -> Json | None:
    if name is ActionName.WITHDRAW:
        return {"references": withdrawable(ctx)}
    if name is ActionName.REVISE:
        return revision_form(journal, ctx, ctx.planned.revisable)
    if name is not ActionName.ATTACH_RECEIPT:
        return None
    return {
        "input_digest": receipts.compared_input(ctx),
        "target": ctx.step.target,
        "queued": ctx.step.evidence.queued,
        "absent_from": math.ceil(receipts.absent_from(ctx)) or None,
        "findings": [
            {
                "finding": "absent" if kind is ReceiptKind.ABSENCE else "exists",
                "kind": kind,
                "required": receipts.FIELDS[kind],
            }
            for kind in receipt_kinds(ctx)
        ],
    }


def revision_form(journal: Journal, ctx: StepContext, names: Iterable[str]) -> Json:
    return {"fields": [_field(journal, ctx, name) for name in names]}


def _field(journal: Journal, ctx: StepContext, name: str) -> Json:
    """As text, since a browser would round a large number. A hidden value keeps its kind."""
    digest = ctx.step.input or ""
    given = real = journal.payload(digest)
    if mask := mask_in(journal):
        real = mask.taint.payload(mask.original(digest) or "")
    original = real.get(name, "") if isinstance(real, dict) else ""
    value = given.get(name, "") if isinstance(given, dict) else MASK if given != real else ""
    is_text = isinstance(original, str)
    return {
        "name": name,
        "is_text": is_text,
        "text": value if is_text or value == MASK else values.pretty(value),
        "sensitive": mask is not None and holds_the_mask(value),
    }


def _common(action: Action, actor: Actor, journal: Journal) -> Json:
    permitted = access.may_take(actor, journal.run, action.name)
    return {**vars(action), "reason": action.why, "permitted": permitted}


def _available_at(ctx: StepContext, action: Action) -> float | None:
    if action.why is Reason.WAITING:
        return write_permission.wait_until(ctx)
    return query_wait_until(ctx) if action.why is Reason.QUERY_WAITING else None
