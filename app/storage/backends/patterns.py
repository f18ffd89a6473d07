"""Comparing text so that both databases agree, whatever locale PostgreSQL was set up with."""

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


class _Folded(Bytewise):
    """Ready for a LIKE with a pattern in lower case. SQLite's LIKE needs no help."""

    inherit_cache = True


@compiles(Bytewise)
def _as_it_is(element: Bytewise, compiler: SQLCompiler, **options: Any) -> str:
    return f"({compiler.process(element.clauses, **options)})"


@compiles(Bytewise, "postgresql")
def _collated(element: Bytewise, compiler: SQLCompiler, **options: Any) -> str:
    collated = f'({_as_it_is(element, compiler, **options)} COLLATE "C")'
    return f"lower{collated}" if isinstance(element, _Folded) else collated


def containing(column: ColumnElement[str], text: str, then: str = "") -> ColumnElement[bool]:
    """In any case. `then` is a regular expression that must follow the text."""
    if text.isascii() and not then:
        return _like(column, text, "%")
    # LIKE is far quicker, so it goes first and leaves few rows.
    exact = "".join(map(_in_any_case, text)) + then
    return _like(column, text, "%") & Bytewise(column).regexp_match(exact)


def ending_with(column: ColumnElement[str], text: str) -> ColumnElement[bool]:
    """In any case, for a column that is all ASCII."""
    return _like(column, text, "") & text.isascii()


def _like(column: ColumnElement[str], text: str, after: str) -> ColumnElement[bool]:
    def loosely(char: str) -> str:
        if char.isascii():
            return f"/{char}" if char in "/%_" else char.lower()
        return "_" if char.casefold() in _cases() else char

    return _Folded(column).like(f"%{''.join(map(loosely, text))}{after}", escape="/")


def _in_any_case(char: str) -> str:
    if char.isascii():
        return f"[{char.lower()}{char.upper()}]" if char.isalpha() else re.escape(char)
    return f"[{char}{_cases().get(char.casefold(), '')}]"


@functools.cache
def _cases() -> dict[str, str]:
    """The letters beyond ASCII that have a case, by their folded form."""
    found: dict[str, str] = defaultdict(str)
    for char in map(chr, range(128, _LAST_CASED)):
        if char.lower() != char.upper():
            found[char.casefold()] += char
    return dict(found)
