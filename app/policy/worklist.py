"""Derive a step's worklist status, which lists show and by which workers find due steps."""

from collections.abc import Collection

from app.policy.actions.availability import Action, step_action
from app.policy.model.context import StepContext, context_of
from app.policy.model.enums import (
    ActionName,
    Category,
    Ending,
    ErrorCode,
    Kind,
    ReasonFamily,
    RunState,
    State,
)
from app.policy.model.frozen import frozen, replace
from app.policy.model.reasons import Reason
from app.policy.rules import dependencies, long_waits, restore, retry_safety, write_permission
from app.policy.rules.compensation import awaits_a_decision
from app.policy.rules.next_attempt import (
    NextAttempt,
    job_attempt,
    job_expected_by,
    next_attempt,
    query_blocker,
)
from app.policy.rules.retry_safety import retry_blocker
from app.policy.rules.step_state import shown_state
from app.policy.rules.workflows import flow

NEAR = 3600.0
NEAR_SHARE = 0.25
_CAN_BE_LIFTED = (
    None,
    Reason.UNCONFIRMED,
    Reason.STORE_COPIED,
    Reason.RESTORED,
    Reason.UNSURE_AFTER_RESTORE,
    Reason.ADAPTER_PAUSED,
    Reason.WORKFLOW_PAUSED,
    Reason.INITIATOR_DISABLED,
    Reason.UNSCREENED,
    Reason.RULE_FAILED,
    Reason.DENIED,
    Reason.NEEDS_APPROVAL,
    Reason.APPROVAL_STALE,
    Reason.SECRET_CHANGED,
)


@frozen
class WorklistStatus:
    state: State
    category: Category | None = None
    dead: bool = False  # It needs a person. Rows, filters, counts and alerts all use this.
    upcoming: NextAttempt | None = None  # The next attempt that a worker will make.
    next_at: float | None = None
    deadline: float | None = None  # The nearer of the run's deadline and the key's expiry.
    deadline_near: bool = False
    review_at: float | None = None  # When time alone may change any of this.
    job: NextAttempt | None = None  # The write that the user's own job may make.


def worklist_status(ctx: StepContext) -> WorklistStatus:
    step, upcoming = ctx.step, next_attempt(ctx)
    state = shown_state(step)
    next_at = step.in_flight.began_at if step.in_flight else upcoming.at if upcoming else None
    if step.ending:
        once_ended = _category_once_ended(ctx)
        return WorklistStatus(
            state,
            once_ended,
            dead=next_at is None and once_ended is Category.COMPENSATION_INCOMPLETE,
            upcoming=upcoming,
            next_at=next_at,
            review_at=step.lease_until,
        )

    job = job_attempt(ctx) if ctx.contract.job_within else None
    job_by = job_expected_by(ctx, job) if job else None
    category = _category(ctx, upcoming)
    if job_by and upcoming and upcoming.kind is Kind.WRITE:
        upcoming = None
        if ctx.now >= job_by:
            next_at = None
            category = Category.COMPENSATION_INCOMPLETE if step.parent else Category.REVIEW_REQUIRED
    # If a step waits for its withdrawal, the withdrawal is the dead letter and the step is not.
    dead = next_at is None and category is not None and state is not State.COMPENSATION_INCOMPLETE
    warnings: list[float] = []
    deadline, near = None, False
    if deadlines := _deadlines(ctx):
        warnings = [ends - min(NEAR, (ends - began) * NEAR_SHARE) for began, ends in deadlines]
        deadline = min(ends for _, ends in deadlines)
        near = category is not None and min(warnings) <= ctx.now
    overdue = long_waits.overdue_from(ctx)
    changes = (
        *warnings,
        deadline,
        job_by,
        step.flow.waits_until,
        overdue[0] if overdue else None,
        ctx.run.confirm_by if ctx.run.state is RunState.PROPOSED else None,
        write_permission.wait_until(ctx) - write_permission.LONG_WAIT,
    )
    times = [at for at in changes if at is not None and at > ctx.now]
    if step.lease_until is not None:
        times.append(step.lease_until)
    review_at = min(times) if times else None
    return WorklistStatus(state, category, dead, upcoming, next_at, deadline, near, review_at, job)


def is_moving(ctx: StepContext) -> bool:
    """Tell whether the step goes on without a person. A signal has to be sent by someone."""
    is_timed = flow.wait_of(ctx) in (flow.WaitKind.DELAY, flow.WaitKind.TURN)
    # A wait's time is up a moment before a timer records what follows from that.
    is_due = flow.due_preparation(ctx) or flow.next_flow_event(ctx)
    return bool(is_timed or is_due) or worklist_status(ctx).next_at is not None


def stuck_compensations(ctx: StepContext) -> list[StepContext]:
    """Return the step's withdrawals and releases that need a person."""
    unfinished = (each for each in ctx.run.compensations(ctx.step) if each.ending is None)
    contexts = (context_of(ctx.run, each.name, ctx.global_state) for each in unfinished)
    return [each for each in contexts if worklist_status(each).dead]


def _deadlines(ctx: StepContext) -> list[tuple[float, float]]:
    """Return the start and end of the run's deadline and the key's life, if they lie ahead."""
    step, run = ctx.step, ctx.run
    spans = []
    if run.deadline is not None and step.parent is None:
        spans.append((run.started_at, run.deadline))
    if step.evidence.in_doubt and (last_at := retry_safety.last_repeat_at(ctx)):
        spans.append((step.writes.first_sent_at or last_at, last_at))
    return [span for span in spans if span[1] > ctx.now]


def _category_once_ended(ctx: StepContext) -> Category | None:
    if awaits_a_decision(ctx):
        return Category.COMPENSATION_INCOMPLETE
    risky = ctx.step.ending in (Ending.WAIVED, Ending.ACCEPTED_UNCERTAINTY)
    return Category.ACCEPTED_RISK if risky or dependencies.partly_succeeded(ctx.step) else None


def _category(ctx: StepContext, upcoming: NextAttempt | None) -> Category | None:
    step = ctx.step
    kind = step.in_flight.kind if step.in_flight else upcoming.kind if upcoming else None
    category = _own_category(ctx, kind)
    if step.parent is not None and category is not Category.NO_EVIDENCE_PATH:
        return Category.COMPENSATION_INCOMPLETE
    return category


def _own_category(ctx: StepContext, kind: Kind | None) -> Category | None:
    step = ctx.step
    if step.state in (State.DUPLICATED, State.COMPENSATION_INCOMPLETE):
        return Category.COMPENSATION_INCOMPLETE
    if kind is not None and step.in_flight is None and write_permission.waits_long(ctx):
        return Category.REVIEW_REQUIRED
    if kind is not None and long_waits.overdue(ctx):
        return Category.REVIEW_REQUIRED
    if kind is Kind.WRITE:
        return None if step.state is State.READY else Category.RETRY_SCHEDULED
    if kind is not None:
        return Category.QUERY_AVAILABLE
    if step.state is State.UNKNOWN:
        return None if _waits_for_earlier_steps(ctx) else _category_of_stalled_doubt(ctx)
    if step.state is State.PENDING and not _is_stranded(ctx):
        return None
    return Category.REVIEW_REQUIRED


def _waits_for_earlier_steps(ctx: StepContext) -> bool:
    """Return whether a doubt from a restore only has to wait for earlier steps.

    Once they have ended, a lookup, a repeat under its key or its own condition can settle it.
    """
    step, earlier = ctx.step, dependencies.waiting_for(ctx)
    if not restore.possibly_sent_of(step) or (earlier and earlier.ending):
        return False
    if retry_blocker(ctx) in (Reason.NEEDS, Reason.AWAITS_TURN, Reason.DELAYED):
        return True
    is_undecided = step.is_list or (ctx.planned.when and step.flow.is_needed is None)
    can_clear = step.input is None and retry_safety.absent_from(ctx) is not None
    return earlier is not None and bool(is_undecided or can_clear)


def _category_of_stalled_doubt(ctx: StepContext) -> Category:
    step = ctx.step
    can_look = query_blocker(ctx) in (None, Reason.QUERY_WAITING)
    can_clear = can_look and retry_safety.absent_from(ctx) is not None
    if (can_clear and step.approvals.other_account is not None) or flow.gap_to_accept(ctx):
        return Category.REVIEW_REQUIRED
    if can_clear or (can_look and not step.queries.count):
        return Category.QUERY_AVAILABLE
    if retry_blocker(ctx) in _CAN_BE_LIFTED and not write_permission.halt(ctx):
        return Category.REVIEW_REQUIRED
    return Category.NO_EVIDENCE_PATH


def _is_stranded(ctx: StepContext) -> bool:
    """Return whether the steps that it waits for have ended without giving it what it needs."""
    if ctx.step.flow.item_count:
        return False  # Each of its items says so for itself.
    earlier = dependencies.waiting_for(ctx)
    return ctx.step.unbuilt_with is not None if earlier is None else earlier.ending is not None


_REASON_LENGTH = 200


# More attempts would not fix these, so they are shown even if the attempts have run out.
_PERMANENT_ERRORS: dict[ErrorCode | None, ReasonFamily] = {
    ErrorCode.REJECTED: ReasonFamily.REJECTED,
    ErrorCode.SIGNAL_TIMED_OUT: ReasonFamily.REJECTED,
    ErrorCode.RATE_LIMITED: ReasonFamily.RATE_LIMITED,
    ErrorCode.REQUEST_INVALID: ReasonFamily.REQUEST_INVALID,
    ErrorCode.SETTING_MISSING: ReasonFamily.REQUEST_INVALID,
}
_TRANSIENT_ERRORS: dict[ErrorCode | None, ReasonFamily] = {
    ErrorCode.NO_REFERENCE: ReasonFamily.RECEIPT_INVALID,
    ErrorCode.AMBIGUOUS_REPLY: ReasonFamily.RECEIPT_INVALID,
    ErrorCode.REPLY_UNREADABLE: ReasonFamily.RECEIPT_INVALID,
    ErrorCode.REPLY_TOO_LARGE: ReasonFamily.RECEIPT_INVALID,
    ErrorCode.LEASE_EXPIRED: ReasonFamily.BACKGROUND_FAILED,
    ErrorCode.INTERRUPTED: ReasonFamily.BACKGROUND_FAILED,
    ErrorCode.EXECUTION_FAILED: ReasonFamily.BACKGROUND_FAILED,
}


def retry_apart_from_waits(ctx: StepContext) -> Action:
    """Return the retry action as it would be if no destination had asked to wait.

    A wait decides when a retry is sent, not whether it is safe, and step rows do not store it.
    """
    step = replace(ctx.step, writes=replace(ctx.step.writes, wait_until=0.0))
    without_waits = replace(ctx, step=step, global_state=replace(ctx.global_state, windows={}))
    return step_action(without_waits, ActionName.RETRY)


def is_retryable(ctx: StepContext) -> bool:
    # These two tests are only a shortcut. They save deriving the action for most steps.
    if ctx.step.state is State.READY or retry_safety.retry_blocker(ctx):
        return False
    return retry_apart_from_waits(ctx).available


def retried_only_singly(asked_states: Collection[str]) -> tuple[State, ...]:
    """Return the states that counts of safe retries, their lists and bulk retries leave out.

    A rejected step can safely be sent again, but would be rejected again. So it is included only if
    the filter asks for its state.
    """
    return () if State.REJECTED in asked_states else (State.REJECTED,)


def reason_for(ctx: StepContext, dead: bool) -> tuple[str, ReasonFamily]:
    """Return why a step is on the worklist: a code, with any message from the destination."""
    step = ctx.step
    if step.ending:
        if awaits_a_decision(ctx):
            return Reason.DECISION_OWED, ReasonFamily.COMPENSATION_OPEN
        partial = step.error if dependencies.partly_succeeded(step) else None
        return partial or step.ending, ReasonFamily.ACCEPTED_RISK
    if not dead and (why := long_waits.overdue(ctx)):
        is_queued = why is Reason.STILL_QUEUED
        return why, ReasonFamily.WAITING if is_queued else ReasonFamily.RATE_LIMITED
    if step.state in (State.DUPLICATED, State.COMPENSATION_INCOMPLETE):
        return step.state, ReasonFamily.COMPENSATION_OPEN
    if dead and job_attempt(ctx):
        return Reason.NO_JOB, ReasonFamily.BACKGROUND_FAILED
    if step.state in (State.PENDING, State.READY, State.ACCEPTED):
        return step.state, ReasonFamily.WAITING
    if step.evidence.unsettled and restore.possibly_sent_of(step):
        return Reason.LOST_INTERVAL, ReasonFamily.OUTCOME_UNKNOWN
    if why := _block(ctx):
        return why, ReasonFamily.POLICY_BLOCKED
    text = ": ".join(filter(None, (step.error or step.state, step.detail)))
    # On one line, so that it can be typed into a filter.
    return " ".join(text.split())[:_REASON_LENGTH], _family(ctx, dead)


def _block(ctx: StepContext) -> Reason | None:
    if ctx.step.state is State.REJECTED:
        return None
    if flow.gap_to_accept(ctx):
        return Reason.UNSURE_AFTER_RESTORE
    why = retry_safety.retry_blocker(ctx)
    return why if why in (Reason.SECRET_CHANGED, write_permission.block(ctx)) else None


def _family(ctx: StepContext, dead: bool) -> ReasonFamily:
    step = ctx.step
    if step.state is State.REJECTED and step.evidence.refused_through >= step.writes.lease > 0:
        return ReasonFamily.BACKGROUND_FAILED  # The destination had queued it.
    if step.error in _PERMANENT_ERRORS and not step.evidence.unsettled:
        return _PERMANENT_ERRORS[step.error]
    is_exhausted = step.writes.attempts_used >= ctx.contract.retry.attempts
    if dead and is_exhausted and not retry_safety.retry_blocker(ctx):
        return ReasonFamily.RETRY_EXHAUSTED
    if step.error in _TRANSIENT_ERRORS:
        return _TRANSIENT_ERRORS[step.error]
    if step.evidence.unsettled:
        return ReasonFamily.OUTCOME_UNKNOWN
    return ReasonFamily.UNKNOWN if dead else ReasonFamily.WAITING
