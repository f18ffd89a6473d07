"""Decides which events follow automatically from a run's state and the current time."""

from collections.abc import Iterable, Iterator

from app.policy.events import (
    ActionDropped,
    CompensationCreated,
    DeadlinePassed,
    Entry,
    EventData,
    ProposalExpired,
    RunClosed,
    RunReopened,
    StateChanged,
)
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.enums import Direction, Ending, OnRejected, RunState, State
from app.policy.model.plan import Undo
from app.policy.model.reasons import Reason
from app.policy.model.run import Run, release_name, withdrawal_name
from app.policy.model.step import Step
from app.policy.rules import dependencies, restore, reversals, write_permission
from app.policy.rules.compensation import owed_decisions
from app.policy.rules.next_attempt import requested_action_blocker
from app.policy.rules.reports import expired_lease
from app.policy.rules.step_state import supported_state
from app.policy.rules.workflows import flow, rollback


def time_up(run: Run, now: float) -> EventData | None:
    if run.state is RunState.PROPOSED:
        return ProposalExpired() if run.confirm_by is not None and now >= run.confirm_by else None
    if run.state is not RunState.OPEN or run.overdue or run.deadline is None:
        return None
    return DeadlinePassed() if now >= run.deadline else None


def needs_rule_evaluation(ctx: StepContext) -> bool:
    return not (
        ctx.step.ending or ctx.step.evidence.references
    ) and write_permission.rules_need_evaluating(ctx)


def next_step_event(ctx: StepContext) -> EventData | None:
    """Return the next event that brings the step up to date, or None if it is up to date."""
    step = ctx.step
    if step.in_flight and (expired := expired_lease(ctx)):
        return expired
    if ctx.global_state.restore_gaps and (possibly_sent := restore.due_restore_event(ctx)):
        return possibly_sent
    if step.evidence.reversals and (renewed := reversals.due_key_renewal(step)):
        return renewed
    if (
        step.requested_action
        and (why := requested_action_blocker(ctx, step.requested_action))
        and why is not Reason.IN_FLIGHT
    ):
        return ActionDropped(step.requested_action.operation, why)
    if data := flow.next_flow_event(ctx):
        return data
    supported = supported_state(ctx)
    if isinstance(supported, Ending):
        return None if supported is step.ending else StateChanged(State.RESOLVED, supported)
    return None if supported in (step.state, State.RUNNING) else StateChanged(supported)


def reopens(run: Run, data: EventData) -> bool:
    return run.state is RunState.CLOSED and isinstance(data, StateChanged | CompensationCreated)


def due_after_steps(run: Run, changed: Iterable[str], global_state: GlobalState) -> list[Entry]:
    """Return the stop, releases or withdrawal that follow from the states of these steps.

    Add them, advance the steps, and call this again.
    """
    plan = global_state.plan(run.version)
    if plan.on_rejected is OnRejected.ASK and not plan.has_releases:
        return []
    steps = [run.steps[name] for name in changed]
    for step in steps:
        if stop := rollback.stop_for(run, step, global_state):
            return [(None, stop)]
    if plan.has_releases and dependencies.forward_work_ended(run):  # Rule 11.
        holders = (context_of(run, s.name, global_state) for s in steps if s.evidence.references)
        if releases := [*filter(None, map(_next_release, holders))]:
            return releases
    if found := rollback.next_withdrawal(run, global_state):
        ctx, reference = found
        assert ctx.planned.withdraw is not None
        return [
            new_compensation(run, ctx.step, Direction.WITHDRAWAL, ctx.planned.withdraw, reference)
        ]
    return []


def _next_release(ctx: StepContext) -> Entry | None:
    if (undo := ctx.planned.release) is None:
        return None
    # A withdrawal that ended without effect, such as a waived one, leaves the resource held.
    dealt_with = [
        compensation.target
        for compensation in ctx.run.compensations(ctx.step)
        if compensation.direction is Direction.RELEASE
        or compensation.ending is None
        or dependencies.took_effect(compensation)
    ]
    for reference in ctx.step.evidence.references:
        if reference not in dealt_with:
            return new_compensation(ctx.run, ctx.step, Direction.RELEASE, undo, reference)
    return None


def new_compensation(
    run: Run, step: Step, direction: Direction, undo: Undo, reference: str
) -> Entry:
    number = 1 + sum(other.direction is direction for other in run.compensations(step))
    name = (withdrawal_name if direction is Direction.WITHDRAWAL else release_name)(
        step.name, number
    )
    return name, CompensationCreated(direction, undo.adapter, step.name, reference)


def keeping_open(run: Run, global_state: GlobalState) -> Iterator[Step]:
    """Yield the steps that lack a receipt, a waiver or a decision (rule 12)."""
    for name, step in run.steps.items():
        if step.flow.item_count:
            continue  # It is open only while one of its items is.
        if step.ending is None or owed_decisions(context_of(run, name, global_state)):
            yield step


def next_run_event(run: Run, global_state: GlobalState) -> EventData | None:
    """Return the event that closes or reopens the run, if one is due.

    A closed run is checked too: new evidence can require a decision without changing any ending.
    """
    # The first test is only a shortcut for long runs.
    has_ended = all(step.ending for step in reversed(run.steps.values()))
    is_settled = has_ended and next(keeping_open(run, global_state), None) is None
    if run.state is RunState.CLOSED:
        return None if is_settled else RunReopened()
    return RunClosed() if is_settled and run.state is not RunState.EXPIRED else None
