"""Compiles a schema's pattern with the meaning that ECMA-262 gives it, as JSON Schema requires.

The pattern is translated for the `regex` package, because that can stop a match that takes long.
"""

import re
from functools import lru_cache

import regex

_SPACES = (
    (0x09, 0x0D), (0x20, 0x20), (0xA0, 0xA0), (0x1680, 0x1680), (0x2000, 0x200A), (0x2028, 0x2029),
    (0x202F, 0x202F), (0x205F, 0x205F), (0x3000, 0x3000), (0xFEFF, 0xFEFF),
)  # fmt: skip
_CLASSES = {
    "d": ((0x30, 0x39),),
    "w": ((0x30, 0x39), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)),
    "s": _SPACES,
}
_ESCAPE = (
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
    r"|\\u\{[0-9a-fA-F]{1,6}\}|\\c[A-Za-z]|\\k<\w+>|\\."
)
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\[:\w+:\]|\\.|[^\]\\])*\]|[$.]", re.DOTALL)
_TOKEN_IN_CLASS = re.compile(rf"{_ESCAPE}|-(?=\\[dDwWsS])", re.DOTALL)
_FLAGS = re.compile(r"\(\?([a-z]+)[):]")
_MEANINGS = {
    "$": r"\Z",
    ".": r"[^\n\r\u2028\u2029]",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "[]": "(?!)",
    "[^]": "(?s:.)",
}


@lru_cache(maxsize=512)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Translate and compile a pattern. Raises regex.error if it is invalid."""
    flags = "".join(_FLAGS.findall(pattern))

    def translated(found: re.Match[str]) -> str:
        token = found[0]
        if (token == "$" and "m" in flags) or (token == "." and "s" in flags):
            return token
        if token in _MEANINGS:
            return _MEANINGS[token]
        if token.startswith("["):
            return _TOKEN_IN_CLASS.sub(lambda inner: _escape(inner[0]), token)
        return f"[{_escape(token)}]" if token[1] in "dDwWsS" else _escape(token)

    return regex.compile(_TOKEN.sub(translated, pattern))


def _escape(token: str) -> str:
    if token == "-":
        return r"\-"
    letter, rest = token[1], token[2:]
    if letter in "dDwWsS":
        ranges = [*_CLASSES[letter.lower()]]
        if letter.isupper():
            starts, ends = [0, *(end + 1 for _, end in ranges)], [start - 1 for start, _ in ranges]
            ranges = [*zip(starts, [*ends, 0x10FFFF], strict=True)]
        return "".join(rf"\U{start:08x}-\U{end:08x}" for start, end in ranges)
    if not rest:
        return token
    if letter == "c":
        return rf"\x{ord(rest) % 32:02x}"
    if letter == "k":
        return f"(?P={rest[1:-1]})"
    if rest.startswith("{"):
        return rf"\U{int(rest[1:-1], 16):08x}"
    pair = bytes.fromhex(token.replace(r"\u", ""))
    return pair.decode("utf-16-be")
