"""Endpoints that list the circuit breakers, and ask for a trial."""

from app.api.context import Blueprint, actor, engine
from app.api.schemas import breakers as schemas
from app.engine.commands import controls
from app.policy.model.enums import Role
from app.policy.rules.traffic.outages import REQUESTS_TRIALS
from app.values import Json

blueprint = Blueprint("breakers", __name__, description="Destinations that are not answering.")


@blueprint.get("/breakers")
@blueprint.response(200, schemas.Breakers)
def show() -> Json:
    """List the circuit breaker of every adapter that has one."""
    actor(Role.VIEWER)
    with engine().read_only() as uow:
        return {"items": [each._asdict() for each in uow.traffic.statuses()]}


@blueprint.post("/breakers/<id:adapter>/trials")
@blueprint.response(200, schemas.Breaker)
def request_trial(adapter: str) -> Json:
    """Let the next trial go without the usual wait. A closed breaker stays as it is."""
    controls.request_trial(engine(), adapter, actor(REQUESTS_TRIALS).name)
    with engine().read_only() as uow:
        return uow.traffic.status(adapter)._asdict()
