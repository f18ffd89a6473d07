"""The toolbar's actions on a copy, and the page that shows what the destination really holds."""

from typing import Any

from flask import Blueprint, Response, g, render_template, request

from app.api.problems import Problem
from app.scenarios import drills, statement
from app.scenarios.ledger import BOOKS, Effect
from app.scenarios.scenario import Seat, Surprise
from app.scenarios.stage import DAY, HOUR, MINUTE, RUN
from app.scenarios.visits import INDEX, current_copy, root_of
from app.storage.runtime import runs
from app.values import timestamp
from app.wording.phrases import moment

blueprint = Blueprint("toolbar", __name__)
SPANS = {
    "next": ("To next due", None),
    "minute": ("By a minute", MINUTE),
    "hour": ("By an hour", HOUR),
    "day": ("By a day", DAY),
}
_MOST_EXCHANGES = 100


@blueprint.app_context_processor
def about_the_copy() -> dict[str, Any]:
    if "copy" not in g:
        return {"scenario": None, "scenario_index": INDEX}
    copy, place = current_copy(), request.view_args or {}
    scenario, run = copy.scenario, place.get("run", RUN)
    other = Seat.INITIATOR if g.seat is Seat.OPERATOR else Seat.OPERATOR
    there = scenario.home(other) if run == RUN else f"/runs/{run}"
    practised = place if "step" in place else {"run": RUN, "step": scenario.step}
    return {
        "scenario": scenario,
        "scenario_index": INDEX,
        "toolbar": {
            "clock": _clock(),
            "spans": SPANS,
            "home": request.script_root + scenario.home(g.seat),
            "reset": f"{INDEX}/{scenario.name}?replaces={copy.id}",
            "has_statement": any(isinstance(cue, drills.Reconcile) for cue in scenario.drill),
            "other_seat": other,
            "other_view": root_of(copy, other) + there,
            "practised": {name: practised[name] for name in ("run", "step")},
        },
    }


@blueprint.app_template_filter("moment")
def _moment(at: float) -> str:
    return moment(at, current_copy().stage.time)


@blueprint.post("/clock")
def advance() -> dict[str, Any]:
    stage = current_copy().stage
    if (span := SPANS.get(request.form.get("span", ""))) is None:
        raise Problem(422, "invalid", f"Advance the clock by one of {', '.join(SPANS)}.")
    before = stage.time
    if span[1] is None and stage.next_due() is None:
        return _reply("Nothing is due, so the clock stays where it is.")
    drills.advance(stage, span[1])
    return _reply(f"The clock is now at {moment(stage.time, before)}.")


@blueprint.post("/colleague")
def colleague() -> dict[str, Any]:
    copy = current_copy()
    copy.surprise = None if copy.surprise is Surprise.COLLEAGUE_ACTS_FIRST else copy.surprise
    return _reply(drills.colleague_acts(copy.stage, copy.scenario.drill))


@blueprint.get("/statement.csv")
def supplier_statement() -> Response:
    headers = {"Content-Disposition": f"attachment; filename={statement.NAME}"}
    return Response(statement.as_csv(current_copy().stage), mimetype="text/csv", headers=headers)


@blueprint.get("/truth")
def truth() -> str:
    stage = current_copy().stage
    ledger = stage.destination.ledger
    with stage.engine.read_only() as uow:
        numbers = runs.numbers_of(uow.conn, {effect.run for effect in ledger.effects})
        uow.fetch(numbers.values())
        steps = (step for n in numbers.values() for step in uow.journal(n).run.steps.values())
        known = {reference for step in steps for reference in step.evidence.references}
    return render_template(
        "scenarios/truth.html",
        effects=[(effect, BOOKS[effect.book].noun, _status(effect)) for effect in ledger.effects],
        known=known,
        exchanges=ledger.exchanges[-_MOST_EXCHANGES:],
        left_out=max(len(ledger.exchanges) - _MOST_EXCHANGES, 0),
    )


def _status(effect: Effect) -> str | None:
    stage = current_copy().stage
    if undoing := stage.destination.ledger.undoing(effect):
        return f"Undone by {undoing.reference}."
    if effect.done_at > stage.time:
        return f"Queued until {_moment(effect.done_at)}."
    return effect.undoes and f"It undoes {effect.undoes}."


def _clock() -> dict[str, str]:
    iso = timestamp(current_copy().stage.time)
    return {"iso": iso, "text": f"{iso[:10]} {iso[11:16]} UTC"}


def _reply(message: str) -> dict[str, Any]:
    return {"message": message, "clock": _clock()}
