"""How free slots are shared among an adapter's lanes, and how the breaker spaces its trials."""

from collections import Counter
from random import Random

import pytest

from app.policy.model.attempt import Attempt, Observation
from app.policy.model.breaker import CLOSED, Breaker, Outage
from app.policy.model.contract import Contract, Rate
from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.policy.rules.traffic import breaker
from app.policy.rules.traffic.scheduling import (
    CHECKS,
    DEADLINES,
    QUERIES,
    REPEATS,
    Load,
    is_write_lane,
    share,
)

LANES = (CHECKS, QUERIES, REPEATS, DEADLINES, "write a", "write b")
OPEN = Breaker(outage=Outage(100.0, "", 100.0, 100.0))


def shared(waiting, busy=None, slots=32, state=CLOSED, rate=None, counted=0, now=0.0):
    load = Load(Contract("a", concurrency=slots, rate=rate), state, {}, busy or {}, counted)
    return Counter(share(load, {lane: [lane] * count for lane, count in waiting.items()}, now))


@pytest.mark.parametrize(
    ("waiting", "busy", "expected"),
    [
        ({"write a": 99, "write b": 99}, {}, {"write a": 16, "write b": 16}),
        ({"write a": 99, "write b": 2}, {}, {"write a": 30, "write b": 2}),
        ({QUERIES: 99, "write a": 99}, {QUERIES: 28}, {"write a": 4}),
        ({REPEATS: 5, "write a": 99}, {"write a": 27}, {REPEATS: 5}),
        ({DEADLINES: 99, "write a": 99}, {DEADLINES: 31}, {"write a": 1}),
        ({CHECKS: 3, "write a": 99}, {"write a": 32}, {CHECKS: 1}),
    ],
)
def test_a_free_slot_goes_to_the_lane_with_the_fewest_calls(waiting, busy, expected):
    assert shared(waiting, busy) == expected


def test_a_single_slot_is_shared_over_time():
    waiting = {"write a": 9, "write b": 9, QUERIES: 9}
    total = sum((shared(waiting, slots=1, now=at / 7) for at in range(600)), Counter())
    assert min(total[lane] for lane in waiting) > 150


@pytest.mark.parametrize("seed", range(4))
def test_every_limit_holds_and_no_slot_is_wasted(seed):
    chance = Random(seed)
    for _ in range(300):
        slots, counted = chance.randint(1, 12), chance.randint(0, 6)
        waiting = {lane: chance.choice((0, 1, 20)) for lane in LANES}
        busy = Counter(chance.choices(LANES[1:], k=chance.randint(0, slots)))
        state = chance.choice((CLOSED, OPEN, Breaker(ramp=3)))
        rate = chance.choice((None, Rate(5, 1.0)))
        taken = shared(waiting, busy, slots, state, rate, counted, chance.random())
        writes, busy_writes = (
            sum(n for lane, n in calls.items() if is_write_lane(lane)) for calls in (taken, busy)
        )
        assert taken.total() + busy.total() <= slots + bool(taken[CHECKS])
        assert not rate or taken.total() <= max(5 - counted, 0)
        assert state is not OPEN or writes <= 1
        assert not state.ramp or writes <= max(3 - busy_writes, 0)
        if state is CLOSED and not rate:
            assert taken.total() >= min(sum(waiting.values()), slots - busy.total())


def trial(at, **more):
    return Attempt(1, Kind.WRITE, "key", at, 10.0, "binding", in_outage=True, **more)


def after_trial(state, attempt, outcome, code=None):
    state = breaker.with_trial(state, attempt, attempt.began_at + 30)
    seen = Observation(outcome, attempt.began_at, code)
    return breaker.after_write(state, Contract("a"), "1/s", attempt, seen)


@pytest.mark.parametrize(
    ("outcome", "more", "longest"),
    [
        (Outcome.UNCLEAR, {}, 600),
        (Outcome.NOT_SENT, {}, 30),
        (Outcome.UNCLEAR, {"harmless": True}, 30),
        (Outcome.UNCLEAR, {"repeats": 1}, 30),
    ],
)
def test_only_trials_that_leave_a_doubt_wait_long(outcome, more, longest):
    state, at, gaps = OPEN, 100.0, []
    for _ in range(14):
        gaps.append(breaker.next_trial_at(state.outage, Contract("a"), "repeats" in more) - at)
        at += gaps[-1]
        state = after_trial(state, trial(at, **more), outcome)
    assert gaps == [min(2**number, longest) for number in range(14)]


def test_a_trial_that_we_held_back_is_not_counted():
    assert after_trial(OPEN, trial(101.0), Outcome.NOT_SENT, ErrorCode.WITHHELD) == OPEN


def test_an_answer_from_before_the_outage_does_not_close_it():
    assert after_trial(OPEN, trial(99.0), Outcome.SUCCEEDED).outage
    assert not after_trial(OPEN, trial(101.0), Outcome.SUCCEEDED).outage


def test_a_health_check_holds_a_write_back_for_ten_minutes_at_most():
    assert breaker.checks_health_first(OPEN.outage, trial(699.0))
    assert not breaker.checks_health_first(OPEN.outage, trial(700.0))
    assert not breaker.checks_health_first(OPEN.outage, trial(101.0, repeats=1))
