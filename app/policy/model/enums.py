"""The enums that the database, the API and the console share."""

from enum import StrEnum, auto


class Mode(StrEnum):
    WRITE = auto()
    READ = auto()
    COMPUTE = auto()


class Consequence(StrEnum):
    HIGH = auto()
    NORMAL = auto()
    LOW = auto()


class Direction(StrEnum):
    FORWARD = auto()
    WITHDRAWAL = auto()
    RELEASE = auto()


class State(StrEnum):
    PENDING = auto()
    READY = auto()
    RUNNING = auto()
    ACCEPTED = auto()
    REJECTED = auto()
    RETRYABLE = auto()
    UNKNOWN = auto()
    RATE_LIMITED = auto()
    POLICY_BLOCKED = auto()
    DUPLICATED = auto()
    COMPENSATION_INCOMPLETE = auto()
    RESOLVED = auto()


class Ending(StrEnum):
    VERIFIED_SUCCESS = auto()
    IDEMPOTENT_RETRY = auto()
    MANUAL_RECEIPT = auto()
    VERIFIED_ABSENCE = auto()
    COUNTERACTED = auto()
    DUPLICATE_REPAIRED = auto()
    ACCEPTED_UNCERTAINTY = auto()
    WAIVED = auto()
    SKIPPED = auto()
    NOT_NEEDED = auto()
    REPEATED = auto()  # A step with `for_each`, whose items have all ended.


SUCCESS_ENDINGS = frozenset(
    {
        Ending.VERIFIED_SUCCESS,
        Ending.IDEMPOTENT_RETRY,
        Ending.MANUAL_RECEIPT,
        Ending.DUPLICATE_REPAIRED,
    }
)


class OnRejected(StrEnum):
    ASK = auto()
    CLOSE = auto()
    WITHDRAW = auto()


class RunState(StrEnum):
    PROPOSED = auto()
    EXPIRED = auto()
    OPEN = auto()
    CLOSED = auto()


class Category(StrEnum):
    """A group in the worklist. The members are in display order."""

    NO_EVIDENCE_PATH = auto()
    COMPENSATION_INCOMPLETE = auto()
    DEADLINE_NEAR = auto()
    REVIEW_REQUIRED = auto()
    QUERY_AVAILABLE = auto()
    RETRY_SCHEDULED = auto()
    ACCEPTED_RISK = auto()


class EventRole(StrEnum):
    ATTEMPT = auto()
    OBSERVATION = auto()
    DECISION = auto()
    RECEIPT = auto()
    MANUAL = auto()


class Kind(StrEnum):
    """What an attempt does. `WRITE` is the adapter's own call, whatever its mode."""

    WRITE = auto()
    LOOKUP = auto()
    POLL = auto()


class Outcome(StrEnum):
    """What one attempt showed about itself."""

    SUCCEEDED = auto()
    REJECTED = auto()
    RATE_LIMITED = auto()
    NOT_SENT = auto()
    UNCLEAR = auto()
    ANSWERED = auto()  # A well-formed list from a lookup, or "still queued" from a poll.


class ErrorCode(StrEnum):
    CONNECTION_FAILED = auto()
    TLS_FAILED = auto()
    TIMED_OUT = auto()
    CONNECTION_LOST = auto()
    REPLY_TOO_LARGE = auto()
    REPLY_UNREADABLE = auto()
    REDIRECTED = auto()
    UNDECLARED_STATUS = auto()
    AMBIGUOUS_REPLY = auto()
    NO_REFERENCE = auto()
    REJECTED = auto()
    REVERSED = auto()  # A callback reported that the effect later failed or was returned.
    RATE_LIMITED = auto()
    REFUSED_FOR_NOW = auto()
    PARTLY_REFUSED = auto()  # Beside a success: some recipients of a mail did not get it.
    PARTLY_UNCONFIRMED = auto()  # Beside a success: some recipients may not have got it.
    SIGN_IN_FAILED = auto()
    TOKEN_EXPIRED = auto()  # The destination refused an access token that it had accepted before.
    UNHEALTHY = auto()  # A trial write was held back, because the health check failed.
    NOT_STARTED = auto()
    KILLED = auto()
    JOB_SENT_NOTHING = auto()
    JOB_UNSURE = auto()
    REQUEST_INVALID = auto()
    SETTING_MISSING = auto()
    SIGNAL_TIMED_OUT = auto()
    LEASE_EXPIRED = auto()
    WITHHELD = auto()
    LOOKUP_DISTRUSTED = auto()  # A lookup that is newer than the write failed one of its tests.
    DEFINITION_REPLACED = auto()  # What showed that a write had no effect has been corrected.
    INTERRUPTED = auto()
    EXECUTION_FAILED = auto()


class ActionName(StrEnum):
    CHECK = auto()
    RETRY = auto()
    WAIT = auto()
    REVISE = auto()
    APPROVE = auto()
    ADOPT = auto()
    ATTACH_RECEIPT = auto()
    RETRACT = auto()
    WITHDRAW = auto()
    RISK_DUPLICATE = auto()
    ACCEPT_UNCERTAINTY = auto()
    WAIVE = auto()
    STOP = auto()
    CONFIRM = auto()
    MARK_HANDLED = auto()


class Friction(StrEnum):
    NONE = auto()
    CONFIRM = auto()
    FORM = auto()
    REVIEW = auto()


class Role(StrEnum):
    """A user's role. The members go from least to most privileged."""

    INITIATOR = auto()
    VIEWER = auto()  # Sees more than an initiator, and changes nothing.
    OPERATOR = auto()
    ADMIN = auto()


class Audited(StrEnum):
    SIGNED_IN = auto()
    SIGN_IN_REFUSED = auto()
    SIGNED_OUT = auto()
    SIGN_IN_LINK_MADE = auto()
    ACCOUNT_CREATED = auto()
    ROLE_CHANGED = auto()
    PASSWORD_SET = auto()
    PASSWORD_CHANGE_REFUSED = auto()
    INVITED = auto()
    INVITATION_CANCELLED = auto()
    ACCOUNT_DISABLED = auto()
    ACCOUNT_ENABLED = auto()
    TOKEN_CREATED = auto()
    TOKEN_REVOKED = auto()
    REVEALED = auto()
    PAUSED = auto()
    RESUMED = auto()
    TRIAL_REQUESTED = auto()
    BULK_CONFIRMED = auto()
    BULK_CANCELLED = auto()
    DEFINITIONS_CHANGED = auto()
    BACKED_UP = auto()
    RESTORED = auto()
    RESTORE_LIFTED = auto()
    STORE_MOVED = auto()
    STORE_SEPARATED = auto()
    PURGED = auto()
    ERASURE_PREVIEWED = auto()
    ERASED = auto()


class ReasonFamily(StrEnum):
    RETRY_EXHAUSTED = "retry-exhausted"
    POLICY_BLOCKED = "policy-blocked"
    RECEIPT_INVALID = "receipt-invalid"
    BACKGROUND_FAILED = "background-failed"
    OUTCOME_UNKNOWN = "outcome-unknown"
    REJECTED = "rejected"
    REQUEST_INVALID = "request-invalid"
    RATE_LIMITED = "rate-limited"
    WAITING = "waiting"
    COMPENSATION_OPEN = "compensation-open"
    ACCEPTED_RISK = "accepted-risk"
    UNKNOWN = "unknown"


class EventFamily(StrEnum):
    """A kind of recovery event. When counts tie, the earlier member is the dominant family."""

    DEAD_LETTER = "dead-letter"
    MANUAL_RETRY = "manual-retry"
    RETRY = "retry"


class ActorFamily(StrEnum):
    OPERATOR = "operator"
    SYSTEM = "system"
    SERVICE = "service"
    UNKNOWN = "unknown"


PARTIAL_DELIVERY = (ErrorCode.PARTLY_REFUSED, ErrorCode.PARTLY_UNCONFIRMED)
