"""Endpoints that preview and carry out an erasure."""

from app.api.context import Blueprint, actor, engine
from app.api.problems import Problem
from app.api.schemas import erasures as schemas
from app.engine.maintenance import erasure
from app.policy.access import ERASES
from app.policy.privacy.mentions import Sought
from app.storage.maintenance.erasure import compact
from app.values import Json
from app.wording import erasure as words

blueprint = Blueprint("erasures", __name__, description="Remove one person's data from runs.")


@blueprint.post("/erasures/preview")
@blueprint.arguments(schemas.ErasureSelection)
@blueprint.response(200, schemas.ErasurePreview)
def preview(body: Json) -> Json:
    """List a page of the chosen runs, and say of each whether it can be erased."""
    wanted = erasure.Selection(body.get("runs", ()), _sought(body), body.get("filters", {}))
    page = erasure.preview(engine(), actor(ERASES).name, wanted, body["after"])
    return {**page._asdict(), "items": [*map(_shown, page.items)]}


@blueprint.post("/erasures")
@blueprint.arguments(schemas.NewErasure)
@blueprint.response(200, schemas.Erasure)
def erase(body: Json) -> Json:
    """Erase previewed runs, unless they have changed since. A repeat is safe."""
    previewed = {each["id"]: each["last_event"] for each in body["runs"]}
    items = erasure.erase(engine(), actor(ERASES).name, previewed, body["reason"], _sought(body))
    return {"items": [*map(_shown, items)], "needs_cleanup": engine().store.file is not None}


@blueprint.post("/erasures/cleanup")
@blueprint.arguments(schemas.NewCleanup)
@blueprint.response(200, schemas.Cleanup)
def clean_up(body: Json) -> Json:
    """After the last erasure, remove the copies in SQLite's unused space and write-ahead log.

    The answer is 409 if a copy may remain.
    """
    actor(ERASES)
    store = engine().store
    is_compacted, is_log_empty = compact(store, body["compact"]), store.empty_log()
    if not is_compacted:
        raise Problem(409, "not_compacted", words.NOT_COMPACTED)
    if not is_log_empty:
        raise Problem(409, "log_in_use", words.LOG_IN_USE)
    return {"cleanup": "done"}


def _sought(body: Json) -> Sought | None:
    return Sought(body["query"], body.get("field")) if body.get("query") else None


def _shown(item: erasure.Item) -> Json:
    return {**item._asdict(), "why": words.STATUSES[item.status]}
