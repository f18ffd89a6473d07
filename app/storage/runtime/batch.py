"""Writes the events and projections of many runs at a time."""

import pickle
import zlib
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection

from app import values
from app.policy.events import Event
from app.policy.model.enums import ErrorCode
from app.policy.model.frozen import astuple, field_names, frozen
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.rules.dependencies import is_fulfilled
from app.step_stats import StepStats
from app.storage.backends.statements import Row, Writer, write_all
from app.storage.maintenance import retention
from app.storage.runtime import codec
from app.storage.tables import effects, events, key_uuids, notices, payloads, runs, steps


@frozen
class StepColumns:
    """The columns of a step's row that policy derives."""

    state: str
    ending: str | None
    category: str | None
    dead: bool
    error: str | None
    urgency: int
    lane: str | None
    next_at: float | None
    review_at: float | None
    deadline: float | None
    deadline_near: bool
    mode: str
    retryable: bool
    reason: str | None
    reason_family: str | None
    doubted_at: float | None
    cause: str | None
    offers: str | None
    calls_from: float | None

    @property
    def is_quarantined(self) -> bool:
        return self.error == ErrorCode.EXECUTION_FAILED and bool(self.dead)


class Notice(NamedTuple):
    topic: str
    about: str
    arose_at: float
    tell_by: float


Derived = tuple[StepColumns, float, StepStats]
_RUN = ("number", "state", "handled", "last_event", "facts", "fulfilled")
_DERIVED = (*field_names(StepColumns), *field_names(StepStats))
_STEP = ("run", "position", *_DERIVED, "changed_at", "facts")
_EVENT = ("run", "id", "step", "kind", "source", "caused_by", "happened_at", "learned_at", "fact")
_columns_of = attrgetter(*codec.OF_RUN)

_ADD_RUNS = Writer(runs, (*_RUN, *codec.OF_RUN), "add")
_CHANGE_RUNS = Writer(runs, _RUN, "change")
_COUNT_RENEWALS = Writer(runs, ("number", "renewals"), "change")
_ADD_STEPS = Writer(steps, (*_STEP, "name", "adapter", "direction"), "add")
_CHANGE_STEPS = Writer(steps, _STEP, "change")
_ADD_EVENTS = Writer(events, _EVENT, "add")
_ADD_PAYLOADS = Writer(payloads, ("run", "digest", "value"), "add_new")
_ADD_EFFECTS = Writer(effects, ("run", "step", "reference", "adapter"), "add_new")
_ADD_KEY_UUIDS = Writer(key_uuids, ("run", "uuid", "key"), "add_new")
_ADD_NOTICES = Writer(notices, ("run", *Notice._fields), "add")
# An event's id is in its key, so two writers of one run can never both succeed.
_ORDER = (
    _ADD_RUNS, _ADD_EVENTS, _CHANGE_RUNS, _ADD_STEPS, _CHANGE_STEPS, _ADD_PAYLOADS, _ADD_EFFECTS,
    _ADD_NOTICES, _COUNT_RENEWALS, _ADD_KEY_UUIDS,
)  # fmt: skip


class Batch:
    """Rows for any number of runs. They are written with one statement a table."""

    def __init__(self) -> None:
        self._rows: list[tuple[Writer, Row]] = []
        self.removed: list[tuple[int, str]] = []  # Payloads, by run and digest.
        self.has_queued = False

    def add_run(self, number: int, run: Run, added: Sequence[Event]) -> None:
        is_handled, facts = run.handled_by is not None, codec.dump_run(run)
        row = (number, run.state, is_handled, added[-1].id, facts, fulfilled_column(run))
        if added[0].id > 1:
            self._rows.append((_CHANGE_RUNS, row))
        else:
            self._rows.append((_ADD_RUNS, row + _columns_of(run)))
        for event in added:
            self._rows.append((_ADD_EVENTS, _event_row(number, event, run.input)))

    def add_renewals(self, number: int, count: int) -> None:
        self._rows.append((_COUNT_RENEWALS, (number, count)))

    def add_step(
        self, step_key: tuple[int, int], step: Step, run: Run, derived: Derived, is_new: bool
    ) -> None:
        columns, changed_at, stats = derived
        facts = codec.dump_step(step, run.input)
        row = (*step_key, *astuple(columns), *astuple(stats), changed_at, facts)
        self.has_queued |= columns.lane is not None
        if is_new:
            self._rows.append((_ADD_STEPS, (*row, step.name, step.adapter, step.direction)))
        else:
            self._rows.append((_CHANGE_STEPS, row))

    def add_payloads(self, number: int, added: Mapping[str, Any]) -> None:
        for digest, value in added.items():
            self._rows.append((_ADD_PAYLOADS, (number, digest, values.text(value))))

    def remove_payloads(self, number: int, digests: Iterable[str]) -> None:
        self.removed += [(number, digest) for digest in digests]

    def add_effects(self, number: int, step: Step, references: Iterable[str]) -> None:
        for reference in references:
            self._rows.append((_ADD_EFFECTS, (number, step.name, reference, step.adapter)))

    def add_key_uuid(self, number: int, uuid: str, key: str) -> None:
        self._rows.append((_ADD_KEY_UUIDS, (number, uuid, key)))

    def add_notices(self, number: int, added: Iterable[Notice]) -> None:
        self._rows += [(_ADD_NOTICES, (number, *notice)) for notice in added]

    def extend(self, other: "Batch") -> None:
        self._rows += other._rows
        self.removed += other.removed
        self.has_queued |= other.has_queued

    @property
    def size(self) -> int:
        return len(self._rows)

    def packed(self) -> bytes:
        """Compress the batch to save memory. The pickle never leaves this process."""
        rows = [(_ORDER.index(writer), row) for writer, row in self._rows]
        return zlib.compress(pickle.dumps(rows), 1)

    @classmethod
    def unpacked(cls, packed: bytes) -> "Batch":
        batch = cls()
        batch._rows = [(_ORDER[at], row) for at, row in pickle.loads(zlib.decompress(packed))]
        return batch

    def renumber(self, numbers: Sequence[int]) -> None:
        """Replace temporary run numbers: -1 with the first of these, -2 with the second.

        The run's number is the first value of every row.
        """
        self._rows = [(writer, (numbers[~row[0]], *row[1:])) for writer, row in self._rows]

    def write(self, conn: Connection) -> None:
        tables: dict[Writer, list[Row]] = {writer: [] for writer in _ORDER}
        for writer, row in self._rows:
            tables[writer].append(row)
        write_all(conn, tables)
        for number, digest in self.removed:
            retention.remove_payloads(conn, [number], digest)


def fulfilled_column(run: Run) -> bool | None:
    """Only the totals of a batch read this column, so other runs leave it null."""
    return is_fulfilled(run) if run.batch else None


def add_event(conn: Connection, number: int, event: Event) -> None:
    _ADD_EVENTS.write(conn, [_event_row(number, event)])


def _event_row(number: int, event: Event, run_input: str | None = None) -> Row:
    kind, data = event.data.TYPE.stored_name, codec.dump_event(event.data, run_input)
    cause, at, learned_at = event.caused_by, event.happened_at, event.learned_at
    return (number, event.id, event.step, kind, event.source, cause, at, learned_at, data)
