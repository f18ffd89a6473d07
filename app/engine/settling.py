"""Adding to a run whatever policy says follows, until nothing does."""

from functools import partial

from app.engine import inputs, meter
from app.engine.journal import Journal
from app.policy import attempts, consequences, corrections, facts, upgrades
from app.policy.attempt import Attempt, Observation
from app.policy.facts import Fact


def settle(journal: Journal, cause: int | None = None) -> None:
    desk = journal.desk
    if journal.may_hold_reports:
        _add_kept_reports(journal)
    if fact := consequences.time_up(journal.run, desk.now):
        cause = journal.add(None, fact)
    _settle_steps(journal, cause)
    while _release(journal, cause):
        _settle_steps(journal, cause)
    if fact := consequences.for_run(journal.run, desk.world):
        journal.add(None, fact, caused_by=journal.last_event)
    journal.is_settled = True


def add_report(
    journal: Journal, name: str, attempt: Attempt, seen: Observation, source: str, began: int
) -> None:
    """Add what an attempt saw and all that follows. `began` is the event that began it."""
    case = journal.case(name)
    if attempts.lapse(case):
        settle(journal)
        case = journal.case(name)
    fact = attempts.observed(case, attempt, seen)
    cause = observation = journal.add(name, fact, source, began, seen.ended_at)
    case = journal.case(name)
    if deferred := attempts.deferral(case, fact):
        journal.add(name, deferred, caused_by=observation)
        desk, adapter = journal.desk, case.step.adapter
        if deferred.holds_adapter and deferred.until > desk.world.windows.get(adapter, 0.0):
            desk.set_window(adapter, deferred.until)
    if disputed := attempts.dispute(case, fact):
        cause = journal.add(name, disputed, caused_by=observation)
        case = journal.case(name)
    if cleared := attempts.clearance(case, fact):
        cause = journal.add(name, cleared, caused_by=observation)
    settle(journal, cause)


def _add_kept_reports(journal: Journal) -> None:
    journal.may_hold_reports = False
    for began, seen in attempts.kept_reports(journal.desk.events(journal.number)):
        assert isinstance(began.fact, facts.Began)
        add_report(journal, began.step or "", began.fact.attempt, seen, began.source, began.id)


def _settle_steps(journal: Journal, cause: int | None) -> None:
    """Each after those that its claim rests on: the links first, then the steps in their order."""
    steps = journal.run.steps
    for name in sorted(steps, key=lambda name: steps[name].parent is None):
        latest = cause
        while fact := _next_fact(journal, name):
            if isinstance(fact, facts.LeaseExpired):
                latest = journal.add(name, fact, happened_at=fact.lease_until)
                logging = partial(meter.log_lapse, name, steps[name].adapter, fact.attempt)
                journal.desk.once_committed.append(logging)
            else:
                latest = journal.add(name, fact, caused_by=latest)


def _next_fact(journal: Journal, name: str) -> Fact | None:
    case = journal.case(name)
    if consequences.needs_input(case):
        return inputs.build(journal, case.step)
    if case.run.corrections and corrections.is_behind(case):
        return inputs.follow_correction(journal, case.step)
    if upgrades.needs_recheck(case):
        return inputs.recheck(journal, case)
    if consequences.needs_screening(case):
        return inputs.screen(journal, case.step)
    return consequences.for_step(case)


def _release(journal: Journal, cause: int | None) -> bool:
    for name, fact in consequences.due_releases(journal.run, journal.desk.world):
        journal.add(name, fact, caused_by=cause)
        return True
    return False
