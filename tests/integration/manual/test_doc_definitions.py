"""The manual's definitions files, run against loopback servers, and the messages that it shows."""

import json
import logging
import re
import time
from contextlib import closing

import pytest
import trustme

from app.cli.server import logs
from app.engine.alerts.dispatcher import set_console
from app.engine.maintenance.retention import Purger
from app.engine.worker.metrics import AttemptMetrics
from tests.integration.manual.pages import TESTED_HERE, blocks, named
from tests.support.alerts import HOOK, SECRET, SHOP, passing, verified
from tests.support.destination import created, hang_up, reply
from tests.support.guards import signed
from tests.support.keys import key_of
from tests.support.mail import MailServer

# Each page's YAML examples. A test here takes them, or else one in test_doc_examples.py.
YAML = {
    "README.md": 1,
    "docs/reference/adapters.md": 3,
    "docs/operate/alerts.md": 1,
    "docs/operate/backup.md": 1,
    "docs/build/callbacks.md": 1,
    "docs/build/guard.md": 1,
    "docs/reference/definitions.md": 1,
    "docs/build/idempotent-endpoints.md": 1,
    "docs/operate/operating.md": 1,  # For Prometheus, and only parsed.
    "docs/incidents/reconciling.md": 1,
    "docs/build/sensitive-fields.md": 1,
    "docs/build/workflows.md": 1,
}
DAY = 86400


def example(page, language="yaml", number=0):
    return blocks(named(page), language)[number]


def with_workflows(text, *adapters):
    each = (f"{name}: {{steps: {{only: {{adapter: {name}}}}}}}" for name in adapters)
    return f"{text}workflows: {{{', '.join(each)}}}"


def shape(value):
    if isinstance(value, dict):
        return {name: shape(item) for name, item in value.items()}
    return shape(value[0]) if isinstance(value, list) else type(value)


@pytest.fixture
def bench(bench, destination):
    urls = dict.fromkeys(("PAYMENTS_URL", "COURIER_URL", "BANK_URL"), destination.url)
    tokens = dict.fromkeys(("PAYMENTS_TOKEN", "ACCOUNTS_TOKEN", "SMTP_PASSWORD"), "a made-up one")
    bench.environment.update(urls | tokens, SMTP_HOST="127.0.0.1", SMTP_USER="counterfoil")
    return bench


@pytest.fixture
def mail(bench):
    """The server, and the fields that lead an example's `smtp` to it."""
    (authority := trustme.CA()).cert_pem.write_to_path(bench.folder / "ca.pem")
    users = {"counterfoil": bench.environment["SMTP_PASSWORD"]}
    with closing(MailServer("starttls", authority.issue_cert("127.0.0.1"), users)) as server:

        def aimed(text):
            [indent] = {line.partition("host:")[0] for line in text.split("\n") if "host:" in line}
            more = f"{indent}port: {server.port}\n{indent}ca_file: ca.pem\n"
            return text.replace("smtp:\n", f"smtp:\n{more}")

        yield server, aimed


def test_no_yaml_example_is_left_out():
    assert {page: len(found) for page in TESTED_HERE if (found := blocks(page, "yaml"))} == YAML


def test_readme_repeats_the_charge_and_asks_about_the_booking(bench, destination):
    destination.on("POST /charges", hang_up, created("ch-1"))
    destination.on("POST /bookings", hang_up)
    [text] = blocks("README.md", "yaml")
    bench.define(re.sub(r"https://\w+\.example\.com", destination.url, text)).start("order")
    bench.work(60)
    assert [sent.path for sent in destination.received] == ["/charges", "/charges", "/bookings"]
    assert bench.step("r/pay")["ending"] == "idempotent_retry"
    assert bench.step("r/deliver")["category"] == "no_evidence_path"


def test_order_is_approved_looked_up_and_refunded(bench, destination):
    destination.on("POST /charges", created("ch-1"))
    destination.on("POST /bookings", hang_up)
    destination.on("GET /bookings", reply(200, {"items": [{"id": "b-1"}]}))
    destination.on("POST /charges/ch-1/refunds", created("re-1"))
    bench.define(example("definitions"))
    bench.start("order", input={"order": 17, "amount": 50001, "address": "8 Mill Lane"})
    bench.work()
    assert destination.received == []
    bench.act("approve", "r/pay", reason="A known customer.")
    bench.work(10)
    assert bench.run()["fulfilled"]
    [booking] = destination.got("POST /bookings")
    assert booking.json == {"ours": key_of("r/deliver"), "address": "8 Mill Lane", "paid": "ch-1"}
    bench.act("withdraw", "r/pay", reference="ch-1", reason="It was sent back.")
    bench.work()
    assert bench.step("r/pay")["ending"] == "counteracted"


def test_statement_is_read_as_the_adapter_says(bench, destination):
    destination.on("POST /transfers", hang_up)
    bench.define(with_workflows(example("reconciling"), "transfer"))
    bench.start("transfer", input={"amount": 5})
    bench.work()
    rows = f"Transfer id,Remittance,Status\nt-1,{destination.received[0].json['text']},settled\n"
    answer = bench.api("POST", "/adapters/transfer/statements?id=s", rows.encode())
    assert answer.json["counts"]["found"] == 1


def test_receipt_is_mailed(bench, mail):
    server, aimed = mail
    bench.define(with_workflows(aimed(example("adapters")), "receipt"))
    bench.start("receipt", input={"order": 17, "name": "A & B", "email": "buyer@example.com"})
    bench.work()
    [sent] = server.stored
    assert (sent.recipients, sent.message["Subject"]) == (["buyer@example.com"], "Order 17")
    assert "A &amp; B" in sent.message.get_body(["html"]).get_content()


def test_statement_is_computed_and_mailed(bench):
    (bench.folder / "statement.py").write_text("#!/bin/sh\nprintf 'total,12.50'\n")
    (bench.folder / "statement.py").chmod(0o700)
    with closing(MailServer()) as server:
        aimed = f"smtp:\n      port: {server.port}\n      tls: none\n"
        bench.define(example("adapters", number=2).replace("smtp:\n", aimed))
        bench.start("statement", input={"name": "Zoë", "email": "z@example.com", "notes": "None."})
        bench.work()
    parts = server.stored[0].message.iter_attachments()
    files = {part.get_filename(): part.get_content() for part in parts}
    assert files == {"statement.csv": "total,12.50", "Notes for Zoë.txt": "None."}


def test_commands_make_an_account_and_an_invoice(bench):
    scripts = {
        "accounts": """[ "$1" = find ] || exit 1; echo '{"ids": ["a-1"]}'""",
        "render-invoice": "printf %%PDF",
    }
    (folder := bench.folder / "bin").mkdir()
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o700)
    bench.define(with_workflows(example("adapters", number=1), "account", "invoice"))
    for name in ("account", "invoice"):
        bench.start(name, name, {"plan": "basic"})
    bench.work(10)
    assert bench.step("account/only")["references"] == ["a-1"]
    assert bench.step("invoice/only")["evidence"]["artifact"]["bytes"] == len("%PDF")


def test_callback_settles_a_booking(bench, destination, monkeypatch):
    monkeypatch.setenv("COURIER_WEBHOOK_SECRET", SECRET)
    destination.on("POST /bookings", hang_up)
    bench.define(example("callbacks")).start("delivery", input={"address": "8 Mill Lane"})
    bench.work()
    data = {**destination.received[0].json, "id": "b-1"}
    content, headers = signed({"type": "booking.confirmed", "data": data}, secret=SECRET)
    bench.client.post("/api/v1/callbacks/book", data=content, headers=headers)
    assert bench.step("r/book")["references"] == ["b-1"]


def test_payout_is_sent_whole_shown_masked_and_later_purged(bench, destination):
    destination.on("POST /payouts", created())
    payout = {"account": {"iban": "DE0042", "bank": "Mill Bank"}, "owners": [{"tax_id": "77"}]}
    bench.define(example("sensitive-fields") + example("backup")).start("pay", input=payout)
    bench.work()
    assert destination.received[0].json == payout
    assert bench.run()["input"] == {
        "account": {"iban": "[sensitive]", "bank": "Mill Bank"},
        "owners": [{"tax_id": "[sensitive]"}],
    }
    revealed = bench.api("POST", "/runs/r/reveals", {"field": "input.account.iban"})
    assert revealed.json["value"] == "DE0042"
    for days, is_purged in ((89, False), (2, True)):
        bench.wait(days * DAY)
        Purger(bench.engine).advance()
        assert bench.run()["purged"] is is_purged


def test_receivers_get_the_messages_that_are_shown(bench, destination, mail):
    server, aimed = mail
    text = aimed(example("alerts")).replace("mail.example.com", "127.0.0.1")
    for name in ("pager", "shop"):
        text = text.replace(f"https://{name}.example.com", f"{destination.url}/{name}")
        destination.on(f"POST /{name}/counterfoil", reply(204))
        bench.environment[f"{name.upper()}_SECRET"] = SECRET
    assert "https://" not in text
    bench.environment["SLACK_WEBHOOK_URL"] = destination.url + HOOK
    destination.on(f"POST {HOOK}", reply(200, b"ok"))
    destination.on("POST /charges", hang_up, created())
    bench.time = time.time() - 60  # A receiver refuses a signature from another time.
    set_console(bench.define(SHOP + text).engine, "https://ops.example.com")
    passing(bench, 15)
    for run in ("lost", "paid"):
        bench.start("pay", run, who="shop:initiator")
        passing(bench, 15)

    assert len(destination.got(f"POST {HOOK}")) == len(server.stored) == 1
    for name, shown in zip(
        ("pager", "shop"), blocks("docs/operate/alerts.md", "json"), strict=True
    ):
        [message] = destination.got(f"POST /{name}/counterfoil")
        assert shape(verified(message)) == shape(json.loads(shown))


def test_log_has_the_line_that_is_shown(bench, destination, caplog):
    caplog.set_level(logging.INFO, "counterfoil.attempts")
    destination.on("POST /charges", hang_up)
    bench.define(SHOP).start("pay")
    [claim] = bench.claim()
    [report] = bench.send([claim])
    AttemptMetrics(bench.engine, "worker one").ended(claim, report.attempt_result.observation)
    [line] = map(logs._Json().format, caplog.records)
    assert shape(json.loads(line)) == shape(json.loads(example("operating", "json")))
