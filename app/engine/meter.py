"""Counting and logging attempts. A worker's counts wait in memory for its next heartbeat."""

import logging
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from app.policy import keys
from app.policy.attempt import Attempt, Observation
from app.policy.vocabulary import ErrorCode, Outcome
from app.storage import measures, workers
from app.storage.measures import Series, Total
from app.storage.store import Company

if TYPE_CHECKING:
    from app.engine.desk import Desk
    from app.engine.engine import Engine
    from app.engine.tickets import Claim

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


def _seconds(attempt: Attempt, seen: Observation) -> float:
    return max(0.0, seen.ended_at - attempt.began_at)


def _series(adapter: str, kind: str, outcome: str, seconds: float) -> Series:
    return Series(adapter, kind, outcome, BUCKETS[bisect_left(_BOUNDS, seconds)])


def _log_end(by: str, step: str, adapter: str, attempt: Attempt, seen: Observation) -> None:
    about = {
        **_about(step, adapter, attempt),
        "outcome": seen.outcome,
        "code": seen.code,
        "status": seen.status,
        "seconds": round(_seconds(attempt, seen), 4),
        "worker": by,
    }
    said = "%(run)s/%(step)s attempt %(attempt)d (%(kind)s) ended: %(outcome)s"
    log.info(said, about, extra={"about": about})


def job_ended(
    desk: "Desk", by: str, step: str, adapter: str, attempt: Attempt, seen: Observation
) -> None:
    """A server has no heartbeat, so a guarded call is counted in the commit of its report."""
    seconds = _seconds(attempt, seen)
    series = _series(adapter, attempt.kind, seen.outcome, seconds)
    measures.add_attempts(desk.link, {series: Total(1, seconds)})
    desk.once_committed.append(partial(_log_end, by, step, adapter, attempt, seen))


def log_lapse(step: str, adapter: str, attempt: Attempt) -> None:
    about = _about(step, adapter, attempt)
    about |= {"outcome": Outcome.UNCLEAR, "code": ErrorCode.LEASE_EXPIRED}
    said = "%(run)s/%(step)s attempt %(attempt)d (%(kind)s) lost its lease, and has not reported"
    log.warning(said, about, extra={"about": about})


def log_set_aside(run: str, step: str | None, attempt: int | None, trace: str) -> None:
    """Without an attempt if none had begun, and without a step if the whole run was at fault."""
    about = {"run": run, "step": step, "attempt": attempt, "code": ErrorCode.EXECUTION_FAILED}
    where = "/".join(filter(None, (run, step))) + (f" attempt {attempt}" if attempt else "")
    log.error(
        "%s: the run was set aside after this error:\n%s", where, trace, extra={"about": about}
    )


class Meter:
    def __init__(self, engine: "Engine", worker: str) -> None:
        self._engine, self._worker = engine, worker
        # The loop appends and the store's thread takes, which a deque allows without a lock.
        self._ended: deque[tuple[str, str, Outcome, float]] = deque()
        self._unsaved: dict[Series, Total] = {}

    def ended(self, claim: "Claim", seen: Observation) -> None:
        attempt, adapter = claim.ticket.attempt, claim.ticket.adapter
        self._ended.append((adapter, attempt.kind, seen.outcome, _seconds(attempt, seen)))
        if log.isEnabledFor(logging.INFO):
            _log_end(self._worker, claim.ticket.step, adapter, attempt, seen)

    def beat(self, claims: bool) -> None:
        """Stores the counts, and says that this process is alive."""
        with self._saving() as link:
            workers.mark_seen(link, self._worker, self._engine.clock(), claims)

    def leave(self) -> None:
        with self._saving() as link:
            workers.mark_gone(link, self._worker)

    @contextmanager
    def _saving(self) -> Iterator[Connection]:
        """Counts that the store did not take are kept for the next time."""
        for _ in range(len(self._ended)):
            adapter, kind, outcome, seconds = self._ended.popleft()
            series = _series(adapter, kind, outcome, seconds)
            attempts, spent = self._unsaved.get(series, (0, 0.0))
            self._unsaved[series] = Total(attempts + 1, spent + seconds)
        with self._engine.store.write(Company.ANY) as link:
            measures.add_attempts(link, self._unsaved)
            yield link
        self._unsaved = {}
