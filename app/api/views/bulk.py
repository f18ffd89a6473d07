"""Endpoints that preview, confirm, cancel and list bulk actions."""

from urllib.parse import urlencode

from flask import request

from app.api.context import Blueprint, actor, engine
from app.api.projections.bulk import bulk_row, bulk_view, member_view
from app.api.schemas import bulk as schemas
from app.api.schemas.fields import page
from app.api.schemas.filters import StepFilter
from app.engine.commands import bulk as work
from app.engine.commands import bulk_preview
from app.engine.errors import Invalid
from app.policy.actions.bulk import ROLE
from app.policy.model.enums import ActionName, Role
from app.storage.accounts.accounts import digest_of
from app.storage.runtime import bulks
from app.values import Json

blueprint = Blueprint("bulk", __name__, description="Take one action on many steps at once.")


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
    action = ActionName(body["action"])
    asked = bulk_preview.Request(body["id"], action, filters, body.get("reason"))
    bulk_preview.preview(engine(), who, asked, query)
    return view_of(asked.id)


@blueprint.post("/bulk-actions/<id:bulk_id>/advance")
@blueprint.arguments(schemas.BulkConfirmation, required=False)
@blueprint.response(200, schemas.Bulk)
def advance(body: Json, bulk_id: str) -> Json:
    """Confirm a preview and submit some operations. The server does the rest. A repeat is safe."""
    given = request.authorization
    token = digest_of(given.token) if given and given.type == "bearer" and given.token else None
    work.confirm(engine(), actor(ROLE), bulk_id, token, body.get("reason"))
    work.advance(engine(), bulk_id)
    return view_of(bulk_id)


@blueprint.post("/bulk-actions/<id:bulk_id>/cancel")
@blueprint.response(200, schemas.Bulk)
def cancel(bulk_id: str) -> Json:
    """Submit no more operations. Those that were accepted stand. A repeat is safe."""
    work.cancel(engine(), actor(ROLE), bulk_id)
    return view_of(bulk_id)


@blueprint.get("/bulk-actions")
@blueprint.arguments(schemas.BulkQuery, location="query")
@blueprint.response(200, schemas.BulkPage)
def listing(query: Json) -> Json:
    """List the bulk actions in these states, or else all confirmed ones, newest first."""
    actor(Role.VIEWER)
    offset, limit = query["offset"], query["limit"]
    with engine().store.read() as conn:
        found, total = bulks.newest_first(conn, query.get("state", []), offset, limit)
        return page([bulk_row(conn, *each) for each in found], total, offset, limit)


@blueprint.get("/bulk-actions/<id:bulk_id>")
@blueprint.response(200, schemas.Bulk)
def show(bulk_id: str) -> Json:
    """Read a preview and its progress."""
    actor(Role.VIEWER)
    return view_of(bulk_id)


@blueprint.get("/bulk-actions/<id:bulk_id>/steps")
@blueprint.arguments(schemas.MemberQuery, location="query")
@blueprint.response(200, schemas.MemberPage)
def members(query: Json, bulk_id: str) -> Json:
    """List the steps with an outcome or in a group, or else all the included steps."""
    actor(Role.VIEWER)
    with engine().store.read() as conn:
        bulk, status = work.stored(conn, bulk_id)
        found, total = bulks.page_of_members(conn, bulk_id, status.state, query)
    return page([member_view(bulk, each) for each in found], total, query["offset"], query["limit"])


def view_of(bulk_id: str) -> Json:
    with engine().read_only() as uow:
        return bulk_view(uow, *work.stored(uow.conn, bulk_id), actor())
