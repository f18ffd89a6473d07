"""Checks a start against Counterfoil's fixed limits, while the application can still roll back."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import accumulate
from typing import Any

from counterfoil_client import exact_json

ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]{0,99}")
_MOST_BYTES, _MOST_LEVELS, _MOST_ZEROS = 1024 * 1024, 64, 1000
_LEAST, _GREATEST = -(10**4299), 10**4300
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def check_name(field: str, value: Any) -> None:
    if not isinstance(value, str):
        raise TypeError(f"{field}: Must be a str, and not {type(value).__name__}.")
    if not ID.fullmatch(value):
        raise ValueError(
            f"{field}: Must be 1 to 100 of A-Z, a-z, 0-9 and . _ : -, "
            "and begin with a letter or a digit."
        )


def check_input(value: Any) -> None:
    """Raise ValueError or TypeError, with the field's path and without its value."""
    if any(size > _MOST_BYTES for size in accumulate(_sizes(value, "input", 1))):
        raise ValueError("input: Is over the limit of 1 MiB as JSON.")


def _sizes(value: Any, path: str, level: int) -> Iterator[int]:
    """Yield the bytes that each part takes in JSON without spaces, which is what the API counts."""
    if not isinstance(value, dict | list | tuple):
        yield _size_of_scalar(value, path)
        return
    if level > _MOST_LEVELS:
        raise ValueError(f"{path}: Is nested more than {_MOST_LEVELS} levels deep.")
    yield 2 + max(len(value) - 1, 0)  # The brackets and the commas.
    if not isinstance(value, dict):
        for index, item in enumerate(value):
            yield from _sizes(item, f"{path}.{index}", level + 1)
        return
    names = set()
    for key, item in value.items():
        name = _name_of(key, path)
        yield _size_of_scalar(name, path) + 1
        if name in names:
            raise ValueError(f"{path}: Has two fields that are both named {name} in JSON.")
        names.add(name)
        yield from _sizes(item, f"{path}.{name}", level + 1)


def _name_of(key: Any, path: str) -> str:
    if not isinstance(key, str | int | float | None):
        raise TypeError(f"{path}: A field's name cannot be of type {type(key).__name__}.")
    return key if isinstance(key, str) else json.dumps(key)


def _size_of_scalar(value: Any, path: str) -> int:
    if isinstance(value, Decimal):
        return _size_of_decimal(value, path)
    if isinstance(value, int) and not _LEAST < value < _GREATEST:
        raise ValueError(f"{path}: Is a whole number of over 4,300 characters.")
    try:
        return len(_encode(value).encode())
    except UnicodeEncodeError:
        raise ValueError(f"{path}: Holds half of a surrogate pair, which is not text.") from None
    except ValueError:
        raise ValueError(f"{path}: {value} is not a JSON number.") from None
    except TypeError:
        raise TypeError(f"{path}: JSON has no value of type {type(value).__name__}.") from None


def _size_of_decimal(value: Decimal, path: str) -> int:
    if not value.is_finite():
        raise ValueError(f"{path}: {value} is not a JSON number.")
    if (exponent := int(value.as_tuple().exponent)) == 0:
        return _size_of_scalar(int(value), path)
    if value and max(exponent, -value.adjusted()) > _MOST_ZEROS:
        raise ValueError(f"{path}: Would have over 1,000 zeros when written without an exponent.")
    return len(str(exact_json.loads(str(value))))
