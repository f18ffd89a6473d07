"""Advance a run: ask policy for its next event and add it, until there is none."""

from functools import partial

from app.engine.core import attempt_log, inputs
from app.engine.core.journal import Journal
from app.policy.events import AttemptStarted, EventData, LeaseExpired
from app.policy.model.attempt import Attempt, Observation
from app.policy.rules import corrections, dependencies, reports, transitions, upgrades


def advance(journal: Journal, cause: int | None = None) -> None:
    """Add every event that is due for the run. `cause` is the event that prompted this."""
    uow = journal.uow
    if journal.may_hold_reports:
        _apply_kept_reports(journal)
    if data := transitions.time_up(journal.run, uow.now):
        cause = journal.add(None, data)
    _advance_steps(journal, cause)
    while _add_due_release(journal, cause):
        _advance_steps(journal, cause)
    if data := transitions.next_run_event(journal.run, uow.global_state):
        journal.add(None, data, caused_by=journal.last_event)
    journal.is_settled, journal.settled_through = True, journal.last_event


def add_report(
    journal: Journal, name: str, attempt: Attempt, observation: Observation, source: str, began: int
) -> None:
    """Record what an attempt observed, and advance the run. `began` is its starting event."""
    ctx = journal.context(name)
    if reports.expired_lease(ctx):
        advance(journal)
        ctx = journal.context(name)
    data = reports.report_event(ctx, attempt, observation)
    cause = reported = journal.add(name, data, source, began, observation.ended_at)
    ctx = journal.context(name)
    journal.uow.traffic.reported(
        ctx.step.adapter, journal.number, name, began, attempt, observation
    )
    if deferred := reports.requested_wait(ctx, data):
        journal.add(name, deferred, caused_by=reported)
        uow, adapter = journal.uow, ctx.step.adapter
        if deferred.holds_adapter and deferred.until > uow.global_state.windows.get(adapter, 0.0):
            uow.set_window(adapter, deferred.until)
    if disputed := reports.dispute(ctx, data):
        cause = journal.add(name, disputed, caused_by=reported)
        ctx = journal.context(name)
    if cleared := reports.confirmed_absence(ctx, data):
        cause = journal.add(name, cleared, caused_by=reported)
    advance(journal, cause)


def _apply_kept_reports(journal: Journal) -> None:
    """Apply the reports that were stored unapplied when the run was quarantined."""
    journal.may_hold_reports = False
    for began, observation in reports.kept_reports(journal.uow.events(journal.number)):
        assert isinstance(began.data, AttemptStarted)
        add_report(
            journal, began.step or "", began.data.attempt, observation, began.source, began.id
        )


def _advance_steps(journal: Journal, cause: int | None) -> None:
    """Advance the compensations first, and then the forward steps in their order.

    Each step then comes after the steps that its state depends on.
    """
    steps = journal.run.steps
    at_rest = journal.resting_steps()
    # Most runs have no compensations, and are in order already.
    in_order = not dependencies.has_compensations(journal.run)
    for name in steps if in_order else sorted(steps, key=lambda name: steps[name].parent is None):
        if name in at_rest:
            continue
        latest = cause
        while data := _next_event(journal, name):
            if isinstance(data, LeaseExpired):
                latest = journal.add(name, data, happened_at=data.lease_until)
                log = partial(attempt_log.lease_expired, name, steps[name].adapter, data.attempt)
                journal.uow.once_committed.append(log)
            else:
                latest = journal.add(name, data, caused_by=latest)
            at_rest = at_rest and journal.resting_steps()


def _next_event(journal: Journal, name: str) -> EventData | None:
    ctx = journal.context(name)
    if transitions.needs_input(ctx):
        return inputs.build(journal, ctx.step)
    if ctx.run.corrections and corrections.is_behind(ctx):
        return inputs.follow_correction(journal, ctx.step)
    if upgrades.needs_recheck(ctx):
        return inputs.recheck(journal, ctx)
    if transitions.needs_rule_evaluation(ctx):
        return inputs.evaluate_rules(journal, ctx.step)
    return transitions.next_step_event(ctx)


def _add_due_release(journal: Journal, cause: int | None) -> bool:
    for name, data in transitions.due_releases(journal.run, journal.uow.global_state):
        journal.add(name, data, caused_by=cause)
        return True
    return False
