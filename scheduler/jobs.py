"""Triggers for the times in our tables. They hold no state that a restart could lose."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from app.engine.alerts.dispatcher import dispatch, next_dispatch_at
from app.engine.maintenance.retention import Purger
from app.engine.maintenance.timers import run_timers
from app.engine.worker.claim import next_due
from app.engine.worker.loop import Worker
from app.policy.rules import copies
from app.storage.runtime import queue
from app.storage.runtime.workers import SEEN_EVERY
from app.storage.store import StoreUnavailable
from app.wording.store import HELD

_LOOK_EVERY = 0.5
log = logging.getLogger("counterfoil")


class Jobs:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._engine = worker, worker.engine
        self._armed: dict[str, float] = {}
        self._seen_at = 0.0
        self._is_held = False
        self._purger = Purger(self._engine)
        self._scheduler = AsyncIOScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )

    def start(self) -> None:
        self._scheduler.start()
        self._begin_looking()
        self._watching = asyncio.create_task(self._watch_the_clock())

    def stop(self) -> None:
        # A job in progress is cancelled, which APScheduler would log with a traceback.
        logging.getLogger("apscheduler.executors").setLevel(logging.CRITICAL)
        self._scheduler.shutdown(wait=False)
        self._watching.cancel()

    def expect_work(self, at: float) -> None:
        """A lookup, a poll, a retry or the end of a rate window."""
        if at <= self._engine.clock():
            self._worker.wake()
        else:
            self._arm(self._wake, at)

    def _begin_looking(self) -> None:
        self._armed.clear()
        self._seen_at = 0.0
        self._scheduler.add_job(
            self._look,
            "interval",
            seconds=_LOOK_EVERY,
            next_run_time=datetime.now(UTC),
            id="_look",
            replace_existing=True,
        )

    async def _watch_the_clock(self) -> None:
        """APScheduler goes by the machine's, and would stand still for as far as it is set back."""
        while True:
            before = datetime.now(UTC)
            await asyncio.sleep(_LOOK_EVERY)
            if datetime.now(UTC) < before:
                self._begin_looking()

    def _arm(self, job: Callable[[], Awaitable[None]], at: float) -> None:
        """Only for what comes before the next look, which will find the rest."""
        name, now = job.__name__, self._engine.clock()
        if at < min(self._armed.get(name, at + 1), now + 2 * _LOOK_EVERY):
            self._armed[name] = at
            self._scheduler.add_job(
                job,
                "date",
                # `at` is by the database's clock, which need not be this machine's.
                run_date=datetime.now(UTC) + timedelta(seconds=at - now),
                id=name,
                replace_existing=True,
                max_instances=2,  # It may arm itself again just before it returns.
            )

    async def _wake(self) -> None:
        self._armed.pop("_wake", None)
        self._worker.wake()

    async def _review(self) -> None:
        """Lease expiry, deadlines, proposals, and steps that a change of authority touches."""
        await self._do(self._review, self._worker.in_store_thread(run_timers, self._engine))

    async def _tell(self) -> None:
        """Alerts and callbacks. In another thread, or a large digest would hold up leases."""
        await self._do(self._tell, asyncio.to_thread(dispatch, self._engine))

    async def _purge(self) -> None:
        """Retention."""
        await self._do(self._purge, self._worker.in_store_thread(self._purger.advance))

    async def _do(self, job: Callable[[], Awaitable[None]], work: Awaitable[float | None]) -> None:
        try:
            at = await work
        except StoreUnavailable as error:
            log.warning("%s", error)
            at = None
        finally:
            self._armed.pop(job.__name__, None)
        if at is not None:
            self._arm(job, at)

    async def _look(self) -> None:
        """Finds the times that other processes have set."""
        try:
            work_at, *times = await self._worker.in_store_thread(self._times)
        except StoreUnavailable as error:
            log.warning("%s", error)
            return
        if work_at is not None:
            self.expect_work(work_at)
        for job, at in zip((self._review, self._tell, self._purge), times, strict=True):
            if at is not None:
                self._arm(job, at)

    def _times(self) -> tuple[float | None, ...]:
        worker, now = self._worker, self._engine.clock()
        if now - self._seen_at >= SEEN_EVERY:
            self._seen_at = now
            worker.metrics.beat(worker.claims)
            self._engine.store.mark_progress()
        with self._engine.read_only() as uow:
            was_held, self._is_held = self._is_held, copies.sends_nothing(uow.global_state)
            if self._is_held and not was_held:
                log.error("%s", HELD)
            work_at = next_due(uow, worker.busy) if worker.claims else None
            return (
                work_at,
                queue.next_review(uow.conn),
                next_dispatch_at(uow),
                self._purger.due_at(uow),
            )
