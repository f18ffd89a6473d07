"""Serves the HTML shells of the list of batches and of one batch."""

from flask import Blueprint, render_template

from app.api.context import actor, engine
from app.engine.errors import NotFound
from app.storage.queries.batches import is_known
from app.wording.batches import LABELS, NO_SUCH_BATCH

blueprint = Blueprint("batch_pages", __name__)
blueprint.app_context_processor(lambda: {"batch_outcomes": LABELS})


@blueprint.get("/batches")
def index() -> str:
    return render_template("batches.html")


@blueprint.get("/batches/<id:name>")
def show(name: str) -> str:
    with engine().store.read() as conn:
        if not is_known(conn, name, None if actor().sees_evidence else actor().name):
            raise NotFound(NO_SUCH_BATCH)
    return render_template("batch.html", name=name)
