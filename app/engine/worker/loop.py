"""The worker: commit the identity, call, commit the observation, for many calls at once."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from app.adapters.call import AttemptResult
from app.adapters.registry import Sender
from app.adapters.transport import Gate
from app.engine.core.engine import Engine
from app.engine.worker.commit import CommitLost, WorkerCommit, commit_batch
from app.engine.worker.leases import Claim, Lease, Report, WorkerIdentity
from app.engine.worker.metrics import AttemptMetrics
from app.policy.classify.http import outcome_without_reply
from app.policy.model.attempt import Observation, may_send
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.model.frozen import replace

T = TypeVar("T")
_STORE_PAUSE = 0.5
_LULL, _MOST_LULLS = 0.001, 4
_SMALL_WAVE, _MOST_PARTS = 32, 8
_LAST_TRIES = 3.0
log = logging.getLogger("counterfoil")


class Worker:
    def __init__(
        self, engine: Engine, worker_identity: WorkerIdentity, sender: Sender, claims: bool
    ) -> None:
        self.engine, self.worker_identity, self.claims = engine, worker_identity, claims
        self.busy: Counter[str] = Counter()
        self.metrics = AttemptMetrics(engine, worker_identity.name)
        self._sender = sender
        self._in_flight: dict[Lease, asyncio.Task[None]] = {}
        self._reports: list[Report] = []
        self._wanted, self._all_ended = asyncio.Event(), asyncio.Event()
        self._stop_at: float | None = None
        # A locked or slow store must not stall the calls in flight into timing out.
        self._store_thread = ThreadPoolExecutor(1, "store")

    def wake(self) -> None:
        self._wanted.set()

    def stop(self, grace: float) -> None:
        """Claims nothing more, and gives the calls in flight `grace` seconds to end."""
        loop = asyncio.get_running_loop()
        if self._stop_at is None:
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
                await self._wanted.wait()
                await self._gather()
                self._wanted.clear()
                if self._overtime() > 0:
                    await self._cut_off()
                commit = await self._commit_batch()
                if commit.next_at is not None:
                    expect_work(commit.next_at)
        finally:
            renewing.cancel()

    async def _gather(self) -> None:
        """Replies come in waves, and much of a turn's cost is the same for one as for many."""
        for _ in range(_MOST_LULLS):
            if not (waiting := len(self._in_flight)) or len(self._reports) >= _SMALL_WAVE:
                return
            self._all_ended.clear()
            timer = asyncio.get_running_loop().call_later(_LULL, self._all_ended.set)
            await self._all_ended.wait()
            timer.cancel()
            if len(self._in_flight) == waiting:
                return

    async def _commit_batch(self) -> WorkerCommit:
        reports, self._reports = _divided(self._reports, len(self._in_flight))
        if self._reports:
            self.wake()
        now = self.engine.clock()
        renew_before = now + self.worker_identity.lease_seconds * 2 / 3
        renewing = [each for each in self._in_flight if now < each.lease_until < renew_before]
        # A crash would put the unrecorded in doubt too, so they keep their places.
        unrecorded = Counter(report.lease.adapter for report in self._reports)
        busy = self.busy + unrecorded if self.claims else None
        if not (reports or renewing or self.claims):
            return WorkerCommit()
        taking = partial(commit_batch, self.engine, self.worker_identity, reports, renewing, busy)
        try:
            commit = await self._in_store(taking)
        except CommitLost as error:
            # Rule 1: the store is tried again, never the call.
            if self._overtime() > _LAST_TRIES:
                raise
            log.warning("%s Trying again.", error)
            reports += [self._unsent(claim) for claim in error.claims]
            self._reports += [replace(report, is_unsure=True) for report in reports]
            await asyncio.sleep(_STORE_PAUSE)
            self.wake()
            return WorkerCommit()
        for lease, lease_until in commit.leases.items():
            lease.lease_until = lease_until
        for claim in commit.claims:
            self.busy[claim.lease.adapter] += 1
            self._in_flight[claim.lease] = asyncio.create_task(self._call(claim))
        return commit

    async def _in_store(self, commit: Callable[[], WorkerCommit]) -> WorkerCommit:
        if self._in_flight:
            return await self.in_store_thread(commit)
        taken = commit()  # There is no call to stall, and a change of thread takes time.
        await asyncio.sleep(0)  # To learn which idle connections were closed meanwhile.
        return taken

    def _unsent(self, claim: Claim) -> Report:
        """Or its lease would run out, and leave a doubt about a call that was never made."""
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
        self.busy[claim.lease.adapter] -= 1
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

    async def _cut_off(self) -> None:
        await asyncio.sleep(0)  # A task that is cancelled before it starts would report nothing.
        tasks = list(self._in_flight.values())
        for task in tasks:
            task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.gather(*tasks)


def _divided(reports: list[Report], flying: int) -> tuple[list[Report], list[Report]]:
    """For this turn and for later ones, or a large wave's places would all wait for its last.

    Only successes wait. Any other report may name a time that the next claim has to keep.
    """
    most = max(_SMALL_WAVE, (len(reports) + flying) // _MOST_PARTS)
    first, later = reports[:most], list[Report]()
    for report in reports[most:]:
        (later if report.attempt_result.observation.outcome is Outcome.SUCCEEDED else first).append(
            report
        )
    return first, later
