"""Endpoints that read steps and add notes."""

from app.api import polls
from app.api.context import Blueprint, actor, engine
from app.api.projections.rows import rows
from app.api.projections.steps import detail
from app.api.schemas import steps as schemas
from app.api.schemas.fields import page
from app.api.schemas.filters import StepQuery
from app.engine.commands.submit import add_note, visible_run
from app.policy.events import NoteAdded
from app.policy.model.enums import Role
from app.storage.queries import listings, masked_search
from app.values import Json
from app.wording.search import NARROWED_SEARCHES

blueprint = Blueprint("steps", __name__, description="The unit of recovery, with its evidence.")


@blueprint.get("/steps")
@blueprint.arguments(StepQuery, location="query")
@polls.shared(period=lambda query: 1)  # Whether a retry is safe depends on the time.
@blueprint.response(200, schemas.StepPage)
def index(query: Json) -> Json:
    """List steps. Filters combine, and one with fixed values may be repeated."""
    actor(Role.VIEWER)
    sort, offset, limit = query.pop("sort"), query.pop("offset"), query.pop("limit")
    with engine().read_only() as uow:
        positions, total = listings.page_of_steps(uow.conn, query, sort, offset, limit)
        listed = page(rows(uow, positions), total, offset, limit)
        if text := query.get("query"):
            read_as = masked_search.read_as(uow.conn, text)
            listed["search"] = {"read_as": read_as, "note": NARROWED_SEARCHES.get(read_as)}
        return listed


@blueprint.get("/runs/<id:run_id>/steps/<id:name>")
@blueprint.arguments(schemas.DetailQuery, location="query")
@blueprint.response(200, schemas.StepDetail)
def show(query: Json, run_id: str, name: str) -> Json:
    """Read a step with its evidence, actions and timeline."""
    who = actor(Role.VIEWER)
    with engine().read_only() as uow:
        return detail(visible_run(uow, who, run_id, name), name, who, query["before"])


@blueprint.post("/runs/<id:run_id>/steps/<id:name>/notes")
@blueprint.arguments(schemas.Note)
@blueprint.response(201, schemas.Note)
def note(body: Json, run_id: str, name: str) -> Json:
    """Add a note to a step. A note is not evidence, and does not change the revision."""
    added = NoteAdded(body["text"], body.get("operation_id"))
    event = add_note(engine(), actor(Role.OPERATOR), run_id, name, added)
    return {"id": event, "author": actor().name, **body}
