"""The endpoint that says who else has a step open."""

from app import presence
from app.api.context import Blueprint, actor, engine
from app.api.schemas.steps import Viewers
from app.engine.commands.submit import visible_run
from app.policy.model.enums import Role
from app.values import Json

blueprint = Blueprint("viewers", __name__, description="Who else is reading a step.")


@blueprint.put("/runs/<id:run_id>/steps/<id:name>/viewers")
@blueprint.response(200, Viewers)
def arrive(run_id: str, name: str) -> Json:
    """Say that you are reading a step, and learn who else has been in the last 20 seconds."""
    who = actor(Role.OPERATOR)
    with engine().read_only() as uow:
        visible_run(uow, who, run_id, name)
    step = repr((engine().store.backend.name, run_id, name))
    return {"others": presence.arrive(step, who.name, uow.now)}
