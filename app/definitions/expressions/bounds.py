"""Refuses operators, filters and methods that would make a huge value, before they run."""

import functools
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

MOST = 8 * 1024 * 1024
_MOST_ITEMS = 100_000


def of_method(method: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
    owner = getattr(method, "__self__", None)
    if isinstance(owner, str | bytes | int):
        _of_call(method.__name__, owner, [*arguments, *options.values()])


def bounded(filters: dict[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    names = ("batch", "center", "indent", "replace", "slice", "wordwrap")
    return {name: _filter(name, filters[name]) for name in names}


def value_position(original: Callable[..., Any]) -> int:
    """Return the index of a filter's value. Jinja passes its context first to some filters."""
    return 1 if hasattr(original, "jinja_pass_arg") else 0


def _filter(name: str, original: Callable[..., Any]) -> Callable[..., Any]:
    position = value_position(original)

    @functools.wraps(original)
    def checked(*arguments: Any, **options: Any) -> Any:
        value, *given = (*arguments[position:], *options.values())
        _of_call(name, value, given)
        return original(*arguments, **options)

    return checked


def _of_call(name: str, value: Any, given: list[Any]) -> None:
    largest = max((abs(each) for each in given if isinstance(each, int)), default=0)
    texts = [each for each in given if isinstance(each, str)]
    match name:
        case "center" | "ljust" | "rjust" | "zfill" | "to_bytes":
            allow(largest)
        case "batch" | "slice" if largest > _MOST_ITEMS:
            raise OverflowError(f"{name} takes a number of at most {_MOST_ITEMS:,}")
        case "indent":
            allow((str(value).count("\n") + 1) * max([largest, *map(len, texts)]))
        case "expandtabs":
            allow(len(value) * largest)
        case "wordwrap" if texts:
            allow(len(str(value)) // max(largest, 1) * len(texts[0]))
        case "replace" if len(texts) == 2:
            allow(str(value).count(texts[0]) * (len(texts[1]) - len(texts[0])))
        case "join" if given and isinstance(given[0], list | tuple | str | dict):
            allow(len(str(value)) * len(given[0]))


def width(specification: str) -> int:
    """Return the most characters that a format's width and precision could ask for."""
    return sum(int(Decimal(n).min(MOST + 1)) for n in re.findall(r"\d+", specification))


def allow(size: int) -> None:
    if size > MOST:
        raise OverflowError("the value would be larger than the limit of 8 MiB")
