"""Alert receivers are defined, and a real `serve` notifies them by webhook and by mail."""

import base64
import json
import re
import time
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from app.cli.main import counterfoil
from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from tests.support.alerts import (
    ALERTS,
    CALLBACKS,
    HOOK,
    SHOP,
    alerts,
    passing,
    verified,
    wire,
)
from tests.support.destination import hang_up, reply
from tests.support.mail import MailServer
from tests.support.stack import until

SLACK = """
alerts: {to: {chat: {webhook: {url: "{{ env('ALERT_URL') }}"}}}}
"""
MAIL = """    on-call:
      smtp: {host: 127.0.0.1, port: %d, tls: none, from: cf@example.com, to: team@example.com}
  gather: 0s
"""
SIGNED = "secret: \"{{ secret('S') }}\""
SMTP = "host: h, from: a@example.com, to: b@example.com"


def to(receiver):
    return f"alerts: {{to: {{a: {{{receiver}}}}}}}"


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ("alerts: {to: {}}", "alerts.to: Alerts go to 1 to 20"),
        (to(""), "alerts.to.a.webhook: An alert goes either"),
        (to("webhook: {url: 'https://example.com/x'}"), "a.webhook.url: Whoever knows"),
        (to(f"webhook: {{url: 'https://hooks.slack.com/x', {SIGNED}}}"), "url: Whoever knows"),
        (to(f"webhook: {{url: 'https://a/{{{{ input.x }}}}', {SIGNED}}}"), "address is fixed"),
        (to("webhook: {url: 'https://a/', secret: whsec_AAAA}"), "secret: Definitions are stored"),
        (to(f"webhook: {{url: 'https://a/', {SIGNED}}}, retry: 3"), "a.retry: Write this as"),
        (to(f"smtp: {{{SMTP}, subject: x}}"), "a.smtp.subject: Counterfoil writes"),
        (to(f"smtp: {{{SMTP}, prot: 25}}"), "a.smtp.prot: Unknown field"),
        (ALERTS + "  quiet: 2h", "alerts.quiet: No alert waits longer"),
        (ALERTS + "  tests: maybe", "alerts.tests: Write true or false"),
        ("callbacks: {a: {initiator: a, webhook: {url: 'https://a/'}}}", "always signed"),
        (CALLBACKS + "    workflows: [ordr]", "workflows.0: There is no workflow `ordr`"),
        (
            ALERTS + "workflows: {w: {steps: {s: {adapter: 'counterfoil:alert:team'}}}}",
            "no adapter",
        ),
    ],
)
def test_bad_definition_is_refused_where_it_stands(section, problem):
    with pytest.raises(DefinitionsError, match=re.escape(problem)):
        from_text(f"adapters: {{}}\n{section}")


def test_check_says_what_the_documented_example_sets_up(tmp_path):
    page = (Path(__file__).parents[3] / "docs/operate/alerts.md").read_text(encoding="utf-8")
    [example] = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    (file := tmp_path / "counterfoil.yaml").write_text(f"adapters: {{}}\n{example}")
    said = CliRunner().invoke(counterfoil, ["check", "--config", str(file)]).output
    for words in ("slack by an unsigned", "on-call by mail", "that shop started", "PAGER_SECRET"):
        assert words in said


def test_slack_address_stays_secret_and_a_doubt_is_not_repeated(bench, destination):
    wire(bench, destination).define(SHOP + SLACK)
    destination.on(f"POST {HOOK}", hang_up)
    run = bench.api("POST", "/trial-alerts").json["id"]
    passing(bench, 7200)
    [alert] = alerts(destination)
    assert alert["text"].startswith("Counterfoil: This is a trial")
    assert bench.step(f"{run}/chat")["category"] == "no_evidence_path"
    assert b"unguessable" not in bench.stored()


def test_two_secrets_both_sign_and_a_malformed_one_sends_nothing(bench, destination):
    pair = ALERTS.replace(
        "\"{{ secret('SIGNING') }}\"", "[\"{{ secret('SIGNING') }}\", \"{{ secret('NEXT') }}\"]"
    )
    wire(bench, destination).define(SHOP + pair).environment["NEXT"] = "whsec_"
    bench.time = time.time() - 60
    run = bench.api("POST", "/trial-alerts").json["id"]
    passing(bench, 1)
    assert "NEXT must hold whsec_" in json.dumps(bench.step(f"{run}/team"))
    assert alerts(destination) == []
    bench.environment["NEXT"] = "whsec_" + base64.b64encode(b"the one after").decode()
    passing(bench, 30)
    [request] = destination.got(f"POST {HOOK}")
    assert verified(request) == verified(request, bench.environment["NEXT"])


@pytest.mark.both_databases
def test_serve_tells_by_webhook_and_mail_and_calls_back(stack, destination):
    destination.on("POST /charges", reply(402, b"the card of Cardholder"))
    with closing(MailServer()) as mail:
        wire(stack, destination).define(SHOP + ALERTS + MAIL % mail.port + CALLBACKS).serve()
        assert "is for shop, who has no account" in stack.log()
        stack.start("pay", "w-1", {"card": "4242-private"}, who="shop:initiator")
        until(lambda: mail.stored and alerts(destination) and destination.got("POST /news"))
        [step] = verified(destination.got(f"POST {HOOK}")[0])["data"]["steps"]
        assert step["url"] == f"{stack.url}/runs/w-1/steps/pay"
        assert verified(destination.got("POST /news")[0])["type"] == "run.needs_correction"
        message = mail.stored[0].message
        assert message["Subject"] == "Counterfoil: 1 step needs a person"
        assert (message.get_content_type(), message["Auto-Submitted"]) == (
            "text/plain",
            "auto-generated",
        )
        assert step["url"] in message.get_content()
        assert not re.search("4242-|Cardholder", message.get_content())

        trial = ["trial-alert", "--url", stack.url, "--token", stack.token("operator")]
        assert CliRunner().invoke(counterfoil, trial).exit_code == 0
        mail.on("team@example.com", "550 No such user")
        refused = CliRunner().invoke(counterfoil, trial)
        assert (refused.exit_code, len(mail.stored), len(alerts(destination))) == (1, 2, 3)
        assert "No such user" in refused.output
