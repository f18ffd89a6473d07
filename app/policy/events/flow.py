"""Events about conditions, lists, waits, signals, turns and stopping on a rejection."""

from typing import ClassVar

from app.policy.events.types import EventType
from app.policy.model.enums import EventRole
from app.policy.model.frozen import frozen
from app.policy.model.step import ItemsSummary
from app.policy.model.stored import Holds, stored


@frozen
class ConditionEvaluated:
    TYPE: ClassVar = EventType("ConditionEvaluated", EventRole.DECISION)
    is_needed: bool = stored("needed")
    unsure_gap: int = stored("unsure_gap", default=0)  # See `Flow`.


@frozen
class ItemCreated:
    """One item of a list was added to the run as a new step."""

    TYPE: ClassVar = EventType("ItemCreated", EventRole.DECISION)

    item: str = stored("item", Holds.DIGEST)


@frozen
class ListFixed:
    TYPE: ClassVar = EventType("ListFixed", EventRole.DECISION)
    count: int = stored("count")
    unsure_gap: int = stored("unsure_gap", default=0)


@frozen
class ItemsSummarised:
    TYPE: ClassVar = EventType("ItemsSummarised", EventRole.DECISION)
    summary: ItemsSummary | None = stored("summary")  # None if an item is open again.


@frozen
class WaitBegan:
    """The step's needs were met, so its delay or its wait for a signal began."""

    TYPE: ClassVar = EventType("WaitBegan", EventRole.DECISION)

    until: float | None = stored("until")


@frozen
class SignalReceived:
    TYPE: ClassVar = EventType("SignalReceived", EventRole.OBSERVATION)
    id: str = stored("id", Holds.REFERENCE)
    data: str = stored("data", Holds.DIGEST)


@frozen
class WaitEnded:
    """The step took its signal as its result, or gave up waiting for it."""

    TYPE: ClassVar = EventType("WaitEnded", EventRole.DECISION)

    timed_out: bool = stored("timed_out")


@frozen
class GapAccepted:
    """An admin let a condition, list or timeout count, whatever a lost interval may have seen."""

    TYPE: ClassVar = EventType("GapAccepted", EventRole.MANUAL)

    gap: int = stored("gap")


@frozen
class AccessRefused:
    """A rejection was about our credentials and not the request, so it does not stop the run."""

    TYPE: ClassVar = EventType("AccessRefused", EventRole.DECISION)

    lease: int = stored("lease")


@frozen
class StoppedOnRejection:
    TYPE: ClassVar = EventType("StoppedOnRejection", EventRole.DECISION)
    step: str = stored("step", Holds.OURS)
    rolls_back: bool = stored("rolls_back")


@frozen
class TurnCame:
    """The earlier runs with the same `one_at_a_time` value have closed."""

    TYPE: ClassVar = EventType("TurnCame", EventRole.DECISION)
