"""Endpoints that guard a call which the caller's own job makes."""

import os
from functools import partial

from flask import request

from app.adapters.external.report import JobReport
from app.api.context import Blueprint, actor, checks_token_in_transaction, engine
from app.api.projections.guards import answer
from app.api.schemas import guards as schemas
from app.api.schemas.runs import TRACEPARENT
from app.engine.commands.accounts import require_workflows
from app.engine.commands.start import NO_ID, Intent, errors_in, own_id
from app.engine.errors import Invalid
from app.engine.inbound import external_jobs
from app.policy.model.enums import Outcome
from app.policy.model.trace_context import HEADER, traceparent_in
from app.values import Json

blueprint = Blueprint("guards", __name__, description="Writes that your own job makes.")


@blueprint.put("/guards/<id:guard_id>")
@checks_token_in_transaction
@blueprint.arguments(schemas.Asking)
@blueprint.response(200, schemas.Answer)
@blueprint.doc(parameters=[TRACEPARENT])
def begin(body: Json, guard_id: str) -> Json:
    """Ask to make a step's call. Use a new id for each delivery, and the same one to ask again."""
    guard, intent = _guard(guard_id, body), None
    if "workflow" in body:
        given, is_test = body.get("input", {}), body.get("test", False)
        intent = Intent(guard.run, body["workflow"], given, is_test, traceparent=guard.traceparent)
    return external_jobs.begin(engine(), guard, body["step"], intent, partial(answer, guard))


@blueprint.put("/guards/<id:guard_id>/report")
@checks_token_in_transaction
@blueprint.arguments(schemas.Report)
@blueprint.response(200, schemas.Answer)
def report(body: Json, guard_id: str) -> Json:
    """Say what became of the call. The first report counts, however late it comes."""
    guard = _guard(guard_id, body)
    said = {name: value for name, value in body.items() if name not in ("run", "workflow", "input")}
    job_report = JobReport(**{**said, "outcome": Outcome(body["outcome"])})
    return external_jobs.report(engine(), guard, job_report, partial(answer, guard))


@blueprint.post("/guards/<id:guard_id>/overruns")
@blueprint.arguments(schemas.OfRun)
@blueprint.response(200, schemas.NextNotice)
def overrun(body: Json, guard_id: str) -> Json:
    """Say that the call has outlasted its timeout and is still running."""
    return {"notice_in": external_jobs.overrun(engine(), _guard(guard_id, body))}


def _guard(guard_id: str, body: Json) -> external_jobs.Guard:
    run, traceparent = body.get("run") or _own_id(body), traceparent_in(request.headers.get(HEADER))
    return external_jobs.Guard(guard_id, run, actor(), os.environ, traceparent)


def _own_id(body: Json) -> str:
    name, given = body["workflow"], body.get("input", {})
    require_workflows(actor(), name)
    with engine().read_only() as uow:
        if (made := own_id(uow.definitions, name, given)) != NO_ID:
            return made
        errors = errors_in(uow.definitions, Intent(NO_ID, name, given))
    raise Invalid({"run" if field == "id" else field: said for field, said in errors.items()})
