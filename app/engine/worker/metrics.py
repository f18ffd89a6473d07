"""Count attempts for the metrics. A worker keeps its counts in memory until its next heartbeat."""

import logging
import os
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from sqlalchemy import Connection

from app.adapters.settings import missing_from
from app.engine.core import attempt_log
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.worker.leases import Claim
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import Kind, Outcome
from app.storage.queries import destinations, metrics
from app.storage.queries.destinations import HOUR, Hourly
from app.storage.queries.metrics import Series, Total
from app.storage.runtime import workers
from app.storage.store import LockScope

_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)
BUCKETS = (*map(str, _BOUNDS), "+Inf")


class _Totals:
    """Attempts that have not been stored yet, by histogram bucket and by hour."""

    def __init__(self) -> None:
        self._by_bucket: dict[Series, Total] = {}
        self._by_hour: dict[Hourly, Total] = {}

    def add(self, adapter: str, kind: Kind, outcome: Outcome, seconds: float, at: float) -> None:
        series = Series(adapter, kind, outcome, BUCKETS[bisect_left(_BOUNDS, seconds)])
        self._by_bucket[series] = _one_more(self._by_bucket.get(series), seconds)
        if kind is Kind.WRITE:
            hour = Hourly(adapter, int(at // HOUR), outcome)
            self._by_hour[hour] = _one_more(self._by_hour.get(hour), seconds)

    def store(self, conn: Connection) -> None:
        metrics.add_attempts(conn, self._by_bucket)
        destinations.add_calls(conn, self._by_hour)


def _one_more(total: Total | None, seconds: float) -> Total:
    attempts, spent = total or (0, 0.0)
    return Total(attempts + 1, spent + seconds)


def job_ended(
    journal: Journal, by: str, step: str, adapter: str, attempt: Attempt, observation: Observation
) -> None:
    """Count an external job's attempt in the commit of its report: a server has no heartbeat."""
    uow, totals, seconds = journal.uow, _Totals(), attempt_log.duration(attempt, observation)
    totals.add(adapter, attempt.kind, observation.outcome, seconds, observation.ended_at)
    totals.store(uow.conn)
    about = (by, step, adapter, attempt, observation, journal.run.traceparent)
    uow.once_committed.append(partial(attempt_log.ended, *about))


class AttemptMetrics:
    def __init__(
        self, engine: Engine, worker: str, environment: Mapping[str, str] = os.environ
    ) -> None:
        self._engine, self._worker, self._environment = engine, worker, environment
        # The loop appends and the store's thread takes, which a deque allows without a lock.
        self._ended: deque[tuple[str, Kind, Outcome, float, float]] = deque()
        self._unsaved = _Totals()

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
        self._unsaved = _Totals()
