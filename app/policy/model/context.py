"""The context of a decision about one step: the step, its run, its contract and global state."""

from collections.abc import Callable, Mapping
from dataclasses import field

from app.policy.model.contract import Contract, undefined, weaker
from app.policy.model.frozen import frozen, replace
from app.policy.model.plan import Plan, StepPlan, planned_name
from app.policy.model.run import Run
from app.policy.model.step import Step


@frozen
class RestoreGap:
    """The interval between a backup and its restore, of which the store has no record."""

    number: int
    since: float
    at: float  # When it was restored.
    lifted_at: float | None  # When an admin let writes go on.
    contracts: Mapping[str, str]  # Each adapter's version at `since`.
    workflows: Mapping[str, str]  # Each workflow's version at `since`.
    old_keys: bool = False  # It began before the upgrade that changed the form of keys.


@frozen
class GlobalState:
    """The current time, definitions, pauses and other state that all runs share."""

    now: float
    contracts: Mapping[str, Contract]  # The current ones, by adapter.
    bound: Callable[[str], Contract]  # Finds any contract that was ever used, by binding.
    plan: Callable[[str], Plan]  # By workflow version.
    rules: Mapping[str, str] = field(default_factory=dict)  # The rules' version, by adapter.
    windows: Mapping[str, float] = field(default_factory=dict)
    paused_adapters: frozenset[str] = frozenset()
    paused_workflows: frozenset[str] = frozenset()
    disabled: frozenset[str] = frozenset()
    restore_gaps: tuple[RestoreGap, ...] = ()
    identity: str = ""
    is_copy: bool = False  # The store's location changed, and no admin has said why.
    is_separate: bool = False  # It began as a copy of another store, and took a new identity.
    workflows: Mapping[str, Plan] = field(default_factory=dict)  # The current ones, by name.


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
        """The step's plan. A compensation has no dependencies, revisable fields or undo."""
        if self.step.parent is not None:
            return StepPlan(self.step.adapter)
        plan, name = self.global_state.plan(self.run.version), self.step.name
        planned = plan.step(name) if self.step.item else plan.steps[name]
        if self.step.workflows:
            adopted = self.global_state.plan(self.step.workflows[-1])
            return planned.with_input_of(adopted.step(self.step.name))
        return planned


def other_input_plan(ctx: StepContext) -> Plan | None:
    """Return the current workflow, if its `input` for the step differs from the one in use."""
    step, current = ctx.step, ctx.global_state.workflows.get(ctx.run.workflow)
    version = step.workflows[-1] if step.workflows else ctx.run.version
    if current is None or current.version == version:
        return None
    part = (planned_name(step.name), step.direction)
    in_use = ctx.global_state.plan(version).inputs.get(part)
    return None if current.inputs.get(part, in_use) == in_use else current


def bound_to(step: Step) -> str | None:
    """Return the adapter version and env() values that the step must keep, if any (rule 7).

    A step keeps them while its writes may have had an effect, so that editing a definition cannot
    send its lookups and repeats somewhere else.
    """
    evidence = step.evidence
    if evidence.doubts or evidence.references or step.in_flight or step.writes.needs_manual_retry:
        return step.writes.binding
    return None


def context_of(run: Run, name: str, global_state: GlobalState) -> StepContext:
    step = run.steps[name]
    contract = global_state.contracts.get(step.adapter)
    if binding := bound_to(step):
        contract = weaker(global_state.bound(binding), contract, step.writes.adopted)
    if step.is_list and contract:
        # Nothing is ever sent under its own key, so a lookup of that key would prove nothing.
        contract = replace(contract, holds_for=None, lookup=None, calls_back=False)
    return StepContext(step, run, global_state, contract or undefined(step.adapter))
