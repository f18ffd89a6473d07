"""Events that move a step to newer definitions."""

from typing import ClassVar

from app.policy.events.types import EventType
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import EventRole
from app.policy.model.frozen import frozen
from app.policy.model.stored import Holds, stored


@frozen
class Adopted:
    """An admin moved the step to the current definitions."""

    TYPE: ClassVar = EventType("Adopted", EventRole.MANUAL)

    # The adapter's version, if it is newer than the one that the step was sent with.
    adapter: str | None = stored("adapter", Holds.OURS, default=None)
    # The binding that replaces the step's own. None if its request would differ.
    binding: str | None = stored("binding", Holds.OURS, default=None)
    # The workflow version that its input is built by from now on.
    workflow: str | None = stored("workflow", Holds.OURS, default=None)


@frozen
class ReplyReread:
    """The reply to an earlier write has another meaning under the current adapter's tests."""

    TYPE: ClassVar = EventType("Reread", EventRole.OBSERVATION)

    attempt: Attempt = stored("attempt")
    observation: Observation = stored("seen")
    contract: str = stored("contract", Holds.OURS)  # The adapter version whose tests read it.
    queues: bool = stored("queues", default=False)
    # If set, no reply was read: this earlier callback or absence no longer counts for the write.
    overturns: int | None = stored("overturns", default=None)
