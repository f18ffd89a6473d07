"""Counting and logging attempts. A worker's counts wait in memory for its next heartbeat."""

import logging
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from app.policy.model import keys
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import ErrorCode, Outcome
from app.storage.queries import metrics
from app.storage.queries.metrics import Series, Total
from app.storage.runtime import workers
from app.storage.store import LockScope

if TYPE_CHECKING:
    from app.engine.core.engine import Engine
    from app.engine.core.unit_of_work import UnitOfWork
    from app.engine.worker.leases import Claim

_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)
BUCKETS = (*map(str, _BOUNDS), "+Inf")
log = logging.getLogger("counterfoil.attempts")


def _about(step: str, adapter: str, attempt: Attempt) -> dict[str, Any]:
    """Only names and codes: a reference, a reason or a reply may repeat the input."""
    run = next(run for run, name in keys.places_in(attempt.key) if name == step)
    return {
        "run": run,
        "step": step,
        "attempt": attempt.lease,
        "kind": attempt.kind,
        "adapter": adapter,
    }


def _seconds(attempt: Attempt, observation: Observation) -> float:
    return max(0.0, observation.ended_at - attempt.began_at)


def _series(adapter: str, kind: str, outcome: str, seconds: float) -> Series:
    return Series(adapter, kind, outcome, BUCKETS[bisect_left(_BOUNDS, seconds)])


def _log_end(by: str, step: str, adapter: str, attempt: Attempt, observation: Observation) -> None:
    about = {
        **_about(step, adapter, attempt),
        "outcome": observation.outcome,
        "code": observation.code,
        "status": observation.status,
        "seconds": round(_seconds(attempt, observation), 4),
        "worker": by,
    }
    said = "%(run)s/%(step)s attempt %(attempt)d (%(kind)s) ended: %(outcome)s"
    log.info(said, about, extra={"about": about})


def job_ended(
    uow: "UnitOfWork", by: str, step: str, adapter: str, attempt: Attempt, observation: Observation
) -> None:
    """A server has no heartbeat, so a guarded call is counted in the commit of its report."""
    seconds = _seconds(attempt, observation)
    series = _series(adapter, attempt.kind, observation.outcome, seconds)
    metrics.add_attempts(uow.conn, {series: Total(1, seconds)})
    uow.once_committed.append(partial(_log_end, by, step, adapter, attempt, observation))


def log_lapse(step: str, adapter: str, attempt: Attempt) -> None:
    about = _about(step, adapter, attempt)
    about |= {"outcome": Outcome.UNCLEAR, "code": ErrorCode.LEASE_EXPIRED}
    said = "%(run)s/%(step)s attempt %(attempt)d (%(kind)s) lost its lease, and has not reported"
    log.warning(said, about, extra={"about": about})


def log_quarantine(run: str, step: str | None, attempt: int | None, trace: str) -> None:
    """Without an attempt if none had begun, and without a step if the whole run was at fault."""
    about = {"run": run, "step": step, "attempt": attempt, "code": ErrorCode.EXECUTION_FAILED}
    where = "/".join(filter(None, (run, step))) + (f" attempt {attempt}" if attempt else "")
    log.error(
        "%s: the run was set aside after this error:\n%s", where, trace, extra={"about": about}
    )


class AttemptMetrics:
    def __init__(self, engine: "Engine", worker: str) -> None:
        self._engine, self._worker = engine, worker
        # The loop appends and the store's thread takes, which a deque allows without a lock.
        self._ended: deque[tuple[str, str, Outcome, float]] = deque()
        self._unsaved: dict[Series, Total] = {}

    def ended(self, claim: "Claim", observation: Observation) -> None:
        attempt, adapter = claim.lease.attempt, claim.lease.adapter
        self._ended.append(
            (adapter, attempt.kind, observation.outcome, _seconds(attempt, observation))
        )
        if log.isEnabledFor(logging.INFO):
            _log_end(self._worker, claim.lease.step, adapter, attempt, observation)

    def beat(self, claims: bool) -> None:
        """Stores the counts, and says that this process is alive."""
        with self._saving() as conn:
            workers.mark_seen(conn, self._worker, self._engine.clock(), claims)

    def leave(self) -> None:
        with self._saving() as conn:
            workers.mark_gone(conn, self._worker)

    @contextmanager
    def _saving(self) -> Iterator[Connection]:
        """Counts that the store did not take are kept for the next time."""
        for _ in range(len(self._ended)):
            adapter, kind, outcome, seconds = self._ended.popleft()
            series = _series(adapter, kind, outcome, seconds)
            attempts, spent = self._unsaved.get(series, (0, 0.0))
            self._unsaved[series] = Total(attempts + 1, spent + seconds)
        with self._engine.store.write(LockScope.RUN) as conn:
            metrics.add_attempts(conn, self._unsaved)
            yield conn
        self._unsaved = {}
