"""The three pages of practice mode: predict, compare with the derivation, see what happened."""

from collections.abc import Mapping
from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from app.api.context import actor, engine
from app.api.projections.summaries import current_summary, outcome_of
from app.engine.commands.submit import visible_run
from app.policy.model.enums import ActionName, Role
from app.scenarios import practice
from app.scenarios.practice import Doubt, Prediction, Sends
from app.scenarios.visits import current_copy
from app.wording import contracts, states
from app.wording.tables import require_complete

blueprint = Blueprint("practice", __name__, url_prefix="/practice/<id:run>/<id:step>")
ACTIONS = dict(zip(practice.PRACTISED, ("Check", "Retry", "Stop", "Withdraw"), strict=True))
SENDS = {
    Sends.QUESTION: "A question, which writes nothing",
    Sends.REPEAT: "The same request again, under a key that makes a repeat safe",
    Sends.FRESH: "A fresh attempt, since the earlier ones left nothing behind",
    Sends.UNDOING: "A different request, to undo an effect",
    Sends.NOTHING: "Nothing: it only changes the record here",
    Sends.REFUSED: "Nothing: it is not available here",
}
require_complete(SENDS, Sends)
DOUBTS = {
    Doubt.NONE: "No doubt",
    Doubt.EFFECT: "Whether an effect exists",
    Doubt.RESULT: "Whether queued work was done",
    Doubt.UNDOING: "Whether a withdrawal or release went through",
}
require_complete(DOUBTS, Doubt)
_QUESTIONS: dict[str, tuple[str, Mapping[Any, str], str]] = {
    "action": ("Which action will you try?", ACTIONS, "Choose an action"),
    "sends": ("What will it attempt?", SENDS, "Choose what it will attempt"),
    "doubt": ("Which doubt will remain about this step?", DOUBTS, "Choose a doubt, or none"),
}


@blueprint.get("")
def predict(run: str, step: str) -> str:
    return _form(run, step, {})


@blueprint.get("/derivation")
def compare(run: str, step: str) -> ResponseReturnValue:
    if errors := _errors(request.args):
        return _form(run, step, errors)
    prediction = _prediction(run, step, request.args)
    with engine().read_only() as uow:
        ctx = visible_run(uow, actor(Role.OPERATOR), run, step).context(step)
        derivation = practice.derive(ctx, prediction.action)
    return _page("comparison", run, step, prediction=prediction, derivation=derivation, trial=None)


@blueprint.post("/trial")
def carry_out(run: str, step: str) -> ResponseReturnValue:
    actor(Role.OPERATOR)
    copy, revision = current_copy(), request.form.get("revision", -1, type=int)
    if errors := _errors(request.form):
        return _form(run, step, errors), 422
    trial = practice.carry_out(copy.stage, _prediction(run, step, request.form), revision)
    if trial is None:
        changed = "The step has changed since your prediction, so nothing was done. Predict again"
        return _form(run, step, {"action": changed}), 409
    copy.trial = trial
    return redirect(url_for(".result", run=run, step=step), 303)


@blueprint.get("/trial")
def result(run: str, step: str) -> ResponseReturnValue:
    trial = current_copy().trial
    if trial is None or (trial.prediction.run, trial.prediction.step) != (run, step):
        return redirect(url_for(".predict", run=run, step=step))
    found = {"prediction": trial.prediction, "derivation": trial.derivation, "trial": trial}
    return _page("comparison", run, step, **found)


def _errors(given: Mapping[str, str]) -> dict[str, str]:
    asked = _QUESTIONS.items()
    return {name: error for name, (_, options, error) in asked if given.get(name) not in options}


def _prediction(run: str, step: str, given: Mapping[str, str]) -> Prediction:
    action, sends, doubt = given["action"], given["sends"], given["doubt"]
    return Prediction(run, step, ActionName(action), Sends(sends), Doubt(doubt))


def _form(run: str, step: str, errors: Mapping[str, str]) -> str:
    return _page("prediction", run, step, questions=_QUESTIONS, errors=errors)


def _page(name: str, run: str, step: str, **more: Any) -> str:
    with engine().read_only() as uow:
        journal = visible_run(uow, actor(Role.OPERATOR), run, step)
        ctx = journal.context(step)
        about = {
            "outcome": outcome_of(uow, journal.number, journal.run),
            "headline": current_summary(journal, step)["headline"],
            "claim": states.claim(ctx),
            "guarantees": contracts.guarantees(ctx.contract),
            "others": [other for other in journal.run.steps if other != step],
        }
    words = {"actions": ACTIONS, "sends": SENDS, "doubts": DOUBTS}
    return render_template(f"scenarios/{name}.html", run=run, step=step, **about, **words, **more)
