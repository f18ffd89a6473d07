"""The state of a run, which the reducer derives from its events."""

from collections.abc import Iterator
from functools import lru_cache

from app.policy.model.enums import RunState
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
    takes_turns: bool = stored("takes_turns", default=False)  # It has `one_at_a_time`.
    awaits_turn: bool = stored("awaits_turn", default=False)
    turn_came_at: float = stored("turn_at", default=0.0)
    # The step whose rejection stopped it, under `on_rejected`.
    rejected_step: str | None = stored("rejected_step", Holds.OURS, default=None)
    rolls_back: bool = stored("rolls_back", default=False)  # Its effects are then withdrawn.
    stopped_by_person: bool = stored("stopped_too", default=False)  # Only after such a rejection.
    batch: str | None = stored("batch", Holds.OURS, default=None)
    # The span that started it. It never changes, so every repeat of a call carries the same.
    traceparent: str | None = stored("traceparent", Holds.OURS, default=None)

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
    def planned_steps(self) -> Iterator[Step]:
        """The workflow's own steps, in order. Items and compensations are added after them."""
        for step in self.steps.values():
            if step.parent or step.item:
                return
            yield step

    @property
    def forward(self) -> list[Step]:
        """The forward steps in order, with the items of a list in the place of that list."""
        return [each for step in self.planned_steps for each in self.items(step) or (step,)]

    def items(self, step: Step) -> list[Step]:
        count = step.flow.item_count
        return [*map(self.steps.__getitem__, item_names(step.name, count))] if count else []

    def compensations(self, step: Step) -> list[Step]:
        """Return the withdrawals of a step, and then its releases."""
        found: list[Step] = []
        if len(self.steps) > 1:
            for name_of in (withdrawal_name, release_name):
                number = 1
                while compensation := self.steps.get(name_of(step.name, number)):
                    found.append(compensation)
                    number += 1
        return found

    def key(self, step: Step) -> str:
        return key_for(self.id, step.name, step.input_version, self.key_seed)


@lru_cache(maxsize=64)
def item_names(step: str, count: int) -> tuple[str, ...]:
    return tuple(f"{step}.{number}" for number in range(1, count + 1))


def withdrawal_name(step: str, number: int) -> str:
    return f"{step}.withdraw-{number}"


def release_name(step: str, number: int) -> str:
    return f"{step}.release-{number}" if number > 1 else f"{step}.release"
