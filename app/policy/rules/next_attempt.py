"""Decides which attempt a step makes next, and when. Workers and people's actions both use it."""

from zlib import crc32

from app.policy.events import SecretChanged
from app.policy.model.attempt import Attempt
from app.policy.model.breaker import Breaker
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Ending, ErrorCode, Kind, Mode, Outcome
from app.policy.model.frozen import frozen
from app.policy.model.reasons import Reason
from app.policy.model.step import RequestedAction
from app.policy.rules import copies, retry_safety, write_permission
from app.policy.rules.edits import later_lookups
from app.policy.rules.retry_safety import duplicate_risk_blocker, retry_blocker
from app.policy.rules.step_state import is_writing, undecided_references

_SLOWS_AFTER, _SLOWEST = 100, 24 * 3600.0
# A lookup waits no longer than this for a cache to drop an old answer.
_LONGEST_CACHE = 3600.0


@frozen
class NextAttempt:
    kind: Kind
    at: float
    requested_action: RequestedAction | None = None


def next_attempt(ctx: StepContext) -> NextAttempt | None:
    """Return the attempt that a person requested, if it is still allowed, or the automatic one.

    The time ignores the adapter's rate window, which delays all of the adapter's calls at once.
    `due_attempt` checks it.
    """
    step = ctx.step
    if step.in_flight or _store_forbids(ctx):
        return None
    if step.requested_action and not requested_action_blocker(ctx, step.requested_action):
        if step.requested_action.action is ActionName.CHECK:
            at = max(step.requested_action.asked_at, step.writes.wait_until)
            return NextAttempt(query_kind(ctx), at, step.requested_action)
        if ctx.contract.job_within and step.evidence.unsettled and (lookup := _lookup(ctx)):
            return lookup
        return _requested_write(ctx, step.requested_action)
    return automatic_attempt(ctx)


def automatic_attempt(ctx: StepContext) -> NextAttempt | None:
    """Return the write, lookup or poll that the step makes without a person, if there is one."""
    evidence = ctx.step.evidence
    if ctx.step.ending:
        return None
    if evidence.unsettled:
        lookup = _lookup(ctx)
        # Look up before repeating (rule 4). If an external job makes the write, lookups always go
        # on, because that job may never come.
        if lookup and (not _has_looked(ctx) or ctx.contract.job_within):
            return lookup
        repeat = _write(ctx)
        if repeat and ctx.step.queries.limited:
            return repeat  # Lookups may stay rate limited until the key has expired.
        if lookup and (
            repeat is None or lookup.at <= max(repeat.at, write_permission.wait_until(ctx))
        ):
            return lookup
        return repeat
    return _poll(ctx) if evidence.references else _write(ctx)


def job_attempt(ctx: StepContext) -> NextAttempt | None:
    """Return the write that an external job may make. Workers go on with lookups meanwhile."""
    step, requested = ctx.step, ctx.step.requested_action
    if ctx.contract.job_within is None or is_writing(step):
        return None
    if (
        requested
        and requested.action is not ActionName.CHECK
        and not requested_action_blocker(ctx, requested)
    ):
        return _requested_write(ctx, requested)
    looks_first = step.evidence.unsettled and not _has_looked(ctx) and _lookup(ctx)
    return None if looks_first else _write(ctx)


def _has_looked(ctx: StepContext) -> bool:
    queries = later_lookups.queries_of(ctx)
    return bool(queries.count or queries.limited)


def job_expected_by(ctx: StepContext, upcoming: NextAttempt) -> float:
    """Return when the external job is overdue, counted from the last thing the write waited for."""
    step, times = ctx.step, [upcoming.at, write_permission.wait_until(ctx)]
    if not step.evidence.in_doubt:
        for each in (step, *(ctx.run.steps[name] for name in ctx.planned.ancestors)):
            times += [each.writes.ended_at, each.queries.ended_at, each.flow.moved_at]
    return max(times) + (ctx.contract.job_within or 0.0)


def _requested_write(ctx: StepContext, requested: RequestedAction) -> NextAttempt:
    return NextAttempt(Kind.WRITE, max(requested.asked_at, ctx.step.writes.wait_until), requested)


def requested_action_blocker(ctx: StepContext, requested: RequestedAction) -> Reason | None:
    """Return why a requested check or send may no longer be made, or None.

    The evidence can change after the request, so this is checked until a worker begins (rule 13).
    """
    if requested.action is ActionName.CHECK:
        return query_blocker(ctx)
    why = (
        retry_blocker(ctx) if requested.action is ActionName.RETRY else duplicate_risk_blocker(ctx)
    )
    # An operator's permission to resend was based on the evidence at that time, so it expires if
    # the external job does not arrive in time.
    may_lapse = why is None and ctx.contract.job_within and ctx.step.evidence.in_doubt
    if may_lapse and ctx.now >= job_expected_by(ctx, _requested_write(ctx, requested)):
        return Reason.NO_JOB
    return Reason.OVERTAKEN if requested.overtaken and why in (None, Reason.IN_FLIGHT) else why


def query_kind(ctx: StepContext) -> Kind:
    evidence = ctx.step.evidence
    return Kind.POLL if evidence.queued and not evidence.unsettled else Kind.LOOKUP


def _store_forbids(ctx: StepContext) -> Reason | None:
    """Return why not even a lookup or a poll may be sent from this store."""
    if copies.sends_nothing(ctx.global_state):
        return Reason.STORE_COPIED
    return Reason.INHERITED if copies.is_inherited(ctx.run, ctx.global_state) else None


def query_blocker(ctx: StepContext) -> Reason | None:
    """Return why a lookup or a poll may not be made now, or None."""
    step = ctx.step
    if why := _store_forbids(ctx):
        return why
    if query_kind(ctx) is Kind.POLL:
        if step.ending is Ending.COUNTERACTED:
            return Reason.NOTHING_TO_LEARN  # Withdrawn work may well be reported as refused.
        if ctx.contract.poll_every is None:
            return Reason.NO_PROGRESS
    elif not (step.evidence.in_doubt or (step.writes.needs_manual_retry and step.writes.binding)):
        return Reason.NOTHING_TO_LEARN  # A lookup can test only a doubt or a manual receipt.
    elif ctx.contract.lookup is None:
        return Reason.NO_LOOKUP
    elif not retry_safety.doubts_match_request(ctx):
        return Reason.OTHER_REQUEST
    elif later_lookups.queries_of(ctx).distrusted:
        return Reason.LOOKUP_DISTRUSTED
    return Reason.QUERY_WAITING if ctx.now < step.queries.wait_until else None


def query_wait_until(ctx: StepContext) -> float:
    """Return the time before which the destination has asked not to be queried."""
    return max(ctx.step.queries.wait_until, write_permission.wait_until(ctx))


def backoff(ctx: StepContext, failures: int) -> float:
    """Return the delay before the next attempt, which doubles with each failure.

    The jitter comes from the key and not from chance, so that a decision can be replayed.
    """
    retry = ctx.contract.retry
    spread = 1 + crc32(f"{ctx.key}#{failures}".encode()) % 256 / 1024
    return min(retry.backoff * 2.0 ** min(max(failures - 1, 0), 40) * spread, retry.max_backoff)


def _slowed(wait: float, count: int) -> float:
    """Double the wait after every 100 polls or rate limits, up to a day.

    Neither has a maximum count, and each adds events. Slowing down bounds that growth, and adds at
    most 2% to the time already waited.
    """
    return min(wait * 2.0 ** min(count // _SLOWS_AFTER, 40), max(wait, _SLOWEST))


def _after_limits(ctx: StepContext, ended_at: float, limits: int) -> float:
    """Return when to call again after repeated rate limits. The caller adds any named wait."""
    named = max(ctx.step.writes.wait_until - ended_at, 0.0)
    return ended_at + _slowed(named, limits) if limits >= _SLOWS_AFTER else ended_at


def _query(ctx: StepContext, kind: Kind, at: float) -> NextAttempt:
    step, queries = ctx.step, ctx.step.queries
    if queries.limited:
        at = _after_limits(ctx, queries.ended_at, queries.limited)
    return NextAttempt(kind, max(at, queries.wait_until, step.writes.wait_until))


def _write(ctx: StepContext) -> NextAttempt | None:
    """Return the next automatic write, if one is safe and attempts remain."""
    step, writes = ctx.step, ctx.step.writes
    if writes.needs_manual_retry or writes.attempts_used >= max(
        ctx.contract.retry.attempts, writes.attempts_allowed
    ):
        return None
    # The same input would fail in the same way again.
    if writes.outcome is Outcome.REJECTED or step.error is ErrorCode.REQUEST_INVALID:
        return None
    if retry_blocker(ctx):
        return None
    if writes.outcome is None:
        at = max(ctx.run.started_at, ctx.run.turn_came_at, step.flow.waits_until or 0.0)
    elif writes.outcome is Outcome.RATE_LIMITED:
        at = _after_limits(ctx, writes.ended_at, writes.limited)
    else:
        at = writes.ended_at + backoff(ctx, writes.attempts_used)
    if step.evidence.in_doubt:
        last_at = retry_safety.last_repeat_at(ctx)
        if last_at is None or max(at, write_permission.wait_until(ctx)) >= last_at:
            return None
    return NextAttempt(Kind.WRITE, max(at, writes.wait_until))


def _lookup(ctx: StepContext) -> NextAttempt | None:
    """Return the next lookup for a step in doubt, if one could still settle it."""
    lookup, queries = ctx.contract.lookup, later_lookups.queries_of(ctx)
    if lookup is None or not lookup.attempts or not retry_safety.doubts_match_request(ctx):
        return None
    if queries.distrusted:
        return None
    since = max(queries.ended_at, ctx.step.writes.ended_at)
    at = since + backoff(ctx, queries.count + 1) if since else ctx.run.started_at
    # More lookups would not help if the input is missing, or the write may not be findable.
    is_limited = ctx.step.input is None or retry_safety.untraceable(ctx)
    most = (min(lookup.attempts, 2) if is_limited else lookup.attempts) + queries.excused
    decisive_at = retry_safety.visible_from(ctx)
    # An answer from a cache counts only once the cache cannot hold an earlier one.
    fresh_at = (decisive_at or 0.0) + min(queries.age, _LONGEST_CACHE)
    if decisive_at is not None and queries.began_at < decisive_at:
        # Always keep one lookup for the time when an empty answer proves absence (rule 5).
        at = min(at, fresh_at) if queries.count < most - 1 else fresh_at
    elif decisive_at is not None and queries.began_at < fresh_at and queries.count <= most:
        at = max(at, fresh_at)
    elif queries.count >= most:
        return None
    return _query(ctx, Kind.LOOKUP, at)


def _poll(ctx: StepContext) -> NextAttempt | None:
    step, every = ctx.step, ctx.contract.poll_every
    if every is None or not any(
        found in step.evidence.queued for found in undecided_references(ctx)
    ):
        return None
    since = max(step.queries.ended_at, step.writes.ended_at) or ctx.run.started_at
    return _query(ctx, Kind.POLL, since + _slowed(every, step.queries.count))


def due_attempt(ctx: StepContext) -> NextAttempt | None:
    """Return the attempt that a worker may claim now."""
    upcoming = next_attempt(ctx)
    if upcoming is None or upcoming.at > ctx.now:
        return None
    is_for_a_job = upcoming.kind is Kind.WRITE and ctx.contract.job_within is not None
    return None if is_for_a_job or ctx.now < write_permission.wait_until(ctx) else upcoming


def account_change(ctx: StepContext, account: str) -> SecretChanged | None:
    """Return an event if the secret of a step in doubt has changed, or has changed back.

    A new secret may belong to another account, where the key and the lookup would not find the
    first write (rule 7).
    """
    step = ctx.step
    is_other = step.evidence.in_doubt and account not in (step.writes.accounts or (account,))
    other = account if is_other else None
    return None if other == step.approvals.other_account else SecretChanged(other)


def polled_reference(ctx: StepContext) -> str:
    queued = ctx.step.evidence.queued
    return next((found for found in undecided_references(ctx) if found in queued), queued[0])


def request_to_compare(ctx: StepContext) -> str | None:
    """Return the digest that a write in doubt must still render to (rules 4 and 5).

    After a restore there may be none, since it was lost with the record of the send.
    """
    step = ctx.step
    is_ours = ctx.contract.job_within is None and step.input is not None and not step.purged
    is_open = step.evidence.in_doubt and not step.writes.changed
    return step.writes.request if is_ours and is_open else None


def is_repeat(ctx: StepContext, write: NextAttempt) -> bool:
    """Tell whether a write repeats one in doubt under its key, and so cannot add an effect."""
    requested = write.requested_action
    is_risk = requested is not None and requested.action is ActionName.RISK_DUPLICATE
    return ctx.step.evidence.in_doubt and not is_risk


def attempt_for(
    ctx: StepContext,
    upcoming: NextAttempt,
    binding: str,
    account: str,
    request: str | None,
    breaker: Breaker,
) -> Attempt:
    step = ctx.step
    repeats = send_by = later_lookup = unused_key = None
    if upcoming.kind is Kind.LOOKUP:
        later_lookup, unused_key = later_lookups.version_in_use(ctx), later_lookups.unused_key(ctx)
    elif upcoming.kind is Kind.WRITE:
        send_by = ctx.run.deadline if step.parent is None else None
        if is_repeat(ctx, upcoming):
            repeats = step.evidence.doubts[-1].first_lease
            send_by = min(filter(None, (send_by, retry_safety.last_repeat_at(ctx))))
    return Attempt(
        lease=step.leases + 1,
        kind=upcoming.kind,
        key=ctx.key,
        began_at=ctx.now,
        timeout=ctx.contract.timeout,
        binding=binding,
        account=account,
        request=request,
        repeats=repeats,
        harmless=ctx.contract.mode is not Mode.WRITE,
        send_by=send_by,
        reference=polled_reference(ctx) if upcoming.kind is Kind.POLL else None,
        operation=upcoming.requested_action.operation if upcoming.requested_action else None,
        old_key=retry_safety.old_key(ctx) if upcoming.kind is Kind.LOOKUP else None,
        in_outage=breaker.outage is not None,
        later_lookup=later_lookup,
        unused_key=unused_key,
    )
