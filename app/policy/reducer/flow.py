"""Applies conditions, lists, waits and signals to a step."""

from typing import assert_never

from app.policy.events import (
    AccessRefused,
    ConditionEvaluated,
    FlowEvent,
    GapAccepted,
    ItemCreated,
    ItemsSummarised,
    ListFixed,
    SignalReceived,
    WaitBegan,
    WaitEnded,
)
from app.policy.model.enums import Ending, ErrorCode
from app.policy.model.frozen import replace
from app.policy.model.step import OperatorDecisions, Step


def new_item(name: str, of_list: Step, data: ItemCreated) -> Step:
    decisions = OperatorDecisions(stopped=of_list.decisions.stopped)
    return Step(name, of_list.adapter, item=data.item, decisions=decisions)


def with_flow_event(step: Step, data: FlowEvent, now: float) -> Step:
    flow = replace(step.flow, moved_at=now)
    match data:
        case ConditionEvaluated(is_needed, unsure_gap):
            step = _evaluated(step, is_sent=is_needed or bool(unsure_gap))
            return replace(step, flow=replace(flow, is_needed=is_needed, unsure_gap=unsure_gap))
        case ListFixed(count, unsure_gap):
            lost = (doubt.possibly_sent for doubt in step.evidence.doubts)
            doubted_gap = max((each.number for each in lost if each), default=0)
            flow = replace(flow, item_count=count, unsure_gap=unsure_gap, doubted_gap=doubted_gap)
            return replace(_evaluated(step, is_sent=False), flow=flow)
        case ItemsSummarised(summary):
            return replace(step, flow=replace(flow, summary=summary))
        case WaitBegan(until):
            return replace(step, flow=replace(flow, is_waiting=True, waits_until=until))
        case SignalReceived(signal_id, digest):
            flow = replace(flow, signal_id=signal_id, signal_data=digest)
            return replace(step, flow=flow, revision=step.revision + 1)
        case WaitEnded(timed_out):
            step = replace(step, flow=flow)
            return (
                replace(step, error=ErrorCode.SIGNAL_TIMED_OUT) if timed_out else _signalled(step)
            )
        case GapAccepted(gap):
            return replace(step, flow=replace(flow, accepted_gap=gap))
        case AccessRefused(lease):
            latest = max(lease, flow.unauthorized_lease)  # An earlier write's report may come late.
            return replace(step, flow=replace(flow, unauthorized_lease=latest))
        case ItemCreated():
            return step  # `apply` creates an item itself.
    assert_never(data)


def _evaluated(step: Step, is_sent: bool) -> Step:
    """Clear an earlier error. A step that can never have been sent loses a restore's doubt too."""
    evidence = step.evidence
    if evidence.doubts and not is_sent:
        evidence = replace(evidence, doubts=(), unmatched_references=())
    step = replace(step, evidence=evidence, revision=step.revision + 1)
    return replace(step, unbuilt_with=None, error=None, detail=None)


def _signalled(step: Step) -> Step:
    evidence = replace(
        step.evidence,
        references=(step.flow.signal_id or "",),
        proof=Ending.VERIFIED_SUCCESS,
        result=step.flow.signal_data,
    )
    return replace(step, evidence=evidence, revision=step.revision + 1)
