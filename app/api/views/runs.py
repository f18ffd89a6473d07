"""Endpoints that start and read runs."""

from typing import Any

from flask import Response, request

from app import values
from app.api.bodies import Unparsed
from app.api.context import Blueprint, actor, engine
from app.api.problems import Problem
from app.api.projections.runs import run_view
from app.api.schemas import runs as schemas
from app.api.schemas.fields import ID, page
from app.api.schemas.filters import RunQuery
from app.api.views import file_rows
from app.api.views.run_pages import page_of_runs
from app.engine.commands.file_rows import StaleMatch, check_revision, content_of, start_rows
from app.engine.commands.start import Intent, check_runs, errors_in, start_runs
from app.engine.commands.submit import visible_run
from app.engine.errors import Invalid
from app.policy.model.enums import RunState
from app.policy.rules.file_rows import File
from app.storage.queries.listings import RunFilter, list_runs
from app.values import Json
from app.wording.file_rows import MATCH_AGAIN

blueprint = Blueprint("runs", __name__, description="One intent each, with its steps.")
_MOST_ALIKE = 5
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}


@blueprint.post("/runs")
@blueprint.arguments(schemas.NewRun)
@blueprint.response(201, schemas.Run)
@blueprint.alt_response(200, schema=schemas.Run, description="It had been started before.")
@blueprint.doc(parameters=[_KEY])
def start(body: Json) -> tuple[Json, int]:
    """Start a run. Sending the same again is safe."""
    intent = Intent(**{**body, "id": _id_of(body)})
    [(_, is_new)] = start_runs(engine(), actor(), [intent], field="")
    return _view(intent.id), 201 if is_new else 200


@blueprint.post("/run-previews")
@blueprint.arguments(schemas.PreviewedRun)
@blueprint.response(200, schemas.Preview)
def preview(body: Json) -> Json:
    """Check a run without starting it, and list the unfinished runs that it would repeat."""
    intent, who = Intent(**body), actor()
    with engine().read_only() as uow:
        if errors := errors_in(uow.definitions, intent):
            raise Invalid(errors)
        owner = None if who.sees_evidence else who.name
        alike = [
            uow.journal(number)
            for state in (RunState.OPEN, RunState.PROPOSED)
            for number in list_runs(
                uow.conn,
                RunFilter(intent.workflow, state, owner, intent.digest),
                0,
                _MOST_ALIKE,
                who.name,
            )[0]
        ]
        return {"alike": [run_view(each, who) for each in alike if each.run.id != intent.id]}


@blueprint.post("/run-batches")
@blueprint.arguments(schemas.NewRuns)
@blueprint.arguments(schemas.BatchQuery, location="query")
@blueprint.response(201, schemas.StartedRuns)
@blueprint.alt_response(200, schema=schemas.StartedRuns, description="A dry run found no fault.")
def start_batch(body: Json, query: Json) -> tuple[Json, int]:
    """Start up to 1,000 runs: all of them, or none."""
    file = file_rows.file_of(query, body["runs"])
    intents = [_intent(run, file) for run in body["runs"]]
    more = {}
    try:
        if query["dry_run"]:
            if file:
                check_revision(engine(), file, query["revision"])
            existing = check_runs(engine(), actor(), intents)
            items = [{"id": run.id, "state": run.state, "created": False} for run in existing]
            return {"items": items, "count": len(items)}, 200
        if file:
            started, more["revision"] = start_rows(
                engine(), actor(), file, query["revision"], intents
            )
        else:
            started = start_runs(engine(), actor(), intents)
    except StaleMatch:
        raise Problem(409, "stale_revision", MATCH_AGAIN) from None
    items = [{"id": run.id, "state": run.state, "created": is_new} for run, is_new in started]
    return {"items": items, "count": len(items), **more}, 201


@blueprint.post("/row-matches")
@blueprint.arguments(schemas.FileRows)
@blueprint.response(200, schemas.RowMatches)
def match_rows(body: Json) -> Json:
    """Say which rows of a file already ran under its name, and how to start the others."""
    return file_rows.matches(body)


@blueprint.get("/runs")
@blueprint.arguments(RunQuery, location="query")
@blueprint.response(200, schemas.RunPage)
def index(query: Json) -> Response:
    """List runs, newest first. An initiator sees only their own."""
    offset, limit = query.pop("offset"), query.pop("limit")
    if not actor().sees_evidence:
        query["initiator"] = actor().name
    with engine().read_only() as uow:
        numbers, total = list_runs(
            uow.conn, RunFilter(**query), offset, limit, actor().name, with_ours=False
        )
        return page_of_runs(uow, page(numbers, total, offset, limit))


@blueprint.get("/runs/<id:run_id>")
@blueprint.response(200, schemas.Run)
def show(run_id: str) -> Json:
    """Read a run."""
    return _view(run_id)


class _Deferred(Intent):
    """An intent whose input is parsed on demand, so that a large batch holds one at a time."""

    @property
    def input(self) -> Any:
        return vars(self)["input"].value()


def _intent(run: Json, file: File | None) -> Intent:
    kind = _Deferred if isinstance(run["input"], Unparsed) else Intent
    equal_before = run.pop("equal_before", None)
    intent = kind(**run)
    # An invalid input has no digest. The check of the batch refuses it, and names the field.
    if file and equal_before is not None and not any(values.flaws(intent.input)):
        return kind(**{**run, "id": file.id_of(content_of(intent.input), equal_before)})
    return intent


def _view(run_id: str) -> Json:
    with engine().read_only() as uow:
        return run_view(visible_run(uow, actor(), run_id), actor())


def _id_of(body: Json) -> str:
    # The IETF draft puts the header's value in quotes, and Stripe does not.
    key = request.headers.get("Idempotency-Key", "").strip().strip('"')
    if given := body.get("id"):
        return str(given)
    if not key:
        message = "Give an id, or an Idempotency-Key header, so that a repeat is safe."
        raise Invalid({"id": [message]})
    if not ID.match(key):
        raise Invalid({"id": ["An Idempotency-Key must be 1 to 100 of A-Z, a-z, 0-9 and . _ : -."]})
    return key
