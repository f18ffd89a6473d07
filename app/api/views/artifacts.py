"""The endpoint that downloads the output of a computation."""

from flask import Response

from app.adapters.replies.artifact import unpacked
from app.api.context import Blueprint, actor, engine
from app.api.problems import Problem
from app.engine.commands.submit import FORBIDDEN, visible_run
from app.engine.errors import NotFound
from app.policy.model.enums import Role
from app.policy.privacy.sensitive_paths import MASK
from app.policy.rules.reports import kept_for
from app.wording.sensitive import OUTPUT_HIDDEN

blueprint = Blueprint("artifacts", __name__, description="The outputs of computations.")
# The destination's content type is ignored, so that a browser never renders the output as a page of
# the console.
_BYTES = "application/octet-stream"


@blueprint.get("/runs/<id:run_id>/steps/<id:name>/artifact")
@blueprint.response(200, {"type": "string", "format": "binary"}, content_type=_BYTES)
def download(run_id: str, name: str) -> Response:
    """Download a `compute` step's output. Its SHA-256 is the step's reference."""
    who = actor(Role.VIEWER)
    with engine().read_only() as uow:
        journal = visible_run(uow, who, run_id, name)
        own = (event for event in uow.events(journal.number) if event.step == name)
        observation = kept_for(journal.run.steps[name], own)
        if observation is None or observation.artifact is None:
            raise NotFound("No output is kept for this step.")
        if (artifact := journal.payload(observation.artifact)) == MASK:
            raise Problem(403, FORBIDDEN, OUTPUT_HIDDEN)
    filename, content = unpacked(artifact)
    response = Response(content, mimetype=_BYTES)
    response.headers.set("Content-Disposition", "attachment", filename=filename)
    return response
