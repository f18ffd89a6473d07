"""The events that make up a run's history, and the unions that list them."""

from app.policy.events.adoption import Adopted, ReplyReread
from app.policy.events.attempts import (
    AbsenceConfirmed,
    AttemptReported,
    AttemptStarted,
    CallbackReceived,
    JobOverran,
    KeyRenewed,
    LeaseExpired,
    MayHaveSent,
    ReceiptDisputed,
    RequestChanged,
    SecretChanged,
    WaitRequested,
)
from app.policy.events.flow import (
    AccessRefused,
    ConditionEvaluated,
    GapAccepted,
    ItemCreated,
    ItemsSummarised,
    ListFixed,
    SignalReceived,
    StoppedOnRejection,
    TurnCame,
    WaitBegan,
    WaitEnded,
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
    ReceiptKind,  # noqa: F401
    RiskAccepted,
    RunInputCorrected,
    UncertaintyAccepted,
    ValueRevealed,
    Waived,
)
from app.policy.events.retraction import ReceiptRetracted, WriteHeld
from app.policy.model.enums import EventRole
from app.policy.model.frozen import frozen

# Add a new event to one of these unions. mypy then names each match that must handle it.
FlowEvent = (
    ConditionEvaluated | ListFixed | ItemsSummarised | WaitBegan | SignalReceived | WaitEnded
    | GapAccepted | AccessRefused | ItemCreated
)  # fmt: skip
RunEvent = (
    RunStarted | RunConfirmed | ProposalExpired | DeadlinePassed | RunClosed | RunReopened
    | RunInputCorrected | RunPurged | ValueRevealed | StoppedOnRejection | TurnCame
)  # fmt: skip
StepEvent = (
    CompensationCreated | InputBuilt | InputFailed | InputRevised | InputCorrected | InputRechecked
    | Adopted | ReplyReread
    | RulesEvaluated | AttemptStarted | AttemptReported | LeaseExpired | JobOverran
    | CallbackReceived | AbsenceConfirmed | ReceiptDisputed | WaitRequested | SecretChanged
    | RequestChanged | MayHaveSent | StateChanged | ActionDropped | Approved | ManualReceipt
    | RiskAccepted | UncertaintyAccepted | Waived | ReceiptRetracted | WriteHeld | KeyRenewed
)  # fmt: skip
_RunOrStepEvent = Stopped | ActionTaken | NoteAdded | RunQuarantined

EventData = RunEvent | StepEvent | FlowEvent | _RunOrStepEvent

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
