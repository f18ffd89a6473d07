"""Endpoints that preview a bulk action, submit it in batches and report its progress."""

from urllib.parse import urlencode

from flask import request

from app.api.context import Blueprint, actor, engine
from app.api.projections.bulk import bulk_view
from app.api.schemas import bulk as schemas
from app.api.schemas.fields import page
from app.api.schemas.filters import StepFilter
from app.engine.commands import bulk as work
from app.engine.errors import Invalid
from app.policy.actions.bulk import ROLE
from app.policy.model.enums import ActionName, Role
from app.storage.runtime import bulks
from app.storage.runtime.bulks import Bulk
from app.values import Json

blueprint = Blueprint("bulk", __name__, description="Check, retry or stop many steps at once.")


@blueprint.post("/bulk-actions")
@blueprint.arguments(schemas.NewBulk)
@blueprint.arguments(StepFilter, location="query")
@blueprint.response(201, schemas.Bulk)
def preview(body: Json, query: Json) -> Json:
    """Preview an action on the steps that the filters match. No step changes."""
    who = actor(ROLE)
    if empty := [name for name, value in query.items() if value is None]:
        # A listing can ignore an empty filter. Here, that would act on more steps than intended.
        raise Invalid({empty[0]: ["It is empty."]})
    filters = urlencode(sorted(request.args.items(multi=True)))
    asked = work.Request(body["id"], ActionName(body["action"]), filters, body.get("reason"))
    return _view(work.preview(engine(), who, asked, query))


@blueprint.post("/bulk-actions/<id:bulk_id>/advance")
@blueprint.response(200, schemas.Bulk)
def advance(bulk_id: str) -> Json:
    """Submit the next operations, up to 100. Call it until `pending` is 0. A repeat is safe."""
    return _view(work.advance(engine(), actor(ROLE), bulk_id))


@blueprint.get("/bulk-actions/<id:bulk_id>")
@blueprint.response(200, schemas.Bulk)
def show(bulk_id: str) -> Json:
    """Read a preview and its progress."""
    actor(Role.VIEWER)
    with engine().store.read() as conn:
        bulk = work.stored(conn, bulk_id)
    return _view(bulk)


@blueprint.get("/bulk-actions/<id:bulk_id>/steps")
@blueprint.arguments(schemas.MemberQuery, location="query")
@blueprint.response(200, schemas.MemberPage)
def members(query: Json, bulk_id: str) -> Json:
    """List the included steps, each with its previewed revision and its outcome."""
    actor(Role.VIEWER)
    chosen, offset, limit = query.get("outcome", []), query["offset"], query["limit"]
    with engine().store.read() as conn:
        bulk, counts = work.stored(conn, bulk_id), bulks.count_outcomes(conn, bulk_id)
        items = [
            {**each._asdict(), "outcome": outcome, "operation_id": work.operation_id(bulk, each)}
            for each, outcome in bulks.members(conn, bulk_id, chosen, offset, limit)
        ]
    total = sum(size for outcome, size in counts.items() if outcome in (chosen or counts))
    return page(items, total, offset, limit)


def _view(bulk: Bulk) -> Json:
    with engine().read_only() as uow:
        return bulk_view(uow, bulk, actor())
