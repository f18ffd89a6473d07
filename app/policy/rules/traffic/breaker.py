"""The circuit breaker: when it opens, when a trial write may go, and when it closes.

It only ever delays a write. Whether that write is safe is decided as if there were no breaker.
"""

from app.policy.model.attempt import Attempt, Observation
from app.policy.model.breaker import CLOSED, Breaker, Outage
from app.policy.model.contract import Contract
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.model.frozen import replace

OPENS_AFTER = 5
LONGEST_WAIT = 30.0
LONGEST_WAIT_AFTER_DOUBT = 600.0
NEEDS_A_PERSON_AFTER = 3600.0

_MEANINGFUL = (Outcome.SUCCEEDED, Outcome.REJECTED, Outcome.RATE_LIMITED)
# These failures began on our side, so they say nothing about the destination.
_OUR_OWN = (
    ErrorCode.REQUEST_INVALID,
    ErrorCode.SETTING_MISSING,
    ErrorCode.TOKEN_EXPIRED,
    ErrorCode.WITHHELD,
    ErrorCode.INTERRUPTED,
    ErrorCode.EXECUTION_FAILED,
)


def after_write(
    breaker: Breaker, contract: Contract, step: str, attempt: Attempt, observation: Observation
) -> Breaker:
    """Return the breaker as the report of a write leaves it. `step` identifies the write's step."""
    if breaker.outage is not None:
        return _while_open(breaker.outage, contract, attempt, observation)
    breaker = _without_job(breaker, attempt)
    if observation.outcome in _MEANINGFUL:
        # One more slot for each answer doubles the writes in flight with each round.
        is_ramping = breaker.ramp is not None and breaker.ramp + 1 < contract.concurrency
        return Breaker(ramp=(breaker.ramp or 0) + 1, jobs=breaker.jobs) if is_ramping else CLOSED
    if observation.code in _OUR_OWN or step in breaker.failing:
        return breaker
    if len(breaker.failing) + 1 < OPENS_AFTER:
        return replace(breaker, failing=(*breaker.failing, step))
    at = observation.ended_at
    return Breaker(outage=Outage(at, contract.version, tried_at=at, doubted_at=at))


def _while_open(
    outage: Outage, contract: Contract, attempt: Attempt, observation: Observation
) -> Breaker:
    at = observation.ended_at
    if observation.outcome in _MEANINGFUL and at >= outage.since:
        return Breaker(ramp=1)
    if not attempt.in_outage or attempt.began_at != outage.trial_began_at:
        return Breaker(outage=outage)
    is_unclear = observation.outcome is Outcome.UNCLEAR
    # A trial that may have been sent is waited after, whichever side it failed on.
    if is_unclear or observation.code not in _OUR_OWN:
        outage = replace(_with_failed_trial(outage, at, is_unclear), version=contract.version)
    ended = replace(outage, trial_began_at=None, trial_ends_by=0.0, trial_may_doubt=False)
    return Breaker(outage=ended)


def _with_failed_trial(outage: Outage, at: float, is_unclear: bool) -> Outage:
    outage = replace(outage, trials=outage.trials + 1, tried_at=at)
    if is_unclear and outage.trial_may_doubt:
        return replace(outage, doubts=outage.doubts + 1, doubted_at=at)
    return outage


def _if_never_reported(outage: Outage) -> Outage:
    """Count the trial in flight as failed, so that trials whose senders die are spaced too."""
    began_at = outage.trial_began_at
    return outage if began_at is None else _with_failed_trial(outage, began_at, is_unclear=True)


def next_trial_at(outage: Outage, contract: Contract, is_repeat: bool) -> float:
    """Return the earliest time for the next trial.

    A repeat under a live key adds no doubt, so it keeps to the short wait. Any other write also
    keeps to a longer one, which grows only with trials that left a doubt: where the connection
    fails, or the call is a read, every trial keeps to the short wait.
    """
    if outage.is_trial_requested or outage.version != contract.version:
        return max(outage.tried_at, outage.trial_ends_by)
    outage = _if_never_reported(outage)
    at = outage.tried_at + _doubled(outage.trials, LONGEST_WAIT)
    if not is_repeat:
        at = max(at, outage.doubted_at + _doubled(outage.doubts, LONGEST_WAIT_AFTER_DOUBT))
    return max(at, outage.trial_ends_by)


def _doubled(failures: int, longest: float) -> float:
    return min(2.0 ** min(failures, 20), longest)


def with_trial(breaker: Breaker, attempt: Attempt, lease_until: float) -> Breaker:
    """Return the breaker with this trial in flight. If its worker dies, another follows in time."""
    if breaker.outage is None:
        return breaker
    in_flight = replace(
        _if_never_reported(breaker.outage),
        trial_may_doubt=not (attempt.repeats or attempt.harmless),
        trial_began_at=attempt.began_at,
        trial_ends_by=lease_until + attempt.timeout,
        is_trial_requested=False,
    )
    return Breaker(outage=in_flight)


def with_trial_requested(breaker: Breaker) -> Breaker:
    """Return the breaker after an operator has asked for a trial without the usual wait."""
    if breaker.outage is None:
        return breaker
    return Breaker(outage=replace(breaker.outage, is_trial_requested=True))


def has_room_for_job(breaker: Breaker, now: float) -> bool:
    """Tell whether the ramp lets one more external job send. One that has timed out takes none."""
    return breaker.ramp is None or sum(now < ends_by for ends_by in breaker.jobs) < breaker.ramp


def with_job(breaker: Breaker, attempt: Attempt) -> Breaker:
    """Count a job's write against the ramp. A worker counts its own, but jobs share no process."""
    if breaker.ramp is None:
        return breaker
    others = (ends_by for ends_by in breaker.jobs if attempt.began_at < ends_by)
    return replace(breaker, jobs=(*others, attempt.began_at + attempt.timeout))


def _without_job(breaker: Breaker, attempt: Attempt) -> Breaker:
    if (ends_by := attempt.began_at + attempt.timeout) not in breaker.jobs:
        return breaker
    at = breaker.jobs.index(ends_by)
    return replace(breaker, jobs=breaker.jobs[:at] + breaker.jobs[at + 1 :])


def is_excused(attempt: Attempt, observation: Observation) -> bool:
    """Tell whether an outage explains the call's failure, so that it uses up no attempt.

    It does not explain a failure on our side, which would otherwise be repeated without end.
    """
    return attempt.in_outage and observation.code not in _OUR_OWN


def checks_health_first(outage: Outage, attempt: Attempt) -> bool:
    """Tell whether a failing health check holds this trial back.

    A health check can be wrong, so it puts a write off for ten minutes at most.
    """
    is_overdue = attempt.began_at >= outage.doubted_at + LONGEST_WAIT_AFTER_DOUBT
    return not (attempt.repeats or is_overdue)


def needs_a_person_at(outage: Outage) -> float:
    return outage.since + NEEDS_A_PERSON_AFTER
