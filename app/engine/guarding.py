"""A job's guard: committing a write's identity for it, and recording what it then reports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from app import values
from app.adapters.external import Told, finding_of
from app.adapters.request import Request
from app.definitions.mends import suggestion
from app.engine import meter
from app.engine.claiming import Claimer
from app.engine.commanding import visible_run
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.journal import Journal
from app.engine.recording import record
from app.engine.refusals import Forbidden, IdInUse, Invalid, NotFound
from app.engine.settling import settle
from app.engine.starting import Intent, start_runs
from app.engine.tickets import Hand, Report, Ticket
from app.policy import attempts, facts, guards
from app.policy.access import Actor
from app.policy.attempt import Attempt
from app.policy.case import Case, case_of
from app.policy.frozen import replace
from app.policy.guards import Ruling, Verdict
from app.policy.moves import Move
from app.policy.run import Run
from app.policy.step import Step
from app.storage import runs
from app.storage.store import Company
from app.wording import guards as words

T = TypeVar("T")
# Puts the answer into words inside the transaction, so that it describes the run that was judged.
View = Callable[[Journal, str, Ruling, Attempt | None], T]


@dataclass(frozen=True)
class Guard:
    """One delivery of a job. Its id makes each of its requests safe to repeat."""

    id: str
    run: str
    actor: Actor
    environment: Mapping[str, str]

    @property
    def hand(self) -> Hand:
        return Hand(f"job {self.actor.name}", 0.0, self.environment)


def begin(
    engine: Engine, guard: Guard, step: str | None, intent: Intent | None, view: View[T]
) -> T:
    """Rule 1. With an intent, the run is started first unless it has been."""
    if intent is not None:
        with engine.reading() as desk:
            _check_before_starting(desk, guard, step, intent)
        start_runs(engine, guard.actor, [intent], field="")
    with engine.changing(Company.ANY) as desk:
        journal = visible_run(desk, guard.actor, guard.run)
        name = _guarded(journal.run, desk, guard.actor, step)
        settle(journal)
        if journal.run.steps[name].writes.count and (own := _attempt_of(journal, guard)):
            if own.ticket.step != name:
                raise IdInUse(words.OTHER_STEP)
            # The first answer was lost, or this is a copy of the request that came late.
            attempt = own.ticket.attempt
            is_live = guards.may_still_send(journal.case(name), attempt)
            return view(journal, name, Ruling(Verdict.SEND if is_live else Verdict.SPENT), attempt)
        return view(journal, name, *_admit(journal, name, guard))


def report(engine: Engine, guard: Guard, told: Told, view: View[T]) -> T:
    """Rule 6: kept however late it comes, and once however often."""
    with engine.changing(Company.ANY) as desk:
        journal, own = _own(desk, guard)
        name, attempt = own.ticket.step, own.ticket.attempt
        if not own.is_reported:
            adapter = desk.catalog.binding(attempt.binding).adapter
            finding = finding_of(told, adapter, guard.environment, desk.now)
            record(journal, guard.hand, Report(own.ticket, finding))
            meter.job_ended(
                desk, guard.hand.name, name, adapter.contract.adapter, attempt, finding.seen
            )
        settle(journal)
        ruling = guards.ruling(journal.case(name))
        if ruling.verdict is Verdict.SEND:
            ruling = Ruling(Verdict.WAIT, until=desk.now)  # That is for another guard to ask.
        return view(journal, name, ruling, None)


def overrun(engine: Engine, guard: Guard) -> float:
    """Records that the block is still running. Returns the seconds until it must say so again."""
    with engine.changing(Company.ANY) as desk:
        journal, own = _own(desk, guard)
        ticket = own.ticket
        if not own.is_reported:
            settle(journal)
            fact = guards.overrun(ticket.attempt, desk.now)
            settle(journal, journal.add(ticket.step, fact, guard.hand.name, ticket.event))
        return guards.next_notice_at(ticket.attempt, desk.now) - desk.now


def _admit(journal: Journal, name: str, guard: Guard) -> tuple[Ruling, Attempt | None]:
    case = journal.case(name)
    ruling = guards.ruling(case)
    if ruling.move is None:
        return ruling, None
    endpoint = Claimer(journal.desk, guard.hand).endpoint(case)
    if change := attempts.account_change(case, endpoint.account):
        settle(journal, journal.add(name, change, guard.hand.name))
        return _admit(journal, name, guard)
    return ruling, _commit(journal, case, ruling.move, guard, endpoint.binding, endpoint.account)


def _commit(
    journal: Journal, case: Case, move: Move, guard: Guard, binding: str, account: str
) -> Attempt:
    given = values.text(values.with_decimals(journal.payload(case.step.input or "")))
    request = journal.keep(vars(Request("EXTERNAL", "", {}, given)))
    attempt = replace(attempts.attempt_for(case, move, binding, account, request), guard=guard.id)
    began = facts.Began(attempt, guards.lease_until(attempt))
    journal.add(case.step.name, began, guard.hand.name, move.errand.event if move.errand else None)
    return attempt


def _check_before_starting(desk: Desk, guard: Guard, step: str | None, intent: Intent) -> None:
    """A guard on the wrong workflow would otherwise have a worker make the call."""
    workflow = desk.definitions.workflows.get(intent.workflow)
    if workflow is not None and not runs.numbers_of(desk.link, [intent.id]):
        plan, who = workflow.plan, guard.actor
        steps = {name: Step(name, planned.adapter) for name, planned in plan.steps.items()}
        run = Run(intent.id, plan.workflow, plan.version, "", who.name, False, 0.0, steps=steps)
        _guarded(run, desk, who, step)


def _guarded(run: Run, desk: Desk, actor: Actor, name: str | None) -> str:
    """The step that is named, or else the run's only external one."""
    if name is not None and name not in run.steps:
        raise Invalid({"step": [f"The run has no such step. {suggestion(name, run.steps)}"]})
    names = [step.name for step in run.forward] if name is None else [name]
    cases = (case_of(run, each, desk.world) for each in names)
    found = [case for case in cases if not guards.is_for_a_worker(case)]
    if len(found) != 1:
        raise Invalid({"step": [words.not_one([case.step.name for case in found], name)]})
    if not guards.may_guard(actor, found[0]):
        raise Forbidden(words.FORBIDDEN)
    return found[0].step.name


@dataclass(frozen=True)
class _Begun:
    ticket: Ticket
    is_reported: bool


def _own(desk: Desk, guard: Guard) -> tuple[Journal, _Begun]:
    journal = visible_run(desk, guard.actor, guard.run)
    if own := _attempt_of(journal, guard):
        return journal, own
    raise NotFound(words.NO_ATTEMPT)


def _attempt_of(journal: Journal, guard: Guard) -> _Begun | None:
    """Only the account that began an attempt can speak for it."""
    found = None
    for event in runs.load_events(journal.desk.link, journal.number):
        match event.fact:
            case facts.Began(attempt, lease_until) if attempt.guard == guard.id:
                if event.source != guard.hand.name:
                    raise Forbidden(words.OTHER_ACCOUNT)
                step = journal.run.steps[event.step or ""]
                found = Ticket(
                    journal.number, step.name, step.adapter, event.id, attempt, lease_until
                )
            case facts.Observed(attempt) if found and attempt.guard == guard.id:
                return _Begun(found, is_reported=True)
    return _Begun(found, is_reported=False) if found else None
