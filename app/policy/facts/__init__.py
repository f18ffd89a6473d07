"""The kinds of event."""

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
    Rechecked,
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
    "Rechecked",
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
    | Revealed | MayHaveSent | Purged | RequestChanged | Corrected | InputCorrected | Rechecked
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


def role_of(fact: Fact) -> EventRole:
    return EventRole.RECEIPT if isinstance(fact, Concluded) and fact.ending else fact.TYPE.role
