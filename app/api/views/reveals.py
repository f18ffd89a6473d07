"""The endpoint that reveals a sensitive value."""

from app import values
from app.api.context import Blueprint, actor, engine
from app.api.schemas.steps import Reveal
from app.engine.masking.reveal import reveal
from app.policy.access import REVEALS
from app.values import Json

blueprint = Blueprint("reveals", __name__, description="Sensitive values. Each reveal is audited.")


@blueprint.post("/runs/<id:run_id>/reveals")
@blueprint.arguments(Reveal)
@blueprint.response(200, Reveal)
def create(body: Json, run_id: str) -> Json:
    """Show one of the fields that a run or a step lists as `sensitive`. Each call is recorded."""
    value = reveal(engine(), actor(REVEALS), run_id, body["step"], body["field"])
    text = value if isinstance(value, str) else values.pretty(value)
    return {**body, "value": value, "text": text}
