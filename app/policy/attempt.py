"""One call by one worker, and what it saw."""

from app.policy.frozen import frozen
from app.policy.vocabulary import ErrorCode, Kind, Outcome


@frozen
class Attempt:
    lease: int
    kind: Kind
    key: str
    began_at: float
    timeout: float
    binding: str  # The adapter version together with the env() values that it was rendered under.
    account: str = ""  # A slow, salted fingerprint of the adapter's secrets.
    request: str | None = None  # The digest of the rendered request, less its secrets.
    repeats: int | None = None  # Under a live key: the lease of the write that it repeats.
    harmless: bool = False  # A read or a computation leaves nothing behind.
    send_by: float | None = None
    reference: str | None = None  # What a poll asks about.
    operation: str | None = None
    guard: str | None = None  # The id of the guard, if the user's own job makes the call.
    old_key: str | None = None  # A second key that a lookup asks about.

    @property
    def chain(self) -> int:
        """Writes that share a chain make one effect between them, at most."""
        return self.repeats or self.lease


@frozen
class Observation:
    outcome: Outcome
    ended_at: float
    code: ErrorCode | None = None
    status: int | None = None
    references: tuple[str, ...] = ()
    result: str | None = None  # The digest of the mapped result.
    complete: bool = False
    replayed: bool = False
    retry_at: float | None = None
    detail: str | None = None  # The destination's reason, or what went wrong.
    excerpt: str | None = None
    trace: str | None = None
    artifact: str | None = None  # The digest under which the output of a computation is kept.
    artifact_bytes: int | None = None
    partial: bool = False  # A mail in doubt, which some recipients did not get in any case.
    age: float = 0.0  # How many seconds old a lookup's answer could be, if a cache gave it.


def may_send(attempt: Attempt, lease_until: float, now: float) -> bool:
    """Rules 4, 6 and 9, asked once the connection is open and before the first byte leaves."""
    return now < lease_until and (attempt.send_by is None or now < attempt.send_by)
