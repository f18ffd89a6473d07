"""Actions with their sentences, and what their forms need."""

import math
from collections.abc import Iterable, Sequence

from app import values
from app.engine.journal import Journal
from app.engine.masked_desk import mask_in
from app.policy import access, authority, moves, order, receipts
from app.policy.access import Actor
from app.policy.actions import Action, looked_for, run_actions, step_actions, withdrawable
from app.policy.case import Case
from app.policy.facts import Event, ReceiptKind
from app.policy.gaps import receipt_kinds
from app.policy.marks import MASK, holds_the_mask
from app.policy.reasons import Why
from app.policy.vocabulary import ActionName, Friction
from app.values import Json
from app.wording import actions as words
from app.wording.reasons import REASONS
from app.wording.reviews import review
from app.wording.terms import say


def of_step(journal: Journal, case: Case, actor: Actor, events: Sequence[Event]) -> list[Json]:
    found = []
    for action in step_actions(case).values():
        label, button = words.labels(case, action.name)
        shown = {
            **_common(action, actor, journal),
            "label": label
            if action.available or action.name is not ActionName.WAIT
            else words.NO_WAIT,
            "button": button,
            "why": say(action.why, case),
            "looked_for": looked_for(case, action.name),
            "available_at": _available_at(case, action),
        }
        if action.available:
            shown |= {
                "will": words.will(case, action.name),
                "form": form(journal, case, action.name),
            }
        if action.available and action.friction is Friction.REVIEW:
            sections = review(case, action.name, journal.workflow, events)
            shown["review"] = [{"heading": head, "sentences": said} for head, said in sections]
        found.append(shown)
    return sorted(found, key=lambda action: not action["primary"])


def of_run(journal: Journal, actor: Actor) -> list[Json]:
    run, world = journal.run, journal.desk.world
    return [
        {
            **_common(action, actor, journal),
            "label": words.LABELS[name][0],
            "button": words.LABELS[name][1],
            "why": REASONS[action.why],
            "will": words.run_will(run, world, name) if action.available else [],
        }
        for name, action in run_actions(run, world).items()
        if actor.sees_evidence or access.may_take(actor, run, name)
    ]


def recovery_plan(journal: Journal) -> Json | None:
    """The effects of a run that has gone wrong, last first, each with its withdrawal."""
    run = journal.run
    if not order.needs_recovery(run):
        return None
    cases = [journal.case(step.name) for step in reversed(run.forward) if step.evidence.references]
    effects = [
        {
            "step": case.step.name,
            "revision": case.step.revision,
            "effect": case.contract.effect,
            "references": case.step.evidence.references,
            "withdrawable": withdrawable(case),
            "owed": bool(order.owed(case)),
            "links": [link.name for link in run.links(case.step)],
            "text": words.withdrawal_limits(case),
        }
        for case in cases
    ]
    is_owed = any(effect["owed"] for effect in effects)
    return {"label": words.RECOVERY_PLAN, "primary": is_owed, "effects": effects}


def form(journal: Journal, case: Case, name: ActionName) -> Json | None:
    if name is ActionName.WITHDRAW:
        return {"references": withdrawable(case)}
    if name is ActionName.REVISE:
        return revision_form(journal, case, case.planned.revisable)
    if name is not ActionName.ATTACH_RECEIPT:
        return None
    return {
        "input_digest": receipts.compared_input(case),
        "target": case.step.target,
        "queued": case.step.evidence.queued,
        "absent_from": math.ceil(receipts.absent_from(case)) or None,
        "findings": [
            {
                "finding": "absent" if kind is ReceiptKind.ABSENCE else "exists",
                "kind": kind,
                "required": receipts.FIELDS[kind],
            }
            for kind in receipt_kinds(case)
        ],
    }


def revision_form(journal: Journal, case: Case, names: Iterable[str]) -> Json:
    return {"fields": [_field(journal, case, name) for name in names]}


def _field(journal: Journal, case: Case, name: str) -> Json:
    """As text, since a browser would round a large number. A hidden value keeps its kind."""
    digest = case.step.input or ""
    given = real = journal.payload(digest)
    if mask := mask_in(journal):
        real = mask.exposure.payload(mask.original(digest) or "")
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


def _available_at(case: Case, action: Action) -> float | None:
    if action.why is Why.WAITING:
        return authority.wait_until(case)
    return moves.query_wait_until(case) if action.why is Why.QUERY_WAITING else None
