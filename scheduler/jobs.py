"""Trigger work at the times stored in the database. A restart loses nothing that is held here."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.asyncio import AsyncIOScheduler

from app.engine.alerts.dispatcher import dispatch, next_dispatch_at
from app.engine.commands import bulk
from app.engine.maintenance.retention import Purger
from app.engine.maintenance.timers import run_timers
from app.engine.worker.loop import Worker
from app.engine.worker.schedule import next_due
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
        """Wake the worker at `at`, for a lookup, a poll, a retry or the end of a rate window."""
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
        """Start again if the machine's clock is set back, or APScheduler would wait that long."""
        while True:
            before = datetime.now(UTC)
            await asyncio.sleep(_LOOK_EVERY)
            if datetime.now(UTC) < before:
                self._begin_looking()

    def _arm(self, job: Callable[[], Awaitable[None]], at: float) -> None:
        """Schedule a job if it is due soon. A later `_look` finds the others."""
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

    async def _run_timers(self) -> None:
        """Expire leases, deadlines and proposals, and re-check steps after a change of policy."""
        await self._run_and_rearm(
            self._run_timers, self._worker.in_store_thread(run_timers, self._engine)
        )

    async def _dispatch(self) -> None:
        """Start alerts and callbacks in another thread, or a large alert would delay leases."""
        await self._run_and_rearm(self._dispatch, asyncio.to_thread(dispatch, self._engine))

    async def _run_bulks(self) -> None:
        """Run bulk actions in another thread, since they wait for other commands and pause."""
        await self._run_and_rearm(self._run_bulks, asyncio.to_thread(bulk.run_bulks, self._engine))

    async def _purge(self) -> None:
        await self._run_and_rearm(self._purge, self._worker.in_store_thread(self._purger.advance))

    async def _run_and_rearm(
        self, job: Callable[[], Awaitable[None]], work: Awaitable[float | None]
    ) -> None:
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
        """Read the due times from the store, including those that other processes have set."""
        try:
            work_at, *times = await self._worker.in_store_thread(self._heartbeat_and_due_times)
        except StoreUnavailable as error:
            log.warning("%s", error)
            return
        if work_at is not None:
            self.expect_work(work_at)
        jobs = (self._run_timers, self._dispatch, self._purge, self._run_bulks)
        for job, at in zip(jobs, times, strict=True):
            if at is not None:
                self._arm(job, at)

    def _heartbeat_and_due_times(self) -> tuple[float | None, ...]:
        worker, now = self._worker, self._engine.clock()
        if now - self._seen_at >= SEEN_EVERY:
            self._seen_at = now
            worker.metrics.beat(worker.claims)
            self._engine.store.mark_progress()
        self._engine.log_emptier.run_if_due()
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
                bulk.due_at(uow),
            )
