"""The projection: a run and its steps are their events, applied in order."""

from collections.abc import Iterable

from app.policy import corrections, facts, reports, restoring, retention, upgrades
from app.policy import evidence as rules
from app.policy.callbacks import called_back
from app.policy.decisions import decided
from app.policy.facts import Event
from app.policy.frozen import replace
from app.policy.plan import Plan
from app.policy.run import Correction, Run
from app.policy.step import Clearance, Queries, Step
from app.policy.vocabulary import ActionName, RunState, State

_SETS_THE_INPUT = (facts.InputBuilt, facts.InputCorrected, facts.Revised)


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
        {name: Step(name, step.adapter) for name, step in plan.steps.items()},
        RunState.OPEN if fact.confirm_by is None else RunState.PROPOSED,
        fact.confirm_by,
        fact.deadline,
        key_seed=fact.key_seed,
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
        if step.writes.partial:
            step = reports.in_part(step)
        if run.corrections and isinstance(fact, _SETS_THE_INPUT):
            step = replace(step, corrections=len(run.corrections))
    return replace(run, steps={**run.steps, name: step})


def _to_run(run: Run, event: Event) -> Run:
    changed = replace(run, changes=run.changes + 1)
    match event.fact:
        case facts.Crashed():
            return run  # It is written without reading the run, which may be what raised.
        case facts.Revealed():
            return run
        case facts.Purged():
            return retention.purged(changed)
        case facts.Corrected(digest, paths):
            correction = Correction(digest, paths, event.source, event.learned_at)
            return replace(changed, corrections=(*run.corrections, correction))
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
            return reports.began(step, attempt, lease_until)
        case facts.Observed():
            return reports.observed(step, fact)
        case facts.Concluded(state, ending):
            if state is State.PENDING and not step.writes.count and step.input_version == 1:
                step = replace(step, input=None)  # It may name an effect that is being withdrawn.
            return replace(step, claim=state, ending=ending, revision=step.revision + 1)
        case facts.InputBuilt(digest):
            built = replace(
                step, input=digest, unbuilt_with=None, error=None, detail=None, purged=False
            )
            if step.evidence.doubts or step.evidence.references:
                # Only after a restore. Its lookups may have lacked this input.
                queries = Queries(wait_until=step.queries.wait_until)
                return replace(built, queries=queries, revision=step.revision + 1)
            return replace(built, claim=State.READY, revision=step.revision + 1)
        case facts.InputFailed(code, detail, known):
            return replace(step, unbuilt_with=known, error=code, detail=detail)
        case facts.LeaseExpired(attempt, lease_until):
            return reports.expired(step, attempt, lease_until)
        case facts.Cleared(through):
            evidence = rules.cleared(step.evidence, through)
            return replace(step, evidence=evidence, revision=step.revision + 1)
        case facts.Disputed(references):
            return reports.disputed(step, references)
        case facts.Deferred(until):
            until = max(until, step.writes.wait_until)
            return replace(step, writes=replace(step.writes, wait_until=until))
        case facts.Screened(version, demands):
            screened = (version, step.input or "")
            return _with_clearance(
                step, replace(step.clearance, screened=screened, demands=demands)
            )
        case facts.SecretChanged(account):
            return _with_clearance(step, replace(step.clearance, other_account=account))
        case facts.RequestChanged():
            writes = replace(step.writes, changed=True)
            queries = Queries(wait_until=step.queries.wait_until)
            return replace(step, writes=writes, queries=queries, revision=step.revision + 1)
        case facts.Rechecked():
            return upgrades.with_recheck(step, fact)
        case facts.InputCorrected():
            return corrections.with_corrected_input(step, fact)
        case facts.ErrandDropped():
            return replace(step, errand=None)
        case facts.Overran(attempt, until):
            evidence = rules.with_doubt(step.evidence, attempt, until, reported=False)
            return replace(step, evidence=evidence)
        case facts.CalledBack():
            return called_back(step, fact)
        case facts.MayHaveSent():
            return restoring.with_loss(step, fact)
    return decided(step, event)


def _with_clearance(step: Step, new: Clearance) -> Step:
    """The revision moves with what there is to approve, so that nothing is approved unseen."""
    old = step.clearance
    moved = (new.demands, new.other_account) != (old.demands, old.other_account)
    return replace(step, clearance=new, revision=step.revision + moved)
