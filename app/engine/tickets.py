"""What passes between a worker and the store."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from app.adapters.call import Call, Finding
from app.adapters.replaced import Replaced
from app.engine.journal import Snapshot
from app.policy.attempt import Attempt
from app.policy.frozen import frozen


@dataclass(frozen=True)
class Hand:
    """A worker, as the engine knows it."""

    name: str
    lease: float
    environment: Mapping[str, str]
    replaced: Replaced = field(default_factory=Replaced, compare=False)


@dataclass(eq=False)
class Ticket:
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
    ticket: Ticket
    call: Call


@frozen
class Report:
    ticket: Ticket
    finding: Finding
    is_unsure: bool = False  # A commit that held it, or its claim, went unanswered.

    @property
    def payloads(self) -> dict[str, Any]:
        """The result and the output that the observation names, by digest."""
        finding, seen = self.finding, self.finding.seen
        named = {seen.result: finding.result, seen.artifact: finding.artifact}
        return {digest: value for digest, value in named.items() if digest is not None}
