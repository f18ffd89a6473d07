"""What was sent, and what was seen of it."""

from app.policy.attempt import Attempt, Observation
from app.policy.frozen import frozen
from app.policy.step import Lost


@frozen
class Began:
    attempt: Attempt
    lease_until: float


@frozen
class Observed:
    attempt: Attempt
    seen: Observation
    late: bool = False
    queues: bool = False


@frozen
class LeaseExpired:
    attempt: Attempt
    lease_until: float


@frozen
class Overran:
    """A guarded call has outlasted its timeout, and counts as sending until `until`."""

    attempt: Attempt
    until: float


@frozen
class CalledBack:
    """The destination reported a key's result unasked."""

    message: str  # Its own id for the callback.
    key: str
    reference: str | None
    rejected: bool = False
    result: str | None = None
    detail: str | None = None
    queues: bool = False
    binds: bool = False  # Whether a rejection is known to speak for the step as it stands.


@frozen
class Cleared:
    """The destination showed that there is no further effect of anything sent until `through`."""

    through: float
    by_replay: bool = False


@frozen
class Disputed:
    """A lookup that can show absence did not list what a person had vouched for."""

    references: tuple[str, ...]


@frozen
class Deferred:
    until: float
    holds_adapter: bool


@frozen
class SecretChanged:
    account: str | None  # None once the secret is one of those that the step knows again.


@frozen
class RequestChanged:
    """The write in doubt no longer renders as it was sent, as can happen after an upgrade."""


@frozen
class MayHaveSent:
    """The store was restored, and the step could have been sent in the interval that was lost."""

    lost: Lost
    key: str
    quiet_at: float
