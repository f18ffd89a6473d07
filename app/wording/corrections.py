"""Sentences about correcting a run's input."""

from collections.abc import Sequence
from typing import Any

from app import values
from app.policy.model.context import StepContext, context_of
from app.policy.model.plan import FieldPath
from app.policy.privacy.redaction import visible
from app.policy.rules import corrections
from app.wording.phrases import field_name, series
from app.wording.placeholders import fill
from app.wording.step_lists import by_item, shortened

NO_SUCH_PLACE = "The request's structure does not allow this field to be set."
_LONGEST_VALUE = 80
_SENT = "{The_effect} (step {step}) already went through with the old value, and is not changed."
_REUSED = (
    "{The_effect} (step {step}) was made from the old value, and is not made again. "
    "Steps not yet sent will still use it."
)
_UNSETTLED = (
    "{The_effect} (step {step}) may have gone through with the old value. "
    "It takes the new one only if it turns out not to have."
)


def needs_an_operator(fields: Sequence[str]) -> str:
    named = series(field_name([name]) for name in fields)
    return (
        f"Only an operator may change {named}: it is computed, or something was computed from it."
    )


def cannot_be_built(problem: str) -> str:
    return f"With this change the step's input cannot be built ({problem})."


def consequences(ctx: StepContext) -> list[str]:
    """Say what a correction does to the rest of the run."""
    if not ctx.planned.corrects:
        return []
    said = []
    if len(ctx.run.forward) > 1:
        named = series(field_name([name]) for name in ctx.planned.corrects)
        said.append(f"A change to {named} corrects the request. Steps not yet sent use it too.")
    reused = corrections.reused_steps(ctx, {*ctx.planned.corrects.values()})
    sent = []
    for step in corrections.sent_with_old_value(ctx):
        template = _REUSED if step in reused else _SENT if step.evidence.references else _UNSETTLED
        other = context_of(ctx.run, step.name, ctx.global_state)
        sent.append((other, fill(template, other)))
    return [*said, *shortened(by_item(sent))]


def of_change(by: str, path: FieldPath, before: Any, after: Any) -> str:
    old, new = (_shown(whole, path) for whole in (before, after))
    change = f" from {old} to {new}" if old and new else f" to {new}" if new else ""
    return visible(f"{by} changed {field_name(path)}{change}.")


def _shown(whole: Any, path: FieldPath) -> str | None:
    try:
        value = corrections.value_at(whole, path)
    except (LookupError, TypeError):
        return None
    text = value if isinstance(value, str) else values.text(value)
    return f"“{text if len(text) <= _LONGEST_VALUE else f'{text[:_LONGEST_VALUE]}…'}”"
