"""Checks a workflow's input schema, and validates inputs against it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache, partial
from itertools import islice
from typing import Any

import jsonschema
import regex
from jsonschema.protocols import Validator
from referencing import Registry, Specification
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from app import values
from app.definitions.fields import at
from app.definitions.input_schema import keywords, messages, patterns
from app.definitions.input_schema.shapes import Reader
from app.policy.privacy.sensitive_paths import NONE, SensitivePaths

_MOST_ERRORS = 20
_PATTERNS = jsonschema.FormatChecker(())


@_PATTERNS.checks("regex")
def _is_pattern(pattern: object) -> bool:
    if isinstance(pattern, str):
        with suppress(regex.error):
            return bool(patterns.compiled(pattern))
        # A stored schema may hold any pattern that Python reads, and must still open.
        with suppress(re.error):
            return bool(re.compile(pattern))
    return not isinstance(pattern, str)


def check(schema: Any) -> None:
    try:
        _dialect(schema).check_schema(schema, format_checker=_PATTERNS)
    except jsonschema.SchemaError as error:
        raise at(tuple(error.path), f"This is not valid JSON Schema: {error.message}.") from None
    for path, target in _references(schema, ()):
        if referred_to(schema, target) is None:
            message = f"`{target}` is not in this schema. Nothing is fetched: put it under $defs."
            raise at(path, message)


def referred_to(schema: Any, target: str) -> Any:
    """Return the part of a schema that a `$ref` names, or None."""
    # A stored schema of any draft may have been checked by the rules of 2020-12.
    for draft in (_draft(schema), DRAFT202012):
        # The library raises the last three for a pointer into something that is not a schema.
        with suppress(Unresolvable, AttributeError, TypeError, ValueError):
            resolver = Registry().resolver_with_root(draft.create_resource(schema))
            return resolver.lookup(target).contents
    return None


def validator(schema: Any) -> Validator:
    dialect, copy = _dialect(schema), values.with_decimals(schema)
    parts = [copy]
    while parts:
        # At each `$schema` that it meets, the library would go back to its own keywords.
        if isinstance(part := parts.pop(), dict) and (
            "$schema" not in part or _dialect(part) is dialect
        ):
            part.pop("$schema", None)
            parts += _draft(schema).subresources_of(part)
    # An empty registry, since the default one fetches any URL that a $ref names.
    made: Validator = _exact(dialect)(copy, registry=Registry())
    return made


def errors(
    validator: Validator, value: Any, sensitive: SensitivePaths = NONE
) -> dict[str, list[str]]:
    """Return the validation errors by field path, such as `input.amount`."""
    found: dict[str, list[str]] = {}
    if wrong := _first_errors(validator, values.with_decimals(value)):
        reader = Reader(partial(referred_to, validator.schema))
        said = messages.sentences(reader, validator.schema, wrong, sensitive)
        for path, sentence in dict.fromkeys(said):
            found.setdefault(".".join(map(str, ("input", *path))), []).append(sentence)
    return found


def _first_errors(validator: Validator, value: Any) -> list[jsonschema.ValidationError]:
    keywords.seconds_left.set(keywords.PATTERN_SECONDS)
    try:
        return [*islice(validator.iter_errors(value), _MOST_ERRORS)]
    except RecursionError:
        raise keywords.Undecided("The schema's $ref leads back to itself without end.") from None
    except Unresolvable as error:
        raise keywords.Undecided(f"The schema's draft cannot resolve `{error.ref}`.") from None


@cache
def _exact(dialect: Any) -> Any:
    """Extend a draft's validator to read decimals, and with our keywords where it has them."""

    def is_integer(_: Any, value: Any) -> bool:
        if not isinstance(value, Decimal):
            return type(value) is int
        # Before draft 6, 1.0 was not an integer.
        return dialect.TYPE_CHECKER.is_type(1.0, "integer") and value == value.to_integral_value()

    extend: Any = jsonschema.validators.extend
    ours = {name: own for name, own in keywords.KEYWORDS.items() if name in dialect.VALIDATORS}
    return extend(dialect, ours, type_checker=dialect.TYPE_CHECKER.redefine("integer", is_integer))


def _draft(schema: Any) -> Specification[Any]:
    return DRAFT202012.detect(_dialect(schema).META_SCHEMA)


def _dialect(schema: Any) -> Any:
    named = schema if isinstance(schema, dict) and isinstance(schema.get("$schema"), str) else {}
    return jsonschema.validators.validator_for(named, jsonschema.Draft202012Validator)


def _references(schema: Any, path: tuple[str | int, ...]) -> Iterator[tuple[Any, str]]:
    if isinstance(schema, dict | list):
        for key, item in schema.items() if isinstance(schema, dict) else enumerate(schema):
            if key == "$ref" and isinstance(item, str):
                yield (*path, key), item
            yield from _references(item, (*path, key))
