"""Reading steps, the worklist's counts, and notes."""

from app.api.context import Blueprint, actor, engine
from app.api.projections.steps import detail
from app.api.projections.summaries import Json, outcome_of, summary
from app.api.schemas import steps as schemas
from app.api.schemas.fields import page
from app.engine.commanding import add_note, visible_run
from app.policy.vocabulary import Role
from app.storage.listings import StepFilter, count_by_period, count_worklist, list_steps
from app.wording.claims import CATEGORIES

blueprint = Blueprint("steps", __name__, description="The unit of recovery, with its evidence.")
_HOUR = 3600.0


@blueprint.get("/steps")
@blueprint.arguments(schemas.StepQuery, location="query")
@blueprint.response(200, schemas.StepPage)
def index(query: Json) -> Json:
    """List steps. Filters combine, and `state`, `ending` and `category` may be repeated."""
    actor(Role.OPERATOR)
    sort, offset, limit = query.pop("sort"), query.pop("offset"), query.pop("limit")
    with engine().reading() as desk:
        listed, total = list_steps(desk.link, StepFilter(**query), sort, offset, limit)
        outcomes = {
            number: outcome_of(desk, number, run)
            for number, run in {each.number: each.run for each in listed}.items()
        }
        items = [{**summary(desk, each), "outcome": outcomes[each.number]} for each in listed]
    return page(items, total, offset, limit)


@blueprint.get("/runs/<id:run_id>/steps/<id:name>")
@blueprint.response(200, schemas.StepDetail)
def show(run_id: str, name: str) -> Json:
    """Read a step with its evidence, actions and timeline."""
    who = actor(Role.OPERATOR)
    with engine().reading() as desk:
        return detail(visible_run(desk, who, run_id, name), name, who)


@blueprint.post("/runs/<id:run_id>/steps/<id:name>/notes")
@blueprint.arguments(schemas.Note)
@blueprint.response(201, schemas.Note)
def note(body: Json, run_id: str, name: str) -> Json:
    """Add a note to a step. It is no evidence, and moves no revision."""
    event = add_note(engine(), actor(Role.OPERATOR), run_id, name, body["text"])
    return {"id": event, "author": actor().name, "text": body["text"]}


@blueprint.get("/summary")
@blueprint.arguments(schemas.StepFilter, location="query")
@blueprint.response(200, schemas.Summary)
def overview(query: Json) -> Json:
    """Count the filtered worklist by category."""
    actor(Role.OPERATOR)
    wanted, this_hour = StepFilter(**query), engine().clock() // _HOUR
    starts = [(this_hour - back) * _HOUR for back in reversed(range(24))]
    with engine().store.read() as link:
        counts, dead_letters = count_worklist(link, wanted)
        total, oldest, by_hour = count_by_period(link, wanted, starts, _HOUR)
    return {
        "total": total,
        "oldest_dead_at": oldest,
        "trend": [{"start": at, "count": n} for at, n in zip(starts, by_hour, strict=True)],
        "total_dead_letters": dead_letters,
        "categories": [
            {"name": name, "label": label, "count": counts[name]}
            for name, label in CATEGORIES.items()
        ],
    }
