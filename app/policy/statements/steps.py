"""Reduces a step to what a comparison needs, so that a hundred thousand of them fit in memory."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from app.policy.model import keys
from app.policy.model.context import StepContext
from app.policy.model.enums import Ending, Outcome, State
from app.policy.model.step import Step
from app.policy.rules import retry_safety
from app.policy.rules.step_state import is_writing
from app.policy.statements.model import Interval, Row, Why

# Where a write went: what its binding sends, and the fingerprint of its secrets.
Account = tuple[Hashable, str]
# Gives a value that is equal for two bindings if they send the same write to the same place.
WriteOf = Callable[[str], Hashable]
_BRIEF = 2.0  # Seconds.


class InDoubt(NamedTuple):
    """The writes of a step that may have had an effect."""

    blocker: Why | None
    began_at: float
    ended_at: float
    later_from: float  # An effect that was sent from then on is no earlier than these writes.
    accounts: frozenset[Account]
    keys: tuple[str, ...]
    absent_after: float


@dataclass(slots=True, eq=False)
class Sent:
    run: str
    step: str
    revision: int
    references: tuple[str, ...]
    refused: tuple[str, ...]
    # Any effect of the step was sent between these times. The first is 0 if it is not known.
    began_at: float
    ended_at: float
    account: Account | None
    is_expected: bool  # It has an effect that the statement would have to list.
    is_verified: bool  # The destination itself gave all of its references.
    is_sending: bool
    doubt: InDoubt | None
    # Pairing fills in the rest: the rows that are effects of this step and of no other,
    rows: tuple[Row, ...] = ()
    # a row that could be its effect, with the reason why that is not certain,
    unclear: tuple[Why, Row | None] | None = None
    # and whether such a row accounts for the step's known effect.
    is_listed: bool = False


def keys_of(ctx: StepContext) -> list[str]:
    """Return every key that the step may have been sent with."""
    run, step = ctx.run, ctx.step
    seeds = [run.key_seed]
    if run.key_seed and any(gap.old_keys for gap in ctx.global_state.restore_gaps):
        seeds.append(None)
    versions = range(1, step.input_version + 1)
    return [keys.key_for(run.id, step.name, n, seed) for seed in seeds for n in versions]


def is_sending(step: Step) -> bool:
    """Tell whether a write is in flight that could make an effect of its own."""
    return step.in_flight is not None and is_writing(step) and step.in_flight.repeats is None


def absence_blocker(ctx: StepContext) -> Why | None:
    """Return why no statement can show now that this step in doubt had no effect, or None."""
    if ctx.step.evidence.references:
        return Why.HAS_EFFECT
    if is_writing(ctx.step):
        return Why.IN_FLIGHT
    if retry_safety.untraceable(ctx) or not retry_safety.doubts_match_request(ctx):
        return Why.UNTRACEABLE
    return None


def needs_attempts(step: Step, interval: Interval | None) -> bool:
    """Tell whether it takes the step's history to know if its doubts began inside the interval."""
    return (
        interval is not None
        and step.evidence.in_doubt
        and (step.writes.first_sent_at or 0.0) < interval.start <= _ended_at(step)
    )


def may_be_in(step: Step, interval: Interval) -> bool:
    """Tell whether a write of the step could have made a row inside the interval."""
    if is_writing(step):
        return (step.writes.first_sent_at or 0.0) <= interval.end
    first_sent_at = step.writes.first_sent_at
    return (
        (first_sent_at is not None or bool(step.evidence.references))
        and (first_sent_at or 0.0) <= interval.end
        and _ended_at(step) + interval.settles_within >= interval.start
    )


def is_expected(step: Step, interval: Interval | None) -> bool:
    """Tell whether the step has an effect that a complete statement would have to list."""
    evidence = step.evidence
    if interval is None or not evidence.references:
        return False
    # Queued work may not have been done yet, and a withdrawn effect may have been struck out.
    if step.state in (State.ACCEPTED, State.COMPENSATION_INCOMPLETE):
        return False
    # A receipt that explains no write is for something that a person did by hand, without the key.
    is_by_hand = not evidence.doubts and evidence.references == evidence.manual_references
    return (
        not (is_by_hand or step.ending is Ending.COUNTERACTED)
        and interval.start <= _began_at(step)
        and _ended_at(step) + interval.settles_within <= interval.end
    )


def summary(
    ctx: StepContext, interval: Interval | None, write_of: WriteOf, attempts: Mapping[int, float]
) -> Sent:
    """`attempts` says when each lease began. It may be empty unless `needs_attempts`."""
    step = ctx.step
    writes, evidence = step.writes, step.evidence
    is_known = writes.binding and writes.accounts
    return Sent(
        ctx.run.id,
        intern(step.name),
        step.revision,
        evidence.references,
        evidence.refused,
        _began_at(step),
        _ended_at(step),
        _shared((write_of(writes.binding or ""), writes.accounts[0])) if is_known else None,
        is_expected(step, interval),
        bool(evidence.references) and not evidence.manual_references,
        is_sending(step),
        _in_doubt(ctx, write_of, attempts) if evidence.in_doubt else None,
    )


def _in_doubt(ctx: StepContext, write_of: WriteOf, attempts: Mapping[int, float]) -> InDoubt:
    step, doubts = ctx.step, ctx.step.evidence.doubts
    earliest = step.writes.first_sent_at or 0.0
    # A write that a restore lost has a negative lease.
    starts = [
        attempts.get(lease, earliest) for each in doubts for lease in each.leases if lease > 0
    ]
    starts += [each.possibly_sent.since for each in doubts if each.possibly_sent]
    lookup = ctx.global_state.bound(step.writes.binding).lookup if step.writes.binding else None
    return InDoubt(
        absence_blocker(ctx),
        min(starts, default=earliest),
        retry_safety.may_send_until(ctx),
        _later_from(ctx),
        frozenset((write_of(each.binding), each.account) for each in doubts if each.binding),
        tuple(keys_of(ctx)),
        (lookup.absent_after if lookup else None) or 0.0,
    )


def _later_from(ctx: StepContext) -> float:
    """Return the start of a step's only write if that was brief, and else when its writes ended.

    A write that hung may have been booked long after it began, behind effects that were sent
    meanwhile. A file that stops at those says nothing about it.
    """
    writes, ended_at = ctx.step.writes, retry_safety.may_send_until(ctx)
    began_at = writes.first_sent_at or 0.0
    return began_at if writes.count == 1 and ended_at - began_at <= _BRIEF else ended_at


@lru_cache(maxsize=64)
def _shared(account: Account) -> Account:
    """Return one object for equal accounts, since nearly all steps have the same."""
    return account


def _began_at(step: Step) -> float:
    """Return a time before which none of the step's effects was sent."""
    writes, evidence = step.writes, step.evidence
    is_from_reply = (
        writes.outcome is Outcome.SUCCEEDED
        and len(evidence.references) == 1
        and not evidence.manual_references
    )
    if is_from_reply:
        was_retried = writes.ended_at > evidence.cleared_through
        return max(writes.first_sent_at or 0.0, evidence.cleared_through * was_retried)
    # `first_sent_at` is about the current key, and the effect may be from an earlier one.
    return (writes.first_sent_at or 0.0) if step.input_version == 1 else 0.0


def _ended_at(step: Step) -> float:
    return max([step.writes.ended_at, *(doubt.may_send_until for doubt in step.evidence.doubts)])
