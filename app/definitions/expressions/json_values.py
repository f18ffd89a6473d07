"""Turns the result of an expression into a JSON value that can be stored and sent."""

from collections.abc import Iterator, KeysView, Mapping, ValuesView
from decimal import Decimal
from typing import Any

from jinja2 import Undefined

from app import values
from app.definitions.expressions.arithmetic import Ratio, computed, decimal_of, fraction_of
from app.definitions.expressions.formatting import text_of

_UNCHANGED = frozenset((str, int, bool, type(None)))


def describe(value: Any) -> str:
    kinds = {bool: "true or false", str: "text", list: "a list", dict: "an object"}
    return "null" if value is None else kinds.get(type(value), "a number")


def as_json(value: Any) -> Any:
    """Convert a value to JSON types, in a form that `values.text` writes without exponents.

    Raises for an undefined name at any depth, and for any type that JSON lacks.
    """
    return value if type(value) in _UNCHANGED else _Converter().value(value)


class _Converter:
    zeros = 0  # A short list of numbers such as 1e300 is a long one when it is written out.

    def value(self, value: Any) -> Any:
        if type(value) in _UNCHANGED:
            return value
        match value:
            case str():
                return str(value)
            case dict():
                return self.fields(value)
            case int():
                return value
            case float() if 1e-4 <= abs(value) < 1e16 or not value:
                return value
            case float() | Decimal() | Ratio():
                return self.number(decimal_of(value))
            case Undefined():
                value._fail_with_undefined_error()
            case Mapping():
                return self.fields(value)
            case list() | tuple() | Iterator() | KeysView() | ValuesView():
                return [self.value(item) for item in value]
        raise TypeError("the result is not a JSON value")

    def fields(self, given: Mapping[Any, Any]) -> dict[str, Any]:
        return {
            name if type(name) is str else text_of(name): self.value(item)
            for name, item in given.items()
        }

    def number(self, number: values.Plain) -> Any:
        """Return a form that reads back from the store with the same digest."""
        self.zeros += values.zeros_in(number)
        if self.zeros > values.MAX_BYTES:
            raise OverflowError("the numbers would have over a million digits without exponents")
        if "." not in (written := str(number)):
            return computed(fraction_of(number))
        kept = values.exact(written)
        return number if "e" in str(kept).lower() else kept
