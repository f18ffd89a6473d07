"""Matches the rows of a file with the runs that were already started for them."""

from app.api.context import actor, engine
from app.api.problems import Problem
from app.engine.commands.file_rows import file_for, match_rows
from app.engine.errors import IdInUse, Invalid
from app.policy.rules.files import file_rows
from app.values import Json
from app.wording import file_rows as words


def matches(body: Json) -> Json:
    name = body["name"]
    file = file_for(engine(), actor(), name, body["workflow"], body["test"])
    lost_as = body["lost_as"] and file_rows.LostAs(body["lost_as"])
    answers = file_rows.Answers(body["start_new"], lost_as, body["lone_row"])
    try:
        matched = match_rows(engine(), file, body["rows"], answers)
    except file_rows.Taken as refusal:
        raise IdInUse(words.taken(name, refusal.other)) from None
    except file_rows.Ambiguous as refusal:
        detail = words.ambiguous(name, refusal.run_id)
        raise Problem(409, IdInUse.code, detail, row=refusal.row) from None
    except file_rows.Edited as refusal:
        members = {"gone": refusal.gone, "new": refusal.new}
        raise Problem(409, IdInUse.code, words.edited(name), **members) from None
    except file_rows.FormLost:
        raise Problem(409, "ids_lost", words.form_lost(name)) from None
    return {"items": [*map(_item, matched.rows)], "revision": matched.revision}


def file_of(query: Json, runs: list[Json]) -> file_rows.File | None:
    """Return the file whose rows the batch holds, or None for an ordinary batch."""
    if "file" not in query:
        if any(run.get("equal_before") is not None for run in runs):
            raise Invalid({"file": ["A run with `equal_before` needs the name of its file."]})
        return None
    if not query.get("revision"):
        raise Invalid({"revision": ["Give the one that `POST /row-matches` returned."]})
    kinds = {(run["workflow"], run["test"]) for run in runs}
    if len(kinds) > 1:
        raise Invalid({"runs": ["The rows of a file have one workflow and one test label."]})
    return file_for(engine(), actor(), query["file"], *kinds.pop())


def _item(row: file_rows.Earlier | file_rows.New) -> Json:
    if isinstance(row, file_rows.Earlier):
        return {"id": row.id, "state": row.state, "equal_before": None}
    return {"id": row.id, "state": None, "equal_before": row.equal_before}
