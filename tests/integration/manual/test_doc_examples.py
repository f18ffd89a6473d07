"""The manual's examples, run. The tutorial and the definitions files have tests of their own."""

import asyncio
import base64
import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock

import flask
import pytest
import standardwebhooks
from click.testing import CliRunner
from counterfoil_client import Counterfoil

from app.cli.main import counterfoil
from app.demo import keyed
from app.scenarios.scripts import doubts
from app.storage.store import Store
from tests.integration.manual.pages import PAGES, TESTED_HERE, blocks, command_lines
from tests.support.databases import blank_file
from tests.support.definitions import adapter
from tests.support.destination import hang_up, named_by_key, reply
from tests.support.keys import key_of
from tests.support.stack import COMMAND
from tests.support.terminal import Terminal

SHOP = """
adapters:
  charge: &call
    http: {url: "{{ env('URL') }}/calls", headers: {Key: "{{ key }}"}, json: "{{ input }}"}
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 402 }}"
    idempotency: {holds_for: 24h}
    retry: {attempts: 1}
  other: *call
  transfer: *call
workflows:
  payout:
    input: {properties: {amount: {type: integer}}}
    steps: {pay: {adapter: transfer}}
  order:
    steps:
      pay: {adapter: charge}
      deliver: {adapter: other, revisable: [address]}
      notify: {adapter: other}
"""
# These do not end by themselves, or open the database. They are parsed, and have their own tests.
NOT_RUN = ("serve", "worker", "demo", "scenarios", "move", "apply")
RUN_WHOLE = (
    "docs/start/quick-start.md",
    "docs/start/demo.md",
    "docs/build/your-endpoint.md",
    "docs/build/workflows.md",
    "docs/reference/api.md",
    "examples/order/README.md",
    "examples/payouts/README.md",
)
CLIENT = "docs/reference/python-client.md"
# Each page's Python examples, all of which a test below takes.
PYTHON = {
    "README.md": 1,
    "client/README.md": 1,
    "docs/start/alternatives.md": 2,
    CLIENT: 3,
    "docs/operate/alerts.md": 1,
    "docs/build/guard.md": 1,
    "docs/contribute/development.md": 1,
    "docs/build/idempotent-endpoints.md": 2,
}


@pytest.fixture
def terminal(bench):
    """A worker does what is due after each request that may have made work."""
    with closing(Terminal(bench)) as made:
        made.after = lambda method, _: None if method == "GET" else bench.work()
        yield made


@pytest.fixture
def shop(bench, destination):
    """With the troubled orders that the examples name."""
    lost = {key_of("order-17/pay"), key_of("order-20/pay"), key_of("batch-1/pay")}
    refused, made = {key_of("order-18/deliver"), key_of("order-19/notify")}, {}

    def answer(request):
        if (key := request.headers["Key"]) in lost:
            lost.remove(key)
            return hang_up(request)
        return reply(402 if key in refused else 201, {"id": made.setdefault(key, len(made) + 1)})

    destination.on("POST /calls", answer)
    bench.define(SHOP)
    for number in range(17, 21):
        bench.start("order", f"order-{number}", {"address": "8 Mill Lane"})
    bench.work()


def runnable(page):
    return [line for line in command_lines(page) if line[0] not in NOT_RUN]


@pytest.mark.parametrize("page", [p for p in TESTED_HERE if runnable(p) and p not in RUN_WHOLE])
def test_command_lines_run(page, bench, shop, terminal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = runnable(page)
    if lines[0][0] != "init":
        Path("counterfoil.yaml").write_text(SHOP)
    Path("sample.json").write_text("{}")
    Path("may.csv").write_text("Amount\n100\n250\n")
    if page == "docs/reference/actions.md":
        bench.act("attach_receipt", "order-20/pay", **bench.receipt("order-20/pay", reference="91"))
    Path("statement.csv").write_text("Transfer id,Remittance,Status\n")
    for line in lines:
        arguments = [
            each.replace("/backups", ".").replace("/var/lib/counterfoil", str(tmp_path))
            for each in line
        ]
        asks = ["--yes"] * (line[0] in ("act", "bulk", "probe"))
        typed = "a long password" if line[0] == "user" else '{"item": "tea"}\n{"item": "tent"}'
        done = terminal(*arguments, *asks, typed=typed, **bench.environment)
        assert done.exit_code == 0, (line, done.output)


def test_backup_is_restored_and_resumed(bench, shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [backup, verify] = command_lines("docs/operate/backup.md")
    sentences = re.findall(r"`counterfoil ([^`]+)`", PAGES["docs/operate/backup.md"])
    restore, resume, in_place, *_, as_new = map(str.split, sentences)

    def run(arguments, store="restored.db"):
        here = [each.replace("/backups", ".") for each in arguments]
        done = CliRunner().invoke(counterfoil, [*here, "--database", f"sqlite:///{store}"])
        assert done.exit_code == 0, done.output
        return done.output

    run(backup, "counterfoil.db")
    for restoring in (restore, in_place):
        assert "All writes are paused" in run(restoring)
        assert "Writes go on" in run([*resume, "--yes"])
    assert "a store of its own" in run(as_new)
    assert json.loads(run(verify))["checked"]["runs"] == 4


def test_store_is_moved_and_the_move_given_up(postgres, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, target = blank_file(tmp_path / "counterfoil.db"), postgres.database()
    *move, _ = command_lines("docs/operate/postgresql.md")[-1]
    done = CliRunner().invoke(counterfoil, [*move, target])
    postgres.drop(target)
    assert "The store is now at" in done.output
    _, name, statement = shlex.split(blocks("docs/operate/postgresql.md", "sh")[-1])
    with closing(sqlite3.connect(name)) as conn, conn:
        conn.execute(statement)
    Store(file).close()


def test_single_sign_on_settings_are_read(monkeypatch):
    example = blocks("docs/operate/accounts.md", "sh")[-1]
    for setting in shlex.split(example):
        monkeypatch.setenv(*setting.split("=", 1))
    given = counterfoil.commands["serve"].make_context("serve", []).params
    assert (given["oidc_client_id"], given["oidc_issuer"][:8]) == ("counterfoil", "https://")
    assert dict(given["oidc_role"])["operator"] == "payments-on-call"


def test_curl_starts_a_run(bench, terminal, tmp_path):
    bench.define(SHOP)
    terminal.after = lambda *_: None
    [script] = blocks("docs/reference/api.md", "sh")
    subprocess.run(
        ["bash", "-e", "-c", script.replace("http://127.0.0.1:8420", terminal.url)],
        cwd=tmp_path,
        env={"PATH": f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        check=True,
    )
    run = bench.get("/runs/order-17")
    assert (run["initiator"], run["input"]) == ("shop", {"item": "tea"})


def test_no_python_example_is_left_out():
    assert {page: len(found) for page in TESTED_HERE if (found := blocks(page, "python"))} == PYTHON


@pytest.fixture
def guarded(bench, terminal, monkeypatch):
    """The names that the guard's guide defines, with a stand-in for the provider's SDK."""
    bench.define(*blocks("docs/build/guard.md", "yaml"))
    monkeypatch.setenv("COUNTERFOIL_URL", terminal.url)
    monkeypatch.setenv("COUNTERFOIL_TOKEN", bench.token("initiator"))
    declined = type("Declined", (Exception,), {"code": "card_declined"})
    names = {"payments": Mock(Declined=declined, **{"charge.return_value.id": "ch-1"})}
    exec(*blocks("docs/build/guard.md", "python"), names)
    return names


def test_guard_charges_once(guarded):
    assert [guarded["charge_order"](17, 1200) for _ in range(2)] == ["ch-1"] * 2
    for page in (CLIENT, "client/README.md", "README.md"):
        exec(blocks(page, "python")[-1], guarded)
        assert guarded.pop("receipt").reference == "ch-1"
    guarded["payments"].charge.assert_called_once_with(1200, key=key_of("order-17/pay"), timeout=20)


def test_temporal_activity_passes_on_a_wait_and_ends_on_a_rejection(bench, guarded, monkeypatch):
    class ApplicationError(Exception):
        def __init__(self, _, *, type=None, non_retryable=False, next_retry_delay=None):
            self.advice = (type, non_retryable, bool(next_retry_delay))

    sdk = Mock(ApplicationError=ApplicationError, **{"activity.defn": lambda function: function})
    for name in ("temporalio", "temporalio.exceptions"):
        monkeypatch.setitem(sys.modules, name, sdk)
    exec(blocks("docs/start/alternatives.md", "python")[0], guarded)
    payments = guarded["payments"]
    payments.charge.side_effect = [TimeoutError, Mock(id="ch-1"), payments.Declined]
    with pytest.raises(TimeoutError):
        guarded["pay"](17, 1200)
    with pytest.raises(ApplicationError) as waiting:
        guarded["pay"](17, 1200)
    bench.work(5)
    assert guarded["pay"](17, 1200) == "ch-1"
    with pytest.raises(ApplicationError) as rejected:
        guarded["pay"](18, 1200)
    assert waiting.value.advice == (None, False, True)
    assert rejected.value.advice == ("Rejected", True, False)


def test_dbos_workflow_sleeps_until_the_repeat_is_due(bench, guarded, monkeypatch):
    def unchanged(**_):
        return lambda function: function

    dbos = Mock(step=unchanged, workflow=unchanged, sleep=Mock(side_effect=bench.work))
    monkeypatch.setitem(sys.modules, "dbos", Mock(DBOS=dbos))
    exec(blocks("docs/start/alternatives.md", "python")[1], guarded)
    guarded["payments"].charge.side_effect = [TimeoutError, Mock(id="ch-1")]
    with pytest.raises(TimeoutError):
        guarded["pay"](17, 1200)
    assert guarded["pay"](17, 1200) == "ch-1"
    assert dbos.sleep.called


def test_client_starts_a_run_and_waits(bench, destination, terminal):
    destination.on("POST /calls", lambda request: reply(201, {"id": request.headers["Key"]}))
    bench.define(SHOP)
    names = {"counterfoil": Counterfoil(terminal.url, bench.token("initiator"))}
    exec(blocks(CLIENT, "python")[0], names)
    assert names["run"].fulfilled


def test_order_workflow_is_signalled_by_command_and_by_client(bench, destination, terminal):
    names = ("reserve", "unreserve", "wrap", "charge", "mail")
    for name in names:
        destination.on(f"POST /{name}", named_by_key)
    [workflows] = blocks("docs/build/workflows.md", "yaml")
    bench.define(f"{workflows}adapters: {json.dumps({name: adapter(name) for name in names})}")
    order = {"number": 17, "customer": "c-1", "gift": False, "lines": [{"sku": "a"}, {"sku": "b"}]}
    bench.start("order", "order-17", order)
    [signal] = command_lines("docs/build/workflows.md")
    assert terminal(*signal).exit_code == 0
    bench.work(3 * 86400)
    assert [sent.path for sent in destination.received] == ["/reserve"] * 2 + ["/charge", "/mail"]
    assert bench.run("order-17")["fulfilled"]

    steps = {"approval": {"wait_for": {"signal": "approved"}}}
    workflow = {"id": "other-{{ input.number }}", "steps": steps}
    bench.define(json.dumps({"adapters": {}, "workflows": {"order": workflow}}))
    client = {"counterfoil": Counterfoil(terminal.url, bench.token("operator"))}
    exec(blocks(CLIENT, "python")[1], client)
    asyncio.run(client["place_order"]())
    assert bench.step("other-17/approval")["result"] == {"limit": 500}


def test_signature_is_verified():
    secret = f"whsec_{base64.b64encode(bytes(32)).decode()}"
    body, now = blocks("docs/operate/alerts.md", "json")[0], int(time.time())
    signature = standardwebhooks.Webhook(secret).sign("1", datetime.fromtimestamp(now, UTC), body)
    headers = {"webhook-id": "1", "webhook-timestamp": str(now), "webhook-signature": signature}
    names = {"secret": secret, "body": body, "headers": headers}
    exec(*blocks("docs/operate/alerts.md", "python"), names)
    assert names["message"] == json.loads(body)


def test_idempotent_endpoint_and_its_adapter_charge_once(bench, destination, tmp_path):
    names = {**vars(keyed), "app": flask.Flask("shop"), "DATABASE": tmp_path / "shop.db"}
    exec("\n".join(blocks("docs/build/idempotent-endpoints.md", "python")), names)
    with closing(sqlite3.connect(names["DATABASE"])) as conn:
        conn.executescript(f"{names['SCHEMA']}; CREATE TABLE charges (cents)")

    def answer(request):
        given = {"data": request.body, "headers": dict(request.headers)}
        made = names["app"].test_client().post(request.path, **given)
        return reply(made.status_code, made.data)

    destination.on("POST /charges", lambda request: hang_up(answer(request)), answer)
    bench.environment["PAYMENTS_URL"] = destination.url
    [adapter] = blocks("docs/build/idempotent-endpoints.md", "yaml")
    bench.define(adapter + "workflows: {pay: {steps: {pay: {adapter: charge}}}}")
    for run in "ab":
        bench.start("pay", run, {"cents": 5})
        bench.work(10)
    assert len(destination.received) == 3
    assert [bench.step(f"{run}/pay")["references"] for run in "ab"] == [["1"], ["2"]]


def test_scenario_is_quoted_from_one_that_runs():
    [example] = blocks("docs/contribute/development.md", "python")
    assert example in Path(doubts.__file__).read_text()
