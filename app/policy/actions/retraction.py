"""The action retract, by which an admin takes back a wrong manual receipt."""

from collections.abc import Sequence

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
    Values,
    available_unless,
)
from app.policy.events import Entry, Event, WriteHeld
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.enums import ActionName, Ending, Friction, Mode, Role, State
from app.policy.model.frozen import replace
from app.policy.model.plan import planned_name
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.reducer.operator import with_retraction
from app.policy.reducer.retraction import retraction_of
from app.policy.rules.dependencies import waiting_for
from app.policy.rules.references import reference_for_other_steps, result_for
from app.policy.rules.step_state import supported_state


def state_without(ctx: StepContext, history: Sequence[Event], receipt: int) -> State | Ending:
    """Return the state that the step would have if this receipt were retracted."""
    retracted = retraction_of(ctx.run, ctx.step, history, receipt, "")
    return supported_state(replace(ctx, step=with_retraction(ctx.step, retracted)))


def holds_after(before: Run, after: Run, name: str, global_state: GlobalState) -> list[Entry]:
    """Hold the other writes that a retraction set free, or that were built from the receipt.

    Call it once the run has been advanced, and before the transaction ends.
    """
    held: list[Entry] = []
    for step in after.steps.values():
        if step.name == name or step.ending or step.evidence.references:
            continue
        if step.name not in before.steps:  # A release has just fallen due.
            held.append((step.name, WriteHeld()))
            continue
        old, new = (context_of(run, step.name, global_state) for run in (before, after))
        # A step that has gone back to waiting builds its input afresh, unless it was attempted.
        keeps_input = step.parent or (step.input and step.input == old.step.input)
        if keeps_input and _taken_from(name, old) != _taken_from(name, new):
            held.append((step.name, WriteHeld(stale_input=True)))
        elif waiting_for(old) and not waiting_for(new):
            held.append((step.name, WriteHeld()))
    return held


def _taken_from(name: str, ctx: StepContext) -> tuple[str | None, str | None]:
    """Return the reference and the result of the named step that this step's input would use."""
    source, reference = ctx.run.steps[name], None
    if ctx.step.parent == name and ctx.step.target in source.evidence.references:
        reference = ctx.step.target
    elif planned_name(name) in ctx.planned.draws_on:
        reference = reference_for_other_steps(ctx.run, source)
    return reference, result_for(source, reference)


def sent_since(ctx: StepContext) -> list[Step]:
    """Return the later steps, withdrawals and releases that have, or may have, taken effect."""
    run, step = ctx.run, ctx.step
    later = (
        other
        for other in run.forward
        if planned_name(step.name)
        in context_of(run, other.name, ctx.global_state).planned.ancestors
    )
    return [
        other
        for other in (*later, *run.compensations(step))
        if other.evidence.references or other.evidence.in_doubt or other.in_flight
    ]


def _can_retract(ctx: StepContext) -> Availability:
    if not ctx.step.receipts:
        return False, Reason.NO_RECEIPT
    # An attempt in flight was chosen in the light of the receipt, and cannot be called back.
    return available_unless(Reason.IN_FLIGHT if ctx.step.in_flight else None, Reason.HAS_RECEIPT)


def _outcomes(ctx: StepContext) -> list[State]:
    is_write = ctx.contract.mode is Mode.WRITE
    return [
        *[State.UNKNOWN, State.DUPLICATED] * is_write,
        *[State.ACCEPTED] * ctx.contract.queues,
        *[State.COMPENSATION_INCOMPLETE] * bool(ctx.run.compensations(ctx.step)),
        *[State.PENDING] * bool(ctx.planned.ancestors),
        *(State.RETRYABLE, State.REJECTED, State.POLICY_BLOCKED, State.RESOLVED),
    ]


def _flaws(ctx: StepContext, given: Values, held_elsewhere: bool) -> dict[str, Flaw]:
    receipts = ctx.step.receipts
    is_named = given["receipt"] in receipts if "receipt" in given else len(receipts) == 1
    return {} if is_named else {"receipt": Flaw.WHICH_RECEIPT}


def _events(ctx: StepContext, given: Values) -> list[Entry]:
    receipt = given.get("receipt", ctx.step.receipts[0])
    retracted = retraction_of(ctx.run, ctx.step, given["history"], receipt, given["reason"])
    return [(ctx.step.name, retracted)]


_RECEIPT = Field("receipt", FieldKind.EVENT, required=False, limit=None)
RETRACT = ActionSpec(
    name=ActionName.RETRACT,
    role=Role.ADMIN,
    initiator_only=False,
    friction=Friction.FORM,
    body=Body("RetractCommand", (_RECEIPT, REASON)),
    bulk=BulkScope.NOT_ALLOWED,
    on_step=OnStep(
        availability=_can_retract,
        stricter_role=None,
        primary_in=(),
        expected_in=(),
        outcomes=_outcomes,
        may_add_effect=True,
        form=lambda ctx: Form({"receipts": ctx.step.receipts}, {}),
        flaws=_flaws,
        events=_events,
    ),
    on_run=None,
)
