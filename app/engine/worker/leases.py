"""A worker's leases on attempts, and the functions that renew one and record its report."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from app.adapters.call import AttemptResult, Call
from app.adapters.settings import ReplacedSecrets
from app.engine.core.advance import add_report
from app.engine.core.journal import Journal
from app.policy.model.attempt import Attempt
from app.policy.model.frozen import frozen
from app.policy.rules.reports import holds_lease


@dataclass(frozen=True)
class WorkerIdentity:
    """The name, lease length and environment under which a worker makes its attempts."""

    name: str
    lease_seconds: float
    environment: Mapping[str, str]
    replaced: ReplacedSecrets = field(default_factory=ReplacedSecrets, compare=False)
    # By adapter: the last warning about its settings, and its place after a commit that was full.
    logged: dict[str, str] = field(default_factory=dict, compare=False)
    turns: dict[str, int] = field(default_factory=dict, compare=False)


@dataclass(eq=False)
class Lease:
    """A worker's hold on an attempt whose key and request are committed."""

    run: int
    step: str
    adapter: str
    event: int
    attempt: Attempt
    lease_until: float
    lane: str = ""  # The lane of the queue that the step was claimed from.

    @property
    def slot(self) -> tuple[str, str]:
        return self.adapter, self.lane


@frozen
class Claim:
    lease: Lease
    call: Call


@frozen
class Report:
    lease: Lease
    attempt_result: AttemptResult
    is_unsure: bool = False  # The store did not confirm a commit of this report or its claim.

    @property
    def payloads(self) -> dict[str, Any]:
        """The result, output and reply that the observation refers to, by digest."""
        reply, observation = self.attempt_result, self.attempt_result.observation
        named = {observation.result: reply.result, observation.artifact: reply.artifact}
        named[observation.reply] = reply.reply
        return {digest: value for digest, value in named.items() if digest is not None}


def record(journal: Journal, worker_identity: WorkerIdentity, report: Report) -> None:
    lease = report.lease
    for digest, value in report.payloads.items():
        journal.keep(value, digest)
    observation = report.attempt_result.observation
    add_report(journal, lease.step, lease.attempt, observation, worker_identity.name, lease.event)


def renew(journal: Journal, worker_identity: WorkerIdentity, lease: Lease) -> float | None:
    """Renew a lease and return its new end. Return None if it has expired, which is final."""
    if not holds_lease(journal.context(lease.step), lease.attempt):
        return None
    lease_until = journal.uow.now + worker_identity.lease_seconds
    journal.renew(lease.step, lease_until)
    return lease_until
