"""What a run's events add up to."""

from dataclasses import dataclass, field

from app.policy.keys import key_for
from app.policy.plan import FieldPath
from app.policy.step import Step
from app.policy.vocabulary import Direction, RunState

# Begins the names of Counterfoil's own adapters, workflows and initiator. No user's has a colon.
OWN = "counterfoil:"


@dataclass(frozen=True)
class Correction:
    input: str  # The digest of the run's input after it.
    paths: tuple[FieldPath, ...]
    by: str
    at: float


@dataclass(frozen=True)
class Run:
    id: str
    workflow: str
    version: str
    input: str  # The digest of the input as it was submitted.
    initiator: str
    test: bool
    started_at: float
    state: RunState = RunState.OPEN
    confirm_by: float | None = None
    deadline: float | None = None
    stopped: bool = False
    overdue: bool = False
    handled_by: str | None = None
    changes: int = 1
    steps: dict[str, Step] = field(default_factory=dict)
    purged: bool = False  # Retention has removed its input, and what its steps then held.
    key_seed: str | None = None  # None if its keys have the old form.
    corrections: tuple[Correction, ...] = ()

    def input_after(self, corrections: int) -> str:
        """Return the digest of its input as it stood after so many corrections."""
        return self.corrections[corrections - 1].input if corrections else self.input

    @property
    def current_input(self) -> str:
        return self.input_after(len(self.corrections))

    @property
    def revision(self) -> int:
        return self.changes + sum(step.revision - 1 for step in self.steps.values())

    @property
    def forward(self) -> list[Step]:
        return [step for step in self.steps.values() if step.direction is Direction.FORWARD]

    def links(self, step: Step) -> list[Step]:
        """The withdrawals and releases of a step."""
        # Links follow the forward steps, so most runs are answered by their last step alone.
        found = []
        for other in reversed(self.steps.values()):
            if other.parent is None:
                break
            if other.parent == step.name:
                found.append(other)
        return found[::-1]

    def key(self, step: Step) -> str:
        return key_for(self.id, step.name, step.input_version, self.key_seed)
