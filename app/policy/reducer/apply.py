"""The reducer: derives the state of a run and its steps by applying their events in order."""

from collections.abc import Iterable
from typing import assert_never

from app.policy.events import (
    AbsenceConfirmed,
    ActionDropped,
    ActionTaken,
    Adopted,
    Approved,
    AttemptReported,
    AttemptStarted,
    CallbackReceived,
    CompensationCreated,
    DeadlinePassed,
    Event,
    FlowEvent,
    InputBuilt,
    InputCorrected,
    InputFailed,
    InputRechecked,
    InputRevised,
    ItemCreated,
    JobOverran,
    KeyRenewed,
    LeaseExpired,
    ManualReceipt,
    MayHaveSent,
    NoteAdded,
    ProposalExpired,
    ReceiptDisputed,
    ReceiptRetracted,
    ReplyReread,
    RequestChanged,
    RiskAccepted,
    RulesEvaluated,
    RunClosed,
    RunConfirmed,
    RunEvent,
    RunInputCorrected,
    RunPurged,
    RunQuarantined,
    RunReopened,
    RunStarted,
    SecretChanged,
    StateChanged,
    StepEvent,
    Stopped,
    StoppedOnRejection,
    TurnCame,
    UncertaintyAccepted,
    ValueRevealed,
    WaitRequested,
    Waived,
    WriteHeld,
)
from app.policy.model.enums import ActionName, RunState, State
from app.policy.model.frozen import replace
from app.policy.model.plan import Plan, planned_name
from app.policy.model.run import Correction, Run
from app.policy.model.step import Approvals, Step
from app.policy.privacy import retention
from app.policy.reducer import adoption, attempts, callbacks, flow, inputs, operator, restore
from app.policy.reducer.evidence import cleared, with_doubt

_SETS_THE_INPUT = (InputBuilt, InputCorrected, InputRevised)


def start(run_id: str, event: Event, plan: Plan) -> Run:
    data = event.data
    assert isinstance(data, RunStarted)
    return Run(
        run_id,
        data.workflow,
        data.version,
        data.input,
        event.source,
        data.test,
        event.happened_at,
        first_steps(plan),
        RunState.OPEN if data.confirm_by is None else RunState.PROPOSED,
        data.confirm_by,
        data.deadline,
        key_seed=data.key_seed,
        takes_turns=data.takes_turns,
        awaits_turn=data.takes_turns,
        batch=data.batch,
        traceparent=data.traceparent,
    )


def first_steps(plan: Plan) -> dict[str, Step]:
    return {
        name: Step(name, step.adapter, is_list=step.item is not None)
        for name, step in plan.steps.items()
    }


def replay(run_id: str, events: Iterable[Event], plan: Plan) -> Run:
    first, *rest = events
    run = start(run_id, first, plan)
    for event in rest:
        run = apply(run, event)
    return run


def apply(run: Run, event: Event) -> Run:
    name, data = event.step, event.data
    if name is None:
        return _to_run(run, event)
    if isinstance(data, CompensationCreated):
        step = Step(name, data.adapter, data.direction, data.parent, data.target)
    elif isinstance(data, ItemCreated):
        step = flow.new_item(name, run.steps[planned_name(name)], data)
    else:
        step = _to_step(run.steps[name], event)
        if step.replies:
            step = attempts.without_settled_replies(step)
        if step.writes.partial:
            step = attempts.with_partial_delivery(step)
        if run.corrections and isinstance(data, _SETS_THE_INPUT):
            step = replace(step, corrections=len(run.corrections))
    return replace(run, steps={**run.steps, name: step})


def _to_run(run: Run, event: Event) -> Run:
    changed = replace(run, changes=run.changes + 1)
    match data := event.data:
        case RunClosed():
            return replace(changed, state=RunState.CLOSED)
        case RunQuarantined():
            return run  # It is stored without loading the run, since loading may be what failed.
        case ValueRevealed():
            return run
        case RunPurged():
            return retention.purged(changed)
        case RunInputCorrected(digest, paths):
            correction = Correction(digest, paths, event.source, event.learned_at)
            return replace(changed, corrections=(*run.corrections, correction))
        case RunConfirmed(deadline):
            return replace(changed, state=RunState.OPEN, deadline=deadline)
        case ProposalExpired():
            return replace(changed, state=RunState.EXPIRED)
        case DeadlinePassed():
            return replace(changed, overdue=True)
        case Stopped():
            return replace(changed, stopped=True, stopped_by_person=run.rejected_step is not None)
        case StoppedOnRejection(step, rolls_back):
            return replace(changed, stopped=True, rejected_step=step, rolls_back=rolls_back)
        case TurnCame():
            return replace(changed, awaits_turn=False, turn_came_at=event.learned_at)
        case RunReopened():
            return replace(changed, state=RunState.OPEN, handled_by=None)
        case ActionTaken(action):
            is_handled = action is ActionName.MARK_HANDLED
            return replace(changed, handled_by=event.source) if is_handled else changed
        case RunStarted() | NoteAdded():
            return changed
    if isinstance(data, StepEvent | FlowEvent):
        return changed
    assert_never(data)


def _to_step(step: Step, event: Event) -> Step:
    match data := event.data:  # The cases are tried in order, so the common events come first.
        case AttemptStarted(attempt, lease_until):
            return attempts.with_attempt(step, attempt, lease_until)
        case AttemptReported():
            return attempts.with_report(step, data)
        case StateChanged(state, ending):
            if state is State.PENDING and not step.writes.count and step.input_version == 1:
                # Build the input again later, since it may name an effect that is being withdrawn.
                step = replace(step, input=None)
            return replace(step, state=state, ending=ending, revision=step.revision + 1)
        case InputBuilt(digest):
            built = replace(
                step, input=digest, unbuilt_with=None, error=None, detail=None, purged=False
            )
            if step.evidence.doubts or step.evidence.references:
                # This happens only after a restore. Earlier lookups may have lacked this input.
                return attempts.with_queries_reset(replace(built, revision=step.revision + 1))
            return replace(built, state=State.READY, revision=step.revision + 1)
        case InputFailed(code, detail, known):
            return replace(step, unbuilt_with=known, error=code, detail=detail)
        case LeaseExpired(attempt, lease_until):
            return attempts.with_expired_lease(step, attempt, lease_until)
        case AbsenceConfirmed(through):
            evidence = cleared(step.evidence, through)
            return replace(step, evidence=evidence, revision=step.revision + 1)
        case ReceiptDisputed(references):
            return attempts.with_disputed_receipts(step, references)
        case WaitRequested(until):
            until = max(until, step.writes.wait_until)
            return replace(step, writes=replace(step.writes, wait_until=until))
        case RulesEvaluated(version, matches):
            evaluated = (version, step.input or "")
            return _with_approvals(
                step, replace(step.approvals, evaluated=evaluated, matches=matches)
            )
        case SecretChanged(account):
            return _with_approvals(step, replace(step.approvals, other_account=account))
        case RequestChanged():
            writes = replace(step.writes, changed=True)
            step = replace(step, writes=writes, revision=step.revision + 1)
            return attempts.with_queries_reset(step)
        case Adopted():
            return adoption.with_adoption(step, data)
        case ReplyReread():
            return adoption.with_reread(step, data)
        case InputRechecked():
            return inputs.with_recheck(step, data)
        case InputCorrected():
            return inputs.with_corrected_input(step, data)
        case ActionDropped():
            return replace(step, requested_action=None)
        case JobOverran(attempt, until):
            evidence = with_doubt(step.evidence, attempt, until, reported=False)
            return replace(step, evidence=evidence)
        case CallbackReceived():
            return callbacks.with_callback(step, data)
        case KeyRenewed():
            return replace(inputs.with_new_key(step), revision=step.revision + 1)
        case MayHaveSent():
            return restore.with_possible_send(step, data)
        case ActionTaken():
            return operator.with_action(step, data, event)
        case InputRevised(digest):
            return replace(inputs.with_new_key(step), input=digest)
        case Approved():
            return operator.with_approval(step, data, event.learned_at)
        case ManualReceipt():
            return operator.with_receipt(step, data, event)
        case ReceiptRetracted():
            return operator.with_retraction(step, data)
        case WriteHeld():
            return operator.with_hold(step, data)
        case RiskAccepted():
            return operator.with_accepted_risk(step)
        case UncertaintyAccepted(_, proceed):
            return operator.with_accepted_doubt(step, proceed)
        case Waived():
            return operator.with_waiver(step, data)
        case Stopped():
            return replace(step, decisions=replace(step.decisions, stopped=True))
        case NoteAdded() | RunQuarantined() | CompensationCreated():
            return step  # `apply` creates a compensation itself.
    if isinstance(data, FlowEvent):
        return flow.with_flow_event(step, data, event.learned_at)
    if isinstance(data, RunEvent):
        return step
    assert_never(data)


def _with_approvals(step: Step, new: Approvals) -> Step:
    """Raise the revision if what needs approval has changed, so that nothing is approved unseen."""
    old = step.approvals
    moved = (new.matches, new.other_account) != (old.matches, old.other_account)
    return replace(step, approvals=new, revision=step.revision + moved)
