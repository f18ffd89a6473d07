"""Writes CSV that a spreadsheet opens without running a formula or changing a value."""

import csv
import io
import re
from collections.abc import Iterable
from decimal import Decimal

from app.definitions.expressions.templates import as_text
from app.policy.privacy.redaction import visible

# Without the byte order mark, Excel guesses a legacy encoding.
START = "\ufeff".encode()
# Spreadsheets also start a formula at the full-width forms.
_FORMULA = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_MOST_DIGITS = 15  # A spreadsheet rounds a number that has more.
_NUMBER = re.compile(r"-?[\d.,]+")
# Text that would lose its leading zeros, or become a power of ten or a date in the current year.
_MISREAD = re.compile(r"0\d[\d.,]*|\d[\d.,]*[eE][+-]?\d+|\d{1,2}[-/]\d{1,4}")


def csv_line(cells: Iterable[object]) -> bytes:
    written = io.StringIO()
    # Quote every cell. In a locale that splits at semicolons, one inside a value would otherwise
    # start a new cell.
    csv.writer(written, quoting=csv.QUOTE_ALL).writerow(map(_cell, cells))
    return written.getvalue().encode()


def _cell(value: object) -> str:
    """Return a JSON value as text, with an apostrophe before it if a spreadsheet would alter it."""
    text = "" if value is None else visible(as_text(value))
    bare = text.strip()
    if _NUMBER.fullmatch(bare) and len(re.sub(r"\D", "", bare).lstrip("0")) > _MOST_DIGITS:
        return f"'{text}"
    if isinstance(value, int | float | Decimal):
        return text
    return f"'{text}" if bare.startswith(_FORMULA) or _MISREAD.fullmatch(bare) else text
