"""The actions on a whole run: confirm, stop and mark_handled."""

from app.policy.actions.outcomes import if_found
from app.policy.actions.spec import (
    OPTIONAL_REASON,
    ActionSpec,
    Availability,
    BulkScope,
    OnRun,
    OnStep,
    Values,
    no_events,
)
from app.policy.events import Entry, RunConfirmed, Stopped
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.enums import ActionName, Friction, Role, RunState, State
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.rules import reversals, write_permission
from app.policy.rules.step_state import is_writing


def _can_confirm(run: Run, global_state: GlobalState) -> Availability:
    proposed = run.state is RunState.PROPOSED
    return proposed, Reason.PROPOSED if proposed else Reason.NOT_PROPOSED


def _confirm_events(run: Run, global_state: GlobalState, given: Values) -> list[Entry]:
    allowed = global_state.plan(run.version).deadline
    return [(None, RunConfirmed(None if allowed is None else global_state.now + allowed))]


CONFIRM = ActionSpec(
    name=ActionName.CONFIRM,
    role=Role.INITIATOR,
    initiator_only=True,  # Nobody else can confirm what the initiator intended.
    friction=Friction.CONFIRM,
    body=OPTIONAL_REASON,
    bulk=BulkScope.NOT_ALLOWED,
    on_step=None,
    on_run=OnRun(availability=_can_confirm, primary=True, events=_confirm_events),
)


def _can_stop(run: Run, global_state: GlobalState) -> Availability:
    remains = any(
        step.ending is None
        and not step.evidence.references
        and not write_permission.halt(context_of(run, step.name, global_state))
        for step in run.forward
    )
    return remains, Reason.WORK_REMAINS if remains else Reason.NOTHING_TO_STOP


def _stop_outcomes(ctx: StepContext) -> list[State]:
    step = ctx.step
    if step.evidence.in_doubt or step.evidence.references or step.parent:
        return [step.state]
    if step.flow.item_count:
        return [State.RESOLVED, State.PENDING]  # An item may be in flight or in doubt.
    if reversals.is_reversed(step):
        return [State.REJECTED]
    return [*if_found(ctx), State.RESOLVED, State.UNKNOWN] if is_writing(step) else [State.RESOLVED]


def _stop_events(*_: object) -> list[Entry]:
    return [(None, Stopped())]


STOP = ActionSpec(
    name=ActionName.STOP,
    role=Role.INITIATOR,
    initiator_only=False,
    friction=Friction.CONFIRM,
    body=OPTIONAL_REASON,
    bulk=BulkScope.EACH_RUN,
    # A stop that is submitted for a step also stops the whole run.
    on_step=OnStep(
        availability=lambda ctx: _can_stop(ctx.run, ctx.global_state),
        stricter_role=None,
        primary_in=(),
        expected_in=(),
        outcomes=_stop_outcomes,
        may_add_effect=False,
        form=None,
        flaws=None,
        events=_stop_events,
    ),
    on_run=OnRun(availability=_can_stop, primary=False, events=_stop_events),
)


def _can_mark_handled(run: Run, global_state: GlobalState) -> Availability:
    return (False, Reason.ALREADY_HANDLED) if run.handled_by else (True, Reason.UNHANDLED)


MARK_HANDLED = ActionSpec(
    name=ActionName.MARK_HANDLED,
    role=Role.OPERATOR,
    initiator_only=False,
    friction=Friction.NONE,
    body=OPTIONAL_REASON,
    bulk=BulkScope.NOT_ALLOWED,
    on_step=None,
    on_run=OnRun(availability=_can_mark_handled, primary=False, events=no_events),
)
