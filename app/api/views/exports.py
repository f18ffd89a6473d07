"""Streams evidence as JSON Lines and rows as CSV, a few steps at a time."""

import threading
from collections.abc import Callable, Iterator, Sequence

from flask import Response

from app import values
from app.api.context import Blueprint, actor, engine
from app.api.projections.columns import USUAL, report_rows
from app.api.projections.runs import run_view
from app.api.projections.steps import detail
from app.api.schemas.fields import one_of
from app.api.schemas.filters import StepFilter
from app.api.schemas.runs import Run
from app.api.schemas.steps import StepDetail
from app.api.spreadsheets import START, csv_line
from app.api.views.export_columns import Columns, check_columns
from app.engine.commands.submit import visible_run
from app.engine.core.engine import Engine
from app.engine.errors import NotFound
from app.engine.masking.reader import MaskedReader
from app.json_text import ascii_only
from app.policy.access import Actor
from app.policy.model.enums import Role
from app.storage.queries import batches, listings
from app.storage.queries.listings import Place
from app.values import Json
from app.wording.batches import NO_SUCH_BATCH

# Yields what is written for each of the steps.
Write = Callable[[MaskedReader, Sequence[Place]], Iterator[bytes]]

blueprint = Blueprint("exports", __name__, description="The record, to keep or to analyse.")
_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}
_FOUND_AT_ONCE, _ROWS_AT_ONCE = 1000, 100
_PART_BYTES = 1024 * 1024
# Parts are produced after the view has returned, so the server's thread limit does not cover them.
_producing = threading.Semaphore(2)


class ExportQuery(StepFilter):
    format = one_of(_TYPES, metadata={"description": "`csv` with `columns`, else `jsonl`."})
    columns = Columns()


@blueprint.get("/export")
@blueprint.arguments(ExportQuery, location="query")
@blueprint.doc(
    responses={200: {"description": "A file.", "content": {t: {} for t in _TYPES.values()}}}
)
def export(query: Json) -> Response:
    """Stream the matching steps, oldest first: their whole evidence, or their rows."""
    who, columns = actor(Role.VIEWER), query.pop("columns", None)
    form = query.pop("format", "csv" if columns else "jsonl")
    with engine().read_only() as uow:
        # A mistyped id or name would otherwise look like an empty run or batch.
        if query.get("run"):
            visible_run(uow, who, query["run"])
        if query.get("batch") and not batches.is_known(uow.conn, query["batch"]):
            raise NotFound(NO_SUCH_BATCH)
        check_columns(uow, query, columns or ())
    if form == "csv":
        content = _table(engine(), query, columns or USUAL)
    elif columns:
        content = _objects(engine(), query, columns)
    else:
        content = _evidence(engine(), query, who)
    disposition = {"Content-Disposition": f"attachment; filename=steps.{form}"}
    return Response(content, mimetype=_TYPES[form], headers=disposition)


def _in_parts(served: Engine, wanted: Json, most: int, write: Write) -> Iterator[bytes]:
    """Yield the export in parts, so that no transaction stays open while a slow client reads.

    A part ends after `most` steps or `_PART_BYTES`, whichever comes first.
    """
    last, size = (0, 0), most
    while True:
        with _producing, served.store.read() as conn:
            left = listings.steps_after(conn, wanted, last, _FOUND_AT_ONCE)
        if not left:
            return
        last = left[-1]
        while left:
            part, done = bytearray(), 0
            with _producing, served.read_only() as uow:
                for written in write(uow, left[:size]):
                    part += written
                    done += 1
                    if len(part) >= _PART_BYTES:
                        break
            yield bytes(part)
            # Large rows come in small parts, so do not load many more than the last part took.
            left, size = left[done:], min(most, 2 * done)


def _evidence(served: Engine, wanted: Json, who: Actor) -> Iterator[bytes]:
    as_run, as_step = Run(exclude=["steps"]), StepDetail()
    latest_run, counts = 0, {"runs": 0, "steps": 0}

    def write(uow: MaskedReader, positions: Sequence[Place]) -> Iterator[bytes]:
        nonlocal latest_run
        [(number, position)] = positions
        journal, lead = uow.journal(number), b""
        if number != latest_run:
            latest_run, counts["runs"] = number, counts["runs"] + 1
            lead = _line("run", as_run.dump(run_view(journal, who)))
        counts["steps"] += 1
        name = list(journal.run.steps)[position]
        yield lead + _line("step", as_step.dump(detail(journal, name, who, is_whole=True)))

    yield from _in_parts(served, wanted, 1, write)  # One step's evidence can be megabytes.
    yield _line("end", {**counts, "exported_at": values.timestamp(served.clock())})


def _line(kind: str, content: Json) -> bytes:
    return _json_line({"type": kind, **content})


def _json_line(content: Json) -> bytes:
    return ascii_only(values.text(content)).encode() + b"\n"


def _table(served: Engine, wanted: Json, columns: Sequence[str]) -> Iterator[bytes]:
    def write(uow: MaskedReader, positions: Sequence[Place]) -> Iterator[bytes]:
        for row in report_rows(uow, positions, columns):
            yield csv_line(
                " ".join(value) if isinstance(value, list) and name in USUAL else value
                for name, value in row.items()
            )

    yield START + csv_line(columns)
    yield from _in_parts(served, wanted, _ROWS_AT_ONCE, write)


def _objects(served: Engine, wanted: Json, columns: Sequence[str]) -> Iterator[bytes]:
    def write(uow: MaskedReader, positions: Sequence[Place]) -> Iterator[bytes]:
        return map(_json_line, report_rows(uow, positions, columns))

    return _in_parts(served, wanted, _ROWS_AT_ONCE, write)
