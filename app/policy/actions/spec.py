"""`ActionSpec`, which describes one action completely, and the parts that specs share.

The API's request schemas, the CLI's flags and the console's forms are built from the specs. No
attribute of a spec has a default, so the author of a new action has to decide each of them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

from app.policy.events import Entry
from app.policy.model.context import GlobalState, StepContext
from app.policy.model.enums import ActionName, Friction, Role, State
from app.policy.model.reasons import Reason
from app.policy.model.run import Run

# Whether an action is available, and why or why not.
Availability = tuple[bool, Reason]
# The submitted values, by field name.
Values = Mapping[str, Any]


class FieldKind(StrEnum):
    """How a field is entered and validated, and how the engine prepares its value."""

    LINE = auto()
    PARAGRAPH = auto()
    CHOICE = auto()
    FLAG = auto()
    TIME = auto()
    DIGEST = auto()
    # On a run with sensitive values, the engine unmasks these three.
    INPUT_DIGEST = auto()
    KNOWN_REFERENCE = auto()
    NEW_REFERENCE = auto()  # The engine also checks whether another step has this reference.
    EVENT = auto()  # An event's id. `events` also gets all the run's events, as `history`.
    JSON = auto()  # The engine stores the value, and `events` gets its digest.
    INPUT_CHANGES = auto()  # The engine stores the new input, and `events` gets a `RevisedInput`.


# The engine can prepare the other kinds only for an action on a step.
_RUN_KINDS = (FieldKind.LINE, FieldKind.PARAGRAPH, FieldKind.CHOICE, FieldKind.FLAG, FieldKind.TIME)
MAX_TEXT, MAX_DIGEST = 2000, 100


@dataclass(frozen=True)
class Field:
    name: str
    kind: FieldKind
    required: bool
    # The maximum length of a text or digest, or the values of a choice. The limits of the other
    # kinds are fixed, so they have None.
    limit: int | tuple[str, ...] | None


@dataclass(frozen=True)
class Body:
    """The fields of a command, in the order in which a form shows them."""

    name: str  # The name of its schema in the OpenAPI description.
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Prompt:
    """How the form for one particular step asks for a field."""

    shown: bool = True
    required: bool = False  # The step needs a field that is otherwise optional.
    initial: str = ""
    # The values to choose from, each with the key of its label in the action's wording.
    options: Mapping[str, str] = field(default_factory=dict)
    finding: str | None = None  # The field is shown only while this finding is selected.


@dataclass(frozen=True)
class Form:
    """The parts of an action's form that depend on the step."""

    data: Mapping[str, Any]  # The API shows this as the action's `form`.
    prompts: Mapping[str, Prompt]


class Flaw(StrEnum):
    """What is wrong with one field of a command."""

    REQUIRED = auto()
    NOT_IN_DOUBT = auto()
    OTHER_INPUT = auto()
    IN_FUTURE = auto()
    TOO_EARLY = auto()
    BEFORE_THE_WRITE = auto()
    WHICH_RECEIPT = auto()
    STILL_SENDING = auto()
    ABSENT_WITH_REFERENCE = auto()
    NOT_A_DIGEST = auto()
    OTHER_TARGET = auto()
    ALREADY_KNOWN = auto()
    NOT_QUEUED = auto()
    HELD_ELSEWHERE = auto()
    NOT_WITHDRAWABLE = auto()
    NOT_REVISABLE = auto()
    UNCHANGED = auto()


class BulkScope(Enum):
    NOT_ALLOWED = auto()
    EACH_STEP = auto()
    EACH_RUN = auto()  # The action affects the whole run, so one step of each run is included.


@dataclass(frozen=True, kw_only=True)
class OnStep:
    """How an action applies to a step."""

    availability: Callable[[StepContext], Availability]
    # The role that this step needs, if that can be higher than the action's own.
    stricter_role: Callable[[StepContext], Role] | None
    # The states in which it is the suggested action, unless an earlier one in the table is.
    primary_in: tuple[State, ...]
    # The states in which people expect it, and so are told why if it is unavailable.
    expected_in: tuple[State, ...]
    # The states in which it can leave the step.
    outcomes: Callable[[StepContext], list[State]]
    # False if it can neither create nor reveal an effect, which might then need a release.
    may_add_effect: bool
    form: Callable[[StepContext], Form] | None
    # What is wrong with the values. The flag says that another step has the new reference.
    flaws: Callable[[StepContext, Values, bool], dict[str, Flaw]] | None
    # The events to record after `ActionTaken`, which every action records.
    events: Callable[[StepContext, Values], list[Entry]]


@dataclass(frozen=True, kw_only=True)
class OnRun:
    """How an action applies to a run."""

    availability: Callable[[Run, GlobalState], Availability]
    primary: bool
    events: Callable[[Run, GlobalState, Values], list[Entry]]


@dataclass(frozen=True, kw_only=True)
class ActionSpec:
    name: ActionName
    role: Role  # The lowest role that may take it.
    initiator_only: bool  # Only the run's initiator may take it, whatever other people's roles.
    friction: Friction
    body: Body | None  # None if it is only advice, and cannot be submitted.
    bulk: BulkScope
    on_step: OnStep | None
    on_run: OnRun | None

    def __post_init__(self) -> None:
        if not (self.on_step or self.on_run):
            raise ValueError(f"Action {self.name} must apply to a step, a run or both.")
        if self.on_run and any(each.kind not in _RUN_KINDS for each in self.fields):
            raise ValueError(f"Action {self.name} has a field that only a step's action can have.")
        # A bulk action is confirmed once, by someone who has not read each step.
        if self.bulk is not BulkScope.NOT_ALLOWED and (
            not self.on_step
            or [each.name for each in self.fields] != [REASON.name]
            or self.friction is Friction.REVIEW
        ):
            raise ValueError(
                f"Bulk action {self.name} must apply to steps, with only a reason and no review."
            )

    @property
    def fields(self) -> tuple[Field, ...]:
        return self.body.fields if self.body else ()


REASON = Field("reason", FieldKind.PARAGRAPH, required=True, limit=MAX_TEXT)
OPTIONAL_REASON = Body(
    "PlainCommand", (Field("reason", FieldKind.PARAGRAPH, required=False, limit=MAX_TEXT),)
)
REQUIRED_REASON = Body("ReasonedCommand", (REASON,))


def available_unless(blocker: Reason | None, reason: Reason) -> Availability:
    return (False, blocker) if blocker else (True, reason)


def no_events(*_: object) -> list[Entry]:
    """Record nothing more, for an action whose `ActionTaken` event is enough."""
    return []
