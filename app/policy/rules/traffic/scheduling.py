"""Fair scheduling: which of an adapter's due steps a worker takes, and how many.

Each waiting step is in one of its adapter's lanes. A free slot goes to the lane with the fewest
calls in flight, so a backlog or a run of slow calls in one lane cannot starve another.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar
from zlib import crc32

from app.policy.model.attempt import Attempt
from app.policy.model.breaker import Breaker
from app.policy.model.context import StepContext
from app.policy.model.contract import Contract, Rate
from app.policy.model.enums import Kind
from app.policy.rules.next_attempt import NextAttempt, is_repeat
from app.policy.rules.traffic import breaker

T = TypeVar("T")

CHECKS = "check"  # Lookups and polls that a person asked for.
QUERIES = "query"
REPEATS = "repeat"  # Writes in doubt, whose keys are running out.
DEADLINES = "deadline"  # Other writes of runs that have a deadline.
# The steps of these lanes go in the order of their deadlines.
URGENT = (REPEATS, DEADLINES)
# How many calls a lane may have in flight for each one of an ordinary lane.
_WEIGHTS = {CHECKS: 1000, REPEATS: 8, DEADLINES: 8}


def lane_of(ctx: StepContext, upcoming: NextAttempt) -> str:
    if upcoming.kind is not Kind.WRITE:
        return CHECKS if upcoming.requested_action else QUERIES
    if is_repeat(ctx, upcoming):
        return REPEATS
    if ctx.run.deadline is not None and ctx.step.parent is None:
        return DEADLINES
    return f"write {ctx.run.workflow}"


def is_write_lane(lane: str) -> bool:
    return lane not in (CHECKS, QUERIES)


@dataclass(frozen=True)
class Load:
    """What waits for one adapter and what limits it, as one worker sees it."""

    contract: Contract
    breaker: Breaker
    due_at: Mapping[str, float]  # When the first step of each lane is due.
    busy: Mapping[str, int]  # The worker's calls in flight, by lane.
    calls_counted: int = 0  # The calls of all workers that still count against the rate.
    first_uncounted_at: float = 0.0  # When the first of them stops counting.


def opens_at(load: Load, lane: str) -> float | None:
    """Return when a step of this lane can be taken, or None if a call has to end first."""
    if _free_slots(load, lane, load.busy) <= 0:
        return None
    at, rate = load.due_at[lane], load.contract.rate
    if load.breaker.outage and is_write_lane(lane):
        at = max(at, breaker.next_trial_at(load.breaker.outage, load.contract, lane == REPEATS))
    if rate is not None and load.calls_counted >= rate.calls:
        at = max(at, load.first_uncounted_at)
    return at


def open_lanes(load: Load, now: float) -> list[str]:
    return [lane for lane in load.due_at if (at := opens_at(load, lane)) is not None and at <= now]


def room(load: Load, lane: str) -> int:
    """Return how many steps may be taken from this lane, if none is taken from another."""
    free, rate = _free_slots(load, lane, load.busy), load.contract.rate
    return free if rate is None else min(free, rate.calls - load.calls_counted)


def _free_slots(load: Load, lane: str, busy: Mapping[str, int]) -> int:
    # A person's check has one slot more, so that slow calls cannot keep it waiting.
    free = load.contract.concurrency + (lane == CHECKS) - sum(busy.values())
    if not is_write_lane(lane):
        return free
    if load.breaker.outage:
        # Writes from before the outage may still hang, and must not hold up the one trial.
        return min(free, 1 - _writes(busy) + _writes(load.busy))
    return free if load.breaker.ramp is None else min(free, load.breaker.ramp - _writes(busy))


def _writes(busy: Mapping[str, int]) -> int:
    return sum(calls for lane, calls in busy.items() if is_write_lane(lane))


def share(load: Load, waiting: Mapping[str, Sequence[T]], now: float) -> list[T]:
    """Give the free slots to waiting steps. Each lane lists its own in the order they go in."""
    busy, taken, chosen = Counter(load.busy), Counter[str](), list[T]()
    rate = load.contract.rate

    def turn(lane: str) -> tuple[float, float]:
        # A tie is drawn by lot, or with a single slot one lane would always win.
        lot, weight = crc32(f"{lane} {now} {len(chosen)}".encode()), _WEIGHTS.get(lane, 1)
        return busy[lane] / weight, (lot * 2654435761 % 2**32) / weight

    while rate is None or load.calls_counted + len(chosen) < rate.calls:
        lanes = [
            lane
            for lane, steps in waiting.items()
            if taken[lane] < len(steps) and _free_slots(load, lane, busy) > 0
        ]
        if not lanes:
            break
        lane = min(lanes, key=turn) if len(lanes) > 1 else lanes[0]
        chosen.append(waiting[lane][taken[lane]])
        taken[lane] += 1
        busy[lane] += 1
    return chosen


def trial_candidates(
    untried: Mapping[str, Sequence[T]], due: Mapping[str, Sequence[T]]
) -> Mapping[str, Sequence[T]]:
    """Choose among the open lanes' newest untried steps, and the steps that have waited longest.

    Untried steps go first, so that a few steps that always fail cannot keep the breaker open.
    """
    return untried if any(untried.values()) else due


def leaves_to_others(
    needed: Collection[str], lacking: Collection[str], others: Iterable[Collection[str] | None]
) -> bool:
    """Decide whether a worker that lacks some of an adapter's settings leaves its steps alone.

    It does if another live worker lacks only some of those, or none. So the best equipped worker
    always tries, and a setting that nobody has still comes to a person's notice. None stands for a
    worker that has yet to say what it lacks, which it does at its next heartbeat.
    """
    return any(other is None or {*other} & {*needed} < {*lacking} for other in others)


def counted_until(rate: Rate, attempt: Attempt, lease_until: float) -> float:
    """Return until when a call counts against the rate if it is never reported."""
    return counted_after_end(rate, lease_until + attempt.timeout)


def counted_after_end(rate: Rate, ended_at: float) -> float:
    """Return until when a call that has ended counts against the rate.

    The destination may have counted it at any moment up to its reply. Counting from the end is
    the only way to keep every window of the destination's own clock within the rate.
    """
    return ended_at + rate.seconds
