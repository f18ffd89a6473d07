"""The shape of one workflow version, without its expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from app.policy.model.enums import OnRejected

# Leads to one value in a run's input, by the names of fields and the positions in lists.
FieldPath = tuple[str | int, ...]
# A step that waits for a signal has this, and the signal's name, in place of an adapter's name.
SIGNAL = "signal:"
MAX_ITEMS = 1000


def planned_name(step: str) -> str:
    """Return the workflow's step that an item, a withdrawal or a release belongs to."""
    return step.partition(".")[0]


@dataclass(frozen=True)
class Undo:
    """How a step's effect is withdrawn or released."""

    adapter: str
    limits: str | None = None


@dataclass(frozen=True)
class Signal:
    name: str
    timeout: float | None = None
    from_initiator: bool = False


@dataclass(frozen=True)
class StepPlan:
    adapter: str
    needs: tuple[str, ...] = ()
    ancestors: tuple[str, ...] = ()  # Everything that it needs, directly or not; nearest first.
    revisable: tuple[str, ...] = ()
    milestone: str | None = None
    withdraw: Undo | None = None
    release: Undo | None = None
    draws_on: tuple[str, ...] = ()  # The steps that its input is computed from.
    # Those of `revisable` that are fields of the run's input, passed on unchanged.
    corrects: Mapping[str, FieldPath] = field(default_factory=dict)
    # The fields that some step can correct, and that this step's input is made from.
    reads: frozenset[FieldPath] = frozenset()
    copies_from: tuple[str, ...] = ()  # The steps whose own input it reads.
    computes: bool = False  # Its input has computed values, and not only copied fields.
    when: str | None = None  # These two are as the user wrote them.
    for_each: str | None = None
    item: "StepPlan | None" = None  # With `for_each`: the plan of each item.
    delay: float | None = None
    signal: Signal | None = None
    # The fields that some step can correct, and that `when` or `for_each` reads.
    decided_by: frozenset[FieldPath] = frozenset()
    decided_by_steps: bool = False  # `when` or `for_each` reads an earlier step.
    # Those of `revisable` that are made from an item of a list in the run's input.
    from_item: frozenset[str] = frozenset()

    @property
    def may_change(self) -> bool:
        """Whether a person can give it another input, and with that another key."""
        return bool(self.revisable or self.reads)

    def with_input_of(self, other: "StepPlan") -> "StepPlan":
        """Return this plan with the input of another version of its step."""
        taken = ("revisable", "draws_on", "corrects", "copies_from", "computes", "from_item")
        parts = {name: getattr(other, name) for name in taken}
        parts["decided_by"] = self.decided_by | other.decided_by
        parts["decided_by_steps"] = self.decided_by_steps or other.decided_by_steps
        return replace(self, reads=self.reads | other.reads, **parts)


@dataclass(frozen=True)
class Plan:
    workflow: str
    version: str
    steps: Mapping[str, StepPlan]  # A step comes after all that it needs.
    deadline: float | None = None
    confirm_within: float | None = None
    on_rejected: OnRejected = OnRejected.ASK
    id: str | None = None  # These two are as the user wrote them.
    one_at_a_time: str | None = None
    fixed: frozenset[FieldPath] = frozenset()  # The correctable fields that those two read.
    # A digest of each `input` and `when` as they are written, by step and direction.
    inputs: Mapping[tuple[str, str], str] = field(default_factory=dict, compare=False)

    def step(self, name: str) -> StepPlan:
        """Return the plan of one of the workflow's steps, or of an item such as `reserve.1`."""
        found = self.steps.get(name) or self.steps[planned_name(name)].item
        assert found is not None
        return found

    def dependants(self, name: str) -> list[str]:
        name = planned_name(name)
        return [other for other, step in self.steps.items() if name in step.ancestors]

    @cached_property
    def has_releases(self) -> bool:
        return any((step.item or step).release for step in self.steps.values())
