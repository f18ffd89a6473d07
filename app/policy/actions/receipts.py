"""The action attach_receipt, and the checks that a person's evidence must pass."""

import math
import re
from dataclasses import dataclass

from app.policy.actions.outcomes import if_absent, if_found, if_refused
from app.policy.actions.spec import (
    MAX_DIGEST,
    MAX_TEXT,
    REASON,
    ActionSpec,
    Availability,
    Body,
    BulkScope,
    Field,
    FieldKind,
    Flaw,
    Form,
    OnStep,
    Prompt,
    Values,
    available_unless,
)
from app.policy.events import Entry, ManualReceipt, ReceiptKind
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Friction, Kind, Mode, Role, State
from app.policy.model.reasons import Reason
from app.policy.rules import retry_safety
from app.policy.rules.step_state import is_writing, receipt_kinds

CLOCK_TOLERANCE = 5.0
_ROUNDING = 60.0  # People write times to the minute.
_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{64})")
# The fields that each kind of receipt needs, beyond those that all need.
FIELDS = {
    ReceiptKind.EFFECT: ("reference",),
    ReceiptKind.ABSENCE: (),
    ReceiptKind.ARTIFACT: ("content_digest",),
    ReceiptKind.WITHDRAWAL: ("reference", "target", "resulting_state"),
    ReceiptKind.BUSINESS_RESULT: ("reference", "business_result"),
}


@dataclass(frozen=True)
class ReceiptForm:
    """A receipt as a person submits it."""

    finding: str
    input_digest: str
    source: str
    observed_at: float
    reason: str
    reference: str | None = None
    limitation: str | None = None
    content_digest: str | None = None
    target: str | None = None
    resulting_state: str | None = None
    business_result: str | None = None
    result: object = None


def absent_from(ctx: StepContext) -> float:
    """Return the earliest time at which a person's observation can show absence."""
    return retry_safety.visible_from(ctx) or retry_safety.may_send_until(ctx)


def compared_input(ctx: StepContext) -> str:
    """Return the digest of the input that a receipt must name.

    It is the run's input if a restore or retention has left the step without one.
    """
    return ctx.step.input or ctx.run.current_input


def shared_references(ctx: StepContext) -> dict[str, str]:
    """Return the references of the run's other effects, each with the name of its step.

    A receipt that names one was probably copied from the wrong line. It is questioned and not
    refused, because two destinations, or two calls to one, may well use the same name.
    """
    own = (ctx.step.name, ctx.step.parent)  # A withdrawal is often named after its target.
    return {
        reference: other.name
        for other in ctx.run.steps.values()
        if ctx.contract.mode is Mode.WRITE and (other.parent or other.name) not in own
        for reference in other.evidence.references
    }


def _precedes_the_write(ctx: StepContext, observed_at: float) -> bool:
    """Tell whether an observation is too old to be of anything that the step sent."""
    evidence, first_sent_at = ctx.step.evidence, ctx.step.writes.first_sent_at
    # The time is known only for the current key. With no write, the work was done by hand.
    is_timed = all(doubt.key == ctx.key and not doubt.possibly_sent for doubt in evidence.doubts)
    if first_sent_at is None or not (is_timed and (evidence.doubts or evidence.queued)):
        return False
    return observed_at < first_sent_at - _ROUNDING - CLOCK_TOLERANCE


def _can_attach(ctx: StepContext) -> Availability:
    if not receipt_kinds(ctx):
        return False, Reason.NO_GAP
    in_flight = ctx.step.in_flight
    makes_another = (
        in_flight is not None and in_flight.kind is Kind.WRITE and in_flight.repeats is None
    )
    return available_unless(Reason.IN_FLIGHT if makes_another else None, Reason.GAP_OPEN)


def _outcomes(ctx: StepContext) -> list[State]:
    evidence = ctx.step.evidence
    states = [State.RESOLVED, *if_found(ctx)]
    states += if_absent(ctx, by_receipt=True) if evidence.in_doubt else []
    states += if_refused(ctx) if ctx.contract.queues else []
    states += [State.DUPLICATED] * bool(evidence.in_doubt and evidence.references)
    # A receipt settles one doubt or reference, so the state may not change if there are more.
    questions = len(evidence.doubts) - len(evidence.unmatched_references) + len(evidence.references)
    return states + [ctx.step.state] * (questions > 1)


def _form(ctx: StepContext) -> Form:
    step, queued = ctx.step, ctx.step.evidence.queued
    kinds = {
        "absent" if kind is ReceiptKind.ABSENCE else "exists": kind for kind in receipt_kinds(ctx)
    }
    initial = {"reference": queued[0] if len(queued) == 1 else "", "target": step.target or ""}
    prompts = {name: Prompt(shown=False) for names in FIELDS.values() for name in names}
    for finding, kind in kinds.items():
        for name in FIELDS[kind]:
            prompts[name] = Prompt(required=True, initial=initial.get(name, ""), finding=finding)
    prompts["finding"] = Prompt(options=kinds)
    prompts["input_digest"] = Prompt(initial=compared_input(ctx))
    prompts["result"] = Prompt(finding="exists")
    data = {
        "input_digest": compared_input(ctx),
        "target": step.target,
        "queued": queued,
        "absent_from": math.ceil(absent_from(ctx)) or None,
        "findings": [
            {"finding": finding, "kind": kind, "required": FIELDS[kind]}
            for finding, kind in kinds.items()
        ],
    }
    return Form(data, prompts)


def _flaws(ctx: StepContext, given: Values, held_elsewhere: bool) -> dict[str, Flaw]:
    form = ReceiptForm(**given)
    if form.finding == "absent":
        found = _absence_flaws(ctx, form)
    else:
        found = _presence_flaws(ctx, form, held_elsewhere)
    if _digest(form.input_digest) != compared_input(ctx):
        found["input_digest"] = Flaw.OTHER_INPUT
    if form.observed_at > ctx.now + CLOCK_TOLERANCE:
        found["observed_at"] = Flaw.IN_FUTURE
    return found


def _events(ctx: StepContext, given: Values) -> list[Entry]:
    form = ReceiptForm(**given)
    kind = ReceiptKind.ABSENCE if form.finding == "absent" else receipt_kinds(ctx)[0]
    queues = ctx.contract.queues and kind is not ReceiptKind.ABSENCE
    receipt = ManualReceipt(
        kind,
        _digest(form.content_digest or "") if kind is ReceiptKind.ARTIFACT else form.reference,
        compared_input(ctx),
        form.source,
        min(form.observed_at, ctx.now),
        form.reason,
        form.limitation,
        ctx.step.adapter,
        ctx.contract.version,
        queued=queues and form.business_result is None,
        refused=queues and form.business_result == "rejected",
        resulting_state=form.resulting_state,
        result=given.get("result"),
    )
    return [(ctx.step.name, receipt)]


def _absence_flaws(ctx: StepContext, form: ReceiptForm) -> dict[str, Flaw]:
    found = {"reference": Flaw.ABSENT_WITH_REFERENCE} if form.reference else {}
    if ReceiptKind.ABSENCE not in receipt_kinds(ctx):
        found["finding"] = Flaw.NOT_IN_DOUBT
    elif is_writing(ctx.step):
        found["observed_at"] = Flaw.STILL_SENDING
    elif min(form.observed_at, ctx.now) < absent_from(ctx):
        found["observed_at"] = Flaw.TOO_EARLY
    return found


def _presence_flaws(ctx: StepContext, form: ReceiptForm, held_elsewhere: bool) -> dict[str, Flaw]:
    kind, evidence = receipt_kinds(ctx)[0], ctx.step.evidence
    found = {name: Flaw.REQUIRED for name in FIELDS[kind] if not getattr(form, name)}
    if kind is ReceiptKind.ARTIFACT and form.content_digest and not _digest(form.content_digest):
        found["content_digest"] = Flaw.NOT_A_DIGEST
    if kind is ReceiptKind.WITHDRAWAL and form.target and form.target != ctx.step.target:
        found["target"] = Flaw.OTHER_TARGET
    if _precedes_the_write(ctx, form.observed_at):
        found["observed_at"] = Flaw.BEFORE_THE_WRITE
    if not form.reference:
        return found
    if kind is ReceiptKind.BUSINESS_RESULT:
        if form.reference not in evidence.queued:
            found["reference"] = Flaw.NOT_QUEUED
    elif form.reference in (*evidence.references, *evidence.refused):
        found["reference"] = Flaw.ALREADY_KNOWN
    elif held_elsewhere:
        found["reference"] = Flaw.HELD_ELSEWHERE
    return found


def _digest(text: str) -> str | None:
    found = _DIGEST.fullmatch(text.lower())
    return f"sha256:{found[1]}" if found else None


_BODY = Body(
    "ReceiptCommand",
    (
        Field("finding", FieldKind.CHOICE, required=True, limit=("exists", "absent")),
        Field("reference", FieldKind.NEW_REFERENCE, required=False, limit=None),
        Field("content_digest", FieldKind.DIGEST, required=False, limit=MAX_DIGEST),
        Field("target", FieldKind.KNOWN_REFERENCE, required=False, limit=None),
        Field("resulting_state", FieldKind.LINE, required=False, limit=200),
        Field("business_result", FieldKind.CHOICE, required=False, limit=("done", "rejected")),
        Field("source", FieldKind.LINE, required=True, limit=MAX_TEXT),
        Field("observed_at", FieldKind.TIME, required=True, limit=None),
        REASON,
        Field("limitation", FieldKind.PARAGRAPH, required=False, limit=MAX_TEXT),
        Field("input_digest", FieldKind.INPUT_DIGEST, required=True, limit=MAX_DIGEST),
        Field("result", FieldKind.JSON, required=False, limit=None),
    ),
)
ATTACH_RECEIPT = ActionSpec(
    name=ActionName.ATTACH_RECEIPT,
    role=Role.OPERATOR,
    initiator_only=False,
    friction=Friction.FORM,
    body=_BODY,
    bulk=BulkScope.NOT_ALLOWED,
    on_step=OnStep(
        availability=_can_attach,
        stricter_role=None,
        primary_in=(),
        expected_in=(),
        outcomes=_outcomes,
        may_add_effect=True,
        form=_form,
        flaws=_flaws,
        events=_events,
    ),
    on_run=None,
)
