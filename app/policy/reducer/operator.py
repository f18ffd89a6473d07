"""How a step changes with what people decide."""

from app.policy.events import (
    ActionTaken,
    Approved,
    Event,
    InputRevised,
    ManualReceipt,
    RiskAccepted,
    Stopped,
    UncertaintyAccepted,
    Waived,
)
from app.policy.model.enums import ActionName
from app.policy.model.frozen import replace
from app.policy.model.step import Queries, RequestedAction, Step
from app.policy.reducer.attempts import refused
from app.policy.reducer.evidence import after_receipt
from app.policy.reducer.inputs import with_new_key
from app.policy.rules.write_permission import is_long

REQUESTABLE = (ActionName.CHECK, ActionName.RETRY, ActionName.RISK_DUPLICATE)


def decided(step: Step, event: Event) -> Step:
    """The command itself moves the revision, once, for all that follows it."""
    match data := event.data:
        case ActionTaken(action, operation):
            step = replace(step, revision=step.revision + 1)
            if action in REQUESTABLE:
                step = replace(
                    step,
                    requested_action=RequestedAction(action, operation, event.learned_at, event.id),
                )
            if action is ActionName.RETRY:
                granted = replace(
                    step.writes,
                    attempts_allowed=step.writes.attempts_used + 1,
                    needs_manual_retry=False,
                )
                step = replace(step, writes=granted)
        case InputRevised(digest):
            step = replace(with_new_key(step), input=digest)
        case Approved():
            step = _approved(step, data, event.learned_at)
        case ManualReceipt():
            evidence, writes = after_receipt(step.evidence, data), step.writes
            step = replace(step, evidence=evidence, writes=replace(writes, needs_manual_retry=True))
            step = refused(step, data.reason) if data.refused else step
            if step.requested_action:
                step = replace(
                    step, requested_action=replace(step.requested_action, overtaken=True)
                )
        case RiskAccepted():
            doubts = tuple(replace(doubt, risked=True) for doubt in step.evidence.doubts)
            step = replace(step, evidence=replace(step.evidence, doubts=doubts))
        case UncertaintyAccepted(_, proceed):
            step = with_accepted_doubt(step, proceed)
        case Waived(_, proceed, references):
            excused = (*step.decisions.excused, *references)
            waived = step.decisions.waived or not references
            step = replace(
                step,
                decisions=replace(step.decisions, waived=waived, excused=excused, proceed=proceed),
            )
        case Stopped():
            step = replace(step, decisions=replace(step.decisions, stopped=True))
    return step


def with_accepted_doubt(step: Step, proceed: bool) -> Step:
    """Evidence of absence must not set the step writing again.

    It ends a forward step. A withdrawal or a release is still owed, and waits for a person.
    """
    doubts = tuple(replace(doubt, closed=True) for doubt in step.evidence.doubts)
    step = replace(step, evidence=replace(step.evidence, doubts=doubts))
    if step.parent is not None:
        step = replace(step, writes=replace(step.writes, needs_manual_retry=True))
    return replace(
        step, decisions=replace(step.decisions, proceed=proceed, stopped=not step.parent)
    )


def _approved(step: Step, data: Approved, now: float) -> Step:
    granted = tuple((rule_match.version, step.input or "") for rule_match in data.rules)
    approvals = replace(step.approvals, granted=(*step.approvals.granted, *granted))
    writes, queries = step.writes, step.queries
    if data.account is not None:
        approvals = replace(approvals, other_account=None)
        writes, queries = replace(writes, accounts=(*writes.accounts, data.account)), Queries()
    if data.lifts_wait and is_long(writes.wait_until, now):
        writes = replace(writes, wait_until=0.0)
    return replace(step, approvals=approvals, writes=writes, queries=queries)
