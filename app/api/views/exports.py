"""Streams evidence as JSON Lines and rows as CSV, a few steps at a time."""

import csv
import io
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from flask import Response

from app import values
from app.api.context import Blueprint, actor, engine
from app.api.projections.rows import rows
from app.api.projections.runs import run_view
from app.api.projections.steps import detail
from app.api.schemas.fields import one_of
from app.api.schemas.filters import StepFilter
from app.api.schemas.runs import Run
from app.api.schemas.steps import RunTally, StepDetail, StepRow, StepSummary
from app.engine.commands.submit import visible_run
from app.engine.core.engine import Engine
from app.engine.masking.reader import MaskedReader
from app.json_text import ascii_only
from app.policy.access import Actor
from app.policy.model.enums import Role
from app.policy.privacy.redaction import visible
from app.storage.queries import listings
from app.storage.queries.listings import Place
from app.values import Json

blueprint = Blueprint("exports", __name__, description="The record, to keep or to analyse.")
_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}
_FOUND_AT_ONCE, _ROWS_AT_ONCE = 1000, 100
_NOT_COLUMNS = ("whole_run", "awaits_job", "awaits_breaker")
_OF_STEP = [name for name in StepSummary().fields | StepRow().fields if name not in _NOT_COLUMNS]
_OF_RUN = list(RunTally().fields)
# Spreadsheets also start a formula at the full-width forms.
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
# Parts are produced after the view has returned, so the server's thread limit does not cover them.
_producing = threading.Semaphore(2)


class ExportQuery(StepFilter):
    format = one_of(_TYPES, load_default="jsonl")


@blueprint.get("/export")
@blueprint.arguments(ExportQuery, location="query")
@blueprint.doc(
    responses={200: {"description": "A file.", "content": {t: {} for t in _TYPES.values()}}}
)
def export(query: Json) -> Response:
    """Stream the matching steps, oldest first: their whole evidence, or their rows."""
    who, form = actor(Role.VIEWER), query.pop("format")
    if query.get("run"):
        with engine().read_only() as uow:
            # Raises for a mistyped id, which would otherwise look like an empty run.
            visible_run(uow, who, query["run"])
    content = _table(engine(), query) if form == "csv" else _evidence(engine(), query, who)
    disposition = {"Content-Disposition": f"attachment; filename=steps.{form}"}
    return Response(content, mimetype=_TYPES[form], headers=disposition)


def _in_parts(
    served: Engine, wanted: Json, size: int, write: Callable[[MaskedReader, Sequence[Place]], bytes]
) -> Iterator[bytes]:
    """Yield the export in parts, so that no transaction stays open while a slow client reads."""
    last = (0, 0)
    while True:
        with _producing, served.store.read() as conn:
            positions = listings.steps_after(conn, wanted, last, _FOUND_AT_ONCE)
        if not positions:
            return
        for start in range(0, len(positions), size):
            with _producing, served.read_only() as uow:
                part = write(uow, positions[start : start + size])
            yield part
        last = positions[-1]


def _evidence(served: Engine, wanted: Json, who: Actor) -> Iterator[bytes]:
    as_run, as_step = Run(exclude=["steps"]), StepDetail()
    latest_run, counts = 0, {"runs": 0, "steps": 0}

    def write(uow: MaskedReader, positions: Sequence[Place]) -> bytes:
        nonlocal latest_run
        [(number, position)] = positions
        journal, lead = uow.journal(number), b""
        if number != latest_run:
            latest_run, counts["runs"] = number, counts["runs"] + 1
            lead = _line("run", as_run.dump(run_view(journal, who)))
        counts["steps"] += 1
        name = list(journal.run.steps)[position]
        return lead + _line("step", as_step.dump(detail(journal, name, who, is_whole=True)))

    yield from _in_parts(served, wanted, 1, write)  # One step's evidence can be megabytes.
    yield _line("end", {**counts, "exported_at": values.timestamp(served.clock())})


def _line(kind: str, content: Json) -> bytes:
    return ascii_only(values.text({"type": kind, **content})).encode() + b"\n"


def _table(served: Engine, wanted: Json) -> Iterator[bytes]:
    as_rows = StepRow(many=True)

    def write(uow: MaskedReader, positions: Sequence[Place]) -> bytes:
        return _csv(
            [
                *(row[name] for name in _OF_STEP),
                *(row["whole_run"][name] for name in _OF_RUN),
            ]
            for row in as_rows.dump(rows(uow, positions))
        )

    # Without the byte order mark, Excel guesses a legacy encoding.
    yield "\ufeff".encode() + _csv([[*_OF_STEP, *(f"run_{name}" for name in _OF_RUN)]])
    yield from _in_parts(served, wanted, _ROWS_AT_ONCE, write)


def _csv(lines: Iterable[Iterable[object]]) -> bytes:
    written = io.StringIO()
    # Quote every cell. In a locale that splits at semicolons, one inside a value would otherwise
    # start a new cell.
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows(map(_cell, line) for line in lines)
    return written.getvalue().encode()


def _cell(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "", True: "true", False: "false"}[value]
    text = visible(" ".join(value) if isinstance(value, list) else str(value))
    is_long_number = text.isdigit() and (len(text) > 15 or (text[0] == "0" and len(text) > 1))
    return f"'{text}" if text.lstrip().startswith(_FORMULA) or is_long_number else text
