"""Events about the lifecycle of a run, and about its steps' inputs and states."""

from typing import ClassVar

from app.policy.events.types import EventType
from app.policy.model.attempt import Observation
from app.policy.model.enums import Direction, Ending, ErrorCode, EventRole, State
from app.policy.model.frozen import frozen
from app.policy.model.step import RuleMatch
from app.policy.model.stored import Holds, stored


@frozen
class RunStarted:
    TYPE: ClassVar = EventType("Started", EventRole.MANUAL)
    workflow: str = stored("workflow", Holds.OURS)
    version: str = stored("version", Holds.OURS)
    input: str = stored("input", Holds.DIGEST)
    test: bool = stored("test", default=False)
    confirm_by: float | None = stored("confirm_by", default=None)
    deadline: float | None = stored("deadline", default=None)
    key_seed: str | None = stored("key_seed", Holds.OURS, default=None)
    takes_turns: bool = stored("takes_turns", default=False)
    batch: str | None = stored("batch", Holds.OURS, default=None)
    traceparent: str | None = stored("traceparent", Holds.OURS, default=None)


@frozen
class RunConfirmed:
    TYPE: ClassVar = EventType("Confirmed", EventRole.DECISION)
    deadline: float | None = stored("deadline")


@frozen
class ProposalExpired:
    """Nobody confirmed the proposal in time."""

    TYPE: ClassVar = EventType("Expired", EventRole.DECISION)


@frozen
class DeadlinePassed:
    """The run's deadline passed."""

    TYPE: ClassVar = EventType("Overdue", EventRole.DECISION)


@frozen
class Stopped:
    """No further write begins for the step. On a run, this applies to every forward step."""

    TYPE: ClassVar = EventType("Stopped", EventRole.DECISION)


@frozen
class RunClosed:
    """Every step has a receipt or a waiver, and no decision is outstanding."""

    TYPE: ClassVar = EventType("Closed", EventRole.DECISION)


@frozen
class RunReopened:
    """Something changed after the run had closed."""

    TYPE: ClassVar = EventType("Reopened", EventRole.DECISION)


@frozen
class CompensationCreated:
    """A withdrawal or a release was added to the run as a new step."""

    TYPE: ClassVar = EventType("Linked", EventRole.DECISION)

    direction: Direction = stored("direction")
    adapter: str = stored("adapter", Holds.OURS)
    parent: str = stored("parent", Holds.OURS)
    target: str = stored("target", Holds.REFERENCE)


@frozen
class InputBuilt:
    TYPE: ClassVar = EventType("InputBuilt", EventRole.DECISION)
    input: str = stored("input", Holds.DIGEST)


@frozen
class InputCorrected:
    """The step's input was built again after a correction of the run's input."""

    TYPE: ClassVar = EventType("InputCorrected", EventRole.DECISION)

    # None if it cannot be built from the corrected one.
    input: str | None = stored("input", Holds.DIGEST)
    new_key: bool = stored("new_key", default=False)
    adopted: bool = stored("adopted", default=False)  # It was the workflow that was corrected.


@frozen
class InputRechecked:
    """An input that release 0.3.0 prepared was built again, and the rules must check it again."""

    TYPE: ClassVar = EventType("Rechecked", EventRole.DECISION)
    input: str | None = stored("input", Holds.DIGEST)
    new_key: bool = stored("new_key", default=False)


@frozen
class InputFailed:
    TYPE: ClassVar = EventType("InputFailed", EventRole.DECISION)
    code: ErrorCode = stored("code")
    detail: str = stored("detail", Holds.REPLY)
    known: int = stored("known")


@frozen
class RulesEvaluated:
    TYPE: ClassVar = EventType("Screened", EventRole.DECISION)
    rules: str = stored("rules", Holds.OURS)
    matches: tuple[RuleMatch, ...] = stored("demands")


@frozen
class StateChanged:
    TYPE: ClassVar = EventType("Concluded", EventRole.DECISION)
    state: State = stored("state")
    ending: Ending | None = stored("ending", default=None)


@frozen
class RunQuarantined:
    """Counterfoil's own code raised an exception while it worked on the run."""

    TYPE: ClassVar = EventType("Crashed", EventRole.OBSERVATION)

    trace: str = stored("trace", Holds.FREE_TEXT)
    # The report that was being recorded, if any. The event's cause is the start of its attempt.
    observation: Observation | None = stored("seen", default=None)


@frozen
class RunPurged:
    """The run's payloads were removed, with the free text of the events before this one."""

    TYPE: ClassVar = EventType("Purged", EventRole.DECISION)

    # An admin asked for it, and people's reasons were removed too. Otherwise retention did it.
    is_erasure: bool = stored("erasure", default=False)
