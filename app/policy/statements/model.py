"""The values that go into a comparison with a statement, and those that come out of it."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from app.policy.model.frozen import frozen
from app.policy.model.stored import Holds, stored

MAX_BYTES = 64 * 1024 * 1024  # Of a statement's file.


@frozen
class Layout:
    """How to read a destination's statements. An adapter's `statement` may give only some of it."""

    key: str | None = stored("key", Holds.OURS, default=None)
    # Pairs of a step's field, such as `input.amount`, and the column that holds it.
    match: tuple[tuple[str, ...], ...] = stored("match", Holds.OURS, default=())
    reference: str | None = stored("reference", Holds.OURS, default=None)
    # Pairs of a column and a value. An effect's row has one of the values in each of the columns.
    only: tuple[tuple[str, ...], ...] = stored("only", Holds.REASON, default=())
    every_row: bool = stored("every_row", default=False)
    settles_within: float | None = stored("settles_within", default=None)

    @property
    def pairing_columns(self) -> list[str]:
        return [self.key] if self.key else [column for _, column in self.match]

    @property
    def columns(self) -> list[str]:
        named = [*self.pairing_columns, self.reference, *(column for column, _ in self.only)]
        return [*dict.fromkeys(filter(None, named))]

    def over(self, defaults: "Layout") -> "Layout":
        """Take from `defaults` each choice that this layout does not make."""
        pairing = self if self.key or self.match else defaults
        effects = self if self.only or self.every_row else defaults
        return Layout(
            pairing.key,
            pairing.match,
            self.reference or defaults.reference,
            effects.only,
            effects.every_row,
            defaults.settles_within if self.settles_within is None else self.settles_within,
        )


@frozen
class Interval:
    """The time that a statement is said to cover completely."""

    start: float = stored("start")
    end: float = stored("end")
    # How long after a write has ended its row can still appear.
    settles_within: float = stored("settles_within")
    # That time is the adapter's `absent_after`, so a step's own contract may demand a longer one.
    is_absent_after: bool = stored("is_absent_after", default=False)


class Shape(Enum):
    """What the file's reader noticed about a row."""

    WHOLE = auto()
    GARBLED = auto()  # It has more cells than headings, or its reference is an error or rounded.
    UNENDED = auto()  # The file ends with it, and without a line break.
    SHORT = auto()  # The same, and it lacks cells.


@dataclass(slots=True, eq=False)
class Row:
    number: int
    cells: tuple[str, ...]  # Those of the layout's pairing columns.
    reference: str
    is_effect: bool
    text: str  # All of its cells, with tabs between them.
    shape: Shape = Shape.WHOLE


class Group(StrEnum):
    """The members are in the order in which they are reported."""

    MISSING = auto()
    DUPLICATED = auto()
    FOUND = auto()
    ABSENT = auto()
    UNDECIDED = auto()  # A step in doubt that the statement does not settle.
    AMBIGUOUS = auto()
    FOREIGN = auto()
    CONFIRMED = auto()


class Why(StrEnum):
    """Why an entry is in its group, where the group alone does not say."""

    # A row is ambiguous.
    SEVERAL_STEPS = auto()
    SEVERAL_ROWS = auto()
    OTHER_REFERENCE = auto()
    NO_REFERENCE = auto()
    DAMAGED_REFERENCE = auto()
    SHARED_REFERENCE = auto()
    REFUSED_REFERENCE = auto()
    REFERENCES_DISAGREE = auto()
    OUTSIDE_INTERVAL = auto()
    # A step is not absent. The first two can also explain a missing step or an ambiguous row.
    ROW_LEFT_OUT = auto()
    IN_FLIGHT = auto()
    ROW_AMBIGUOUS = auto()
    ROW_SIMILAR = auto()
    HAS_EFFECT = auto()
    UNTRACEABLE = auto()
    NO_VALUES = auto()
    NO_INTERVAL = auto()
    NEEDS_ADMIN = auto()
    SENT_BEFORE = auto()
    NOT_SETTLED = auto()
    CUT_SHORT = auto()
    SUCCESS_MISSING = auto()
    NO_LATER_EFFECT = auto()
    OTHER_INTERVAL = auto()
    NO_EARLIER_EFFECT = auto()
    OTHER_ACCOUNT = auto()
    # A step is duplicated.
    ALREADY_KNOWN = auto()


@frozen
class Finding:
    """What a statement shows about one step. Applying it records receipts."""

    # The references that the step does not have yet, and the row of each. Empty for an absence.
    references: tuple[str, ...] = stored("references", Holds.REFERENCE, default=())
    rows: tuple[int, ...] = stored("rows", default=())
    # For an absence: the statement would list the effect of any write that ended by this time.
    through: float = stored("through", default=0.0)


class Entry(NamedTuple):
    """One line of the result. It counts a row if it is foreign or ambiguous, and else a step."""

    group: Group
    run: str | None = None
    step: str | None = None
    why: Why | None = None
    rows: tuple[int, ...] = ()
    references: tuple[str, ...] = ()
    revision: int = 0
    finding: Finding | None = None
