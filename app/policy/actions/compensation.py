"""The action that undoes an effect: withdraw."""

from app.policy.actions.spec import (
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
)
from app.policy.events import Entry
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Direction, Friction, Role, State
from app.policy.model.reasons import Reason
from app.policy.rules.transitions import new_compensation


def undo_direction(ctx: StepContext) -> Direction | None:
    """Return what `withdraw` starts. If the step declares only a release, it starts that early."""
    if ctx.planned.withdraw:
        return Direction.WITHDRAWAL
    return Direction.RELEASE if ctx.planned.release else None


def withdrawable(ctx: StepContext) -> list[str]:
    direction = undo_direction(ctx)
    taken = [
        compensation.target
        for compensation in ctx.run.compensations(ctx.step)
        if compensation.direction is direction
    ]
    return [found for found in ctx.step.evidence.references if direction and found not in taken]


def _can_withdraw(ctx: StepContext) -> Availability:
    direction = undo_direction(ctx)
    if direction is None:
        return False, Reason.NO_WITHDRAWAL
    if not ctx.step.evidence.references:
        return False, Reason.NO_REFERENCE
    if not withdrawable(ctx):
        return False, Reason.ALL_WITHDRAWN
    return True, Reason.WITHDRAWABLE if direction is Direction.WITHDRAWAL else Reason.RELEASABLE


def _form(ctx: StepContext) -> Form:
    references = withdrawable(ctx)
    prompt = Prompt(options={reference: reference for reference in references})
    return Form({"references": references}, {"reference": prompt})


def _flaws(ctx: StepContext, given: Values, held_elsewhere: bool) -> dict[str, Flaw]:
    return {} if given["reference"] in withdrawable(ctx) else {"reference": Flaw.NOT_WITHDRAWABLE}


def _events(ctx: StepContext, given: Values) -> list[Entry]:
    direction, undo = undo_direction(ctx), ctx.planned.withdraw or ctx.planned.release
    assert direction is not None
    assert undo is not None
    return [new_compensation(ctx.run, ctx.step, direction, undo, given["reference"])]


_REFERENCE = Field("reference", FieldKind.KNOWN_REFERENCE, required=True, limit=None)
WITHDRAW = ActionSpec(
    name=ActionName.WITHDRAW,
    role=Role.OPERATOR,
    initiator_only=False,
    friction=Friction.CONFIRM,
    body=Body("WithdrawCommand", (_REFERENCE, REASON)),
    bulk=BulkScope.NOT_ALLOWED,
    on_step=OnStep(
        availability=_can_withdraw,
        stricter_role=None,
        primary_in=(),
        expected_in=(State.DUPLICATED,),
        outcomes=lambda ctx: [State.COMPENSATION_INCOMPLETE, State.RESOLVED],
        may_add_effect=True,
        form=_form,
        flaws=_flaws,
        events=_events,
    ),
    on_run=None,
)
