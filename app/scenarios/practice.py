"""Practice mode: compares a prediction with what policy derives, and then with what happened.

Nothing is decided here. Policy's own answers are only mapped to the choices that were offered.
"""

from dataclasses import dataclass
from enum import StrEnum, auto

from app.engine.commands.submit import visible_run
from app.engine.core.advance import advance
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.policy.actions.availability import step_actions
from app.policy.actions.compensation import withdrawable
from app.policy.events import AttemptStarted, Stopped
from app.policy.model.attempt import Attempt
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Kind, State
from app.policy.model.reasons import Reason
from app.policy.rules.step_state import Gap, gaps, is_writing
from app.policy.worklist import worklist_status
from app.scenarios.drills import Act, take
from app.scenarios.ledger import Exchange
from app.scenarios.stage import VISITOR, Stage
from app.storage.runtime import runs
from app.wording.actions import table as words
from app.wording.placeholders import say
from app.wording.states import claim

PRACTISED = (ActionName.CHECK, ActionName.RETRY, ActionName.STOP, ActionName.WITHDRAW)


class Sends(StrEnum):
    QUESTION = auto()
    REPEAT = auto()
    FRESH = auto()
    UNDOING = auto()
    NOTHING = auto()
    REFUSED = auto()


class Doubt(StrEnum):
    NONE = auto()
    EFFECT = auto()
    RESULT = auto()
    UNDOING = auto()


_SENDS = {
    Reason.CAN_LOOK_UP: Sends.QUESTION,
    Reason.CAN_POLL: Sends.QUESTION,
    Reason.KEY_LIVE: Sends.REPEAT,
    Reason.NO_EFFECT: Sends.FRESH,
    Reason.HARMLESS: Sends.FRESH,
    Reason.WITHDRAWABLE: Sends.UNDOING,
    Reason.RELEASABLE: Sends.UNDOING,
    Reason.WORK_REMAINS: Sends.NOTHING,
}
# The first that applies is the one that counts.
_BY_GAP = {
    Gap.EFFECT: Doubt.EFFECT,
    Gap.FURTHER_EFFECT: Doubt.EFFECT,
    Gap.BUSINESS_RESULT: Doubt.RESULT,
}
_BY_STATE = {
    State.COMPENSATION_INCOMPLETE: Doubt.UNDOING,
    State.UNKNOWN: Doubt.EFFECT,
    State.ACCEPTED: Doubt.RESULT,
}


@dataclass(frozen=True)
class Prediction:
    run: str
    step: str
    action: ActionName
    sends: Sends
    doubt: Doubt


@dataclass(frozen=True)
class Derivation:
    revision: int
    sends: Sends
    doubts: tuple[Doubt, ...]  # Any one of them may remain: policy cannot know the answer.
    reasons: list[str]
    reference: str | None  # What a withdrawal would target.


@dataclass(frozen=True)
class Trial:
    prediction: Prediction
    derivation: Derivation
    sends: Sends
    doubt: Doubt
    claim: str
    gaps: list[str]
    exchanges: list[Exchange]  # The action's requests, and those that followed automatically.


def derive(journal: Journal, step: str, name: ActionName) -> Derivation:
    ctx = journal.context(step)
    action, revision = step_actions(ctx)[name], ctx.step.revision
    reasons = [say(action.why, ctx)]
    if not action.available:
        return Derivation(revision, Sends.REFUSED, (_doubt(ctx),), reasons, None)
    possible = {_after(ctx, name, state) for state in action.outcomes}
    if ctx.step.evidence.in_doubt and name is not ActionName.WITHDRAW:
        possible.add(_doubt(ctx))  # An accepted doubt is `resolved`, but is still a doubt.
    released = _released_by_a_stop(journal) if name is ActionName.STOP else set()
    if step in released:
        possible.add(Doubt.UNDOING)
    follows = [f"The release of step {each} is then sent by itself." for each in sorted(released)]
    return Derivation(
        revision,
        Sends.UNDOING if released else _SENDS[action.why],
        tuple(doubt for doubt in Doubt if doubt in {_about(ctx, each) for each in possible}),
        [*reasons, *words.will(ctx, name), *follows],
        withdrawable(ctx)[-1] if name is ActionName.WITHDRAW else None,
    )


def carry_out(stage: Stage, prediction: Prediction, revision: int) -> Trial | None:
    """Take the predicted action. If the step has changed since, do nothing and return None."""
    run, step = prediction.run, prediction.step
    with stage.engine.read_only() as uow:
        before = visible_run(uow, VISITOR, run, step)
        derivation, steps_before = derive(before, step, prediction.action), {*before.run.steps}
    if derivation.revision != revision:
        return None
    sent_before = len(stage.destination.ledger.exchanges)
    fields = {"reason": "Practice.", "reference": derivation.reference}
    operation = take(stage, VISITOR, Act("", prediction.action, run, step, fields), revision)
    stage.work()
    with stage.engine.read_only() as uow:
        journal = visible_run(uow, VISITOR, run, step)
        ctx = journal.context(step)
        # The steps that the action created: its withdrawal, or the releases that a stop made due.
        is_stop = prediction.action is ActionName.STOP
        undoing = journal.run.steps.keys() - steps_before if is_stop else {operation.linked}
        made = (
            _kind_of(event.data.attempt, event.step in undoing)
            for event in runs.load_events(uow.conn, journal.number)
            if isinstance(event.data, AttemptStarted)
            and (event.data.attempt.operation == operation.id or event.step in undoing)
        )
        return Trial(
            prediction,
            derivation,
            Sends.REFUSED if operation.refusal else next(made, Sends.NOTHING),
            _doubt(ctx),
            claim(ctx),
            [say(gap, ctx) for gap in gaps(ctx)],
            stage.destination.ledger.exchanges[sent_before:],
        )


def _released_by_a_stop(shown: Journal) -> set[str]:
    """Stop a copy of the run in memory, and return the steps whose release is then sent."""
    reader = shown.uow
    uow = UnitOfWork(reader.conn, reader.catalog, reader.stored_state, reader.now, writes=False)
    journal = uow.journal(shown.number)
    advance(journal, journal.add(None, Stopped()))
    return {
        step.parent
        for name, step in journal.run.steps.items()
        if step.parent
        and name not in shown.run.steps
        and worklist_status(journal.context(name)).upcoming
    }


def _doubt(ctx: StepContext) -> Doubt:
    """Return what is not known. A withdrawal that certainly failed is unfinished, but no doubt."""
    for undo in ctx.run.compensations(ctx.step):
        if undo.evidence.in_doubt or is_writing(undo):
            return Doubt.UNDOING
    found = gaps(ctx)
    return _about(ctx, next((doubt for gap, doubt in _BY_GAP.items() if gap in found), Doubt.NONE))


def _about(ctx: StepContext, doubt: Doubt) -> Doubt:
    """Name a doubt about the effect of a withdrawal or release as a doubt about undoing."""
    return Doubt.UNDOING if doubt is Doubt.EFFECT and ctx.step.parent else doubt


def _after(ctx: StepContext, name: ActionName, state: State) -> Doubt:
    if name is ActionName.STOP and state is ctx.step.state:
        return _doubt(ctx)
    learns_nothing = name in (ActionName.STOP, ActionName.WITHDRAW)
    otherwise = Doubt.EFFECT if learns_nothing and ctx.step.evidence.in_doubt else Doubt.NONE
    return _BY_STATE.get(state, otherwise)


def _kind_of(attempt: Attempt, is_compensation: bool) -> Sends:
    if attempt.kind is not Kind.WRITE:
        return Sends.QUESTION
    if is_compensation:
        return Sends.UNDOING
    return Sends.REPEAT if attempt.repeats else Sends.FRESH
