"""Applies the start of an attempt, its report or the expiry of its lease to a step."""

from app.policy.events import AttemptReported
from app.policy.model import keys
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import PARTIAL_DELIVERY, ErrorCode, Kind, Outcome
from app.policy.model.frozen import replace
from app.policy.model.step import KeptReply, Queries, Step
from app.policy.reducer.evidence import (
    after_observation,
    contradicts_manual_receipt,
    with_doubt,
    without_references,
)
from app.policy.reducer.restore import with_binding_of
from app.policy.rules import restore
from app.policy.rules.traffic import breaker

_FREE_TOKEN_RENEWALS = 3


def with_attempt(step: Step, attempt: Attempt, lease_until: float) -> Step:
    if step.evidence.doubts and step.writes.binding is None and restore.possibly_sent_of(step):
        step = with_binding_of(step, attempt)
    writes = step.writes
    if attempt.kind is Kind.WRITE:
        writes = replace(
            writes,
            count=writes.count + 1,
            attempts_used=writes.attempts_used + 1,
            lease=attempt.lease,
        )
        if not step.evidence.doubts:
            writes = replace(
                writes,
                binding=attempt.binding,
                request=attempt.request,
                accounts=(attempt.account,),
                partial=None,
                changed=False,
                adopted=None,
                rebound=False,
            )
        elif writes.request is None and restore.possibly_sent_of(step):
            writes = replace(writes, request=attempt.request)
    elif attempt.later_lookup != step.queries.later_lookup:
        queries = Queries(wait_until=step.queries.wait_until, later_lookup=attempt.later_lookup)
        step = replace(step, queries=queries)
    return replace(
        step,
        leases=attempt.lease,
        in_flight=attempt,
        lease_until=lease_until,
        requested_action=None if attempt.operation else step.requested_action,
        writes=writes,
    )


def with_report(step: Step, data: AttemptReported) -> Step:
    attempt, observation, before = data.attempt, data.observation, step.evidence
    if data.late and _is_superseded(step, data):
        return step
    if contradicts_manual_receipt(before, data):
        return with_disputed_receipts(step, before.manual_references)
    evidence = after_observation(before, data)
    moved = evidence.references != before.references
    step = replace(step, evidence=evidence, revision=step.revision + moved)
    if observation.reply:
        step = replace(step, replies=(*step.replies, KeptReply(attempt.lease, observation.reply)))
    if not data.late:
        step = replace(step, in_flight=None, lease_until=None)
    if attempt.kind is not Kind.WRITE:
        is_refusal = len(evidence.refused) > len(before.refused)
        return _with_query_result(
            with_rejection(step, observation.detail) if is_refusal else step, data
        )
    is_unreported = ErrorCode.LEASE_EXPIRED in (step.error, step.writes.partial)
    is_awaited = attempt.lease == step.writes.lease and is_unreported
    if (is_awaited or not data.late) and attempt.lease > evidence.refused_through:
        if data.late and all(doubt.leases == (attempt.lease,) for doubt in before.doubts):
            # The report says whom the mail reached, and no other write is in doubt.
            step = replace(step, writes=replace(step.writes, partial=None))
        return _with_write_result(step, attempt, observation)
    # If a late report changed the doubts, the lookups start again.
    return with_queries_reset(step) if evidence.doubts != before.doubts else step


def without_settled_replies(step: Step) -> Step:
    """Forget each kept reply whose doubt has been settled, or accepted by a person (rule 14)."""
    doubts = step.evidence.doubts if step.evidence.unsettled else ()
    doubted = {lease for doubt in doubts for lease in doubt.leases}
    replies = tuple(reply for reply in step.replies if reply.lease in doubted)
    return step if replies == step.replies else replace(step, replies=replies)


def with_disputed_receipts(step: Step, references: tuple[str, ...]) -> Step:
    evidence = without_references(step.evidence, references)
    return with_queries_reset(replace(step, evidence=evidence, revision=step.revision + 1))


def with_rejection(step: Step, reason: str | None) -> Step:
    """Record that the destination refused the work, as a poll, callback or receipt reported."""
    return replace(
        step,
        evidence=replace(step.evidence, refused_through=step.leases),
        writes=replace(step.writes, outcome=Outcome.REJECTED),
        error=ErrorCode.REJECTED,
        detail=reason,
    )


def _is_superseded(step: Step, data: AttemptReported) -> bool:
    """Tell whether a late report is about work that the step has since requested again.

    Such a report stays in the history, but does not change the step.
    """
    attempt = data.attempt
    if attempt.harmless and keys.version_in(attempt.key) != step.input_version:
        return True
    # A retry may have been given the same reference. If not, the next poll says this again.
    is_refusal = attempt.kind is Kind.POLL and data.observation.outcome is Outcome.REJECTED
    return is_refusal and attempt.lease < step.writes.lease


def _with_query_result(step: Step, data: AttemptReported) -> Step:
    observation = data.observation
    if data.late or observation.code is ErrorCode.WITHHELD:
        return step
    is_replaced = step.writes.rebound and data.attempt.binding != step.writes.binding
    if data.attempt.later_lookup != step.queries.later_lookup or (
        is_replaced and not data.attempt.later_lookup
    ):
        return step  # It was in flight during an adoption, and uses none of the new attempts.
    if observation.outcome is Outcome.RATE_LIMITED:  # Rule 9: waiting uses up no attempts.
        limited = step.queries.limited + 1
        return replace(
            step, queries=replace(step.queries, ended_at=observation.ended_at, limited=limited)
        )
    times = (data.attempt.began_at, observation.ended_at, observation.retry_at or 0.0)
    excused = step.queries.excused + _is_excused_query(step, data.attempt, observation)
    queries = Queries(
        step.queries.count + 1,
        *times,
        observation.age,
        excused=excused,
        later_lookup=data.attempt.later_lookup,
        distrusted=observation.code is ErrorCode.LOOKUP_DISTRUSTED,
    )
    return replace(step, queries=queries)


def _is_excused_query(step: Step, attempt: Attempt, observation: Observation) -> bool:
    """Tell whether a lookup or poll failed for a reason that must not use up an attempt."""
    if observation.code is ErrorCode.TOKEN_EXPIRED:
        # It may have been the one lookup that was kept for showing absence.
        return attempt.in_outage or step.queries.excused < _FREE_TOKEN_RENEWALS
    is_unanswered = observation.outcome in (Outcome.NOT_SENT, Outcome.UNCLEAR)
    return is_unanswered and breaker.is_excused(attempt, observation)


def with_queries_reset(step: Step) -> Step:
    """Start the count of lookups and polls again, but keep any wait that the destination named."""
    return replace(step, queries=Queries(wait_until=step.queries.wait_until))


def _with_write_result(step: Step, attempt: Attempt, observation: Observation) -> Step:
    writes = step.writes
    limited = observation.outcome is Outcome.RATE_LIMITED
    first_sent_at = writes.first_sent_at
    # A reply of "try again later" shows that the destination has seen the key.
    if (
        observation.outcome is not Outcome.NOT_SENT or observation.status
    ) and first_sent_at is None:
        first_sent_at = attempt.began_at
    # Rule 9: waiting uses up no attempts. Nor does a breaker's trial, or a withheld write.
    is_withheld = observation.code is ErrorCode.WITHHELD
    is_free = limited or is_withheld or breaker.is_excused(attempt, observation)
    writes = replace(
        writes,
        attempts_used=writes.attempts_used - is_free,
        limited=writes.limited + 1 if limited else 0,
        first_sent_at=first_sent_at,
        ended_at=observation.ended_at,
        outcome=observation.outcome,
    )
    queries = step.queries
    if queries.count or queries.limited:
        queries = Queries(wait_until=queries.wait_until)
    detail = observation.detail
    if observation.partial or (writes.partial and observation.outcome is Outcome.SUCCEEDED):
        writes = replace(writes, partial=observation.code if observation.partial else None)
    elif writes.partial:
        detail = step.detail  # Keep the text that names the missed recipients.
    return replace(step, writes=writes, queries=queries, error=observation.code, detail=detail)


def with_partial_delivery(step: Step) -> Step:
    """Keep a mail that missed some recipients, or may have, partial whatever proves its effect."""
    if step.evidence.references:
        if step.writes.partial is ErrorCode.LEASE_EXPIRED:
            return replace(step, error=ErrorCode.PARTLY_UNCONFIRMED)
        return replace(step, error=ErrorCode.PARTLY_REFUSED)
    is_disputed = step.error in PARTIAL_DELIVERY
    return replace(step, error=step.writes.partial) if is_disputed else step


def with_expired_lease(step: Step, attempt: Attempt, lease_until: float) -> Step:
    """Put a write in doubt when its lease expires without a report (rules 2 and 5)."""
    step = replace(step, in_flight=None, lease_until=None)
    if attempt.kind is not Kind.WRITE:
        return step
    evidence = step.evidence
    if attempt.lease <= evidence.refused_through and attempt.first_lease in evidence.answered:
        return step  # The destination has already reported this write's result.
    may_send_until = lease_until + attempt.timeout
    evidence = with_doubt(evidence, attempt, may_send_until, reported=False)
    unreported = Observation(
        Outcome.UNCLEAR, lease_until, ErrorCode.LEASE_EXPIRED, partial=attempt.divisible
    )
    return _with_write_result(replace(step, evidence=evidence), attempt, unreported)
