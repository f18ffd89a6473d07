"""The endpoint for the summary of the worklist."""

import math

from app.api import polls
from app.api.context import Blueprint, actor, engine
from app.api.schemas.summary import Summary, SummaryQuery
from app.policy.model.enums import Role
from app.storage.queries import overview
from app.values import Json
from app.wording.states import CATEGORIES

blueprint = Blueprint("summary", __name__, description="The whole filtered backlog, counted.")


@blueprint.get("/summary")
@blueprint.arguments(SummaryQuery, location="query")
@polls.shared(period=lambda query: query["trend_bucket"])
@blueprint.response(200, Summary)
def show(query: Json) -> Json:
    """Count the steps on the worklist that the filters match."""
    actor(Role.VIEWER)
    top, length = query.pop("top"), query.pop("trend_bucket")
    periods = math.ceil(query.pop("trend_window") / length)
    start = (engine().clock() // length - periods + 1) * length
    with engine().store.read() as conn:
        found = overview.count(conn, query, top, overview.Periods(start, length, periods))

    def ranked(dimension: str, most: int | None = None) -> list[Json]:
        counts = sorted(found.by[dimension].items(), key=lambda each: (-each[1], each[0]))
        return [{"name": name, "count": size} for name, size in counts[:most]]

    return {
        "total": found.total,
        "total_dead_letters": found.dead_letters,
        "retryable_count": found.retryable,
        "oldest_dead_at": found.oldest_dead_at,
        "categories": [
            {"name": name, "label": label, "count": found.by["category"][name]}
            for name, label in CATEGORIES.items()
        ],
        "directions": ranked("direction"),
        "event_families": ranked("event_family"),
        "top_reasons": ranked("reason"),
        "reason_families": ranked("reason_family"),
        "top_actors": ranked("actor", top),
        "actor_families": ranked("actor_family"),
        "top_dispatches": ranked("dispatch", top),
        "dispatch_families": ranked("dispatch_family"),
        "trend": [
            {
                "start": start + n * length,
                "count": found.changed[n],
                "dead_letters": found.died[n],
            }
            for n in range(periods)
        ],
    }
