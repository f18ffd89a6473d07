"""The families by which dead letters are searched and counted."""

from enum import StrEnum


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
    """The earlier wins a tie for dominance."""

    DEAD_LETTER = "dead-letter"
    MANUAL_RETRY = "manual-retry"
    RETRY = "retry"


class ActorFamily(StrEnum):
    OPERATOR = "operator"
    SYSTEM = "system"
    SERVICE = "service"
    UNKNOWN = "unknown"
