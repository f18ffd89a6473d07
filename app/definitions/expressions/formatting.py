"""How expressions turn values into text: `~`, `%` and `str.format`.

Python would write null as "None", and would round a number by way of a binary float.
"""

import re
from collections.abc import Iterator, KeysView, Mapping
from decimal import ROUND_HALF_UP, Context
from typing import Any

from jinja2 import Environment, Undefined
from jinja2.sandbox import SandboxedFormatter
from markupsafe import Markup, escape

from app.definitions.expressions import bounds
from app.definitions.expressions.arithmetic import (
    calculate,
    decimal_of,
    fraction_of,
    is_number,
    rounded,
)

NULL_AS_TEXT = "the value is null, where text is needed"
_FLOAT_DIGITS = 15
_PERCENT_FIELD = re.compile(
    r"%(?:\((?P<name>[^()]*)\))?(?P<flags>[-+#0 ]*)(?P<width>\*|\d*)"
    r"(?:\.(?P<places>\*|\d*))?[hlL]?(?P<kind>.?)",
    re.DOTALL,
)
_NUMBER_FORMAT = re.compile(
    r"(?P<layout>(?:.?[<>=^])?[-+ ]?z?#?\d*)(?P<group>[,_]?)(?:\.(?P<places>\d+))?(?P<kind>.?)",
    re.DOTALL,
)


def text_of(value: Any) -> str:
    check_writable(value)
    return str(value)


def check_writable(value: Any) -> None:
    """Raise if the value, or anything in it, has no form as text."""
    match value:
        case str() | int():
            pass
        case None:
            raise TypeError(NULL_AS_TEXT)
        case Undefined():
            str(value)  # Raises, except for the empty text of `a if test` with no `else`.
        case Mapping():
            check_writable([*value.items()])
        case list() | tuple() | KeysView():
            for item in value:
                check_writable(item)
        case _ if is_number(value):
            decimal_of(value)
        case _:
            # Python would write its address in memory, which differs on each attempt.
            raise TypeError("the value cannot be written as text. Use `| join` or `| list` first")


def percent(template: str, given: Any) -> str:
    """Return `template % given`."""
    remaining, size = iter(given if isinstance(given, tuple) else (given,)), 0

    def field(found: re.Match[str]) -> str:
        nonlocal size
        if found[0] == "%%":
            return "%"
        flags, width, places = found["flags"], found["width"], found["places"]
        if width == "*":
            width = f"{_next(remaining):d}"
            flags, width = flags + "-" * width.startswith("-"), width.lstrip("-")
        if places == "*":
            places = f"{max(_next(remaining), 0):d}"
        bounds.allow(size + bounds.width(f"{width}.{places}"))
        value = _next(remaining) if found["name"] is None else given[found["name"]]
        text = _percent_field(value, flags, width, places, found["kind"])
        size += len(text)
        return _escaped_for(template, value, text)

    made = _PERCENT_FIELD.sub(field, template)
    if not isinstance(given, Mapping | list) and [*remaining]:
        raise TypeError("the format has fewer fields than there are values")
    return type(template)(made)


class Formatter(SandboxedFormatter):
    """Formats the fields of one call of `template.format`."""

    def __init__(self, environment: Environment, template: str) -> None:
        super().__init__(environment)
        self.template, self.size = template, 0

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        check_writable(value)
        return super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> str:
        bounds.allow(self.size + bounds.width(format_spec))
        text = _number(value, format_spec) if is_number(value) else format(value, format_spec)
        self.size += len(text)
        return _escaped_for(self.template, value, text)


def _escaped_for(template: str, value: Any, text: str) -> str:
    """Escape a value that is not marked as HTML, if the template is."""
    return escape(text) if isinstance(template, Markup) and not isinstance(value, Markup) else text


def _next(remaining: Iterator[Any]) -> Any:
    for value in remaining:
        return value
    raise TypeError("the format has more fields than there are values")


def _percent_field(value: Any, flags: str, width: str, places: str | None, kind: str) -> str:
    check_writable(value)
    precision = "" if places is None else f".{places or 0}"
    if is_number(value) and kind in ("e", "E", "f", "F", "g", "G"):
        sign = "+" if "+" in flags else " " if " " in flags else ""
        layout = f"<{sign}" if "-" in flags else sign + "0" * ("0" in flags)
        return _number(value, f"{layout}{width}{precision}{kind}")
    if is_number(value) and kind in ("d", "i", "u"):
        value = int(fraction_of(value))
    return f"%{flags}{width}{precision}{kind}" % (value,)


def _number(number: Any, specification: str) -> str:
    if not (found := _NUMBER_FORMAT.fullmatch(specification)):
        raise ValueError("the format is not one for a number")
    layout, group, places, kind = found.groups()
    if kind in ("f", "F", "%"):
        count = int(places or 6)
        number = calculate("*", number, 100) if kind == "%" else number
        exact = decimal_of(rounded(number, count))
        if kind == "%":
            exact = type(exact)(exact.scaleb(-2, Context(len(exact.as_tuple().digits))))
        text = format(exact, f"{layout}{group and ','}.{count}{kind}")
    elif isinstance(number, int) and kind not in ("e", "E", "g", "G"):
        return format(number, specification)
    elif not (places or kind):
        text = format(decimal_of(number), f"{layout}{group and ','}f")
    else:
        # These count significant digits. A float holds them exactly once they have been rounded.
        digits = max(int(places or 6) + (kind in ("e", "E")), 1)
        if digits > _FLOAT_DIGITS:
            raise ValueError(f"this format shows at most {_FLOAT_DIGITS} digits. Use `f`")
        return format(float(Context(digits, ROUND_HALF_UP).plus(decimal_of(number))), specification)
    return text.replace(",", "_") if group == "_" else text
