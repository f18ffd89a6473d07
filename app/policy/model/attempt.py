"""An attempt, which is one call by one worker or external job, and what it observed."""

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
    # If it repeats a write in doubt under the same key: the lease of the first such write.
    repeats: int | None = stored("repeats", default=None)
    # True for a read or a computation, which has no effect at the destination.
    harmless: bool = stored("harmless", default=False)
    send_by: float | None = stored("send_by", default=None)
    # What a poll asks about.
    reference: str | None = stored("reference", Holds.REFERENCE, default=None)
    operation: str | None = stored("operation", Holds.OURS, default=None)
    # The id of the guard, if the user's own job makes the call.
    guard: str | None = stored("guard", Holds.OURS, default=None)
    # A second key that a lookup asks about.
    old_key: str | None = stored("old_key", Holds.OURS, default=None)
    # It began while its adapter's circuit breaker was open. If it is a write, it is a trial.
    in_outage: bool = stored("in_outage", default=False)
    # It is a mail that can reach some of its recipients and miss others.
    divisible: bool = stored("divisible", default=False)
    # The version of its lookup, if that was added or corrected after the write.
    later_lookup: str | None = stored("later_lookup", Holds.OURS, default=None)
    # A key that was never sent. What that lookup finds counts only if it finds nothing for this.
    unused_key: str | None = stored("unused_key", Holds.OURS, default=None)
    # The span of the job that makes the call, if its guard gave one.
    traceparent: str | None = stored("traceparent", Holds.OURS, default=None)

    @property
    def first_lease(self) -> int:
        """The lease shared by a write and its repeats, which have at most one effect together."""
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
    # The mail is in doubt, but some recipients certainly did not get it.
    partial: bool = stored("partial", default=False)
    # How many seconds old a lookup's answer could be, if a cache gave it.
    age: float = stored("age", default=0.0)
    # The digest under which an unclear reply is kept, until its doubt is settled.
    reply: str | None = stored("reply", Holds.DIGEST, default=None)


def may_send(attempt: Attempt, lease_until: float, now: float) -> bool:
    """Decide whether the first byte may be sent. Call it once the connection is open.

    Connecting takes time, in which the lease, the key or the run's deadline may have expired (rules
    4, 6 and 9).
    """
    return now < lease_until and (attempt.send_by is None or now < attempt.send_by)
