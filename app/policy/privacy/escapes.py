"""Undoes the escapes that a destination may have applied to text, so that it can be searched.

Nothing tells which kinds of escape were applied, or in which order, and the original may itself
look escaped. So every order is tried, one kind at a time, and each result is called a reading. A
long text with many escapes of several kinds has too many readings, and is undone in one order.
"""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate

Span = tuple[int, int]

_MAY_BE_ESCAPED = re.compile(r"[%\\&=]")
_CONTROLS = dict(zip("abefnrtv0", "\a\b\x1b\f\n\r\t\v\0", strict=True))
_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}
# The work that one text may take, counted in escapes undone. It keeps the time linear.
_WORK, _CHARACTERS_PER_ESCAPE, _MOST_LAYERS = 50_000, 24, 40


class TooTangled(Exception):
    """The text has more layers of escapes than can be undone."""


def _of_bytes(raw: bytes) -> str:
    """Return the text of UTF-8 bytes, or of a byte in Latin-1."""
    return raw.decode(errors="surrogateescape").translate(_LATIN_1)


def _of_hex_bytes(escape: str) -> str:
    if escape.startswith("%u"):
        return chr(int(escape[2:], 16))
    return _of_bytes(bytes.fromhex(escape.replace(escape[0], "")))


def _of_backslash(escape: str) -> str:
    if len(escape) == 2:
        return _CONTROLS.get(escape[1], escape[1])
    if escape[1].isdigit():
        return _of_bytes(bytes(int(part, 8) for part in escape.split("\\")[1:]))
    digits = escape.replace(escape[:2], "").strip("{}")
    if escape[1] == "U" or escape[2] == "{":
        return chr(min(int(digits, 16), 0x10FFFF))
    raw = bytes.fromhex(digits)
    return _of_bytes(raw) if escape[1] == "x" else raw.decode("utf-16-be", "surrogatepass")


def _one_character(byte: str) -> str:
    """Return a pattern for the hex bytes of one character, each introduced by `byte`."""
    return rf"{byte}(?:[c-fC-F]{_HEX}(?:{byte}[89abAB]{_HEX}){{1,3}}|{_HEX}{{2}})"


_HEX = "[0-9a-fA-F]"
_BACKSLASH = "|".join(
    (
        rf"\\u[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}",
        rf"\\u{_HEX}{{4}}|\\U{_HEX}{{8}}|\\[ux]\{{{_HEX}{{1,6}}\}}",
        _one_character(r"\\x"),
        r"\\3[0-7]{2}(?:\\2[0-7]{2}){1,3}|\\[0-3][0-7]{2}",
        r"\\[abefnrtv0\s!-/:-@\[-`{-~]",
    )
)
_KINDS: list[tuple[re.Pattern[str], Callable[[str], str]]] = [
    (re.compile(f"({pattern})"), undo)
    for pattern, undo in (
        (_BACKSLASH, _of_backslash),
        (f"{_one_character('%')}|%u{_HEX}{{4}}", _of_hex_bytes),
        (
            rf"&(?:#[0-9]{{1,10}};?|#[xX]{_HEX}{{1,8}};?|[A-Za-z][A-Za-z0-9]{{1,31}};)",
            html.unescape,
        ),
        # Quoted-printable, as in a mail. Its line breaks, and others, can fall within an escape.
        (r"=\r?\n", lambda _: ""),
        (r"=(?:[C-F][0-9A-F](?:=[89AB][0-9A-F]){1,3}|[0-9A-F]{2})", _of_hex_bytes),
        (r"\r?\n[ \t]*", lambda _: ""),
    )
]


class Reading:
    """A text with some of its escapes undone."""

    def __init__(self, pieces: list[str], before: "tuple[Reading, list[str]] | None" = None):
        """`before` is the reading that this one was made from, cut into matching pieces."""
        self.text = "".join(pieces)
        self._pieces, self._before = pieces, before

    @property
    def cost(self) -> int:
        return len(self._pieces) // 2 + len(self.text) // _CHARACTERS_PER_ESCAPE

    def one_layer_down(self) -> Iterator["Reading"]:
        """Yield a reading for each kind of escape in this one."""
        for pattern, undo in _KINDS:
            parts = pattern.split(self.text)
            escapes, pieces = parts[1::2], parts.copy()
            meanings = {escape: undo(escape) for escape in {*escapes}}
            if any(escape != meaning for escape, meaning in meanings.items()):
                pieces[1::2] = map(meanings.__getitem__, escapes)
                yield Reading(pieces, (self, parts))

    def source_of(self, start: int, end: int) -> Span:
        """Return the part of the original text that this part of the reading came from."""
        if self._before is None:
            return start, end
        return self._before[0].source_of(self._origin(start)[0], self._origin(end - 1)[1])

    def _origin(self, at: int) -> Span:
        here, there = self._starts
        piece = bisect_right(here, at) - 1
        if piece % 2:  # Plain text and escapes alternate.
            return there[piece], there[piece + 1]
        start = there[piece] + at - here[piece]
        return start, start + 1

    @cached_property
    def _starts(self) -> tuple[list[int], list[int]]:
        assert self._before is not None
        here, there = self._pieces, self._before[1]
        return [0, *accumulate(map(len, here))], [0, *accumulate(map(len, there))]


def readings(text: str) -> Iterator[Reading]:
    """Yield the text itself, and then each other reading once. Raises `TooTangled`."""
    found = [Reading([text])]
    yield found[0]
    if not _MAY_BE_ESCAPED.search(text):
        return
    seen, work = {text}, _WORK
    for reading in found:
        for following in reading.one_layer_down():
            work -= following.cost
            if following.text not in seen:
                seen.add(following.text)
                found.append(following)
                yield following
        if work < 0:
            yield from (each for each in _in_one_order(found[0]) if each.text not in seen)
            return


def _in_one_order(reading: Reading) -> Iterator[Reading]:
    for _ in range(_MOST_LAYERS):
        if (following := next(reading.one_layer_down(), None)) is None:
            return
        yield (reading := following)
    raise TooTangled
