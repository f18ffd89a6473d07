"""The actions that move a step on without risk: check, retry, wait, revise and approve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from app.policy.actions.outcomes import if_absent, if_found, if_refused, if_sent
from app.policy.actions.spec import (
    OPTIONAL_REASON,
    REQUIRED_REASON,
    ActionSpec,
    Availability,
    Body,
    BulkScope,
    Field,
    FieldKind,
    Flaw,
    OnStep,
    Values,
    available_unless,
    no_events,
)
from app.policy.events import Approved, Entry, GapAccepted, InputRevised, RunInputCorrected
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Friction, Kind, Mode, Role, State
from app.policy.model.frozen import replace
from app.policy.model.plan import FieldPath
from app.policy.model.reasons import Reason
from app.policy.rules import retry_safety, reversals, write_permission
from app.policy.rules.corrections import initiators_fields, open_fields, role_to_revise
from app.policy.rules.next_attempt import (
    job_attempt,
    next_attempt,
    query_blocker,
    query_kind,
    query_wait_until,
)
from app.policy.rules.workflows import flow


def already_requested(ctx: StepContext) -> Reason | None:
    return Reason.ALREADY_ASKED if ctx.step.requested_action else None


def still_waiting(ctx: StepContext) -> Reason | None:
    return Reason.WAITING if ctx.now < write_permission.wait_until(ctx) else None


def _can_check(ctx: StepContext) -> Availability:
    reason = Reason.CAN_POLL if query_kind(ctx) is Kind.POLL else Reason.CAN_LOOK_UP
    limited = Reason.QUERY_WAITING if ctx.now < query_wait_until(ctx) else None
    return available_unless(query_blocker(ctx) or already_requested(ctx) or limited, reason)


def _check_outcomes(ctx: StepContext) -> list[State]:
    if query_kind(ctx) is Kind.POLL:
        return [State.RESOLVED, *if_refused(ctx), ctx.step.state]
    return [*if_found(ctx), *_if_ruled_out(ctx), State.DUPLICATED, ctx.step.state]


def _if_ruled_out(ctx: StepContext) -> list[State]:
    """Return the possible states once a lookup rules out a doubt, or a manual receipt for it."""
    evidence = ctx.step.evidence
    if retry_safety.absent_from(ctx) is None or not evidence.doubts:
        return []
    states = if_absent(ctx)
    if evidence.manual_references:
        rest = tuple(
            found for found in evidence.references if found not in evidence.manual_references
        )
        disputed = replace(ctx.step, evidence=replace(evidence, references=rest))
        states += if_absent(replace(ctx, step=disputed))
        # A lookup that lists refused work disputes the receipt, but does not clear the doubt.
        states += [State.UNKNOWN] * bool(evidence.refused)
    return states


CHECK = ActionSpec(
    name=ActionName.CHECK,
    role=Role.OPERATOR,
    initiator_only=False,
    friction=Friction.NONE,
    body=OPTIONAL_REASON,
    bulk=BulkScope.EACH_STEP,
    on_step=OnStep(
        availability=_can_check,
        stricter_role=None,
        primary_in=(State.UNKNOWN,),
        expected_in=(State.UNKNOWN, State.ACCEPTED),
        outcomes=_check_outcomes,
        may_add_effect=True,
        form=None,
        flaws=None,
        events=no_events,
    ),
    on_run=None,
)


def _can_retry(ctx: StepContext) -> Availability:
    step = ctx.step
    due = Reason.ALREADY_DUE if step.state is State.READY else None
    due = Reason.JOB_MAY_SEND if job_attempt(ctx) else due  # A retry would change nothing.
    blocker = retry_safety.retry_blocker(ctx) or still_waiting(ctx) or already_requested(ctx) or due
    if step.evidence.in_doubt:
        return available_unless(blocker, Reason.KEY_LIVE)
    if reversals.key_is_spent(step):
        return available_unless(blocker, Reason.REVERSED)
    return available_unless(
        blocker, Reason.NO_EFFECT if ctx.contract.mode is Mode.WRITE else Reason.HARMLESS
    )


def _retry_outcomes(ctx: StepContext) -> list[State]:
    if not ctx.step.evidence.in_doubt:
        return if_sent(ctx)
    return [*if_found(ctx), *[State.REJECTED] * ctx.contract.marks_replays, State.UNKNOWN]


RETRY = ActionSpec(
    name=ActionName.RETRY,
    role=Role.OPERATOR,
    initiator_only=False,
    friction=Friction.CONFIRM,
    body=OPTIONAL_REASON,
    bulk=BulkScope.EACH_STEP,
    on_step=OnStep(
        availability=_can_retry,
        stricter_role=None,
        primary_in=(State.UNKNOWN, State.RETRYABLE),
        expected_in=(
            State.UNKNOWN,
            State.RETRYABLE,
            State.RATE_LIMITED,
            State.REJECTED,
            State.POLICY_BLOCKED,
        ),
        outcomes=_retry_outcomes,
        may_add_effect=True,
        form=None,
        flaws=None,
        events=no_events,
    ),
    on_run=None,
)


def _can_wait(ctx: StepContext) -> Availability:
    is_open = still_waiting(ctx) is not None and retry_safety.retry_blocker(ctx) is None
    return is_open, Reason.WAITING if is_open else Reason.NO_WINDOW


def _outcomes_once_unblocked(ctx: StepContext) -> list[State]:
    if ctx.step.evidence.in_doubt:
        return [*if_found(ctx), *if_absent(ctx), State.UNKNOWN]
    return if_sent(ctx)


WAIT = ActionSpec(
    name=ActionName.WAIT,
    role=Role.OPERATOR,
    initiator_only=False,
    friction=Friction.NONE,
    body=None,
    bulk=BulkScope.NOT_ALLOWED,
    on_step=OnStep(
        availability=_can_wait,
        stricter_role=None,
        primary_in=(),
        expected_in=(),
        outcomes=_outcomes_once_unblocked,
        may_add_effect=True,
        form=None,
        flaws=None,
        events=no_events,
    ),
    on_run=None,
)


@dataclass(frozen=True)
class RevisedInput:
    """The inputs that the engine built and stored for a revision."""

    digest: str
    fields: tuple[str, ...]
    # The run's new input and its changed paths, if a revised field is copied from there.
    run_digest: str | None
    run_paths: tuple[FieldPath, ...]


def _can_revise(ctx: StepContext) -> Availability:
    step = ctx.step
    blockers = {
        Reason.IN_DOUBT: step.evidence.in_doubt,
        Reason.EFFECT_EXISTS: step.evidence.references,
        Reason.ENDED: step.ending,
        Reason.NOT_REVISABLE: not ctx.planned.revisable,
        Reason.ALREADY_RELIED_ON: not open_fields(ctx),
        Reason.IN_FLIGHT: step.in_flight,
        Reason.NO_INPUT: step.input is None,
        Reason.PURGED: step.purged,
    }
    blocker = next((why for why, holds in blockers.items() if holds), None)
    # A revision is for sending, so it is not offered if the step could not then be sent.
    blocker = blocker or write_permission.halt(ctx) or write_permission.needs_unmet(ctx)
    return available_unless(blocker, Reason.REVISABLE)


def asks_for_a_correction(ctx: StepContext) -> bool:
    """Tell whether the step was rejected and has a field that its initiator can correct."""
    is_rejected = ctx.step.state is State.REJECTED and bool(initiators_fields(ctx))
    return is_rejected and _can_revise(ctx)[0]


def revision_flaws(ctx: StepContext, old: Any, changes: Mapping[str, Any]) -> dict[str, Flaw]:
    allowed = open_fields(ctx) if isinstance(old, dict) else ()
    found = {f"input.{name}": Flaw.NOT_REVISABLE for name in changes if name not in allowed}
    return found or ({} if changed_fields(old, changes) else {"input": Flaw.UNCHANGED})


def changed_fields(old: Mapping[str, Any], changes: Mapping[str, Any]) -> tuple[str, ...]:
    # Values are compared by repr, because 1 == True in Python.
    return tuple(
        name for name, value in changes.items() if name not in old or repr(old[name]) != repr(value)
    )


def _revise_events(ctx: StepContext, given: Values) -> list[Entry]:
    new: RevisedInput = given["input"]
    revised = (ctx.step.name, InputRevised(new.digest, new.fields))
    if new.run_digest is None:
        return [revised]
    return [(None, RunInputCorrected(new.run_digest, new.run_paths)), revised]


_INPUT = Field("input", FieldKind.INPUT_CHANGES, required=True, limit=None)
REVISE = ActionSpec(
    name=ActionName.REVISE,
    role=Role.INITIATOR,
    initiator_only=False,
    friction=Friction.FORM,
    body=Body("ReviseCommand", (*OPTIONAL_REASON.fields, _INPUT)),
    bulk=BulkScope.NOT_ALLOWED,
    on_step=OnStep(
        availability=_can_revise,
        stricter_role=role_to_revise,
        primary_in=(State.REJECTED,),
        expected_in=(State.REJECTED,),
        outcomes=lambda ctx: [*if_sent(ctx), State.POLICY_BLOCKED],
        may_add_effect=True,
        form=None,
        flaws=None,  # The engine calls `revision_flaws` once it has read the current input.
        events=_revise_events,
    ),
    on_run=None,
)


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
    if step.ending is None and flow.gap_to_accept(ctx):
        wanted.append(Reason.UNSURE_AFTER_RESTORE)
    return wanted


def _can_approve(ctx: StepContext) -> Availability:
    if wanted := approvals_wanted(ctx):
        return True, wanted[0]
    blocked = write_permission.block(ctx) if ctx.step.state is State.POLICY_BLOCKED else None
    return False, blocked or Reason.NOTHING_TO_APPROVE


def _approve_outcomes(ctx: StepContext) -> list[State]:
    is_for_a_write = not write_permission.not_yet(ctx)
    if is_for_a_write or approvals_wanted(ctx)[0] is not Reason.UNSURE_AFTER_RESTORE:
        return _outcomes_once_unblocked(ctx)
    if ctx.planned.signal and ctx.step.flow.is_needed is not False:
        return [State.REJECTED, State.RESOLVED]
    of_list = [State.PENDING, State.RETRYABLE] * ctx.step.is_list
    return [State.RESOLVED, *of_list, *[State.UNKNOWN] * ctx.step.evidence.in_doubt]


def _approve_events(ctx: StepContext, given: Values) -> list[Entry]:
    wanted = approvals_wanted(ctx)
    if wanted[0] is Reason.UNSURE_AFTER_RESTORE:
        return [(ctx.step.name, GapAccepted(flow.gap_to_accept(ctx)))]
    for_rules = Reason.NEEDS_APPROVAL in wanted or Reason.APPROVAL_STALE in wanted
    approved = Approved(
        rules=tuple(write_permission.unapproved_matches(ctx)) if for_rules else (),
        account=ctx.step.approvals.other_account if Reason.SECRET_CHANGED in wanted else None,
        lifts_wait=Reason.LONG_WAIT in wanted,
    )
    return [(ctx.step.name, approved)]


APPROVE = ActionSpec(
    name=ActionName.APPROVE,
    role=Role.ADMIN,
    initiator_only=False,
    friction=Friction.CONFIRM,
    body=REQUIRED_REASON,
    bulk=BulkScope.EACH_STEP,
    on_step=OnStep(
        availability=_can_approve,
        stricter_role=None,
        primary_in=(State.POLICY_BLOCKED,),
        expected_in=(State.POLICY_BLOCKED,),
        outcomes=_approve_outcomes,
        may_add_effect=True,
        form=None,
        flaws=None,
        events=_approve_events,
    ),
    on_run=None,
)
