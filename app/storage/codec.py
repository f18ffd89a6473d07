"""Policy's values as stored JSON. Fields at their default are left out."""

import dataclasses
import functools
from typing import Any, TypeVar, get_args

import msgspec

from app.policy.facts import Began, Fact, InputBuilt, Observed, Started
from app.policy.run import Run
from app.policy.step import Step
from app.storage.lean import lean_for

T = TypeVar("T")
# These never change, and are stored as columns alone.
OF_RUN = ("id", "workflow", "initiator", "input", "test", "started_at")
_FACTS: dict[str, Any] = {kind.__name__: kind for kind in get_args(Fact)}
# For an input that is the run's. Inside a string, the quotes of this would be escaped.
_SAME_INPUT = '"input":0'
_encode = msgspec.json.Encoder().encode


class _Defaults(dict[type, dict[str, Any] | None]):
    """By class: its fields' defaults, or None if it is no dataclass."""

    def __missing__(self, kind: type) -> dict[str, Any] | None:
        is_dataclass = dataclasses.is_dataclass(kind)
        self[kind] = {f.name: f.default for f in dataclasses.fields(kind)} if is_dataclass else None
        return self[kind]


_DEFAULTS = _Defaults()


def dump(value: Any, *without: str) -> str:
    kind: type = type(value)
    return _encode(lean_for(kind, *without)(value)).decode()


def load(text: str, kind: type[T]) -> T:
    shape: type = kind
    loaded: T = _decoder(shape).decode(text)
    _fill(loaded)
    return loaded


def dump_run(run: Run) -> str:
    return dump(run, "steps", *OF_RUN)


def load_run(text: str, *columns: Any) -> Run:
    """Less its steps."""
    fields = dict(zip(OF_RUN, columns, strict=True), **msgspec.json.decode(text))
    run = msgspec.convert(fields, Run, strict=False)  # SQLite has 0 and 1 for booleans.
    _fill(run)
    return run


def dump_step(step: Step, run_input: str) -> str:
    return dump(step).replace(_naming(run_input), _SAME_INPUT)


def load_step(text: str, run_input: str) -> Step:
    return load(text.replace(_SAME_INPUT, _naming(run_input)), Step)


def dump_fact(fact: Fact, run_input: str | None = None) -> str:
    """A report's attempt is in the event that it answers, and is stored only there."""
    if isinstance(fact, InputBuilt) and run_input:
        return dump(fact).replace(_naming(run_input), _SAME_INPUT)
    return dump(fact, "attempt") if isinstance(fact, Observed) else dump(fact)


def load_fact(kind: str, text: str, cause: Fact | None, first: Fact | None) -> Fact:
    """`first` is that of the run's first event."""
    if kind == InputBuilt.__name__ and isinstance(first, Started):
        text = text.replace(_SAME_INPUT, _naming(first.input))
    if kind == Observed.__name__ and isinstance(cause, Began):
        fields = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        text = _encode({"attempt": cause.attempt, **fields}).decode()
    fact: Fact = load(text, _FACTS[kind])
    return fact


def _naming(digest: str) -> str:
    return f'"input":"{digest}"'


def _fill(value: Any) -> None:
    """msgspec leaves an omitted field to the class's default, where `vars` would not see it."""
    defaults: Any = _DEFAULTS[type(value)]
    given = vars(value)
    for name, field in given.items():
        if field is not defaults[name] and _DEFAULTS[type(field)] is not None:
            _fill(field)
    object.__setattr__(value, "__dict__", defaults | given)


@functools.cache
def _decoder(kind: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind)
