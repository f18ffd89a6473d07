"""Count attempts for the metrics. A worker keeps its counts in memory until its next heartbeat."""

import logging
import os
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from sqlalchemy import Connection

from app.adapters.settings import missing_from
from app.engine.core import attempt_log
from app.engine.core.attempt_totals import AttemptTotals
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.worker.leases import Claim
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import Kind, Outcome
from app.storage.runtime import workers
from app.storage.store import LockScope


def job_ended(
    journal: Journal, by: str, step: str, adapter: str, attempt: Attempt, observation: Observation
) -> None:
    """Count an external job's attempt in the commit of its report: a server has no heartbeat."""
    uow, seconds = journal.uow, attempt_log.duration(attempt, observation)
    uow.attempt_totals.add(
        adapter, attempt.kind, observation.outcome, seconds, observation.ended_at
    )
    about = (by, step, adapter, attempt, observation, journal.run.traceparent)
    uow.once_committed.append(partial(attempt_log.ended, *about))


class AttemptMetrics:
    def __init__(
        self, engine: Engine, worker: str, environment: Mapping[str, str] = os.environ
    ) -> None:
        self._engine, self._worker, self._environment = engine, worker, environment
        # The loop appends and the store's thread takes, which a deque allows without a lock.
        self._ended: deque[tuple[str, Kind, Outcome, float, float]] = deque()
        self._unsaved = AttemptTotals()

    def ended(self, claim: Claim, observation: Observation) -> None:
        attempt, adapter = claim.lease.attempt, claim.lease.adapter
        seconds, at = attempt_log.duration(attempt, observation), observation.ended_at
        self._ended.append((adapter, attempt.kind, observation.outcome, seconds, at))
        if attempt_log.log.isEnabledFor(logging.INFO):
            step, traceparent = claim.lease.step, claim.call.traceparent
            attempt_log.ended(self._worker, step, adapter, attempt, observation, traceparent)

    def beat(self, claims: bool) -> None:
        """Store the counts, and record that this process is alive and which settings it lacks."""
        with self._engine.read_only() as uow:
            version, adapters = uow.stored_state.definitions, uow.definitions.adapters
        lacks = missing_from(self._environment, adapters.values())
        with self._saving() as conn:
            workers.mark_seen(conn, self._worker, self._engine.clock(), claims)
            workers.mark_lacking(conn, self._worker, version, lacks)

    def leave(self) -> None:
        with self._saving() as conn:
            workers.mark_gone(conn, self._worker)

    @contextmanager
    def _saving(self) -> Iterator[Connection]:
        """Store the counts in a new transaction. If it fails, keep them for the next one."""
        for _ in range(len(self._ended)):
            self._unsaved.add(*self._ended.popleft())
        with self._engine.store.write(LockScope.RUN) as conn:
            self._unsaved.store(conn)
            yield conn
        self._unsaved = AttemptTotals()
