"""A write that the user's own job makes: what its guard is told, and for how long that holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from app.policy.access import Actor
from app.policy.events import AttemptStarted, Event, JobOverran
from app.policy.model.attempt import Attempt
from app.policy.model.context import StepContext, context_of
from app.policy.model.enums import Outcome, Role
from app.policy.model.reasons import Reason
from app.policy.rules import dependencies, retry_safety, write_permission
from app.policy.rules.next_attempt import NextAttempt, job_attempt, next_attempt
from app.policy.rules.step_state import is_writing
from app.policy.worklist import worklist_status

GRACE = 4.0  # Beyond the timeout, for the report to arrive.
SOON = 1.0  # What a worker needs to do something that is due.
_LONGEST_SILENCE = 3600.0


class GuardVerdict(StrEnum):
    SEND = auto()
    DONE = auto()
    WAIT = auto()  # Something will change by itself, even a doubt.
    UNKNOWN = auto()
    REJECTED = auto()
    BLOCKED = auto()
    ENDED = auto()
    SPENT = auto()  # This guard has had its attempt, and the lease of that is over.


@dataclass(frozen=True)
class GuardDecision:
    verdict: GuardVerdict
    why: Reason | None = None
    until: float | None = None
    upcoming: NextAttempt | None = None


def may_guard(actor: Actor, ctx: StepContext) -> bool:
    """A report is believed, so an initiator's must not set Counterfoil's own writes going."""
    if actor.is_at_least(Role.OPERATOR):
        return True
    run, step, global_state = ctx.run, ctx.step, ctx.global_state
    if actor.role is not Role.INITIATOR or run.initiator != actor.name or step.parent:
        return False
    later = global_state.plan(run.version).dependants(step.name)
    are_jobs = all(context_of(run, name, global_state).contract.job_within for name in later)
    return are_jobs and ctx.planned.release is None


def sees_its_report(job: str, step: str, events: Iterable[Event]) -> bool:
    """Unmasked, if it made a call: it was given the input, and a repeat needs what it reported."""
    return any(
        e.step == step and isinstance(e.data, AttemptStarted) and e.source == job for e in events
    )


def is_for_a_worker(ctx: StepContext) -> bool:
    """Of a deleted adapter nobody can say, and it is blocked either way."""
    return ctx.contract.job_within is None and bool(ctx.contract.version)


def decide(ctx: StepContext) -> GuardDecision:
    """For a settled run."""
    step, now = ctx.step, ctx.now
    if step.evidence.references:
        return GuardDecision(GuardVerdict.DONE if standing_references(ctx) else GuardVerdict.ENDED)
    if step.ending:
        verdict = GuardVerdict.UNKNOWN if step.evidence.in_doubt else GuardVerdict.ENDED
        return GuardDecision(verdict, write_permission.halt(ctx) or Reason.ENDED)
    if step.in_flight:
        return GuardDecision(
            GuardVerdict.WAIT,
            Reason.IN_FLIGHT,
            step.lease_until if is_writing(step) else now + SOON,
        )
    if upcoming := job_attempt(ctx):
        named = write_permission.wait_until(ctx)
        if now < max(upcoming.at, named):
            why = Reason.WAITING if named >= upcoming.at else None
            return GuardDecision(GuardVerdict.WAIT, why, max(upcoming.at, named))
        return GuardDecision(GuardVerdict.SEND, upcoming=upcoming)
    if query := next_attempt(ctx):
        return GuardDecision(
            GuardVerdict.WAIT,
            Reason.IN_DOUBT,
            max(query.at, write_permission.wait_until(ctx), now) + SOON,
        )
    why = retry_safety.retry_blocker(ctx)
    if step.evidence.in_doubt:
        return GuardDecision(GuardVerdict.UNKNOWN, why)
    if step.writes.outcome is Outcome.REJECTED:
        return GuardDecision(GuardVerdict.REJECTED)
    if why is Reason.NEEDS and (at := _earlier_moves_at(ctx)):
        return GuardDecision(GuardVerdict.WAIT, why, max(at, now) + SOON)
    return GuardDecision(GuardVerdict.BLOCKED, why or Reason.RETRY_NEEDED)


def standing_references(ctx: StepContext) -> list[str]:
    return dependencies.not_withdrawn(ctx.run, ctx.step)


def standing_result(ctx: StepContext) -> str | None:
    """Its digest. A result came with the first reference, and says nothing of another effect."""
    evidence = ctx.step.evidence
    return evidence.result if standing_references(ctx)[:1] == [*evidence.references[:1]] else None


def _earlier_moves_at(ctx: StepContext) -> float | None:
    run = ctx.run
    holding = (n for n in ctx.planned.ancestors if not dependencies.lets_proceed(run, run.steps[n]))
    times = (worklist_status(context_of(run, name, ctx.global_state)).next_at for name in holding)
    return min(filter(None, times), default=None)


def lease_until(attempt: Attempt) -> float:
    """Nothing renews it: a block that is still running then is in doubt, and says so."""
    return attempt.began_at + attempt.timeout + GRACE


def send_by(attempt: Attempt) -> float:
    """Rules 4, 6 and 9, for a gate that stands in another process."""
    return min(filter(None, (lease_until(attempt), attempt.send_by)))


def may_still_send(ctx: StepContext, attempt: Attempt) -> bool:
    """Asked when a guard repeats its request, as it does if the first answer was lost."""
    step = ctx.step
    is_held = step.in_flight == attempt and ctx.now < send_by(attempt)
    return is_held and not step.evidence.references and not write_permission.write_blocker(ctx)


def first_notice_at(attempt: Attempt) -> float:
    """When a block that is still running must say so."""
    return lease_until(attempt) - GRACE / 2


def next_notice_at(attempt: Attempt, now: float) -> float:
    """The spans double, since each notice is an event."""
    return now + min(max(now - attempt.began_at, GRACE), _LONGEST_SILENCE)


def overrun(attempt: Attempt, now: float) -> JobOverran:
    """Rule 5: it counts as sending until its next notice is as late as a report may be."""
    return JobOverran(attempt, next_notice_at(attempt, now) + GRACE + attempt.timeout)
