"""A table that was read from a file: its headings, rows and cells.

Every cell is text, with no space around it. Where the file gives a cell a type, as xlsx and JSON
do, the cell is one of the subclasses of `str` here.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from app.sheets.text import BadInput

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 250_000, 1000, 5_000_000
LAST_ROW = 2**20  # A spreadsheet has no more rows than this, even empty ones.
_MOST_LISTED, _MOST_SHOWN = 50, 60
_SPACING = re.compile(r"[\s_\-\u200b\ufeff]+")
_SHORTENED = re.compile(r"-?[0-9](?:[.,][0-9]+)?E\+[0-9]{2,3}")
_ERROR = re.compile(r"#(?:N/A|NV|DIV/0!|[A-Z]{3,}[!?]|##+)")


class Number(str):
    """A number, written with a decimal point and no exponent. It keeps the zeros that it shows."""

    __slots__ = ()


class Date(str):
    """A date, a time of day or both, in ISO 8601. A spreadsheet stores no time zone."""

    __slots__ = ()


class Boolean(str):
    """`true` or `false`."""

    __slots__ = ()


class Rounded(str):
    """A number with more digits than a spreadsheet keeps. It is written with an exponent."""

    __slots__ = ()


class NoValue(str):
    """An error such as `#REF!`, or a formula that was saved without its result."""

    __slots__ = ()


def flaw_of(cell: str) -> str | None:
    """Say why a cell's true value is unknown, or return None.

    A CSV file holds what the spreadsheet showed, so its errors and rounded numbers are plain text.
    """
    if isinstance(cell, Rounded) or _SHORTENED.fullmatch(cell):
        return (
            "A spreadsheet has rounded this number. If it is a code, format the column as text and "
            "enter it again. If it is computed, use ROUND."
        )
    if isinstance(cell, NoValue) or _ERROR.fullmatch(cell):
        return "This cell holds an error, or a formula with no saved result. Fix it and save again."
    return None


class Row(NamedTuple):
    number: int  # As a spreadsheet shows it. In JSON Lines, it is the line.
    cells: tuple[str, ...]  # In a table, at least one for each heading. A ragged row has more.
    is_short: bool = False  # The line ended before the last heading's column.
    is_hidden: bool = False
    # The line has more commas than the heading line, so one may belong inside a cell, as in 12,50.
    has_extra_commas: bool = False


@dataclass(frozen=True)
class Table:
    name: str  # The file's name, with the worksheet's if there are several.
    headings: tuple[str, ...]  # A column with no heading has "".
    rows: list[Row]  # The rows below the headings, without the empty ones.
    heading_row: int | None  # JSON Lines has none.
    ends_mid_line: bool = False  # A CSV file has no final line break, so its last cell may be cut.
    row_above: Row | None = None  # The row directly above the headings, unless it is empty.

    @property
    def last_row_is_short(self) -> bool:
        return bool(self.rows) and self.rows[-1].is_short

    def column(self, heading: str) -> int:
        """Return the index of the one column with this heading, in any case and spacing."""
        found = [at for at, each in enumerate(self.headings) if key_of(each) == key_of(heading)]
        if not found or not key_of(heading):
            raise BadInput(
                f"{self.name} has no column {listed([heading])}. "
                f"Its columns are {listed(self.headings)}."
            )
        if len(found) > 1:
            raise BadInput(
                f"{self.name} has more than one column {listed([heading])}: "
                f"{' and '.join(map(letters_of, found))}. Rename all but one."
            )
        return found[0]

    def cell_name(self, row: Row, column: int) -> str:
        """Return the name by which a person finds the cell, such as `C7`."""
        if self.heading_row is None:
            return f"line {row.number}, {self.headings[column]}"
        return f"{letters_of(column)}{row.number}"


def key_of(heading: str) -> str:
    """Return what is left of a heading without case, spaces, hyphens and underscores."""
    return _SPACING.sub("", unicodedata.normalize("NFKC", heading).casefold())


def letters_of(column: int) -> str:
    before, last = divmod(column, 26)
    return (letters_of(before - 1) if before else "") + chr(ord("A") + last)


def listed(headings: Sequence[str]) -> str:
    """Quote headings for a message."""
    named = [" ".join(each.split())[:_MOST_SHOWN] for each in headings if each]
    more = f" and {len(named) - _MOST_LISTED:,} more" if len(named) > _MOST_LISTED else ""
    return ", ".join(f'"{each}"' for each in named[:_MOST_LISTED]) + more


def check_limits(name: str, rows: int, columns: int) -> None:
    for count, most, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > most:
            raise BadInput(
                f"{name} spans more than {most:,} {what}. Split it, or delete any stray cell that "
                "is far from the table."
            )
