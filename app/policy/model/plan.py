"""The shape of one workflow version, without its expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

# Leads to one value in a run's input, by the names of fields and the positions in lists.
FieldPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Undo:
    """How a step's effect is withdrawn or released."""

    adapter: str
    limits: str | None = None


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

    @property
    def may_change(self) -> bool:
        """Whether a person can give it another input, and with that another key."""
        return bool(self.revisable or self.reads)


@dataclass(frozen=True)
class Plan:
    workflow: str
    version: str
    steps: Mapping[str, StepPlan]  # A step comes after all that it needs.
    deadline: float | None = None
    confirm_within: float | None = None

    def dependants(self, name: str) -> list[str]:
        return [other for other, step in self.steps.items() if name in step.ancestors]
