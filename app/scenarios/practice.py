"""Practice: a prediction, beside what policy derives and then beside what happened.

Nothing is decided here. Policy's own answers are only sorted into the choices that were offered.
"""

from dataclasses import dataclass
from enum import StrEnum, auto

from app.engine.commanding import visible_run
from app.policy import facts
from app.policy.actions import step_actions, withdrawable
from app.policy.attempt import Attempt
from app.policy.case import Case
from app.policy.gaps import Gap, gaps
from app.policy.reasons import Why
from app.policy.vocabulary import ActionName, Kind, State
from app.scenarios.drills import Act, take
from app.scenarios.ledger import Exchange
from app.scenarios.stage import VISITOR, Stage
from app.storage import runs
from app.wording import actions as words
from app.wording.claims import claim
from app.wording.terms import say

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
    Why.CAN_LOOK_UP: Sends.QUESTION,
    Why.CAN_POLL: Sends.QUESTION,
    Why.KEY_LIVE: Sends.REPEAT,
    Why.NO_EFFECT: Sends.FRESH,
    Why.HARMLESS: Sends.FRESH,
    Why.WITHDRAWABLE: Sends.UNDOING,
    Why.RELEASABLE: Sends.UNDOING,
    Why.WORK_REMAINS: Sends.NOTHING,
}
# The first that applies is the one that counts.
_BY_GAP = {
    Gap.LINK_RECEIPT: Doubt.UNDOING,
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
    exchanges: list[Exchange]  # The action's own, and whatever then followed by itself.


def derive(case: Case, name: ActionName) -> Derivation:
    action, revision = step_actions(case)[name], case.step.revision
    reasons = [say(action.why, case)]
    if not action.available:
        return Derivation(revision, Sends.REFUSED, (_doubt(case),), reasons, None)
    possible = {_after(case, name, state) for state in action.outcomes}
    if case.step.evidence.in_doubt and name is not ActionName.WITHDRAW:
        possible.add(_doubt(case))  # An accepted doubt is `resolved`, and a doubt all the same.
    if name is ActionName.STOP and case.planned.release and case.step.evidence.references:
        possible.add(Doubt.UNDOING)  # Rule 11: its release may then fall due.
    return Derivation(
        revision,
        _SENDS[action.why],
        tuple(doubt for doubt in Doubt if doubt in possible),
        [*reasons, *words.will(case, name)],
        withdrawable(case)[-1] if name is ActionName.WITHDRAW else None,
    )


def carry_out(stage: Stage, prediction: Prediction, revision: int) -> Trial | None:
    """None, with nothing done, if the step has changed since the prediction."""
    run, step = prediction.run, prediction.step
    with stage.engine.reading() as desk:
        derivation = derive(visible_run(desk, VISITOR, run, step).case(step), prediction.action)
    if derivation.revision != revision:
        return None
    seen = len(stage.destination.ledger.exchanges)
    fields = {"reason": "Practice.", "reference": derivation.reference}
    operation = take(stage, VISITOR, Act("", prediction.action, run, step, fields), revision)
    stage.work()
    with stage.engine.reading() as desk:
        journal = visible_run(desk, VISITOR, run, step)
        case = journal.case(step)
        made = (
            _kind_of(event.fact.attempt, event.step == operation.linked)
            for event in runs.load_events(desk.link, journal.number)
            if isinstance(event.fact, facts.Began)
            and (event.fact.attempt.operation == operation.id or event.step == operation.linked)
        )
        return Trial(
            prediction,
            derivation,
            Sends.REFUSED if operation.refusal else next(made, Sends.NOTHING),
            _doubt(case),
            claim(case),
            [say(gap, case) for gap in gaps(case)],
            stage.destination.ledger.exchanges[seen:],
        )


def _doubt(case: Case) -> Doubt:
    found = gaps(case)
    return next((doubt for gap, doubt in _BY_GAP.items() if gap in found), Doubt.NONE)


def _after(case: Case, name: ActionName, state: State) -> Doubt:
    if name is ActionName.STOP and state is case.step.claim:
        return _doubt(case)
    learns_nothing = name in (ActionName.STOP, ActionName.WITHDRAW)
    otherwise = Doubt.EFFECT if learns_nothing and case.step.evidence.in_doubt else Doubt.NONE
    return _BY_STATE.get(state, otherwise)


def _kind_of(attempt: Attempt, is_linked: bool) -> Sends:
    if attempt.kind is not Kind.WRITE:
        return Sends.QUESTION
    if is_linked:
        return Sends.UNDOING
    return Sends.REPEAT if attempt.repeats else Sends.FRESH
