"""Which actions are available now, and to whom. The console, the API and the CLI all use this."""

from zlib import crc32

from app.policy.access import Actor, may_see
from app.policy.actions.outcomes import outcomes
from app.policy.actions.retraction import sent_since
from app.policy.actions.table import ON_RUN, ON_STEP, SPECS
from app.policy.model.context import GlobalState, StepContext
from app.policy.model.enums import ActionName, Friction, Role, State
from app.policy.model.frozen import frozen
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.rules import copies, corrections
from app.policy.rules.step_state import is_writing

_STORE_COPIED = (False, Reason.STORE_COPIED)


@frozen
class Action:
    """An action as it is offered for one step or run at one moment."""

    name: ActionName
    available: bool
    why: Reason
    friction: Friction
    role: Role
    outcomes: tuple[State, ...]
    primary: bool


def step_actions(ctx: StepContext) -> dict[ActionName, Action]:
    actions, has_primary = {}, False
    for name in ON_STEP:
        actions[name] = step_action(ctx, name, may_be_primary=not has_primary)
        has_primary |= actions[name].primary
    return actions


def step_action(ctx: StepContext, name: ActionName, may_be_primary: bool = False) -> Action:
    spec, on_step = SPECS[name], ON_STEP[name]
    is_frozen = copies.keeps_runs_as_they_are(ctx.global_state)
    available, why = _STORE_COPIED if is_frozen else on_step.availability(ctx)
    role = on_step.stricter_role(ctx) if on_step.stricter_role else spec.role
    states = outcomes(ctx, on_step) if available else ()
    primary = available and may_be_primary and ctx.step.state in on_step.primary_in
    return Action(name, available, why, spec.friction, role, states, primary)


def run_actions(run: Run, global_state: GlobalState) -> dict[ActionName, Action]:
    is_frozen = copies.keeps_runs_as_they_are(global_state)
    actions = {}
    for name, on_run in ON_RUN.items():
        spec = SPECS[name]
        available, why = _STORE_COPIED if is_frozen else on_run.availability(run, global_state)
        primary = available and on_run.primary
        actions[name] = Action(name, available, why, spec.friction, spec.role, (), primary)
    return actions


def basis_of(ctx: StepContext, name: ActionName) -> str | None:
    """Return a mark of what the action's confirmation describes beyond the step's own revision.

    A command that brings another mark was confirmed on sentences that may no longer be true.
    """
    global_state, adapter = ctx.global_state, ctx.step.adapter
    if name is ActionName.ADOPT:
        workflow = global_state.workflows.get(ctx.run.workflow)
        current = (global_state.contracts.get(adapter), workflow)
        versions = (each.version for each in current if each)
        return _mark(*versions, global_state.rules.get(adapter, ""))
    if name is ActionName.REVISE and ctx.planned.corrects:
        return _mark(*(step.name for step in corrections.sent_with_old_value(ctx)))
    if name is ActionName.RETRACT:
        return _mark(*(step.name for step in sent_since(ctx)))
    return run_basis_of(ctx.run, name)


def run_basis_of(run: Run, name: ActionName) -> str | None:
    """Return the mark for an action on the whole run, wherever it is submitted."""
    if name is not ActionName.STOP:
        return None
    # The start of a write moves no revision, but a stop can no longer prevent that write.
    begun = (step for step in run.steps.values() if is_writing(step) and not step.evidence.in_doubt)
    return f"{run.revision}.{_mark(*(step.name for step in begun))}"


def _mark(*parts: str) -> str:
    return f"{crc32(' '.join(parts).encode()):08x}"


def may_take(actor: Actor, run: Run, name: ActionName) -> bool:
    """Tell whether this person may take the action on this run. A step may need a higher role."""
    spec = SPECS[name]
    if not actor.may_change or (spec.initiator_only and run.initiator != actor.name):
        return False
    return may_see(actor, run) and actor.is_at_least(spec.role)
