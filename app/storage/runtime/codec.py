"""Turns runs, steps and events into stored JSON, and back. Fields at their default are left out.

msgspec writes a `frozen` value under its stored names. Each class gets a decoder that is generated
from its fields. A loop over them would slow down every commit, and msgspec's own decoder would
refuse a stored value whose type is not exactly the declared one.
"""

from collections.abc import Callable
from dataclasses import MISSING, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from app.policy.events import AttemptReported, AttemptStarted, EventData, InputBuilt, RunStarted
from app.policy.model.frozen import replace
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.model.stored import stored_fields

T = TypeVar("T")
Fields = dict[str, Any]

# These fields of a run never change, and are stored as columns alone.
OF_RUN = ("id", "workflow", "initiator", "input", "test", "started_at", "batch")
_EVENTS: dict[str, type[EventData]] = {kind.TYPE.stored_name: kind for kind in get_args(EventData)}
# It stands for the digest of an input that is the run's own, as most are.
_SAME_INPUT: Any = 0
_LEFT_OUT: Any = msgspec.UNSET
_NOT_OF_RUN = dict.fromkeys(("steps", *OF_RUN), _LEFT_OUT)
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(Fields).decode


def dump(value: Any) -> str:
    kind: type = type(value)
    _decoder(kind)  # This raises unless every field is fully declared.
    return _encode(value).decode()


def load(text: str, kind: type[T]) -> T:
    return _built(kind, _decode(text))


def dump_run(run: Run) -> str:
    return _encode(replace(run, **_NOT_OF_RUN)).decode()


def load_run(text: str, *columns: Any) -> Run:
    """Return the run without its steps."""
    fields: Fields = dict(zip(OF_RUN, columns, strict=True), **_decode(text), steps={})
    fields["test"] = bool(fields["test"])  # SQLite has 0 and 1 for booleans.
    return _built(Run, fields)


def dump_step(step: Step, run_input: str) -> str:
    return _encode(replace(step, input=_SAME_INPUT) if step.input == run_input else step).decode()


def load_step(text: str, run_input: str) -> Step:
    return _built(Step, _with_input(_decode(text), run_input))


def dump_event(data: EventData, run_input: str | None = None) -> str:
    if isinstance(data, AttemptReported):  # Its attempt is stored once, in the event that began it.
        data = replace(data, attempt=_LEFT_OUT)
    elif isinstance(data, InputBuilt) and data.input == run_input:
        data = replace(data, input=_SAME_INPUT)
    return dump(data)


def load_event(
    stored_name: str, text: str, cause: EventData | None, first: EventData | None
) -> EventData:
    """`cause` is the event that caused this one, and `first` the run's first."""
    kind, fields = _EVENTS[stored_name], _decode(text)
    if kind is InputBuilt and isinstance(first, RunStarted):
        _with_input(fields, first.input)
    if kind is AttemptReported and isinstance(cause, AttemptStarted):
        fields.setdefault("attempt", msgspec.to_builtins(cause.attempt))
    return _built(kind, fields)


def _with_input(fields: Fields, run_input: str) -> Fields:
    if fields.get("input") == _SAME_INPUT:
        fields["input"] = run_input
    return fields


def _built(kind: type[T], fields: Fields) -> T:
    try:
        value: T = _decoder(kind)(fields)  # type: ignore[arg-type]
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"a stored {kind.__name__} cannot be read") from error
    return value


@cache
def _decoder(kind: type) -> Callable[[Fields], Any]:
    if not issubclass(kind, msgspec.Struct):
        raise TypeError(f"Declare {kind.__name__} with @frozen, or its stored names are not used.")
    names: dict[str, Any] = {}
    arguments = []
    for field in stored_fields(kind):
        value = _converted(f"raw[{field.stored_name!r}]", field.type, names)
        if field.default is not MISSING:
            value = f"({value}) if {field.stored_name!r} in raw else {_named(field.default, names)}"
        arguments.append(value)
    source = f"lambda raw: {_named(kind, names)}({', '.join(arguments)})"
    decoder: Callable[[Fields], Any] = eval(source, names)
    return decoder


def _converted(source: str, hint: Any, names: dict[str, Any]) -> str:
    """Return the source of an expression that converts `source` from its stored form."""
    if isinstance(hint, UnionType) and NoneType in get_args(hint):
        inner = _converted(source, get_args(hint)[0], names)
        return source if inner == source else f"None if {source} is None else {inner}"
    if get_origin(hint) is tuple:
        item = f"item{len(source)}"
        if (inner := _converted(item, get_args(hint)[0], names)) != item:
            source = f"[{inner} for {item} in {source}]"
        return f"tuple({source})"
    if isinstance(hint, type) and is_dataclass(hint):
        return f"{_named(_decoder(hint), names)}({source})"
    if isinstance(hint, type) and issubclass(hint, Enum):
        return f"{_named({each.value: each for each in hint}, names)}[{source}]"
    return source


def _named(value: Any, names: dict[str, Any]) -> str:
    names[name := f"name{len(names)}"] = value
    return name
