"""The states in which an action can leave a step."""

from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Ending, Kind, Mode, State
from app.policy.model.frozen import replace
from app.policy.model.step import Step
from app.policy.reducer.evidence import cleared
from app.policy.reducer.operator import with_accepted_doubt
from app.policy.rules import retry_safety
from app.policy.rules.compensation import unreleased_references
from app.policy.rules.next_attempt import query_kind
from app.policy.rules.step_state import is_writing, supported_state
from app.policy.rules.write_permission import rules_need_evaluating

_MAKE_NO_EFFECT = (ActionName.STOP, ActionName.WAIVE, ActionName.ACCEPT_UNCERTAINTY)


def outcomes(ctx: StepContext, name: ActionName) -> tuple[State, ...]:
    step, states = ctx.step, _own_outcomes(ctx, name)
    may_hold = unreleased_references(ctx) or name not in _MAKE_NO_EFFECT or is_writing(step)
    # Its release falls due at once if this was the last of the run's forward work.
    if ctx.planned.release and may_hold and {State.RESOLVED, State.DUPLICATED} & {*states}:
        states.append(State.COMPENSATION_INCOMPLETE)
    return tuple(dict.fromkeys(states))


def _own_outcomes(ctx: StepContext, name: ActionName) -> list[State]:
    step, contract = ctx.step, ctx.contract
    in_doubt = step.evidence.in_doubt
    found = [State.ACCEPTED] if contract.queues else [State.RESOLVED]
    if not step.evidence.references and (ctx.run.compensations(step) or step.decisions.excused):
        # What was decided about an effect that has since been refused or disputed counts again.
        found += [State.RESOLVED, State.COMPENSATION_INCOMPLETE]
    sent = [*found, State.REJECTED, State.RATE_LIMITED, State.RETRYABLE]
    sent += [State.UNKNOWN] * (contract.mode is Mode.WRITE)
    match name:
        case ActionName.CHECK if query_kind(ctx) is Kind.POLL:
            return [State.RESOLVED, *_if_refused(ctx), step.state]
        case ActionName.CHECK:
            return [*found, *_if_ruled_out(ctx), State.DUPLICATED, step.state]
        case ActionName.RETRY if in_doubt:
            return [*found, *[State.REJECTED] * contract.marks_replays, State.UNKNOWN]
        case ActionName.RETRY:
            return sent
        case ActionName.REVISE:
            return [*sent, State.POLICY_BLOCKED]
        case ActionName.APPROVE | ActionName.WAIT:
            return [*found, *_if_absent(ctx), State.UNKNOWN] if in_doubt else sent
        case ActionName.ATTACH_RECEIPT:
            return [State.RESOLVED, *found, *_if_vouched(ctx)]
        case ActionName.WITHDRAW:
            return [State.COMPENSATION_INCOMPLETE, State.RESOLVED]
        case ActionName.RISK_DUPLICATE:
            return [*found, State.DUPLICATED, State.UNKNOWN]
        case ActionName.ACCEPT_UNCERTAINTY:
            return [_state_of(ctx, with_accepted_doubt(step, proceed=False))]
        case ActionName.STOP if in_doubt or step.evidence.references or step.parent:
            return [step.state]
        case ActionName.STOP if is_writing(step):
            return [*found, State.RESOLVED, State.UNKNOWN]
    return [State.RESOLVED]


def _if_vouched(ctx: StepContext) -> list[State]:
    step, evidence = ctx.step, ctx.step.evidence
    states = _if_absent(ctx, vouched=True) if evidence.in_doubt else []
    states += _if_refused(ctx) if ctx.contract.queues else []
    states += [State.DUPLICATED] * bool(evidence.in_doubt and evidence.references)
    # One receipt answers one question.
    questions = len(evidence.doubts) - len(evidence.unmatched_references) + len(evidence.references)
    return states + [step.state] * (questions > 1)


def _if_ruled_out(ctx: StepContext) -> list[State]:
    """What a lookup can rule out: a doubt, and a receipt that claimed to answer it."""
    evidence = ctx.step.evidence
    if retry_safety.absent_from(ctx) is None or not evidence.doubts:
        return []
    states = _if_absent(ctx)
    if evidence.manual_references:
        rest = tuple(
            found for found in evidence.references if found not in evidence.manual_references
        )
        disputed = replace(ctx.step, evidence=replace(evidence, references=rest))
        states += _if_absent(replace(ctx, step=disputed))
        # A list that names refused work disputes the receipt, and yet clears no doubt.
        states += [State.UNKNOWN] * bool(evidence.refused)
    return states


def _if_refused(ctx: StepContext) -> list[State]:
    """With other references or doubts left, the step stands by those."""
    evidence = ctx.step.evidence
    others = [State.ACCEPTED] * (len(evidence.queued) > 1)
    return [State.REJECTED, *others, *[State.UNKNOWN] * evidence.in_doubt]


def _if_absent(ctx: StepContext, vouched: bool = False) -> list[State]:
    step = ctx.step
    writes = replace(step.writes, needs_manual_retry=vouched or step.writes.needs_manual_retry)
    step = replace(step, evidence=cleared(step.evidence, 0.0), writes=writes)
    # Rules that have yet to see the input may or may not block it.
    worlds = [ctx.global_state, *[replace(ctx.global_state, rules={})] * rules_need_evaluating(ctx)]
    return [_state_of(replace(ctx, global_state=global_state), step) for global_state in worlds]


def _state_of(ctx: StepContext, step: Step) -> State:
    supported = supported_state(
        replace(ctx, step=replace(step, in_flight=None, requested_action=None))
    )
    return State.RESOLVED if isinstance(supported, Ending) else supported
