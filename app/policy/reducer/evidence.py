"""Updates a step's references and doubts from reports and receipts (rules 2, 3 and 6)."""

from typing import TypeVar, assert_never

from app.policy.events import AttemptReported, ManualReceipt, ReceiptKind
from app.policy.model.attempt import Attempt
from app.policy.model.enums import Ending, Kind, Outcome
from app.policy.model.frozen import replace
from app.policy.model.step import Doubt, Evidence

T = TypeVar("T")


def after_observation(evidence: Evidence, data: AttemptReported) -> Evidence:
    return _balanced(_with_observation(evidence, data))


def _with_observation(evidence: Evidence, data: AttemptReported) -> Evidence:
    attempt, observation = data.attempt, data.observation
    match attempt.kind:
        case Kind.WRITE:
            return _with_write(evidence, data)
        case Kind.LOOKUP:
            for reference in observation.references:
                if reference not in evidence.refused:
                    evidence = _with_found(evidence, reference, data.queues)
            return evidence
        case Kind.POLL:
            if attempt.reference and evidence.is_gone(attempt.reference):
                return evidence
            if observation.outcome is Outcome.SUCCEEDED and attempt.reference:
                return with_completion(evidence, attempt.reference, observation.result)
            if observation.outcome is Outcome.REJECTED and attempt.reference in evidence.references:
                return with_refusal(evidence, attempt.reference)
            return evidence
    assert_never(attempt.kind)


def _with_write(evidence: Evidence, data: AttemptReported) -> Evidence:
    attempt, observation = data.attempt, data.observation
    match observation.outcome:
        case Outcome.SUCCEEDED:
            return _with_reply(evidence, data)
        case Outcome.UNCLEAR:
            if data.late and observation.ended_at <= evidence.cleared_through:
                return evidence
            # A job can leave its `with` block while its call goes on in a thread or another task.
            ends_by = attempt.began_at + attempt.timeout if attempt.guard else 0.0
            return with_doubt(evidence, attempt, max(observation.ended_at, ends_by), reported=True)
        case Outcome.REJECTED | Outcome.RATE_LIMITED | Outcome.NOT_SENT | Outcome.ANSWERED:
            return _without_attempt(evidence, attempt)
    assert_never(observation.outcome)


def with_doubt(
    evidence: Evidence, attempt: Attempt, may_send_until: float, reported: bool
) -> Evidence:
    """Record that the attempt may have had an effect. A write and its repeats share one doubt."""
    if attempt.harmless or attempt.first_lease in evidence.answered:
        return evidence
    doubts = {doubt.first_lease: doubt for doubt in evidence.doubts}
    if known := doubts.get(attempt.first_lease):
        # A reported end time replaces the estimate that was made when the lease expired.
        if not (reported and known.leases == (attempt.lease,)):
            may_send_until = max(may_send_until, known.may_send_until)
        leases = _with(known.leases, attempt.lease)
        doubts[attempt.first_lease] = replace(known, leases=leases, may_send_until=may_send_until)
    else:
        risked = attempt.operation is not None and any(d.risked for d in evidence.doubts)
        doubts[attempt.first_lease] = Doubt(
            attempt.first_lease,
            (attempt.lease,),
            may_send_until,
            attempt.key,
            attempt.binding,
            attempt.account,
            risked,
        )
    return replace(evidence, doubts=tuple(doubts.values()))


def cleared(evidence: Evidence, through: float) -> Evidence:
    """End every doubt, because writes sent up to `through` are shown to have no further effect."""
    through = max(through, evidence.cleared_through)
    return replace(evidence, doubts=(), unmatched_references=(), cleared_through=through)


def after_receipt(evidence: Evidence, receipt: ManualReceipt) -> Evidence:
    reference = receipt.reference
    if receipt.kind is ReceiptKind.ABSENCE or reference is None:
        return cleared(evidence, receipt.observed_at)
    if reference not in evidence.references:
        evidence = replace(
            _with_reference(evidence, reference, receipt.queued, Ending.MANUAL_RECEIPT),
            unmatched_references=_with(evidence.unmatched_references, reference)
            if evidence.doubts
            else evidence.unmatched_references,
            manual_references=_with(evidence.manual_references, reference),
        )
    if receipt.refused:
        return _balanced(with_refusal(evidence, reference))
    if receipt.kind is ReceiptKind.BUSINESS_RESULT:
        done = _without(evidence.queued, reference)
        evidence = replace(evidence, queued=done, proof=Ending.MANUAL_RECEIPT)
    return replace(evidence, result=receipt.result or evidence.result)


def contradicts_manual_receipt(evidence: Evidence, data: AttemptReported) -> bool:
    """Tell whether the only write that a manual receipt could describe has had no effect."""
    return (
        data.attempt.kind is Kind.WRITE
        and data.observation.outcome not in (Outcome.SUCCEEDED, Outcome.UNCLEAR)
        and [doubt.leases for doubt in evidence.doubts] == [(data.attempt.lease,)]
        and any(
            reference in evidence.unmatched_references for reference in evidence.manual_references
        )
    )


def without_references(evidence: Evidence, references: tuple[str, ...]) -> Evidence:
    """Drop disputed references. The doubt reopens, so that a person can compare the evidence."""
    for reference in references:
        evidence = _without_reference(evidence, reference)
    return evidence


def _with_reply(evidence: Evidence, data: AttemptReported) -> Evidence:
    attempt, reference = data.attempt, data.observation.references[0]
    if attempt.harmless and evidence.references:
        return evidence  # Reading or computing twice is no duplicate.
    proof = Ending.IDEMPOTENT_RETRY if attempt.repeats else Ending.VERIFIED_SUCCESS
    # A reply to a write from before a refusal is outdated. A later write queued the work again.
    is_old = reference in evidence.refused and attempt.lease <= evidence.refused_through
    is_old = is_old or evidence.was_reversed(reference, attempt.key)
    known = evidence if is_old else _with_reference(evidence, reference, data.queues, proof)
    is_first = known.references[:1] == (reference,)
    return replace(
        known,
        doubts=tuple(doubt for doubt in known.doubts if doubt.first_lease != attempt.first_lease),
        answered=_with(known.answered, attempt.first_lease),
        unmatched_references=_without(known.unmatched_references, reference),
        manual_references=_without(known.manual_references, reference),
        result=(known.result or data.observation.result) if is_first else known.result,
    )


def _with_found(evidence: Evidence, reference: str, queues: bool) -> Evidence:
    if reference in evidence.references:
        return replace(evidence, manual_references=_without(evidence.manual_references, reference))
    known = _with_reference(evidence, reference, queues, Ending.VERIFIED_SUCCESS)
    return (
        replace(known, unmatched_references=(*known.unmatched_references, reference))
        if known.in_doubt
        else known
    )


def with_completion(evidence: Evidence, reference: str, result: str | None) -> Evidence:
    """Record that the destination completed the work, even if a manual receipt said it refused."""
    known = _with_reference(evidence, reference, False, Ending.VERIFIED_SUCCESS)
    return replace(
        known,
        queued=_without(known.queued, reference),
        manual_references=_without(known.manual_references, reference),
        result=(result or known.result) if known.references[0] == reference else known.result,
    )


def _with_reference(evidence: Evidence, reference: str, queues: bool, proof: Ending) -> Evidence:
    if reference in evidence.references:
        return evidence
    return replace(
        evidence,
        references=(*evidence.references, reference),
        queued=(*evidence.queued, reference) if queues else evidence.queued,
        refused=_without(evidence.refused, reference),
        proof=evidence.proof or proof,
    )


def _without_reference(evidence: Evidence, reference: str) -> Evidence:
    references = _without(evidence.references, reference)
    if evidence.references[:1] == (reference,):
        # The proof and the result are those of the first reference, and go with it.
        is_manual = any(first in evidence.manual_references for first in references[:1])
        proof = Ending.MANUAL_RECEIPT if is_manual else Ending.VERIFIED_SUCCESS
        evidence = replace(evidence, proof=proof if references else None, result=None)
    return replace(
        evidence,
        references=references,
        unmatched_references=_without(evidence.unmatched_references, reference),
        manual_references=_without(evidence.manual_references, reference),
        queued=_without(evidence.queued, reference),
    )


def with_refusal(evidence: Evidence, reference: str) -> Evidence:
    # The reference stays unmatched, since nothing says which of several doubts it explains.
    refused = _with(evidence.refused, reference)
    return replace(
        _without_reference(evidence, reference),
        unmatched_references=evidence.unmatched_references,
        refused=refused,
    )


def _balanced(evidence: Evidence) -> Evidence:
    """Tidy the evidence once there are as many unmatched references as doubts.

    Surplus references are dropped, so that they cannot explain a doubt that arises later. If all
    the references were refused, the doubts end.
    """
    if not evidence.unmatched_references or evidence.in_doubt:
        return evidence
    if evidence.references:
        return replace(
            evidence, unmatched_references=evidence.unmatched_references[: len(evidence.doubts)]
        )
    answered = (*evidence.answered, *(doubt.first_lease for doubt in evidence.doubts))
    return replace(evidence, doubts=(), unmatched_references=(), answered=answered)


def _without_attempt(evidence: Evidence, attempt: Attempt) -> Evidence:
    """Remove one attempt from the doubts. A refusal says nothing about other attempts (rule 3)."""
    if not evidence.doubts:
        return evidence
    rest = (replace(d, leases=_without(d.leases, attempt.lease)) for d in evidence.doubts)
    return replace(evidence, doubts=tuple(doubt for doubt in rest if doubt.leases))


def _with(items: tuple[T, ...], item: T) -> tuple[T, ...]:
    return items if item in items else (*items, item)


def _without(items: tuple[T, ...], item: T | None) -> tuple[T, ...]:
    return tuple(other for other in items if other != item) if item in items else items
