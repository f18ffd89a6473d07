"""Applies `+ - * / // % **` to each kind of value in an expression."""

import re
from typing import Any

from jinja2 import Undefined

from app.definitions.expressions import arithmetic, bounds, formatting
from app.definitions.expressions.json_values import describe

_GROUPED_NUMBER = re.compile(r"\s*[-+]?[0-9][0-9.,]*\s*")


def apply(sign: str, left: Any, right: Any) -> Any:
    if arithmetic.is_number(left) and arithmetic.is_number(right):
        return arithmetic.calculate(sign, left, right)
    match sign, left, right:
        case "%", str(), _:
            return formatting.percent(left, right)
        case "+", str(), str() if _looks_like_a_number(left) and _looks_like_a_number(right):
            raise TypeError(
                "two numbers written as text would be joined. "
                "Use `| float` to add them, or `~` to join them"
            )
        case ("+", str(), str()) | ("+", list(), list()) | ("+", tuple(), tuple()):
            return left + right
        case "*", str() | list() | tuple(), int():
            if isinstance(left, str) and left != "0" and _looks_like_a_number(left):  # "0" pads.
                raise TypeError("a number written as text would be repeated. Use `| float` first")
            bounds.allow(len(str(left)) * right)
            return left * right
        case "*", int(), str() | list() | tuple():
            return apply(sign, right, left)
    for side in (left, right):
        if isinstance(side, Undefined):
            side._fail_with_undefined_error()
    raise TypeError(f"`{sign}` cannot be used on {describe(left)} and {describe(right)}")


def number(value: Any, needed_by: str) -> Any:
    """Return the value, or raise if it is not a number."""
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if not arithmetic.is_number(value):
        raise TypeError(f"`{needed_by}` needs a number, and was given {describe(value)}")
    return value


def _looks_like_a_number(text: str) -> bool:
    return bool(_GROUPED_NUMBER.fullmatch(text)) or arithmetic.number_in(text) is not None
