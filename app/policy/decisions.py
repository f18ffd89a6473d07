"""How a step changes with what people decide."""

from app.policy import evidence as rules
from app.policy import facts
from app.policy.authority import is_long
from app.policy.corrections import with_new_key
from app.policy.facts import Event
from app.policy.frozen import replace
from app.policy.reports import refused
from app.policy.step import Errand, Queries, Step
from app.policy.vocabulary import ActionName

ERRANDS = (ActionName.CHECK, ActionName.RETRY, ActionName.RISK_DUPLICATE)


def decided(step: Step, event: Event) -> Step:
    """The command itself moves the revision, once, for all that follows it."""
    match fact := event.fact:
        case facts.Commanded(action, operation):
            step = replace(step, revision=step.revision + 1)
            if action in ERRANDS:
                step = replace(step, errand=Errand(action, operation, event.learned_at, event.id))
            if action is ActionName.RETRY:
                granted = replace(step.writes, granted=step.writes.spent + 1, held=False)
                step = replace(step, writes=granted)
        case facts.Revised(digest):
            step = replace(with_new_key(step), input=digest)
        case facts.Approved():
            step = _approved(step, fact, event.learned_at)
        case facts.Vouched():
            evidence, writes = rules.after_receipt(step.evidence, fact), step.writes
            step = replace(step, evidence=evidence, writes=replace(writes, held=True))
            step = refused(step, fact.reason) if fact.refused else step
            if step.errand:
                step = replace(step, errand=replace(step.errand, overtaken=True))
        case facts.RiskAccepted():
            doubts = tuple(replace(doubt, risked=True) for doubt in step.evidence.doubts)
            step = replace(step, evidence=replace(step.evidence, doubts=doubts))
        case facts.UncertaintyAccepted(_, proceed):
            step = with_accepted_doubt(step, proceed)
        case facts.Waived(_, proceed, references):
            excused = (*step.rulings.excused, *references)
            waived = step.rulings.waived or not references
            step = replace(
                step, rulings=replace(step.rulings, waived=waived, excused=excused, proceed=proceed)
            )
        case facts.Stopped():
            step = replace(step, rulings=replace(step.rulings, stopped=True))
    return step


def with_accepted_doubt(step: Step, proceed: bool) -> Step:
    """Evidence of absence must not set the step writing again.

    It ends a forward step. A withdrawal or a release is still owed, and waits for a person.
    """
    doubts = tuple(replace(doubt, closed=True) for doubt in step.evidence.doubts)
    step = replace(step, evidence=replace(step.evidence, doubts=doubts))
    if step.parent is not None:
        step = replace(step, writes=replace(step.writes, held=True))
    return replace(step, rulings=replace(step.rulings, proceed=proceed, stopped=not step.parent))


def _approved(step: Step, fact: facts.Approved, now: float) -> Step:
    granted = tuple((demand.version, step.input or "") for demand in fact.rules)
    clearance = replace(step.clearance, approvals=(*step.clearance.approvals, *granted))
    writes, queries = step.writes, step.queries
    if fact.account is not None:
        clearance = replace(clearance, other_account=None)
        writes, queries = replace(writes, accounts=(*writes.accounts, fact.account)), Queries()
    if fact.lifts_wait and is_long(writes.wait_until, now):
        writes = replace(writes, wait_until=0.0)
    return replace(step, clearance=clearance, writes=writes, queries=queries)
