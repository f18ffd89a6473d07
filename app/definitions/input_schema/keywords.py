"""Replaces the JSON Schema keywords that the library gets wrong, omits, or runs without a limit."""

import time
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import regex
from jsonschema import ValidationError

from app.definitions.expressions import arithmetic
from app.definitions.input_schema.formats import FORMATS
from app.definitions.input_schema.patterns import compiled
from app.errors import CounterfoilError

Errors = Iterator[ValidationError]
PATTERN_SECONDS = 1.0
seconds_left: ContextVar[float] = ContextVar("seconds_left", default=PATTERN_SECONDS)


class Undecided(CounterfoilError):
    """The schema could not be evaluated. This ends a batch, since every run might fail alike."""

    code = "invalid"


class UnknownFields(ValidationError):
    """An object has fields that its schema does not allow."""

    names: list[str]


def _multiple_of(validator: Any, unit: Any, value: Any, _: Any) -> Errors:
    """Check `multipleOf` exactly. The library's version rounds the quotient."""
    try:
        if validator.is_type(value, "number") and arithmetic.calculate("%", value, unit):
            yield ValidationError(f"{value} is not a multiple of {unit}")
    except OverflowError:
        yield ValidationError(f"The number has too many digits to be a multiple of {unit}")


def _format(_: Any, name: str, value: Any, __: Any) -> Errors:
    if isinstance(value, str) and name in FORMATS and not FORMATS[name][0](value):
        yield ValidationError("The text does not have the format")


def _unique_items(_: Any, wanted: Any, value: Any, __: Any) -> Errors:
    """Check `uniqueItems` in linear time. The library's version compares every pair of objects."""
    if wanted and isinstance(value, list) and len({*map(_identity, value)}) < len(value):
        yield ValidationError("The list has non-unique elements")


def _identity(value: Any) -> Any:
    match value:
        case dict():
            return frozenset((name, _identity(item)) for name, item in value.items())
        case list():
            return tuple(map(_identity, value))
        case bool():
            return (bool, value)  # Python takes true for 1.
    return value


def _matches(pattern: str, text: str) -> bool:
    """Match with a time limit. `re` has none, and blocks all threads while it backtracks."""
    left = seconds_left.get()
    try:
        matcher, began = compiled(pattern), time.thread_time()
        found = matcher.search(text, timeout=max(left, 0.0), concurrent=False)
    except regex.error as error:
        raise Undecided(f"The pattern {pattern[:100]} cannot be read: {error}.") from None
    except TimeoutError:
        raise Undecided(
            f"Matching the pattern {pattern[:100]} passed the limit of {PATTERN_SECONDS:g} s."
        ) from None
    seconds_left.set(left - (time.thread_time() - began))
    return found is not None


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("The text does not match the pattern")


def _pattern_properties(validator: Any, patterns: Any, value: Any, _: Any) -> Errors:
    for pattern, schema in patterns.items() if isinstance(value, dict) else ():
        for name in (name for name in value if _matches(pattern, name)):
            yield from validator.descend(value[name], schema, path=name, schema_path=pattern)


def _additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    named, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    others = [
        name
        for name in (value if isinstance(value, dict) else ())
        if name not in named and not any(_matches(each, name) for each in patterns)
    ]
    if isinstance(allowed, dict):
        for name in others:
            yield from validator.descend(value[name], allowed, path=name)
    elif others and not allowed:
        error = UnknownFields("The object has fields that are not allowed")
        error.names = others
        yield error


def _unevaluated_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    """Check `unevaluatedProperties`. The library's version matches patterns with `re`."""
    if isinstance(value, dict):
        others = {name: part for name, part in schema.items() if name != "unevaluatedProperties"}
        known = {"properties": {*_evaluated(validator.evolve(schema=others), value)}}
        yield from _additional_properties(validator, allowed, value, known)


def _evaluated(validator: Any, value: dict[str, Any]) -> Iterator[str]:
    """Yield the fields that the validator's schema, or a subschema that applies, describes."""
    if not isinstance(schema := validator.schema, dict):
        return
    takes_all = "additionalProperties" in schema or "unevaluatedProperties" in schema
    named, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    for name in value:
        if takes_all or name in named or any(_matches(each, name) for each in patterns):
            yield name
    for keyword in schema.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}:
        target = validator._resolver.lookup(schema[keyword])
        inner = validator.evolve(schema=target.contents, _resolver=target.resolver)
        yield from _evaluated(inner, value)
    parts = [part for name, part in schema.get("dependentSchemas", {}).items() if name in value]
    parts += schema.get("allOf", ())
    for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        if validator.evolve(schema=part).is_valid(value):
            parts.append(part)
    if "if" in schema:
        holds = validator.evolve(schema=schema["if"]).is_valid(value)
        parts += [schema["if"], schema.get("then", True)] if holds else [schema.get("else", True)]
    for part in parts:
        yield from _evaluated(validator.evolve(schema=part), value)


KEYWORDS = {
    "additionalProperties": _additional_properties,
    "format": _format,
    "multipleOf": _multiple_of,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "unevaluatedProperties": _unevaluated_properties,
    "uniqueItems": _unique_items,
}
