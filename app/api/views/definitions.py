"""Endpoints that read the definitions, and pause or resume an adapter or a workflow."""

from app.api.context import Blueprint, actor, engine
from app.api.projections.definitions import definitions_view
from app.api.projections.input_entries import start_form
from app.api.schemas import definitions as schemas
from app.engine.commands import controls
from app.policy.access import PAUSES, RESUMES
from app.policy.model.enums import Role
from app.policy.privacy import sensitive_paths
from app.storage.runtime import workers
from app.values import Json

blueprint = Blueprint("definitions", __name__, description="Contracts, workflows and pauses.")
_PAUSE = "/pauses/<any(adapter, workflow):kind>/<id:name>"


@blueprint.get("/definitions")
@blueprint.response(200, schemas.Definitions)
def show() -> Json:
    """Read each contract in words, with pauses and workers."""
    actor(Role.VIEWER)
    return _view()


@blueprint.get("/workflows")
@blueprint.response(200, schemas.Workflows)
def workflows() -> Json:
    """List the workflows that can be started, with their input schemas."""
    found = [each for each in _view()["workflows"] if actor().may_use(each["name"])]
    for each in found:
        sensitive = sensitive_paths.parse(each["sensitive"])
        each["input_form"] = start_form(each["input_schema"], sensitive)
    return {"items": found}


@blueprint.put(_PAUSE)
@blueprint.arguments(schemas.NewPause, required=False)
@blueprint.response(200, schemas.Definitions)
def pause(body: Json, kind: str, name: str) -> Json:
    """Pause an adapter or a workflow. Lookups go on."""
    controls.pause(engine(), kind, name, actor(PAUSES).name, **body)
    return _view()


@blueprint.delete(_PAUSE)
@blueprint.arguments(schemas.ExpectedPause, location="query")
@blueprint.response(200, schemas.Definitions)
def resume(query: Json, kind: str, name: str) -> Json:
    """Resume an adapter or a workflow."""
    controls.resume(engine(), kind, name, actor(RESUMES).name, **query)
    return _view()


def _view() -> Json:
    with engine().read_only() as uow:
        view = definitions_view(uow.definitions, uow.stored_state.pauses)
        claiming = [each for each in workers.sightings(uow.conn) if each.claims]
        return {**view, "workers": claiming, "replaced_file": uow.stored_state.replaced_file}
