"""Decides which steps are in doubt after a restore.

A restored store has no record of an interval, and any step that could be sent then may have been.
Such a step stays in doubt until evidence shows that it had no effect up to the restore. The check
is made whenever a step could be written, so it also covers a withdrawal that is first requested
months later.
"""

from app.policy.events import LeaseExpired, MayHaveSent
from app.policy.model import keys
from app.policy.model.context import (
    GlobalState,
    RestoreGap,
    StepContext,
    context_of,
    other_input_plan,
)
from app.policy.model.enums import Direction, Mode, OnRejected, RunState
from app.policy.model.plan import planned_name
from app.policy.model.run import OWN, Run
from app.policy.model.step import PossiblySent, Step


def pauses_all_writes(global_state: GlobalState) -> bool:
    return any(gap.lifted_at is None for gap in global_state.restore_gaps)


def is_paused(ctx: StepContext) -> bool:
    """Tell whether a write must wait for the pause to be lifted or its doubt to be recorded."""
    return _is_a_write(ctx) and (
        pauses_all_writes(ctx.global_state) or _unhandled_gap(ctx) is not None
    )


def due_restore_event(ctx: StepContext) -> LeaseExpired | MayHaveSent | None:
    """Return the next event that puts the step in doubt after a restore, if one is needed."""
    step, gap = ctx.step, _unhandled_gap(ctx)
    if gap is None:
        return None
    if step.in_flight:  # Its worker belonged to the store that was lost.
        return LeaseExpired(step.in_flight, min(ctx.now, step.lease_until or ctx.now))
    other_key = _may_differ(ctx, gap) and not _was_halted(ctx, gap)
    contract = gap.contracts.get(step.adapter, "")
    possibly_sent = PossiblySent(
        gap.number,
        gap.since,
        gap.at,
        contract,
        other_key,
        _old_key(ctx, gap),
    )
    return MayHaveSent(possibly_sent, ctx.key, gap.at + ctx.contract.timeout)


def lost_adoption(ctx: StepContext) -> MayHaveSent | None:
    """Return a doubt for the next key of an adopting step, if a restore may have lost its use.

    The same adoption may have been made in the lost interval, and its write may have succeeded.
    """
    step, run = ctx.step, ctx.run
    for gap in reversed(ctx.global_state.restore_gaps if _is_a_write(ctx) else ()):
        if gap.lifted_at is None or run.started_at <= gap.lifted_at:
            lost = PossiblySent(gap.number, gap.since, gap.at, "", other_key=True)
            key = keys.key_for(run.id, step.name, step.input_version + 1, run.key_seed)
            return MayHaveSent(lost, key, gap.at + ctx.contract.timeout)
    return None


def possibly_sent_of(step: Step) -> PossiblySent | None:
    return next(
        (doubt.possibly_sent for doubt in step.evidence.doubts if doubt.possibly_sent), None
    )


def latest_gap_of(run: Run, global_state: GlobalState) -> int:
    """Return the number of the latest restore that may have lost events of this run, or 0."""
    return max((gap.number for gap in global_state.restore_gaps if _spans(gap, run)), default=0)


def gap_that_may_differ(ctx: StepContext) -> int:
    """Return the latest restore in whose lost interval `when` or `for_each` may have differed."""
    planned, flow = ctx.planned, ctx.run.steps[planned_name(ctx.step.name)].flow
    gaps = (
        gap.number
        for gap in ctx.global_state.restore_gaps
        if _spans(gap, ctx.run)
        and (planned.decided_by or planned.decided_by_steps or _is_edited(ctx.run, gap))
    )
    return max((*gaps, flow.unsure_gap))


def gap_that_may_hide_a_rollback(ctx: StepContext) -> int:
    """Return the latest restore in whose lost interval the earlier effects may have been withdrawn.

    It is 0 once an admin has accepted that for this step, or for an earlier one that was sent.
    """
    run, step, plan = ctx.run, ctx.step, ctx.global_state.plan(ctx.run.version)
    if plan.on_rejected is not OnRejected.WITHDRAW or run.stopped or not _is_a_write(ctx):
        return 0
    if not latest_gap_of(run, ctx.global_state):
        return 0
    needed = (run.steps[name] for name in ctx.planned.ancestors)
    earlier = [each for whole in needed for each in run.items(whole) or (whole,)]
    accepted = max(each.flow.accepted_gap for each in (step, *filter(_was_sent, earlier)))
    for gap in reversed(ctx.global_state.restore_gaps):
        made_before = (e for e in earlier if e.evidence.references and not _was_made_since(e, gap))
        is_open = gap.number > accepted and _spans(gap, run)
        if is_open and any(plan.step(each.name).withdraw for each in made_before):
            return gap.number
    return 0


def _was_sent(step: Step) -> bool:
    return step.writes.count > 0


def _spans(gap: RestoreGap, run: Run) -> bool:
    return gap.lifted_at is None or run.started_at <= gap.lifted_at


def _is_edited(run: Run, gap: RestoreGap) -> bool:
    """Tell whether the run may have had another version of its workflow in the lost interval.

    A run that is submitted again takes today's workflow, whose steps may have other names. If the
    backup lacks the run, nothing records which version it first used.
    """
    return gap.workflows.get(run.workflow) != run.version and run.started_at >= gap.since


def _old_key(ctx: StepContext, gap: RestoreGap) -> str | None:
    """Return the step's key in the form of release 0.3.0, if a lost write may have used it.

    A run that is submitted again has new keys, but may first have run before the upgrade.
    """
    if not gap.old_keys or ctx.run.key_seed is None:
        return None
    return keys.key_for(ctx.run.id, ctx.step.name, ctx.step.input_version, None)


def _is_a_write(ctx: StepContext) -> bool:
    """Tell whether a restore holds this step back.

    Alerts are exempt, because the team needs them now and a second copy does no harm.
    """
    return ctx.contract.mode is Mode.WRITE and not ctx.run.initiator.startswith(OWN)


def _unhandled_gap(ctx: StepContext) -> RestoreGap | None:
    """Return the first lost interval in which the step may have been sent, if not yet recorded."""
    step = ctx.step
    # What a `record` step makes is in the store, and was lost with it.
    if step.ending or step.evidence.references or ctx.contract.records or not _is_a_write(ctx):
        return None
    flow = step.flow
    if flow.item_count is not None or (flow.is_needed is False and not flow.unsure_gap):
        return None  # It was never sent. The items of a list have their own doubts.
    handled = max(
        (doubt.possibly_sent.number for doubt in step.evidence.doubts if doubt.possibly_sent),
        default=0,
    )
    later = (gap for gap in ctx.global_state.restore_gaps if gap.number > handled)
    return next((gap for gap in later if _may_have_sent(ctx, gap)), None)


def _may_have_sent(ctx: StepContext, gap: RestoreGap) -> bool:
    step = ctx.step
    if not _spans(gap, ctx.run) or step.evidence.cleared_through > gap.at:
        return False
    if step.parent is not None and _was_made_since(ctx.run.steps[step.parent], gap):
        return False
    return bool(step.in_flight or step.evidence.doubts) or not _was_halted(ctx, gap)


def _was_made_since(parent: Step, gap: RestoreGap) -> bool:
    """Tell whether the effect was shown absent after the restore, and made only then.

    No lost write can have withdrawn such an effect.
    """
    evidence = parent.evidence
    is_sent_since = parent.writes.ended_at > evidence.cleared_through > gap.at
    return is_sent_since and len(evidence.references) == 1


def _was_halted(ctx: StepContext, gap: RestoreGap) -> bool:
    """Tell whether the step was permanently stopped before the lost interval.

    A pause, a block or a rejection does not count, since someone may have resolved it in that time.
    """
    step, run = ctx.step, ctx.run
    if step.evidence.refused:
        # Such a step is checked only after the refusal, so it may have been stopped after the
        # restore.
        return False
    if _list_was_in_doubt(ctx, gap):
        return False  # Then any stop came after the restore.
    if step.decisions.stopped or step.decisions.waived:
        return True
    if step.parent is not None:
        return False
    is_unconfirmed = run.state in (RunState.PROPOSED, RunState.EXPIRED)
    ends_at = run.confirm_by if is_unconfirmed else run.deadline
    return run.stopped or (ends_at is not None and ends_at <= gap.since)


def _list_was_in_doubt(ctx: StepContext, gap: RestoreGap) -> bool:
    """Tell whether the step is an item of a list that was not yet fixed at the restore."""
    of_list = ctx.run.steps[planned_name(ctx.step.name)]
    return ctx.step.item is not None and of_list.flow.doubted_gap >= gap.number


def _may_differ(ctx: StepContext, gap: RestoreGap) -> bool:
    """Tell whether a lookup or a repeat under this step's key could miss the lost write."""
    run, lookup = ctx.run, ctx.contract.lookup
    if _is_edited(run, gap) or _may_have_another_key(ctx) or ctx.step.is_list:
        return True
    if ctx.step.item and run.steps[planned_name(ctx.step.name)].flow.unsure_gap >= gap.number:
        return True  # In another list, the same item may have had another number.
    if gap.old_keys and (ctx.planned.computes or ctx.contract.computes):
        return True  # The earlier release may have worked out another amount.
    if lookup is None or not lookup.by_input:
        return False
    # An input that holds an earlier step's key differs with the form of that key.
    reads_keys = _old_key(ctx, gap) is not None and bool(ctx.planned.draws_on)
    return reads_keys or _may_have_other_input(ctx, gap)


def _may_have_other_input(ctx: StepContext, gap: RestoreGap) -> bool:
    """Tell whether the lost write's input may differ, as when an earlier read is done again."""
    run, sources = ctx.run, {*ctx.planned.draws_on}
    # Such an item is made only once its sources have ended, perhaps after the restore.
    is_late = _list_was_in_doubt(ctx, gap)
    for name in reversed([*ctx.global_state.plan(run.version).steps]):  # Sources come first.
        if name in sources and (is_late or run.steps[name].ending is None):
            source = context_of(run, name, ctx.global_state)
            planned = source.planned.item or source.planned
            is_redone = source.contract.mode is not Mode.WRITE or source.contract.reverses
            if is_redone or planned.may_change or planned.decided_by:
                return True
            sources.update(planned.draws_on)
    return False


def _may_have_another_key(ctx: StepContext) -> bool:
    """Tell whether the lost write may have had another key.

    A revised input has a new key, and compensations are numbered in the order of their creation.
    """
    step = ctx.step
    if ctx.contract.reverses or step.evidence.reversals:
        return True  # A retry after a reversal has a new key too.
    if other_input_plan(ctx):
        return True  # It may have adopted that input.
    if step.direction is Direction.FORWARD:
        return ctx.planned.may_change
    made = ctx.run.steps[step.parent or ""].evidence
    return len(made.references) + len(made.refused) > 1
