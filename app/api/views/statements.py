"""Endpoints that compare an uploaded statement with an adapter's steps.

A preview is also a bulk action with the same id, and is applied, followed and cancelled as one.
"""

import math
from collections.abc import Iterator

from flask import Response

from app.api import bodies, spreadsheets
from app.api.context import Blueprint, actor, engine
from app.api.projections.statements import entry_views, spelled_as_in, statement_view
from app.api.schemas import statements as schemas
from app.api.schemas.fields import page
from app.engine.core.engine import Engine
from app.engine.statements import preview as work
from app.engine.statements import reading
from app.policy.model.enums import Role
from app.policy.statements import absence
from app.policy.statements.model import MAX_BYTES, Group, Layout
from app.policy.statements.receipts import ROLE
from app.storage.queries import destinations
from app.values import Json

blueprint = Blueprint("statements", __name__, description="Settle many doubts from a statement.")
_UNNAMED, _ENTRIES_AT_ONCE = "The file", 2000
_COLUMNS = ("group", "run", "step", "rows", "references", "why", "text", "outcome")
_FILE = {
    "description": "The file as it is: CSV, TSV, xlsx or JSON Lines.",
    "required": True,
    "content": {"application/octet-stream": {}},
}


@blueprint.post("/adapters/<id:adapter>/statement-columns")
@blueprint.arguments(schemas.StatementColumnQuery, location="query")
@blueprint.doc(requestBody=_FILE)
@blueprint.response(200, schemas.StatementColumns)
def columns(query: Json, adapter: str) -> Json:
    """List a file's columns with their commonest values, and the adapter's settings for it."""
    who = actor(ROLE)
    with engine().read_only() as uow:
        layout, lookup = work.layout_of(uow, adapter), uow.definitions.contracts[adapter].lookup
        doubts = destinations.oldest_doubts(uow.conn, adapter, 1)
    found, rows = reading.columns_of(_upload(), query.get("name") or _UNNAMED, layout.columns)
    return {
        "rows": rows,
        "columns": [
            {**vars(each), "values": [{"value": value, "count": n} for value, n in each.values]}
            for each in found
        ],
        "settings": layout,
        "settings_in_file": spelled_as_in(found, layout),
        # The narrowest interval that could settle every doubt. No file is newer than its saving.
        "suggested_from": math.floor(doubts[0]) if doubts else None,
        "suggested_to": math.floor(uow.now - query["age"]),
        "absent_after": lookup and lookup.absent_after,
        "may_show_absence": who.is_at_least(absence.ROLE),
    }


@blueprint.post("/adapters/<id:adapter>/statements")
@blueprint.arguments(schemas.NewStatement, location="query")
@blueprint.doc(requestBody=_FILE)
@blueprint.response(201, schemas.Statement)
def preview(query: Json, adapter: str) -> Json:
    """Compare a statement with the adapter's steps, and store the preview. No step changes."""
    who = actor(ROLE)
    layout = Layout(
        query.get("key"),
        tuple(query.get("match", ())),
        query.get("reference"),
        tuple(query.get("only", ())),
        query.get("every_row", False),
        query.get("settles_within"),
    )
    rest = map(query.get, ("complete_from", "complete_to", "reason"))
    asked = work.Request(query["id"], adapter, query.get("name") or _UNNAMED, layout, *rest)
    work.preview(engine(), who, asked, _upload())
    with engine().read_only() as uow:
        return statement_view(uow, asked.id, who)


@blueprint.get("/statements/<id:bulk_id>")
@blueprint.response(200, schemas.Statement)
def show(bulk_id: str) -> Json:
    """Read a statement's preview, and how far it has been applied."""
    who = actor(Role.VIEWER)
    with engine().read_only() as uow:
        return statement_view(uow, bulk_id, who)


@blueprint.get("/statements/<id:bulk_id>/entries")
@blueprint.arguments(schemas.StatementEntryQuery, location="query")
@blueprint.response(200, schemas.StatementEntryPage)
def entries(query: Json, bulk_id: str) -> Json:
    """List the steps and rows of one group, or of all groups."""
    actor(Role.VIEWER)
    groups = [Group(query["group"])] if "group" in query else [*Group]
    with engine().read_only() as uow:
        found = entry_views(uow, bulk_id, groups, query["offset"], query["limit"])
    return page(*found, query["offset"], query["limit"])


@blueprint.get("/statements/<id:bulk_id>/result")
@blueprint.doc(responses={200: {"description": "A file.", "content": {"text/csv": {}}}})
def result(bulk_id: str) -> Response:
    """Stream every entry as CSV."""
    actor(Role.VIEWER)
    with engine().store.read() as conn:
        work.find(conn, bulk_id)
    disposition = {"Content-Disposition": "attachment; filename=reconciled.csv"}
    return Response(_table(engine(), bulk_id), mimetype="text/csv", headers=disposition)


def _upload() -> bytes:
    return bodies.content(MAX_BYTES, "A statement")


def _table(served: Engine, statement_id: str) -> Iterator[bytes]:
    """Yield the result in parts, so that no transaction stays open while a slow client reads."""
    yield spreadsheets.START + spreadsheets.csv_line(_COLUMNS)
    offset, total = 0, 1
    while offset < total:
        with served.read_only() as uow:
            items, total = entry_views(uow, statement_id, [*Group], offset, _ENTRIES_AT_ONCE)
        offset += _ENTRIES_AT_ONCE
        yield b"".join(spreadsheets.csv_line(_cells(each)) for each in items)


def _cells(entry: Json) -> list[object]:
    joined = {name: " ".join(map(str, entry[name])) for name in ("rows", "references")}
    return [(entry | joined)[name] for name in _COLUMNS]
