"""A write that the user's own job makes: what its guard is told, and for how long that holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from app.policy import authority, facts, moves, order
from app.policy.access import Actor
from app.policy.attempt import Attempt
from app.policy.case import Case, case_of
from app.policy.claims import is_writing
from app.policy.reasons import Why
from app.policy.vocabulary import Outcome, Role
from app.policy.worklist import standing

GRACE = 4.0  # Beyond the timeout, for the report to arrive.
SOON = 1.0  # What a worker needs to do something that is due.
_LONGEST_SILENCE = 3600.0


class Verdict(StrEnum):
    SEND = auto()
    DONE = auto()
    WAIT = auto()  # Something will change by itself, even a doubt.
    UNKNOWN = auto()
    REJECTED = auto()
    BLOCKED = auto()
    ENDED = auto()
    SPENT = auto()  # This guard has had its attempt, and the lease of that is over.


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict
    why: Why | None = None
    until: float | None = None
    move: moves.Move | None = None


def may_guard(actor: Actor, case: Case) -> bool:
    """A report is believed, so an initiator's must not set Counterfoil's own writes going."""
    if actor.is_at_least(Role.OPERATOR):
        return True
    run, step, world = case.run, case.step, case.world
    if actor.role is not Role.INITIATOR or run.initiator != actor.name or step.parent:
        return False
    later = world.plan(run.version).dependants(step.name)
    are_jobs = all(case_of(run, name, world).contract.job_within for name in later)
    return are_jobs and case.planned.release is None


def sees_its_report(job: str, step: str, events: Iterable[facts.Event]) -> bool:
    """Unmasked, if it made a call: it was given the input, and a repeat needs what it reported."""
    return any(
        e.step == step and isinstance(e.fact, facts.Began) and e.source == job for e in events
    )


def is_for_a_worker(case: Case) -> bool:
    """Of a deleted adapter nobody can say, and it is blocked either way."""
    return case.contract.job_within is None and bool(case.contract.version)


def ruling(case: Case) -> Ruling:
    """For a settled run."""
    step, now = case.step, case.now
    if step.evidence.references:
        return Ruling(Verdict.DONE if standing_references(case) else Verdict.ENDED)
    if step.ending:
        verdict = Verdict.UNKNOWN if step.evidence.in_doubt else Verdict.ENDED
        return Ruling(verdict, authority.halt(case) or Why.ENDED)
    if step.flight:
        return Ruling(
            Verdict.WAIT, Why.IN_FLIGHT, step.lease_until if is_writing(step) else now + SOON
        )
    if move := moves.job_move(case):
        named = authority.wait_until(case)
        if now < max(move.at, named):
            why = Why.WAITING if named >= move.at else None
            return Ruling(Verdict.WAIT, why, max(move.at, named))
        return Ruling(Verdict.SEND, move=move)
    if query := moves.next_move(case):
        return Ruling(
            Verdict.WAIT, Why.IN_DOUBT, max(query.at, authority.wait_until(case), now) + SOON
        )
    why = moves.against_retry(case)
    if step.evidence.in_doubt:
        return Ruling(Verdict.UNKNOWN, why)
    if step.writes.outcome is Outcome.REJECTED:
        return Ruling(Verdict.REJECTED)
    if why is Why.NEEDS and (at := _earlier_moves_at(case)):
        return Ruling(Verdict.WAIT, why, max(at, now) + SOON)
    return Ruling(Verdict.BLOCKED, why or Why.RETRY_NEEDED)


def standing_references(case: Case) -> list[str]:
    return order.not_withdrawn(case.run, case.step)


def standing_result(case: Case) -> str | None:
    """Its digest. A result came with the first reference, and says nothing of another effect."""
    evidence = case.step.evidence
    return evidence.result if standing_references(case)[:1] == [*evidence.references[:1]] else None


def _earlier_moves_at(case: Case) -> float | None:
    run = case.run
    holding = (n for n in case.planned.ancestors if not order.lets_proceed(run, run.steps[n]))
    times = (standing(case_of(run, name, case.world)).next_at for name in holding)
    return min(filter(None, times), default=None)


def lease_until(attempt: Attempt) -> float:
    """Nothing renews it: a block that is still running then is in doubt, and says so."""
    return attempt.began_at + attempt.timeout + GRACE


def send_by(attempt: Attempt) -> float:
    """Rules 4, 6 and 9, for a gate that stands in another process."""
    return min(filter(None, (lease_until(attempt), attempt.send_by)))


def may_still_send(case: Case, attempt: Attempt) -> bool:
    """Asked when a guard repeats its request, as it does if the first answer was lost."""
    step = case.step
    is_held = step.flight == attempt and case.now < send_by(attempt)
    return is_held and not step.evidence.references and not authority.against_write(case)


def first_notice_at(attempt: Attempt) -> float:
    """When a block that is still running must say so."""
    return lease_until(attempt) - GRACE / 2


def next_notice_at(attempt: Attempt, now: float) -> float:
    """The spans double, since each notice is an event."""
    return now + min(max(now - attempt.began_at, GRACE), _LONGEST_SILENCE)


def overrun(attempt: Attempt, now: float) -> facts.Overran:
    """Rule 5: it counts as sending until its next notice is as late as a report may be."""
    return facts.Overran(attempt, next_notice_at(attempt, now) + GRACE + attempt.timeout)
