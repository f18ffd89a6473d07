"""Everything that a decision about one step may look at."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from app.policy.contract import Contract, weaker
from app.policy.frozen import frozen
from app.policy.plan import Plan, StepPlan
from app.policy.run import Run
from app.policy.step import Step


@dataclass(frozen=True)
class Loss:
    """The interval of which a restored store knows nothing."""

    number: int
    since: float
    at: float  # When it was restored.
    lifted_at: float | None  # When an admin let writes go on.
    contracts: Mapping[str, str]  # Each adapter's version at `since`.
    workflows: Mapping[str, str]  # And each workflow's.
    old_keys: bool = False  # It began before the upgrade that changed the form of keys.


@dataclass(frozen=True)
class World:
    """What holds now, outside any one run."""

    now: float
    contracts: Mapping[str, Contract]  # The current ones, by adapter.
    bound: Callable[[str], Contract]  # Any that was ever used, by binding.
    plan: Callable[[str], Plan]  # By workflow version.
    rules: Mapping[str, str] = field(default_factory=dict)  # Their version, by adapter.
    windows: Mapping[str, float] = field(default_factory=dict)
    paused_adapters: frozenset[str] = frozenset()
    paused_workflows: frozenset[str] = frozenset()
    disabled: frozenset[str] = frozenset()
    losses: tuple[Loss, ...] = ()
    identity: str = ""
    is_copy: bool = False  # The store is not where it last lived, and nobody has said why.
    is_separate: bool = False  # It began as a copy of another store, and took a new identity.


@frozen
class Case:
    step: Step
    run: Run
    world: World
    contract: Contract

    @property
    def now(self) -> float:
        return self.world.now

    @property
    def key(self) -> str:
        return self.run.key(self.step)

    @property
    def planned(self) -> StepPlan:
        """A withdrawal or a release needs nothing, and nothing of it can be revised or undone."""
        if self.step.parent is not None:
            return StepPlan(self.step.adapter)
        return self.world.plan(self.run.version).steps[self.step.name]


def bound_to(step: Step) -> str | None:
    """Rule 7: the binding that a step must keep, if its writes may have left anything behind."""
    evidence = step.evidence
    if evidence.doubts or evidence.references or step.flight or step.writes.held:
        return step.writes.binding
    return None


def case_of(run: Run, name: str, world: World) -> Case:
    step = run.steps[name]
    contract = world.contracts.get(step.adapter)
    if binding := bound_to(step):
        contract = weaker(world.bound(binding), contract)
    return Case(step, run, world, contract or Contract(step.adapter))
