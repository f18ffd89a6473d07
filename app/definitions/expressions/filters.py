"""Replaces Jinja's filters and tests with exact ones, which raise where Jinja would guess."""

import base64
import functools
from collections.abc import Callable, Iterable, Iterator, KeysView, ValuesView
from typing import Any

from jinja2 import Environment, Undefined, pass_environment
from jinja2.filters import make_attrgetter

from app import values
from app.definitions.expressions import arithmetic, bounds, formatting, operators
from app.definitions.expressions.arithmetic import computed, fraction_of, is_number
from app.definitions.expressions.json_values import as_json, describe
from app.policy.model.keys import occurs_in

Filter = Callable[..., Any]
_OF_LISTS = (
    "batch", "first", "groupby", "join", "last", "list", "map", "max", "min", "reject",
    "rejectattr", "select", "selectattr", "slice", "sort", "sum", "unique",
)  # fmt: skip
_OF_TEXT = (
    "b64encode", "capitalize", "center", "e", "escape", "forceescape", "format", "indent", "lower",
    "pprint", "replace", "safe", "string", "striptags", "title", "trim", "truncate", "upper",
    "urlencode", "urlize", "wordcount", "wordwrap",
)  # fmt: skip
_NO_DEFAULT = object()


def install(environment: Environment) -> None:
    filters: dict[str, Filter] = environment.filters
    del filters["random"]  # A repeat must render the same bytes.
    filters.update(bounds.bounded(filters))
    filters.update(
        abs=lambda value: computed(abs(fraction_of(operators.number(value, "abs")))),
        b64encode=lambda value: base64.b64encode(value.encode()).decode(),
        filesizeformat=_file_size,
        float=_float,
        format=_format,
        int=_int,
        join=_join,
        max=_as_computed(filters["max"]),
        min=_as_computed(filters["min"]),
        round=_round,
        sum=_sum,
        tojson=lambda value: values.text(as_json(value)),
    )
    filters.update({name: _lists_only(name, filters[name]) for name in _OF_LISTS})
    filters.update({name: _text_only(name, filters[name]) for name in _OF_TEXT})
    environment.tests.update(
        divisibleby=lambda value, num: _remainder(value, num, "divisibleby") == 0,
        even=lambda value: _remainder(value, 2, "even") == 0,
        odd=lambda value: _remainder(value, 2, "odd") == 1,
        float=lambda value: is_number(value) and not isinstance(value, int),
        # For selectattr. A field that is null, such as an empty description, matches neither.
        containing=lambda value, part: isinstance(value, str) and occurs_in(value, part),
        ending_with=lambda value, end: (
            isinstance(value, str) and value.endswith(end) and occurs_in(value, end)
        ),
    )


def _lists_only(name: str, original: Filter) -> Filter:
    position = bounds.value_position(original)

    @functools.wraps(original)
    def checked(*arguments: Any, **options: Any) -> Any:
        value = arguments[position]
        if isinstance(value, Undefined):
            value._fail_with_undefined_error()
        if not isinstance(value, list | tuple | Iterator | KeysView | ValuesView):
            raise TypeError(f"the {name} filter needs a list, and was given {describe(value)}")
        return original(*arguments, **options)

    return checked


def _text_only(name: str, original: Filter) -> Filter:
    position = bounds.value_position(original)

    @functools.wraps(original)
    def checked(*arguments: Any, **options: Any) -> Any:
        value, *rest = arguments[position:]
        if name == "urlencode" and isinstance(value, Iterable) and not isinstance(value, str):
            value = value if isinstance(value, dict) else [*value]
        formatting.check_writable(value)
        if name == "replace":
            formatting.check_writable([*rest[:2], options.get("old", ""), options.get("new", "")])
        return original(*arguments[:position], value, *rest, **options)

    return checked


def _as_computed(original: Filter) -> Filter:
    @functools.wraps(original)
    def chosen(*arguments: Any, **options: Any) -> Any:
        value = original(*arguments, **options)
        return computed(fraction_of(value)) if isinstance(value, values.Plain) else value

    return chosen


def _items(environment: Environment, items: Iterable[Any], attribute: Any) -> list[Any]:
    return [*(items if attribute is None else map(make_attrgetter(environment, attribute), items))]


@pass_environment
def _join(environment: Environment, value: Any, d: Any = "", attribute: Any = None) -> str:
    texts, between = _items(environment, value, attribute), formatting.text_of(d)
    bounds.allow(len(between) * len(texts))
    return between.join(map(formatting.text_of, texts))


@pass_environment
def _sum(environment: Environment, value: Any, attribute: Any = None, start: Any = 0) -> Any:
    add = functools.partial(operators.apply, "+")
    return functools.reduce(add, _items(environment, value, attribute), start)


def _format(value: Any, *arguments: Any, **named: Any) -> str:
    if arguments and named:
        raise TypeError("the format filter takes values by position or by name, and not both")
    return formatting.percent(value if isinstance(value, str) else str(value), named or arguments)


def _round(value: Any, precision: Any = 0, method: str = "common") -> Any:
    return arithmetic.rounded(operators.number(value, "round"), precision, method)


def _float(value: Any, default: Any = _NO_DEFAULT) -> Any:
    """Convert to a number or raise. Jinja's `int` and `float` return 0 for invalid input."""
    if (number := _number_in(value)) is not None:
        return computed(fraction_of(number))
    if default is _NO_DEFAULT:
        raise ValueError(f"{describe(value)} here cannot be read as a number")
    return default


def _int(value: Any, default: Any = _NO_DEFAULT) -> Any:
    number = _float(value, default)
    if _number_in(value) is None:
        return number
    if isinstance(value, str) and not isinstance(number, int):
        raise ValueError("`int` would drop the fraction of a number written as text. Use `| float`")
    return int(number)


def _number_in(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, str):
        return arithmetic.number_in(value)
    return value if is_number(value) and not isinstance(value, bool) else None


def _remainder(value: Any, divisor: Any, test: str) -> Any:
    return arithmetic.calculate("%", operators.number(value, test), operators.number(divisor, test))


def _file_size(value: Any, binary: bool = False) -> str:
    size, base = _float(value), 1024 if binary else 1000
    if size < base:
        return "1 Byte" if size == 1 else f"{int(size)} Bytes"
    power = next((n for n in range(1, 8) if size < base ** (n + 1)), 8)
    unit = f"{'KMGTPEZY'[power - 1]}iB" if binary else f"{'kMGTPEZY'[power - 1]}B"
    return formatting.percent("%.1f %s", (arithmetic.calculate("/", size, base**power), unit))
