"""Which attempt is safe and wanted next, and when. Workers and people's actions both ask here."""

from zlib import crc32

from app.policy import authority, copies, guarantees
from app.policy.case import Case
from app.policy.claims import is_writing, undecided
from app.policy.frozen import frozen
from app.policy.reasons import Why
from app.policy.step import Errand
from app.policy.vocabulary import ActionName, Ending, ErrorCode, Kind, Outcome

_SLOWS_AFTER, _SLOWEST = 100, 24 * 3600.0
# A lookup waits no longer than this for a cache to drop an old answer.
_LONGEST_CACHE = 3600.0


@frozen
class Move:
    kind: Kind
    at: float
    errand: Errand | None = None


def next_move(case: Case) -> Move | None:
    """An adapter's rate window is left out: it holds all of the adapter's calls at once."""
    step = case.step
    if step.flight or _store_forbids(case):
        return None
    if step.errand and not against_errand(case, step.errand):
        if step.errand.action is ActionName.CHECK:
            at = max(step.errand.asked_at, step.writes.wait_until)
            return Move(query_kind(case), at, step.errand)
        if case.contract.job_within and step.evidence.unsettled and (lookup := _lookup(case)):
            return lookup
        return _asked_write(case, step.errand)
    return automatic_move(case)


def automatic_move(case: Case) -> Move | None:
    evidence = case.step.evidence
    if case.step.ending:
        return None
    if evidence.unsettled:
        lookup = _lookup(case)
        # Rule 4: look first. Nor do lookups wait for a job that may never come.
        if lookup and (not _has_looked(case) or case.contract.job_within):
            return lookup
        repeat = _write(case)
        if repeat and case.step.queries.limited:
            return repeat  # Lookups may stay limited until the key has run out.
        if lookup and (repeat is None or lookup.at <= max(repeat.at, authority.wait_until(case))):
            return lookup
        return repeat
    return _poll(case) if evidence.references else _write(case)


def job_move(case: Case) -> Move | None:
    """The write that a guard would let through, which workers' lookups run alongside."""
    step, errand = case.step, case.step.errand
    if case.contract.job_within is None or is_writing(step):
        return None
    if errand and errand.action is not ActionName.CHECK and not against_errand(case, errand):
        return _asked_write(case, errand)
    looks_first = step.evidence.unsettled and not _has_looked(case) and _lookup(case)
    return None if looks_first else _write(case)


def _has_looked(case: Case) -> bool:
    return bool(case.step.queries.count or case.step.queries.limited)


def job_expected_by(case: Case, move: Move) -> float:
    """Counted from the last thing that the write had to wait for."""
    step, times = case.step, [move.at, authority.wait_until(case)]
    if not step.evidence.in_doubt:
        for each in (step, *(case.run.steps[name] for name in case.planned.ancestors)):
            times += [each.writes.ended_at, each.queries.ended_at]
    return max(times) + (case.contract.job_within or 0.0)


def _asked_write(case: Case, errand: Errand) -> Move:
    return Move(Kind.WRITE, max(errand.asked_at, case.step.writes.wait_until), errand)


def against_errand(case: Case, errand: Errand) -> Why | None:
    """Rule 13: asked again until the moment that a worker begins."""
    if errand.action is ActionName.CHECK:
        return against_query(case)
    why = against_retry(case) if errand.action is ActionName.RETRY else against_risk(case)
    # Leave to send in doubt was given on that day's evidence, and is not kept for a later job.
    may_lapse = why is None and case.contract.job_within and case.step.evidence.in_doubt
    if may_lapse and case.now >= job_expected_by(case, _asked_write(case, errand)):
        return Why.NO_JOB
    return Why.OVERTAKEN if errand.overtaken and why in (None, Why.IN_FLIGHT) else why


def against_retry(case: Case) -> Why | None:
    if why := _against_any_send(case):
        return why
    if case.step.evidence.in_doubt and (why := guarantees.against_repeat(case)):
        return why
    return authority.against_write(case)


def against_risk(case: Case) -> Why | None:
    if not case.step.evidence.in_doubt:
        return Why.NO_DOUBT
    if why := _against_any_send(case):
        return why
    if not guarantees.doubts_one_request(case):
        return Why.OTHER_REQUEST
    if case.step.clearance.other_account is not None:
        return Why.SECRET_CHANGED
    return authority.against_write(case)


def _against_any_send(case: Case) -> Why | None:
    step = case.step
    if step.evidence.references:
        return Why.EFFECT_EXISTS
    if step.ending or step.rulings.waived:
        return Why.ENDED
    return Why.IN_FLIGHT if is_writing(step) else None


def query_kind(case: Case) -> Kind:
    evidence = case.step.evidence
    return Kind.POLL if evidence.queued and not evidence.unsettled else Kind.LOOKUP


def _store_forbids(case: Case) -> Why | None:
    """Return why not even a lookup or a poll may be sent from this store."""
    if copies.sends_nothing(case.world):
        return Why.STORE_COPIED
    return Why.INHERITED if copies.is_inherited(case.run, case.world) else None


def against_query(case: Case) -> Why | None:
    step = case.step
    if why := _store_forbids(case):
        return why
    if query_kind(case) is Kind.POLL:
        if step.ending is Ending.COUNTERACTED:
            return Why.NOTHING_TO_LEARN  # Withdrawn work may well be reported as refused.
        if case.contract.poll_every is None:
            return Why.NO_PROGRESS
    elif not (step.evidence.in_doubt or (step.writes.held and step.writes.binding)):
        return Why.NOTHING_TO_LEARN  # Only a doubt, or a person's word, can be put to the test.
    elif case.contract.lookup is None:
        return Why.NO_LOOKUP
    elif not guarantees.doubts_one_request(case):
        return Why.OTHER_REQUEST
    return Why.QUERY_WAITING if case.now < step.queries.wait_until else None


def query_wait_until(case: Case) -> float:
    """Return the time before which the destination has asked not to be queried."""
    return max(case.step.queries.wait_until, authority.wait_until(case))


def backoff(case: Case, failures: int) -> float:
    """Doubles each time. The spread comes from the key, so a decision can be replayed."""
    retry = case.contract.retry
    spread = 1 + crc32(f"{case.key}#{failures}".encode()) % 256 / 1024
    return min(retry.backoff * 2.0 ** min(max(failures - 1, 0), 40) * spread, retry.max_backoff)


def _slowed(wait: float, count: int) -> float:
    """Polls and rate limits have no last one, and each adds events. It costs 2% in time at most."""
    return min(wait * 2.0 ** min(count // _SLOWS_AFTER, 40), max(wait, _SLOWEST))


def _after_limits(case: Case, ended_at: float, limits: int) -> float:
    """Return when to call again after so many rate limits in a row, the named time apart."""
    named = max(case.step.writes.wait_until - ended_at, 0.0)
    return ended_at + _slowed(named, limits) if limits >= _SLOWS_AFTER else ended_at


def _query(case: Case, kind: Kind, at: float) -> Move:
    step, queries = case.step, case.step.queries
    if queries.limited:
        at = _after_limits(case, queries.ended_at, queries.limited)
    return Move(kind, max(at, queries.wait_until, step.writes.wait_until))


def _write(case: Case) -> Move | None:
    step, writes = case.step, case.step.writes
    if writes.held or writes.spent >= max(case.contract.retry.attempts, writes.granted):
        return None
    # The same input would only meet the same end again.
    if writes.outcome is Outcome.REJECTED or step.error is ErrorCode.REQUEST_INVALID:
        return None
    if against_retry(case):
        return None
    if writes.outcome is None:
        at = case.run.started_at
    elif writes.outcome is Outcome.RATE_LIMITED:
        at = _after_limits(case, writes.ended_at, writes.limited)
    else:
        at = writes.ended_at + backoff(case, writes.spent)
    if step.evidence.in_doubt:
        last_at = guarantees.last_repeat_at(case)
        if last_at is None or max(at, authority.wait_until(case)) >= last_at:
            return None
    return Move(Kind.WRITE, max(at, writes.wait_until))


def _lookup(case: Case) -> Move | None:
    lookup, queries = case.contract.lookup, case.step.queries
    if lookup is None or not lookup.attempts or not guarantees.doubts_one_request(case):
        return None
    since = max(queries.ended_at, case.step.writes.ended_at)
    at = since + backoff(case, queries.count + 1) if since else case.run.started_at
    # More tries would not help one that lacks its input, or that may be asking in the wrong place.
    is_limited = case.step.input is None or guarantees.untraceable(case)
    most = min(lookup.attempts, 2) if is_limited else lookup.attempts
    decisive_at = guarantees.visible_from(case)
    # An answer from a cache counts only once the cache cannot hold an earlier one.
    fresh_at = (decisive_at or 0.0) + min(queries.age, _LONGEST_CACHE)
    if decisive_at is not None and queries.began_at < decisive_at:
        # Rule 5: one lookup is always kept for when an empty answer counts.
        at = min(at, fresh_at) if queries.count < most - 1 else fresh_at
    elif decisive_at is not None and queries.began_at < fresh_at and queries.count <= most:
        at = max(at, fresh_at)
    elif queries.count >= most:
        return None
    return _query(case, Kind.LOOKUP, at)


def _poll(case: Case) -> Move | None:
    step, every = case.step, case.contract.poll_every
    if every is None or not any(found in step.evidence.queued for found in undecided(case)):
        return None
    since = max(step.queries.ended_at, step.writes.ended_at) or case.run.started_at
    return _query(case, Kind.POLL, since + _slowed(every, step.queries.count))
