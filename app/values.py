"""JSON values, kept exactly: every digit of a number survives from request to storage to wire."""

import contextlib
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import msgspec

Json = dict[str, Any]

# Of a run, a step, an operation or a guard.
ID_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._:-]{0,99}"
MAX_BYTES = 1024 * 1024
MAX_DEPTH = 64
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"
_LEAST, _GREATEST = -(10**4299), 10**4300  # An integer beyond these cannot be read back.
_SURROGATE = re.compile("[\ud800-\udfff]")


def exact(number: str | Decimal) -> float | Decimal:
    """A float where one holds the value, since that is what expressions and schemas expect."""
    if isinstance(number, str) and len(number) <= sys.float_info.dig and "e" not in number.lower():
        return float(number)
    value = Decimal(number)
    near = float(value)
    return near if Decimal(repr(near)) == value else value


encode = msgspec.json.Encoder(decimal_format="number").encode
decode = msgspec.json.Decoder(float_hook=exact).decode
canonical = msgspec.json.Encoder(decimal_format="number", order="sorted").encode


def text(value: Any) -> str:
    return encode(value).decode()


def pretty(value: Any) -> str:
    return msgspec.json.format(text(value), indent=2)


def timestamp(at: float) -> str:
    """RFC 3339 in UTC, to the millisecond."""
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def digest(value: Any) -> str:
    """The same for any order of an object's keys."""
    return digest_of_bytes(canonical(value))


def digest_of_bytes(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def parse(document: bytes | str) -> Any:
    """JSON from outside. Raises ValueError. Half a surrogate pair passes, for `flaws` to name."""
    try:
        if isinstance(document, bytes):
            document = document.decode(json.detect_encoding(document), "surrogatepass")
        return _read(document)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except ArithmeticError:
        raise ValueError("a number's exponent is too large") from None


def flaws(value: Any) -> Iterator[tuple[str, str]]:
    """Why a value cannot be kept as an input, by the path of the field at fault."""
    # Encoding is far quicker than the walk, so the size comes first wherever it can be had.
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
    elif isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            yield path, f"Is nested more than {MAX_DEPTH} levels deep."
            return
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(key, str) and not is_text(key):
                yield path, "Has a field name with half of a surrogate pair, which is not text."
            elif (
                isinstance(item, dict | list)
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
    """As it will be read from the store, where one such as 12…89e0 has no exponent left."""
    value = exact(spelled)
    is_integer = isinstance(value, Decimal) and value.as_tuple().exponent == 0
    return int(str(value)) if is_integer else value


def _not_a_number(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


_read = json.JSONDecoder(
    parse_float=_number, parse_constant=_not_a_number, object_pairs_hook=_object
).decode
