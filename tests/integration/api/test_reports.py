"""An export with named columns: exact, masked, safe in a spreadsheet, and written in parts."""

import csv
import io
import json
import os
import pty
import subprocess
from contextlib import closing, suppress
from urllib.parse import urlencode

import pytest

from app import values
from tests.support.definitions import one_step
from tests.support.destination import reply
from tests.support.keeping import kept, purge
from tests.support.stack import COMMAND
from tests.support.terminal import Terminal

on_both = pytest.mark.both_databases


@pytest.fixture
def terminal(bench):
    with closing(Terminal(bench)) as opened:
        yield opened


def export(bench, columns, **query):
    headers = {"Authorization": f"Bearer {bench.token('viewer')}"}
    path = f"/api/v1/export?{urlencode({'columns': columns, **query})}"
    return bench.client.get(path, headers=headers)


def table(bench, columns, **query):
    answer = export(bench, columns, **query)
    assert answer.status_code == 200, answer.text
    return list(csv.reader(io.StringIO(answer.data.decode("utf-8-sig"))))


def start(bench, run, text):
    body = f'{{"id": "{run}", "workflow": "w", "batch": "m", "input": {text}}}'
    assert bench.api("POST", "/runs", body.encode()).status == 201


@on_both
def test_a_report_has_just_the_named_columns(bench, destination, terminal):
    step = {"input": {"amount": "{{ input.amount * 100 }}"}}
    bench.define(one_step(step, result={"fee": "{{ reply.json.fee }}"}))
    destination.on("POST /book", reply(201, {"id": "p-1", "fee": 0.25}))
    lines = '[{"sku": "a"}, {"sku": "b"}]'
    start(bench, "one", f'{{"amount": 19.99, "lines": {lines}, "a.b, c": true}}')
    bench.work()
    start(bench, "two", '{"amount": -5}')
    columns = "input.amount, references,step_input.amount,result.fee,batch,run_attempt_count"
    assert table(bench, columns)[1:] == [
        ["19.99", "p-1", "1999", "0.25", "m", "1"],
        ["-5", "", "-500", "", "m", "0"],
    ]
    assert table(bench, 'input.lines.1.sku,input.lines.sku,"input.a.b, c"', run="one") == [
        ["input.lines.1.sku", "input.lines.sku", "input.a.b, c"],
        ["b", '["a","b"]', "true"],
    ]
    done = terminal("export", "--batch", "m", "--columns", "input.amount,references")
    assert done.stdout.splitlines()[1:] == ['"19.99","p-1"', '"-5",""']
    assert done.stderr == ""
    assert export(bench, "run", batch="mistyped").status_code == 404


def test_a_spreadsheet_changes_no_value_and_json_adds_nothing(bench):
    cells = {
        '"=1+1"': "'=1+1",
        '" @SUM(A1)"': "' @SUM(A1)",
        '"-5"': "'-5",
        '"007"': "'007",
        '"1E5"': "'1E5",
        '"3-4"': "'3-4",
        '"12.50"': "12.50",
        '"Zoë; 漢"': "Zoë; 漢",
        "1e-7": "0.0000001",
        "-0.5": "-0.5",
        "9007199254740993": "'9007199254740993",
        "0.10000000000000000001": "'0.10000000000000000001",
    }
    bench.define(one_step())
    for number, text in enumerate(cells):
        start(bench, f"r{number}", f'{{"v": {text}}}')
    assert [row for [row] in table(bench, "input.v")[1:]] == [*cells.values()]
    lines = export(bench, "input.v", format="jsonl").text.splitlines()
    assert [values.parse(line)["input.v"] for line in lines] == [*map(values.parse, cells)]


@on_both
def test_a_mistyped_column_is_refused_and_a_rare_one_is_not(bench):
    bench.define(one_step(workflow={"input": {"properties": {"unused": {}}}}))
    runs = [{"id": f"r{n}", "workflow": "w", "input": {"amount": n}} for n in range(510)]
    runs[-1]["input"]["rare"] = "yes"
    assert bench.api("POST", "/run-batches", {"runs": runs}).status == 201
    for name in ("input.amont", "amount", "input.amount.cents"):
        [message] = export(bench, f"run,{name}").json["errors"]["columns"]
        assert f"no column `{name}`. There are: input.amount, " in message
        assert "references" in message
    rows = table(bench, "input.rare,input.unused,result.id")
    assert (len(rows), rows[-1]) == (511, ["yes", "", ""])
    for columns in ("", "run,,name", "run,run", ",".join(f"input.{n}" for n in range(101))):
        assert export(bench, columns).status_code == 422


@on_both
def test_sensitive_and_purged_values_are_not_in_a_report(bench, destination):
    schema = {"properties": {"bank": {}, "amount": {}}}
    workflow = {"input": schema, "sensitive": ["bank"]}
    bench.define(kept(one_step(workflow=workflow, result={"to": "{{ reply.json.to }}"})))
    destination.on("POST /book", reply(201, {"id": "p-1", "to": "NL91ABNA0417164300"}))
    start(bench, "r", '{"amount": 5, "bank": {"iban": "NL91ABNA0417164300"}}')
    bench.work()
    columns = "input.amount,input.bank.iban,input.bank.guess,step_input.bank,result.to"
    assert table(bench, columns)[1] == ["5", *["[sensitive]"] * 4]
    assert "NL91" not in export(bench, "input,step_input,result").text
    assert "iban" not in export(bench, "nothing").text
    bench.wait(31 * 86400)
    purge(bench)
    assert table(bench, "input.amount,result.to,run")[1] == ["(removed)", "(removed)", "r"]


def test_large_rows_come_in_small_parts(bench):
    bench.define(one_step())
    for number in range(7):
        start(bench, f"r{number}", json.dumps({"v": "x" * 600_000}))
    parts = list(export(bench, "run,input.v").iter_encoded())
    assert max(map(len, parts)) < 1_300_000
    assert [line[:4] for line in b"".join(parts).splitlines()[1:]] == [
        f'"r{number}"'.encode() for number in range(7)
    ]


def test_a_long_export_shows_progress_on_a_terminal_only(bench):
    bench.define(one_step()).start_many("w", 500)
    command = [COMMAND, "export", "--database", bench.database, "--columns", "run"]
    piped = subprocess.run(command, capture_output=True, check=True, cwd=bench.folder)
    assert (piped.stderr, piped.stdout.count(b"\n")) == (b"", 501)
    ours, theirs = pty.openpty()
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=theirs, check=True, cwd=bench.folder
    )
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):  # It ends with EIO.
        while part := screen.read(4096):
            shown += part
    assert b"Exporting" in shown
    assert b"100%" in shown
    assert done.stdout == piped.stdout
