"""Workers whose calls overlap, which sleep as long as they are told to, and crash or freeze."""

import math
from collections import Counter, defaultdict

from app.engine.worker.commit import commit_batch
from tests.simulation.outages.tokens import FlightSender
from tests.simulation.truth import require
from tests.simulation.workers import LEASE, REPORTED, SENT, Workers

# A few in a row are honest: other workers take steps that fall due just after each other.
_MOST_IDLE_TURNS = 20
_SHORTEST_SLEEP = 0.06


class SleepingWorkers(Workers):
    def __init__(self, story):
        super().__init__(story)
        self.all = self.all[: story.chance.choice((2, 3))]
        self.mishaps = story.chance.choice((0, 0.03, 0.1))
        self.flights = []
        self._wakes_at = dict.fromkeys(self.all, story.now)
        self._frozen_until = dict.fromkeys(self.all, 0.0)
        self._idle_turns = Counter()
        self._token_sources = defaultdict(list)

    def cannot_connect(self, request):
        return self.story.destinations.refuses(request)

    def are_all_free(self):
        return not self.flights and max(self._frozen_until.values()) <= self.story.now

    def notify(self):
        self._wakes_at = dict.fromkeys(self.all, self.story.now)

    def next_at(self):
        return min(map(self._next_at, self.all))

    def work(self):
        """Let one worker that is due move its calls on, report those that ended, and claim more."""
        story = self.story
        worker = story.chance.choice([w for w in self.all if self._next_at(w) <= story.now])
        for flight in self._own(worker):
            while flight.point != REPORTED and self._moves_at(flight) <= story.now:
                self._advance(flight)
            if flight.point == REPORTED:
                self.flights.remove(flight)
        if worker.reports and self._has_mishap(worker):
            return
        if worker.reports or self._wakes_at[worker] <= story.now:
            claimed = self._turn(worker, claims=True)
            self.flights += claimed
            if claimed:
                self._has_mishap(worker)

    def close(self):
        for flight in self.flights:
            flight.call.close()

    def _call(self, flight, gate):
        sender = FlightSender(flight, self._token_sources[flight.worker])
        return sender.perform(flight.claim.call, gate, lambda: self.story.now)

    def _own(self, worker):
        return [flight for flight in self.flights if flight.worker is worker]

    def _moves_at(self, flight):
        return flight.exchanged.ends_at if flight.point == SENT else self.story.now

    def _next_at(self, worker):
        times = [self._wakes_at[worker], *map(self._moves_at, self._own(worker))]
        return max(0.0 if worker.reports else min(times), self._frozen_until[worker])

    def _commit(self, worker, reported, claims):
        story, busy = self.story, Counter(each.claim.lease.slot for each in self._own(worker))
        turn = commit_batch(story.engine, worker.worker_identity, reported, (), busy)
        for report in reported:
            lease = report.lease
            story.watch.reported(lease.adapter, lease.attempt, report.attempt_result.observation)
        leases = [each.claim.lease for each in self._own(worker)]
        for claim in turn.claims:
            leases.append(claim.lease)
            story.watch.began(claim.lease.adapter, claim.lease)
            story.watch.check_ramp(claim.lease, leases)
        wakes_at = self._wakes_at[worker] = turn.next_at or math.inf
        # A worker that finds nothing to claim is told to look again almost at once.
        is_idle = not (reported or turn.claims) and wakes_at < story.now + _SHORTEST_SLEEP
        self._idle_turns[worker] = self._idle_turns[worker] + 1 if is_idle else 0
        require(self._idle_turns[worker] <= _MOST_IDLE_TURNS, "no worker spins", wakes_at)
        return turn

    def _has_mishap(self, worker):
        story, chance = self.story, self.story.chance
        if story.now >= story.destinations.calm_at or chance.random() >= self.mishaps:
            return False
        if chance.random() < 0.5:
            story.say(f"{worker.worker_identity.name} freezes")
            self._frozen_until[worker] = story.now + chance.choice((2, LEASE - 5, LEASE + 20))
            return True
        story.say(f"{worker.worker_identity.name} crashes")
        for flight in self._own(worker):
            flight.call.close()
            self.flights.remove(flight)
        self._token_sources[worker].clear()
        worker.reports, self._wakes_at[worker] = [], story.now
        return True
