"""The kinds of event. Class and field names are stored, so changing one takes a migration."""

from app.policy.facts.calls import (
    Began,
    CalledBack,
    Cleared,
    Deferred,
    Disputed,
    LeaseExpired,
    MayHaveSent,
    Observed,
    Overran,
    RequestChanged,
    SecretChanged,
)
from app.policy.facts.course import (
    Closed,
    Concluded,
    Confirmed,
    Crashed,
    Expired,
    InputBuilt,
    InputCorrected,
    InputFailed,
    Linked,
    Overdue,
    Purged,
    Reopened,
    Screened,
    Started,
    Stopped,
)
from app.policy.facts.people import (
    Approved,
    Commanded,
    Corrected,
    ErrandDropped,
    Noted,
    ReceiptKind,
    Revealed,
    Revised,
    RiskAccepted,
    UncertaintyAccepted,
    Vouched,
    Waived,
)
from app.policy.frozen import frozen
from app.policy.vocabulary import EventRole

__all__ = [
    "Approved",
    "Began",
    "CalledBack",
    "Cleared",
    "Closed",
    "Commanded",
    "Concluded",
    "Confirmed",
    "Corrected",
    "Crashed",
    "Deferred",
    "Disputed",
    "Entry",
    "ErrandDropped",
    "Event",
    "Expired",
    "Fact",
    "InputBuilt",
    "InputCorrected",
    "InputFailed",
    "LeaseExpired",
    "Linked",
    "MayHaveSent",
    "Noted",
    "Observed",
    "Overdue",
    "Overran",
    "Purged",
    "ReceiptKind",
    "Reopened",
    "RequestChanged",
    "Revealed",
    "Revised",
    "RiskAccepted",
    "Screened",
    "SecretChanged",
    "Started",
    "Stopped",
    "UncertaintyAccepted",
    "Vouched",
    "Waived",
    "role_of",
]  # fmt: skip

Fact = (
    Started | Confirmed | Expired | Overdue | Stopped | Closed | Reopened | Linked
    | InputBuilt | InputFailed | Revised | Screened | Began | Observed | LeaseExpired | Cleared
    | Disputed | Deferred | SecretChanged | Concluded | Commanded | ErrandDropped | Approved
    | Vouched | RiskAccepted | UncertaintyAccepted | Waived | Noted | Crashed | Overran | CalledBack
    | Revealed | MayHaveSent | Purged | RequestChanged | Corrected | InputCorrected
)  # fmt: skip

# A fact, with the step that it is about, or None for the run.
Entry = tuple[str | None, Fact]


@frozen
class Event:
    id: int  # Counts from 1 within its run.
    step: str | None
    fact: Fact
    source: str
    caused_by: int | None
    happened_at: float
    learned_at: float


_ROLES: dict[type, EventRole] = {
    Began: EventRole.ATTEMPT,
    **dict.fromkeys(
        (Observed, LeaseExpired, SecretChanged, Crashed, Overran, CalledBack, MayHaveSent),
        EventRole.OBSERVATION,
    ),
    **dict.fromkeys(
        (Cleared, Vouched, RiskAccepted, UncertaintyAccepted, Waived), EventRole.RECEIPT
    ),
    **dict.fromkeys(
        (Started, Commanded, Revised, Corrected, Approved, Noted, Revealed), EventRole.MANUAL
    ),
}


def role_of(fact: Fact) -> EventRole:
    if isinstance(fact, Concluded) and fact.ending:
        return EventRole.RECEIPT
    return _ROLES.get(type(fact), EventRole.DECISION)
