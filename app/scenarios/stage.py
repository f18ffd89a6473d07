"""The real engine with a virtual clock, and a worker that runs only when it is told to."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from app.adapters.replies.perform import perform
from app.adapters.transport import Gate
from app.definitions.load import from_text
from app.definitions.model import Definitions
from app.engine.commands import bulk
from app.engine.commands.controls import publish
from app.engine.commands.start import Intent, start_runs
from app.engine.core.engine import Engine
from app.engine.maintenance.timers import run_timers
from app.engine.worker.commit import commit_batch
from app.engine.worker.leases import Claim, Report, WorkerIdentity
from app.engine.worker.schedule import next_due
from app.policy.access import Actor
from app.policy.model.attempt import may_send
from app.policy.model.enums import Role
from app.policy.model.keys import key_for, seed_for
from app.scenarios.destination import Destination, ScriptedTransport
from app.storage.runtime import queue, workers
from app.storage.store import Store

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
OPENING = datetime(2030, 3, 4, 9, tzinfo=UTC).timestamp()
RUN = "w-17"  # The run that every scenario is about.
VISITOR = Actor("day-operator", Role.ADMIN)
COLLEAGUE = Actor("night-operator", Role.ADMIN)
INITIATOR = Actor("order-desk", Role.INITIATOR)
# Its environment is empty, so `env()` and `secret()` have nothing to read.
_WORKER = WorkerIdentity("scripted worker", lease_seconds=30.0, environment={})
_MAX_BATCHES = 400


@cache
def shop(old: str = "", new: str = "") -> Definitions:
    """Return the definitions, or another version of them in which `old` reads `new`."""
    text = files(__package__).joinpath("shop.yaml").read_text(encoding="utf-8")
    assert old in text, f"shop.yaml no longer has {old!r}."
    return from_text(text.replace(old, new))


class Stage:
    def __init__(self, file: Path) -> None:
        self.time = OPENING
        self.engine = Engine(Store(file), lambda: self.time)
        self.destination = Destination()
        self._stalls: dict[str, float] = {}
        self._late: list[tuple[float, Report]] = []
        publish(self.engine, shop())
        with self.engine.read_only() as uow:
            self._identity = uow.global_state.identity

    def start(self, workflow: str, *runs: str, **given: Any) -> None:
        start_runs(self.engine, INITIATOR, [Intent(run, workflow, given) for run in runs])

    def stall(self, run: str, step: str, seconds: float) -> None:
        """Make the worker delay its report of this step's next call by `seconds`."""
        self._stalls[key_for(run, step, 1, seed_for(self._identity, run))] = seconds

    def work(self, seconds: float = 0.0) -> None:
        """Do all work that is due now or within `seconds`.

        If that takes more than _MAX_BATCHES batches, the clock stops where the work had got to.
        """
        end = self.time + seconds
        for _ in range(_MAX_BATCHES):
            due = self.next_due()
            if due is None or due > max(end, self.time):
                self.time = max(end, self.time)
                break
            self.time = max(due, self.time)
            self._run_batch()
        with self.engine.store.write() as conn:
            workers.mark_seen(conn, _WORKER.name, self.time)

    def next_due(self) -> float | None:
        with self.engine.read_only() as uow:
            times = [next_due(uow, {}), queue.next_review(uow.conn), bulk.due_at(uow)]
        return min(filter(None, [*times, *(at for at, _ in self._late)]), default=None)

    def _run_batch(self) -> None:
        run_timers(self.engine)
        bulk.run_bulks(self.engine)
        arrived = [report for at, report in self._late if at <= self.time]
        self._late = [(at, report) for at, report in self._late if at > self.time]
        claims = commit_batch(self.engine, _WORKER, arrived, busy={}).claims
        on_time = []
        for report in asyncio.run(self._send(claims)):
            ended_at = report.attempt_result.observation.ended_at
            self.time = max(self.time, ended_at)
            if silence := self._stalls.pop(report.lease.attempt.key, None):
                self._late.append((ended_at + silence, report))
            else:
                on_time.append(report)
        if on_time:
            commit_batch(self.engine, _WORKER, on_time)

    async def _send(self, claims: Sequence[Claim]) -> list[Report]:
        return [await self._call(claim) for claim in claims]

    async def _call(self, claim: Claim) -> Report:
        lease = claim.lease
        transport = ScriptedTransport(self.destination, lease.attempt.key, self.time)
        gate = Gate(lambda: may_send(lease.attempt, lease.lease_until, transport.time))
        return Report(lease, await perform(claim.call, transport, gate, transport.now))
