"""Checks rules 3 to 5 and 7: clearing a doubt or repeating a write was justified, not lucky."""

from app.policy.model.enums import Outcome
from tests.simulation.editions import KEY_LIFE, LAG, SERVICES, TIMEOUT
from tests.simulation.truth import require


def check_cleared(story, run, step, cleared):
    own = story.truth.steps[f"{run.id}/{step.name}"]
    # Only the worker that holds the lease can clear a doubt, and its lease is the latest.
    witness, doubted = own.flights[step.leases], _doubted(own, step)
    exchange = witness.exchanged
    if cleared.by_replay:
        require(exchange.is_replay, "only a replayed rejection clears a doubt", witness)
    else:
        require(exchange.is_listing, "only a complete list shows absence", witness)
        may_send_until = max(_quiet_at(flight) for flight in doubted)
        is_late_enough = (
            min(witness.attempt.began_at, exchange.listed_at) >= may_send_until + LAG - 0.001
        )
        require(SERVICES[step.adapter].clears and is_late_enough, "absence waits", witness)
    is_there = all(each.exchanged.place == exchange.place for each in doubted if each.exchanged)
    require(is_there or own.mistakes, "absence is shown where the write went", witness)


def check_repeat(story, flight):
    """Check the send of a write that began in doubt, with no duplicate risk authorized."""
    own, request = story.truth.steps[flight.step], flight.request
    first = own.flights[flight.attempt.repeats]
    is_keyed = SERVICES[flight.exchanged.place[2]].keyed
    is_live = story.now + TIMEOUT <= first.attempt.began_at + KEY_LIFE
    require(is_keyed and is_live, "a repeat ends while its key holds", flight)
    if first.exchanged and not own.mistakes:
        is_same = (first.exchanged.place, first.request.body) == (
            flight.exchanged.place,
            request.body,
        )
        require(is_same, "a repeat sends the same bytes to the same account", flight)


def check_vouched_absence(own, step, observed_at):
    may_send_until = max(map(_quiet_at, _doubted(own, step)), default=0.0)
    require(observed_at >= may_send_until, "no absence while a write could still land", step.name)


def _doubted(own, step):
    return [own.flights[lease] for doubt in step.evidence.doubts for lease in doubt.leases]


def _quiet_at(flight):
    if not flight.is_recorded:
        notice_at = flight.notice_at if flight.attempt.guard else 0.0
        return max(flight.claim.lease.lease_until, notice_at) + TIMEOUT
    seen = flight.report.attempt_result.observation
    return seen.ended_at if seen.outcome is Outcome.UNCLEAR else 0.0
