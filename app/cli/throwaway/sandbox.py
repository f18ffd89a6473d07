"""What one test has to itself: a store, an engine, a worker, a scheduler and a clock."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from app.cli.throwaway.lost_replies import LosingSender, LostReplies
from app.definitions.model import Definitions
from app.engine.alerts.dispatcher import dispatch, next_dispatch_at
from app.engine.commands import bulk
from app.engine.commands.publish import make_current
from app.engine.core.engine import Engine
from app.engine.maintenance.timers import run_timers
from app.engine.worker.commit import WorkerCommit
from app.engine.worker.leases import WorkerIdentity
from app.engine.worker.loop import Worker
from app.engine.worker.schedule import next_due
from app.errors import CounterfoilError
from app.step_stats import SYSTEM
from app.storage.runtime import queue
from app.storage.store import LockScope, Store
from app.wording.throwaway import STILL_BUSY
from scheduler.jobs import Jobs

_LEASE = 30.0
_POLL = 0.002
_LONGEST_WORK = 120.0
_LONGEST_DRAIN = 5.0


class _Worker(Worker):
    """A worker that can tell whether it has anything in hand."""

    _is_committing = False

    @property
    def is_idle(self) -> bool:
        return not (self._is_committing or self._in_flight or self._reports)

    async def _commit_batch(self) -> WorkerCommit:
        self._is_committing = True
        try:
            return await super()._commit_batch()
        finally:
            self._is_committing = False


class Sandbox:
    """Nothing is ever wiped. The next test gets new objects, so no state can be overlooked."""

    def __init__(self, blank: Path, definitions: Definitions, config_folder: Path) -> None:
        """Copy the blank store. The copy gets an identity, and so keys, of its own."""
        self._folder = Path(tempfile.mkdtemp(dir=blank.parent))
        self._skipped = 0.0
        self.engine = Engine(Store(shutil.copyfile(blank, self._folder / blank.name)), self.now)
        with self.engine.transaction(LockScope.GLOBAL) as uow:
            make_current(uow, definitions, SYSTEM)
            uow.catalog.compiled[definitions.version] = definitions  # Compile them only once.
        self.lost = LostReplies()
        self.requests: set[object] = set()  # The API requests in progress.
        self._sender = LosingSender(config_folder, self.lost)

    def now(self) -> float:
        return time.time() + self._skipped

    def start(self, environment: dict[str, str]) -> None:
        identity = WorkerIdentity("test worker", _LEASE, environment)
        self._worker = worker = _Worker(self.engine, identity, self._sender, claims=True)
        self._jobs = Jobs(worker)
        self._listening = asyncio.create_task(self.engine.store.backend.listen(worker.wake))
        self._working = asyncio.create_task(worker.run(self._jobs.expect_work))
        self._jobs.start()

    async def close(self) -> None:
        """Cut off the calls in flight, and delete the store with whatever is still due."""
        self._worker.stop(grace=0.0)
        self._jobs.stop()
        try:
            await self._working
        finally:
            self._listening.cancel()
            await self._sender.close()
            # A request that lost its store would get a 503, and be sent again into the next test.
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_DRAIN):
                    while self.requests:
                        await asyncio.sleep(_POLL)
            await self._worker.in_store_thread(self.engine.store.close)
            shutil.rmtree(self._folder, ignore_errors=True)

    async def advance(self, seconds: float) -> float | None:
        """Do the work that is due within `seconds`, and return when more will be.

        The clock skips only to the next due time, and only while no worker's call is in flight. So
        everything happens in the order in which it would have, and no worker's lease runs out.
        """
        end = self.now() + seconds
        try:
            async with asyncio.timeout(_LONGEST_WORK):
                while (due := await self._work()) is not None and due <= end:
                    self._skip_to(due)
        except TimeoutError:
            raise CounterfoilError(STILL_BUSY.format(seconds=_LONGEST_WORK)) from None
        self._skip_to(end)
        return due

    def _skip_to(self, at: float) -> None:
        self._skipped += max(0.0, at - self.now())

    async def _work(self) -> float | None:
        """Do the work that is due now, without waiting for the scheduler to notice it."""
        while True:
            if self._working.done():
                self._working.result()  # Raise what ended it.
            if self._worker.is_idle:
                with self.engine.read_only() as uow:
                    due: dict[Callable[[], object], float | None] = {
                        self._worker.wake: next_due(uow, {}),
                        lambda: run_timers(self.engine): queue.next_review(uow.conn),
                        lambda: dispatch(self.engine): next_dispatch_at(uow),
                        lambda: bulk.run_bulks(self.engine): bulk.due_at(uow),
                    }
                jobs = [job for job, at in due.items() if at is not None and at <= self.now()]
                if not jobs:
                    return min((at for at in due.values() if at is not None), default=None)
                for job in jobs:
                    job()
            await asyncio.sleep(_POLL)
