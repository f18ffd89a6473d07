"""Reads a column of cells as numbers, dates or booleans, in the spellings of any locale.

A cell such as `1,234` or `03/04/2026` has two readings. It is read only if other cells of its
column prove which convention the column follows.
"""

import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from app.sheets.table import Boolean, Date, Number

T = TypeVar("T")


@dataclass(frozen=True)
class Unread:
    """Why a cell has no value. The reason does not quote the cell, which may be sensitive."""

    reason: str


_NOT_A_NUMBER = Unread("This is not a number.")
_TWO_NUMBERS = Unread(
    "This could be read two ways, since its mark may separate thousands or decimals. "
    "Write 1234 for thousands, or add a zero, as in 1.2340, for decimals."
)
_TWO_CURRENCIES = Unread("This column has more than one currency sign. Write plain numbers.")
_NOT_A_DATE = Unread("This is not a date with a year of four digits. Write it as 2030-01-31.")
_TWO_DATES = Unread(
    "This could be read two ways, with the day or the month first. Write it as 2030-01-31."
)
_SWAPPED = Unread(
    "The spreadsheet may have swapped this day and month, since it left other dates of the column "
    "as text. Enter them all again as 2030-01-31."
)
_NOT_A_BOOLEAN = Unread("This is neither true nor false.")

_LONGEST_NUMBER = 100
CURRENCY_SIGN = re.compile("[$€£¥₹₩₽₺₪]")
_SIGNED = re.compile(r"\((?P<a>.+)\)|[-\u2212]\s*(?P<b>.+)|(?P<c>.+)-")
_AROUND = re.compile(
    rf"([-\u2212(]?)\s*{CURRENCY_SIGN.pattern}\s*(.+)|(.+?)\s*{CURRENCY_SIGN.pattern}"
)


def _number_pattern(point: str, group: str) -> re.Pattern[str]:
    mark = rf"[{group} \xa0\u202f\u2009'\u2019]"
    thousands = rf"[1-9][0-9]{{0,2}}(?P<mark>{mark})[0-9]{{3}}(?:(?P=mark)[0-9]{{3}})*"
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if group == "," else ""
    return re.compile(
        rf"\+?(?=.*[0-9])(?P<whole>[0-9]*|{thousands}{lakhs})(?:[{point}](?P<fraction>[0-9]+))?"
    )


_NUMBERS = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_DOTTED = re.compile(r"[0-9]{1,2}\.")
_MIDNIGHT = re.compile(r"[ T](?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? AM)$")
_DATE_PARTS = re.compile(r"([0-9a-z]{1,9})[-/., ]{1,2}([0-9a-z]{1,9})[-/., ]{1,2}([0-9]{1,4})\.?")

# The words that spreadsheets write in their main languages, and those that people type.
_TRUE = "true yes y 1 wahr ja vrai oui verdadero sí vero verdadeiro waar sant sand sann tosi prawda"
_FALSE = "false no n 0 falsch nein faux non falso onwaar nee falskt falsk usann epätosi fałsz"
_BOOLEANS = {
    **dict.fromkeys(f"{_TRUE} pravda igaz doğru истина".split(), True),
    **dict.fromkeys(f"{_FALSE} nepravda hamis yanliş ложь".split(), False),
}


def numbers(cells: Sequence[str]) -> list[Decimal | Unread]:
    """Read each cell as an exact number. A currency sign is dropped if the column has only one."""
    read = _by_convention(cells, _number_readings, _NOT_A_NUMBER, _TWO_NUMBERS)
    signs = [
        found[0] if isinstance(value, Decimal) and (found := CURRENCY_SIGN.search(cell)) else None
        for cell, value in zip(cells, read, strict=True)
    ]
    if len({*signs} - {None}) > 1:
        return [_TWO_CURRENCIES if sign else v for sign, v in zip(signs, read, strict=True)]
    return read


def is_number(cell: str) -> bool:
    return bool(_number_readings(cell))


def dates(cells: Sequence[str]) -> list[datetime.date | Unread]:
    """Read each cell as a date. Dates with dots and those without prove nothing of each other."""
    dotted = [cell for cell in cells if _DOTTED.match(cell)]
    others = [cell for cell in cells if not _DOTTED.match(cell)]
    # Locales that write dates with dots put the day before the month.
    with_dots = iter(_by_convention(dotted, _date_readings, _NOT_A_DATE, _TWO_DATES, "day"))
    without = iter(_by_convention(others, _date_readings, _NOT_A_DATE, _TWO_DATES))
    read = [next(with_dots if _DOTTED.match(cell) else without) for cell in cells]
    # A spreadsheet that expects the other order turns 03/04 into the wrong date, and leaves 13/04
    # as text.
    stored = {
        at: day
        for at, day in enumerate(read)
        if isinstance(cells[at], Date) and isinstance(day, datetime.date)
    }
    if stored and all(day.day <= 12 for day in stored.values()) and any(map(_proves_order, cells)):
        for at, day in stored.items():
            read[at] = day if day.day == day.month else _SWAPPED
    return read


def booleans(cells: Sequence[str]) -> list[bool | Unread]:
    return [_BOOLEANS.get(cell.lower(), _NOT_A_BOOLEAN) for cell in cells]


def _by_convention(
    cells: Sequence[str],
    readings_of: Callable[[str], dict[str, T]],
    invalid: Unread,
    ambiguous: Unread,
    usual: str | None = None,
) -> list[T | Unread]:
    """Read the cells. `readings_of` gives a cell's value under each convention that allows it.

    A cell that only one convention allows proves that convention. The convention "" is for a cell
    that needs none, and so proves none.
    """
    readings = [readings_of(cell) for cell in cells]
    proved = {name for each in readings if len(each) == 1 for name in each if name}
    convention = None if len(proved) > 1 else next(iter(proved), usual)

    def chosen(each: dict[str, T]) -> T | Unread:
        if len({*each.values()}) == 1:
            return next(iter(each.values()))
        if not each:
            return invalid
        return each[convention] if convention else ambiguous

    return [*map(chosen, readings)]


def _number_readings(cell: str) -> dict[str, Decimal]:
    if isinstance(cell, Number):
        return {"": Decimal(cell)}
    if isinstance(cell, Date | Boolean) or len(cell) > _LONGEST_NUMBER:
        return {}
    if around := _AROUND.fullmatch(cell):
        cell = "".join(around.groups(""))
    if negative := _SIGNED.fullmatch(cell):
        cell = "".join(negative.groups(""))
    readings = {}
    for name, pattern in _NUMBERS.items():
        if found := pattern.fullmatch(cell):
            whole = re.sub("[^0-9]", "", found["whole"])
            readings[name] = Decimal(f"{'-' if negative else ''}{whole}.{found['fraction'] or ''}")
    return readings


def _proves_order(cell: str) -> bool:
    return [*_date_readings(cell)] in (["day"], ["month"])


def _date_readings(cell: str) -> dict[str, datetime.date]:
    if not (found := _DATE_PARTS.fullmatch(_MIDNIGHT.sub("", cell).lower())):
        return {}
    first, second, last = found.groups()
    if first in _MONTHS:
        orders = {"": (last, _MONTHS[first], second)}
    elif len(first) == 4:
        orders = {"": (first, _MONTHS.get(second, second), last)}
    elif second in _MONTHS:
        orders = {"": (last, _MONTHS[second], first)}
    else:
        orders = {"day": (last, second, first), "month": (last, first, second)}
    readings = {}
    for name, (year, month, day) in orders.items():
        with suppress(ValueError, OverflowError):
            if len(year) == 4:
                readings[name] = datetime.date(int(year), int(month), int(day))
    return readings
