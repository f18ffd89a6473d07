"""Turns runs, steps and events into stored JSON, and back. Fields at their default are left out.

Each class gets an encoder and a decoder that are generated from its `stored` fields, because a loop
over the fields would slow down every commit.
"""

from collections.abc import Callable
from dataclasses import MISSING, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from app.policy.events import AttemptReported, AttemptStarted, EventData, InputBuilt, RunStarted
from app.policy.model.attempt import Attempt
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.model.stored import stored_fields

T = TypeVar("T")
Fields = dict[str, Any]

# These fields of a run never change, and are stored as columns alone.
OF_RUN = ("id", "workflow", "initiator", "input", "test", "started_at", "batch")
_EVENTS: dict[str, type[EventData]] = {kind.TYPE.stored_name: kind for kind in get_args(EventData)}
# It stands for the digest of an input that is the run's own, as most are.
_SAME_INPUT = 0
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(Fields).decode


def dump(value: Any) -> str:
    kind: type = type(value)
    return _encode(_encoder(kind)(value)).decode()


def load(text: str, kind: type[T]) -> T:
    return _built(kind, _decode(text))


def dump_run(run: Run) -> str:
    return _encode(_encoder(Run, "steps", *OF_RUN)(run)).decode()


def load_run(text: str, *columns: Any) -> Run:
    """Return the run without its steps."""
    fields: Fields = dict(zip(OF_RUN, columns, strict=True), **_decode(text), steps={})
    fields["test"] = bool(fields["test"])  # SQLite has 0 and 1 for booleans.
    return _built(Run, fields)


def dump_step(step: Step, run_input: str) -> str:
    return _encode(_swap_input(_encoder(Step)(step), run_input, _SAME_INPUT)).decode()


def load_step(text: str, run_input: str) -> Step:
    return _built(Step, _swap_input(_decode(text), _SAME_INPUT, run_input))


def dump_event(data: EventData, run_input: str | None = None) -> str:
    if isinstance(data, AttemptReported):  # Its attempt is stored once, in the event that began it.
        return _encode(_encoder(AttemptReported, "attempt")(data)).decode()
    if isinstance(data, InputBuilt) and run_input:
        return _encode(_swap_input(_encoder(InputBuilt)(data), run_input, _SAME_INPUT)).decode()
    return dump(data)


def load_event(
    stored_name: str, text: str, cause: EventData | None, first: EventData | None
) -> EventData:
    """`cause` is the event that caused this one, and `first` the run's first."""
    kind, fields = _EVENTS[stored_name], _decode(text)
    if kind is InputBuilt and isinstance(first, RunStarted):
        _swap_input(fields, _SAME_INPUT, first.input)
    if kind is AttemptReported and isinstance(cause, AttemptStarted):
        fields.setdefault("attempt", _encoder(Attempt)(cause.attempt))
    return _built(kind, fields)


def _swap_input(fields: Fields, old: object, new: object) -> Fields:
    if fields.get("input") == old:
        fields["input"] = new
    return fields


def _built(kind: type[T], fields: Fields) -> T:
    try:
        value: T = _decoder(kind)(fields)  # type: ignore[arg-type]
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"a stored {kind.__name__} cannot be read") from error
    return value


@cache
def _encoder(kind: type, *without: str) -> Callable[[Any], Fields]:
    names: dict[str, Any] = {}
    lines = ["def convert(value):", "    made = {}"]
    for field in stored_fields(kind):
        if field.stored_name not in without:
            value, default = f"value.{field.name}", _named(field.default, names)
            encoded = _converted(value, field.type, names, is_decoding=False)
            lines.append(
                f"    if {value} is not {default}: made[{field.stored_name!r}] = {encoded}"
            )
    return _compiled([*lines, "    return made"], names)


@cache
def _decoder(kind: type) -> Callable[[Fields], Any]:
    names: dict[str, Any] = {}
    arguments = []
    for field in stored_fields(kind):
        value = _converted(f"raw[{field.stored_name!r}]", field.type, names, is_decoding=True)
        if field.default is not MISSING:
            value = f"({value}) if {field.stored_name!r} in raw else {_named(field.default, names)}"
        arguments.append(value)
    return _compiled(
        [f"convert = lambda raw: {_named(kind, names)}({', '.join(arguments)})"], names
    )


def _converted(source: str, hint: Any, names: dict[str, Any], is_decoding: bool) -> str:
    """Return the source of an expression that converts `source` to or from its stored form."""
    if isinstance(hint, UnionType) and NoneType in get_args(hint):
        inner = _converted(source, get_args(hint)[0], names, is_decoding)
        return source if inner == source else f"None if {source} is None else {inner}"
    if get_origin(hint) is tuple:
        item = f"item{len(source)}"
        if (inner := _converted(item, get_args(hint)[0], names, is_decoding)) != item:
            source = f"[{inner} for {item} in {source}]"
        return f"tuple({source})" if is_decoding else source
    if isinstance(hint, type) and is_dataclass(hint):
        return f"{_named(_decoder(hint) if is_decoding else _encoder(hint), names)}({source})"
    if is_decoding and isinstance(hint, type) and issubclass(hint, Enum):
        return f"{_named({each.value: each for each in hint}, names)}[{source}]"
    return source


def _named(value: Any, names: dict[str, Any]) -> str:
    names[name := f"name{len(names)}"] = value
    return name


def _compiled(lines: list[str], names: dict[str, Any]) -> Callable[[Any], Any]:
    exec("\n".join(lines), names)
    convert: Callable[[Any], Any] = names["convert"]
    return convert
