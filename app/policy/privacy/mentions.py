"""Decides whether data mentions a person, given a value such as their address or number.

The value must stand as a whole word, in any case. An erasure cannot be undone, so
`ann@example.com` must not select `jo.ann@example.com`, nor `1042` select `1042.50`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

_LETTER = r"[^\W_]"  # Or a digit.
# Thai, Chinese, Japanese and Korean put no space between their own words and an address or number.
_SPACED_LETTER = r"[^\W_\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]"
# A reply's excerpt is raw JSON, whose escape for a line break or a `<` may end in a letter.
_AFTER_ESCAPE = r"(?<=\\[nrt])|(?<=\\u00[0-3][0-9a-f])"
_JOINER = r"[.+_@-]"  # Between two letters, one of these does not end a word.


@dataclass(frozen=True)
class Sought:
    text: str
    field: str | None = None  # Only values under this name count, such as `customer.email`.

    def is_in(self, text: str) -> bool:
        return self._word.search(text) is not None

    def is_in_data(self, data: Any) -> bool:
        """Tell whether a JSON value mentions it. Names count too, since a map may be by address."""
        return any(self._covers(path) and self.is_in(text) for path, text in _texts(data, ()))

    def _covers(self, path: Sequence[str]) -> bool:
        return self.field is None or f".{self.field}." in f".{'.'.join(path)}."

    @cached_property
    def _word(self) -> re.Pattern[str]:
        letter = _SPACED_LETTER if self.text.isascii() else _LETTER
        before = f"(?:{_AFTER_ESCAPE}|(?<!{letter})(?<!{letter}{_JOINER}))"
        after = f"(?!{_JOINER}?{letter})"
        return re.compile(before + re.escape(self.text) + after, re.IGNORECASE)


def _texts(data: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(data, dict):
        for name, item in data.items():
            yield path, name
            yield from _texts(item, (*path, name))
    elif isinstance(data, list):
        for item in data:
            yield from _texts(item, path)
    elif data is not None:
        yield path, str(data)
