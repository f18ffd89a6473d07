"""Endpoints that start and read runs."""

from functools import partial
from itertools import islice
from typing import Any

from flask import Response, request

from app import values
from app.api.bodies import Unparsed
from app.api.context import Blueprint, actor, checks_token_in_transaction, engine
from app.api.problems import Problem
from app.api.projections.input_details import with_details
from app.api.projections.outline import Paging
from app.api.projections.runs import brief_view, run_view
from app.api.schemas import runs as schemas
from app.api.schemas.fields import ID, page
from app.api.schemas.filters import RunQuery
from app.api.views import file_rows
from app.api.views.run_pages import page_of_runs
from app.definitions.model import Definitions
from app.engine.commands.accounts import require_workflows
from app.engine.commands.file_rows import (
    StaleMatch,
    check_revision,
    content_of,
    refuse_renumbered,
    start_rows,
)
from app.engine.commands.run_requests import start_run
from app.engine.commands.start import (
    NO_ID,
    IdsInUse,
    Intent,
    check_runs,
    errors_in,
    makes_ids,
    own_id,
    start_runs,
)
from app.engine.commands.submit import visible_run
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import Invalid
from app.policy.model.enums import RunState
from app.policy.model.trace_context import HEADER, traceparent_in
from app.policy.rules.files.file_rows import File
from app.storage.queries.listings import RunFilter, latest_event_if_large, list_runs
from app.storage.runtime.runs import numbers_of
from app.values import Json
from app.wording.file_rows import MATCH_AGAIN

blueprint = Blueprint("runs", __name__, description="One intent each, with its steps.")
_MOST_ALIKE, _MOST_CONFLICTS = 5, 100
_FRESH_FOR = 20  # Seconds for which the brief view of a large run with no new event is not rebuilt.
_KEY = {"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}


@blueprint.post("/runs")
@checks_token_in_transaction
@blueprint.arguments(schemas.NewRun)
@blueprint.response(201, schemas.Run)
@blueprint.alt_response(200, schema=schemas.Run, description="It had been started before.")
@blueprint.doc(parameters=[_KEY, schemas.TRACEPARENT])
def start(body: Json) -> tuple[Json, int]:
    """Start a run. Sending the same again is safe."""
    require_workflows(actor(), body["workflow"])  # Before its definition is asked for an id.
    intent = Intent(**{**body, "id": _id_of(body), "traceparent": _traceparent()})
    view, is_new = start_run(engine(), actor(), intent, partial(run_view, actor=actor()))
    return view, 201 if is_new else 200


@blueprint.post("/run-previews")
@blueprint.arguments(schemas.NewRun)
@blueprint.response(200, schemas.Preview)
def preview(body: Json) -> Json:
    """Check a run without starting it, and list the unfinished runs that it would repeat."""
    who = actor()
    require_workflows(who, body["workflow"])
    with engine().read_only() as uow:
        intent = _intent(body, None, uow.definitions)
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
        others = [with_details(j, run_view(j, who)) for j in alike if j.run.id != intent.id]
        return {"id": intent.id, "alike": others}


@blueprint.post("/run-batches")
@blueprint.arguments(schemas.NewRuns)
@blueprint.arguments(schemas.BatchQuery, location="query")
@blueprint.arguments(schemas.TraceHeader, location="headers")
@blueprint.response(201, schemas.StartedRuns)
@blueprint.alt_response(200, schema=schemas.StartedRuns, description="A dry run found no fault.")
def start_batch(body: Json, query: Json, headers: Json) -> tuple[Json, int]:
    """Start up to 1,000 runs: all of them, or none."""
    file = file_rows.file_of(query, body["runs"])
    with engine().read_only() as uow:
        definitions = uow.definitions
    if traceparent := traceparent_in(headers.get(HEADER)):
        for run in body["runs"]:
            run["traceparent"] = run.get("traceparent") or traceparent
    intents = [_intent(run, file, definitions) for run in body["runs"]]
    more: Json = {}
    try:
        if not file:
            refuse_renumbered(engine(), actor(), intents)
        if query["dry_run"]:
            if file:
                check_revision(engine(), file, query["revision"])
            existing = check_runs(engine(), actor(), intents)
            items = [{"id": run.id, "state": run.state, "created": False} for run in existing]
            if not file and not all("id" in run for run in body["runs"]):
                more["ids"] = [intent.id for intent in intents]
            return {"items": items, "count": len(items), **more}, 200
        if file:
            started, more["revision"] = start_rows(
                engine(), actor(), file, query["revision"], intents
            )
        else:
            started = start_runs(engine(), actor(), intents)
    except StaleMatch:
        raise Problem(409, "stale_revision", MATCH_AGAIN) from None
    except IdsInUse as taken:
        errors = dict(islice(taken.errors.items(), _MOST_CONFLICTS))
        raise Problem(409, taken.code, str(taken), errors=errors) from None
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
    query["among_workflows"] = actor().workflows
    with engine().read_only() as uow:
        numbers, total = list_runs(
            uow.conn, RunFilter(**query), offset, limit, actor().name, with_ours=False
        )
        return page_of_runs(uow, page(numbers, total, offset, limit))


@blueprint.get("/runs/<id:run_id>")
@blueprint.arguments(schemas.ViewQuery, location="query")
@blueprint.response(200, schemas.Run)
def show(query: Json, run_id: str) -> Json | Response | tuple[Json, int, dict[str, str]]:
    """Read a run."""
    if not query["brief"]:
        with engine().read_only() as uow:
            return run_view(visible_run(uow, actor(), run_id), actor())
    with engine().read_only() as uow:
        tag = _tag_if_large(uow, run_id)
        headers = {"ETag": f'"{tag}"'} if tag else {}
        if tag and request.if_none_match.contains_weak(tag):
            return Response(status=304, headers=headers)
        paging = Paging(query["list"], query["page"])
        journal = visible_run(uow, actor(), run_id)
        return with_details(journal, brief_view(journal, actor(), paging)), 200, headers


def _tag_if_large(uow: UnitOfWork, run_id: str) -> str | None:
    """Return an ETag that needs none of a large run's steps, so that polling it is cheap.

    Time alone, or a breaker, can change a sentence, so the tag also expires.
    """
    who = actor()
    latest = latest_event_if_large(uow.conn, run_id, None if who.sees_evidence else who.name)
    if latest is None or who.workflows is not None:  # A 304 would skip the token's limit.
        return None
    period = int(uow.now // _FRESH_FOR)
    return values.digest([latest, uow.stored_state.stamp, period, who.name, str(who.role)])


class _Deferred(Intent):
    """An intent whose input is parsed on demand, so that a large batch holds one at a time."""

    @property
    def input(self) -> Any:
        return super().input.value()


def _intent(run: Json, file: File | None, definitions: Definitions) -> Intent:
    kind = _Deferred if isinstance(run["input"], Unparsed) else Intent
    equal_before = run.pop("equal_before", None)
    intent = kind(**{"id": NO_ID, **run})
    # An invalid input has no digest. The check of the batch refuses it, and names the field.
    if file and equal_before is not None and not any(values.flaws(intent.input)):
        return kind(**{**run, "id": file.id_of(content_of(intent.input), equal_before)})
    if intent.id == NO_ID:
        return kind(**run, id=own_id(definitions, intent.workflow, intent.input))
    return intent


def _traceparent() -> str | None:
    return traceparent_in(request.headers.get(HEADER))


def _id_of(body: Json) -> str:
    # The IETF draft puts the header's value in quotes, and Stripe does not.
    key = request.headers.get("Idempotency-Key", "").strip().strip('"')
    if given := body.get("id"):
        return str(given)
    with engine().read_only() as uow:
        # A key that names a run is a repeat from before the workflow made its own ids.
        is_repeat = bool(ID.match(key) and numbers_of(uow.conn, [key]))
        if makes_ids(uow.definitions, body["workflow"]) and not is_repeat:
            return own_id(uow.definitions, body["workflow"], body["input"])
    if not key:
        message = "Give an id, or an Idempotency-Key header, so that a repeat is safe."
        raise Invalid({"id": [message]})
    if not ID.match(key):
        raise Invalid({"id": ["An Idempotency-Key must be 1 to 100 of A-Z, a-z, 0-9 and . _ : -."]})
    return key
