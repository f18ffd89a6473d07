"""JSON values, kept exactly: every digit of a number survives from request to storage to wire."""

import contextlib
import hashlib
import json
import re
import sys
from collections.abc import Iterator, ValuesView
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import msgspec

Json = dict[str, Any]

# The id of a run, a step, an operation or a guard.
ID_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._:-]{0,99}"
MAX_BYTES = 1024 * 1024
MAX_DEPTH = 64
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_LEAST, _GREATEST = -(10**4299), 10**4300  # An integer beyond these cannot be read back.
MAX_ZEROS = 1000  # The most zeros that an exponent may stand for. Every float is within this.
TOO_LONG = "the number would have over 1,000 digits when written without an exponent"
_SURROGATE = re.compile("[\ud800-\udfff]")


class Plain(Decimal):
    """A number that `str` and `text` write without an exponent, unless it is too long for that."""

    __slots__ = ()

    def __repr__(self) -> str:
        return super().__str__() if zeros_in(self) > MAX_ZEROS else format(self, "f")

    __str__ = __repr__


def zeros_in(number: Decimal) -> int:
    """Count the zeros that the number's exponent stands for."""
    return max(int(number.as_tuple().exponent), -number.adjusted(), 0)


def exact(number: str | Decimal) -> float | Decimal:
    """Return a float if its shortest spelling is this number, and otherwise a Decimal.

    So a float always stands for the decimal that `repr` gives, and not for its binary value.
    """
    if isinstance(number, str) and len(number) <= sys.float_info.dig and "e" not in number.lower():
        return float(number)
    value = Decimal(number)
    near = float(value)
    return near if Decimal(repr(near)) == value else value


def with_decimals(value: Any) -> Any:
    """Copy a value with each float as the decimal that it stands for, so it compares exactly."""
    kind = type(value)
    if kind is str or kind is int:
        return value
    if kind is float or kind is Decimal:
        return Plain(str(value))
    if kind is dict:
        return {name: with_decimals(item) for name, item in value.items()}
    if kind is list or isinstance(value, ValuesView):
        return [with_decimals(item) for item in value]
    return value


def _as_read_back(number: Any) -> Any:
    return exact(_plain(number))


def _as_written(number: Any) -> msgspec.Raw:
    return msgspec.Raw(str(_plain(number)))


def _plain(value: Any) -> Plain:
    if not isinstance(value, Plain):
        raise TypeError(f"{type(value).__name__} is not a JSON value")
    return value


# Stored digests and versions depend on the bytes of `encode` and `canonical`. Do not change them.
encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_as_read_back).encode
canonical = msgspec.json.Encoder(
    decimal_format="number", enc_hook=_as_read_back, order="sorted"
).encode
decode = msgspec.json.Decoder(float_hook=exact).decode
_write = msgspec.json.Encoder(decimal_format="number", enc_hook=_as_written).encode


def text(value: Any) -> str:
    return _write(value).decode()


def pretty(value: Any) -> str:
    return msgspec.json.format(text(value), indent=2)


def timestamp(at: float) -> str:
    """Format a time as RFC 3339 in UTC, to the millisecond."""
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def digest(value: Any) -> str:
    """Return a digest that does not depend on the order of an object's keys."""
    return digest_of_bytes(canonical(value))


def digest_of_bytes(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def parse(document: bytes | str) -> Any:
    """Parse untrusted JSON, or raise ValueError.

    A lone surrogate is accepted here, so that `flaws` can name its field.
    """
    try:
        if isinstance(document, bytes):
            document = document.decode(json.detect_encoding(document), "surrogatepass")
        return _read(document)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except ArithmeticError:
        raise ValueError("a number's exponent is too large") from None


def flaws(value: Any) -> Iterator[tuple[str, str]]:
    """Yield a field path and a message for each reason why a value cannot be an input."""
    # Encoding is much faster than walking the value, so check the size first if it encodes.
    with contextlib.suppress(ValueError, RecursionError):
        if (size := len(encode(value))) > MAX_BYTES:
            return iter([("", f"Is {size:,} bytes as JSON. The limit is 1 MiB.")])
    return _flaws(value, "", 1)


def is_text(value: str) -> bool:
    return value.isascii() or not _SURROGATE.search(value)


def _flaws(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        if not is_text(value):
            yield path, "Holds half of a surrogate pair, which is not text."
    elif type(value) is int and not _LEAST < value < _GREATEST:
        yield path, "Is a whole number of over 4,300 characters."
    elif type(value) is Decimal and zeros_in(value) > MAX_ZEROS:
        yield path, f"Would have over {MAX_ZEROS:,} zeros when written without an exponent."
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            yield path, f"Is nested more than {MAX_DEPTH} levels deep."
            return
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and not is_text(key):
                yield path, "Has a field name with half of a surrogate pair, which is not text."
            elif (
                isinstance(item, dict | list | Decimal)
                or (isinstance(item, str) and not item.isascii())
                or (type(item) is int and not _LEAST < item < _GREATEST)
            ):
                yield from _flaws(item, f"{path}.{key}", depth + 1)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    made = dict(pairs)
    if len(made) < len(pairs):
        seen: set[str] = set()
        for name, _ in pairs:
            if name in seen:
                raise ValueError(f"the field {name[:80]!a} appears twice in one object")
            seen.add(name)
    return made


def _number(spelled: str) -> float | Decimal | int:
    """Parse a number as the store will return it, so that 12…89e0 becomes an integer."""
    value = exact(spelled)
    is_integer = isinstance(value, Decimal) and value.as_tuple().exponent == 0
    return int(str(value)) if is_integer else value


def _not_a_number(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


_read = json.JSONDecoder(
    parse_float=_number, parse_constant=_not_a_number, object_pairs_hook=_object
).decode
