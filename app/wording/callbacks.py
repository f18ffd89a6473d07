"""Describes a destination's callbacks, and the reversals that they report."""

from app.policy.events import CallbackReceived
from app.policy.model.context import StepContext
from app.policy.rules.dependencies import took_effect
from app.wording.phrases import sentence
from app.wording.placeholders import fill

HEADLINE = "Reversed by the destination"
KEY_RENEWED = "The step was given a new key, since the old one names an effect that was reversed."


def received(data: CallbackReceived) -> str:
    lead = f"The destination's signed callback {data.message} reported key {data.key} as"
    detail = f" {sentence(data.detail)}" if data.detail else ""
    reason = detail and f" Its reason:{detail}"
    if data.reversed:
        said = f"{lead} reversed: {data.reference} failed or was returned.{reason}"
    elif data.rejected:
        said = f"{lead} rejected.{reason}"
    else:
        said = f"{lead} done, with the reference {data.reference}.{detail}"
    if data.outdated:
        return f"{said} It changes nothing, since that effect was already reported as reversed."
    if data.rejected and not data.binds:
        unsure = "it conflicts with other evidence or may be for another attempt"
        return f"{said} It settles nothing: {unsure}."
    return said


def reversed_claim(ctx: StepContext) -> str:
    evidence = ctx.step.evidence
    said = "The destination reported that {the_effect} {gone} failed or was returned.{reason}"
    said += " The rest was withdrawn: {references}." if evidence.references else ""
    gone = evidence.reversals[-1].reference
    if any(each.target == gone and took_effect(each) for each in ctx.run.compensations(ctx.step)):
        said += " It had already been withdrawn or released, so it may have been undone twice."
    return fill(f"{said} Nothing is sent again unless a person asks.", ctx, gone=gone)
