"""The projection: a run and its steps are their events, applied in order."""

from collections.abc import Iterable

from app.policy import evidence as rules
from app.policy import facts
from app.policy.attempt import Attempt, Observation
from app.policy.facts import Event
from app.policy.frozen import replace
from app.policy.plan import Plan
from app.policy.run import Run
from app.policy.step import Errand, Queries, Step, Writes
from app.policy.vocabulary import ActionName, ErrorCode, Kind, Outcome, RunState, State

ERRANDS = (ActionName.CHECK, ActionName.RETRY, ActionName.RISK_DUPLICATE)


def start(run_id: str, event: Event, plan: Plan) -> Run:
    fact = event.fact
    assert isinstance(fact, facts.Started)
    return Run(
        run_id,
        fact.workflow,
        fact.version,
        fact.input,
        event.source,
        fact.test,
        event.happened_at,
        RunState.OPEN if fact.confirm_by is None else RunState.PROPOSED,
        fact.confirm_by,
        fact.deadline,
        steps={name: Step(name, step.adapter) for name, step in plan.steps.items()},
    )


def replay(run_id: str, events: Iterable[Event], plan: Plan) -> Run:
    first, *rest = events
    run = start(run_id, first, plan)
    for event in rest:
        run = apply(run, event)
    return run


def apply(run: Run, event: Event) -> Run:
    name, fact = event.step, event.fact
    if name is None:
        return _to_run(run, event)
    if isinstance(fact, facts.Linked):
        step = Step(name, fact.adapter, fact.direction, fact.parent, fact.target)
    else:
        step = _to_step(run.steps[name], event)
    return replace(run, steps={**run.steps, name: step})


def _to_run(run: Run, event: Event) -> Run:
    changed = replace(run, changes=run.changes + 1)
    match event.fact:
        case facts.Crashed():
            return run  # It is written without reading the run, which may be what raised.
        case facts.Closed():
            return replace(changed, state=RunState.CLOSED)
        case facts.Confirmed(deadline):
            return replace(changed, state=RunState.OPEN, deadline=deadline)
        case facts.Expired():
            return replace(changed, state=RunState.EXPIRED)
        case facts.Overdue():
            return replace(changed, overdue=True)
        case facts.Stopped():
            return replace(changed, stopped=True)
        case facts.Reopened():
            return replace(changed, state=RunState.OPEN, handled_by=None)
        case facts.Commanded(ActionName.MARK_HANDLED):
            return replace(changed, handled_by=event.source)
    return changed


def _to_step(step: Step, event: Event) -> Step:
    match fact := event.fact:
        case facts.Began(attempt, lease_until):
            return _began(step, attempt, lease_until)
        case facts.Observed():
            return _observed(step, fact)
        case facts.Concluded(state, ending):
            return replace(step, claim=state, ending=ending, revision=step.revision + 1)
        case facts.InputBuilt(digest):
            built = replace(step, input=digest, unbuilt_with=None, error=None, detail=None)
            return replace(built, claim=State.READY, revision=step.revision + 1)
        case facts.InputFailed(code, detail, known):
            return replace(step, unbuilt_with=known, error=code, detail=detail)
        case facts.LeaseExpired(attempt, lease_until):
            return _expired(step, attempt, lease_until)
        case facts.Cleared(through):
            evidence = rules.cleared(step.evidence, through)
            return replace(step, evidence=evidence, revision=step.revision + 1)
        case facts.Deferred(until):
            until = max(until, step.writes.wait_until)
            return replace(step, writes=replace(step.writes, wait_until=until))
        case facts.Screened(version, demands):
            screened = (version, step.input or "")
            return replace(
                step, clearance=replace(step.clearance, screened=screened, demands=demands)
            )
        case facts.SecretChanged(account):
            return replace(step, clearance=replace(step.clearance, other_account=account))
        case facts.ErrandDropped():
            return replace(step, errand=None)
    return _decided(step, event)


def _decided(step: Step, event: Event) -> Step:
    """What people do. The command itself moves the revision, once, for all that follows it."""
    match fact := event.fact:
        case facts.Commanded(action, operation):
            step = replace(step, revision=step.revision + 1)
            if action in ERRANDS:
                step = replace(step, errand=Errand(action, operation, event.learned_at, event.id))
            if action is ActionName.RETRY:
                granted = replace(step.writes, granted=step.writes.spent + 1, held=False)
                step = replace(step, writes=granted)
        case facts.Revised(digest):
            writes = Writes(count=step.writes.count, wait_until=step.writes.wait_until)
            step = replace(step, input=digest, input_version=step.input_version + 1, writes=writes)
            step = replace(step, error=None, detail=None, queries=Queries())
        case facts.Approved():
            step = _approved(step, fact)
        case facts.Vouched():
            writes = replace(step.writes, held=True)
            if fact.refused:
                writes = replace(writes, outcome=Outcome.REJECTED)
                step = replace(step, error=ErrorCode.REJECTED, detail=fact.reason)
            step = replace(step, evidence=rules.after_receipt(step.evidence, fact), writes=writes)
        case facts.RiskAccepted():
            doubts = tuple(replace(doubt, risked=True) for doubt in step.evidence.doubts)
            step = replace(step, evidence=replace(step.evidence, doubts=doubts))
        case facts.UncertaintyAccepted(_, proceed):
            doubts = tuple(replace(doubt, closed=True) for doubt in step.evidence.doubts)
            # Stopped too, so that evidence of absence does not start a closed step writing again.
            rulings = replace(step.rulings, proceed=proceed, stopped=True)
            step = replace(step, evidence=replace(step.evidence, doubts=doubts), rulings=rulings)
        case facts.Waived(_, proceed, references):
            excused = (*step.rulings.excused, *references)
            waived = step.rulings.waived or not references
            step = replace(
                step, rulings=replace(step.rulings, waived=waived, excused=excused, proceed=proceed)
            )
        case facts.Stopped():
            step = replace(step, rulings=replace(step.rulings, stopped=True))
    return step


def _approved(step: Step, fact: facts.Approved) -> Step:
    granted = tuple((demand.version, step.input or "") for demand in fact.rules)
    clearance = replace(step.clearance, approvals=(*step.clearance.approvals, *granted))
    writes, queries = step.writes, step.queries
    if fact.account is not None:
        clearance = replace(clearance, other_account=None)
        writes, queries = replace(writes, accounts=(*writes.accounts, fact.account)), Queries()
    if fact.lifts_wait:
        writes = replace(writes, wait_until=0.0)
    return replace(step, clearance=clearance, writes=writes, queries=queries)


def _began(step: Step, attempt: Attempt, lease_until: float) -> Step:
    writes = step.writes
    if attempt.kind is Kind.WRITE:
        writes = replace(writes, count=writes.count + 1, spent=writes.spent + 1)
        if not step.evidence.doubts:
            writes = replace(
                writes,
                binding=attempt.binding,
                request=attempt.request,
                accounts=(attempt.account,),
            )
    return replace(
        step,
        leases=attempt.lease,
        flight=attempt,
        lease_until=lease_until,
        errand=None if attempt.operation else step.errand,
        writes=writes,
    )


def _observed(step: Step, fact: facts.Observed) -> Step:
    attempt, seen, before = fact.attempt, fact.seen, step.evidence
    if rules.disputes_a_person(before, fact):
        return replace(step, evidence=rules.without_vouched(before), revision=step.revision + 1)
    evidence = rules.after_observation(before, fact)
    moved = evidence.references != before.references
    step = replace(step, evidence=evidence, revision=step.revision + moved)
    if not fact.late:
        step = replace(step, flight=None, lease_until=None)
    if attempt.kind is not Kind.WRITE:
        return _queried(step, fact, refused=evidence.refused != before.refused)
    is_latest = attempt.key.endswith(f"-v{step.input_version}") and step.flight is None
    if not fact.late or (is_latest and step.error is ErrorCode.LEASE_EXPIRED):
        return _wrote(step, attempt, seen)
    # A doubt that a late report has opened again is looked up afresh.
    return replace(step, queries=Queries()) if evidence.doubts != before.doubts else step


def _queried(step: Step, fact: facts.Observed, refused: bool) -> Step:
    seen = fact.seen
    if refused:
        writes = replace(step.writes, outcome=Outcome.REJECTED)
        step = replace(step, writes=writes, error=ErrorCode.REJECTED, detail=seen.detail)
    if fact.late or seen.code is ErrorCode.WITHHELD:
        return step
    count = step.queries.count + 1
    wait_until = seen.retry_at or 0.0
    return replace(step, queries=Queries(count, fact.attempt.began_at, seen.ended_at, wait_until))


def _wrote(step: Step, attempt: Attempt, seen: Observation) -> Step:
    writes = step.writes
    limited = seen.outcome is Outcome.RATE_LIMITED
    first_sent_at = writes.first_sent_at
    if seen.outcome is not Outcome.NOT_SENT and first_sent_at is None:
        first_sent_at = attempt.began_at
    writes = replace(
        writes,
        # Rule 9: waiting uses up no attempts. Nor does a write that the worker held back.
        spent=writes.spent - (limited or seen.code is ErrorCode.WITHHELD),
        limited=writes.limited + 1 if limited else 0,
        first_sent_at=first_sent_at,
        ended_at=seen.ended_at,
        outcome=seen.outcome,
    )
    queries = Queries(wait_until=step.queries.wait_until) if step.queries.count else step.queries
    return replace(step, writes=writes, queries=queries, error=seen.code, detail=seen.detail)


def _expired(step: Step, attempt: Attempt, lease_until: float) -> Step:
    step = replace(step, flight=None, lease_until=None)
    if attempt.kind is not Kind.WRITE:
        return step
    quiet_at = lease_until + attempt.timeout
    evidence = rules.with_doubt(step.evidence, attempt, quiet_at, reported=False)
    unheard = Observation(Outcome.UNCLEAR, lease_until, ErrorCode.LEASE_EXPIRED)
    return _wrote(replace(step, evidence=evidence), attempt, unheard)
