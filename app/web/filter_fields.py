"""Reads a list's filters from its address, and names the fields of the worklist's form."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from flask import g, request
from marshmallow import Schema, ValidationError, fields

from app.api.schemas.filters import When
from app.policy.model import enums
from app.policy.model.enums import ActorFamily, EventFamily, ReasonFamily
from app.step_stats import EVENT_KINDS
from app.storage.queries.listings import SORTS
from app.wording.states import STATES

_COUNTS = {"attempts": "writes", "manual_retries": "manual retries", "retries": "retries"}
_YES_OR_NO = {"true": "Yes", "false": "No"}
_NOT_A_TIME = "The address has “{}”, which is not a time. Choose a date and a time."


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    options: dict[str, str] | None = None
    kind: str = "text"
    unset: str = "Any"


@dataclass(frozen=True)
class Given:
    """A filter as its control shows it."""

    values: list[str]
    error: str | None


def read_address(schema: Schema) -> None:
    """Set `g.filters` to the filters in the address, read as the API will read them."""
    written = {
        name: texts
        for name in schema.fields
        if (texts := [text for text in request.args.getlist(name) if text.strip()])
    }
    for name in written:
        if not isinstance(schema.fields[name], fields.List):
            del written[name][1:]  # The API takes only the first.
    data = {
        name: texts if isinstance(schema.fields[name], fields.List) else texts[0]
        for name, texts in written.items()
    }
    errors = schema.validate(data, partial=True)
    g.filters = {
        name: _time(field, texts[0])
        if isinstance(field := schema.fields[name], When)
        else Given(texts, _first(errors[name]) if name in errors else None)
        for name, texts in written.items()
    }


def _time(field: When, text: str) -> Given:
    """Return a time as a date and time control takes it. The control's zone is UTC."""
    with suppress(ValidationError, ValueError, OverflowError, OSError):
        moment = datetime.fromtimestamp(float(str(field.deserialize(text))), UTC)
        shown = moment.replace(tzinfo=None).isoformat(timespec="seconds")
        return Given([shown.removesuffix(":00")], None)
    return Given([], _NOT_A_TIME.format(text))


def _first(messages: list[str] | dict[int, list[str]]) -> str:
    """Return the first message. Those of a repeated filter come by the place of each value."""
    return (next(iter(messages.values())) if isinstance(messages, dict) else messages)[0]


def more_filters(adapters: Iterable[str], workflows: Iterable[str]) -> dict[str, list[Field]]:
    orders = _labelled(sort for sort in SORTS if sort != "worklist")
    return {
        "The step": [
            Field("state", "State", STATES),
            Field("workflow", "Workflow", {name: name for name in workflows}),
            Field("dead", "Needs a person", _YES_OR_NO),
            Field("run", "Run id"),
            Field("contains", "Id, key, reference or input contains"),
            Field("step", "Step name"),
            Field("batch", "Batch"),
            Field("adapter", "Adapter", {name: name for name in adapters}),
            Field("mode", "Mode", _labelled(enums.Mode)),
            Field("direction", "Direction", _labelled(enums.Direction)),
            Field("ending", "Ending", _labelled(enums.Ending)),
            Field("error", "Error", _labelled(enums.ErrorCode)),
            Field("test", "Test run", _YES_OR_NO),
            Field("retryable", "Safe to retry", _YES_OR_NO),
            Field("scheduled", "Waiting for a call", _YES_OR_NO),
            Field("awaits_write", "Waiting to be sent", _YES_OR_NO),
            Field("worklist", "On the worklist", {"open": "Open", "all": "Open or accepted risk"}),
            Field("absent_in", "Shown absent by statement"),
            Field("sort", "Order", orders, unset="By decision"),
        ],
        "Reason and actor": [
            Field("cause", "Cause"),
            Field("reason", "Reason contains"),
            Field("reason_is", "Reason is"),
            Field("reason_family", "Reason family", _labelled(ReasonFamily)),
            Field("actor", "Last actor"),
            Field("actor_family", "Actor family", _labelled(ActorFamily)),
            Field("dispatch", "Dispatch contains"),
            Field("dispatch_is", "Dispatch is"),
        ],
        "Times": [
            Field("stuck_since", "Stuck at or after", kind="time"),
            Field("stuck_before", "Stuck before", kind="time"),
            Field("started_since", "Started at or after", kind="time"),
            Field("started_before", "Started before", kind="time"),
        ],
        "Needs a person since": [
            Field("dead_since", "At or after", kind="time"),
            Field("dead_after", "After", kind="time"),
            Field("dead_before", "Before", kind="time"),
        ],
        "The step's history": _history(""),
        "The whole run's history": _history("run_"),
    }


def _history(scope: str) -> list[Field]:
    return [
        Field(f"{scope}latest_event", "Latest event", _labelled(EVENT_KINDS.values())),
        *(
            Field(f"{scope}{name}_family", f"{name.capitalize()} family", _labelled(EventFamily))
            for name in ("latest", "any", "dominant")
        ),
        *(
            Field(f"{bound}_{scope}{name}", f"{words} {counted}", kind="number")
            for name, counted in _COUNTS.items()
            for bound, words in (("min", "Fewest"), ("max", "Most"))
        ),
    ]


def _labelled(values: Iterable[str]) -> dict[str, str]:
    return {value: value.replace("_", " ").replace("-", " ").capitalize() for value in values}
