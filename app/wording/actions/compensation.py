"""The sentences of withdraw."""

from app.policy.actions.compensation import undo_direction, withdrawable
from app.policy.actions.table import ON_STEP
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Direction, Ending
from app.policy.rules import dependencies
from app.wording.actions.spec import (
    REFERENCE_HELP,
    ActionWording,
    FieldWording,
    held_back,
    reason_field,
    withdrawal_limits,
)
from app.wording.placeholders import fill


def _earlier_withdrawals(ctx: StepContext) -> list[str]:
    """Say which duplicates are already dealt with, and warn if only one is left."""
    said = [
        f"{each.target} is already withdrawn."
        if each.ending is Ending.VERIFIED_SUCCESS
        else f"A withdrawal of {each.target} has already been requested."
        for each in ctx.run.compensations(ctx.step)
        if each.direction is Direction.WITHDRAWAL
    ]
    kept = dependencies.kept_references(ctx.run, ctx.step)
    if said and len(kept) == 1:
        said.append(f"{kept[0]} is the last one. If you withdraw it too, none may be left.")
    return said


def _withdrawing(ctx: StepContext) -> list[str]:
    starts = (
        "Starts a step of its own to undo {the_effect} ({withdrawable}). That is a new call, "
        "which can itself be refused or end in doubt."
    )
    entries = ON_STEP[ActionName.WITHDRAW].events(ctx, {"reference": withdrawable(ctx)[0]})
    said = [*_earlier_withdrawals(ctx), fill(starts, ctx), *held_back(ctx, entries)]
    said.append(withdrawal_limits(ctx))
    is_last_effect = len(dependencies.kept_references(ctx.run, ctx.step)) == 1
    if is_last_effect and not dependencies.forward_work_ended(ctx.run):
        said.append("Later steps that need it and have not been sent are then held back.")
    return said


WITHDRAW = ActionWording(
    label="Request withdrawal",
    button="Request withdrawal",
    other_labels=lambda ctx, _: (
        ("Request release now", "Request release")
        if undo_direction(ctx) is Direction.RELEASE
        else None
    ),
    past="requested a withdrawal or a release",
    will_on_step=_withdrawing,
    will_on_run=None,
    fields={
        "reference": FieldWording("Reference to undo", REFERENCE_HELP),
        "reason": reason_field("Reason"),
    },
    review=(),
    bulk_headline=None,
)
