"""Serves the HTML shell of each console page. Its script gets the data from the public API.

This module does not handle sign-in: the code that builds the application sets `g.actor`.
"""

from contextlib import suppress
from typing import Any

from flask import Blueprint, Flask, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from app.api import problems
from app.api.context import actor, engine, is_api, refuse_viewer
from app.api.projections.summaries import outcome_of
from app.api.schemas.audit import AuditQuery
from app.api.schemas.filters import RunQuery, StepQuery
from app.engine.commands.bulk import stored
from app.engine.commands.submit import visible_run
from app.engine.errors import NotFound
from app.policy import access
from app.policy.actions import bulk
from app.policy.actions.table import SPECS
from app.policy.model.enums import ActionName, Friction, Role, RunState
from app.policy.rules.traffic.outages import REQUESTS_TRIALS
from app.storage.store import StoreUnavailable
from app.values import timestamp
from app.web import assets, batch_pages, destination_pages
from app.web.filter_fields import more_filters, read_address
from app.wording import refusals
from app.wording.actions.table import WORDING
from app.wording.audit import KINDS
from app.wording.states import CATEGORIES
from app.wording.store import KINDS_OF_COPY

blueprint = Blueprint("pages", __name__)
_FOR_MONITORS = ("/healthz", "/readyz", "/metrics")
_STEP = "/runs/<id:run>/steps/<id:step>"
_REVIEWED = ", ".join(name for name, spec in SPECS.items() if spec.friction is Friction.REVIEW)
_BULK = f"/bulk/<any({', '.join(bulk.ACTIONS)}):action>"


def register(app: Flask) -> None:
    """Add the console's pages to the application.

    The setting CONSOLE_LABEL starts every title. CONSOLE_TOOLBAR names a template for every page.
    """
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.register_blueprint(blueprint)
    app.register_blueprint(batch_pages.blueprint)
    app.register_blueprint(destination_pages.blueprint)
    app.register_blueprint(assets.blueprint)
    app.context_processor(lambda: {"actor": g.get("actor"), "now": timestamp(engine().clock())})
    app.context_processor(_for_banners)
    for kind in (Exception, HTTPException):
        app.register_error_handler(kind, _refusal)


@blueprint.get("/")
def home() -> ResponseReturnValue:
    return redirect(url_for(".worklist" if actor().sees_evidence else ".requests"))


@blueprint.get("/worklist")
def worklist() -> str:
    who = actor(Role.VIEWER)
    with engine().read_only() as uow:
        adapters = uow.definitions.adapters
    read_address(StepQuery())
    return render_template(
        "worklist.html",
        categories=CATEGORIES,
        further=more_filters(adapters, _workflows(with_built_in=True)),
        bulk_actions=[name for name in bulk.ACTIONS if who.is_at_least(bulk.role_for(name))],
    )


@blueprint.get("/bulk")
def bulk_actions() -> str:
    actor(Role.VIEWER)
    return render_template("bulks.html")


@blueprint.get(_BULK)
@blueprint.get("/bulk/<id:action>/<id:bulk_id>")
def bulk_action(action: str, bulk_id: str | None = None) -> str:
    """Without an id, the page asks for a preview of the steps that its filters match."""
    actor(bulk.role_for(ActionName(action)) if bulk_id is None else Role.VIEWER)
    if bulk_id is not None:
        with engine().store.read() as conn:
            if stored(conn, bulk_id)[0].action != action:
                raise NotFound(f"There is no such bulk {action}.")
    return render_template("bulk.html", action=action)


@blueprint.get("/runs")
def activity() -> str:
    actor(Role.VIEWER)
    read_address(RunQuery())
    states = {state: state.capitalize() for state in RunState}
    return render_template("activity.html", states=states, workflows=_workflows(with_built_in=True))


@blueprint.get("/runs/<id:run>")
def run(run: str) -> ResponseReturnValue:
    about = _about(run)
    if not actor().sees_evidence:
        return redirect(url_for(".one_request", run=run))
    return render_template("run.html", **about)


@blueprint.get("/runs/<id:run>/recovery")
def recovery(run: str) -> str:
    actor(Role.VIEWER)
    return render_template("recovery.html", **_about(run))


@blueprint.get(_STEP)
def step(run: str, step: str) -> str:
    actor(Role.VIEWER)
    return render_template("step.html", **_about(run, step))


@blueprint.get(f"{_STEP}/review/<any({_REVIEWED}):action>")
def review(run: str, step: str, action: str) -> str:
    actor(Role.VIEWER)
    label = WORDING[ActionName(action)].label
    return render_template("review.html", action=action, label=label, **_about(run, step))


@blueprint.get("/definitions")
def definitions() -> str:
    who = actor(Role.VIEWER)
    return render_template(
        "definitions.html",
        may_pause=who.is_at_least(access.PAUSES),
        may_resume=who.is_at_least(access.RESUMES),
    )


@blueprint.get("/audit")
def audit() -> str:
    actor(access.AUDITS)
    read_address(AuditQuery())
    return render_template("audit.html", kinds=KINDS)


@blueprint.get("/requests")
def requests() -> str:
    return render_template("requests.html", workflows=_workflows() if actor().may_change else {})


@blueprint.get("/requests/<id:run>")
def one_request(run: str) -> str:
    return render_template("request.html", **_about(run))


@blueprint.get("/start/<id:workflow>")
def start(workflow: str) -> str:
    refuse_viewer()
    if workflow not in _workflows():
        raise NotFound("There is no such workflow.")
    return render_template("start.html", workflow=workflow)


def _for_banners() -> dict[str, Any]:
    """Give every page the store's status for its warning banners, once someone is signed in."""
    if g.get("actor"):
        # The page that reports an unavailable store must itself work without one.
        with suppress(StoreUnavailable), engine().read_only() as uow:
            return {
                "store": uow.stored_state,
                "kinds_of_copy": KINDS_OF_COPY,
                "may_request_trials": g.actor.is_at_least(REQUESTS_TRIALS),
            }
    return {}


def _about(run: str, step: str | None = None) -> dict[str, Any]:
    """Return the values for the page's heading, which do not change as the run progresses."""
    with engine().read_only() as uow:
        journal = visible_run(uow, actor(), run, step)
        return {"run": run, "step": step, "outcome": outcome_of(uow, journal.number, journal.run)}


def _workflows(with_built_in: bool = False) -> dict[str, str]:
    with engine().read_only() as uow:
        built_in = uow.definitions.own_workflows if with_built_in else ()
        return {name: name for name in (*uow.definitions.workflows, *built_in)}


def _refusal(error: Exception) -> ResponseReturnValue:
    if is_api() or request.path in _FOR_MONITORS:
        return problems.answer(error)
    problem = problems.problem_of(error)
    heading, advice = refusals.of_page(problem.code)
    page = render_template("refusal.html", problem=problem, heading=heading, advice=advice)
    return page, problem.status
