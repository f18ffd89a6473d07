"""Decides when a step's `when` and `for_each` are evaluated, and when its waits begin and end."""

from enum import Enum, StrEnum, auto

from app.policy.events import (
    ConditionEvaluated,
    FlowEvent,
    ItemsSummarised,
    ListFixed,
    WaitBegan,
    WaitEnded,
)
from app.policy.model.context import StepContext
from app.policy.model.enums import ErrorCode, RunState, State
from app.policy.rules import copies, dependencies, restore, write_permission


class Preparation(Enum):
    """An expression that the engine evaluates for a step. They come in this order."""

    CONDITION = auto()
    LIST = auto()
    INPUT = auto()


class WaitKind(StrEnum):
    TURN = auto()
    DELAY = auto()
    SIGNAL = auto()


def wait_of(ctx: StepContext) -> WaitKind | None:
    """Return what the step is waiting for as a normal part of its workflow, if anything."""
    step = ctx.step
    if step.state is not State.PENDING or step.flow.item_count:
        return None
    if ctx.run.awaits_turn and ctx.run.state is RunState.OPEN:
        return WaitKind.TURN
    if not step.flow.is_waiting:
        return None
    if ctx.planned.signal:
        return WaitKind.SIGNAL
    return WaitKind.DELAY if write_permission.is_delayed(ctx) else None


def due_preparation(ctx: StepContext) -> Preparation | None:
    step = ctx.step
    if step.input is not None or step.decisions.waived:
        return None
    if step.evidence.doubts:  # Only after a restore: a lookup may need it, even if no write will.
        if dependencies.waiting_for(ctx):
            return None
    elif step.flow.is_needed is False or not _has_begun(ctx):
        return None
    if step.unbuilt_with is not None and step.unbuilt_with == dependencies.known_values(ctx):
        return None
    planned = ctx.planned
    if planned.when and step.flow.is_needed is None:
        return None if copies.keeps_runs_as_they_are(ctx.global_state) else Preparation.CONDITION
    if planned.item:
        return Preparation.LIST if _lacks_its_list(ctx) and not gap_to_accept(ctx) else None
    if planned.signal or (write_permission.is_delayed(ctx) and not step.evidence.doubts):
        return None
    return Preparation.INPUT


def _has_begun(ctx: StepContext) -> bool:
    return not (write_permission.halt(ctx) or write_permission.needs_unmet(ctx))


def _is_needed(ctx: StepContext) -> bool:
    return bool(ctx.step.flow.is_needed or not ctx.planned.when) and not ctx.step.decisions.waived


def _lacks_its_list(ctx: StepContext) -> bool:
    step, evidence = ctx.step, ctx.step.evidence
    # After a restore, a person may have settled the list as a whole.
    is_settled = evidence.references or (evidence.doubts and not evidence.unsettled)
    is_open = step.is_list and step.flow.item_count is None and _is_needed(ctx) and not is_settled
    return is_open and not copies.keeps_runs_as_they_are(ctx.global_state)


def condition_event(ctx: StepContext, is_needed: bool) -> ConditionEvaluated:
    return ConditionEvaluated(is_needed, 0 if is_needed else restore.gap_that_may_differ(ctx))


def list_event(ctx: StepContext, count: int) -> ListFixed:
    return ListFixed(count, restore.gap_that_may_differ(ctx))


def next_flow_event(ctx: StepContext) -> FlowEvent | None:
    """Return the event that sums up a list's items, or begins or ends a wait, if one is due."""
    step, planned, flow = ctx.step, ctx.planned, ctx.step.flow
    if flow.item_count:
        summary = dependencies.summary_of_items(ctx.run, step)
        return None if summary == flow.summary else ItemsSummarised(summary)
    if not (planned.delay or planned.signal) or not _is_free_to_wait(ctx):
        return None
    if not flow.is_waiting:
        length = planned.signal.timeout if planned.signal else planned.delay
        return WaitBegan(None if length is None else ctx.now + length)
    if planned.signal and flow.signal_id is not None:
        return WaitEnded(timed_out=False)
    return WaitEnded(timed_out=True) if _has_timed_out(ctx) and not gap_to_accept(ctx) else None


def _is_free_to_wait(ctx: StepContext) -> bool:
    step = ctx.step
    is_over = step.evidence.references or step.error is ErrorCode.SIGNAL_TIMED_OUT
    return not is_over and _is_needed(ctx) and _has_begun(ctx)


def _has_timed_out(ctx: StepContext) -> bool:
    until = ctx.step.flow.waits_until
    if not ctx.planned.signal or until is None or ctx.now < until:
        return False
    return _is_free_to_wait(ctx) and not copies.keeps_runs_as_they_are(ctx.global_state)


def gap_to_accept(ctx: StepContext) -> int:
    """Return the number of a restore that an admin must accept before the step goes on, or 0.

    A false `when`, a list or a timeout rests on what this store has seen. In the interval that it
    lost, a signal may have come, or a read may have given something else. A rollback may also have
    withdrawn the effects that a write builds on.
    """
    step = ctx.step
    if not ctx.global_state.restore_gaps or step.decisions.waived:
        return 0
    if step.flow.is_needed is False:
        gap = step.flow.unsure_gap
    elif _lacks_its_list(ctx):
        is_next = _has_begun(ctx) or (step.evidence.doubts and not dependencies.waiting_for(ctx))
        gap = restore.gap_that_may_differ(ctx) if is_next else 0
    elif not (step.evidence.references or write_permission.not_yet(ctx)):
        gap = restore.gap_that_may_hide_a_rollback(ctx)
    else:
        gap = restore.latest_gap_of(ctx.run, ctx.global_state) if _has_timed_out(ctx) else 0
    return gap if gap > step.flow.accepted_gap else 0


def is_not_needed(ctx: StepContext) -> bool:
    flow = ctx.step.flow
    return flow.item_count == 0 or (flow.is_needed is False and not gap_to_accept(ctx))
