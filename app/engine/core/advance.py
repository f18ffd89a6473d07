"""Advance a run: ask policy for its next event and add it, until there is none."""

from collections.abc import Iterator
from functools import partial

from app.engine.core import attempt_log, attempt_spans, inputs, later_lookups
from app.engine.core.journal import Journal
from app.policy.events import AttemptStarted, EventData, LeaseExpired, TurnCame
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.rules import corrections, reports, transitions, upgrades
from app.policy.rules.workflows import flow, rollback
from app.storage.runtime import turns


def advance(journal: Journal, cause: int | None = None) -> None:
    """Add every event that is due for the run. `cause` is the event that prompted this."""
    uow = journal.uow
    if journal.may_hold_reports:
        _apply_kept_reports(journal)
    if data := transitions.time_up(journal.run, uow.now):
        cause = journal.add(None, data)
    if journal.run.awaits_turn and turns.is_held_by(uow.conn, journal.number):
        cause = journal.add(None, TurnCame())
    _advance_steps(journal, cause)
    while due := transitions.due_after_steps(journal.run, journal.awake(), uow.global_state):
        for name, data in due:
            journal.add(name, data, caused_by=cause)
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
    if attempt.unused_key:
        observation = later_lookups.checked(journal, name, observation)
    if observation.reply:
        journal.replies |= {observation.reply}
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
    if refused := rollback.access_refused(ctx, data):
        journal.add(name, refused, caused_by=reported)
    if disputed := reports.dispute(ctx, data):
        cause = journal.add(name, disputed, caused_by=reported)
        ctx = journal.context(name)
    if cleared := reports.confirmed_absence(ctx, data):
        cause = journal.add(name, cleared, caused_by=reported)
    advance(journal, cause)
    attempt_spans.ended(journal, name, attempt, observation, data.late)


def _apply_kept_reports(journal: Journal) -> None:
    """Apply the reports that were stored unapplied when the run was quarantined."""
    journal.may_hold_reports = False
    for began, observation in reports.kept_reports(journal.uow.events(journal.number)):
        assert isinstance(began.data, AttemptStarted)
        add_report(
            journal, began.step or "", began.data.attempt, observation, began.source, began.id
        )


def _advance_steps(journal: Journal, cause: int | None) -> None:
    journal.scopes.clear()  # What earlier steps give may have changed since the last pass.
    for name in _in_order(journal):
        latest, expired = cause, None
        while data := _next_event(journal, name):
            if isinstance(data, LeaseExpired):
                latest, expired = journal.add(name, data, happened_at=data.lease_until), data
            else:
                latest = journal.add(name, data, caused_by=latest)
        if expired:
            _tell_of_expiry(journal, name, expired)


def _tell_of_expiry(journal: Journal, name: str, expired: LeaseExpired) -> None:
    run, attempt = journal.run, expired.attempt
    about = (name, run.steps[name].adapter, attempt, run.traceparent)
    journal.uow.once_committed.append(partial(attempt_log.lease_expired, *about))
    silence = Observation(Outcome.UNCLEAR, expired.lease_until, ErrorCode.LEASE_EXPIRED)
    attempt_spans.ended(journal, name, attempt, silence)


def _in_order(journal: Journal) -> Iterator[str]:
    """Yield the steps that need a look, each after those that its state depends on.

    That is the compensations, and then the workflow's steps, with a list after its items. Advancing
    one step can wake a later one, so the steps are chosen as they are reached.
    """
    steps = journal.run.steps
    yield from [name for name in journal.awake() if steps[name].parent]
    for step in journal.run.planned_steps:
        if step.is_list:
            if step.flow.item_count is None and journal.is_awake(step.name):
                yield step.name
            steps, prefix = journal.run.steps, f"{step.name}."
            yield from [n for n in journal.awake() if n.startswith(prefix) and steps[n].item]
        if journal.is_awake(step.name):
            yield step.name


def _next_event(journal: Journal, name: str) -> EventData | None:
    ctx = journal.context(name)
    if due := flow.due_preparation(ctx):
        return inputs.prepare(journal, ctx, due)
    if ctx.run.corrections and corrections.is_behind(ctx):
        return inputs.follow_correction(journal, ctx.step)
    if upgrades.needs_recheck(ctx):
        return inputs.recheck(journal, ctx)
    if transitions.needs_rule_evaluation(ctx):
        return inputs.evaluate_rules(journal, ctx.step)
    return transitions.next_step_event(ctx)
