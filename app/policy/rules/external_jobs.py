"""Rules for a write that the user's own job makes: whether it may send, and until when."""

from collections.abc import Callable, Iterable
from enum import StrEnum, auto

from app.policy.access import Actor
from app.policy.events import AttemptStarted, Event, JobOverran
from app.policy.model.attempt import Attempt
from app.policy.model.breaker import Breaker, Outage
from app.policy.model.context import StepContext, context_of
from app.policy.model.enums import Ending, OnRejected, Outcome, Role
from app.policy.model.frozen import frozen
from app.policy.model.reasons import Reason
from app.policy.model.step import Step
from app.policy.rules import dependencies, retry_safety, reversals, write_permission
from app.policy.rules.next_attempt import (
    NextAttempt,
    is_repeat,
    job_attempt,
    job_expected_by,
    next_attempt,
)
from app.policy.rules.references import result_for
from app.policy.rules.step_state import is_writing
from app.policy.rules.traffic import breaker
from app.policy.rules.workflows import flow
from app.policy.worklist import worklist_status

GRACE = 4.0  # The time after the timeout that is allowed for the report to arrive.
SOON = 1.0  # The time that a worker needs to do something that is due.
_LONGEST_SILENCE = 3600.0


class GuardVerdict(StrEnum):
    SEND = auto()
    DONE = auto()
    WAIT = auto()  # The step will change without a person, even if it is in doubt.
    UNKNOWN = auto()
    REJECTED = auto()
    BLOCKED = auto()
    ENDED = auto()
    SPENT = auto()  # This guard's one attempt can no longer be sent.


@frozen
class GuardDecision:
    verdict: GuardVerdict
    why: Reason | None = None
    until: float | None = None
    upcoming: NextAttempt | None = None


def may_guard(actor: Actor, ctx: StepContext) -> bool:
    """Return whether the actor may guard this step.

    A job's report is trusted, so an initiator's report must not be able to trigger a write that
    Counterfoil itself makes.
    """
    if actor.is_at_least(Role.OPERATOR):
        return True
    run, step, global_state = ctx.run, ctx.step, ctx.global_state
    if actor.role is not Role.INITIATOR or run.initiator != actor.name or step.parent:
        return False
    plan = global_state.plan(run.version)
    if plan.on_rejected is OnRejected.WITHDRAW:
        return False
    later = plan.dependants(step.name)
    are_jobs = all(context_of(run, name, global_state).contract.job_within for name in later)
    return are_jobs and ctx.planned.release is None


def sees_its_report(job: str, step: str, events: Iterable[Event]) -> bool:
    """Return whether the job may see the step's references and result unmasked.

    It may if it made an attempt: it was given the input, and when it is delivered again it needs
    what it reported.
    """
    return any(
        e.step == step and isinstance(e.data, AttemptStarted) and e.source == job for e in events
    )


def is_for_a_worker(ctx: StepContext) -> bool:
    """Return False for a deleted adapter too: its type is unknown, and it is blocked anyway."""
    return ctx.contract.job_within is None and bool(ctx.contract.version)


def decide(ctx: StepContext) -> GuardDecision:
    """Decide whether an external job may send. Call `advance` on the run first."""
    step, now = ctx.step, ctx.now
    if step.evidence.references:
        return GuardDecision(GuardVerdict.DONE if usable_references(ctx) else GuardVerdict.ENDED)
    if step.name == ctx.run.rejected_step and step.ending is Ending.VERIFIED_ABSENCE:
        return GuardDecision(GuardVerdict.REJECTED)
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
    if reversals.is_reversed(step):
        return GuardDecision(GuardVerdict.REJECTED, Reason.REVERSED)
    if step.writes.outcome is Outcome.REJECTED:
        return GuardDecision(GuardVerdict.REJECTED)
    if why is Reason.DELAYED:
        return GuardDecision(GuardVerdict.WAIT, why, step.flow.waits_until)
    if why is Reason.AWAITS_TURN:  # Ask less often, the longer the earlier runs take.
        wait = min(max((now - ctx.run.started_at) / 4, SOON), _LONGEST_SILENCE)
        return GuardDecision(GuardVerdict.WAIT, why, now + wait)
    if why is Reason.NEEDS and (at := _next_attempt_of_dependencies(ctx)):
        return GuardDecision(GuardVerdict.WAIT, why, max(at, now) + SOON)
    return GuardDecision(GuardVerdict.BLOCKED, why or Reason.RETRY_NEEDED)


def decide_with_breaker(ctx: StepContext, breaker_of: Callable[[str], Breaker]) -> GuardDecision:
    """Decide as `decide` does, but let only a trial send in an outage, and few jobs after it."""
    decision, now = decide(ctx), ctx.now
    # A job is asked back well before it would count as missing.
    latest = now + (ctx.contract.job_within or 0.0) / 2
    if decision.upcoming and (outage := breaker_of(ctx.step.adapter).outage):
        contract = ctx.global_state.contracts[ctx.step.adapter]
        at = breaker.next_trial_at(outage, contract, is_repeat(ctx, decision.upcoming))
        at += _yields_for(ctx.step, outage, at)
        if now < at:
            return GuardDecision(GuardVerdict.WAIT, Reason.BREAKER_OPEN, min(at, latest))
    elif decision.upcoming and not breaker.has_room_for_job(breaker_of(ctx.step.adapter), now):
        return GuardDecision(GuardVerdict.WAIT, Reason.RAMPING_UP, min(now + SOON, latest))
    elif decision.why is Reason.NEEDS and decision.until:
        # An earlier step that a breaker holds back looks due all the time.
        outages = (breaker_of(step.adapter).outage for step in _holding_back(ctx))
        if lasted := [now - each.since for each in outages if each]:
            at = min(now + min(*lasted, breaker.LONGEST_WAIT), latest)
            return GuardDecision(decision.verdict, decision.why, max(decision.until, at))
    return decision


def _yields_for(step: Step, outage: Outage, trial_at: float) -> float:
    """Return how long a job lets others ask first: up to 2 s, the more recently it was tried.

    Otherwise a step that always fails, and whose job is always first, would take every trial.
    """
    if not step.writes.count:
        return 0.0
    recency = (step.writes.ended_at - outage.since) / max(trial_at - outage.since, SOON)
    return SOON + SOON * min(max(recency, 0.0), 1.0)


def restarts_wait_for_jobs(ctx: StepContext, decision: GuardDecision) -> bool:
    """Tell whether the time in which the adapter's jobs are expected must start again now.

    A job that the breaker turns away has come, so its step must not become a dead letter for want
    of one. This is done only after a quarter of that time, since every worker has to learn of it.
    """
    is_turned_away = decision.why in (Reason.BREAKER_OPEN, Reason.RAMPING_UP)
    upcoming = job_attempt(ctx) if is_turned_away else None
    within = ctx.contract.job_within or 0.0
    return upcoming is not None and job_expected_by(ctx, upcoming) < ctx.now + 0.75 * within


def decide_after_report(ctx: StepContext) -> GuardDecision:
    """Decide what to tell a job that has just reported.

    The answer is never `send`. A guard gets one attempt, so the next must come under a new guard.
    """
    decision = decide(ctx)
    if decision.verdict is GuardVerdict.SEND:
        return GuardDecision(GuardVerdict.WAIT, until=ctx.now)
    return decision


def decide_repeated_request(ctx: StepContext, attempt: Attempt) -> GuardDecision:
    """Decide whether a guard that asks again may still send the attempt that it was given.

    A guard asks again if the first answer was lost. A copy of its request may also arrive late.
    """
    step = ctx.step
    holds_lease = step.in_flight == attempt and ctx.now < send_by(attempt)
    if holds_lease and not step.evidence.references and not write_permission.write_blocker(ctx):
        return GuardDecision(GuardVerdict.SEND)
    return GuardDecision(GuardVerdict.SPENT)


def usable_references(ctx: StepContext) -> list[str]:
    """Return the references that a job may build on."""
    return dependencies.not_withdrawn(ctx.run, ctx.step)


def usable_result(ctx: StepContext) -> str | None:
    """Return the digest of the step's result, if it describes the first usable reference."""
    return result_for(ctx.step, next(iter(usable_references(ctx)), None))


def _holding_back(ctx: StepContext) -> list[Step]:
    planned = (ctx.run.steps[name] for name in ctx.planned.ancestors)
    earlier = (each for step in planned for each in ctx.run.items(step) or (step,))
    return [step for step in earlier if not dependencies.lets_proceed(ctx.run, step)]


def _next_attempt_of_dependencies(ctx: StepContext) -> float | None:
    holding = (context_of(ctx.run, step.name, ctx.global_state) for step in _holding_back(ctx))
    times = (
        each.step.flow.waits_until
        if flow.wait_of(each) is flow.WaitKind.DELAY
        else worklist_status(each).next_at
        for each in holding
    )
    return min(filter(None, times), default=None)


def lease_until(attempt: Attempt) -> float:
    """Return when a job's lease ends.

    It is never renewed. A job that is still running then is in doubt, and reports its overrun.
    """
    return attempt.began_at + attempt.timeout + GRACE


def send_by(attempt: Attempt) -> float:
    """Return the latest time to send (rules 4, 6 and 9), for the gate in the job's process."""
    return min(filter(None, (lease_until(attempt), attempt.send_by)))


def first_notice_at(attempt: Attempt) -> float:
    """Return when a job that is still running must first report an overrun."""
    return lease_until(attempt) - GRACE / 2


def next_notice_at(attempt: Attempt, now: float) -> float:
    """Return when to report the next overrun. The interval doubles, since each is an event."""
    return now + min(max(now - attempt.began_at, GRACE), _LONGEST_SILENCE)


def overrun(attempt: Attempt, now: float) -> JobOverran:
    """Count the job as sending (rule 5) until its next notice is as overdue as a report may be."""
    return JobOverran(attempt, next_notice_at(attempt, now) + GRACE + attempt.timeout)
