"""Reads JSON Lines as a table. Each field is a column, and a nested one has a dotted heading."""

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any

from app import values
from app.sheets.table import Boolean, Number, Row, Table, check_limits
from app.sheets.text import BadInput, lines_of, stripped


def table_of(text: str, name: str) -> Table:
    # A field named "a.b" and the field b of a are two columns with the same heading.
    columns: dict[tuple[str, ...], int] = {}
    rows = []
    for number, line in enumerate(lines_of(text), 1):
        check_limits(name, number, len(columns))
        if line.strip():
            fields = _fields(_object(line, f"{name}:{number}"), ())
            found = {columns.setdefault(path, len(columns)): cell for path, cell in fields}
            check_limits(name, number, len(columns))
            rows.append(Row(number, tuple(found.get(at, "") for at in range(len(columns)))))
    for at, row in enumerate(rows):
        if missing := len(columns) - len(row.cells):
            rows[at] = Row(row.number, row.cells + ("",) * missing)
    return Table(name, tuple(map(".".join, columns)), rows, None)


def _object(line: str, place: str) -> values.Json:
    try:
        value = values.parse(line)
    except ValueError as error:
        raise BadInput(
            f"{place}: This line is not a whole JSON object ({getattr(error, 'msg', error)}). "
            "The file may have been cut short."
        ) from None
    if not isinstance(value, dict):
        raise BadInput(f"{place}: Each line must hold one JSON object.")
    for _, flaw in values.flaws(value):
        raise BadInput(f"{place}: {flaw}")
    return value


def _fields(value: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    for field, item in value.items():
        if isinstance(item, dict):
            yield from _fields(item, (*path, field))
        else:
            yield (*path, field), _cell(item)


def _cell(value: Any) -> str:
    match value:
        case str():
            return stripped(value)
        case None:
            return ""
        case bool():
            return Boolean(values.text(value))
        case int() | float() | Decimal():
            return _number(str(value))
    return values.text(value)


@lru_cache(1024)  # Cells that repeat share their memory.
def _number(spelled: str) -> Number:
    return Number(values.Plain(spelled))
