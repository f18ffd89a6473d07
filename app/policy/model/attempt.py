"""One call by one worker, and what it saw."""

from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.policy.model.frozen import frozen
from app.policy.model.stored import Holds, stored


@frozen
class Attempt:
    lease: int = stored("lease")
    kind: Kind = stored("kind")
    key: str = stored("key", Holds.OURS)
    began_at: float = stored("began_at")
    timeout: float = stored("timeout")
    # The adapter version together with the env() values that it was rendered under.
    binding: str = stored("binding", Holds.OURS)
    # A slow, salted fingerprint of the adapter's secrets.
    account: str = stored("account", Holds.OURS, default="")
    # The digest of the rendered request, less its secrets.
    request: str | None = stored("request", Holds.DIGEST, default=None)
    # Under a live key: the lease of the write that it repeats.
    repeats: int | None = stored("repeats", default=None)
    # A read or a computation leaves nothing behind.
    harmless: bool = stored("harmless", default=False)
    send_by: float | None = stored("send_by", default=None)
    # What a poll asks about.
    reference: str | None = stored("reference", Holds.REFERENCE, default=None)
    operation: str | None = stored("operation", Holds.OURS, default=None)
    # The id of the guard, if the user's own job makes the call.
    guard: str | None = stored("guard", Holds.OURS, default=None)
    # A second key that a lookup asks about.
    old_key: str | None = stored("old_key", Holds.OURS, default=None)

    @property
    def first_lease(self) -> int:
        """Writes that share a chain make one effect between them, at most."""
        return self.repeats or self.lease


@frozen
class Observation:
    outcome: Outcome = stored("outcome")
    ended_at: float = stored("ended_at")
    code: ErrorCode | None = stored("code", default=None)
    status: int | None = stored("status", default=None)
    references: tuple[str, ...] = stored("references", Holds.REFERENCE, default=())
    # The digest of the mapped result.
    result: str | None = stored("result", Holds.DIGEST, default=None)
    complete: bool = stored("complete", default=False)
    replayed: bool = stored("replayed", default=False)
    retry_at: float | None = stored("retry_at", default=None)
    # The destination's reason, or what went wrong.
    detail: str | None = stored("detail", Holds.REPLY, default=None)
    excerpt: str | None = stored("excerpt", Holds.REPLY, default=None)
    trace: str | None = stored("trace", Holds.FREE_TEXT, default=None)
    # The digest under which the output of a computation is kept.
    artifact: str | None = stored("artifact", Holds.DIGEST, default=None)
    artifact_bytes: int | None = stored("artifact_bytes", default=None)
    # A mail in doubt, which some recipients did not get in any case.
    partial: bool = stored("partial", default=False)
    # How many seconds old a lookup's answer could be, if a cache gave it.
    age: float = stored("age", default=0.0)


def may_send(attempt: Attempt, lease_until: float, now: float) -> bool:
    """Rules 4, 6 and 9, asked once the connection is open and before the first byte leaves."""
    return now < lease_until and (attempt.send_by is None or now < attempt.send_by)
