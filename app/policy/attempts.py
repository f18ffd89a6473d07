"""Beginning an attempt, and weighing its report."""

from collections.abc import Sequence

from app.policy import authority, facts, guarantees
from app.policy.attempt import Attempt, Observation
from app.policy.case import Case
from app.policy.claims import undecided
from app.policy.moves import Move, backoff, next_move
from app.policy.vocabulary import ActionName, Kind, Mode, Outcome


def due_move(case: Case) -> Move | None:
    """What a worker may claim."""
    move = next_move(case)
    if move is None or move.at > case.now:
        return None
    is_for_a_job = move.kind is Kind.WRITE and case.contract.job_within is not None
    return None if is_for_a_job or case.now < authority.wait_until(case) else move


def account_change(case: Case, account: str) -> facts.SecretChanged | None:
    """Rule 7: under another secret, the key and the lookup may belong to another account."""
    step = case.step
    is_other = step.evidence.in_doubt and account not in (step.writes.accounts or (account,))
    other = account if is_other else None
    return None if other == step.clearance.other_account else facts.SecretChanged(other)


def polled(case: Case) -> str:
    queued = case.step.evidence.queued
    return next((found for found in undecided(case) if found in queued), queued[0])


def request_to_compare(case: Case) -> str | None:
    """Rules 4 and 5: return the digest that the write must still render to, while it is in doubt.

    After a restore there may be none, since it was lost with the record of the send.
    """
    step = case.step
    is_ours = case.contract.job_within is None and step.input is not None and not step.purged
    is_open = step.evidence.in_doubt and not step.writes.changed
    return step.writes.request if is_ours and is_open else None


def attempt_for(case: Case, move: Move, binding: str, account: str, request: str | None) -> Attempt:
    step = case.step
    repeats = send_by = None
    if move.kind is Kind.WRITE:
        send_by = case.run.deadline if step.parent is None else None
        is_risk = move.errand is not None and move.errand.action is ActionName.RISK_DUPLICATE
        if step.evidence.in_doubt and not is_risk:
            repeats = step.evidence.doubts[-1].chain
            send_by = min(filter(None, (send_by, guarantees.last_repeat_at(case))))
    return Attempt(
        lease=step.leases + 1,
        kind=move.kind,
        key=case.key,
        began_at=case.now,
        timeout=case.contract.timeout,
        binding=binding,
        account=account,
        request=request,
        repeats=repeats,
        harmless=case.contract.mode is not Mode.WRITE,
        send_by=send_by,
        reference=polled(case) if move.kind is Kind.POLL else None,
        operation=move.errand.operation if move.errand else None,
        old_key=guarantees.old_key(case) if move.kind is Kind.LOOKUP else None,
    )


def lapse(case: Case) -> facts.LeaseExpired | None:
    step = case.step
    if step.flight and step.lease_until is not None and case.now >= step.lease_until:
        return facts.LeaseExpired(step.flight, step.lease_until)
    return None


def holds_lease(case: Case, attempt: Attempt) -> bool:
    flight = case.step.flight
    return flight is not None and flight.lease == attempt.lease and not lapse(case)


def observed(case: Case, attempt: Attempt, seen: Observation) -> facts.Observed:
    """Rule 6: a report is recorded whether or not its worker still holds the lease."""
    queues = case.contract.queues or case.world.bound(attempt.binding).queues
    return facts.Observed(attempt, seen, not holds_lease(case, attempt), queues)


def dispute(case: Case, fact: facts.Observed) -> facts.Disputed | None:
    """Rule 6: whether a lookup, already applied to the case, contradicts a manual receipt."""
    evidence = case.step.evidence
    # One that answers no doubt was made by hand, and is not expected under the step's key.
    unlisted = tuple(found for found in evidence.vouched if found in evidence.loose)
    if not unlisted or fact.attempt.kind is not Kind.LOOKUP:
        return None
    is_decisive = guarantees.doubts_one_request(case) and _has_authority(
        case, fact.attempt, fact.seen
    )
    return facts.Disputed(unlisted) if is_decisive else None


def clearance(case: Case, fact: facts.Observed) -> facts.Cleared | None:
    """Whether a report, already applied to the case, also ends the doubts of earlier attempts."""
    if fact.late or not case.step.evidence.in_doubt or not guarantees.doubts_one_request(case):
        return None
    if fact.attempt.kind is Kind.WRITE:
        return _by_replay(case, fact.attempt, fact.seen)
    return _by_absence(case, fact.attempt, fact.seen) if fact.attempt.kind is Kind.LOOKUP else None


def _by_replay(case: Case, attempt: Attempt, seen: Observation) -> facts.Cleared | None:
    """Rule 3's one exception: the rejection is the stored result of the first write."""
    ends_at = guarantees.key_ends_at(case)
    is_live = attempt.repeats is not None and ends_at is not None and seen.ended_at < ends_at
    is_replay = seen.outcome is Outcome.REJECTED and seen.replayed and case.contract.marks_replays
    if is_live and is_replay and len(case.step.evidence.doubts) == 1:
        return facts.Cleared(seen.ended_at, by_replay=True)
    return None


def _by_absence(case: Case, attempt: Attempt, seen: Observation) -> facts.Cleared | None:
    """Rule 5. Beside known effects, a full list of just those shows that there is no other."""
    decisive_at = guarantees.absent_from(case)
    if decisive_at is None or not _has_authority(case, attempt, seen):
        return None
    evidence = case.step.evidence
    # A destination may have queued the work afresh under the reference that it once refused.
    if set(evidence.refused) & set(seen.references):
        return None
    if not set(evidence.references) <= set(seen.references):
        return None
    return facts.Cleared(attempt.began_at - seen.age - (decisive_at - guarantees.quiet_at(case)))


def _has_authority(case: Case, attempt: Attempt, seen: Observation) -> bool:
    """Whether what a lookup does not list is absent."""
    decisive_at = guarantees.absent_from(case)
    if seen.outcome is not Outcome.ANSWERED or not seen.complete:
        return False
    if decisive_at is None or attempt.began_at - seen.age < decisive_at:
        return False
    asks_all = attempt.old_key == guarantees.old_key(case)
    return asks_all and attempt.account in case.step.writes.accounts


def deferral(case: Case, fact: facts.Observed) -> facts.Deferred | None:
    """Rule 9. A named time binds even when the reply that named it proves nothing else."""
    seen, step, is_write = fact.seen, case.step, fact.attempt.kind is Kind.WRITE
    is_limited = seen.outcome is Outcome.RATE_LIMITED
    # Beside any other answer to a lookup or a poll, a time only says when to ask again.
    if not (is_limited or (is_write and seen.outcome is not Outcome.SUCCEEDED)):
        return None
    until = seen.retry_at
    if until is None and is_limited:
        until = seen.ended_at + backoff(case, (step.writes if is_write else step.queries).limited)
    return None if until is None else facts.Deferred(until, case.contract.limit_holds_adapter)


def kept_reports(events: Sequence[facts.Event]) -> list[tuple[facts.Event, Observation]]:
    """Rule 6: return the reports that were kept when recording them raised, and not yet applied.

    Each comes with the event that began its attempt.
    """
    kept: dict[int, Observation] = {}
    for event in events:
        match event.fact, event.caused_by:
            case facts.Crashed(_, seen), int(began) if seen:
                kept[began] = seen
            case facts.Observed(), int(began):
                kept.pop(began, None)
    return [(events[began - 1], seen) for began, seen in kept.items()]
