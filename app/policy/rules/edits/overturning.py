"""Finds the refusals by callback and the absences that rest on a replaced definition (rule 7).

Neither a callback's body nor a lookup's answer is stored, so neither can be read again. The write
goes back into doubt instead, before anything more is sent.
"""

from collections.abc import Callable, Iterable, Iterator

from app.policy.events import (
    AbsenceConfirmed,
    AttemptReported,
    AttemptStarted,
    CallbackReceived,
    Event,
    JobOverran,
    LeaseExpired,
    ManualReceipt,
    ReceiptKind,
    ReplyReread,
)
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.context import StepContext
from app.policy.model.contract import Contract
from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.policy.model.frozen import frozen, replace
from app.policy.model.step import Step

_BY_CALLBACK = "`callback.rejected` has changed since a callback was taken for a refusal."
_BY_LOOKUP = "The lookup has changed since it showed that the write had no effect."


@frozen
class _Conclusion:
    """An event that showed that the writes under one key had no effect."""

    event: int
    write: Attempt  # The latest of them. It has a `reference` if the work was queued.
    source: CallbackReceived | AttemptReported


def overturned(
    ctx: StepContext, events: Iterable[Event], contract_of: Callable[[str], Contract]
) -> Iterator[ReplyReread]:
    """Yield an event for each conclusion that the current adapter might not have reached."""
    evidence, current = ctx.step.evidence, ctx.global_state.contracts[ctx.step.adapter]
    if evidence.references:
        return
    conclusions, ends = _standing(ctx.step, events)
    for each in conclusions:
        write, source, end = each.write, each.source, ends[each.write.lease]
        if any(doubt.key == write.key for doubt in evidence.doubts):
            continue  # Whatever settles that doubt covers this write too.
        old = ctx.global_state.bound(write.binding)
        if isinstance(source, CallbackReceived):
            old = contract_of(source.read_by) if source.read_by else old
            stands, why = old.callback_refusal == current.callback_refusal, _BY_CALLBACK
        else:
            stands, why = _absence_stands(source, end, old, current), _BY_LOOKUP
        if not stands:
            doubt = Observation(Outcome.UNCLEAR, end, ErrorCode.DEFINITION_REPLACED, detail=why)
            yield ReplyReread(write, doubt, current.version, overturns=each.event)


def _absence_stands(lookup: AttemptReported, end: float, old: Contract, current: Contract) -> bool:
    if old.place != current.place:
        return True  # The current lookup is for another destination, and corrects nothing.
    new = current.lookup
    if new is None or new.absent_after is None or old.lookup is None:
        return False
    answered_for = lookup.attempt.began_at - lookup.observation.age
    return new.version == old.lookup.version and answered_for >= end + new.absent_after


def _standing(step: Step, events: Iterable[Event]) -> tuple[list[_Conclusion], dict[int, float]]:
    """Return the latest conclusion for each key, and until when each write could be sending."""
    found: dict[str, _Conclusion] = {}
    ends: dict[int, float] = {}
    unclear: dict[int, Attempt] = {}
    write = lookup = None
    for event in events:
        match data := event.data:
            case AttemptStarted(attempt, until) if attempt.kind is Kind.WRITE:
                if not attempt.harmless:
                    write = unclear[attempt.lease] = attempt
                    ends[attempt.lease] = until + attempt.timeout
            case LeaseExpired(attempt, until) if attempt.lease in ends:
                ends[attempt.lease] = until + attempt.timeout
            case JobOverran(attempt, until) if attempt.lease in ends:
                ends[attempt.lease] = max(ends[attempt.lease], until)
            case ReplyReread(attempt) if data.overturns:
                found.pop(attempt.key, None)
            case AttemptReported(attempt) if attempt.kind is Kind.LOOKUP:
                lookup = data
            case AttemptReported(attempt, seen) | ReplyReread(attempt, seen) if (
                attempt.lease in ends
            ):
                job_ends_by = attempt.began_at + attempt.timeout if attempt.guard else 0.0
                ends[attempt.lease] = max(seen.ended_at, job_ends_by)
                unclear.pop(attempt.lease, None)
                if seen.outcome is Outcome.UNCLEAR:
                    unclear[attempt.lease] = attempt
            case CallbackReceived(rejected=True, binds=True) if write:
                queued = data.reference if data.queues else None
                found[write.key] = _Conclusion(event.id, replace(write, reference=queued), data)
            case AbsenceConfirmed(by_replay=False) if lookup:
                asked = lookup.attempt
                if sent := [each for each in unclear.values() if each.key == asked.key]:
                    # After an adoption, the lookup's binding is the one that the doubt had.
                    latest = replace(sent[-1], binding=asked.binding)
                    found[asked.key] = _Conclusion(event.id, latest, lookup)
            case ManualReceipt(ReceiptKind.ABSENCE) if write and event.id in step.receipts:
                found.pop(write.key, None)

    def has_no_other_evidence(write: Attempt) -> bool:
        if write.reference:
            return not step.evidence.is_gone(write.reference)
        return write.lease in unclear

    return [each for each in found.values() if has_no_other_evidence(each.write)], ends
