"""The state of a run, which the reducer derives from its events."""

from app.policy.model.enums import Direction, RunState
from app.policy.model.frozen import frozen
from app.policy.model.keys import key_for
from app.policy.model.plan import FieldPath
from app.policy.model.step import Step
from app.policy.model.stored import Holds, stored

# The prefix of Counterfoil's own adapters, workflows and initiator. Users' names have no colon.
OWN = "counterfoil:"


@frozen
class Correction:
    input: str = stored("input", Holds.DIGEST)  # The digest of the run's input after it.
    paths: tuple[FieldPath, ...] = stored("paths", Holds.OURS)
    by: str = stored("by", Holds.OURS)
    at: float = stored("at")


@frozen
class Run:
    id: str = stored("id", Holds.OURS)
    workflow: str = stored("workflow", Holds.OURS)
    version: str = stored("version", Holds.OURS)
    input: str = stored("input", Holds.DIGEST)  # The digest of the input as it was submitted.
    initiator: str = stored("initiator", Holds.OURS)
    test: bool = stored("test")
    started_at: float = stored("started_at")
    steps: dict[str, Step] = stored("steps", Holds.OURS)  # Each is stored in a row of its own.
    state: RunState = stored("state", default=RunState.OPEN)
    confirm_by: float | None = stored("confirm_by", default=None)
    deadline: float | None = stored("deadline", default=None)
    stopped: bool = stored("stopped", default=False)
    overdue: bool = stored("overdue", default=False)
    handled_by: str | None = stored("handled_by", Holds.OURS, default=None)
    changes: int = stored("changes", default=1)
    # Retention has removed its input, and the data that its steps held at that time.
    purged: bool = stored("purged", default=False)
    # None if its keys have the old form.
    key_seed: str | None = stored("key_seed", Holds.OURS, default=None)
    corrections: tuple[Correction, ...] = stored("corrections", default=())

    def input_after(self, corrections: int) -> str:
        """Return the digest of the run's input after the given number of corrections."""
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

    def compensations(self, step: Step) -> list[Step]:
        """Return the withdrawals and releases of a step."""
        # Compensations come after the forward steps, so most runs need only their last step read.
        found = []
        for other in reversed(self.steps.values()):
            if other.parent is None:
                break
            if other.parent == step.name:
                found.append(other)
        return found[::-1]

    def key(self, step: Step) -> str:
        return key_for(self.id, step.name, step.input_version, self.key_seed)
