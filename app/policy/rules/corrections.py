"""Decides who may correct a run's input, and which steps take up the correction."""

from collections.abc import Set
from typing import Any

from app.policy.access import Actor
from app.policy.events import InputCorrected
from app.policy.model.context import StepContext, context_of
from app.policy.model.enums import Mode, Role
from app.policy.model.plan import FieldPath, planned_name
from app.policy.model.step import Step
from app.policy.rules import restore, reversals


def open_fields(ctx: StepContext) -> tuple[str, ...]:
    """Return the revisable fields that the run has not yet relied on.

    A run's id, its turn, a list and a condition are decided once, and must stay true to the input.
    """
    planned, plan = ctx.planned, ctx.global_state.plan(ctx.run.version)
    if not planned.revisable:
        return ()
    relied_on = {*plan.fixed}
    for step in ctx.run.planned_steps:
        if step.flow.is_needed is not None or step.flow.item_count is not None:
            relied_on |= context_of(ctx.run, step.name, ctx.global_state).planned.decided_by
    return tuple(
        name
        for name in planned.revisable
        if name not in planned.from_item and planned.corrects.get(name) not in relied_on
    )


def fields_for(actor: Actor, ctx: StepContext) -> tuple[str, ...]:
    """Return the fields that this person may revise."""
    return open_fields(ctx) if actor.is_at_least(Role.OPERATOR) else initiators_fields(ctx)


def initiators_fields(ctx: StepContext) -> tuple[str, ...]:
    """Return the fields that an initiator may correct.

    No schema checks a computed field, so an initiator could use one to get round the schema. Nor
    may they change a quantity whose price has been worked out already.
    """
    if reversals.is_reversed(ctx.step):
        return ()  # The team decides whether to send again.
    corrects = ctx.planned.corrects
    copied = (name for name in open_fields(ctx) if name in corrects)
    return tuple(name for name in copied if not reused_steps(ctx, {corrects[name]}))


def reused_steps(ctx: StepContext, paths: Set[FieldPath]) -> list[Step]:
    """Return the steps that ran with one of these fields, and whose work an unsent step uses."""
    run, plan = ctx.run, ctx.global_state.plan(ctx.run.version)
    names = {planned_name(step.name) for step in run.forward if not step.evidence.references}
    unsent = [plan.steps[name].item or plan.steps[name] for name in names]

    def is_reused(name: str) -> bool:
        is_derived = context_of(run, name, ctx.global_state).contract.mode is not Mode.WRITE
        origin = planned_name(name)
        return any(origin in (each.draws_on if is_derived else each.copies_from) for each in unsent)

    done = (step for step in run.forward if step.evidence.references)
    return [step for step in done if plan.step(step.name).reads & paths and is_reused(step.name)]


def role_to_revise(ctx: StepContext) -> Role:
    is_for_operators = open_fields(ctx) and not initiators_fields(ctx)
    return Role.OPERATOR if is_for_operators else Role.INITIATOR


def with_value(whole: Any, path: FieldPath, value: Any) -> Any:
    """Return a copy of an input with one value replaced."""
    if not path:
        return value
    first, rest = path[0], path[1:]
    changed = whole.copy()
    changed[first] = with_value(whole[first], rest, value) if rest else value
    return changed


def value_at(whole: Any, path: FieldPath) -> Any:
    """Return the value at a path. Raises LookupError or TypeError if there is none."""
    for part in path:
        whole = whole[part]
    return whole


def merged(current: Any, before: Any, after: Any) -> Any:
    """Apply a correction to a step's input, and keep what people revised in its other fields.

    `before` and `after` are what its template gives for the run's input before and after.
    """
    if not all(isinstance(each, dict) for each in (current, before, after)):
        return after
    # By repr, since Python holds 1 and True equal.
    revised = (name for name in current if repr(before.get(name)) == repr(after.get(name)))
    return {**after, **{name: current[name] for name in revised}}


def is_behind(ctx: StepContext) -> bool:
    """Tell whether the step's input lacks a correction and may be replaced now."""
    step = ctx.step
    return step.corrections < len(ctx.run.corrections) and not step.parent and is_free(ctx)


def is_free(ctx: StepContext) -> bool:
    """Tell whether the step's input may be replaced. A step in flight or in doubt must keep it."""
    step, evidence = ctx.step, ctx.step.evidence
    is_bound = step.in_flight or evidence.doubts or evidence.references
    return not (
        step.input is None
        or is_bound
        or step.ending
        or step.purged
        or restore.due_restore_event(ctx)
    )


def following(step: Step, digest: str | None) -> InputCorrected:
    """Return the event that gives a step its corrected input.

    A key identifies one request, so a step that was already attempted gets a new key.
    """
    was_attempted = step.writes.lease > 0 or step.writes.first_sent_at is not None
    return InputCorrected(digest, new_key=was_attempted and digest != step.input)


def sent_with_old_value(ctx: StepContext) -> list[Step]:
    """Return the other steps that have, or may have, taken effect with a field to be corrected."""
    plan = ctx.global_state.plan(ctx.run.version)
    paths = {*ctx.planned.corrects.values()}
    return [
        step
        for step in ctx.run.forward
        if step.name != ctx.step.name
        and plan.step(step.name).reads & paths
        and (step.evidence.references or step.evidence.in_doubt or step.in_flight)
    ]
