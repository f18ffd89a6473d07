"""Matches and sorts text alike on both databases, whatever locale PostgreSQL has."""

import functools
import re
from collections import defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

_LAST_CASED = 0x1FFFF  # No later plane of Unicode has letters with a case.


class Bytewise(FunctionElement[str]):
    """Text that sorts by code point, and in which only ASCII has a case. SQLite's always does."""

    type = Text()
    inherit_cache = True


class _Lowered(Bytewise):
    """Text in lower case, for LIKE. SQLite's LIKE already ignores case."""

    inherit_cache = True


@compiles(Bytewise)
def _as_it_is(element: Bytewise, compiler: SQLCompiler, **options: Any) -> str:
    return f"({compiler.process(element.clauses, **options)})"


@compiles(Bytewise, "postgresql")
def _collated(element: Bytewise, compiler: SQLCompiler, **options: Any) -> str:
    collated = f'({_as_it_is(element, compiler, **options)} COLLATE "C")'
    return f"lower{collated}" if isinstance(element, _Lowered) else collated


def containing(column: ColumnElement[str], text: str, then: str = "") -> ColumnElement[bool]:
    """Match a substring, ignoring case. `then` is a regular expression that must follow it."""
    if text.isascii() and not then:
        return _like(column, text, "%")
    # LIKE is far quicker, so it goes first and leaves few rows.
    exact = "".join(map(_in_any_case, text)) + then
    return _like(column, text, "%") & Bytewise(column).regexp_match(exact)


def ending_with(column: ColumnElement[str], text: str) -> ColumnElement[bool]:
    """Match a suffix of an ASCII column, ignoring case."""
    return _like(column, text, "") & text.isascii()


def _like(column: ColumnElement[str], text: str, after: str) -> ColumnElement[bool]:
    def loosely(char: str) -> str:
        if char.isascii():
            return f"/{char}" if char in "/%_" else char.lower()
        return "_" if char.casefold() in _cases() else char

    return _Lowered(column).like(f"%{''.join(map(loosely, text))}{after}", escape="/")


def _in_any_case(char: str) -> str:
    if char.isascii():
        return f"[{char.lower()}{char.upper()}]" if char.isalpha() else re.escape(char)
    return f"[{char}{_cases().get(char.casefold(), '')}]"


@functools.cache
def _cases() -> dict[str, str]:
    """Return the non-ASCII letters that have a case, grouped by their case-folded form."""
    found: dict[str, str] = defaultdict(str)
    for char in map(chr, range(128, _LAST_CASED)):
        if char.lower() != char.upper():
            found[char.casefold()] += char
    return dict(found)
