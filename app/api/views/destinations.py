"""The endpoint that describes each adapter's destination."""

from app.api import polls
from app.api.context import Blueprint, actor, engine
from app.api.projections.destinations import destinations_view
from app.api.schemas import destinations as schemas
from app.policy.model.enums import Role
from app.values import Json

blueprint = Blueprint("destinations", __name__, description="How each destination is doing.")


@blueprint.get("/destinations")
@blueprint.arguments(schemas.DestinationQuery, location="query")
@polls.shared(period=lambda _: 60.0)
@blueprint.response(200, schemas.Destinations)
def show(_: Json) -> Json:
    """List each adapter's health, its last day of calls, and what its contract lacks."""
    actor(Role.VIEWER)
    with engine().read_only() as uow:
        return {"items": destinations_view(uow)}
