"""The three pages of practice mode: predict, compare with the derivation, see what happened."""

import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from app.api.context import actor, engine
from app.api.projections.summaries import current_summary, outcome_of
from app.engine.commands.submit import visible_run
from app.policy.model.enums import ActionName, Role
from app.scenarios import practice
from app.scenarios.practice import Derivation, Doubt, Prediction, Sends, Trial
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
    Doubt.EFFECT: "Whether an effect exists, other than a withdrawal or release",
    Doubt.RESULT: "Whether queued work was done",
    Doubt.UNDOING: "Whether a withdrawal or release went through",
}
require_complete(DOUBTS, Doubt)
_MOST_VERDICTS = 100
_CHANGED = "The step has changed since your prediction, so nothing was done. Predict again"
_QUESTIONS: dict[str, tuple[str, Mapping[Any, str], str]] = {
    "action": ("Which action will you try?", ACTIONS, "Choose an action"),
    "sends": ("What will it attempt?", SENDS, "Choose what it will attempt"),
    "doubt": ("Which doubt will remain about this step?", DOUBTS, "Choose a doubt, or none"),
}


@blueprint.get("")
def predict(run: str, step: str) -> str:
    return _form(run, step, {})


@blueprint.get("/derivation")
@blueprint.get("/trial", endpoint="result")
def compare(run: str, step: str) -> ResponseReturnValue:
    """Show a prediction's verdict. It is derived once, since the trial changes the step."""
    who = actor(Role.OPERATOR)
    if errors := _errors(request.args):
        return _form(run, step, errors)
    form_id, prediction = key = _key(run, step, request.args)
    found = current_copy().verdicts.get(key)
    if found is None:
        with engine().read_only() as uow:
            found = practice.derive(visible_run(uow, who, run, step), step, prediction.action)
        _keep(key, found)
    derivation, trial = (found.derivation, found) if isinstance(found, Trial) else (found, None)
    shown = {"prediction": prediction, "derivation": derivation, "trial": trial}
    return _page("comparison", run, step, form_id=form_id, **shown)


@blueprint.post("/trial")
def carry_out(run: str, step: str) -> ResponseReturnValue:
    """Try the action. Sending the same form again only leads to what happened the first time."""
    actor(Role.OPERATOR)
    copy, revision = current_copy(), request.form.get("revision", -1, type=int)
    if errors := _errors(request.form):
        return _form(run, step, errors), 422
    form_id, prediction = key = _key(run, step, request.form)
    if not isinstance(copy.verdicts.get(key), Trial):
        trial = practice.carry_out(copy.stage, prediction, revision)
        if trial is None:
            return _form(run, step, {"action": _CHANGED}), 409
        _keep(key, trial)
    answers = urlencode({name: request.form[name] for name in _QUESTIONS} | {"form": form_id})
    return redirect(f"{url_for('.result', run=run, step=step)}?{answers}", 303)


def _keep(key: tuple[str, Prediction], found: Derivation | Trial) -> None:
    verdicts = current_copy().verdicts
    verdicts[key] = found
    if len(verdicts) > _MOST_VERDICTS:
        del verdicts[next(iter(verdicts))]


def _errors(given: Mapping[str, str]) -> dict[str, str]:
    asked = _QUESTIONS.items()
    return {name: error for name, (_, options, error) in asked if given.get(name) not in options}


def _key(run: str, step: str, given: Mapping[str, str]) -> tuple[str, Prediction]:
    """Return the form's id and its answers. The same answers on a new form are graded anew."""
    action, sends, doubt = given["action"], given["sends"], given["doubt"]
    prediction = Prediction(run, step, ActionName(action), Sends(sends), Doubt(doubt))
    return given.get("form", "")[:32], prediction


def _form(run: str, step: str, errors: Mapping[str, str]) -> str:
    form_id = secrets.token_hex(8)
    return _page("prediction", run, step, form_id=form_id, questions=_QUESTIONS, errors=errors)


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
