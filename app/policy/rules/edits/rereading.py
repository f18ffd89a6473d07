"""Decides which replies are kept and read again, and what a new reading proves (rules 7 and 14)."""

from collections.abc import Iterable

from app.policy.classify.http import Classification
from app.policy.events import AttemptReported, Event, ReplyReread
from app.policy.model import keys
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.context import StepContext
from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.policy.model.frozen import frozen, replace
from app.policy.model.step import Step
from app.policy.privacy.redaction import MASK

KEPT_BYTES = 64 * 1024
# The codes of the refusals that a declared test or exit code decided.
REFUSALS = (ErrorCode.REJECTED, ErrorCode.REFUSED_FOR_NOW, ErrorCode.RATE_LIMITED)
NO_LONGER_REFUSED = Classification(
    Outcome.UNCLEAR,
    ErrorCode.UNDECLARED_STATUS,
    "The test that called this reply a refusal has changed, and the new one does not confirm it.",
)


@frozen
class PastReply:
    """The reply to one of the step's writes, or to a poll that reported its work as refused."""

    attempt: Attempt
    first: Observation  # As it was reported.
    latest: Observation  # As it was last read.
    reread_by: str | None = None  # The adapter version that last read it, if not the attempt's.

    @property
    def is_refusal(self) -> bool:
        return self.latest.code in REFUSALS


def is_kept(attempt: Attempt, observation: Observation) -> bool:
    """Tell whether the reply to an adapter's own call is kept, which it is if it leaves a doubt."""
    return observation.outcome is Outcome.UNCLEAR and not attempt.harmless


def may_rest_on_old_tests(ctx: StepContext) -> bool:
    """Tell whether an earlier write may count as refused only under tests that were replaced."""
    writes = ctx.step.writes
    if not writes.count or ctx.step.evidence.doubts:
        return False
    if ctx.step.evidence.refused_through:
        return True  # A callback is read by whichever version was current when it came.
    current = ctx.global_state.contracts[ctx.step.adapter].version
    sent_with = writes.binding and ctx.global_state.bound(writes.binding).version
    return sent_with != current or writes.adopted not in (None, current)


def open_to_rereading(step: Step, events: Iterable[Event]) -> list[PastReply]:
    """Return the replies that leave a doubt, and the refusals that no lookup has confirmed."""
    replies: dict[int, PastReply] = {}
    for data in (event.data for event in events if event.step == step.name):
        if isinstance(data, AttemptReported) and data.attempt.kind is not Kind.LOOKUP:
            replies[data.attempt.lease] = PastReply(
                data.attempt, data.observation, data.observation
            )
        elif isinstance(data, ReplyReread) and not data.overturns:
            lease = data.attempt.lease
            replies[lease] = replace(
                replies[lease], latest=data.observation, reread_by=data.contract
            )
    doubted = {lease for doubt in step.evidence.doubts for lease in doubt.leases}
    return [
        each
        for lease, each in replies.items()
        if lease in doubted or (each.is_refusal and _still_counts(each, step))
    ]


def _still_counts(refusal: PastReply, step: Step) -> bool:
    """Tell whether the step has no other evidence of what became of the refused write."""
    attempt, evidence = refusal.attempt, step.evidence
    if attempt.kind is Kind.POLL:
        is_rejection = refusal.latest.outcome is Outcome.REJECTED
        return is_rejection and attempt.reference in evidence.refused and not attempt.harmless
    if attempt.harmless or attempt.first_lease in evidence.answered:
        return False
    # An absence confirms nothing if it rests on this very reply, or may be of another key.
    is_other_key = keys.version_in(attempt.key) != step.input_version
    is_later = refusal.latest.ended_at > evidence.cleared_through
    return is_later or is_other_key or refusal.first.replayed


def believed(
    past: PastReply, reading: Observation, *, is_same_place: bool, rests_on_redacted: bool
) -> Observation | None:
    """Return what the new reading changes about a reply, or None if it changes nothing.

    Tests that were written for another destination say little about this one's refusals, and a
    test may refuse a body only because a part of it was redacted.
    """
    if reading.outcome is Outcome.SUCCEEDED and not any(MASK in r for r in reading.references):
        return reading
    is_shown = reading.code in REFUSALS and is_same_place and not rests_on_redacted
    if not past.is_refusal:
        return replace(reading, excerpt=None, retry_at=None) if is_shown else None
    is_relevant = is_same_place or reading.outcome is Outcome.SUCCEEDED
    return None if is_shown else unconfirmed(past, is_relevant)


def believed_of_poll(past: PastReply, reading: Observation | None) -> Observation | None:
    """Return what replaces a poll's refusal: the work is done, or it must be asked about again."""
    if reading and reading.outcome is Outcome.REJECTED and MASK not in (past.first.excerpt or ""):
        return None
    return reading if reading and reading.outcome is Outcome.SUCCEEDED else as_doubt(past.first)


def unconfirmed(past: PastReply, is_same_place: bool) -> Observation | None:
    """Return the doubt that replaces a refusal whose test has changed, and no longer shows it.

    An error status stays a refusal if the adapter has moved, since the new tests are not about it.
    """
    is_error_status = (past.first.status or 0) >= 400
    return as_doubt(past.first) if is_same_place or not is_error_status else None


def as_doubt(observation: Observation) -> Observation:
    outcome, code, why = NO_LONGER_REFUSED
    return Observation(outcome, observation.ended_at, code, observation.status, detail=why)
