"""Events that record people's actions, receipts and notes."""

from enum import StrEnum, auto
from typing import ClassVar

from app.policy.events.types import EventType
from app.policy.model.enums import ActionName, EventRole
from app.policy.model.frozen import frozen
from app.policy.model.plan import FieldPath
from app.policy.model.reasons import Reason
from app.policy.model.step import RuleMatch
from app.policy.model.stored import Holds, stored


@frozen
class ActionTaken:
    TYPE: ClassVar = EventType("Commanded", EventRole.MANUAL)
    action: ActionName = stored("action")
    operation: str = stored("operation", Holds.OURS)
    reason: str | None = stored("reason", Holds.REASON, default=None)


@frozen
class ActionDropped:
    TYPE: ClassVar = EventType("ErrandDropped", EventRole.DECISION)
    operation: str = stored("operation", Holds.OURS)
    why: Reason = stored("why")


@frozen
class InputRevised:
    TYPE: ClassVar = EventType("Revised", EventRole.MANUAL)
    input: str = stored("input", Holds.DIGEST)
    fields: tuple[str, ...] = stored("fields", Holds.OURS)


@frozen
class RunInputCorrected:
    """A person corrected fields of the run's input."""

    TYPE: ClassVar = EventType("Corrected", EventRole.MANUAL)

    input: str = stored("input", Holds.DIGEST)
    paths: tuple[FieldPath, ...] = stored("paths", Holds.OURS)


@frozen
class Approved:
    TYPE: ClassVar = EventType("Approved", EventRole.MANUAL)
    rules: tuple[RuleMatch, ...] = stored("rules")
    account: str | None = stored("account", Holds.OURS)
    lifts_wait: bool = stored("lifts_wait")


class ReceiptKind(StrEnum):
    EFFECT = auto()
    ABSENCE = auto()
    ARTIFACT = auto()
    WITHDRAWAL = auto()
    BUSINESS_RESULT = auto()


@frozen
class ManualReceipt:
    """A person supplied evidence of what happened at the destination."""

    TYPE: ClassVar = EventType("Vouched", EventRole.RECEIPT)

    kind: ReceiptKind = stored("kind")
    reference: str | None = stored("reference", Holds.REFERENCE)
    input: str = stored("input", Holds.DIGEST)
    source: str = stored("source", Holds.REASON)
    observed_at: float = stored("observed_at")
    reason: str = stored("reason", Holds.REASON)
    limitation: str | None = stored("limitation", Holds.REASON)
    adapter: str = stored("adapter", Holds.OURS)
    contract: str = stored("contract", Holds.OURS)
    queued: bool = stored("queued", default=False)
    refused: bool = stored("refused", default=False)
    resulting_state: str | None = stored("resulting_state", Holds.REASON, default=None)
    result: str | None = stored("result", Holds.DIGEST, default=None)


@frozen
class RiskAccepted:
    TYPE: ClassVar = EventType("RiskAccepted", EventRole.RECEIPT)
    reason: str = stored("reason", Holds.REASON)


@frozen
class UncertaintyAccepted:
    TYPE: ClassVar = EventType("UncertaintyAccepted", EventRole.RECEIPT)
    reason: str = stored("reason", Holds.REASON)
    proceed: bool = stored("proceed")


@frozen
class Waived:
    TYPE: ClassVar = EventType("Waived", EventRole.RECEIPT)
    reason: str = stored("reason", Holds.REASON)
    proceed: bool = stored("proceed")
    # The effects that may stay. If this is empty, the step itself is waived.
    references: tuple[str, ...] = stored("references", Holds.REFERENCE)


@frozen
class NoteAdded:
    TYPE: ClassVar = EventType("Noted", EventRole.MANUAL)
    text: str = stored("text", Holds.FREE_TEXT)
    operation: str | None = stored("operation", Holds.OURS, default=None)


@frozen
class ValueRevealed:
    """An admin was shown a sensitive value, of the run's input or of one step."""

    TYPE: ClassVar = EventType("Revealed", EventRole.MANUAL)

    field: str = stored("field", Holds.OURS)
    of_step: str | None = stored("of_step", Holds.OURS, default=None)
