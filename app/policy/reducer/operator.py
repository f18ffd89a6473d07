"""Applies people's actions, receipts, approvals and waivers to a step."""

from typing import assert_never

from app.policy.events import (
    ActionTaken,
    Approved,
    Event,
    ManualReceipt,
    ReceiptRetracted,
    Waived,
    WriteHeld,
)
from app.policy.model.enums import ActionName, Outcome
from app.policy.model.frozen import replace
from app.policy.model.step import Queries, RequestedAction, Step
from app.policy.reducer.attempts import with_queries_reset, with_rejection
from app.policy.reducer.evidence import after_receipt
from app.policy.rules.write_permission import is_long


def _requests_an_attempt(action: ActionName) -> bool:
    """Tell whether a worker carries out the action later. See also `requested_action_blocker`."""
    match action:
        case ActionName.CHECK | ActionName.RETRY | ActionName.RISK_DUPLICATE:
            return True
        case ActionName.ADOPT:
            return False
        case (
            ActionName.WAIT | ActionName.REVISE | ActionName.APPROVE | ActionName.ATTACH_RECEIPT
            | ActionName.WITHDRAW | ActionName.ACCEPT_UNCERTAINTY | ActionName.WAIVE
            | ActionName.STOP | ActionName.CONFIRM | ActionName.MARK_HANDLED | ActionName.RETRACT
        ):  # fmt: skip
            return False
    assert_never(action)


REQUESTABLE = tuple(filter(_requests_an_attempt, ActionName))


def with_action(step: Step, data: ActionTaken, event: Event) -> Step:
    """Record an action. This raises the revision once, for all the events that it causes."""
    step = replace(step, revision=step.revision + 1)
    if data.action in REQUESTABLE:
        requested = RequestedAction(data.action, data.operation, event.learned_at, event.id)
        step = replace(step, requested_action=requested)
    if data.action is ActionName.RETRY:
        allowed = step.writes.attempts_used + 1
        writes = replace(step.writes, attempts_allowed=allowed, needs_manual_retry=False)
        step = replace(step, writes=writes)
    return step


def with_receipt(step: Step, data: ManualReceipt, event: Event) -> Step:
    evidence = after_receipt(step.evidence, data)
    step = _held(replace(step, evidence=evidence, receipts=(*step.receipts, event.id)))
    return with_rejection(step, data.reason) if data.refused else step


def with_retraction(step: Step, data: ReceiptRetracted) -> Step:
    """Give the step the evidence that remains, and start its lookups again."""
    writes = replace(step.writes, changed=step.writes.changed or data.changed)
    if data.evidence.refused_through < writes.lease <= step.evidence.refused_through:
        # Only the receipt said that the latest write was refused.
        outcome = Outcome.UNCLEAR if data.evidence.doubts else Outcome.SUCCEEDED
        step, writes = replace(step, error=None, detail=None), replace(writes, outcome=outcome)
    receipts = tuple(receipt for receipt in step.receipts if receipt != data.receipt)
    step = replace(step, evidence=data.evidence, writes=writes, receipts=receipts)
    return with_queries_reset(_held(step))


def with_hold(step: Step, data: WriteHeld) -> Step:
    """Hold a write. An input that was never used is built again, if it came from the receipt."""
    is_unused = not (step.writes.count or step.evidence.doubts) and step.input_version == 1
    if data.stale_input and is_unused and step.parent is None:
        step = replace(step, input=None)
    return replace(_held(step), revision=step.revision + 1)


def _held(step: Step) -> Step:
    """Let the step be sent only if a person asks from now on."""
    step = replace(step, writes=replace(step.writes, needs_manual_retry=True))
    if step.requested_action:
        step = replace(step, requested_action=replace(step.requested_action, overtaken=True))
    return step


def with_accepted_risk(step: Step) -> Step:
    doubts = tuple(replace(doubt, risked=True) for doubt in step.evidence.doubts)
    return replace(step, evidence=replace(step.evidence, doubts=doubts))


def with_waiver(step: Step, data: Waived) -> Step:
    excused = (*step.decisions.excused, *data.references)
    waived = step.decisions.waived or not data.references
    decisions = replace(step.decisions, waived=waived, excused=excused, proceed=data.proceed)
    return replace(step, decisions=decisions)


def with_accepted_doubt(step: Step, proceed: bool) -> Step:
    """Close the step's doubts, so that later evidence of absence cannot make it write again.

    A forward step is stopped. A withdrawal or a release is still required, so it waits for a manual
    retry.
    """
    doubts = tuple(replace(doubt, closed=True) for doubt in step.evidence.doubts)
    step = replace(step, evidence=replace(step.evidence, doubts=doubts))
    if step.parent is not None:
        step = replace(step, writes=replace(step.writes, needs_manual_retry=True))
    return replace(
        step, decisions=replace(step.decisions, proceed=proceed, stopped=not step.parent)
    )


def with_approval(step: Step, data: Approved, now: float) -> Step:
    granted = tuple((rule_match.version, step.input or "") for rule_match in data.rules)
    approvals = replace(step.approvals, granted=(*step.approvals.granted, *granted))
    writes, queries = step.writes, step.queries
    if data.account is not None:
        approvals = replace(approvals, other_account=None)
        writes, queries = replace(writes, accounts=(*writes.accounts, data.account)), Queries()
    if data.lifts_wait and is_long(writes.wait_until, now):
        writes = replace(writes, wait_until=0.0)
    return replace(step, approvals=approvals, writes=writes, queries=queries)
