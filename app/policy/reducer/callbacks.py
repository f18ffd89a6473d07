"""Applies a destination's callback to a step."""

from app.policy.events import CallbackReceived
from app.policy.model.frozen import replace
from app.policy.model.step import Step
from app.policy.reducer import attempts
from app.policy.reducer.evidence import with_completion, with_refusal, without_references
from app.policy.rules.step_state import is_writing


def with_callback(step: Step, data: CallbackReceived) -> Step:
    before = step.evidence
    if not data.rejected:
        step = _with_effect(step, data)
    elif data.binds:
        step = _with_refusal(step, data)
    return replace(step, revision=step.revision + (step.evidence.references != before.references))


def _with_effect(step: Step, data: CallbackReceived) -> Step:
    evidence, reference = step.evidence, data.reference or ""
    is_new = reference not in (*evidence.references, *evidence.unmatched_references)
    # A new reference explains one unanswered write under the callback's key, even one in flight.
    first_leases = {doubt.first_lease for doubt in evidence.doubts if doubt.key == data.key}
    if step.in_flight and is_writing(step) and step.in_flight.key == data.key:
        first_leases.add(step.in_flight.first_lease)
    if is_new and len(first_leases) > len(evidence.unmatched_references):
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
