"""Applies a destination's callback to a step."""

from app.policy.events import CallbackReceived
from app.policy.model import keys
from app.policy.model.enums import ErrorCode
from app.policy.model.frozen import replace
from app.policy.model.step import Evidence, Reversal, Step
from app.policy.reducer import attempts
from app.policy.reducer.evidence import with_completion, with_refusal, without_references
from app.policy.rules.step_state import is_writing


def with_callback(step: Step, data: CallbackReceived) -> Step:
    before = step.evidence
    if data.outdated:
        return step
    if data.reversed:
        return replace(_with_reversal(step, data), revision=step.revision + 1)
    if not data.rejected:
        step = _with_effect(step, data)
    elif data.binds:
        step = _with_refusal(step, data)
    return replace(step, revision=step.revision + (step.evidence.references != before.references))


def _with_effect(step: Step, data: CallbackReceived) -> Step:
    evidence, reference = step.evidence, data.reference or ""
    is_new = reference not in (*evidence.references, *evidence.unmatched_references)
    # A new reference explains one unanswered write under the callback's key, even one in flight.
    if is_new and len(_unanswered(step, data.key)) > len(evidence.unmatched_references):
        evidence = replace(
            evidence, unmatched_references=(*evidence.unmatched_references, reference)
        )
    keeps_result = evidence.result and reference not in evidence.queued
    evidence = with_completion(evidence, reference, None if keeps_result else data.result)
    return replace(step, evidence=evidence)


def _with_refusal(step: Step, data: CallbackReceived) -> Step:
    evidence, writes = step.evidence, step.writes
    if data.queues and data.reference in evidence.references:
        evidence = with_refusal(evidence, data.reference)
    else:
        evidence = without_references(evidence, evidence.manual_references)
        evidence = replace(evidence, doubts=(), unmatched_references=(), answered=(writes.lease,))
        if data.queues and data.reference:
            evidence = with_refusal(evidence, data.reference)
    if step.in_flight and is_writing(step) and writes.first_sent_at is None:
        # The write's own report will be ignored as outdated, so start the key's lifetime here.
        writes = replace(writes, first_sent_at=step.in_flight.began_at)
    return attempts.with_rejection(replace(step, evidence=evidence, writes=writes), data.detail)


def _with_reversal(step: Step, data: CallbackReceived) -> Step:
    reversal = Reversal(data.reference or "", keys.version_in(data.key) or step.input_version)
    evidence = _without_effect(step, data)
    step = replace(step, evidence=replace(evidence, reversals=(*evidence.reversals, reversal)))
    if data.binds or reversal.version >= step.input_version:
        step = replace(step, writes=replace(step.writes, needs_manual_retry=True))
        if step.requested_action:
            step = replace(step, requested_action=replace(step.requested_action, overtaken=True))
    if not data.binds:
        return step
    # A doubt that an admin accepted beside the effect needs a new decision without it.
    doubts = tuple(replace(doubt, closed=False) for doubt in evidence.doubts)
    step = attempts.with_queries_reset(attempts.with_rejection(step, data.detail))
    return replace(
        step,
        evidence=replace(step.evidence, doubts=doubts),
        writes=replace(step.writes, left_by_reversal=evidence.references, partial=None),
        error=ErrorCode.REVERSED,
    )


def _without_effect(step: Step, data: CallbackReceived) -> Evidence:
    """Remove a reversed effect, and end the doubts if every one of them is now explained."""
    evidence, reference = step.evidence, data.reference or ""
    if data.explains:
        evidence = _with_effect(step, data).evidence
    elif reference in evidence.references:
        evidence = without_references(evidence, (reference,))  # Any doubt it answered reopens.
    evidence = with_refusal(evidence, reference)
    unanswered = _unanswered(step)
    if evidence.references or len(unanswered) > len(evidence.unmatched_references):
        return evidence
    answered = (*evidence.answered, *sorted(unanswered - {*evidence.answered}))
    return replace(evidence, doubts=(), unmatched_references=(), answered=answered)


def _unanswered(step: Step, key: str | None = None) -> set[int]:
    """Return the first lease of each write that is in doubt or in flight, under one key or any."""
    found = {doubt.first_lease for doubt in step.evidence.doubts if key in (None, doubt.key)}
    if step.in_flight and is_writing(step) and key in (None, step.in_flight.key):
        found.add(step.in_flight.first_lease)
    return found
