"""The Jinja environment in which expressions run, made strict wherever Jinja would guess."""

import base64
import functools
from collections.abc import Callable, Iterator, KeysView, Mapping, ValuesView
from decimal import Decimal
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from app import values
from app.definitions import bounds

_LIST_FILTERS = [
    "batch",
    "first",
    "groupby",
    "join",
    "last",
    "list",
    "map",
    "max",
    "min",
    "reject",
    "rejectattr",
    "select",
    "selectattr",
    "slice",
    "sort",
    "sum",
    "unique",
]
_ARITHMETIC = ("+", "-", "*", "/")


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset((*_ARITHMETIC, "**", "%"))

    def getitem(self, obj: Any, argument: Any) -> Any:
        """A field is never a method, so `reply.json.items` cannot be mistaken for one."""
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return self.undefined(f"there is no field {argument!r}")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Decimal arithmetic: 19.90 * 100 is 1990, where floats give 1989.99…"""
        bounds.of_operator(operator, left, right)
        calculate = self.binop_table[operator]
        numbers = [type(side) for side in (left, right) if type(side) in (int, float, Decimal)]
        if operator in _ARITHMETIC and len(numbers) == 2 and numbers != [int, int]:
            return values.exact(calculate(Decimal(str(left)), Decimal(str(right))))
        return calculate(left, right)

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        bounds.of_method(function, arguments, options)
        return super().call(context, function, *arguments, **options)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if (wrapped := super().wrap_str_format(value)) is None:
            return None

        @functools.wraps(wrapped)
        def checked(*arguments: Any, **options: Any) -> str:
            named = arguments[0] if value.__name__ == "format_map" and arguments else options
            bounds.Rehearsal(self).vformat(value.__self__, arguments, named)
            return wrapped(*arguments, **options)

        return checked


def describe(value: Any) -> str:
    kinds = {bool: "true or false", str: "text", list: "a list", dict: "an object"}
    return "null" if value is None else kinds.get(type(value), "a number")


_PLAIN = frozenset((str, int, bool, type(None)))


def as_json(value: Any) -> Any:
    """Raises for an undefined name, however deep it lies, and for anything that JSON lacks."""
    if type(value) in _PLAIN:
        return value
    match value:
        case str():
            return str(value)
        case int() | Decimal():
            return value
        case float() if value - value == 0:
            return value
        case Undefined():
            value._fail_with_undefined_error()
        case dict() | Mapping():
            return {str(key): as_json(item) for key, item in value.items()}
        case list() | tuple() | Iterator() | KeysView() | ValuesView():
            return [as_json(item) for item in value]
    raise TypeError("the result is not a JSON value")


def _lists_only(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    # Jinja hands some filters its context or environment ahead of the value.
    position = 1 if hasattr(original, "jinja_pass_arg") else 0

    @functools.wraps(original)
    def checked(*arguments: Any, **options: Any) -> Any:
        value = arguments[position]
        if isinstance(value, Undefined):
            value._fail_with_undefined_error()
        if not isinstance(value, list | tuple | Iterator | KeysView | ValuesView):
            raise TypeError(f"the {name} filter needs a list, and was given {describe(value)}")
        return original(*arguments, **options)

    return checked


def _number(convert: Callable[[Decimal], Any]) -> Callable[..., Any]:
    """Jinja's own `int` and `float` turn anything unreadable into 0."""

    def converted(value: Any, *default: Any) -> Any:
        try:
            number = Decimal(str(value))
            if number.is_finite() and number.adjusted() < 4000:
                return convert(number)
        except ArithmeticError:
            pass
        if default:
            return default[0]
        raise ValueError(f"{describe(value)} here cannot be read as a number")

    return converted


def _build() -> Sandbox:
    sandbox = Sandbox(undefined=StrictUndefined, keep_trailing_newline=True)
    sandbox.globals.clear()
    del sandbox.filters["random"]  # A repeat must render the same bytes.
    sandbox.filters.update(bounds.bounded(sandbox.filters))
    sandbox.filters.update(
        {name: _lists_only(name, sandbox.filters[name]) for name in _LIST_FILTERS},
        int=_number(int),
        float=_number(values.exact),
        tojson=lambda value: values.text(as_json(value)),
        b64encode=lambda value: base64.b64encode(value.encode()).decode(),
    )
    # For selectattr. A field that is null, such as an empty description, matches neither.
    sandbox.tests.update(
        containing=lambda value, part: isinstance(value, str) and part in value,
        ending_with=lambda value, end: isinstance(value, str) and value.endswith(end),
    )
    return sandbox


SANDBOX = _build()
