"""Serializes a page of runs. Each run holds its whole input, so a large page is streamed."""

from collections.abc import Iterator

from flask import Response

from app import values
from app.api.context import actor, engine
from app.api.projections.runs import run_view
from app.api.schemas.runs import Run
from app.engine.core.engine import Engine
from app.engine.masking.reader import MaskedReader
from app.policy.access import Actor
from app.values import Json

PART_BYTES = 4 * 1024 * 1024
_FETCHED_AT_ONCE = 100


def page_of_runs(uow: MaskedReader, page: Json) -> Response:
    """Return the response for a page whose items are run numbers.

    A page that fits in one part is not streamed, and so keeps its ETag.
    """
    left, who = page.pop("items")[::-1], actor()
    first, end = b'{"items":[' + _part(uow, left, who), b"]," + values.encode(page)[1:]
    body = _streamed(engine(), first, left, who, end) if left else first + end
    return Response(body, mimetype="application/json")


def _streamed(
    served: Engine, first: bytes, left: list[int], who: Actor, end: bytes
) -> Iterator[bytes]:
    """Yield the page in parts, so that no transaction stays open while a slow client reads."""
    yield first
    while left:
        with served.read_only() as uow:
            part = _part(uow, left, who)
        yield b"," + part
    yield end


def _part(uow: MaskedReader, left: list[int], who: Actor) -> bytes:
    """Serialize about PART_BYTES of runs, and remove them from the end of `left`."""
    schema, items, size = Run(), list[bytes](), 0
    while left and size < PART_BYTES:
        if len(items) % _FETCHED_AT_ONCE == 0:
            uow.fetch(left[-_FETCHED_AT_ONCE:])
        number = left.pop()
        items.append(values.encode(schema.dump(run_view(uow.journal(number), who))))
        size += len(items[-1])
        uow.forget(number)
    return b",".join(items)
