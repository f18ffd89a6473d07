"""Serve the guards of external jobs: start an attempt for a job, and record its report."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import TypeVar

from app import values
from app.adapters.external.report import JobReport, result_of_report
from app.adapters.rendering import Request
from app.definitions.suggestions import suggestion
from app.engine.commands.run_requests import change_run
from app.engine.commands.start import Intent
from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.rereading import reopen_doubts
from app.engine.errors import Forbidden, IdInUse, Invalid, NotFound
from app.engine.worker import metrics
from app.engine.worker.claim import Claimer
from app.engine.worker.leases import Lease, Report, WorkerIdentity, record
from app.policy.access import Actor
from app.policy.events import AttemptReported, AttemptStarted
from app.policy.model.attempt import Attempt
from app.policy.model.context import StepContext
from app.policy.model.frozen import frozen, replace
from app.policy.model.plan import planned_name
from app.policy.rules import external_jobs
from app.policy.rules.external_jobs import GuardDecision
from app.policy.rules.next_attempt import NextAttempt, account_change, attempt_for
from app.policy.rules.traffic import breaker
from app.wording import guards as words

T = TypeVar("T")
# Builds the response inside the transaction, so that it describes the run as it was decided on.
View = Callable[[Journal, str, GuardDecision, Attempt | None], T]


@frozen
class Guard:
    """One delivery of a job. Its id makes each of its requests safe to repeat."""

    id: str
    run: str
    actor: Actor
    environment: Mapping[str, str]
    traceparent: str | None = None

    @cached_property
    def worker_identity(self) -> WorkerIdentity:
        return WorkerIdentity(f"job {self.actor.name}", 0.0, self.environment)


def begin(
    engine: Engine, guard: Guard, step: str | None, intent: Intent | None, view: View[T]
) -> T:
    """Decide whether the job may send, and if so commit its attempt first (rule 1).

    With an intent, this starts the run unless it exists.
    """

    def change(journal: Journal) -> Callable[[], T | None]:
        if step and _is_item_to_come(journal, step):
            _guarded_step(journal, guard.actor, planned_name(step))
            return lambda: None  # The run's start must be kept, or its list would never be made.
        name = _guarded_step(journal, guard.actor, step)
        advance(journal)
        if journal.run.steps[name].writes.count and (own := _attempt_of(journal, guard)):
            if own.lease.step != name:
                raise IdInUse(words.OTHER_STEP)
            attempt = own.lease.attempt
            decision = external_jobs.decide_repeated_request(journal.context(name), attempt)
            return partial(view, journal, name, decision, attempt)
        return partial(view, journal, name, *_decide_and_start(journal, name, guard))

    if (answer := change_run(engine, guard.actor, guard.run, change, intent)) is None:
        raise Invalid({"step": [words.NO_ITEM_YET]})
    return answer


def report(engine: Engine, guard: Guard, job_report: JobReport, view: View[T]) -> T:
    """Record a job's report, however late it comes, and only once (rule 6)."""

    def change(journal: Journal) -> Callable[[], T]:
        own, uow = _require_attempt(journal, guard), journal.uow
        name, attempt = own.lease.step, own.lease.attempt
        if not own.is_reported:
            adapter = uow.catalog.binding(attempt.binding).adapter
            attempt_result = result_of_report(job_report, adapter, guard.environment, uow.now)
            record(journal, guard.worker_identity, Report(own.lease, attempt_result))
            by, observation = guard.worker_identity.name, attempt_result.observation
            metrics.job_ended(journal, by, name, adapter.contract.adapter, attempt, observation)
        advance(journal)
        decision = external_jobs.decide_after_report(journal.context(name))
        return partial(view, journal, name, decision, None)

    return change_run(engine, guard.actor, guard.run, change)


def overrun(engine: Engine, guard: Guard) -> float:
    """Record that the job is still running. Return the seconds until it must say so again."""

    def change(journal: Journal) -> Callable[[], float]:
        own, now = _require_attempt(journal, guard), journal.uow.now
        lease = own.lease
        if not own.is_reported:
            advance(journal)
            data = external_jobs.overrun(lease.attempt, now)
            advance(journal, journal.add(lease.step, data, guard.worker_identity.name, lease.event))
        return lambda: external_jobs.next_notice_at(lease.attempt, now) - now

    return change_run(engine, guard.actor, guard.run, change)


def _decide_and_start(
    journal: Journal, name: str, guard: Guard
) -> tuple[GuardDecision, Attempt | None]:
    ctx, traffic = journal.context(name), journal.uow.traffic
    current = traffic.breaker(ctx.step.adapter)
    if current.outage or current.ramp:
        traffic.lock()  # Or two jobs could both be the trial, or both take the ramp's last slot.
    decision = external_jobs.decide_with_breaker(ctx, traffic.breaker)
    if external_jobs.restarts_wait_for_jobs(ctx, decision):
        # Jobs are expected from the end of the adapter's window. One that ends now delays nothing.
        journal.uow.set_window(ctx.step.adapter, ctx.now)
        advance(journal)
    if decision.upcoming is None:
        return decision, None
    if reopen_doubts(journal, ctx, guard.worker_identity.name):
        return _decide_and_start(journal, name, guard)
    endpoint = Claimer(journal.uow, guard.worker_identity).endpoint(ctx)
    if change := account_change(ctx, endpoint.account):
        advance(journal, journal.add(name, change, guard.worker_identity.name))
        return _decide_and_start(journal, name, guard)
    return decision, _start_attempt(
        journal, ctx, decision.upcoming, guard, endpoint.binding, endpoint.account
    )


def _start_attempt(
    journal: Journal,
    ctx: StepContext,
    upcoming: NextAttempt,
    guard: Guard,
    binding: str,
    account: str,
) -> Attempt:
    given = values.text(values.with_decimals(journal.payload(ctx.step.input or "")))
    request = journal.keep(vars(Request("EXTERNAL", "", {}, given)))
    traffic, adapter = journal.uow.traffic, ctx.step.adapter
    attempt = attempt_for(ctx, upcoming, binding, account, request, traffic.breaker(adapter))
    attempt = replace(attempt, guard=guard.id, traceparent=guard.traceparent)
    began = AttemptStarted(attempt, external_jobs.lease_until(attempt))
    cause = upcoming.requested_action.event if upcoming.requested_action else None
    event = journal.add(ctx.step.name, began, guard.worker_identity.name, cause)
    traffic.began(adapter, journal.number, event, attempt, began.lease_until)
    traffic.change(adapter, lambda old: breaker.with_job(old, attempt))
    return attempt


def _is_item_to_come(journal: Journal, name: str) -> bool:
    of_list = None if name in journal.run.steps else journal.run.steps.get(planned_name(name))
    return bool(of_list and of_list.is_list and of_list.flow.item_count is None)


def _guarded_step(journal: Journal, actor: Actor, name: str | None) -> str:
    """Return the named step, or else the run's only external step, if the actor may guard it.

    A refusal also undoes the run's start, or a worker could make the call of the wrong workflow.
    """
    run = journal.run
    if name is not None and name not in run.steps:
        raise Invalid({"step": [f"The run has no such step. {suggestion(name, run.steps)}"]})
    names = [step.name for step in run.forward] if name is None else [name]
    contexts = map(journal.context, names)
    found = [ctx for ctx in contexts if not external_jobs.is_for_a_worker(ctx)]
    if len(found) != 1:
        raise Invalid({"step": [words.not_one([ctx.step.name for ctx in found], name)]})
    if not external_jobs.may_guard(actor, found[0]):
        raise Forbidden(words.FORBIDDEN)
    return found[0].step.name


@frozen
class _GuardAttempt:
    lease: Lease
    is_reported: bool


def _require_attempt(journal: Journal, guard: Guard) -> _GuardAttempt:
    if own := _attempt_of(journal, guard):
        return own
    raise NotFound(words.NO_ATTEMPT)


def _attempt_of(journal: Journal, guard: Guard) -> _GuardAttempt | None:
    """Find the guard's attempt. Only the account that started an attempt may use it."""
    found = None
    for event in journal.history():
        match event.data:
            case AttemptStarted(attempt, lease_until) if attempt.guard == guard.id:
                if event.source != guard.worker_identity.name:
                    raise Forbidden(words.OTHER_ACCOUNT)
                step = journal.run.steps[event.step or ""]
                found = Lease(
                    journal.number, step.name, step.adapter, event.id, attempt, lease_until
                )
            case AttemptReported(attempt) if found and attempt.guard == guard.id:
                return _GuardAttempt(found, is_reported=True)
    return _GuardAttempt(found, is_reported=False) if found else None
