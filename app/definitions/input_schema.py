"""The JSON Schema that a workflow may declare for its input."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from typing import Any

import jsonschema
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from app.definitions.fields import at

_MOST_ERRORS = 20


def check(schema: Any) -> None:
    try:
        _dialect(schema).check_schema(schema)
    except jsonschema.SchemaError as error:
        raise at(tuple(error.path), f"This is not valid JSON Schema: {error.message}.") from None
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for path, target in _references(schema, ()):
        try:
            resolver.lookup(target)
        except Unresolvable:
            message = f"`{target}` is not in this schema. Nothing is fetched: put it under $defs."
            raise at(path, message) from None


def validator(schema: Any) -> Validator:
    extend: Any = jsonschema.validators.extend
    exact = extend(_dialect(schema), {"multipleOf": _multiple_of})
    # An empty registry, since the default one fetches any URL that a $ref names.
    made: Validator = exact(schema, registry=Registry())
    return made


def errors(validator: Validator, value: Any) -> dict[str, list[str]]:
    """By the path of the field, from `input` down."""
    found: dict[str, list[str]] = {}
    for error in islice(validator.iter_errors(value), _MOST_ERRORS):
        path = ".".join(map(str, ("input", *error.absolute_path)))
        required = error.validator_value if error.validator == "required" else None
        if isinstance(required, list) and isinstance(error.instance, dict):
            missing = (name for name in required if name not in error.instance)
            found.update({f"{path}.{name}": ["This field is required."] for name in missing})
        else:
            message = error.message if len(error.message) < 200 else f"…{error.message[-160:]}"
            found.setdefault(path, []).append(f"{message}.")
    return found


def _dialect(schema: Any) -> Any:
    named = schema if isinstance(schema, dict) and isinstance(schema.get("$schema"), str) else {}
    return jsonschema.validators.validator_for(named, jsonschema.Draft202012Validator)


def _multiple_of(_: Any, unit: Any, value: Any, __: Any) -> Iterator[jsonschema.ValidationError]:
    """The library's own divides floats, and so finds that 19.90 is no multiple of 0.01."""
    if type(value) not in (int, float, Decimal):
        return
    number = Decimal(str(value))
    if abs(number.adjusted()) > 4000 or Fraction(number) % Fraction(str(unit)):
        yield jsonschema.ValidationError(f"{value} is not a multiple of {unit}")


def _references(schema: Any, path: tuple[str | int, ...]) -> Iterator[tuple[Any, str]]:
    if isinstance(schema, dict | list):
        for key, item in schema.items() if isinstance(schema, dict) else enumerate(schema):
            if key == "$ref" and isinstance(item, str):
                yield (*path, key), item
            yield from _references(item, (*path, key))
