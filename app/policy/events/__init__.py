"""The events that make up a run's history, and the unions that list them."""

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
    "EventData", "InputBuilt", "InputCorrected", "InputFailed", "InputRechecked", "InputRevised",
    "JobOverran", "LeaseExpired", "ManualReceipt", "MayHaveSent", "NoteAdded", "ProposalExpired",
    "ReceiptDisputed", "ReceiptKind", "RequestChanged", "RiskAccepted", "RulesEvaluated",
    "RunClosed", "RunConfirmed", "RunEvent", "RunInputCorrected", "RunPurged", "RunQuarantined",
    "RunReopened", "RunStarted", "SecretChanged", "StateChanged", "StepEvent", "Stopped",
    "UncertaintyAccepted", "ValueRevealed", "WaitRequested", "Waived", "role_of",
]  # fmt: skip

# Add a new event to one of these three unions. mypy then names each match that must handle it.
RunEvent = (
    RunStarted | RunConfirmed | ProposalExpired | DeadlinePassed | RunClosed | RunReopened
    | RunInputCorrected | RunPurged | ValueRevealed
)  # fmt: skip
StepEvent = (
    CompensationCreated | InputBuilt | InputFailed | InputRevised | InputCorrected | InputRechecked
    | RulesEvaluated | AttemptStarted | AttemptReported | LeaseExpired | JobOverran
    | CallbackReceived | AbsenceConfirmed | ReceiptDisputed | WaitRequested | SecretChanged
    | RequestChanged | MayHaveSent | StateChanged | ActionDropped | Approved | ManualReceipt
    | RiskAccepted | UncertaintyAccepted | Waived
)  # fmt: skip
_RunOrStepEvent = Stopped | ActionTaken | NoteAdded | RunQuarantined

EventData = RunEvent | StepEvent | _RunOrStepEvent

# An event that is about to be added, with the name of its step, or None if it is about the run.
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
