"""Decides whether a step's effect is in place, and whether later steps may proceed."""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from operator import attrgetter

from app.policy.model.context import StepContext
from app.policy.model.enums import PARTIAL_DELIVERY, SUCCESS_ENDINGS, Direction, Ending, RunState
from app.policy.model.run import Run, item_names
from app.policy.model.step import ItemsSummary, Step


def took_effect(step: Step) -> bool:
    """Tell whether the step has an effect that is complete, and not only queued."""
    return len(step.evidence.references) > len(step.evidence.queued)


def has_succeeded(step: Step) -> bool:
    return took_effect(step) and step.ending is not Ending.COUNTERACTED


def reached_milestone(run: Run, step: Step) -> bool:
    """Tell whether the step has succeeded. A list has, once all of its needed items have."""
    needed = [each for each in run.items(step) or (step,) if each.ending is not Ending.NOT_NEEDED]
    return bool(needed) and all(map(has_succeeded, needed))


def is_met(step: Step) -> bool:
    """Tell whether the step took effect or was not needed. A list is met if its items are."""
    if summary := step.flow.summary:
        return not summary.fell_short
    return took_effect(step) or step.ending is Ending.NOT_NEEDED


def falls_short(step: Step) -> bool:
    """Tell whether the step is required and unmet, and no admin has let the run go without it."""
    return not (is_met(step) or step.decisions.proceed)


def partly_succeeded(step: Step) -> bool:
    """Tell whether a mail missed some recipients, or may have. Later steps still proceed."""
    return step.error in PARTIAL_DELIVERY and has_succeeded(step)


def not_withdrawn(run: Run, step: Step) -> list[str]:
    """Return the references that later steps may use.

    An effect is left out if it was withdrawn, may have been, or is about to be.
    """
    withdrawn = [
        compensation.target
        for compensation in run.compensations(step)
        if compensation.direction is Direction.WITHDRAWAL
        and (
            compensation.ending is None
            or compensation.evidence.references
            or compensation.evidence.in_doubt
        )
    ]
    return [found for found in step.evidence.references if found not in withdrawn]


def effect_remains(run: Run, step: Step) -> bool:
    """Tell whether the step took effect and at least one of its effects is not being withdrawn."""
    return took_effect(step) and bool(not_withdrawn(run, step))


def stays(run: Run, step: Step) -> bool:
    """Tell whether the step has an effect that no withdrawal or release is known to have undone."""
    undone = [each.target for each in run.compensations(step) if took_effect(each)]
    return any(reference not in undone for reference in step.evidence.references)


def is_complete(run: Run, step: Step) -> bool:
    return step.ending is Ending.NOT_NEEDED or effect_remains(run, step)


def is_fulfilled(run: Run) -> bool:
    """Tell whether the run closed with every effect complete and none withdrawn.

    The test is strict because callers act on this one value without reading the steps.
    """
    is_over = run.state is RunState.CLOSED and run.rejected_step is None
    return is_over and all(
        is_complete(run, step) and not partly_succeeded(step) for step in run.forward
    )


def kept_references(run: Run, step: Step) -> list[str]:
    """Return the references that nobody has asked to withdraw or release."""
    targets = [compensation.target for compensation in run.compensations(step)]
    return [reference for reference in step.evidence.references if reference not in targets]


def lets_proceed(run: Run, step: Step) -> bool:
    """Decide whether the steps that need this one may be sent.

    It must have ended with an effect that remains, or an admin must have let them proceed.
    """
    if step.ending is None:
        return False
    if step.flow.item_count:
        return step.flow.summary is not None and step.flow.summary.let_proceed
    compensations = run.compensations(step)
    if step.evidence.references and compensations and not kept_references(run, step):
        return any(
            compensation.decisions.proceed and not took_effect(compensation)
            for compensation in compensations
        )
    if step.ending in SUCCESS_ENDINGS or step.ending is Ending.NOT_NEEDED or step.decisions.proceed:
        return True
    # A duplicate-risk attempt succeeded, or the withdrawal of a duplicate was waived.
    return step.ending in (Ending.ACCEPTED_UNCERTAINTY, Ending.WAIVED) and took_effect(step)


def waiting_for(ctx: StepContext) -> Step | None:
    """Return the nearest earlier step that blocks this one."""
    run, ancestors = ctx.run, ctx.planned.ancestors
    if not ancestors:
        return None
    # A shortcut for long runs: unless something is being undone, every success lets steps proceed.
    is_as_planned = len(run.steps) == len(ctx.global_state.plan(run.version).steps)
    passing = SUCCESS_ENDINGS if is_as_planned else ()
    for name in ancestors:
        step = run.steps[name]
        if step.ending not in passing and not lets_proceed(run, step):
            return _blocking_item(run, step) if step.ending is Ending.REPEATED else step
    return None


def _blocking_item(run: Run, of_list: Step) -> Step:
    """Return an item that holds up later steps. One that has yet to end comes first."""
    items = run.items(of_list)
    still_open = next((item for item in items if item.ending is None), None)
    return still_open or next((item for item in items if not lets_proceed(run, item)), of_list)


def summary_of_items(run: Run, of_list: Step) -> ItemsSummary | None:
    """Return what the items come to, or None while the forward work of one has not ended.

    The list keeps this, so that no other step has to read up to a thousand items.
    """
    last_first = item_names(of_list.name, of_list.flow.item_count or 0)[::-1]
    if not all(map(_has_ended, without_ending(map(run.steps.__getitem__, last_first)))):
        return None
    if run.rejected_step is not None:  # Nothing proceeds, and a rollback asks this for each item.
        return ItemsSummary(let_proceed=False, fell_short=True)
    items = run.items(of_list)[::-1]
    return ItemsSummary(
        all(lets_proceed(run, item) for item in items), any(map(falls_short, items))
    )


def without_ending(steps: Iterable[Step]) -> Iterator[Step]:
    """Yield the steps that have no ending. A rollback asks this of all steps for each item."""
    return filterfalse(attrgetter("ending"), steps)


def known_values(ctx: StepContext) -> int:
    """Count the values that expressions can read. A failed input is rebuilt if this changes."""
    run, origin = ctx.run, ctx.run.steps[ctx.step.parent or ctx.step.name]
    readable: Iterable[Step] = run.steps.values()
    if origin.item:  # Or each item that succeeds would have every failed one built again.
        drawn_on = ctx.global_state.plan(run.version).step(origin.name).draws_on
        sources = (run.steps[name] for name in drawn_on)
        readable = (origin, *(each for step in sources for each in (step, *run.items(step))))
    return len(run.corrections) + sum(
        len(step.evidence.references) + (step.evidence.result is not None) for step in readable
    )


def forward_work_ended(run: Run) -> bool:
    return all(map(_has_ended, run.planned_steps))


def _has_ended(step: Step) -> bool:
    if step.ending is not None:
        return True
    evidence = step.evidence
    return bool(evidence.references) and not (
        evidence.queued or evidence.unsettled or step.in_flight
    )
