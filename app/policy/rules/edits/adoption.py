"""Decides whether a stuck step has newer definitions, and which of them it can take (rule 7)."""

from app.policy.model.context import StepContext, other_input_plan
from app.policy.model.contract import Contract
from app.policy.model.enums import Direction, State
from app.policy.model.plan import Plan, StepPlan, planned_name
from app.policy.model.reasons import Reason
from app.policy.rules import copies
from app.policy.rules.step_state import is_writing


def blocker(ctx: StepContext) -> Reason | None:
    """Return why the step cannot adopt the current definitions now, or None."""
    step = ctx.step
    if step.ending:
        return Reason.ENDED
    if step.adapter not in ctx.global_state.contracts:
        return Reason.ADAPTER_DELETED
    if not (newer_adapter(ctx) or newer_workflow(ctx)):
        return Reason.NOTHING_NEWER
    if is_writing(step):
        return Reason.IN_FLIGHT
    if step.state is State.READY or (step.state is State.PENDING and step.unbuilt_with is None):
        return Reason.NOT_STUCK
    if copies.is_inherited(ctx.run, ctx.global_state):
        return Reason.INHERITED
    return Reason.PURGED if step.purged or ctx.run.purged else None


def newer_adapter(ctx: StepContext) -> Contract | None:
    """Return the current contract, if the step was sent with another and has not adopted it."""
    writes, evidence = ctx.step.writes, ctx.step.evidence
    current = ctx.global_state.contracts.get(ctx.step.adapter)
    # A new key has no binding yet, but a write under the old one may be in doubt again.
    binding = writes.binding or next((doubt.binding for doubt in evidence.doubts), None)
    if current is None or not binding:
        return None
    if evidence.references and not (evidence.in_doubt or evidence.queued):
        return None
    if writes.rebound and writes.changed:
        return current  # A worker's settings did not fit. They may have been corrected since.
    known = writes.adopted or ctx.global_state.bound(binding).version
    return None if current.version == known else current


def newer_workflow(ctx: StepContext) -> Plan | None:
    """Return the current workflow, if it builds the input of a step with no effect differently."""
    step = ctx.step
    if step.evidence.references or step.evidence.in_doubt:
        return None
    return other_input_plan(ctx) if input_fits(ctx) else None


def input_fits(ctx: StepContext) -> bool:
    """Tell whether the current workflow's input for this step is meant for the same call.

    The run keeps its own steps and their order. So the input must be for the same adapter and
    the same list, must neither add nor drop a `when`, and may read only the steps that this one
    waits for.
    """
    current = ctx.global_state.workflows.get(ctx.run.workflow)
    name = planned_name(ctx.step.name)
    new = current.steps.get(name) if current else None
    old = ctx.global_state.plan(ctx.run.version).steps[name]
    if new is None or new.for_each != old.for_each or ctx.step.is_list:
        return False
    if (bool(new.when), bool((new.item or new).when)) != (
        bool(old.when),
        bool((old.item or old).when),
    ):
        return False
    new = new.item or new
    if _adapter_of(new, ctx.step.direction) != ctx.step.adapter:
        return False
    reads = new.draws_on if ctx.step.direction is Direction.FORWARD else new.ancestors
    return {*reads} <= {*old.ancestors}


def _adapter_of(planned: StepPlan, direction: Direction) -> str | None:
    if direction is Direction.FORWARD:
        return planned.adapter
    undo = planned.withdraw if direction is Direction.WITHDRAWAL else planned.release
    return undo.adapter if undo else None
