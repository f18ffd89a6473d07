"""Reads a file's bytes as a table. The content decides the format, and the name does not.

    table = read(content, "statement.csv", holding("Remittance", "Status"))
    status = table.column("Status")
    booked = [row for row in table.rows if row.cells[status] == "booked"]

Every refusal is a `BadInput` whose message names the cause.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from app.sheets import delimited, json_lines
from app.sheets.table import Row, Table, check_limits, key_of, listed
from app.sheets.text import BadInput, check_size, text_of

HeadingTest = Callable[[Sequence[str]], bool]

_TOP_ROWS = 100  # The headings must be among this many rows, not counting empty ones.
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORD = re.compile(r"[^\W\d]")


class NoHeadings(BadInput):
    """No row passed the caller's test. `headings` is the row that looks most like headings."""

    def __init__(self, name: str, headings: tuple[str, ...]) -> None:
        self.headings = headings
        super().__init__(
            f"{name} has no row with the headings that are needed. "
            f"Its columns are {listed(headings)}."
        )


class SeveralWorksheets(BadInput):
    """More than one worksheet passed the caller's test, and none was named."""


def holding(*headings: str) -> HeadingTest:
    """Return a test for a row that has all these headings, in any case and spacing."""
    wanted = {*map(key_of, headings)}
    return lambda cells: wanted <= {*map(key_of, cells)}


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_OFFICE))


def read(content: bytes, name: str, is_heading: HeadingTest, worksheet: str | None = None) -> Table:
    """Return the table below the first row that passes the test.

    If several worksheets have such a row, `worksheet` must name one.
    """
    opened = _open(content, name, worksheet)
    if isinstance(opened, Table):
        if not is_heading(opened.headings):
            raise NoHeadings(name, opened.headings)
        return opened
    found = [
        (grid, heading)
        for grid in opened
        if (heading := next((row for row in grid.top if is_heading(row.cells)), None))
    ]
    if not found:
        raise NoHeadings(name, _likely(opened))
    if len(titles := [grid.worksheet for grid, _ in found if grid.worksheet]) > 1:
        raise SeveralWorksheets(
            f"{name} has these columns on several worksheets: {listed(titles)}. "
            "Save the one that you mean as a file of its own."
        )
    return _table(*min(found, key=lambda each: (each[1].number, -len(each[1].cells))))


def likely_headings(content: bytes, name: str, worksheet: str | None = None) -> tuple[str, ...]:
    """Return the row that looks most like headings, for a person to choose columns from."""
    opened = _open(content, name, worksheet)
    return tuple(filter(None, opened.headings if isinstance(opened, Table) else _likely(opened)))


@dataclass(frozen=True)
class _Grid:
    """One place to look for the table: a worksheet, or text as one separator splits it."""

    name: str
    rows: Callable[[], Iterator[Row]]
    worksheet: str = ""
    text: str = ""
    separator: str = ""

    @cached_property
    def top(self) -> list[Row]:
        top = []
        try:
            for row in islice(self.rows(), _TOP_ROWS):
                top.append(row)
        except BadInput:
            # A wrong separator can make good quotes look bad. With the right one, the error is
            # raised again when the whole table is read.
            if self.worksheet or not top:
                raise
        return top


def _open(content: bytes, name: str, worksheet: str | None) -> Table | list[_Grid]:
    check_size(content, name)
    if is_workbook(content):
        grids = _worksheets(content, name, worksheet)
    else:
        text = text_of(content, name) if content else ""
        if re.match(r"\s*\{", text):
            return json_lines.table_of(text, name)
        if re.match(r"\s*\[\s*\{", text):
            raise BadInput(f"{name} is a JSON list. Put one object on each line, with no brackets.")
        separators, text = delimited.separators_of(text)
        grids = [
            _Grid(name, partial(delimited.rows_of, text, each, name), text=text, separator=each)
            for each in separators
        ]
    if not (grids := [grid for grid in grids if grid.top]):
        raise BadInput(f"{name} is empty.")
    return grids


def _worksheets(content: bytes, name: str, wanted: str | None) -> list[_Grid]:
    if content.startswith(_OLD_OFFICE):
        raise BadInput(
            f"{name} is in the old xls format, or has a password. "
            "Save it as xlsx or CSV, with no password."
        )
    from app.sheets import workbook  # Importing openpyxl would slow the start of every command.

    sheets = workbook.worksheets_of(content, name)
    grids = []
    for title, sheet in sheets.items():
        if wanted is None or wanted.casefold() == title.casefold():
            place = f"{name}[{title}]" if len(sheets) > 1 else name
            grids.append(_Grid(place, partial(workbook.rows_of, sheet, place), title))
    if wanted is not None and not grids:
        raise BadInput(f"{name} has no worksheet {listed([wanted])}. It has {listed([*sheets])}.")
    return grids


def _table(grid: _Grid, heading: Row) -> Table:
    headings = _trimmed(heading.cells, 0)
    rows, width = [], len(headings)
    check_limits(grid.name, 0, widest := width)
    for row in grid.rows():
        if row.number > heading.number:
            cells = _trimmed(row.cells, width)
            widest = max(widest, len(cells))
            check_limits(grid.name, row.number - heading.number, widest)
            # A worksheet does not store its empty cells, so only a line of text can be short.
            is_short = len(cells) < width and not grid.worksheet
            extra_commas = grid.separator == "," and len(row.cells) > len(heading.cells)
            cells += ("",) * (width - len(cells))
            rows.append(Row(row.number, cells, is_short, row.is_hidden, extra_commas))
    delimited.check_quotes(grid.text, grid.separator, grid.name)
    ends_mid_line = not (grid.worksheet or grid.text.endswith(("\n", "\r")))
    above = next((row for row in grid.top if row.number == heading.number - 1), None)
    return Table(grid.name, headings, rows, heading.number, ends_mid_line, above)


def _trimmed(cells: tuple[str, ...], least: int) -> tuple[str, ...]:
    end = len(cells)
    while end > least and not cells[end - 1]:
        end -= 1
    return cells[:end]


def _likely(grids: list[_Grid]) -> tuple[str, ...]:
    """Return the first row with the most words, in the grid that has most rows of one width."""

    def regularity(grid: _Grid) -> tuple[int, int]:
        widths = Counter(len(row.cells) for row in grid.top if len(row.cells) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    def words(row: Row) -> int:
        return sum(type(cell) is str and bool(_WORD.match(cell)) for cell in row.cells)

    return _trimmed(max(max(grids, key=regularity).top, key=words).cells, 0)
