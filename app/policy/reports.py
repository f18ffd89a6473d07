"""How a step changes as an attempt begins, and ends with a report or without one."""

from app.policy import evidence as rules
from app.policy import facts, keys, restoring
from app.policy.attempt import Attempt, Observation
from app.policy.frozen import replace
from app.policy.step import Queries, Step
from app.policy.vocabulary import ErrorCode, Kind, Outcome


def began(step: Step, attempt: Attempt, lease_until: float) -> Step:
    if step.evidence.doubts and step.writes.binding is None and restoring.lost_of(step):
        step = restoring.bound_by(step, attempt)
    writes = step.writes
    if attempt.kind is Kind.WRITE:
        writes = replace(
            writes, count=writes.count + 1, spent=writes.spent + 1, lease=attempt.lease
        )
        if not step.evidence.doubts:
            writes = replace(
                writes,
                binding=attempt.binding,
                request=attempt.request,
                accounts=(attempt.account,),
                partial=None,
                changed=False,
            )
        elif writes.request is None and restoring.lost_of(step):
            writes = replace(writes, request=attempt.request)
    return replace(
        step,
        leases=attempt.lease,
        flight=attempt,
        lease_until=lease_until,
        errand=None if attempt.operation else step.errand,
        writes=writes,
    )


def observed(step: Step, fact: facts.Observed) -> Step:
    attempt, seen, before = fact.attempt, fact.seen, step.evidence
    if fact.late and _is_superseded(step, fact):
        return step
    if rules.disputes_a_person(before, fact):
        return disputed(step, before.vouched)
    evidence = rules.after_observation(before, fact)
    moved = evidence.references != before.references
    step = replace(step, evidence=evidence, revision=step.revision + moved)
    if not fact.late:
        step = replace(step, flight=None, lease_until=None)
    if attempt.kind is not Kind.WRITE:
        is_refusal = len(evidence.refused) > len(before.refused)
        return _queried(refused(step, seen.detail) if is_refusal else step, fact)
    is_awaited = attempt.lease == step.writes.lease and step.error is ErrorCode.LEASE_EXPIRED
    if (is_awaited or not fact.late) and attempt.lease > evidence.refused_through:
        return _wrote(step, attempt, seen)
    # A doubt that the report has opened again is looked up afresh.
    return _to_look_up(step) if evidence.doubts != before.doubts else step


def disputed(step: Step, references: tuple[str, ...]) -> Step:
    evidence = rules.without_vouched(step.evidence, references)
    return _to_look_up(replace(step, evidence=evidence, revision=step.revision + 1))


def refused(step: Step, reason: str | None) -> Step:
    """Queued work came to nothing."""
    return replace(
        step,
        evidence=replace(step.evidence, refused_through=step.leases),
        writes=replace(step.writes, outcome=Outcome.REJECTED),
        error=ErrorCode.REJECTED,
        detail=reason,
    )


def _is_superseded(step: Step, fact: facts.Observed) -> bool:
    """It stays in the record, but describes work that the step has since asked for anew."""
    attempt = fact.attempt
    if attempt.harmless and keys.version_in(attempt.key) != step.input_version:
        return True
    # A retry may have been given the same reference. If not, the next poll says this again.
    is_refusal = attempt.kind is Kind.POLL and fact.seen.outcome is Outcome.REJECTED
    return is_refusal and attempt.lease < step.writes.lease


def _queried(step: Step, fact: facts.Observed) -> Step:
    seen = fact.seen
    if fact.late or seen.code is ErrorCode.WITHHELD:
        return step
    if seen.outcome is Outcome.RATE_LIMITED:  # Rule 9: waiting uses up no attempts.
        limited = step.queries.limited + 1
        return replace(step, queries=replace(step.queries, ended_at=seen.ended_at, limited=limited))
    times = (fact.attempt.began_at, seen.ended_at, seen.retry_at or 0.0)
    return replace(step, queries=Queries(step.queries.count + 1, *times, seen.age))


def _to_look_up(step: Step) -> Step:
    return replace(step, queries=Queries(wait_until=step.queries.wait_until))


def _wrote(step: Step, attempt: Attempt, seen: Observation) -> Step:
    writes = step.writes
    limited = seen.outcome is Outcome.RATE_LIMITED
    first_sent_at = writes.first_sent_at
    # A reply of "try again later" shows that the destination has seen the key.
    if (seen.outcome is not Outcome.NOT_SENT or seen.status) and first_sent_at is None:
        first_sent_at = attempt.began_at
    writes = replace(
        writes,
        # Rule 9: waiting uses up no attempts. Nor does a write that the worker held back.
        spent=writes.spent - (limited or seen.code is ErrorCode.WITHHELD),
        limited=writes.limited + 1 if limited else 0,
        first_sent_at=first_sent_at,
        ended_at=seen.ended_at,
        outcome=seen.outcome,
    )
    queries = step.queries
    if queries.count or queries.limited:
        queries = Queries(wait_until=queries.wait_until)
    detail = seen.detail
    if seen.partial or (writes.partial and seen.outcome is Outcome.SUCCEEDED):
        writes = replace(writes, partial=seen.code if seen.partial else None)
    elif writes.partial:
        detail = step.detail  # It names those who were missed.
    return replace(step, writes=writes, queries=queries, error=seen.code, detail=detail)


def in_part(step: Step) -> Step:
    """However the effect of a mail that missed some recipients is shown, it is only that much."""
    if step.evidence.references:
        return replace(step, error=ErrorCode.PARTLY_REFUSED)
    is_disputed = step.error is ErrorCode.PARTLY_REFUSED
    return replace(step, error=step.writes.partial) if is_disputed else step


def expired(step: Step, attempt: Attempt, lease_until: float) -> Step:
    step = replace(step, flight=None, lease_until=None)
    if attempt.kind is not Kind.WRITE:
        return step
    evidence = step.evidence
    if attempt.lease <= evidence.refused_through and attempt.chain in evidence.answered:
        return step  # The destination has said what became of it.
    quiet_at = lease_until + attempt.timeout
    evidence = rules.with_doubt(evidence, attempt, quiet_at, reported=False)
    unheard = Observation(Outcome.UNCLEAR, lease_until, ErrorCode.LEASE_EXPIRED)
    return _wrote(replace(step, evidence=evidence), attempt, unheard)
