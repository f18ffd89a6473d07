"""Steps that are not dead letters, and that a person must still hear about."""

import pytest

from tests.support import mail
from tests.support.alerts import ALERTS, alerts, passing, told, wire

DAY = 86_400
MAIL = """
adapters:
  mail:
    smtp: {host: 127.0.0.1, port: %d, tls: none, from: shop@example.com, to: "{{ input.to }}",
           subject: Hello, text: Hello}
workflows:
  w: {steps: {mail: {adapter: mail}}}
"""


@pytest.mark.parametrize(
    ("what", "answers", "text"),
    [
        (mail.PACKER, ["550 Who?"], "Sent to some recipients only"),
        ("dot", [None, mail.HANG_UP], "unknown for others"),
        ("dot", [], None),
    ],
)
def test_mail_that_may_have_missed_someone_alerts_once(bench, destination, what, answers, text):
    server = mail.MailServer(limit=1)
    server.on(what, *answers)
    wire(bench, destination).define(MAIL % server.port + ALERTS)
    bench.start("w", input={"to": [mail.BUYER, mail.PACKER]})
    passing(bench, DAY)
    server.close()
    assert told(destination) == ([["r/mail"]] if text else [])
    assert all(text in each["text"] and "@" not in each["text"] for each in alerts(destination))
