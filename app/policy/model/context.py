"""Everything that a decision about one step may look at."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from app.policy.model.contract import Contract, weaker
from app.policy.model.frozen import frozen
from app.policy.model.plan import Plan, StepPlan
from app.policy.model.run import Run
from app.policy.model.step import Step


@dataclass(frozen=True)
class RestoreGap:
    """The interval of which a restored store knows nothing."""

    number: int
    since: float
    at: float  # When it was restored.
    lifted_at: float | None  # When an admin let writes go on.
    contracts: Mapping[str, str]  # Each adapter's version at `since`.
    workflows: Mapping[str, str]  # And each workflow's.
    old_keys: bool = False  # It began before the upgrade that changed the form of keys.


@dataclass(frozen=True)
class GlobalState:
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
    restore_gaps: tuple[RestoreGap, ...] = ()
    identity: str = ""
    is_copy: bool = False  # The store is not where it last lived, and nobody has said why.
    is_separate: bool = False  # It began as a copy of another store, and took a new identity.


@frozen
class StepContext:
    step: Step
    run: Run
    global_state: GlobalState
    contract: Contract

    @property
    def now(self) -> float:
        return self.global_state.now

    @property
    def key(self) -> str:
        return self.run.key(self.step)

    @property
    def planned(self) -> StepPlan:
        """A withdrawal or a release needs nothing, and nothing of it can be revised or undone."""
        if self.step.parent is not None:
            return StepPlan(self.step.adapter)
        return self.global_state.plan(self.run.version).steps[self.step.name]


def bound_to(step: Step) -> str | None:
    """Rule 7: the binding that a step must keep, if its writes may have left anything behind."""
    evidence = step.evidence
    if evidence.doubts or evidence.references or step.in_flight or step.writes.needs_manual_retry:
        return step.writes.binding
    return None


def context_of(run: Run, name: str, global_state: GlobalState) -> StepContext:
    step = run.steps[name]
    contract = global_state.contracts.get(step.adapter)
    if binding := bound_to(step):
        contract = weaker(global_state.bound(binding), contract)
    return StepContext(step, run, global_state, contract or Contract(step.adapter))
