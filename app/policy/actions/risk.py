"""The actions by which an admin accepts a risk: risk_duplicate, accept_uncertainty and waive."""

from app.policy.actions.outcomes import if_found, state_of
from app.policy.actions.recovery import already_requested, still_waiting
from app.policy.actions.spec import (
    REASON,
    REQUIRED_REASON,
    ActionSpec,
    Availability,
    Body,
    BulkScope,
    Field,
    FieldKind,
    OnStep,
    Values,
    available_unless,
)
from app.policy.events import Entry, RiskAccepted, Stopped, UncertaintyAccepted, Waived
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Friction, Role, RunState, State
from app.policy.model.reasons import Reason
from app.policy.reducer.operator import with_accepted_doubt
from app.policy.rules import retry_safety
from app.policy.rules.compensation import owed_decisions
from app.policy.rules.next_attempt import automatic_attempt
from app.policy.rules.step_state import is_writing, undecided_duplicates, undecided_references

_PROCEED = Field("proceed", FieldKind.FLAG, required=True, limit=None)
_PROCEED_AND_REASON = Body("ProceedCommand", (_PROCEED, REASON))


def later_steps(ctx: StepContext) -> list[str]:
    """Return the dependent steps that the field `proceed` lets run or stops."""
    plan = ctx.global_state.plan(ctx.run.version)
    dependants = (ctx.run.steps[name] for name in plan.dependants(ctx.step.name))
    later = (each for step in dependants for each in ctx.run.items(step) or (step,))
    return [step.name for step in later if step.ending is None and not step.evidence.references]


def _stop_later_steps(ctx: StepContext, proceed: bool) -> list[Entry]:
    """Stop them permanently unless they may proceed, so that later evidence cannot start them."""
    return [] if proceed else [(name, Stopped()) for name in later_steps(ctx)]


def _can_risk_duplicate(ctx: StepContext) -> Availability:
    blocker = retry_safety.duplicate_risk_blocker(ctx)
    if blocker := blocker or still_waiting(ctx) or already_requested(ctx):
        return False, blocker
    has_path = ctx.step.in_flight or automatic_attempt(ctx) or not retry_safety.retry_blocker(ctx)
    return available_unless(Reason.SAFE_PATH_LEFT if has_path else None, Reason.NO_PATH_LEFT)


RISK_DUPLICATE = ActionSpec(
    name=ActionName.RISK_DUPLICATE,
    role=Role.ADMIN,
    initiator_only=False,
    friction=Friction.REVIEW,
    body=REQUIRED_REASON,
    bulk=BulkScope.NOT_ALLOWED,
    on_step=OnStep(
        availability=_can_risk_duplicate,
        stricter_role=None,
        primary_in=(),
        expected_in=(State.UNKNOWN,),
        outcomes=lambda ctx: [*if_found(ctx), State.DUPLICATED, State.UNKNOWN],
        may_add_effect=True,
        form=None,
        flaws=None,
        events=lambda ctx, given: [(ctx.step.name, RiskAccepted(given["reason"]))],
    ),
    on_run=None,
)


def _can_accept_uncertainty(ctx: StepContext) -> Availability:
    step = ctx.step
    if not step.evidence.unsettled:
        return False, Reason.ENDED if step.evidence.in_doubt else Reason.NO_DOUBT
    return available_unless(Reason.IN_FLIGHT if is_writing(step) else None, Reason.IN_DOUBT)


def _accept_uncertainty_events(ctx: StepContext, given: Values) -> list[Entry]:
    accepted = UncertaintyAccepted(given["reason"], given["proceed"])
    return [(ctx.step.name, accepted), *_stop_later_steps(ctx, given["proceed"])]


ACCEPT_UNCERTAINTY = ActionSpec(
    name=ActionName.ACCEPT_UNCERTAINTY,
    role=Role.ADMIN,
    initiator_only=False,
    friction=Friction.REVIEW,
    body=_PROCEED_AND_REASON,
    bulk=BulkScope.NOT_ALLOWED,
    on_step=OnStep(
        availability=_can_accept_uncertainty,
        stricter_role=None,
        primary_in=(),
        expected_in=(),
        outcomes=lambda ctx: [state_of(ctx, with_accepted_doubt(ctx.step, proceed=False))],
        may_add_effect=False,
        form=None,
        flaws=None,
        events=_accept_uncertainty_events,
    ),
    on_run=None,
)


def _can_waive(ctx: StepContext) -> Availability:
    step = ctx.step
    if step.evidence.unsettled:
        return False, Reason.IN_DOUBT
    if is_writing(step):
        return False, Reason.IN_FLIGHT
    if step.state is State.COMPENSATION_INCOMPLETE:
        return False, Reason.WAIVE_THE_LINK
    if undecided_duplicates(ctx):
        return True, Reason.DUPLICATE_STAYS
    if owed_decisions(ctx):
        return True, Reason.DECISION_OWED
    if step.ending or step.flow.item_count or ctx.run.state is RunState.PROPOSED:
        return False, Reason.NOTHING_UNMET
    return True, Reason.STEP_UNMET


def _waive_events(ctx: StepContext, given: Values) -> list[Entry]:
    staying = (
        undecided_references(ctx)
        if undecided_duplicates(ctx)
        else owed_decisions(ctx) or undecided_references(ctx)
    )
    waived = Waived(given["reason"], given["proceed"], tuple(staying))
    return [(ctx.step.name, waived), *_stop_later_steps(ctx, given["proceed"])]


WAIVE = ActionSpec(
    name=ActionName.WAIVE,
    role=Role.ADMIN,
    initiator_only=False,
    friction=Friction.REVIEW,
    body=_PROCEED_AND_REASON,
    bulk=BulkScope.NOT_ALLOWED,
    on_step=OnStep(
        availability=_can_waive,
        stricter_role=None,
        primary_in=(),
        expected_in=(),
        outcomes=lambda ctx: [State.RESOLVED],
        may_add_effect=False,
        form=None,
        flaws=None,
        events=_waive_events,
    ),
    on_run=None,
)
