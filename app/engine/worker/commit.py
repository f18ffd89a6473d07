"""One commit of a worker: it records reports, renews leases and claims due steps."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.worker.claim import Claimer
from app.engine.worker.leases import Claim, Lease, Report, WorkerIdentity, record, renew
from app.engine.worker.quarantine import isolated
from app.engine.worker.schedule import Busy, due_steps, next_due
from app.policy.events import AttemptReported, AttemptStarted
from app.storage.runtime import queue, runs
from app.storage.store import LockScope, StoreUnavailable


@dataclass
class WorkerCommit:
    claims: list[Claim] = field(default_factory=list)
    leases: dict[Lease, float] = field(default_factory=dict)
    next_at: float | None = None


class CommitLost(StoreUnavailable):
    """The store did not confirm a commit. It may still have gone through, with these claims."""

    def __init__(self, cause: StoreUnavailable, claims: list[Claim]) -> None:
        super().__init__(str(cause))
        self.claims = claims


def commit_batch(
    engine: Engine,
    worker_identity: WorkerIdentity,
    reports: Sequence[Report] = (),
    renewing: Sequence[Lease] = (),
    busy: Busy | None = None,
) -> WorkerCommit:
    """Record the reports, renew the leases and claim due steps, in one transaction.

    `busy` counts the worker's used slots by adapter. Without it, nothing is claimed.
    """
    with _committing(engine) as (uow, commit):
        leases = (*(report.lease for report in reports), *renewing)
        uow.resume({lease.run: lease.snapshot for lease in leases})
        for report in reports:
            lease = report.lease
            recording = partial(_record_once, worker_identity, report)
            isolated(uow, lease.run, recording, lease.step, lease.attempt.lease, report)
        for lease in renewing:
            renewal = partial(renew, worker_identity=worker_identity, lease=lease)
            if until := isolated(uow, lease.run, renewal, lease.step, lease.attempt.lease):
                commit.leases[lease], lease.snapshot = until, None
        if busy is not None:
            uow.save()  # Save first, so that a step which just became ready is claimed too.
            _claim(uow, worker_identity, busy, commit)
    return commit


@contextmanager
def _committing(engine: Engine) -> Iterator[tuple[UnitOfWork, WorkerCommit]]:
    commit = WorkerCommit()
    try:
        with engine.transaction(LockScope.RUN, notify=False) as uow:
            yield uow, commit
    except StoreUnavailable as error:
        for claim in commit.claims:
            claim.lease.snapshot = None  # Another commit may have given its run the same event ids.
        raise CommitLost(error, commit.claims) from error


def _record_once(worker_identity: WorkerIdentity, report: Report, journal: Journal) -> None:
    if not report.is_unsure or _awaits_report(journal, worker_identity, report.lease):
        record(journal, worker_identity, report)


def _awaits_report(journal: Journal, worker_identity: WorkerIdentity, lease: Lease) -> bool:
    """Return whether the store has the attempt's start, and no report of it."""
    found = [
        event.data
        for event in runs.load_events(journal.uow.conn, journal.number)
        if isinstance(event.data, AttemptStarted | AttemptReported)
        and (event.source, event.data.attempt) == (worker_identity.name, lease.attempt)
    ]
    return [type(data) for data in found] == [AttemptStarted]


def _claim(
    uow: UnitOfWork, worker_identity: WorkerIdentity, busy: Busy, commit: WorkerCommit
) -> None:
    due = due_steps(uow, busy)
    uow.fetch([number for number, _ in due], are_locked=True)
    uow.fetch_inputs(due)
    claimer = Claimer(uow, worker_identity)
    for number, name in due:
        if claim := isolated(uow, number, partial(claimer.claim, name=name), step=name):
            commit.claims.append(claim)
    uow.save()
    for claim in commit.claims:
        claim.lease.snapshot = uow.snapshot(claim.lease.run)
    taken = Counter(claim.lease.slot for claim in commit.claims)
    commit.next_at = queue.delay_if_locked(next_due(uow, taken + Counter(busy)), uow.now, not due)
