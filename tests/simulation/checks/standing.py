"""Checks that stored rows match what policy derives, and that no open step is stuck unnoticed."""

from itertools import chain

from app.engine.core.journal import columns_of
from app.policy.actions.availability import step_actions
from app.policy.model.enums import ActionName, Friction, RunState, State
from app.policy.model.frozen import replace
from tests.simulation.editions import JOB_WITHIN
from tests.simulation.truth import require


def check_offer(story, name, actions):
    primary = [action for action in actions.values() if action.primary]
    require(len(primary) <= 1, "at most one action is primary", name)
    is_light = all(each.available and each.friction is not Friction.REVIEW for each in primary)
    require(is_light, "a primary action is available and needs no review", name)
    story.tally["action", ActionName.WAIT] += actions[ActionName.WAIT].available


def check_rows(story):
    """Compare the stored rows with policy. Call it only once the scheduler has caught up."""
    with story.engine.read_only() as uow:
        for number in story.record.numbers.values():
            check_rows_of(story, uow.journal(number))


def check_rows_of(story, journal):
    run, goes_on = journal.run, False
    for name, (step, row, _) in journal.saved.items():
        ctx = journal.context(name)
        derived = columns_of(ctx)
        _check_row(story, ctx, row, derived)
        story.tally["category", row.category] += row.category is not None
        story.tally["category", "deadline_near"] += row.deadline_near
        waits = step.state is State.PENDING and story.has_own_wait(run, step, row)
        if step.ending is None and not waits:
            _check_not_stranded(ctx, derived)
        goes_on |= bool(row.next_at or row.category not in (None, "accepted_risk"))
        goes_on |= waits and not step.flow.item_count
    require(goes_on or run.state is not RunState.OPEN, "an open run moves or is listed", run.id)


def _check_row(story, ctx, row, derived):
    step = ctx.step
    # An adapter's rate window is not copied into rows, though it can outlast the step's key.
    window = ctx.global_state.windows.get(step.adapter, 0.0)
    if step.evidence.in_doubt and story.now < window:
        return
    if row.reason == "no_job" and story.now < window + JOB_WITHIN:
        return  # It stays on the worklist, although the rate window now explains the missing job.
    if step.ending and not derived.lane and not step.in_flight:
        # No review visits an ended step. A worker finds that its lookup is no longer wanted.
        row = replace(row, lane=None, next_at=None)
    # A timer that fires early is harmless, but one that fires late is a fault.
    is_in_time = derived.review_at is None or (row.review_at or 1e99) <= derived.review_at
    is_same = replace(row, review_at=None) == replace(derived, review_at=None)
    require(is_same and is_in_time, "rows say what policy derives", (step.name, row, derived))


def _check_not_stranded(ctx, row):
    step, run = ctx.step, ctx.run
    if row.next_at is not None:
        return
    is_due = step.state is not State.READY or row.reason == "no_job"
    require(is_due, "a ready step is due, or is listed for its missing job", step.name)
    earlier = [run.steps[name] for name in ctx.planned.ancestors]
    waits_for = [*earlier, *chain(*map(run.items, earlier)), *run.compensations(step)]
    is_waiting = step.state in (State.PENDING, State.COMPENSATION_INCOMPLETE) and (
        run.state is RunState.PROPOSED or any(other.ending is None for other in waits_for)
    )
    has_action = any(
        action.available and action.name not in (ActionName.WAIT, ActionName.STOP)
        for action in step_actions(ctx).values()
    )
    is_listed = row.dead and row.category and has_action
    require(is_waiting or is_listed, "no step is stranded", (step.name, row))
