"""Reads an uploaded statement into the rows that policy compares."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from app.policy.statements.cells import RowMaker
from app.policy.statements.model import Layout, Row, Shape
from app.sheets import reader
from app.sheets.table import Table, flaw_of, key_of, listed
from app.sheets.text import BadInput
from app.wording import statements as words

_MOST_VALUES, _LONGEST_VALUE = 10, 100


@dataclass(frozen=True)
class Column:
    name: str
    distinct: int
    values: list[tuple[str, int]]  # The commonest, each with its number of rows.


def rows_of(content: bytes, name: str, layout: Layout) -> list[Row]:
    table = _table(content, name, layout.columns)
    places = {column: table.column(column) for column in layout.columns}
    reference, width = places[layout.reference or ""], len(table.headings)
    is_heading, maker, rows = _repeats_headings(table), RowMaker(layout), []
    last_shape = Shape.SHORT if table.last_row_is_short else Shape.UNENDED
    shape = last_shape if table.ends_mid_line else Shape.WHOLE
    while table.rows:  # From the end, so that each line is freed once it has been reduced.
        number, cells, *_ = table.rows.pop()
        if len(cells) > width or flaw_of(cells[reference]):
            shape = Shape.GARBLED
        if not is_heading(cells):
            named = {column: cells[at] for column, at in places.items()}
            rows.append(maker.row(number, named, cells, shape))
        shape = Shape.WHOLE
    return rows[::-1]


def columns_of(content: bytes, name: str, expected: list[str]) -> tuple[list[Column], int]:
    """Return the file's columns and its number of rows. The file need not have those expected."""
    try:
        table = _table(content, name, expected) if expected else None
    except _NoSuchColumn:
        table = None
    table = table or _table(content, name, [*reader.likely_headings(content, name)])
    is_heading = _repeats_headings(table)
    rows = [row.cells for row in table.rows if not is_heading(row.cells)]
    columns = []
    for at, heading in enumerate(table.headings):
        if heading:
            counts = Counter(cells[at] for cells in rows)
            values = [(str(v), n) for v, n in counts.most_common(_MOST_VALUES)]
            short = [each for each in values if len(each[0]) <= _LONGEST_VALUE]
            columns.append(Column(heading, len(counts), short))
    return columns, len(rows)


class _NoSuchColumn(BadInput):
    pass


def _table(content: bytes, name: str, columns: list[str]) -> Table:
    try:
        return reader.read(content, name, reader.holding(*columns))
    except reader.NoHeadings as error:
        present = {*map(key_of, error.headings)}
        lacking = [column for column in columns if key_of(column) not in present]
        message = words.no_column(name, listed(lacking), listed(error.headings))
        raise _NoSuchColumn(message) from None


def _repeats_headings(table: Table) -> Callable[[tuple[str, ...]], bool]:
    """Return a test for the headings that some exports repeat on every page."""
    headings = [*map(key_of, table.headings)]
    return lambda cells: all(
        key_of(cell) == each for cell, each in zip(cells, headings, strict=False)
    )
