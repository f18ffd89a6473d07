"""Reads and writes JSON without rounding any number."""

import json
import os
from decimal import Decimal
from typing import Any


def dumps(value: Any) -> str:
    # `json` cannot write a Decimal as a number. So each is written as a string between two random
    # markers, which are then removed together with the quotes.
    mark = os.urandom(16).hex()

    def marked(item: object) -> str:
        if not isinstance(item, Decimal):
            raise TypeError(f"Object of type {type(item).__name__} is not JSON serializable")
        if not item.is_finite():
            raise ValueError(f"{item} is not a JSON number")
        return f"<{mark}{item}{mark}>"

    text = json.dumps(value, allow_nan=False, default=marked)
    return text.replace(f'"<{mark}', "").replace(f'{mark}>"', "")


def loads(text: str | bytes) -> Any:
    """Read a fraction as a float if that prints as the same number, and otherwise as a Decimal."""
    return _decode(text if isinstance(text, str) else text.decode())


def _float_if_exact(text: str) -> float | Decimal:
    number, near = Decimal(text), float(text)
    return near if Decimal(repr(near)) == number else number


_decode = json.JSONDecoder(parse_float=_float_if_exact).decode
