"""What a person may do now. The console, the API and the command line all show this one answer."""

from collections.abc import Callable
from dataclasses import dataclass

from app.policy.access import role_for
from app.policy.actions.outcomes import outcomes
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.enums import (
    ActionName,
    Direction,
    Friction,
    Kind,
    Mode,
    Role,
    RunState,
    State,
)
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.rules import copies, retry_safety, write_permission
from app.policy.rules.compensation import owed_decisions
from app.policy.rules.corrections import initiators_fields, role_to_revise
from app.policy.rules.next_attempt import (
    automatic_attempt,
    job_attempt,
    next_attempt,
    query_blocker,
    query_kind,
    query_wait_until,
)
from app.policy.rules.step_state import is_writing, receipt_kinds, undecided_duplicates

Availability = tuple[bool, Reason]


@dataclass(frozen=True)
class Action:
    name: ActionName
    available: bool
    why: Reason
    friction: Friction
    role: Role
    outcomes: tuple[State, ...] = ()
    primary: bool = False


def step_actions(ctx: StepContext) -> dict[ActionName, Action]:
    verdicts = {name: rule(ctx) for name, (rule, _) in _RULES.items()}
    verdicts = _unless_copied(verdicts, ctx.global_state)
    preferred = _PRIMARY.get(ctx.step.state, ())
    primary = next((name for name in preferred if verdicts[name][0]), None)
    return {
        name: Action(
            name,
            available,
            why,
            _RULES[name][1],
            role_to_revise(ctx) if name is ActionName.REVISE else role_for(name),
            outcomes(ctx, name) if available else (),
            name is primary,
        )
        for name, (available, why) in verdicts.items()
    }


def run_actions(run: Run, global_state: GlobalState) -> dict[ActionName, Action]:
    proposed = run.state is RunState.PROPOSED
    verdicts = {
        ActionName.CONFIRM: (proposed, Reason.PROPOSED if proposed else Reason.NOT_PROPOSED),
        ActionName.STOP: _stop_run(run, global_state),
        ActionName.MARK_HANDLED: (
            (False, Reason.ALREADY_HANDLED) if run.handled_by else (True, Reason.UNHANDLED)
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
        for name, (available, why) in _unless_copied(verdicts, global_state).items()
    }


def _unless_copied(
    verdicts: dict[ActionName, Availability], global_state: GlobalState
) -> dict[ActionName, Availability]:
    is_held = copies.keeps_runs_as_they_are(global_state)
    return dict.fromkeys(verdicts, (False, Reason.STORE_COPIED)) if is_held else verdicts


def asks_for_a_correction(ctx: StepContext) -> bool:
    """Tell whether the step was refused in a way that its initiator can put right."""
    is_refused = ctx.step.state is State.REJECTED and bool(initiators_fields(ctx))
    return is_refused and _revise(ctx)[0]


def looked_for(ctx: StepContext, name: ActionName) -> bool:
    """Whether a person would expect the action here, and so should be told why it is missing."""
    return name in _EXPECTED.get(ctx.step.state, ())


def undo_direction(ctx: StepContext) -> Direction | None:
    """`withdraw` on a step that only declares a release asks for that release early."""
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


def approvals_wanted(ctx: StepContext) -> list[Reason]:
    step = ctx.step
    wanted: list[Reason] = []
    is_unsent = step.input is not None and step.ending is None and not step.evidence.references
    may_write = is_unsent and not write_permission.halt(ctx)
    if may_write and (why := write_permission.rule_block(ctx)) in (
        Reason.NEEDS_APPROVAL,
        Reason.APPROVAL_STALE,
    ):
        wanted.append(why)
    if write_permission.waits_long(ctx) and (may_write or next_attempt(ctx)):
        wanted.append(Reason.LONG_WAIT)
    if step.evidence.in_doubt and step.approvals.other_account is not None:
        wanted.append(Reason.SECRET_CHANGED)
    return wanted


def _unless(obstacle: Reason | None, reason: Reason) -> Availability:
    return (False, obstacle) if obstacle else (True, reason)


def _asked(ctx: StepContext) -> Reason | None:
    return Reason.ALREADY_ASKED if ctx.step.requested_action else None


def _waiting(ctx: StepContext) -> Reason | None:
    return Reason.WAITING if ctx.now < write_permission.wait_until(ctx) else None


def _check(ctx: StepContext) -> Availability:
    reason = Reason.CAN_POLL if query_kind(ctx) is Kind.POLL else Reason.CAN_LOOK_UP
    limited = Reason.QUERY_WAITING if ctx.now < query_wait_until(ctx) else None
    return _unless(query_blocker(ctx) or _asked(ctx) or limited, reason)


def _retry(ctx: StepContext) -> Availability:
    step = ctx.step
    due = Reason.ALREADY_DUE if step.state is State.READY else None
    due = Reason.JOB_MAY_SEND if job_attempt(ctx) else due  # A retry could add nothing.
    obstacle = retry_safety.retry_blocker(ctx) or _waiting(ctx) or _asked(ctx) or due
    if step.evidence.in_doubt:
        return _unless(obstacle, Reason.KEY_LIVE)
    return _unless(
        obstacle, Reason.NO_EFFECT if ctx.contract.mode is Mode.WRITE else Reason.HARMLESS
    )


def _wait(ctx: StepContext) -> Availability:
    is_open = _waiting(ctx) is not None and retry_safety.retry_blocker(ctx) is None
    return is_open, Reason.WAITING if is_open else Reason.NO_WINDOW


def _revise(ctx: StepContext) -> Availability:
    step = ctx.step
    obstacles = {
        Reason.IN_DOUBT: step.evidence.in_doubt,
        Reason.EFFECT_EXISTS: step.evidence.references,
        Reason.ENDED: step.ending,
        Reason.NOT_REVISABLE: not ctx.planned.revisable,
        Reason.IN_FLIGHT: step.in_flight,
        Reason.NO_INPUT: step.input is None,
        Reason.PURGED: step.purged,
    }
    return _unless(next((why for why, holds in obstacles.items() if holds), None), Reason.REVISABLE)


def _approve(ctx: StepContext) -> Availability:
    if wanted := approvals_wanted(ctx):
        return True, wanted[0]
    blocked = write_permission.block(ctx) if ctx.step.state is State.POLICY_BLOCKED else None
    return False, blocked or Reason.NOTHING_TO_APPROVE


def _attach_receipt(ctx: StepContext) -> Availability:
    if not receipt_kinds(ctx):
        return False, Reason.NO_GAP
    in_flight = ctx.step.in_flight
    makes_another = (
        in_flight is not None and in_flight.kind is Kind.WRITE and in_flight.repeats is None
    )
    return _unless(Reason.IN_FLIGHT if makes_another else None, Reason.GAP_OPEN)


def _withdraw(ctx: StepContext) -> Availability:
    direction = undo_direction(ctx)
    if direction is None:
        return False, Reason.NO_WITHDRAWAL
    if not ctx.step.evidence.references:
        return False, Reason.NO_REFERENCE
    if not withdrawable(ctx):
        return False, Reason.ALL_WITHDRAWN
    return True, Reason.WITHDRAWABLE if direction is Direction.WITHDRAWAL else Reason.RELEASABLE


def _risk_duplicate(ctx: StepContext) -> Availability:
    if obstacle := retry_safety.duplicate_risk_blocker(ctx) or _waiting(ctx) or _asked(ctx):
        return False, obstacle
    has_path = ctx.step.in_flight or automatic_attempt(ctx) or not retry_safety.retry_blocker(ctx)
    return _unless(Reason.SAFE_PATH_LEFT if has_path else None, Reason.NO_PATH_LEFT)


def _accept_uncertainty(ctx: StepContext) -> Availability:
    step = ctx.step
    if not step.evidence.unsettled:
        return False, Reason.ENDED if step.evidence.in_doubt else Reason.NO_DOUBT
    return _unless(Reason.IN_FLIGHT if is_writing(step) else None, Reason.IN_DOUBT)


def _waive(ctx: StepContext) -> Availability:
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
    if step.ending or ctx.run.state is RunState.PROPOSED:
        return False, Reason.NOTHING_UNMET
    return True, Reason.STEP_UNMET


def _stop(ctx: StepContext) -> Availability:
    return _stop_run(ctx.run, ctx.global_state)


def _stop_run(run: Run, global_state: GlobalState) -> Availability:
    remains = any(
        step.ending is None
        and not step.evidence.references
        and not write_permission.halt(context_of(run, step.name, global_state))
        for step in run.forward
    )
    return remains, Reason.WORK_REMAINS if remains else Reason.NOTHING_TO_STOP


_RULES: dict[ActionName, tuple[Callable[[StepContext], Availability], Friction]] = {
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
