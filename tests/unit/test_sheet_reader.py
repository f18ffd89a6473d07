"""The same table is read from a file however it was saved, or the cause is named."""

import csv
import datetime
import io
import random
import zipfile

import openpyxl
import pytest

from app.sheets.reader import NoHeadings, holding, likely_headings, read
from app.sheets.table import Boolean, Date, Number, flaw_of
from app.sheets.text import BadInput
from tests.support.sheets import workbook

KEYED = holding("key", "Paid at")


def cells(content, test=KEYED):
    return [row.cells for row in read(content, "f", test).rows]


def repacked(content, old, new):
    saved = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as source,
        zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(old, new))
    return saved.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_table_is_read_as_it_was_written(separator, encoding):
    chance = random.Random(separator + encoding)
    words = ["007", "Müller", "1,5", "a;b", "a|b", 'say "hi" , x', "two\nlines", "5 €", "a\tb", ""]
    for _ in range(15):
        rows = [(f"k{n}", *chance.choices(words, k=2)) for n in range(chance.randint(1, 9))]
        title = chance.choice([[], [["Statement, May; all"], []]])
        text = io.StringIO()
        writer = csv.writer(text, delimiter=separator, quoting=chance.choice([0, 1]))
        writer.writerows([*title, [" KEY", "paid_at ", "Note"], *rows, [], ["", "", ""]])
        content = text.getvalue().encode(encoding)
        table = read(content, "f", KEYED)
        assert [row.cells for row in table.rows] == rows
        assert table.cell_name(table.rows[-1], 2) == f"C{len(title) + 1 + len(rows)}"
        assert likely_headings(content, "f") == ("KEY", "paid_at", "Note")


def test_separator_line_padding_and_protected_zeros():
    assert cells(b'sep=:\nkey:paid at\n "a:b" : ="007"  \n') == [("a:b", "007")]


def test_ragged_rows_keep_their_cells_and_a_short_last_row_shows():
    table = read(b"key,paid at,\na,b,c\nd,e,,\nf", "f", KEYED)
    assert [row.cells for row in table.rows] == [("a", "b", "c"), ("d", "e"), ("f", "")]
    assert (table.last_row_is_short, table.ends_mid_line) == (True, True)
    whole = read(b"key,paid at\nf,\n", "f", KEYED)
    assert (whole.last_row_is_short, whole.ends_mid_line) == (False, False)


def test_repeated_heading_is_refused_only_when_used():
    table = read(b"key,paid at,note,Note\n", "f", KEYED)
    assert table.column("PaidAt") == 1
    with pytest.raises(BadInput, match="C and D"):
        table.column("note")


def test_missing_heading_lists_the_columns():
    with pytest.raises(NoHeadings, match='"Ref", "Amount"'):
        cells(b"May\nRef;Amount\na;1,5\nb;2,5\n")


def test_json_lines_are_a_table():
    table = read(b'{"key": "a", "n": 1e2}\n\n{"paid_at": true, "to": {"x": "007"}}', "f", KEYED)
    assert table.headings == ("key", "n", "paid_at", "to.x")
    assert [row[:2] for row in table.rows] == [
        (1, ("a", "100.0", "", "")),
        (3, ("", "", "true", "007")),
    ]


@pytest.mark.parametrize(
    ("value", "code", "text", "kind"),
    [
        ("007", "General", "007", str),
        (7, "000", "007", Number),
        (0.1 + 0.2, "General", "0.3", Number),
        (-1234.5, '#,##0.00 "€"', "-1234.50", Number),
        (1.005, "0.00", "1.005", Number),
        (123456789012345, "General", "123456789012345", Number),
        (True, "General", "true", Boolean),
        (datetime.date(2026, 4, 3), "dd/mm/yyyy", "2026-04-03", Date),
    ],
)
def test_workbook_cell_keeps_its_type_and_its_zeros(value, code, text, kind):
    [(_, cell)] = cells(workbook([["key", "paid at"], ["a", (value, code)]]))
    assert (cell, type(cell), flaw_of(cell)) == (text, kind, None)


@pytest.mark.parametrize(
    "value", [1234567890123456, 12345678901234.56, 1 / 3, "1,23457E+17", "#REF!", "=1+1"]
)
def test_cell_whose_value_was_lost_says_so(value):
    [(_, cell)] = cells(workbook([["key", "paid at"], ["a", value]]))
    assert flaw_of(cell)


def test_table_is_found_on_any_one_worksheet():
    may, june = ([[], [None, "key", "paid at"], [None, month]] for month in ("may", "june"))
    assert cells(workbook([["Read me"]], may)) == [("", "may", "")]
    with pytest.raises(BadInput, match='several worksheets: "S1", "S2"'):
        cells(workbook(may, june))
    assert read(workbook(may, june), "f", KEYED, "s2").rows[0].cells[1] == "june"


@pytest.mark.parametrize("far", ["XFD1048576", "A1048576", "XFD2"])
def test_far_cell_is_refused(far):
    book = openpyxl.Workbook()
    book.active.append(["key", "paid at"])
    book.active[far] = "x"
    book.save(saved := io.BytesIO())
    with pytest.raises(BadInput, match="stray cell"):
        cells(saved.getvalue())


BOOK = workbook([["key", "paid at"], ["a", "b"]])
REFUSED = {
    "is empty": b"",
    "Row 3 has a quote": b'key,paid at\na,b\nc,"cut',
    "Row 2 has a quote": b'key,paid at\n"a,b\nc,d\n"e",f\n',
    "f:2: This line is not a whole": b'{"key": 1, "paid at": 2}\n{"key": 1, "pa',
    "JSON list": b'[{"key": 1}]',
    "old xls": b"\xd0\xcf\x11\xe0\xa1\xb1",
    "cut short": BOOK[:-40],
    "damaged": repacked(BOOK, b"<worksheet", b'<!DOCTYPE a [<!ENTITY b "c">]><worksheet'),
    "unpacks": repacked(BOOK, b"<sheetData>", b"<sheetData>" + b" " * 5_000_000),
    "1,000 columns": b"key,paid at\n" + b"a," * 1001,
    "250,000 rows": b"key,paid at\n" + b"\n" * 250_000 + b"a,b",
}


@pytest.mark.parametrize("said", REFUSED)
def test_bad_file_is_refused_with_its_cause(said):
    with pytest.raises(BadInput, match=said):
        cells(REFUSED[said])
