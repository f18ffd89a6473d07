"""What a person may do now. The console, the API and the command line all show this one answer."""

from collections.abc import Callable
from dataclasses import dataclass

from app.policy import authority, copies, moves, order
from app.policy.access import role_for
from app.policy.case import Case, World, case_of
from app.policy.claims import is_writing, surplus
from app.policy.corrections import initiators_fields, role_to_revise
from app.policy.gaps import receipt_kinds
from app.policy.outcomes import outcomes
from app.policy.reasons import Why
from app.policy.run import Run
from app.policy.vocabulary import (
    ActionName,
    Direction,
    Friction,
    Kind,
    Mode,
    Role,
    RunState,
    State,
)

Verdict = tuple[bool, Why]


@dataclass(frozen=True)
class Action:
    name: ActionName
    available: bool
    why: Why
    friction: Friction
    role: Role
    outcomes: tuple[State, ...] = ()
    primary: bool = False


def step_actions(case: Case) -> dict[ActionName, Action]:
    verdicts = {name: rule(case) for name, (rule, _) in _RULES.items()}
    verdicts = _unless_copied(verdicts, case.world)
    preferred = _PRIMARY.get(case.step.claim, ())
    primary = next((name for name in preferred if verdicts[name][0]), None)
    return {
        name: Action(
            name,
            available,
            why,
            _RULES[name][1],
            role_to_revise(case) if name is ActionName.REVISE else role_for(name),
            outcomes(case, name) if available else (),
            name is primary,
        )
        for name, (available, why) in verdicts.items()
    }


def run_actions(run: Run, world: World) -> dict[ActionName, Action]:
    proposed = run.state is RunState.PROPOSED
    verdicts = {
        ActionName.CONFIRM: (proposed, Why.PROPOSED if proposed else Why.NOT_PROPOSED),
        ActionName.STOP: _stop_run(run, world),
        ActionName.MARK_HANDLED: (
            (False, Why.ALREADY_HANDLED) if run.handled_by else (True, Why.UNHANDLED)
        ),
    }
    return {
        name: Action(
            name,
            available,
            why,
            Friction.NONE if name is ActionName.MARK_HANDLED else Friction.CONFIRM,
            role_for(name),
            primary=available and name is ActionName.CONFIRM,
        )
        for name, (available, why) in _unless_copied(verdicts, world).items()
    }


def _unless_copied(verdicts: dict[ActionName, Verdict], world: World) -> dict[ActionName, Verdict]:
    is_held = copies.keeps_runs_as_they_are(world)
    return dict.fromkeys(verdicts, (False, Why.STORE_COPIED)) if is_held else verdicts


def asks_for_a_correction(case: Case) -> bool:
    """Tell whether the step was refused in a way that its initiator can put right."""
    is_refused = case.step.claim is State.REJECTED and bool(initiators_fields(case))
    return is_refused and _revise(case)[0]


def looked_for(case: Case, name: ActionName) -> bool:
    """Whether a person would expect the action here, and so should be told why it is missing."""
    return name in _EXPECTED.get(case.step.claim, ())


def undo_direction(case: Case) -> Direction | None:
    """`withdraw` on a step that only declares a release asks for that release early."""
    if case.planned.withdraw:
        return Direction.WITHDRAWAL
    return Direction.RELEASE if case.planned.release else None


def withdrawable(case: Case) -> list[str]:
    direction = undo_direction(case)
    taken = [link.target for link in case.run.links(case.step) if link.direction is direction]
    return [found for found in case.step.evidence.references if direction and found not in taken]


def approvals_wanted(case: Case) -> list[Why]:
    step = case.step
    wanted: list[Why] = []
    is_unsent = step.input is not None and step.ending is None and not step.evidence.references
    may_write = is_unsent and not authority.halt(case)
    if may_write and (why := authority.rule_block(case)) in (
        Why.NEEDS_APPROVAL,
        Why.APPROVAL_STALE,
    ):
        wanted.append(why)
    if authority.waits_long(case) and (may_write or moves.next_move(case)):
        wanted.append(Why.LONG_WAIT)
    if step.evidence.in_doubt and step.clearance.other_account is not None:
        wanted.append(Why.SECRET_CHANGED)
    return wanted


def _unless(obstacle: Why | None, reason: Why) -> Verdict:
    return (False, obstacle) if obstacle else (True, reason)


def _asked(case: Case) -> Why | None:
    return Why.ALREADY_ASKED if case.step.errand else None


def _waiting(case: Case) -> Why | None:
    return Why.WAITING if case.now < authority.wait_until(case) else None


def _check(case: Case) -> Verdict:
    reason = Why.CAN_POLL if moves.query_kind(case) is Kind.POLL else Why.CAN_LOOK_UP
    limited = Why.QUERY_WAITING if case.now < moves.query_wait_until(case) else None
    return _unless(moves.against_query(case) or _asked(case) or limited, reason)


def _retry(case: Case) -> Verdict:
    step = case.step
    due = Why.ALREADY_DUE if step.claim is State.READY else None
    due = Why.JOB_MAY_SEND if moves.job_move(case) else due  # A retry could add nothing.
    obstacle = moves.against_retry(case) or _waiting(case) or _asked(case) or due
    if step.evidence.in_doubt:
        return _unless(obstacle, Why.KEY_LIVE)
    return _unless(obstacle, Why.NO_EFFECT if case.contract.mode is Mode.WRITE else Why.HARMLESS)


def _wait(case: Case) -> Verdict:
    is_open = _waiting(case) is not None and moves.against_retry(case) is None
    return is_open, Why.WAITING if is_open else Why.NO_WINDOW


def _revise(case: Case) -> Verdict:
    step = case.step
    obstacles = {
        Why.IN_DOUBT: step.evidence.in_doubt,
        Why.EFFECT_EXISTS: step.evidence.references,
        Why.ENDED: step.ending,
        Why.NOT_REVISABLE: not case.planned.revisable,
        Why.IN_FLIGHT: step.flight,
        Why.NO_INPUT: step.input is None,
        Why.PURGED: step.purged,
    }
    return _unless(next((why for why, holds in obstacles.items() if holds), None), Why.REVISABLE)


def _approve(case: Case) -> Verdict:
    if wanted := approvals_wanted(case):
        return True, wanted[0]
    blocked = authority.block(case) if case.step.claim is State.POLICY_BLOCKED else None
    return False, blocked or Why.NOTHING_TO_APPROVE


def _attach_receipt(case: Case) -> Verdict:
    if not receipt_kinds(case):
        return False, Why.NO_GAP
    flight = case.step.flight
    makes_another = flight is not None and flight.kind is Kind.WRITE and flight.repeats is None
    return _unless(Why.IN_FLIGHT if makes_another else None, Why.GAP_OPEN)


def _withdraw(case: Case) -> Verdict:
    direction = undo_direction(case)
    if direction is None:
        return False, Why.NO_WITHDRAWAL
    if not case.step.evidence.references:
        return False, Why.NO_REFERENCE
    if not withdrawable(case):
        return False, Why.ALL_WITHDRAWN
    return True, Why.WITHDRAWABLE if direction is Direction.WITHDRAWAL else Why.RELEASABLE


def _risk_duplicate(case: Case) -> Verdict:
    if obstacle := moves.against_risk(case) or _waiting(case) or _asked(case):
        return False, obstacle
    has_path = case.step.flight or moves.automatic_move(case) or not moves.against_retry(case)
    return _unless(Why.SAFE_PATH_LEFT if has_path else None, Why.NO_PATH_LEFT)


def _accept_uncertainty(case: Case) -> Verdict:
    step = case.step
    if not step.evidence.unsettled:
        return False, Why.ENDED if step.evidence.in_doubt else Why.NO_DOUBT
    return _unless(Why.IN_FLIGHT if is_writing(step) else None, Why.IN_DOUBT)


def _waive(case: Case) -> Verdict:
    step = case.step
    if step.evidence.unsettled:
        return False, Why.IN_DOUBT
    if is_writing(step):
        return False, Why.IN_FLIGHT
    if step.claim is State.COMPENSATION_INCOMPLETE:
        return False, Why.WAIVE_THE_LINK
    if surplus(case):
        return True, Why.DUPLICATE_STAYS
    if order.owed(case):
        return True, Why.DECISION_OWED
    if step.ending or case.run.state is RunState.PROPOSED:
        return False, Why.NOTHING_UNMET
    return True, Why.STEP_UNMET


def _stop(case: Case) -> Verdict:
    return _stop_run(case.run, case.world)


def _stop_run(run: Run, world: World) -> Verdict:
    remains = any(
        step.ending is None
        and not step.evidence.references
        and not authority.halt(case_of(run, step.name, world))
        for step in run.forward
    )
    return remains, Why.WORK_REMAINS if remains else Why.NOTHING_TO_STOP


_RULES: dict[ActionName, tuple[Callable[[Case], Verdict], Friction]] = {
    ActionName.CHECK: (_check, Friction.NONE),
    ActionName.RETRY: (_retry, Friction.CONFIRM),
    ActionName.WAIT: (_wait, Friction.NONE),
    ActionName.REVISE: (_revise, Friction.FORM),
    ActionName.APPROVE: (_approve, Friction.CONFIRM),
    ActionName.ATTACH_RECEIPT: (_attach_receipt, Friction.FORM),
    ActionName.WITHDRAW: (_withdraw, Friction.CONFIRM),
    ActionName.RISK_DUPLICATE: (_risk_duplicate, Friction.REVIEW),
    ActionName.ACCEPT_UNCERTAINTY: (_accept_uncertainty, Friction.REVIEW),
    ActionName.WAIVE: (_waive, Friction.REVIEW),
    ActionName.STOP: (_stop, Friction.CONFIRM),
}
_PRIMARY = {
    State.UNKNOWN: (ActionName.CHECK, ActionName.RETRY),
    State.RETRYABLE: (ActionName.RETRY,),
    State.REJECTED: (ActionName.REVISE,),
    State.POLICY_BLOCKED: (ActionName.APPROVE,),
}
_EXPECTED = {
    State.UNKNOWN: (ActionName.CHECK, ActionName.RETRY, ActionName.RISK_DUPLICATE),
    State.RETRYABLE: (ActionName.RETRY,),
    State.RATE_LIMITED: (ActionName.RETRY,),
    State.REJECTED: (ActionName.REVISE, ActionName.RETRY),
    State.POLICY_BLOCKED: (ActionName.APPROVE, ActionName.RETRY),
    State.ACCEPTED: (ActionName.CHECK,),
    State.DUPLICATED: (ActionName.WITHDRAW,),
}
