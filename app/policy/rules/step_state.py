"""Decides which state or ending a step's evidence supports, and which evidence is missing."""

from enum import StrEnum, auto
from typing import assert_never

from app.policy.events import ReceiptKind
from app.policy.model.context import StepContext
from app.policy.model.enums import (
    ActionName,
    Direction,
    Ending,
    ErrorCode,
    Kind,
    Mode,
    Outcome,
    State,
)
from app.policy.model.step import Step
from app.policy.rules import reversals, write_permission
from app.policy.rules.compensation import awaits_a_decision
from app.policy.rules.dependencies import is_met, kept_references, took_effect
from app.policy.rules.workflows import flow


def supported_state(ctx: StepContext) -> State | Ending:
    step, evidence = ctx.step, ctx.step.evidence
    if not evidence.references:
        if evidence.unsettled:
            return State.UNKNOWN
        # A reversal can overtake the report of the very write that it is about.
        if is_writing(step) and not reversals.awaits_decision(step):
            return State.RUNNING
        return Ending.ACCEPTED_UNCERTAINTY if evidence.in_doubt else _without_effect(ctx)
    compensations = ctx.run.compensations(step)
    if compensations and any(compensation.ending is None for compensation in compensations):
        return State.COMPENSATION_INCOMPLETE
    if undecided_duplicates(ctx):
        return State.DUPLICATED
    if evidence.unsettled:
        return State.UNKNOWN
    if (
        step.in_flight
        and is_writing(step)
        and not (step.in_flight.repeats or step.in_flight.harmless)
    ):
        is_called_back = len(evidence.unmatched_references) > len(evidence.doubts)
        if not is_called_back:
            return State.UNKNOWN  # One effect is known, and a second may be on its way.
    return _with_effect(ctx, compensations)


def shown_state(step: Step) -> State:
    """Return the state that users see. A step in doubt stays `unknown` while it is repeated."""
    if is_writing(step) and not (step.evidence.in_doubt or step.evidence.references):
        return State.RUNNING
    return step.state


def is_writing(step: Step) -> bool:
    return step.in_flight is not None and step.in_flight.kind is Kind.WRITE


def undecided_references(ctx: StepContext) -> list[str]:
    """Return the references that are neither being withdrawn nor allowed to stay by a waiver."""
    step = ctx.step
    targets = [
        compensation.target
        for compensation in ctx.run.compensations(step)
        if compensation.direction is Direction.WITHDRAWAL
    ]
    return [
        reference
        for reference in step.evidence.references
        if reference not in targets and reference not in step.decisions.excused
    ]


def undecided_duplicates(ctx: StepContext) -> list[str]:
    """Return the duplicate effects that a person must still withdraw or waive."""
    step = ctx.step
    if len(step.evidence.references) < 2:
        return []
    # If the step declares no withdrawal, a release also removes a duplicate.
    staying = step.evidence.references if ctx.planned.withdraw else kept_references(ctx.run, step)
    left = [reference for reference in undecided_references(ctx) if reference in staying]
    # A waiver lists every effect that was known at the time, so any other one is a duplicate.
    is_excused = any(reference in step.decisions.excused for reference in step.evidence.references)
    return left[0 if is_excused else 1 :]


def _with_effect(ctx: StepContext, compensations: list[Step]) -> State | Ending:
    step, evidence = ctx.step, ctx.step.evidence
    if evidence.queued and any(
        reference in evidence.queued for reference in undecided_references(ctx)
    ):
        return State.ACCEPTED
    remaining, other_endings = {*evidence.references}, []
    for compensation in compensations:
        if not took_effect(compensation):
            other_endings.append(compensation.ending)
        elif compensation.direction is Direction.WITHDRAWAL:
            remaining -= {compensation.target}
    if evidence.in_doubt or Ending.ACCEPTED_UNCERTAINTY in other_endings:
        return Ending.ACCEPTED_UNCERTAINTY
    if not remaining:
        return State.REJECTED if reversals.awaits_decision(step) else Ending.COUNTERACTED
    if other_endings or remaining.intersection(step.decisions.excused):
        return Ending.WAIVED
    if len(evidence.references) > 1:
        return Ending.DUPLICATE_REPAIRED
    return evidence.proof or Ending.VERIFIED_SUCCESS


def _without_effect(ctx: StepContext) -> State | Ending:
    step = ctx.step
    if step.decisions.waived:
        return Ending.WAIVED
    if step.flow.item_count:
        return Ending.REPEATED if step.flow.summary else State.PENDING
    if flow.is_not_needed(ctx):
        return Ending.NOT_NEEDED
    if reversals.awaits_decision(step):
        return State.REJECTED
    if write_permission.halt(ctx):
        return Ending.VERIFIED_ABSENCE if step.writes.count else Ending.SKIPPED
    if flow.gap_to_accept(ctx):
        return State.POLICY_BLOCKED
    if step.error is ErrorCode.SIGNAL_TIMED_OUT:
        return State.REJECTED
    if step.input is None:
        return State.RETRYABLE if _input_is_at_fault(ctx) else State.PENDING
    if step.writes.outcome is None and write_permission.not_yet(ctx):
        return State.PENDING
    state = _state_after(step.writes.outcome)
    if step.writes.needs_manual_retry:
        state = state if state is State.REJECTED else State.RETRYABLE
    elif step.requested_action and step.requested_action.action is ActionName.RETRY:
        state = State.READY
    if state is not State.REJECTED and write_permission.block(ctx):
        return State.POLICY_BLOCKED
    return state


def _state_after(outcome: Outcome | None) -> State:
    """Return the state of a step that has no effect, given the outcome of its latest write."""
    match outcome:
        case None:
            return State.READY
        case Outcome.REJECTED:
            return State.REJECTED
        case Outcome.RATE_LIMITED:
            return State.RATE_LIMITED
        case Outcome.NOT_SENT | Outcome.UNCLEAR | Outcome.SUCCEEDED | Outcome.ANSWERED:
            return State.RETRYABLE
    assert_never(outcome)


def _input_is_at_fault(ctx: StepContext) -> bool:
    """Tell whether the input failed to build although every earlier step gave its values.

    If an earlier step has no reference or result to give, this step is still waiting for it.
    """
    if ctx.step.unbuilt_with is None:
        return False
    earlier = (ctx.run.steps[name] for name in ctx.planned.ancestors)
    return all(is_met(step) and not step.evidence.manual_references for step in earlier)


class Gap(StrEnum):
    EFFECT = auto()
    FURTHER_EFFECT = auto()
    BUSINESS_RESULT = auto()
    DUPLICATE_DECISION = auto()
    LINK_RECEIPT = auto()
    WITHDRAWAL_DECISION = auto()
    REVERSAL_DECISION = auto()
    OWN_RECEIPT = auto()
    OUTPUT = auto()
    INPUT = auto()


def gaps(ctx: StepContext) -> list[Gap]:
    """Return the evidence and decisions that the step requires and lacks."""
    step, evidence = ctx.step, ctx.step.evidence
    # A step whose input retention has removed can only be completed manually.
    has_begun = step.input is not None or ctx.run.purged
    came_to_nothing = step.state in (State.RETRYABLE, State.REJECTED) and has_begun
    is_open = {
        Gap.EFFECT: evidence.in_doubt and not evidence.references,
        Gap.FURTHER_EFFECT: evidence.in_doubt and evidence.references,
        Gap.BUSINESS_RESULT: any(found in evidence.queued for found in undecided_references(ctx)),
        Gap.DUPLICATE_DECISION: undecided_duplicates(ctx),
        Gap.LINK_RECEIPT: any(
            compensation.ending is None for compensation in ctx.run.compensations(step)
        ),
        Gap.WITHDRAWAL_DECISION: awaits_a_decision(ctx),
        Gap.REVERSAL_DECISION: reversals.is_reversed(step),
        Gap.OWN_RECEIPT: came_to_nothing and step.direction is not Direction.FORWARD,
        Gap.OUTPUT: came_to_nothing and ctx.contract.mode is not Mode.WRITE,
        Gap.INPUT: step.unbuilt_with is not None and step.ending is None,
    }
    return [gap for gap, holds in is_open.items() if holds]


def receipt_kinds(ctx: StepContext) -> list[ReceiptKind]:
    """Return the kinds of manual receipt that could fill a gap. `exists` makes the first kind."""
    found = gaps(ctx)
    in_doubt = Gap.EFFECT in found or Gap.FURTHER_EFFECT in found
    was_reversed = Gap.REVERSAL_DECISION in found and not ctx.step.evidence.references
    if Gap.BUSINESS_RESULT in found and not ctx.step.evidence.unsettled:
        exists = ReceiptKind.BUSINESS_RESULT
    elif not (in_doubt or was_reversed or Gap.OWN_RECEIPT in found or Gap.OUTPUT in found):
        return []
    elif ctx.step.direction is not Direction.FORWARD:
        exists = ReceiptKind.WITHDRAWAL
    else:
        exists = ReceiptKind.ARTIFACT if ctx.contract.mode is Mode.COMPUTE else ReceiptKind.EFFECT
    return [exists, ReceiptKind.ABSENCE] if in_doubt else [exists]
