"""Builds the API's view of the offered actions, with their sentences and forms."""

from collections.abc import Iterable, Mapping, Sequence

from app import values
from app.api.projections.evidence import effects, receipt_labels, reference_warnings
from app.api.projections.input_entries import correction_form
from app.engine.commands.adopt import what_it_will_do
from app.engine.core.journal import Journal
from app.engine.masking.reader import mask_in
from app.policy.access import Actor
from app.policy.actions.availability import (
    Action,
    basis_of,
    may_take,
    run_actions,
    run_basis_of,
    step_actions,
)
from app.policy.actions.compensation import withdrawable
from app.policy.actions.spec import FieldKind, Prompt
from app.policy.actions.table import ON_STEP, SPECS
from app.policy.events import Event
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Friction
from app.policy.model.reasons import Reason
from app.policy.privacy.sensitive_paths import MASK, NONE, holds_the_mask
from app.policy.rules import write_permission
from app.policy.rules.compensation import needs_recovery, owed_decisions
from app.policy.rules.corrections import open_fields
from app.policy.rules.next_attempt import query_wait_until
from app.values import Json
from app.wording.actions import table as words
from app.wording.actions.spec import RECOVERY_PLAN, of_effect, withdrawal_limits
from app.wording.placeholders import say
from app.wording.reasons import REASONS
from app.wording.reviews import review
from app.wording.undoing import MAY_EXIST


def of_step(
    journal: Journal, ctx: StepContext, actor: Actor, events: Sequence[Event]
) -> list[Json]:
    found = []
    for action in step_actions(ctx).values():
        label, button = words.labels(ctx, action)
        shown = {
            **_common(action, actor, journal),
            "label": label,
            "button": button,
            "why": say(action.why, ctx),
            "looked_for": ctx.step.state in ON_STEP[action.name].expected_in,
            "available_at": _available_at(ctx, action),
        }
        if action.available:
            shown["will"] = what_it_will_do(journal, ctx, action.name)
            if action.name is ActionName.WITHDRAW and len(ctx.step.evidence.references) > 1:
                shown["will"] += [of_effect(**each) for each in effects(ctx, events)]
            shown["basis"] = basis_of(ctx, action.name)
            shown |= _form(journal, ctx, action.name, events)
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
            "label": words.WORDING[name].label,
            "button": words.WORDING[name].button,
            "why": REASONS[action.why],
            "will": words.run_will(run, global_state, name) if action.available else [],
            "basis": run_basis_of(run, name) if action.available else None,
            "inputs": _inputs(name, {}) if action.available else [],
        }
        for name, action in run_actions(run, global_state).items()
        if actor.sees_evidence or may_take(actor, run, name)
    ]


def recovery_plan(journal: Journal) -> Json | None:
    """List the effects that exist or may, last first, with how to withdraw each."""
    run = journal.run
    if not needs_recovery(run):
        return None
    contexts = [
        journal.context(step.name)
        for step in reversed(run.forward)
        if step.evidence.references or step.evidence.in_doubt
    ]
    listed = [
        {
            "step": ctx.step.name,
            "revision": ctx.step.revision,
            "effect": ctx.contract.effect,
            "references": ctx.step.evidence.references,
            "withdrawable": withdrawable(ctx),
            "owed": bool(owed_decisions(ctx)),
            "may_exist": ctx.step.evidence.in_doubt,
            "links": [compensation.name for compensation in run.compensations(ctx.step)],
            "text": withdrawal_limits(ctx) if ctx.step.evidence.references else MAY_EXIST,
        }
        for ctx in contexts
        if not ctx.planned.signal
    ]
    is_owed = any(effect["owed"] for effect in listed)
    return {"label": RECOVERY_PLAN, "primary": is_owed, "effects": listed}


def _form(journal: Journal, ctx: StepContext, name: ActionName, events: Sequence[Event]) -> Json:
    build = ON_STEP[name].form
    form = build(ctx) if build else None
    data = {**form.data} if form else {}
    if any(field.kind is FieldKind.INPUT_CHANGES for field in SPECS[name].fields):
        data |= revision_form(journal, ctx, open_fields(ctx))
    prompts = {**form.prompts} if form else {}
    for field in SPECS[name].fields:
        if field.kind is FieldKind.EVENT:
            prompts[field.name] = Prompt(required=True, options=receipt_labels(ctx, events))
        elif field.kind is FieldKind.NEW_REFERENCE:
            warnings = reference_warnings(ctx).items()
            data["warnings"] = [{"value": value, "text": text} for value, text in warnings]
    return {"form": data or None, "inputs": _inputs(name, prompts)}


def _inputs(name: ActionName, prompts: Mapping[str, Prompt]) -> list[Json]:
    """Describe each field that the action's form asks for."""
    inputs = []
    for field in SPECS[name].fields:
        wording, prompt = words.WORDING[name].fields[field.name], prompts.get(field.name, Prompt())
        if wording.label is None or not prompt.shown:
            continue
        options = prompt.options or {value: value for value in wording.options}
        inputs.append(
            {
                "name": field.name,
                "kind": field.kind,
                "label": wording.label,
                "hint": wording.hint,
                "required": field.required or prompt.required,
                "initial": next(iter(options)) if len(options) == 1 else prompt.initial,
                "options": [
                    {"value": value, "label": wording.options.get(key, key)}
                    for value, key in options.items()
                ],
                "finding": prompt.finding,
            }
        )
    return inputs


def revision_form(journal: Journal, ctx: StepContext, names: Iterable[str]) -> Json:
    fields = [_field(journal, ctx, name) for name in names]
    hidden = mask.taint.of_step(ctx.step.name) if (mask := mask_in(journal)) else NONE
    schema = journal.workflow.document.get("input")
    form = correction_form(schema, fields, ctx.planned.corrects, hidden)
    return {"fields": fields, "input_form": form}


def _field(journal: Journal, ctx: StepContext, name: str) -> Json:
    """Describe a revisable field. The value is text, because a browser would round a large number.

    For a masked value, `is_text` describes the real value.
    """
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
    permitted = may_take(actor, journal.run, action.name)
    return {**vars(action), "reason": action.why, "permitted": permitted}


def _available_at(ctx: StepContext, action: Action) -> float | None:
    if action.why is Reason.WAITING:
        return write_permission.wait_until(ctx)
    return query_wait_until(ctx) if action.why is Reason.QUERY_WAITING else None
