"""The endpoint for the summary of the worklist."""

import math
from collections.abc import Iterable

from flask import request

from app.api import polls
from app.api.context import Blueprint, actor, engine
from app.api.projections.causes import causes_view
from app.api.schemas.summary import Summary, SummaryQuery
from app.policy.model.enums import Role
from app.policy.rules.traffic.outages import BreakerStatus
from app.storage.queries import overview
from app.storage.queries.filters import given_in
from app.values import Json
from app.wording.states import CATEGORIES

blueprint = Blueprint("summary", __name__, description="The whole filtered backlog, counted.")
# An outage comes to need a person by time alone, so no poll reuses an answer for longer than this.
_LONGEST_REUSE = 60.0


def _reuse_period(query: Json) -> float:
    """Return a period that divides the trend's bucket, since a new bucket changes the answer."""
    bucket: float = query["trend_bucket"]
    return bucket / math.ceil(bucket / _LONGEST_REUSE)


def _long_outages(breakers: Iterable[BreakerStatus], filters: Json) -> list[str]:
    """Name the adapters that need a person. A filter that only steps can match leaves none."""
    return [
        each.adapter
        for each in breakers
        if each.needs_person and filters.items() <= {"dead": True, "adapter": each.adapter}.items()
    ]


@blueprint.get("/summary")
@blueprint.arguments(SummaryQuery, location="query")
@polls.shared(period=_reuse_period)
@blueprint.response(200, Summary)
def show(query: Json) -> Json:
    """Count the steps on the worklist that the filters match, and group them by cause."""
    who = actor(Role.VIEWER)
    top, length = query.pop("top"), query.pop("trend_bucket")
    periods = math.ceil(query.pop("trend_window") / length)
    start = (engine().clock() // length - periods + 1) * length
    with engine().read_only() as uow:
        found = overview.count(uow.conn, query, top, overview.Periods(start, length, periods))
        long_outages = _long_outages(uow.traffic.statuses(), given_in(query))
        # In order, since polls that differ only in the order of their filters share an answer.
        given = sorted(each for each in request.args.items(multi=True) if each[0] in query)
        causes = causes_view(uow, who, found.matching, [each for each in given if each[1].strip()])

    def ranked(dimension: str, most: int | None = None) -> list[Json]:
        counts = sorted(found.by[dimension].items(), key=lambda each: (-each[1], each[0]))
        return [{"name": name, "count": size} for name, size in counts[:most]]

    return {
        **causes,
        "total": found.total,
        "total_dead_letters": found.dead_letters,
        "long_outages": long_outages,
        "total_needing_person": found.dead_letters + len(long_outages),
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
