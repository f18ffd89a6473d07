"""A worker's leases on attempts: holding one, renewing it and recording its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from app.adapters.call import AttemptResult, Call
from app.adapters.settings import ReplacedSecrets
from app.engine.core.advance import add_report
from app.engine.core.journal import Journal, Snapshot
from app.policy.model.attempt import Attempt
from app.policy.model.frozen import frozen
from app.policy.rules.reports import holds_lease


@dataclass(frozen=True)
class WorkerIdentity:
    """A worker, as the engine knows it."""

    name: str
    lease_seconds: float
    environment: Mapping[str, str]
    replaced: ReplacedSecrets = field(default_factory=ReplacedSecrets, compare=False)


@dataclass(eq=False)
class Lease:
    """An attempt whose identity is committed."""

    run: int
    step: str
    adapter: str
    event: int
    attempt: Attempt
    lease_until: float
    left: Snapshot | None = None  # It spares the report a second reading of the run.


@frozen
class Claim:
    lease: Lease
    call: Call


@frozen
class Report:
    lease: Lease
    attempt_result: AttemptResult
    is_unsure: bool = False  # A commit that held it, or its claim, went unanswered.

    @property
    def payloads(self) -> dict[str, Any]:
        """The result and the output that the observation names, by digest."""
        attempt_result, observation = self.attempt_result, self.attempt_result.observation
        named = {
            observation.result: attempt_result.result,
            observation.artifact: attempt_result.artifact,
        }
        return {digest: value for digest, value in named.items() if digest is not None}


def record(journal: Journal, worker_identity: WorkerIdentity, report: Report) -> None:
    lease = report.lease
    for digest, value in report.payloads.items():
        journal.keep(value, digest)
    add_report(
        journal,
        lease.step,
        lease.attempt,
        report.attempt_result.observation,
        worker_identity.name,
        lease.event,
    )


def renew(journal: Journal, worker_identity: WorkerIdentity, lease: Lease) -> float | None:
    """The lease's new end, or None if it has run out: then it is never given back."""
    if not holds_lease(journal.context(lease.step), lease.attempt):
        return None
    lease_until = journal.uow.now + worker_identity.lease_seconds
    journal.renew(lease.step, lease_until)
    return lease_until
