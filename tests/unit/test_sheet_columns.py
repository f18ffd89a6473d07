"""Numbers and dates are read in any locale's spelling, and never guessed."""

import datetime
import random
from decimal import Decimal

import pytest

from app.sheets import columns
from app.sheets.table import Date, Number


def shown(read):
    return [None if isinstance(each, columns.Unread) else str(each) for each in read]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234"], [None]),
        (["1.234", "800"], [None, "800"]),
        (["1,234", "2.5"], ["1234", "2.5"]),
        (["1,234", "2,5"], ["1.234", "2.5"]),
        (["1,234", "2,5", "2.5"], [None, "2.5", "2.5"]),
        (["1.234", Number("2.5"), Number("1.234")], [None, "2.5", "1.234"]),
        (["0,125", "1234.567", "1,23,456"], ["0.125", "1234.567", "123456"]),
        (["(1.50)", "\u22122", "3-", "-€4", "5,50 €"], ["-1.50", "-2", "-3", "-4", "5.50"]),
        (["$1", "€1", "1"], [None, None, "1"]),
        (["5%", "12 kg", "1,2,3", "1 2", "NaN", "1e3", "-", "10²", Date("2026-05-12")], [None] * 9),
    ],
)
def test_numbers(cells, expected):
    assert shown(columns.numbers(cells)) == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["03/04/2026", "5/5/2026", "2026-04-13"], [None, "2026-05-05", "2026-04-13"]),
        (["03/04/2026", "13/04/2026"], ["2026-04-03", "2026-04-13"]),
        (["03/04/2026", "4/13/2026"], ["2026-03-04", "2026-04-13"]),
        (["03/04/2026", "13.04.2026"], [None, "2026-04-13"]),
        (["03/04/2026 00:00:00.0"], [None]),
        (["03.04.2026", "3 Apr 2026", "April 3, 2026", "2026/4/3 0:00"], ["2026-04-03"] * 4),
        ([Date("2026-03-04"), "13/04/2026"], [None, "2026-04-13"]),
        (["13/04/26", "31/02/2026", Number("46000"), Date("2026-03-04T10:00:00")], [None] * 4),
    ],
)
def test_dates(cells, expected):
    assert shown(columns.dates(cells)) == expected


@pytest.mark.parametrize("marks", [",.", ".,", "\xa0,", "\u202f,", "'.", "\u2019."])
def test_column_in_one_locale_is_read_rightly_or_refused(marks):
    chance, table = random.Random(marks), str.maketrans(",.", marks)
    for _ in range(300):
        amounts = [
            Decimal(chance.randrange(10 ** chance.randint(1, 20))).scaleb(-chance.randint(0, 4))
            for _ in range(chance.randint(1, 3))
        ]
        cells = [format(each, chance.choice(["f", ",f"])).translate(table) for each in amounts]
        for cell, amount, read in zip(cells, amounts, columns.numbers(cells), strict=True):
            assert read == amount or (len(cell) <= 7 and "two ways" in read.reason)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%d.%m.%Y"])
def test_dates_in_one_locale_are_read_rightly_or_refused(form):
    chance = random.Random(form)
    for _ in range(200):
        days = [datetime.date.fromordinal(739_000 + chance.randrange(999)) for _ in range(2)]
        read = columns.dates([day.strftime(form) for day in days])
        for day, each in zip(days, read, strict=True):
            assert each == day or (max(d.day for d in days) <= 12 and "two ways" in each.reason)
