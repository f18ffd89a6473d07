"""One commit of a worker: it records reports, renews leases and claims due steps."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.snapshots import Snapshots
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.worker.budget import SMALL_INPUT, Budget
from app.engine.worker.claim import Claimer
from app.engine.worker.leases import Claim, Lease, Report, WorkerIdentity, record, renew
from app.engine.worker.missing_settings import leaves_to_others
from app.engine.worker.quarantine import isolated
from app.engine.worker.schedule import Busy, due_steps, next_due
from app.policy.events import AttemptReported, AttemptStarted
from app.storage.runtime import queue, runs
from app.storage.runtime.queue import Due
from app.storage.store import LockScope, StoreUnavailable

_INPUTS_AT_ONCE = 64


@dataclass
class WorkerCommit:
    claims: list[Claim] = field(default_factory=list)
    leases: dict[Lease, float] = field(default_factory=dict)
    next_at: float | None = None
    left_a_backlog: bool | None = None  # None if it did not look for steps to claim.
    deferred: Sequence[Report] = ()  # The reports that did not fit.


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
    may_defer: bool = False,
) -> WorkerCommit:
    """Record the reports, renew the leases and claim due steps, in one transaction.

    `busy` counts the worker's used slots by adapter. Without it, nothing is claimed. With
    `may_defer`, the reports that exceed the commit's budget are handed back.
    """
    with _committing(engine) as (uow, commit):
        leases = (*(report.lease for report in reports), *renewing)
        uow.resume({lease.run for lease in leases}, engine.snapshots)
        budget = Budget(worker_identity.lease_seconds)
        for position, report in enumerate(reports):
            if may_defer and budget.is_spent:
                commit.deferred = reports[position:]
                break
            lease, before = report.lease, uow.bytes_parsed
            if lease.attempt.unused_key:
                uow.save()  # Its references are compared with those of the reports before it.
            recording = partial(_record_once, worker_identity, report)
            isolated(uow, lease.run, recording, lease.step, lease.attempt.lease, report)
            budget.spend(uow.bytes_parsed - before)  # The next steps' inputs are built here.
        for lease in renewing:
            renewal = partial(renew, worker_identity=worker_identity, lease=lease)
            if until := isolated(uow, lease.run, renewal, lease.step, lease.attempt.lease):
                commit.leases[lease] = until
        # A deferred report may name a time that the next claim has to respect.
        if busy is not None and not commit.deferred:
            uow.save()  # Save first, so that a step which just became ready is claimed too.
            _claim(uow, worker_identity, busy, commit, engine.snapshots)
    return commit


@contextmanager
def _committing(engine: Engine) -> Iterator[tuple[UnitOfWork, WorkerCommit]]:
    commit = WorkerCommit()
    try:
        with engine.transaction(LockScope.RUN, notify=False) as uow:
            yield uow, commit
    except StoreUnavailable as error:
        engine.snapshots.clear()  # After a failover, other events may have the same ids.
        raise CommitLost(error, commit.claims) from error
    engine.snapshots.keep(uow.snapshots())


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
    uow: UnitOfWork,
    worker_identity: WorkerIdentity,
    busy: Busy,
    commit: WorkerCommit,
    kept: Snapshots,
) -> None:
    due, left = due_steps(uow, busy, partial(leaves_to_others, uow, worker_identity))
    commit.claims += _claim_within_budget(uow, worker_identity, due, kept)
    uow.save()
    taken = Counter(claim.lease.slot for claim in commit.claims)
    heads = queue.heads(uow.conn)
    commit.left_a_backlog = any(at <= uow.now for lanes in heads.values() for at in lanes.values())
    heads = {adapter: lanes for adapter, lanes in heads.items() if adapter not in left}
    next_at = next_due(uow, taken + Counter(busy), heads)
    commit.next_at = queue.delay_if_locked(next_at, uow.now, not any(due.values()))


def _claim_within_budget(
    uow: UnitOfWork,
    worker_identity: WorkerIdentity,
    due: Mapping[str, Sequence[Due]],
    kept: Snapshots,
) -> Iterator[Claim]:
    """Claim the steps that fit. The others stay due, and their adapters go first the next time."""
    claimer, turns = Claimer(uow, worker_identity), worker_identity.turns
    in_turn = sorted(due, key=lambda adapter: turns.get(adapter, 0))
    waiting = [(adapter, step) for adapter in in_turn for step in due[adapter]]
    budget, served, cut_short = Budget(worker_identity.lease_seconds), set[str](), set[str]()
    while waiting and not budget.is_out_of_time:
        part, rest = waiting[:_INPUTS_AT_ONCE], waiting[_INPUTS_AT_ONCE:]
        uow.resume([number for _, (number, _) in part], kept, are_locked=True)
        sizes = uow.fetch_inputs([step for _, step in part])
        for (adapter, (number, name)), size in zip(part, sizes, strict=True):
            is_large = size > SMALL_INPUT
            if adapter in cut_short or budget.is_out_of_time or (is_large and budget.is_spent):
                cut_short.add(adapter)
                continue
            if claim := isolated(uow, number, partial(claimer.claim, name=name), step=name):
                yield Claim(claim.lease, claim.call.packed()) if is_large else claim
            served.add(adapter)
            budget.spend(size)
        uow.drop_fetched_payloads()
        waiting = [each for each in rest if each[0] not in cut_short]
    if cut_short or waiting:
        turns.update(dict.fromkeys(served, max(turns.values(), default=0) + 1))
