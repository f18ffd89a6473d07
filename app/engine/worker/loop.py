"""The worker loop: commit a batch of claims, make the calls, and commit their reports."""

import asyncio
import contextlib
import logging
import math
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from app.adapters.call import AttemptResult
from app.adapters.sender import Sender
from app.adapters.transport import Gate
from app.engine.core.engine import Engine
from app.engine.worker.commit import CommitLost, WorkerCommit, commit_batch
from app.engine.worker.gathering import Gathering
from app.engine.worker.leases import Claim, Lease, Report, WorkerIdentity
from app.engine.worker.metrics import AttemptMetrics
from app.policy.classify.http import outcome_without_reply
from app.policy.model.attempt import Observation, may_send
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.model.frozen import replace

T = TypeVar("T")
_STORE_RETRY_DELAY = 0.5
_LINGER, _MOST_LINGERS = 0.001, 4
_SMALL_BATCH, _MOST_PARTS = 32, 8
_RETRY_AFTER_GRACE = 3.0
# How long a stopping worker whose calls have all ended waits for a store that is down.
_WAIT_FOR_STORE = 25.0
_STOPPING = "Stopping. Waiting up to %g s for the calls in flight (%d)."
log = logging.getLogger("counterfoil")


class Worker:
    def __init__(
        self, engine: Engine, worker_identity: WorkerIdentity, sender: Sender, claims: bool
    ) -> None:
        self.engine, self.worker_identity, self.claims = engine, worker_identity, claims
        self.busy: Counter[tuple[str, str]] = Counter()
        self.metrics = AttemptMetrics(engine, worker_identity.name, worker_identity.environment)
        self._sender = sender
        self._in_flight: dict[Lease, asyncio.Task[None]] = {}
        self._reports: list[Report] = []
        self._woken, self._all_ended = asyncio.Event(), asyncio.Event()
        self._stop_at: float | None = None
        self._gathering = Gathering()
        self._gathered: asyncio.TimerHandle | None = None
        # A locked or slow store must not stall the calls in flight into timing out.
        self._store_thread = ThreadPoolExecutor(1, "store")

    def wake(self) -> None:
        self._woken.set()

    def work_arrived(self) -> None:
        self._gathering.work_arrived(time.monotonic())
        self.wake()

    def stop(self, grace: float = math.inf) -> None:
        """Stop claiming, and let the calls in flight end, for `grace` seconds at most.

        Each call ends at its own timeout in any case. A later stop can only shorten the wait.
        """
        loop = asyncio.get_running_loop()
        if self._stop_at is None and self._in_flight:
            longest = min(grace, max(lease.attempt.timeout for lease in self._in_flight))
            log.warning(_STOPPING, longest, len(self._in_flight))
        if self._stop_at is None or loop.time() + grace < self._stop_at:
            self.claims, self._stop_at = False, loop.time() + grace
            loop.call_later(grace + 0.01, self.wake)
            self.wake()

    async def in_store_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._store_thread, work, *arguments)

    async def run(self, expect_work: Callable[[float], None]) -> None:
        """Work until stopped. `expect_work` is told when the next step falls due."""
        renewing = asyncio.create_task(self._wake_to_renew())
        self.wake()
        try:
            while self._stop_at is None or self._in_flight or self._reports:
                await self._woken.wait()
                await self._linger()
                self._woken.clear()
                if self._overtime() > 0:
                    await self._cancel_calls()
                commit = await self._commit_batch()
                if commit.next_at is not None:
                    expect_work(commit.next_at)
        finally:
            renewing.cancel()

    async def _linger(self) -> None:
        """Wait briefly for more reports, since a commit costs much the same for one as for many."""
        for _ in range(_MOST_LINGERS):
            if not (waiting := len(self._in_flight)) or len(self._reports) >= _SMALL_BATCH:
                return
            self._all_ended.clear()
            timer = asyncio.get_running_loop().call_later(_LINGER, self._all_ended.set)
            await self._all_ended.wait()
            timer.cancel()
            if len(self._in_flight) == waiting:
                return

    async def _commit_batch(self) -> WorkerCommit:
        reports, self._reports = _split_batch(self._reports, len(self._in_flight))
        now = self.engine.clock()
        renew_before = now + self.worker_identity.lease_seconds * 2 / 3
        # A report may wait for several commits, and its lease must not expire meanwhile.
        held = (*self._in_flight, *(report.lease for report in (*reports, *self._reports)))
        renewing = [each for each in held if now < each.lease_until < renew_before]
        # A crash would put unrecorded calls in doubt too, so they keep their slots.
        unrecorded = Counter(report.lease.slot for report in self._reports)
        busy = self.busy + unrecorded if self.claims and not self._is_gathering() else None
        if not (reports or renewing or busy is not None):
            return WorkerCommit()
        committing = partial(
            commit_batch, self.engine, self.worker_identity, reports, renewing, busy, True
        )
        try:
            commit = await self._in_store(committing)
        except CommitLost as error:
            # Rule 1: the store is tried again, never the call.
            if self._stop_at is not None and not self._in_flight:
                self.stop(_WAIT_FOR_STORE)
            if self._overtime() > _RETRY_AFTER_GRACE:
                raise
            log.warning("%s Trying again.", error)
            reports += [self._unsent(claim) for claim in error.claims]
            self._reports += [replace(report, is_unsure=True) for report in reports]
            await asyncio.sleep(_STORE_RETRY_DELAY)
            self.wake()
            return WorkerCommit()
        if commit.left_a_backlog is not None:
            self._gathering.claimed(time.monotonic(), commit.left_a_backlog)
        self._reports[:0] = commit.deferred
        if self._reports:
            self.wake()
        for lease, lease_until in commit.leases.items():
            lease.lease_until = lease_until
        loop = asyncio.get_running_loop()
        for claim in commit.claims:
            self.busy[claim.lease.slot] += 1
            self._in_flight[claim.lease] = loop.create_task(self._call(claim))
        return commit

    def _is_gathering(self) -> bool:
        """Return whether to claim nothing yet, and if so wake when the time has come."""
        if self._gathered:
            self._gathered.cancel()
        if until := self._gathering.until(now := time.monotonic()):
            self._gathered = asyncio.get_running_loop().call_later(until - now, self.wake)
        return until is not None

    async def _in_store(self, commit: Callable[[], WorkerCommit]) -> WorkerCommit:
        if self._in_flight:
            return await self.in_store_thread(commit)
        done = commit()  # No call can be stalled, and switching threads takes time.
        # Let the event loop notice idle connections that were closed meanwhile.
        await asyncio.sleep(0)
        return done

    def _unsent(self, claim: Claim) -> Report:
        """Report that a claim was not sent, or its lease would expire and put it in doubt."""
        detail = "The store did not confirm the attempt, so nothing was sent."
        outcome = outcome_without_reply(may_have_sent=False)
        observation = Observation(outcome, self.engine.clock(), ErrorCode.WITHHELD, detail=detail)
        return Report(claim.lease, AttemptResult(observation))

    async def _call(self, claim: Claim) -> None:
        lease, clock = claim.lease, self.engine.clock
        gate = Gate(lambda: may_send(lease.attempt, lease.lease_until, clock()))
        attempt_result = await self._sender.perform(claim.call, gate, clock)
        self._reports.append(Report(lease, attempt_result))
        self.metrics.ended(claim, attempt_result.observation)
        self.busy[claim.lease.slot] -= 1
        del self._in_flight[lease]
        if not self._in_flight:
            self._all_ended.set()
        self.wake()

    async def _wake_to_renew(self) -> None:
        while True:
            await asyncio.sleep(self.worker_identity.lease_seconds / 6)
            if self._in_flight:
                self.wake()

    def _overtime(self) -> float:
        return 0.0 if self._stop_at is None else asyncio.get_running_loop().time() - self._stop_at

    async def _cancel_calls(self) -> None:
        await asyncio.sleep(0)  # A task that is cancelled before it starts would report nothing.
        tasks = list(self._in_flight.values())
        for task in tasks:
            task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(*tasks)


def _split_batch(reports: list[Report], in_flight: int) -> tuple[list[Report], list[Report]]:
    """Split the reports into those to commit now and those to commit later.

    A large batch is committed in parts, so that free concurrency slots are reused sooner. It stays
    whole if a call failed: that report may name a time that the next claim has to respect, and the
    circuit breaker must see failures and successes in their order.
    """
    if any(each.attempt_result.observation.outcome is not Outcome.SUCCEEDED for each in reports):
        return reports, []
    most = max(_SMALL_BATCH, (len(reports) + in_flight) // _MOST_PARTS)
    return reports[:most], reports[most:]
