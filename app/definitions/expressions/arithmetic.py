"""Exact arithmetic for expressions.

A number is an `int`, a `values.Plain` that was read from data or typed in the file, or a `Ratio`
that was computed. A computed whole number is always an `int`.
"""

import math
import operator
import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, Overflow
from fractions import Fraction
from typing import Any

from app import values
from app.values import Plain

MAX_DIGITS = 4300  # Python refuses to convert a longer integer to or from text.
_MAX_BITS = int((MAX_DIGITS - 1) * math.log2(10))
_SIGNIFICANT = 28  # Significant digits kept of a non-terminating decimal.
_TOO_LONG = "the number would have thousands of digits"
_DECIMAL = re.compile(r"\s*[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?\s*")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}
OPERATORS = frozenset((*_OPERATORS, "**"))


class Ratio(Fraction):
    """A computed number. It is rounded only when it is written, so 100 / 3 * 3 is 100."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(decimal_of(self))

    __str__ = __repr__


def is_number(value: Any) -> bool:
    """Return whether it is a number. Booleans are, so that `sum` can count them."""
    return isinstance(value, int | float | Decimal) or type(value) is Ratio


def calculate(sign: str, left: Any, right: Any) -> int | Ratio:
    try:
        if sign == "**":
            return _power(fraction_of(left), fraction_of(right))
        if type(left) is not int or type(right) is not int or sign == "/":
            left, right = fraction_of(left), fraction_of(right)
        return computed(_OPERATORS[sign](left, right))
    except ZeroDivisionError:
        raise ZeroDivisionError("a number is divided by zero") from None


def computed(number: int | Fraction) -> int | Ratio:
    if max(number.numerator.bit_length(), number.denominator.bit_length()) > _MAX_BITS:
        raise OverflowError(_TOO_LONG)
    return number.numerator if number.denominator == 1 else Ratio(number)


def rounded(number: Any, places: Any = 0, method: str = "common") -> int | Ratio:
    """Round to a number of decimal places. With `common`, halves round away from zero."""
    if not isinstance(places, int) or abs(places) > MAX_DIGITS:
        raise ValueError(f"the number of places must be an integer of at most {MAX_DIGITS:,}")
    scale = Fraction(10) ** places
    scaled = fraction_of(number) * scale
    match method:
        case "common":
            whole = math.floor(abs(scaled) + Fraction(1, 2)) * (-1 if scaled < 0 else 1)
        case "floor":
            whole = math.floor(scaled)
        case "ceil":
            whole = math.ceil(scaled)
        case _:
            raise ValueError("the method of rounding must be common, ceil or floor")
    return computed(whole / scale)


def number_in(text: str) -> Plain | None:
    return Plain(text.strip()) if _DECIMAL.fullmatch(text) else None


def fraction_of(number: Any) -> Fraction:
    if isinstance(number, float | Decimal):
        number = decimal_of(number)
        if len(number.as_tuple().digits) > 2 * MAX_DIGITS:
            raise OverflowError(_TOO_LONG)
    return Fraction(number)


def decimal_of(number: Any) -> Plain:
    """Return the number as it is written. Raises OverflowError if that would be too long."""
    if type(number) is Ratio:
        made = Plain(_divided(number))
    else:
        made = Plain(repr(number) if isinstance(number, float) else number)
    if values.zeros_in(made) > values.MAX_ZEROS:
        raise OverflowError(values.TOO_LONG)
    return made


def _divided(ratio: Fraction) -> Decimal:
    top, bottom = ratio.as_integer_ratio()
    if pow(10, bottom.bit_length(), bottom) == 0:  # The decimals end.
        digits = top.bit_length() + bottom.bit_length()
    else:
        digits = max(_SIGNIFICANT, Decimal(abs(top) // bottom).adjusted() + 11)
    return Context(digits).divide(top, bottom)


def _power(base: Fraction, exponent: Fraction) -> int | Ratio:
    bits = max(base.numerator.bit_length(), base.denominator.bit_length()) - 1
    if exponent.denominator == 1 and 2 * bits * abs(exponent) <= _MAX_BITS:
        return computed(base**exponent.numerator)
    if exponent.denominator != 1 and base < 0:
        raise ValueError("a negative number has no fractional power")
    if not base and exponent < 0:
        raise ZeroDivisionError
    if exponent.denominator == base.denominator == 1 and exponent > 0:
        if bits * exponent > _MAX_BITS:
            raise OverflowError(_TOO_LONG)
        return computed(base**exponent.numerator)
    # A root, or interest over thousands of periods, has no exact value of a useful length.
    wide = Context(3 * _SIGNIFICANT)
    try:
        power = wide.power(*(wide.divide(*each.as_integer_ratio()) for each in (base, exponent)))
    except Overflow:
        raise OverflowError(_TOO_LONG) from None
    return computed(fraction_of(Context(_SIGNIFICANT, ROUND_HALF_UP).plus(power)))
