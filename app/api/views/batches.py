"""Endpoints that list batches and count their runs."""

import functools

from flask import Response

from app.api import polls
from app.api.context import Blueprint, View, actor, engine
from app.api.schemas import batches as schemas
from app.api.schemas.fields import page
from app.engine.errors import NotFound
from app.policy.model.batches import FINISHED, BatchOutcome
from app.storage.queries import batches
from app.values import Json
from app.wording.batches import LABELS, MEANINGS, NO_SUCH_BATCH, progress

blueprint = Blueprint("batches", __name__, description="Runs that were started under one label.")


def _shared_among_equals(view: View) -> View:
    """Share a poll's answer, after narrowing an initiator's query to their own runs."""
    shared = polls.shared(period=lambda query: 60)(view)

    @functools.wraps(view)
    def answer(query: Json, **path: str) -> Response:
        own = {} if actor().sees_evidence else {"initiator": actor().name}
        response: Response = shared({**query, **path, **own})
        return response

    return answer


@blueprint.get("/batches")
@blueprint.arguments(schemas.BatchesQuery, location="query")
@_shared_among_equals
@blueprint.response(200, schemas.BatchPage)
def index(query: Json) -> Json:
    """List batches, the one with the newest run first. An initiator sees only their own runs."""
    initiator, offset, limit = query["initiator"], query["offset"], query["limit"]
    with engine().store.read() as conn:
        names, total = batches.page_of_names(conn, initiator, offset, limit, actor().workflows)
        items = [_view(batches.totals(conn, name, initiator, actor().workflows)) for name in names]
    return page(items, total, offset, limit)


@blueprint.get("/batches/<id:name>")
@blueprint.arguments(schemas.TotalsQuery, location="query")
@_shared_among_equals
@blueprint.response(200, schemas.Batch)
def show(query: Json) -> Json:
    """Count a batch's runs by outcome. `GET /runs` lists them, by `batch` and `outcome`."""
    with engine().store.read() as conn:
        return _view(batches.totals(conn, query["name"], query["initiator"], actor().workflows))


def _view(batch: batches.BatchTotals | None) -> Json:
    if batch is None:
        raise NotFound(NO_SUCH_BATCH)
    total, finished = batch.counts.total(), sum(batch.counts[name] for name in FINISHED)
    return {
        "name": batch.name,
        "started_at": batch.started_at,
        "total": total,
        "finished": finished,
        "text": progress(finished, total),
        "outcomes": [
            {"name": n, "label": LABELS[n], "text": MEANINGS[n], "count": batch.counts[n]}
            for n in BatchOutcome
        ],
    }
