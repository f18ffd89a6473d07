"""The states in which an action can leave a step."""

from app.policy import authority, moves
from app.policy.case import Case
from app.policy.claims import is_writing
from app.policy.vocabulary import ActionName, Kind, Mode, State


def outcomes(case: Case, name: ActionName) -> tuple[State, ...]:
    step, contract = case.step, case.contract
    in_doubt = step.evidence.in_doubt
    found = [State.ACCEPTED] if contract.queues else [State.RESOLVED]
    # With nothing left to send, evidence of absence ends the step.
    absent = State.RESOLVED if authority.halt(case) or step.evidence.references else State.RETRYABLE
    sent = [*found, State.REJECTED, State.RATE_LIMITED, State.RETRYABLE]
    sent += [State.UNKNOWN] * (contract.mode is Mode.WRITE)
    match name:
        case ActionName.CHECK if moves.query_kind(case) is Kind.POLL:
            states = [State.RESOLVED, State.REJECTED, step.claim]
        case ActionName.CHECK:
            can_clear = in_doubt and contract.lookup and contract.lookup.absent_after is not None
            states = [*found, *[absent] * bool(can_clear), State.DUPLICATED, step.claim]
        case ActionName.RETRY if in_doubt:
            states = [*found, *[State.REJECTED] * contract.marks_replays, State.UNKNOWN]
        case ActionName.RETRY:
            states = sent
        case ActionName.REVISE:
            states = [*sent, State.POLICY_BLOCKED]
        case ActionName.APPROVE | ActionName.WAIT:
            states = [*found, absent, State.UNKNOWN] if in_doubt else sent
        case ActionName.ATTACH_RECEIPT:
            states = [State.RESOLVED, *found, *[absent] * in_doubt]
            states += [State.REJECTED] * contract.queues
            states += [State.DUPLICATED] * bool(in_doubt and step.evidence.references)
        case ActionName.WITHDRAW:
            states = [State.COMPENSATION_INCOMPLETE, State.RESOLVED]
        case ActionName.RISK_DUPLICATE:
            states = [*found, State.DUPLICATED, State.UNKNOWN]
        case ActionName.STOP if in_doubt or step.evidence.references or step.parent:
            states = [step.claim]
        case ActionName.STOP if is_writing(step):
            states = [*found, State.RESOLVED, State.UNKNOWN]
        case _:
            states = [State.RESOLVED]
    return tuple(dict.fromkeys(states))
