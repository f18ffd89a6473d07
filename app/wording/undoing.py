"""Sentences about effects that are undone: which an action would undo, and which still stand."""

from collections.abc import Collection, Iterable, Sequence

from app.policy.actions.prediction import undone_at_once
from app.policy.actions.table import ON_RUN, ON_STEP
from app.policy.events import (
    AttemptReported,
    CallbackReceived,
    CompensationCreated,
    Event,
    ManualReceipt,
    ReplyReread,
)
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.enums import ActionName, Direction, Kind, OnRejected
from app.policy.model.run import Run
from app.policy.privacy.redaction import visible
from app.policy.rules import dependencies
from app.policy.rules.compensation import rolls_back_here
from app.wording.phrases import capital, definite, moment, series

MAY_EXIST = (
    "It may exist, and nobody has its reference, so it cannot be withdrawn from here. "
    "If you find it at the destination, attach a receipt on its page."
)
_ONCE_SETTLED = "once no step is in doubt or under way"
_UNDONE = {Direction.WITHDRAWAL: "withdrawn", Direction.RELEASE: "released"}


def released_by_a_stop(run: Run, global_state: GlobalState) -> set[str]:
    """Return the names of the steps whose release a stop would start."""
    if not any(step.evidence.references for step in run.steps.values()):
        return set()  # A shortcut, since the answer to every new run has these sentences.
    entries = ON_RUN[ActionName.STOP].events(run, global_state, {})
    due = undone_at_once(run, entries, global_state)
    return {each.parent for each in due if each.direction is Direction.RELEASE}


def effect_after_a_stop(ctx: StepContext, released: Collection[str]) -> str:
    """Return a template that says what becomes of a step's effect if its run is stopped."""
    run, step = ctx.run, ctx.step
    if step.name in released:
        return "{The_effect} was made, and will be released."
    if not dependencies.stays(run, step):
        return "{The_effect} was made, and has since been undone."
    kept = dependencies.kept_references(run, step)
    if not kept and any(each.ending is None for each in run.compensations(step)):
        return "{The_effect} was made, and the step that undoes it goes on."
    may_stay = {*kept} <= {*step.decisions.excused} and not ctx.planned.release
    if kept and not may_stay and (undone := _undone_later(ctx)):
        return f"{{The_effect}} was made, and will be {undone} {_ONCE_SETTLED}."
    return "{The_effect} has already been made, and is not undone."


def doubt_after_a_stop(ctx: StepContext) -> str:
    """Return a template for a step whose effect may exist."""
    said = "{The_effect} may already exist. That question stays open."
    undone = _undone_later(ctx)
    return f"{said} If it does exist, it will be {undone}." if undone else said


def no_rollback_after_a_stop(run: Run, global_state: GlobalState) -> list[str]:
    """Warn that a workflow which withdraws its effects after a rejection does not after a stop."""
    if run.stopped or global_state.plan(run.version).on_rejected is not OnRejected.WITHDRAW:
        return []
    return ["A stopped run is not rolled back, even if a step is rejected afterwards."]


def _undone_later(ctx: StepContext) -> str | None:
    if ctx.planned.release:
        return "released"
    is_withdrawn = ctx.planned.withdraw and rolls_back_here(ctx.run, ctx.global_state)
    return "withdrawn" if is_withdrawn else None


def after_ending(ctx: StepContext, name: ActionName) -> list[str]:
    """Say what is undone once an admin ends this step, by whether later steps may proceed."""
    if_stopped, if_proceeding = (
        _named(
            ctx,
            undone_at_once(
                ctx.run,
                ON_STEP[name].events(ctx, {"reason": "", "proceed": proceed}),
                ctx.global_state,
            ),
        )
        for proceed in (False, True)
    )
    if not if_stopped:
        return []
    lead = "Then" if if_stopped == if_proceeding else "Unless later steps proceed,"
    rest = ["The rollback then goes on."] * ctx.run.rolls_back
    return [visible(f"{lead} {if_stopped}."), *rest]


def _named(ctx: StepContext, due: Sequence[CompensationCreated]) -> str:
    if not due:
        return ""
    effects = (context_of(ctx.run, each.parent, ctx.global_state).contract.effect for each in due)
    return f"{series(map(definite, dict.fromkeys(effects)))} will be {_UNDONE[due[0].direction]}"


def standing(ctx: StepContext, reference: str) -> str:
    """Say whether one of a step's effects is still in place."""
    own = [each for each in ctx.run.compensations(ctx.step) if each.target == reference]
    if done := next(filter(dependencies.took_effect, own), None):
        return capital(_UNDONE[done.direction])
    if unsure := next((each for each in own if each.evidence.in_doubt or each.in_flight), None):
        return f"May have been {_UNDONE[unsure.direction]}"
    if wanted := next((each for each in own if each.ending is None), None):
        return f"Stands, and is to be {_UNDONE[wanted.direction]}"
    return "Queued" if reference in ctx.step.evidence.queued else "Stands"


def origins(ctx: StepContext, events: Iterable[Event]) -> dict[str, str]:
    """Say where each of the step's references was first learned. `events` are the step's own."""
    found: dict[str, str] = {}
    for event in events:
        references, source = _named_by(event, ctx)
        for reference in references:
            found.setdefault(reference, f"{source} at {moment(int(event.happened_at), ctx.now)}.")
    return {each: visible(found.get(each, "")) for each in ctx.step.evidence.references}


def _named_by(event: Event, ctx: StepContext) -> tuple[Sequence[str], str]:
    match event.data:
        case AttemptReported(attempt, observation) | ReplyReread(attempt, observation):
            is_write = attempt.kind is Kind.WRITE
            source = "From the reply to attempt" if is_write else "Found by the lookup in attempt"
            return observation.references, f"{source} {attempt.lease}"
        case CallbackReceived(reference=str(reference)):
            return [reference], "From the destination's callback"
        case ManualReceipt(reference=str(reference)) if event.id in ctx.step.receipts:
            return [reference], f"Seen by {event.source}"
    return [], ""
