"""The endpoint that gives a waiting step its signal."""

from app.api.context import Blueprint, actor, engine
from app.api.problems import Problem
from app.api.projections.runs import run_view
from app.api.schemas import runs as schemas
from app.engine.commands.signals import send_signal
from app.engine.commands.submit import visible_run
from app.values import Json
from app.wording.flow import SIGNAL_REFUSALS

blueprint = Blueprint("signals", __name__, description="What steps with `wait_for` wait for.")


@blueprint.post("/runs/<id:run_id>/signals/<name>")
@blueprint.arguments(schemas.NewSignal)
@blueprint.response(200, schemas.Run)
def send(body: Json, run_id: str, name: str) -> Json:
    """Send a signal. One that comes early is kept, and sending the same again is safe."""
    verdict = send_signal(engine(), actor(), run_id, name, body["id"], body["data"])
    if refusal := SIGNAL_REFUSALS.get(verdict):
        raise Problem(409, *refusal)
    with engine().read_only() as uow:
        return run_view(visible_run(uow, actor(), run_id), actor())
