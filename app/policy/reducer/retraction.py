"""Works out a step's evidence without a retracted receipt, by applying its events again.

The retraction's event stores the result, so the reducer stays incremental. Some later events were
decided in the light of the receipt. Each of those counts only for the doubts and references that it
was about.
"""

from collections.abc import Iterable

from app.policy.events import (
    AbsenceConfirmed,
    AttemptReported,
    AttemptStarted,
    CallbackReceived,
    Event,
    EventData,
    ManualReceipt,
    ReceiptKind,
    ReceiptRetracted,
    ReplyReread,
    role_of,
)
from app.policy.model.attempt import Attempt
from app.policy.model.enums import EventRole, Kind
from app.policy.model.frozen import replace
from app.policy.model.run import Run
from app.policy.model.step import Doubt, Evidence, Step
from app.policy.reducer.apply import apply


def retraction_of(
    run: Run, step: Step, history: Iterable[Event], receipt: int, reason: str
) -> ReceiptRetracted:
    """Return the event that retracts a receipt. `history` holds all the step's events, in order."""
    standing = {*step.receipts} - {receipt}
    # `then` is the step as it really was before each event, and `evidence` what it should have had.
    then = Step(step.name, step.adapter, step.direction, step.parent, step.target)
    evidence, changed = Evidence(), False
    for event in history:
        if event.step != step.name:
            continue
        data = event.data
        if isinstance(data, AttemptStarted):
            changed |= _sends_other_request(then, evidence, data.attempt)
        is_retracted = isinstance(data, ManualReceipt) and event.id not in standing
        if not (is_retracted or _rests_on_a_receipt(then, evidence, data)):
            own = replace(event, data=_as_without_receipt(then, evidence, data))
            after = _applied(run, replace(then, evidence=evidence), own).evidence
            evidence = _with_hidden_doubts(then, evidence, after, data, changed)
        then = _applied(run, then, event)
    return ReceiptRetracted(receipt, reason, evidence, changed and bool(evidence.doubts))


def _applied(run: Run, step: Step, event: Event) -> Step:
    return apply(replace(run, steps={**run.steps, step.name: step}), event).steps[step.name]


def _hidden(then: Step, evidence: Evidence) -> list[Doubt]:
    """Return the doubts that nobody could see at the time, because of a wrong receipt."""
    seen = {doubt.first_lease for doubt in then.evidence.doubts}
    return [doubt for doubt in evidence.doubts if doubt.first_lease not in seen]


def _sends_other_request(then: Step, evidence: Evidence, attempt: Attempt) -> bool:
    """Tell whether a write used the key of a hidden doubt for a request that rendered otherwise."""
    differs = then.writes.changed or then.writes.request not in (None, attempt.request)
    return (
        attempt.kind is Kind.WRITE
        and differs
        and any(_is_about(doubt, attempt) for doubt in _hidden(then, evidence))
    )


def _is_about(doubt: Doubt, attempt: Attempt) -> bool:
    return (doubt.key, doubt.binding) == (attempt.key, attempt.binding)


def _rests_on_a_receipt(then: Step, evidence: Evidence, data: EventData) -> bool:
    """Tell whether an event shows nothing about the step once the wrong receipts are left out."""
    known = {*evidence.references, *evidence.refused}
    match data:
        case ReceiptRetracted():
            return True
        case AttemptReported(attempt) | ReplyReread(attempt) if attempt.kind is Kind.POLL:
            # It asked about a reference, which may belong to somebody else's work.
            return attempt.reference not in known
        case CallbackReceived(by_reference=True, reversed=False) if data.reference not in known:
            return True  # Only the receipt led it to this step.
        case CallbackReceived(binds=True, reversed=False):
            return _may_be_of_another_write(then, evidence, data)
        case ManualReceipt(ReceiptKind.ABSENCE):
            # Its author found no effect besides the known ones, and one of those was misnamed.
            return not {*then.evidence.references, *then.evidence.refused} <= known
    return False


def _may_be_of_another_write(then: Step, evidence: Evidence, data: CallbackReceived) -> bool:
    """A callback that names no known work of the step can answer only a sole write (rule 3)."""
    is_restored = any(doubt.possibly_sent for doubt in evidence.doubts)
    return data.reference not in evidence.references and (then.writes.count > 1 or is_restored)


def _as_without_receipt(then: Step, evidence: Evidence, data: EventData) -> EventData:
    """Keep a reversal of a receipt's reference, but end no doubt that it may not be about."""
    match data:
        case CallbackReceived(reversed=True) if data.reference in then.evidence.references:
            is_unclear = _may_be_of_another_write(then, evidence, data) or (
                data.by_reference and data.reference not in evidence.references
            )
            return replace(data, explains=data.explains and not is_unclear)
    return data


def _with_hidden_doubts(
    then: Step, before: Evidence, after: Evidence, data: EventData, changed: bool
) -> Evidence:
    """Undo what an event did to the doubts that it cannot have been about."""
    hidden = _hidden(then, before)
    if not hidden:
        return after
    if isinstance(data, AttemptReported) and data.attempt.kind is Kind.LOOKUP:
        # What is found under one key does not explain a write under another.
        asked = sum(_is_about(doubt, data.attempt) for doubt in after.doubts)
        most = max(asked, len(before.unmatched_references))
        return replace(after, unmatched_references=after.unmatched_references[:most])
    if role_of(data) is EventRole.OBSERVATION:
        return after
    if _shows_absence(data) and not changed:
        hidden = [doubt for doubt in hidden if not _is_covered(doubt, then.evidence.doubts)]
    if isinstance(data, AttemptStarted) and data.attempt.kind is Kind.WRITE:
        # An admin accepted these doubts as they were, and not with one more write beside them.
        hidden = [replace(doubt, risked=False, closed=False) for doubt in hidden]
    leases = {doubt.first_lease for doubt in hidden}
    return replace(
        after,
        doubts=(*hidden, *(doubt for doubt in after.doubts if doubt.first_lease not in leases)),
        answered=tuple(lease for lease in after.answered if lease not in leases),
        # An effect that a person made by hand, with no doubt in sight, explains no write.
        unmatched_references=(after if then.evidence.doubts else before).unmatched_references,
        cleared_through=(before if hidden else after).cleared_through,
    )


def _shows_absence(data: EventData) -> bool:
    """Tell whether someone looked at the destination. A replayed rejection is about one write."""
    if isinstance(data, AbsenceConfirmed):
        return not data.by_replay
    return isinstance(data, ManualReceipt) and data.kind is ReceiptKind.ABSENCE


def _is_covered(doubt: Doubt, ruled_out: Iterable[Doubt]) -> bool:
    """Tell whether the search that ruled out these doubts would have found this one's effect."""
    return any(
        (doubt.key, doubt.binding, doubt.account) == (other.key, other.binding, other.account)
        and doubt.may_send_until <= other.may_send_until
        and doubt.possibly_sent in (None, other.possibly_sent)
        for other in ruled_out
    )
