"""The kinds of event."""

from app.policy.events.attempts import (
    AbsenceConfirmed,
    AttemptReported,
    AttemptStarted,
    CallbackReceived,
    JobOverran,
    LeaseExpired,
    MayHaveSent,
    ReceiptDisputed,
    RequestChanged,
    SecretChanged,
    WaitRequested,
)
from app.policy.events.lifecycle import (
    CompensationCreated,
    DeadlinePassed,
    InputBuilt,
    InputCorrected,
    InputFailed,
    InputRechecked,
    ProposalExpired,
    RulesEvaluated,
    RunClosed,
    RunConfirmed,
    RunPurged,
    RunQuarantined,
    RunReopened,
    RunStarted,
    StateChanged,
    Stopped,
)
from app.policy.events.operator import (
    ActionDropped,
    ActionTaken,
    Approved,
    InputRevised,
    ManualReceipt,
    NoteAdded,
    ReceiptKind,
    RiskAccepted,
    RunInputCorrected,
    UncertaintyAccepted,
    ValueRevealed,
    Waived,
)
from app.policy.model.enums import EventRole
from app.policy.model.frozen import frozen

__all__ = [
    "AbsenceConfirmed", "ActionDropped", "ActionTaken", "Approved", "AttemptReported",
    "AttemptStarted", "CallbackReceived", "CompensationCreated", "DeadlinePassed", "Entry", "Event",
    "Fact", "InputBuilt", "InputCorrected", "InputFailed", "InputRechecked", "InputRevised",
    "JobOverran", "LeaseExpired", "ManualReceipt", "MayHaveSent", "NoteAdded", "ProposalExpired",
    "ReceiptDisputed", "ReceiptKind", "RequestChanged", "RiskAccepted", "RulesEvaluated",
    "RunClosed", "RunConfirmed", "RunInputCorrected", "RunPurged", "RunQuarantined", "RunReopened",
    "RunStarted", "SecretChanged", "StateChanged", "Stopped", "UncertaintyAccepted",
    "ValueRevealed", "WaitRequested", "Waived", "role_of",
]  # fmt: skip

EventData = (
    RunStarted | RunConfirmed | ProposalExpired | DeadlinePassed | Stopped | RunClosed | RunReopened
    | CompensationCreated | InputBuilt | InputFailed | InputRevised | RulesEvaluated
    | AttemptStarted | AttemptReported | LeaseExpired | AbsenceConfirmed | ReceiptDisputed
    | WaitRequested | SecretChanged | StateChanged | ActionTaken | ActionDropped | Approved
    | ManualReceipt | RiskAccepted | UncertaintyAccepted | Waived | NoteAdded | RunQuarantined
    | JobOverran | CallbackReceived | ValueRevealed | MayHaveSent | RunPurged | RequestChanged
    | RunInputCorrected | InputCorrected | InputRechecked
)  # fmt: skip

# A fact, with the step that it is about, or None for the run.
Entry = tuple[str | None, EventData]


@frozen
class Event:
    id: int  # Counts from 1 within its run.
    step: str | None
    data: EventData
    source: str
    caused_by: int | None
    happened_at: float
    learned_at: float


def role_of(data: EventData) -> EventRole:
    return EventRole.RECEIPT if isinstance(data, StateChanged) and data.ending else data.TYPE.role
