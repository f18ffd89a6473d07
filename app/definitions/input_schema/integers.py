"""Turns 500.0 into 500 where an input schema asks for an integer.

JSON Schema accepts 500.0 as an integer, but many destinations do not.
"""

from collections.abc import Iterator
from decimal import Decimal
from functools import cache, partial
from typing import Any

from app import values
from app.definitions.expressions.arithmetic import MAX_DIGITS
from app.definitions.input_schema.patterns import compiled
from app.definitions.input_schema.validation import referred_to

_BRANCHES = ("allOf", "anyOf", "oneOf", "then", "else")


def with_integers(schema: Any, value: Any) -> Any:
    """Return the value with whole numbers as integers, or the same object if nothing changes."""
    if not (isinstance(schema, dict) and _has_whole_decimal(value)):
        return value
    target_of = cache(partial(referred_to, schema))

    def expanded(part: Any, followed: set[str]) -> Iterator[dict[str, Any]]:
        if isinstance(part, list):
            for each in part:
                yield from expanded(each, followed)
        elif isinstance(part, dict):
            yield part
            yield from expanded([part[name] for name in _BRANCHES if name in part], followed)
            if isinstance(target := part.get("$ref"), str) and target not in followed:
                followed.add(target)
                yield from expanded(target_of(target), followed)

    def converted(given: Any, parts: list[Any]) -> Any:
        if not (_has_whole_decimal(given) and (found := [*expanded(parts, set())])):
            return given
        if not isinstance(given, dict | list):
            return int(Decimal(str(given))) if any(map(_is_of_integers, found)) else given
        changes = {}
        for key, item in given.items() if isinstance(given, dict) else enumerate(given):
            if (made := converted(item, [_part_for(each, key) for each in found])) is not item:
                changes[key] = made
        if not changes:
            return given
        if isinstance(given, dict):
            return given | changes
        return [changes.get(index, item) for index, item in enumerate(given)]

    return converted(value, [schema])


def _has_whole_decimal(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_whole_decimal, value.values() if isinstance(value, dict) else value))
    if isinstance(value, Decimal):
        is_short = values.zeros_in(value) <= values.MAX_ZEROS and value.adjusted() < MAX_DIGITS - 1
        return is_short and value == value.to_integral_value()
    return isinstance(value, float) and value.is_integer()


def _is_of_integers(part: dict[str, Any]) -> bool:
    kinds = part.get("type")
    return kinds == "integer" or (isinstance(kinds, list) and "integer" in kinds)


def _part_for(part: dict[str, Any], key: str | int) -> Any:
    """Return the schemas of one field of an object, or of one item of a list."""
    if isinstance(key, str):
        patterns = part.get("patternProperties", {}).items()
        found = [each for pattern, each in patterns if compiled(pattern).search(key)]
        if key in part.get("properties", ()):
            found.append(part["properties"][key])
        return found or part.get("additionalProperties")
    first, rest = part.get("prefixItems", ()), part.get("items")
    if isinstance(rest, list):  # The form of a tuple before 2020-12.
        first, rest = rest, part.get("additionalItems")
    return first[key] if key < len(first) else rest
