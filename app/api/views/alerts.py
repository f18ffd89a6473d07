"""The endpoint that sends a trial alert."""

from app.api.context import Blueprint, actor, engine
from app.api.projections.runs import run_view
from app.api.schemas import runs as schemas
from app.engine.alerts.dispatcher import send_trial
from app.engine.commands.submit import visible_run
from app.policy.model.enums import Role
from app.values import Json

blueprint = Blueprint("alerts", __name__, description="Notifications for the team.")


@blueprint.post("/trial-alerts")
@blueprint.response(201, schemas.Run)
def trial() -> Json:
    """Send a trial alert to every receiver. The answer is the run that sends it."""
    who = actor(Role.OPERATOR)
    run_id = send_trial(engine())
    with engine().read_only() as uow:
        return run_view(visible_run(uow, who, run_id), who)
