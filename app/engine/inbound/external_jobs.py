"""A job's guard: committing a write's identity for it, and recording what it then reports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from app import values
from app.adapters.external import JobReport, result_of_report
from app.adapters.http.render import Request
from app.definitions.suggestions import suggestion
from app.engine.commands.start import Intent, start_runs
from app.engine.commands.submit import visible_run
from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import Forbidden, IdInUse, Invalid, NotFound
from app.engine.worker import metrics
from app.engine.worker.claim import Claimer
from app.engine.worker.leases import Lease, Report, WorkerIdentity, record
from app.policy.access import Actor
from app.policy.events import AttemptReported, AttemptStarted
from app.policy.model.attempt import Attempt
from app.policy.model.context import StepContext, context_of
from app.policy.model.frozen import replace
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.rules import external_jobs
from app.policy.rules.external_jobs import GuardDecision, GuardVerdict
from app.policy.rules.next_attempt import NextAttempt, account_change, attempt_for
from app.storage.runtime import runs
from app.storage.store import LockScope
from app.wording import guards as words

T = TypeVar("T")
# Puts the answer into words inside the transaction, so that it describes the run that was judged.
View = Callable[[Journal, str, GuardDecision, Attempt | None], T]


@dataclass(frozen=True)
class Guard:
    """One delivery of a job. Its id makes each of its requests safe to repeat."""

    id: str
    run: str
    actor: Actor
    environment: Mapping[str, str]

    @property
    def worker_identity(self) -> WorkerIdentity:
        return WorkerIdentity(f"job {self.actor.name}", 0.0, self.environment)


def begin(
    engine: Engine, guard: Guard, step: str | None, intent: Intent | None, view: View[T]
) -> T:
    """Rule 1. With an intent, the run is started first unless it has been."""
    if intent is not None:
        with engine.read_only() as uow:
            _check_before_starting(uow, guard, step, intent)
        start_runs(engine, guard.actor, [intent], field="")
    with engine.transaction(LockScope.RUN) as uow:
        journal = visible_run(uow, guard.actor, guard.run)
        name = _guarded(journal.run, uow, guard.actor, step)
        advance(journal)
        if journal.run.steps[name].writes.count and (own := _attempt_of(journal, guard)):
            if own.lease.step != name:
                raise IdInUse(words.OTHER_STEP)
            # The first answer was lost, or this is a copy of the request that came late.
            attempt = own.lease.attempt
            is_live = external_jobs.may_still_send(journal.context(name), attempt)
            return view(
                journal,
                name,
                GuardDecision(GuardVerdict.SEND if is_live else GuardVerdict.SPENT),
                attempt,
            )
        return view(journal, name, *_admit(journal, name, guard))


def report(engine: Engine, guard: Guard, job_report: JobReport, view: View[T]) -> T:
    """Rule 6: kept however late it comes, and once however often."""
    with engine.transaction(LockScope.RUN) as uow:
        journal, own = _own(uow, guard)
        name, attempt = own.lease.step, own.lease.attempt
        if not own.is_reported:
            adapter = uow.catalog.binding(attempt.binding).adapter
            attempt_result = result_of_report(job_report, adapter, guard.environment, uow.now)
            record(journal, guard.worker_identity, Report(own.lease, attempt_result))
            metrics.job_ended(
                uow,
                guard.worker_identity.name,
                name,
                adapter.contract.adapter,
                attempt,
                attempt_result.observation,
            )
        advance(journal)
        decision = external_jobs.decide(journal.context(name))
        if decision.verdict is GuardVerdict.SEND:
            decision = GuardDecision(
                GuardVerdict.WAIT, until=uow.now
            )  # That is for another guard to ask.
        return view(journal, name, decision, None)


def overrun(engine: Engine, guard: Guard) -> float:
    """Records that the block is still running. Returns the seconds until it must say so again."""
    with engine.transaction(LockScope.RUN) as uow:
        journal, own = _own(uow, guard)
        lease = own.lease
        if not own.is_reported:
            advance(journal)
            data = external_jobs.overrun(lease.attempt, uow.now)
            advance(journal, journal.add(lease.step, data, guard.worker_identity.name, lease.event))
        return external_jobs.next_notice_at(lease.attempt, uow.now) - uow.now


def _admit(journal: Journal, name: str, guard: Guard) -> tuple[GuardDecision, Attempt | None]:
    ctx = journal.context(name)
    decision = external_jobs.decide(ctx)
    if decision.upcoming is None:
        return decision, None
    endpoint = Claimer(journal.uow, guard.worker_identity).endpoint(ctx)
    if change := account_change(ctx, endpoint.account):
        advance(journal, journal.add(name, change, guard.worker_identity.name))
        return _admit(journal, name, guard)
    return decision, _commit(
        journal, ctx, decision.upcoming, guard, endpoint.binding, endpoint.account
    )


def _commit(
    journal: Journal,
    ctx: StepContext,
    upcoming: NextAttempt,
    guard: Guard,
    binding: str,
    account: str,
) -> Attempt:
    given = values.text(values.with_decimals(journal.payload(ctx.step.input or "")))
    request = journal.keep(vars(Request("EXTERNAL", "", {}, given)))
    attempt = replace(attempt_for(ctx, upcoming, binding, account, request), guard=guard.id)
    began = AttemptStarted(attempt, external_jobs.lease_until(attempt))
    journal.add(
        ctx.step.name,
        began,
        guard.worker_identity.name,
        upcoming.requested_action.event if upcoming.requested_action else None,
    )
    return attempt


def _check_before_starting(uow: UnitOfWork, guard: Guard, step: str | None, intent: Intent) -> None:
    """A guard on the wrong workflow would otherwise have a worker make the call."""
    workflow = uow.definitions.workflows.get(intent.workflow)
    if workflow is not None and not runs.numbers_of(uow.conn, [intent.id]):
        plan, who = workflow.plan, guard.actor
        steps = {name: Step(name, planned.adapter) for name, planned in plan.steps.items()}
        run = Run(intent.id, plan.workflow, plan.version, "", who.name, False, 0.0, steps=steps)
        _guarded(run, uow, who, step)


def _guarded(run: Run, uow: UnitOfWork, actor: Actor, name: str | None) -> str:
    """The step that is named, or else the run's only external one."""
    if name is not None and name not in run.steps:
        raise Invalid({"step": [f"The run has no such step. {suggestion(name, run.steps)}"]})
    names = [step.name for step in run.forward] if name is None else [name]
    contexts = (context_of(run, each, uow.global_state) for each in names)
    found = [ctx for ctx in contexts if not external_jobs.is_for_a_worker(ctx)]
    if len(found) != 1:
        raise Invalid({"step": [words.not_one([ctx.step.name for ctx in found], name)]})
    if not external_jobs.may_guard(actor, found[0]):
        raise Forbidden(words.FORBIDDEN)
    return found[0].step.name


@dataclass(frozen=True)
class _Begun:
    lease: Lease
    is_reported: bool


def _own(uow: UnitOfWork, guard: Guard) -> tuple[Journal, _Begun]:
    journal = visible_run(uow, guard.actor, guard.run)
    if own := _attempt_of(journal, guard):
        return journal, own
    raise NotFound(words.NO_ATTEMPT)


def _attempt_of(journal: Journal, guard: Guard) -> _Begun | None:
    """Only the account that began an attempt can speak for it."""
    found = None
    for event in runs.load_events(journal.uow.conn, journal.number):
        match event.data:
            case AttemptStarted(attempt, lease_until) if attempt.guard == guard.id:
                if event.source != guard.worker_identity.name:
                    raise Forbidden(words.OTHER_ACCOUNT)
                step = journal.run.steps[event.step or ""]
                found = Lease(
                    journal.number, step.name, step.adapter, event.id, attempt, lease_until
                )
            case AttemptReported(attempt) if found and attempt.guard == guard.id:
                return _Begun(found, is_reported=True)
    return _Begun(found, is_reported=False) if found else None
