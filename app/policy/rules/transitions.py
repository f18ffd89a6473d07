"""Decides which events follow automatically from a run's state and the current time."""

from collections.abc import Iterator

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
from app.policy.model.enums import Direction, Ending, RunState, State
from app.policy.model.plan import Undo
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.rules import dependencies, restore, write_permission
from app.policy.rules.compensation import owed_decisions
from app.policy.rules.next_attempt import requested_action_blocker
from app.policy.rules.reports import expired_lease
from app.policy.rules.step_state import supported_state


def time_up(run: Run, now: float) -> EventData | None:
    if run.state is RunState.PROPOSED:
        return ProposalExpired() if run.confirm_by is not None and now >= run.confirm_by else None
    if run.state is not RunState.OPEN or run.overdue or run.deadline is None:
        return None
    return DeadlinePassed() if now >= run.deadline else None


def needs_input(ctx: StepContext) -> bool:
    """Tell whether the step's input should be built now."""
    step = ctx.step
    if step.input is not None or step.decisions.waived:
        return False
    if step.evidence.doubts:  # Only after a restore: a lookup may need it, even if no write will.
        if dependencies.waiting_for(ctx):
            return False
    elif write_permission.halt(ctx) or write_permission.not_yet(ctx):
        return False
    return step.unbuilt_with is None or step.unbuilt_with != dependencies.known_values(ctx.run)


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
    if (
        step.requested_action
        and (why := requested_action_blocker(ctx, step.requested_action))
        and why is not Reason.IN_FLIGHT
    ):
        return ActionDropped(step.requested_action.operation, why)
    supported = supported_state(ctx)
    if isinstance(supported, Ending):
        return None if supported is step.ending else StateChanged(State.RESOLVED, supported)
    return None if supported in (step.state, State.RUNNING) else StateChanged(supported)


def reopens(run: Run, data: EventData) -> bool:
    return run.state is RunState.CLOSED and isinstance(data, StateChanged | CompensationCreated)


def due_releases(run: Run, global_state: GlobalState) -> Iterator[Entry]:
    """Yield the releases that are due once the forward work has ended (rule 11).

    Add the first one and call this again, since each name is numbered from those that exist.
    """
    plan = global_state.plan(run.version)
    holders = [(name, step.release) for name, step in plan.steps.items() if step.release]
    if not holders or not dependencies.forward_work_ended(run):
        return
    for name, undo in holders:
        step = run.steps[name]
        compensations = run.compensations(step)
        # A withdrawal that ended without effect, such as a waived one, leaves the resource held.
        dealt_with = [
            compensation.target
            for compensation in compensations
            if compensation.direction is Direction.RELEASE
            or compensation.ending is None
            or dependencies.took_effect(compensation)
        ]
        for reference in step.evidence.references:
            if reference not in dealt_with:
                yield new_compensation(run, step, Direction.RELEASE, undo, reference)


def new_compensation(
    run: Run, step: Step, direction: Direction, undo: Undo, reference: str
) -> Entry:
    number = 1 + sum(other.direction is direction for other in run.compensations(step))
    if direction is Direction.WITHDRAWAL:
        name = f"{step.name}.withdraw-{number}"
    else:
        name = f"{step.name}.release" + (f"-{number}" if number > 1 else "")
    return name, CompensationCreated(direction, undo.adapter, step.name, reference)


def keeping_open(run: Run, global_state: GlobalState) -> Iterator[Step]:
    """Yield the steps that lack a receipt, a waiver or a decision (rule 12)."""
    for name, step in run.steps.items():
        if step.ending is None or owed_decisions(context_of(run, name, global_state)):
            yield step


def next_run_event(run: Run, global_state: GlobalState) -> EventData | None:
    """Return the event that closes or reopens the run, if one is due.

    A closed run is checked too: new evidence can require a decision without changing any ending.
    """
    # The first test is only a shortcut for long runs.
    has_ended = None not in [step.ending for step in run.steps.values()]
    is_settled = has_ended and next(keeping_open(run, global_state), None) is None
    if run.state is RunState.CLOSED:
        return None if is_settled else RunReopened()
    return RunClosed() if is_settled and run.state is not RunState.EXPIRED else None
