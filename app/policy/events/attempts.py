"""Events about attempts: what was sent, and what was learned about its result."""

from typing import ClassVar

from app.policy.events.types import EventType
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import EventRole
from app.policy.model.frozen import frozen
from app.policy.model.step import PossiblySent
from app.policy.model.stored import Holds, stored


@frozen
class AttemptStarted:
    TYPE: ClassVar = EventType("Began", EventRole.ATTEMPT)
    attempt: Attempt = stored("attempt")
    lease_until: float = stored("lease_until")


@frozen
class AttemptReported:
    TYPE: ClassVar = EventType("Observed", EventRole.OBSERVATION)
    attempt: Attempt = stored("attempt")
    observation: Observation = stored("seen")
    late: bool = stored("late", default=False)
    queues: bool = stored("queues", default=False)


@frozen
class LeaseExpired:
    TYPE: ClassVar = EventType("LeaseExpired", EventRole.OBSERVATION)
    attempt: Attempt = stored("attempt")
    lease_until: float = stored("lease_until")


@frozen
class JobOverran:
    """An external job's call has exceeded its timeout, and counts as sending until `until`."""

    TYPE: ClassVar = EventType("Overran", EventRole.OBSERVATION)

    attempt: Attempt = stored("attempt")
    until: float = stored("until")


@frozen
class CallbackReceived:
    """The destination reported the result for a key in a callback."""

    TYPE: ClassVar = EventType("CalledBack", EventRole.OBSERVATION)

    message: str = stored("message", Holds.OURS)  # The destination's id for the callback.
    key: str = stored("key", Holds.OURS)
    reference: str | None = stored("reference", Holds.REFERENCE)
    rejected: bool = stored("rejected", default=False)
    result: str | None = stored("result", Holds.DIGEST, default=None)
    detail: str | None = stored("detail", Holds.REPLY, default=None)
    queues: bool = stored("queues", default=False)
    # Whether a rejection is known to apply to the step's current write, or a reversal leaves the
    # step with no effect.
    binds: bool = stored("binds", default=False)
    reversed: bool = stored("reversed", default=False)
    # Whether a reversed effect may count as the result of a write in doubt or in flight.
    explains: bool = stored("explains", default=False)
    # It is about an effect that was already reported as reversed.
    outdated: bool = stored("outdated", default=False)
    # For a rejection, the adapter version whose test called it one.
    read_by: str | None = stored("read_by", Holds.OURS, default=None)
    # It had no key, so its step was found by its reference.
    by_reference: bool = stored("by_reference", default=False)


@frozen
class KeyRenewed:
    """The step got a new key for a retry, because the old one names a reversed effect."""

    TYPE: ClassVar = EventType("KeyRenewed", EventRole.DECISION)


@frozen
class AbsenceConfirmed:
    """The destination showed that there is no further effect of anything sent until `through`."""

    TYPE: ClassVar = EventType("Cleared", EventRole.RECEIPT)

    through: float = stored("through")
    by_replay: bool = stored("by_replay", default=False)


@frozen
class ReceiptDisputed:
    """A lookup that can prove absence did not list the references from a manual receipt."""

    TYPE: ClassVar = EventType("Disputed", EventRole.DECISION)

    references: tuple[str, ...] = stored("references", Holds.REFERENCE)


@frozen
class WaitRequested:
    TYPE: ClassVar = EventType("Deferred", EventRole.DECISION)
    until: float = stored("until")
    holds_adapter: bool = stored("holds_adapter")


@frozen
class SecretChanged:
    TYPE: ClassVar = EventType("SecretChanged", EventRole.OBSERVATION)
    # The new secret's fingerprint, or None once the secret is again one that the step has used.
    account: str | None = stored("account", Holds.OURS)


@frozen
class RequestChanged:
    """The write in doubt no longer renders as it was sent, as can happen after an upgrade."""

    TYPE: ClassVar = EventType("RequestChanged", EventRole.DECISION)


@frozen
class MayHaveSent:
    """The store was restored, and the step could have been sent in the interval that was lost."""

    TYPE: ClassVar = EventType("MayHaveSent", EventRole.OBSERVATION)

    possibly_sent: PossiblySent = stored("lost")
    key: str = stored("key", Holds.OURS)
    may_send_until: float = stored("quiet_at")
