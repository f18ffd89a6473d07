"""`start` makes the same runs from a sheet however it was saved, or names what is wrong."""

import datetime
import json
import os
import re
import subprocess
import sys
from contextlib import closing, suppress
from decimal import Decimal

import pytest

from app import values
from app.cli.files.sheet_inputs import Choices, inputs_in_sheet
from tests.support.definitions import one_step
from tests.support.sheets import workbook
from tests.support.terminal import Terminal

SCHEMA = {
    "type": "object",
    "required": ["payee", "amount"],
    "properties": {
        "payee": {"type": "string"},
        "amount": {"$ref": "#/$defs/money"},
        "due_on": {"type": "string", "format": "date"},
        "urgent": {"type": "boolean"},
        "bank": {"properties": {"code": {"type": "string", "title": "Sort code"}}},
    },
    "$defs": {"money": {"type": "number", "exclusiveMinimum": 0}},
}
INPUTS = [
    {"payee": "Zoé", "amount": 1234.5, "due_on": "2026-04-03", "urgent": True},
    {"payee": "Bob", "amount": 2000, "due_on": "2026-04-13", "bank": {"code": "007"}},
]
LINES = "".join(json.dumps(each) + "\n" for each in INPUTS)
SAVED = {
    "clean": "payee,amount,due_on,urgent,bank.code\n"
    "Zoé,1234.5,2026-04-03,true,\nBob,2000,2026-04-13,,007\n",
    "german": "Mai;;;;\r\n;;;;\r\nPAYEE;Amount;Due on;Urgent;Sort code\r\n"
    "Zoé;1.234,50 €;03.04.2026;WAHR;\r\nBob;2.000;13.04.2026;;007\r\n".encode("cp1252"),
    "american": "Bank code\tPayee\tAmount\tDueOn\tUrgent\r\n"
    '\tZoé\t"1,234.50"\t4/3/2026\tTRUE\r\n007\tBob\t"2,000"\t4/13/2026\t\r\n'.encode("utf-16"),
    "xlsx": workbook(
        [
            ["payee", "amount", "due_on", "urgent", "bank.code"],
            ["Zoé", (1234.5, "0.00"), datetime.date(2026, 4, 3), True],
            ["Bob", 2000, datetime.date(2026, 4, 13), None, (7, "000")],
        ]
    ),
}


@pytest.fixture
def start(bench):
    with closing(Terminal(bench.define(one_step(workflow={"input": SCHEMA})))) as cli:

        def start(content, *flags, code=0):
            return cli.json("start", "w", "--input", "-", *flags, typed=content, code=code)

        start.cli = cli
        yield start


@pytest.fixture
def refusal(start, bench):
    def refusal(content, *flags):
        said = start(content, *flags, code=1)["detail"]
        assert bench.get("/runs")["total"] == 0
        return said

    return refusal


def read(text, schema=SCHEMA):
    described = {"name": "w", "input_schema": schema}
    return inputs_in_sheet(text.encode(), "f", described, Choices(None, (), ()))


@pytest.mark.both_databases
@pytest.mark.parametrize("flags", [(), ("--id", "may")])
def test_every_way_of_saving_gives_the_runs_that_json_gives(start, bench, flags):
    first = start(SAVED["german"], *flags)["items"]
    assert [bench.get(f"/runs/{run['id']}")["input"] for run in first] == INPUTS
    for content in (*SAVED.values(), LINES):
        again = start(content, *flags)["items"]
        assert [(r["id"], r["created"]) for r in again] == [(r["id"], False) for r in first]


def test_amount_keeps_every_digit():
    digits = "12345678901234567890123456789012.01"
    inputs = read(f"payee,amount\nAnn,{digits}\n")
    assert values.decode(values.encode(inputs.by_row[2]))["amount"] == Decimal(digits)


def test_no_break_space_does_not_make_another_row():
    assert read("payee,amount\nAnn\xa0Lee,5\n").by_row == {2: {"payee": "Ann Lee", "amount": 5}}


def test_all_bad_rows_are_listed_by_cell(refusal):
    said = refusal(
        "payee;amount;due_on\nAnn;5;\nBob;1,234;03/04/2026\n;-1;\n\nDee;#REF!;\nEd;5;;x\nFay;5"
    )
    places = re.findall(r"^<stdin>: ?(\w+ ?\d)", said, re.MULTILINE)
    assert places == ["B3", "C3", "A4", "B4", "B6", "row 7", "row 8"]
    assert said.count("two ways") == 2


@pytest.mark.parametrize("form", ["p{},-1\n", '{{"payee": "p{}", "amount": -1}}\n'])
def test_more_bad_rows_than_the_server_names_at_once_are_all_listed(refusal, form):
    heading = "payee,amount\n" if form.startswith("p") else ""
    assert refusal(heading + "".join(map(form.format, range(1100)))).count("more than 0") == 1100


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("payee,amuont\nAnn,5\n", 'missing: "amount".*\n.*no field: "amuont"'),
        ("payee,amount,Amount\nAnn,5,6\n", "Columns B and C"),
        ("payee,amount,sort code\nAnn,12,50,\n", "row 2: .*more commas"),
        ("payee,amount\nAnn,5\nAnn,5.0\n", "row 3: .*same as on row 2"),
        ("payee,amount\nAnn,5\npayee,amount\n", "row 3: .*repeats the headings"),
        ("payee,amount\n", "no rows"),
        ("Ann,5\npayee,amount\nZoe,6\n", "row 1: .*above the headings"),
        (workbook([["payee", "amount"], ["Ann", 5]], hidden_rows=[2]), "row 2: .*hidden"),
        (workbook([["payee", "amount"], [4111111111111111, 5]]), "A2: .*rounded"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "xlsx",
)
def test_sheet_that_cannot_be_trusted_names_the_cause(refusal, content, said):
    assert re.search(said, refusal(content))


def test_flags_answer_the_refusals(start, refusal):
    rows = [["payee", "amount", "Notes"], ["Total", 5, "The oil company"]]
    content, flags = workbook(rows, rows), []
    for flag in (["--worksheet", "S2"], ["--ignore-column", "notes"], ["--not-total", "2"]):
        assert flag[0] in refusal(content, *flags)
        flags += flag
    assert start(content, *flags)["count"] == 1


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        ("Ann,10,a Bob,20,b Total,30,c", [4]),
        ("Ann,10,a Bob,20,b GESAMTSUMME:,99,c", [4]),
        ("Ann,10,a Bob,20,b Total_EUR,10,c", [4]),
        ("Ann,10,a Bob,20,b Everyone,30,", [4]),
        ("Ann,10,a Bob,20,b ,, Everyone,30,c", [5]),
        ("Everyone,30, Ann,10,a Bob,20,b", [2]),
        ("Ann,1,a Bob,2,b North_total,3,x Cy,4,c Dee,5,d South,9, All,12,", [4, 7, 8]),
        ("Ann,10,a Bob,20,b Cy,30,c", []),
        ("Ann,10,a Bob,20,b Total_Fitness,25,c Cy,7,", []),
    ],
)
def test_totals_rows_are_refused_and_lookalikes_are_not(rows, totals):
    inputs = read("payee,amount,sort code\n" + rows.replace(" ", "\n").replace("_", " ") + "\n")
    assert [fault.row for fault in inputs.faults if "totals" in fault.message] == totals
    assert not inputs.by_row.keys() & {*totals}


def test_sensitive_cell_is_not_quoted(bench, refusal):
    bench.define(one_step(workflow={"input": SCHEMA, "sensitive": ["amount"]}))
    said = refusal("payee;amount\nAnn;9,876\nBob;-9876\n", "--id", "may")
    assert ("B2" in said, "B3" in said, "876" in said) == (True, True, False)


def test_sheet_needs_a_schema(bench, refusal):
    bench.define(one_step())
    assert "`input` schema" in refusal(SAVED["clean"])


@pytest.mark.both_databases
@pytest.mark.parametrize("flags", [(), ("--id", "may")])
@pytest.mark.parametrize("content", [SAVED["clean"], LINES], ids=["csv", "json"])
def test_dry_run_tells_new_rows_from_existing_ones_and_starts_none(start, bench, content, flags):
    [run] = start(json.dumps(INPUTS[1]), *flags)["items"]
    preview = start(content, "--dry-run", *flags)
    assert [item["new"] for item in preview["items"]] == [True, False]
    assert preview["items"][1]["id"] == run["id"]
    said = start.cli("start", "w", "--input", "-", "--dry-run", *flags, typed=content).stdout
    assert ("1 new, 1 existing" in said, bench.get("/runs")["total"]) == (True, 1)


def test_progress_shows_only_on_a_terminal(start, bench, tmp_path):
    file = tmp_path / "may.csv"
    file.write_text("payee,amount\n" + "".join(f"p{n},5\n" for n in range(1001)))
    words = ["start", "w", "--input", str(file), "--dry-run"]
    assert "Checking" not in start.cli(*words).output
    screen, terminal = os.openpty()
    subprocess.run(
        [sys.executable, "-c", "import counterfoil_command as c; c.main()", *words],
        env={"COUNTERFOIL_URL": start.cli.url, "COUNTERFOIL_TOKEN": bench.token("admin")},
        stdout=subprocess.DEVNULL,
        stderr=terminal,
        check=True,
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # Linux ends a closed terminal with an error.
        while part := os.read(screen, 4096):
            shown += part
    os.close(screen)
    assert b"1001/1001" in shown
