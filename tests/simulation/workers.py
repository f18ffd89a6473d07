"""Workers whose calls can stall, or be lost with their process, at any point."""

import types
from dataclasses import dataclass, field
from typing import Any

from app.adapters.rendering import Request
from app.adapters.replies.perform import perform
from app.adapters.transport import WITHHELD, Failure, Gate
from app.engine.worker.commit import commit_batch
from app.engine.worker.leases import Claim, Report, WorkerIdentity
from app.policy.model.attempt import may_send
from app.policy.model.enums import ErrorCode, Kind
from tests.simulation.checks import lookups, reports, sends
from tests.simulation.destinations import ACCOUNTS, Exchange, step_of

LEASE = 30.0
SETTINGS = {"URL": "http://first.invalid", "TOKEN": next(iter(ACCOUNTS))}
CLAIMED, SENT, ANSWERED, REPORTED = range(4)
_MOST_CLAIMS_IN_A_ROW = 6


@dataclass(eq=False)
class Worker:
    worker_identity: WorkerIdentity
    reports: list = field(default_factory=list)


@dataclass(eq=False)
class Flight:
    """One attempt in flight, which also serves as its own transport."""

    story: Any
    worker: Worker
    claim: Claim
    point: int = CLAIMED
    request: Request | None = None
    exchanged: Exchange | None = None
    report: Report | None = None
    is_recorded: bool = False
    call: Any = None

    @property
    def attempt(self):
        return self.claim.lease.attempt

    @property
    def step(self):
        return step_of(self.attempt.key)

    def __str__(self):
        return f"{self.attempt.kind} {self.attempt.lease} of {self.step}"

    async def exchange(self, request, timeout, gate):
        story = self.story
        if story.workers.cannot_connect(request):
            return Failure(ErrorCode.CONNECTION_FAILED, "The connection was refused.")
        if not gate.enter():
            return WITHHELD
        if self.request and self.attempt.unused_key:
            return lookups.answer_for_unused_key(story, self.attempt, request)
        self.exchanged = story.destinations.serve(request, story.now)
        story.say(f"{self} is sent", self.exchanged)
        self.request = request
        await _pause()
        return self.exchanged.answer


@types.coroutine
def _pause():
    yield


class Workers:
    def __init__(self, story):
        self.story, chance = story, story.chance
        self.all = [Worker(WorkerIdentity(f"worker {n}", LEASE, dict(SETTINGS))) for n in range(3)]
        self.stalled = []
        self.stalls = chance.choice((0.1, 0.4, 0.7))
        self.crashes = chance.choice((0, 0.1, 0.25))
        self.unreachable = chance.choice((0, 0, 0.2))
        self.report_singly = False

    def recover(self):
        self.stalls = self.crashes = self.unreachable = 0
        while self.stalled:
            self.thaw()

    def cannot_connect(self, request):
        return self.story.chance.random() < self.unreachable

    def work(self):
        """Let one worker claim all that is due, and take each attempt as far as chance allows."""
        worker = self.story.chance.choice(self.all)
        self._carry_all(worker, self._turn(worker, claims=True))

    def thaw(self):
        if self.stalled:
            flight = self.stalled.pop(self.story.chance.randrange(len(self.stalled)))
            self.story.say(f"{flight} goes on")
            self._advance(flight)
            self._carry(flight)
            # Claim in the same commit as the report, as a busy worker does, or in a separate one.
            if flight.worker.reports and self.story.chance.random() < 0.3:
                for claimed in self._turn(flight.worker, claims=True):
                    self._carry(claimed)
            if flight.worker.reports:
                self._turn(flight.worker, claims=False)

    def heartbeat(self):
        if self.stalled:
            worker = self.story.chance.choice(self.stalled).worker
            leases = [each.claim.lease for each in self.stalled if each.worker is worker]
            self.story.say(f"{worker.worker_identity.name} renews its leases")
            turn = commit_batch(self.story.engine, worker.worker_identity, renewing=leases)
            for lease, lease_until in turn.leases.items():
                sends.check_renewal(self.story, lease)
                lease.lease_until = lease_until

    def close(self):
        for flight in self.stalled:
            flight.call.close()

    def _turn(self, worker, claims):
        story, reported, worker.reports = self.story, worker.reports, []
        turn = self._commit(worker, [each.report for each in reported], claims)
        for flight in reported:
            reports.learn(story, flight)
        story.check()
        for flight in reported:
            reports.check_kept(story, flight)
        return [self._flight(worker, claim) for claim in turn.claims]

    def _commit(self, worker, reported, claims):
        busy = {} if claims else None
        return commit_batch(self.story.engine, worker.worker_identity, reported, (), busy)

    def _flight(self, worker, claim):
        story, lease = self.story, claim.lease
        flight = Flight(story, worker, claim)
        gate = Gate(lambda: may_send(lease.attempt, lease.lease_until, story.now))
        flight.call = self._call(flight, gate)
        story.truth.steps[flight.step].flights[lease.attempt.lease] = flight
        return flight

    def _call(self, flight, gate):
        return perform(flight.claim.call, flight, gate, lambda: self.story.now)

    def _carry_all(self, worker, flights):
        flights, claims_left = [*flights], _MOST_CLAIMS_IN_A_ROW
        while flights:
            self._carry(flights.pop(0))
            if self.report_singly and worker.reports:  # As a busy worker does.
                claims_left -= 1
                flights += self._turn(worker, claims=claims_left > 0)
        if worker.reports:
            self._turn(worker, claims=False)

    def _carry(self, flight):
        chance = self.story.chance
        is_unlucky = chance.random() < self.stalls + self.crashes
        halts_at = chance.choice((CLAIMED, SENT, ANSWERED, ANSWERED)) if is_unlucky else None
        while flight.point != REPORTED:
            if flight.point == halts_at:
                self._halt(flight)
                return
            self._advance(flight)

    def _halt(self, flight):
        crashes = self.story.chance.random() * (self.stalls + self.crashes) < self.crashes
        point = ("before its send", "before its reply", "before its report")[flight.point]
        self.story.say(f"{flight} {'crashes' if crashes else 'freezes'} {point}")
        self.story.tally["mishap", f"{'crash' if crashes else 'freeze'} {point}"] += 1
        if crashes:
            flight.call.close()
        else:
            self.stalled.append(flight)

    def _advance(self, flight):
        story = self.story
        if flight.point == ANSWERED:
            flight.point = REPORTED
            flight.worker.reports.append(flight)
            return
        if flight.point == SENT:
            story.stage.now = max(story.now, flight.exchanged.ends_at)
        try:
            flight.call.send(None)
        except StopIteration as returned:
            flight.point, flight.report = ANSWERED, Report(flight.claim.lease, returned.value)
            return
        # This runs outside the adapter, which would turn a failed check into an observation.
        sends.check_send(story, flight)
        flight.point = SENT
        story.truth.steps[flight.step].sends += flight.attempt.kind is Kind.WRITE
