"""A workflow's own ids, and its signals, through the API, the command line and the client."""

from contextlib import closing

import pytest
from counterfoil_client import Counterfoil
from counterfoil_client.errors import Refused, Unreachable

from tests.support.definitions import document
from tests.support.flows import APPROVAL, PAY, flow
from tests.support.guards import external
from tests.support.terminal import Terminal

FIELDS = {"number": {"type": "string"}, "amount": {"type": "integer"}, "who": {"type": "string"}}
ORDER = {"id": "order-{{ input.number }}", "input": {"type": "object", "properties": FIELDS}}
SHEET = "number,amount,who\n1,10,a\n2,20,b\n"


@pytest.fixture
def cli(bench):
    bench.define(flow({"ok": APPROVAL, "pay": PAY}, ORDER | {"one_at_a_time": "{{ input.who }}"}))
    with closing(Terminal(bench)) as terminal:
        yield terminal


def start(cli, content, *flags, code=0):
    return cli.json("start", "w", "--input", "-", *flags, typed=content, code=code)


def order(number, **more):
    return {"workflow": "w", "input": {"number": number, "who": number, **more}}


def test_the_api_needs_no_id(bench, cli):
    assert bench.get("/workflows")["items"][0]["makes_ids"]
    assert bench.api("POST", "/run-previews", order("1")).json["id"] == "order-1"
    answers = [bench.api("POST", "/runs", order("1"), **{"Idempotency-Key": k}) for k in "ab"]
    assert [(a.status, a.json["id"]) for a in answers] == [(201, "order-1"), (200, "order-1")]
    assert bench.api("POST", "/runs", order("1", amount=2)).status == 409
    assert [*bench.api("POST", "/runs", order("a b")).json["errors"]] == ["input.number"]
    for given in ([1], "text", {}, {"number": {"a": 1}}, {"number": "\ud800"}):
        assert bench.api("POST", "/runs", {"workflow": "w", "input": given}).status == 422
    items = bench.api("POST", "/run-batches", {"runs": [order("1"), order("2")]}).json["items"]
    assert [(run["id"], run["created"]) for run in items] == [("order-1", False), ("order-2", True)]


def test_a_key_still_finds_its_run_after_the_workflow_gains_an_id(bench):
    bench.define(flow({"pay": PAY}))
    assert [*bench.api("POST", "/run-batches", {"runs": [order("1")]}).json["errors"]] == [
        "runs.0.id"
    ]
    assert bench.api("POST", "/runs", order("1"), **{"Idempotency-Key": "k"}).status == 201
    bench.define(flow({"pay": PAY}, ORDER))
    assert bench.api("POST", "/runs", order("1"), **{"Idempotency-Key": "k"}).json["id"] == "k"


def test_a_sheet_needs_no_id_and_can_be_sent_again(bench, cli):
    assert [run["id"] for run in start(cli, SHEET)["items"]] == ["order-1", "order-2"]
    longer = SHEET + "3,30,c\n"
    rows = start(cli, longer, "--dry-run")["items"]
    assert [(row["id"], row["new"]) for row in rows[1:]] == [("order-2", False), ("order-3", True)]
    assert [run["created"] for run in start(cli, longer)["items"]] == [False, False, True]
    assert "Leave out --id" in start(cli, longer, "--id", "may", code=1)["detail"]
    one = '{"number": "4", "who": "d"}'
    assert "the id order-4" in start(cli, one, "--id", "other", code=1)["detail"]
    assert start(cli, one, "--id", "order-4")["items"][0]["created"]
    assert bench.get("/runs")["total"] == 4


@pytest.mark.parametrize("last", ["7,70,g", "1,1O,a"])
def test_every_bad_row_is_named_at_once(bench, cli, last):
    start(cli, SHEET)
    rows = f"number,amount,who\n2,99,b\n3,1,c\n3,2,c\nx y,1,d\n5,1,\n{last}\n"
    said = start(cli, rows, code=1)["detail"].splitlines()
    assert said[0].endswith("row 2: The id order-2 belongs to a run with another input.")
    assert said[1].endswith("row 4: Its id, order-3, is also that of row 3.")
    assert ":A5:" in said[2]
    assert "`id` cannot be used" in said[2]
    assert ":C6:" in said[3]
    assert "`one_at_a_time` cannot be used" in said[3]
    assert [":B7:" in line for line in said[4:-1]] == [True] * ("O" in last)
    assert bench.get("/runs")["total"] == 2


def test_a_signal_is_waited_for_and_sent_from_the_command_line(bench, cli):
    [run] = start(cli, '{"number": "1", "who": "a"}', "--wait", code=4)["items"]
    assert run["waits"][0]["signal"] == "approved"
    assert "counterfoil signal order-1 approved" in cli("run", "order-1").stdout
    assert cli("signal", "order-1", "approved", "--data", "{").exit_code == 2
    assert "approved" in cli.json("signal", "order-1", "aproved", code=1)["detail"]
    for _ in range(2):
        assert cli("signal", "order-1", "approved", "--data", '{"limit": 5}').exit_code == 0
    assert cli.json("signal", "order-1", "approved", code=1)["code"] == "already_signalled"
    assert bench.step("order-1/ok")["result"] == {"limit": 5}
    assert "signal:" not in cli("step", "order-1/ok").stdout.replace("the signal:", "")


def test_the_client_starts_without_an_id_and_signals(bench, cli):
    client = Counterfoil(cli.url, bench.token("operator"))
    run = client.start("w", input={"number": "1", "who": "a"})
    assert client.wait(run.id).awaited_signals == ["approved"]
    assert client.signal("order-1", "approved", {"a": 1}, signal_id="t-1").awaited_signals == []
    assert bench.step("order-1/ok")["references"] == ["t-1"]
    with pytest.raises(Refused):
        client.signal("order-1", "approved", {"a": 2})


def test_a_guard_needs_no_id_even_if_its_answer_is_lost(bench, cli):
    bench.define(document({"book": external()}, {"book": {"adapter": "book"}}, ORDER))
    client, calls = Counterfoil(cli.url, bench.token("operator"), patience=0), []

    def book(call):
        calls.append(call.key)
        call.succeeded("b-1")

    cli.after = lambda method, path: None if path.endswith("/report") else "502 Bad Gateway"
    with pytest.raises(Unreachable):
        client.guard("w", input={"number": "1"}).run(book)
    assert bench.step("order-1/book")["state"] not in ("running", "unknown")
    cli.after = lambda method, path: None
    bench.wait(3600)
    for _ in range(2):
        assert client.guard("w", input={"number": "2"}).run(book).reference == "b-1"
    assert len(calls) == 1
