"""Decides what an attempt's report or a callback proves, and whether a lease still holds."""

from collections.abc import Iterable, Sequence

from app.policy.events import (
    AbsenceConfirmed,
    AttemptReported,
    CallbackReceived,
    Event,
    EventData,
    LeaseExpired,
    ReceiptDisputed,
    RunQuarantined,
    WaitRequested,
)
from app.policy.model import keys
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.context import StepContext
from app.policy.model.enums import Ending, ErrorCode, Kind, Outcome
from app.policy.model.frozen import replace
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.rules import restore, retry_safety
from app.policy.rules.dependencies import not_withdrawn
from app.policy.rules.next_attempt import backoff
from app.policy.rules.step_state import is_writing


def expired_lease(ctx: StepContext) -> LeaseExpired | None:
    step = ctx.step
    if step.in_flight and step.lease_until is not None and ctx.now >= step.lease_until:
        return LeaseExpired(step.in_flight, step.lease_until)
    return None


def holds_lease(ctx: StepContext, attempt: Attempt) -> bool:
    in_flight = ctx.step.in_flight
    return in_flight is not None and in_flight.lease == attempt.lease and not expired_lease(ctx)


def report_event(ctx: StepContext, attempt: Attempt, observation: Observation) -> AttemptReported:
    """Return the event for a report. It is recorded even if the worker lost its lease (rule 6)."""
    queues = ctx.contract.queues or ctx.global_state.bound(attempt.binding).queues
    return AttemptReported(attempt, observation, not holds_lease(ctx, attempt), queues)


def dispute(ctx: StepContext, data: AttemptReported) -> ReceiptDisputed | None:
    """Return an event if a lookup contradicts a manual receipt (rule 6). Apply the report first."""
    evidence = ctx.step.evidence
    # A manual reference that explains no doubt is for an effect that a person made directly, so a
    # lookup by the step's key is not expected to list it.
    unlisted = tuple(
        found for found in evidence.manual_references if found in evidence.unmatched_references
    )
    if not unlisted or data.attempt.kind is not Kind.LOOKUP:
        return None
    is_decisive = retry_safety.doubts_match_request(ctx) and _has_authority(
        ctx, data.attempt, data.observation
    )
    return ReceiptDisputed(unlisted) if is_decisive else None


def confirmed_absence(ctx: StepContext, data: AttemptReported) -> AbsenceConfirmed | None:
    """Return an event if a report also ends earlier attempts' doubts. Apply the report first."""
    if data.late or not ctx.step.evidence.in_doubt or not retry_safety.doubts_match_request(ctx):
        return None
    if data.attempt.kind is Kind.WRITE:
        return _by_replay(ctx, data.attempt, data.observation)
    return (
        _by_absence(ctx, data.attempt, data.observation)
        if data.attempt.kind is Kind.LOOKUP
        else None
    )


def _by_replay(
    ctx: StepContext, attempt: Attempt, observation: Observation
) -> AbsenceConfirmed | None:
    """Confirm absence if a repeat's rejection is the stored result of the first write.

    This is the one exception to rule 3, by which a refusal describes only its own attempt.
    """
    ends_at = retry_safety.key_ends_at(ctx)
    is_live = attempt.repeats is not None and ends_at is not None and observation.ended_at < ends_at
    is_replay = (
        observation.outcome is Outcome.REJECTED
        and observation.replayed
        and ctx.contract.marks_replays
    )
    if is_live and is_replay and len(ctx.step.evidence.doubts) == 1:
        return AbsenceConfirmed(observation.ended_at, by_replay=True)
    return None


def _by_absence(
    ctx: StepContext, attempt: Attempt, observation: Observation
) -> AbsenceConfirmed | None:
    """Confirm absence if an authoritative lookup lists no unknown effect (rule 5).

    If the step has known effects, a complete list of just those shows that there is no other.
    """
    decisive_at = retry_safety.absent_from(ctx)
    if decisive_at is None or not _has_authority(ctx, attempt, observation):
        return None
    evidence = ctx.step.evidence
    # The destination may have queued the work again under a reference that it once refused.
    if set(evidence.refused) & set(observation.references):
        return None
    if not set(evidence.references) <= set(observation.references):
        return None
    return AbsenceConfirmed(
        attempt.began_at - observation.age - (decisive_at - retry_safety.may_send_until(ctx))
    )


def _has_authority(ctx: StepContext, attempt: Attempt, observation: Observation) -> bool:
    """Tell whether a lookup proves that anything it does not list is absent.

    The answer must be complete, late enough, for every possible key, and from the same account.
    """
    decisive_at = retry_safety.absent_from(ctx)
    if observation.outcome is not Outcome.ANSWERED or not observation.complete:
        return False
    if decisive_at is None or attempt.began_at - observation.age < decisive_at:
        return False
    if attempt.later_lookup or attempt.binding != ctx.step.writes.binding:
        return False  # It began before an adoption, under another definition.
    asks_all = attempt.old_key == retry_safety.old_key(ctx)
    return asks_all and attempt.account in ctx.step.writes.accounts


def requested_wait(ctx: StepContext, data: AttemptReported) -> WaitRequested | None:
    """Return the wait that a reply demands, even if the reply proves nothing else (rule 9)."""
    observation, step, is_write = data.observation, ctx.step, data.attempt.kind is Kind.WRITE
    is_limited = observation.outcome is Outcome.RATE_LIMITED
    # In any other reply to a lookup or a poll, a time only says when to ask again.
    if not (is_limited or (is_write and observation.outcome is not Outcome.SUCCEEDED)):
        return None
    until = observation.retry_at
    if until is None and is_limited:
        until = observation.ended_at + backoff(
            ctx, (step.writes if is_write else step.queries).limited
        )
    return None if until is None else WaitRequested(until, ctx.contract.limit_holds_adapter)


def kept_reports(events: Sequence[Event]) -> list[tuple[Event, Observation]]:
    """Return the reports that were saved when their run was quarantined, and not yet applied.

    Evidence is never dropped (rule 6). Each report comes with the event that began its attempt.
    """
    kept: dict[int, Observation] = {}
    for event in events:
        match event.data, event.caused_by:
            case RunQuarantined(_, observation), int(began) if observation:
                kept[began] = observation
            case AttemptReported(), int(began):
                kept.pop(began, None)
    return [(events[began - 1], observation) for began, observation in kept.items()]


def step_for_callback(run: Run, name: str, adapter: str, key: str) -> Step | None:
    """Return the step that has or had this key. A callback may affect only its adapter's steps."""
    step = run.steps.get(name)
    if step is None or step.adapter != adapter:
        return None
    possibly_sent = restore.possibly_sent_of(step)
    version = keys.version_in(key) or 0
    forms = [run.key_seed, None] if possibly_sent and possibly_sent.old_key else [run.key_seed]
    if key not in (keys.key_for(run.id, name, version, seed) for seed in forms):
        return None
    if possibly_sent and possibly_sent.other_key:
        return step
    if step.input is None and not (possibly_sent or step.leases or step.evidence.cleared_through):
        return None
    return step if 1 <= version <= step.input_version else None


def is_named_by(step: Step, reference: str) -> bool:
    """Tell whether a callback that has only this reference, and no key, is about the step."""
    return reference in step.evidence.references or step.evidence.is_gone(reference)


def keys_in_use(step: Step) -> set[str]:
    """Return the keys that are being sent now, or that a write lost by a restore may have had."""
    found = {step.in_flight.key} if step.in_flight and is_writing(step) else set()
    for doubt in step.evidence.doubts:
        if doubt.possibly_sent:
            found |= {doubt.key, doubt.possibly_sent.old_key or doubt.key}
    return found


def is_repeated(callback: CallbackReceived, step: str, events: Iterable[Event]) -> bool:
    return any(
        isinstance(event.data, CallbackReceived)
        and (event.step, event.data.message) == (step, callback.message)
        and callback.key in ("", event.data.key)
        for event in events
    )


def classified_callback(
    ctx: StepContext, callback: CallbackReceived, events: Iterable[Event]
) -> CallbackReceived:
    """Return the callback with its key, its reference and what it settles decided.

    These are stored in the event, because they depend on the contract and on the run's other steps
    at the time it arrived.
    """
    step, queues = ctx.step, ctx.contract.queues
    callback = _completed(ctx, callback)
    if step.evidence.was_reversed(callback.reference, callback.key):
        return replace(callback, outdated=True)
    if callback.reversed:
        binds, explains = _leaves_nothing(ctx, callback), _explains_a_write(step, callback, events)
        return replace(callback, queues=queues, binds=binds, explains=explains)
    if not callback.rejected:
        return replace(callback, queues=queues)
    # It may be about a write that was shown absent, or that a restore lost, and not the last one.
    may_be_old = ctx.step.evidence.cleared_through > 0
    binds = not may_be_old and (_refuses_queued(ctx, callback) or _is_sole(ctx, callback))
    return replace(callback, queues=queues, binds=binds)


def _completed(ctx: StepContext, callback: CallbackReceived) -> CallbackReceived:
    """Fill in a callback's key from its reference, or a reversal's reference from its key."""
    step, evidence = ctx.step, ctx.step.evidence
    if not callback.key:
        # If a retry was given a reversed reference again, the callback may be about the old effect.
        versions = (
            each.version for each in evidence.reversals if each.reference == callback.reference
        )
        version = next(versions, step.input_version)
        return replace(callback, key=ctx.run.key(replace(step, input_version=version)))
    if callback.reversed and callback.reference is None and not _may_have_more(step):
        named = keys.version_in(callback.key)
        made = {each.reference for each in evidence.reversals if each.version == named}
        made.update(evidence.references if callback.key == ctx.key else ())
        return replace(callback, reference=made.pop() if len(made) == 1 else None)
    return callback


def _leaves_nothing(ctx: StepContext, reversal: CallbackReceived) -> bool:
    """Tell whether a reversal takes the last effect that the step has, or was about to have."""
    step = ctx.step
    if reversal.reference not in step.evidence.references:
        is_idle = not (_may_have_more(step) or step.requested_action)
        if is_idle and step.writes.outcome is Outcome.REJECTED:
            return False  # The step is already known to have no effect.
        if (keys.version_in(reversal.key) or 0) < step.input_version:
            return False
    return {*not_withdrawn(ctx.run, step)} <= {reversal.reference}


def _explains_a_write(step: Step, reversal: CallbackReceived, events: Iterable[Event]) -> bool:
    """Tell whether the reversed effect cannot be from a write that has been accounted for (rule 3).

    A write may have looked absent because it was reversed already, and a refused one may have left
    a failed record. Neither says anything about a later write that is in doubt.
    """
    if step.evidence.cleared_through or reversal.reference in step.evidence.refused:
        return False
    return reversal.reference in step.evidence.references or not any(
        _is_refusal(event.data, reversal.key) for event in events
    )


def _is_refusal(data: EventData, key: str) -> bool:
    match data:
        case AttemptReported(attempt, seen) if attempt.key == key and attempt.kind is Kind.WRITE:
            return seen.outcome is Outcome.REJECTED or seen.code is ErrorCode.REFUSED_FOR_NOW
        case CallbackReceived():
            return data.key == key and data.rejected and data.binds
    return False


def _may_have_more(step: Step) -> bool:
    return step.evidence.in_doubt or is_writing(step)


def _refuses_queued(ctx: StepContext, callback: CallbackReceived) -> bool:
    """Tell whether the callback rejects queued work that has not been refused before.

    After one refusal the same reference may be queued again, so the callback could be outdated.
    """
    evidence = ctx.step.evidence
    is_open = callback.reference in evidence.queued or (
        callback.reference in evidence.references and evidence.proof is Ending.MANUAL_RECEIPT
    )
    return ctx.contract.queues and is_open and not evidence.refused_through


def _is_sole(ctx: StepContext, callback: CallbackReceived) -> bool:
    """Tell whether the step made only one write, so that a rejection must be about it (rule 3)."""
    step, evidence = ctx.step, ctx.step.evidence
    is_open = bool(evidence.doubts) or is_writing(step)
    is_unproven = {*evidence.references} <= {*evidence.manual_references}
    is_one = step.writes.count == 1 and not restore.possibly_sent_of(step)
    return is_one and callback.key == ctx.key and is_open and is_unproven


def kept_for(step: Step, events: Iterable[Event]) -> Observation | None:
    """Return the observation that holds the output which the step's reference names."""
    if step.purged:
        return None
    reports = (
        event.data.observation for event in events if isinstance(event.data, AttemptReported)
    )
    named = step.evidence.references[:1]
    return next(
        (
            observation
            for observation in reports
            if observation.artifact and observation.references == named
        ),
        None,
    )
