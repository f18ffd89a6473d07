"""Applies an adoption of newer definitions, and a reply that was read again, to a step."""

from app.policy.events import Adopted, AttemptReported, ReplyReread
from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.policy.model.frozen import replace
from app.policy.model.step import Step
from app.policy.reducer import attempts
from app.policy.reducer.evidence import with_doubt


def with_adoption(step: Step, data: Adopted) -> Step:
    if data.workflow:
        step = replace(step, workflows=(*step.workflows, data.workflow), unbuilt_with=None)
    if data.adapter:
        # The attempts that the old definition used up must not keep the new one from being tried.
        allowed = max(step.writes.attempts_allowed, step.writes.attempts_used + 1)
        writes = replace(step.writes, attempts_allowed=allowed, adopted=data.adapter)
        step = attempts.with_queries_reset(replace(step, writes=writes))
        if step.error is ErrorCode.REQUEST_INVALID and step.input is not None:
            step = replace(step, error=None, detail=None)
    return _with_binding(step, data.binding) if data.binding else step


def _with_binding(step: Step, binding: str) -> Step:
    """Move the doubts to the new binding. A worker compares the request and the account again."""
    doubts = tuple(
        replace(doubt, binding=binding) if doubt.binding == step.writes.binding else doubt
        for doubt in step.evidence.doubts
    )
    return replace(
        step,
        evidence=replace(step.evidence, doubts=doubts),
        writes=replace(step.writes, binding=binding, rebound=True, changed=False),
        approvals=replace(step.approvals, other_account=None),
    )


def with_reread(step: Step, data: ReplyReread) -> Step:
    """Apply the new reading as a late report of its attempt, so that rules 3 and 6 hold for it."""
    if data.overturns:
        return replace(_with_overturned(step, data), revision=step.revision + 1)
    attempt, observation = data.attempt, data.observation
    step = attempts.with_report(step, AttemptReported(attempt, observation, True, data.queues))
    if attempt.kind is Kind.WRITE and observation.outcome is Outcome.UNCLEAR:
        # A late report gives way to an earlier absence, but here that absence does not count.
        evidence = with_doubt(step.evidence, attempt, observation.ended_at, reported=False)
        step = attempts.with_queries_reset(replace(step, evidence=evidence))
    if attempt.kind is Kind.POLL and attempt.reference:
        step = _without_refusal(step, attempt.reference)
    elif attempt.lease == step.writes.lease > step.evidence.refused_through:
        writes = replace(step.writes, outcome=observation.outcome)
        step = replace(step, writes=writes, error=observation.code, detail=observation.detail)
    return replace(step, revision=step.revision + 1)


def _with_overturned(step: Step, data: ReplyReread) -> Step:
    """Put a write back in doubt, or count its work as queued again if it has a reference."""
    attempt, doubt, evidence = data.attempt, data.observation, step.evidence
    is_latest = attempt.lease == step.writes.lease
    if is_latest and evidence.refused_through >= attempt.lease:
        evidence = replace(evidence, refused_through=0)  # A callback refuses only a first write.
    if attempt.reference:
        return _without_refusal(replace(step, evidence=evidence), attempt.reference)
    answered = tuple(lease for lease in evidence.answered if lease != attempt.first_lease)
    evidence = with_doubt(replace(evidence, answered=answered), attempt, doubt.ended_at, False)
    step = attempts.with_queries_reset(replace(step, evidence=evidence))
    writes = replace(step.writes, outcome=doubt.outcome) if is_latest else step.writes
    return replace(step, writes=writes, error=doubt.code, detail=doubt.detail)


def _without_refusal(step: Step, reference: str) -> Step:
    """Count refused work as queued again, unless its poll has just been read as done."""
    evidence = step.evidence
    if reference not in evidence.references:
        evidence = replace(
            evidence,
            references=(*evidence.references, reference),
            queued=(*evidence.queued, reference),
            refused=tuple(each for each in evidence.refused if each != reference),
        )
    writes = replace(step.writes, outcome=Outcome.SUCCEEDED)
    return replace(step, evidence=evidence, writes=writes, error=None, detail=None)
