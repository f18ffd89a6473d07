"""Checks the circuit breaker and the rate from the calls alone, without the policy's own code."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from app.policy.model.enums import ErrorCode, Kind, Outcome
from tests.simulation.destinations import step_of
from tests.simulation.editions import KEY_LIFE, SERVICES, TIMEOUT
from tests.simulation.outages.definitions import ATTEMPTS
from tests.simulation.truth import require

SHORT_WAIT, LONG_WAIT = 30, 600
_OPENS_AFTER = 5
_SLACK = 0.001
_ANSWERS = (Outcome.SUCCEEDED, Outcome.REJECTED, Outcome.RATE_LIMITED)
_WAITING = """SELECT adapter, lane = 'repeat', min(next_at) FROM steps
    WHERE lane NOT IN ('query', 'check') GROUP BY 1, 2"""
_DEAD = "SELECT id || '/' || name, reason FROM steps JOIN runs ON number = run WHERE dead"


@dataclass
class Outage:
    since: float
    failures: list = field(default_factory=list)  # When each trial failed.
    doubts: list = field(default_factory=list)  # When each that left a new doubt failed.
    trial: Any = None  # The lease of the trial in flight.

    def fail(self, attempt, at, is_unclear):
        self.failures.append(at)
        if is_unclear and not (attempt.repeats or attempt.harmless):
            self.doubts.append(at)

    def trial_at(self, is_repeat):
        waits = [(self.failures, SHORT_WAIT), *[(self.doubts, LONG_WAIT)] * (not is_repeat)]
        return max(
            (times[-1] if times else self.since) + min(2 ** len(times), most)
            for times, most in waits
        )


class Watch:
    def __init__(self, story):
        self.story, self.outages = story, {}
        self._failing = defaultdict(set)
        self._answers = {}  # By adapter: how many have come since its breaker closed.
        self._used = Counter()  # By step: the writes that began while the breaker was closed.

    def began(self, adapter, lease):
        attempt, outage, tally = lease.attempt, self.outages.get(adapter), self.story.tally
        require(attempt.in_outage == bool(outage), "it opens and closes when it should", attempt)
        if attempt.kind is not Kind.WRITE:
            return
        if not outage:
            self._used[step_of(attempt.key)] += 1
            return
        if lost := outage.trial:
            is_over = attempt.began_at >= lost.lease_until + TIMEOUT - _SLACK
            require(is_over, "one trial at a time", (lost.attempt, attempt))
            outage.fail(lost.attempt, lost.attempt.began_at, is_unclear=True)
            tally["breaker", "lost trial"] += 1
        is_spaced = attempt.began_at >= outage.trial_at(attempt.repeats) - _SLACK
        require(is_spaced, "trials are spaced", (attempt, outage))
        outage.trial = lease
        tally["breaker", "trial"] += 1
        tally["breaker", "repeat as trial"] += bool(attempt.repeats)
        tally["breaker", "job as trial"] += bool(attempt.guard)

    def reported(self, adapter, attempt, seen):
        if seen.status == 401 or seen.code is ErrorCode.SIGN_IN_FAILED:
            require(seen.outcome is Outcome.NOT_SENT, "a token makes no doubt", (attempt, seen))
        if attempt.kind is not Kind.WRITE:
            return
        outage, failing = self.outages.get(adapter), self._failing[adapter]
        is_trial = outage and outage.trial and outage.trial.attempt == attempt
        if is_trial:
            outage.trial = None
        if seen.outcome in _ANSWERS:
            failing.clear()
            if outage and seen.ended_at >= outage.since:
                self._close(adapter)
            elif adapter in self._answers:
                self._answers[adapter] += 1
        elif seen.code is ErrorCode.WITHHELD:
            return
        elif seen.code is ErrorCode.TOKEN_EXPIRED:
            # This says nothing about an outage, so it counts against the step even in a trial.
            self._used[step_of(attempt.key)] += attempt.in_outage
        elif is_trial:
            outage.fail(attempt, seen.ended_at, seen.outcome is Outcome.UNCLEAR)
        elif not outage:
            failing.add(step_of(attempt.key))
            if len(failing) == _OPENS_AFTER:
                self._open(adapter, seen.ended_at)

    def _open(self, adapter, at):
        self.story.say(f"The breaker of {adapter} should open")
        self.story.tally["breaker", "opened again" if adapter in self._answers else "opened"] += 1
        self.outages[adapter] = Outage(at)

    def _close(self, adapter):
        self.story.say(f"The breaker of {adapter} should close")
        self.story.tally["breaker", "closed"] += 1
        self._answers[adapter] = 1
        del self.outages[adapter]

    def check_ramp(self, lease, of_worker):
        """Check that after an outage, a worker has no more writes in flight than have answered."""
        if lease.attempt.kind is Kind.WRITE and not lease.attempt.in_outage:
            own = [e for e in of_worker if (e.adapter, e.attempt.kind) == (lease.adapter, "write")]
            most = self._answers.get(lease.adapter, len(own))
            require(len(own) <= most, "calls ramp up", lease.attempt)

    def job_waits(self, name, seconds):
        story, step = self.story, self.story.record.step(name)
        story.tally["breaker", "job told to wait"] += step.adapter in self.outages
        first = story.record.step(f"{name.partition('/')[0]}/s0")
        if step is not first and not first.ending and (outage := self.outages.get(first.adapter)):
            is_long = seconds >= min(story.now - outage.since, SHORT_WAIT) - 1
            require(is_long, "no job spins behind an open breaker", name)

    def check_sleep(self, until):
        """Check that free workers sleep through neither a write nor a trial that is due."""
        story = self.story
        if story.rate or not story.workers.are_all_free():
            return
        for adapter, is_repeat, due_at in story.stage.database.execute(_WAITING).fetchall():
            if outage := self.outages.get(adapter):
                if outage.trial:
                    continue
                due_at = max(due_at, outage.trial_at(is_repeat))
            require(until <= due_at + _SLACK, "no write waits longer than it must", adapter)

    def check_waiting(self):
        """Check that waiting has cost no step an attempt, and has made none a dead letter."""
        story = self.story
        for run in story.record.runs.values():
            for step in run.steps.values():
                name = f"{run.id}/{step.name}"
                is_fair = step.writes.attempts_used <= self._used[name] + bool(step.in_flight)
                require(is_fair, "waiting uses up no attempt", name)
        if not story.truth.paused:
            for name, reason in story.stage.database.execute(_DEAD).fetchall():
                require(self.cannot_finish(name), "waiting makes no dead letter", (name, reason))

    def cannot_finish(self, name):
        """Tell whether only a person can finish the step, whatever its destination now does."""
        story, step = self.story, self.story.record.step(name)
        service, run_id = SERVICES[step.adapter], name.partition("/")[0]
        deadline, own = story.truth.runs[run_id].deadline, story.truth.steps[name]
        if not own.flights and step.name != "s0" and self.cannot_finish(f"{run_id}/s0"):
            return True
        if step.writes.outcome is Outcome.REJECTED or (deadline and story.now >= deadline):
            return True
        if self._used[name] >= ATTEMPTS:
            return True
        if not step.evidence.in_doubt:
            return False
        flights = own.flights.values()
        failed = [e for e in flights if e.attempt.kind is Kind.LOOKUP and not e.attempt.in_outage]
        # A lookup that fails while the breaker is closed uses up one of the step's lookups.
        if service.clears and not any(not _is_answered(each) for each in failed):
            return False
        if not service.keyed:
            return True
        first_at = min(each.attempt.began_at for each in flights)
        # A repeat is given up early if its backoff would end after the key does.
        return story.now >= first_at + KEY_LIFE - TIMEOUT - SHORT_WAIT

    def check_rate(self):
        calls, seconds = self.story.rate
        for adapter, arrivals in self.story.destinations.arrivals.items():
            times = [] if SERVICES[adapter].external else sorted(arrivals)
            for first, last in zip(times, times[calls:], strict=False):
                require(last - first >= seconds - _SLACK, "no window is over the rate", adapter)
                self.story.tally["rate", "full window"] += last - first < 2 * seconds


def _is_answered(lookup):
    return lookup.is_recorded and lookup.exchanged and lookup.exchanged.is_listing
