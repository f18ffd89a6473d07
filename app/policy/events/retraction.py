"""Events that record the retraction of a manual receipt, and the writes that it holds back."""

from typing import ClassVar

from app.policy.events.types import EventType
from app.policy.model.enums import EventRole
from app.policy.model.frozen import frozen
from app.policy.model.step import Evidence
from app.policy.model.stored import Holds, stored


@frozen
class ReceiptRetracted:
    """An admin took back a manual receipt."""

    TYPE: ClassVar = EventType("Retracted", EventRole.RECEIPT)

    receipt: int = stored("receipt")  # The id of the receipt's event.
    reason: str = stored("reason", Holds.REASON)
    evidence: Evidence = stored("evidence")  # What the step's other events support.
    # A doubt that returns is about a request that has since been sent in another form.
    changed: bool = stored("changed", default=False)


@frozen
class WriteHeld:
    """After a retraction on another step, this one is sent only if a person asks."""

    TYPE: ClassVar = EventType("Held", EventRole.DECISION)

    # Its input was built from a reference or a result that the receipt gave.
    stale_input: bool = stored("stale_input", default=False)
