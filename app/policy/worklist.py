"""Where a step stands: the values that lists show and that workers and the scheduler search by."""

from app.policy import authority, guarantees, order, restoring
from app.policy.case import Case
from app.policy.claims import shown
from app.policy.frozen import frozen
from app.policy.moves import (
    Move,
    against_query,
    against_retry,
    job_expected_by,
    job_move,
    next_move,
)
from app.policy.reasons import Why
from app.policy.vocabulary import Category, Ending, Kind, RunState, State

NEAR = 3600.0
NEAR_SHARE = 0.25
_CAN_BE_LIFTED = (
    None,
    Why.UNCONFIRMED,
    Why.STORE_COPIED,
    Why.RESTORED,
    Why.ADAPTER_PAUSED,
    Why.WORKFLOW_PAUSED,
    Why.INITIATOR_DISABLED,
    Why.UNSCREENED,
    Why.RULE_FAILED,
    Why.DENIED,
    Why.NEEDS_APPROVAL,
    Why.APPROVAL_STALE,
    Why.SECRET_CHANGED,
)


@frozen
class Standing:
    state: State
    category: Category | None = None
    dead: bool = False
    move: Move | None = None  # A worker's.
    next_at: float | None = None
    deadline: float | None = None  # The nearer of the run's deadline and the key's expiry.
    deadline_near: bool = False
    review_at: float | None = None  # When time alone may change any of this.
    job: Move | None = None  # The write that the user's own job may make.


def standing(case: Case) -> Standing:
    step, move = case.step, next_move(case)
    state = shown(step)
    next_at = step.flight.began_at if step.flight else move.at if move else None
    if step.ending:
        return Standing(state, _ended(case), move=move, next_at=next_at, review_at=step.lease_until)

    job = job_move(case) if case.contract.job_within else None
    job_by = job_expected_by(case, job) if job else None
    category = _category(case, move)
    if job_by and move and move.kind is Kind.WRITE:
        move = None
        if case.now >= job_by:
            next_at = None
            category = Category.COMPENSATION_INCOMPLETE if step.parent else Category.REVIEW_REQUIRED
    # A step that waits for its withdrawal leaves the dead letter to that withdrawal.
    dead = next_at is None and category is not None and state is not State.COMPENSATION_INCOMPLETE
    deadlines = _deadlines(case)
    warnings = [ends - min(NEAR, (ends - began) * NEAR_SHARE) for began, ends in deadlines]
    deadline = min((ends for _, ends in deadlines), default=None)
    near = category is not None and any(at <= case.now for at in warnings)
    changes = (
        *warnings,
        deadline,
        job_by,
        case.run.confirm_by if case.run.state is RunState.PROPOSED else None,
        authority.wait_until(case) - authority.LONG_WAIT,
    )
    times = [at for at in changes if at is not None and at > case.now]
    if step.lease_until is not None:
        times.append(step.lease_until)
    review_at = min(times, default=None)
    return Standing(state, category, dead, move, next_at, deadline, near, review_at, job)


def _deadlines(case: Case) -> list[tuple[float, float]]:
    """Each span that is still running and whose end takes a choice away."""
    step, run = case.step, case.run
    spans = []
    if run.deadline is not None and step.parent is None:
        spans.append((run.started_at, run.deadline))
    if step.evidence.in_doubt and (last_at := guarantees.last_repeat_at(case)):
        spans.append((step.writes.first_sent_at or last_at, last_at))
    return [span for span in spans if span[1] > case.now]


def _ended(case: Case) -> Category | None:
    if order.owed(case):
        return Category.COMPENSATION_INCOMPLETE
    risky = case.step.ending in (Ending.WAIVED, Ending.ACCEPTED_UNCERTAINTY)
    return Category.ACCEPTED_RISK if risky or order.stands_in_part(case.step) else None


def _category(case: Case, move: Move | None) -> Category | None:
    step = case.step
    kind = step.flight.kind if step.flight else move.kind if move else None
    category = _own_category(case, kind)
    if step.parent is not None and category is not Category.NO_EVIDENCE_PATH:
        return Category.COMPENSATION_INCOMPLETE
    return category


def _own_category(case: Case, kind: Kind | None) -> Category | None:
    step = case.step
    if step.claim in (State.DUPLICATED, State.COMPENSATION_INCOMPLETE):
        return Category.COMPENSATION_INCOMPLETE
    if kind is not None and step.flight is None and authority.waits_long(case):
        return Category.REVIEW_REQUIRED
    if kind is Kind.WRITE:
        return None if step.claim is State.READY else Category.RETRY_SCHEDULED
    if kind is not None:
        return Category.QUERY_AVAILABLE
    if step.claim is State.UNKNOWN:
        return None if _awaits_its_turn(case) else _stalled_doubt(case)
    if step.claim is State.PENDING and not _is_stranded(case):
        return None
    return Category.REVIEW_REQUIRED


def _awaits_its_turn(case: Case) -> bool:
    """A restore's doubt, which a lookup or the key can settle once the earlier steps have ended."""
    earlier = order.waiting_for(case)
    if earlier is None or earlier.ending or not restoring.lost_of(case.step):
        return False
    can_clear = case.step.input is None and guarantees.absent_from(case) is not None
    return can_clear or against_retry(case) is Why.NEEDS


def _stalled_doubt(case: Case) -> Category:
    step = case.step
    can_look = against_query(case) in (None, Why.QUERY_WAITING)
    can_clear = can_look and guarantees.absent_from(case) is not None
    if can_clear and step.clearance.other_account is not None:
        return Category.REVIEW_REQUIRED
    if can_clear or (can_look and not step.queries.count):
        return Category.QUERY_AVAILABLE
    if against_retry(case) in _CAN_BE_LIFTED and not authority.halt(case):
        return Category.REVIEW_REQUIRED
    return Category.NO_EVIDENCE_PATH


def _is_stranded(case: Case) -> bool:
    """What it waits for has ended without giving it what it needs."""
    earlier = order.waiting_for(case)
    return case.step.unbuilt_with is not None if earlier is None else earlier.ending is not None
