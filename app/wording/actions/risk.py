"""The sentences of risk_duplicate, accept_uncertainty and waive."""

from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName
from app.policy.rules.compensation import owed_decisions
from app.policy.rules.step_state import undecided_duplicates
from app.wording import undoing
from app.wording.actions.spec import (
    ABOUT_THE_DOUBT,
    PROCEED,
    ActionWording,
    Topic,
    if_external,
    reason_field,
)
from app.wording.placeholders import fill

_RISKING = (
    "Sends {the_effect} exactly once more under key {key}. If an earlier attempt "
    "took effect, this makes a second one."
)
RISK_DUPLICATE = ActionWording(
    label="Authorize duplicate-risk attempt",
    button="Authorize one more send",
    other_labels=None,
    past="authorized a duplicate-risk attempt",
    will_on_step=lambda ctx: [fill(_RISKING, ctx), *if_external(ctx)],
    will_on_run=None,
    fields={"reason": reason_field("Why is a duplicate worth risking?")},
    review=(
        *ABOUT_THE_DOUBT,
        Topic.POSSIBLE_DUPLICATE,
        Topic.WITHDRAWAL,
        Topic.LATER_STEPS_IF_SENT,
    ),
    bulk_headline=None,
)

_ACCEPTING = (
    "Ends the step without knowing whether {the_effect} exists. Your name and reason "
    "stay on the record, and later evidence can still be attached."
)
ACCEPT_UNCERTAINTY = ActionWording(
    label="Close with accepted uncertainty",
    button="Close without knowing",
    other_labels=None,
    past="closed it with accepted uncertainty",
    will_on_step=lambda ctx: [
        fill(_ACCEPTING, ctx),
        *undoing.after_ending(ctx, ActionName.ACCEPT_UNCERTAINTY),
    ],
    will_on_run=None,
    fields={"proceed": PROCEED, "reason": reason_field("Why close it without knowing?")},
    review=(*ABOUT_THE_DOUBT, Topic.LATER_STEPS_TO_DECIDE),
    bulk_headline=None,
)


def _waiving(ctx: StepContext) -> str:
    if undecided_duplicates(ctx):
        return "Lets all of {references} stay. The duplicate remains at the destination."
    if owed_decisions(ctx):
        return "Lets {the_effect} stay although the run did not complete. It is not withdrawn."
    if ctx.planned.signal:
        return "Stops waiting for {the_effect}. One that comes later is refused."
    if ctx.step.evidence.references:
        return (
            "Stops waiting for the result of {references}. The destination may still complete it."
        )
    if ctx.step.target:
        return "Gives up on this step. {target} stays as it is at the destination."
    return (
        "Ends the step without {effect}. Nothing more is sent for it, and it is not shown as done."
    )


WAIVE = ActionWording(
    label="Waive this requirement",
    button="Waive it",
    other_labels=None,
    past="waived a requirement",
    will_on_step=lambda ctx: [
        fill(_waiving(ctx), ctx),
        *undoing.after_ending(ctx, ActionName.WAIVE),
    ],
    will_on_run=None,
    fields={"proceed": PROCEED, "reason": reason_field("Why waive it?")},
    review=(Topic.KNOWN, Topic.EXISTING_DUPLICATE, Topic.LATER_STEPS_TO_DECIDE),
    bulk_headline=None,
)
