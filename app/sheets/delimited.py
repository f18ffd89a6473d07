"""Reads the rows of a CSV or TSV file."""

import csv
import re
from collections.abc import Iterator

from app.sheets.table import LAST_ROW, Row
from app.sheets.text import BadInput, lines_of, stripped

_SEPARATORS = ",;\t|"
_LONGEST_LINE = 1024 * 1024
_HINT = re.compile(r'"?sep=([^\r\n" ])"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
# Exports write ="007" so that a spreadsheet keeps the zeros.
_AS_TEXT = re.compile(r'="([^"]*)"')


def separators_of(text: str) -> tuple[str, str]:
    """Return the separators that the file may use, and its text without Excel's `sep=` line."""
    hint = _HINT.match(text)
    return (hint[1], text[hint.end() :]) if hint else (_SEPARATORS, text)


def rows_of(text: str, separator: str, name: str) -> Iterator[Row]:
    """Yield the rows that are not empty."""
    records = csv.reader(_lines(text, name), delimiter=separator, skipinitialspace=True)
    number = 0
    try:
        for number, record in enumerate(records, 1):
            if any(cells := tuple(map(stripped, record))):
                if '="' in "".join(cells):
                    cells = tuple(map(_unwrapped, cells))
                yield Row(number, cells)
    except csv.Error:
        raise BadInput(
            f"{name}: Row {number + 1} has a quote that is never closed, or a cell of over "
            f"{csv.field_size_limit():,} characters."
        ) from None


def check_quotes(text: str, separator: str, name: str) -> None:
    """Refuse a quote that is not closed at the end of its cell, since it may swallow other rows.

    This is a pass of its own because the strict parser refuses padding after a closing quote.
    """
    if '"' not in text:
        return
    padding = re.compile(rf'" +(?=[{re.escape(separator)}\n])')
    lines = (padding.sub('"', line) for line in _lines(text, name))
    whole = 0
    try:
        for _ in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            whole += 1
    except csv.Error:
        raise BadInput(
            f"{name}: Row {whole + 1} has a quote that is not closed at the end of its cell. "
            "The file may have been cut short."
        ) from None


def _lines(text: str, name: str) -> Iterator[str]:
    for number, line in enumerate(lines_of(text), 1):
        if number > LAST_ROW:
            raise BadInput(f"{name} has more than {LAST_ROW:,} lines. Split it.")
        if len(line) > _LONGEST_LINE:
            raise BadInput(f"{name}: Line {number} has more than {_LONGEST_LINE:,} characters.")
        yield line


def _unwrapped(cell: str) -> str:
    return found[1].strip() if (found := _AS_TEXT.fullmatch(cell)) else cell
