"""Builds the rows of an export from named columns, which may be paths in inputs and results."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any

from app import values
from app.api.projections.rows import rows
from app.api.schemas.steps import RunTally, StepRow, StepSummary
from app.engine.masking.reader import MaskedReader
from app.policy.privacy.retention import REMOVED
from app.policy.privacy.sensitive_paths import MASK
from app.storage.queries import listings
from app.storage.queries.listings import ListedStep, Place
from app.values import Json

_NOT_COLUMNS = ("whole_run", "awaits_job", "awaits_breaker", "cause", "why_stuck", "stuck_since")
_OF_STEP = [name for name in StepSummary().fields | StepRow().fields if name not in _NOT_COLUMNS]
USUAL = (*_OF_STEP, *(f"run_{name}" for name in RunTally().fields))
NAMED = (*USUAL, "batch", "initiator", "started_at")
# What a path can start with, and the digest of that payload.
ROOTS: dict[str, Callable[[ListedStep], str | None]] = {
    "input": lambda each: each.run.current_input,
    "step_input": lambda each: each.step.input,
    "result": lambda each: each.step.evidence.result,
}
ABSENT = object()


def root_of(column: str) -> str | None:
    root = column.partition(".")[0]
    return root if root in ROOTS else None


def report_rows(
    uow: MaskedReader, positions: Sequence[Place], columns: Sequence[str]
) -> Iterator[Json]:
    """Yield each step's values by column. A field that a step does not have is null."""
    roots = {root for column in columns if (root := root_of(column))}
    usual = StepRow(many=True).dump(rows(uow, positions))
    for row, (each, payloads) in zip(usual, with_payloads(uow, positions, roots), strict=True):
        row |= {f"run_{name}": value for name, value in row["whole_run"].items()}
        row |= {"batch": each.run.batch, "initiator": each.run.initiator}
        row["started_at"] = values.timestamp(each.run.started_at)
        for column in filter(root_of, columns):
            is_removed = payloads.get(root_of(column) or "", ABSENT) is None and each.run.purged
            found = REMOVED if is_removed else value_at(payloads, column)
            row[column] = None if found is ABSENT else found
        yield {column: row[column] for column in columns}


def with_payloads(
    uow: MaskedReader, positions: Sequence[Place], roots: set[str]
) -> Iterator[tuple[ListedStep, Json]]:
    """Yield each step with its masked payloads by root. One run's are held at a time."""
    listed = listings.load_steps(uow.conn, positions)
    for number, of_run in groupby(listed, key=lambda each: each.number):
        read = partial(uow.payload, number)
        read_once = cache(read)  # Every step of a run has the same `input`.
        for each in map(uow.listed, of_run):
            digests = {root: digest for root in roots if (digest := ROOTS[root](each))}
            yield each, {r: (read_once if r == "input" else read)(d) for r, d in digests.items()}
        uow.forget(number)


def value_at(value: Any, path: str) -> Any:
    """Follow a dotted path. In a list, a number picks one item and a name reads every item."""
    if value == MASK:
        return MASK  # Whatever is inside a sensitive value is sensitive.
    first, dot, rest = path.partition(".")
    if isinstance(value, list):
        if not (first.isascii() and first.isdigit() and len(first) < 10):
            found = [value_at(item, path) for item in value]
            is_absent = all(each is ABSENT for each in found)
            return ABSENT if is_absent else [None if each is ABSENT else each for each in found]
        if int(first) < len(value):
            return value_at(value[int(first)], rest) if dot else value[int(first)]
    elif isinstance(value, dict):
        if path in value:
            return value[path]
        for end in (at for at, letter in enumerate(path) if letter == "."):  # A name may hold dots.
            if path[:end] in value:
                return value_at(value[path[:end]], path[end + 1 :])
    return ABSENT
