"""What an open circuit breaker means for people: which steps wait, and when a person is needed."""

from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from app.policy.model.breaker import Breaker, Outage
from app.policy.model.contract import Contract
from app.policy.model.enums import Role, State
from app.policy.rules.traffic import breaker, scheduling

REQUESTS_TRIALS = Role.OPERATOR
# How soon to look again at a long outage for which no step was waiting.
RECHECK_AFTER = 60.0


class BreakerState(StrEnum):
    CLOSED = auto()
    OPEN = auto()
    RECOVERING = auto()  # Closed, with fewer writes in flight than `concurrency` allows.


class OutageNews(StrEnum):
    """What the team is alerted to about an adapter."""

    BREAKER_OPEN = auto()
    BREAKER_NEEDS_PERSON = auto()
    BREAKER_CLOSED = auto()


class Waiting(NamedTuple):
    """Steps with a next attempt that share a lane and a state. A guarded write has no lane."""

    lane: str | None
    state: str
    due_at: float
    size: int = 1


class BreakerStatus(NamedTuple):
    adapter: str
    state: BreakerState
    since: float | None = None
    waiting: int = 0
    failed_trials: int = 0
    next_trial_at: float | None = None
    trial_in_flight: bool = False
    needs_person: bool = False
    is_turned_off: bool = False  # The adapter has `breaker: false`, or is no longer defined.


def held_until(outage: Outage, contract: Contract, steps: Waiting) -> float | None:
    """Return the earliest time for these steps' write, or None if their next call is no write."""
    if steps.lane is not None and not scheduling.is_write_lane(steps.lane):
        return None
    is_repeat = steps.lane == scheduling.REPEATS if steps.lane else steps.state == State.UNKNOWN
    return max(steps.due_at, breaker.next_trial_at(outage, contract, is_repeat))


def status(
    current: Breaker, contract: Contract, groups: Sequence[Waiting], now: float
) -> BreakerStatus:
    if (outage := current.outage) is None:
        state = BreakerState.CLOSED if current.ramp is None else BreakerState.RECOVERING
        return BreakerStatus(contract.adapter, state, is_turned_off=not contract.has_breaker)
    held = [(at, each.size) for each in groups if (at := held_until(outage, contract, each))]
    in_flight = outage.trial_began_at is not None and now < outage.trial_ends_by
    return BreakerStatus(
        contract.adapter,
        BreakerState.OPEN,
        outage.since,
        waiting=sum(size for _, size in held),
        failed_trials=outage.trials,
        next_trial_at=None if in_flight else min((at for at, _ in held), default=None),
        trial_in_flight=in_flight,
        needs_person=bool(held or in_flight) and now >= breaker.needs_a_person_at(outage),
    )


def turned_off(before: Mapping[str, Contract], after: Mapping[str, Contract]) -> list[str]:
    """Return the adapters whose breaker new definitions remove. Each has to be closed."""
    kept = {name for name, contract in after.items() if contract.has_breaker}
    return [name for name, contract in before.items() if contract.has_breaker and name not in kept]
