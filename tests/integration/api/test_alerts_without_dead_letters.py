"""Steps that are not dead letters, and that a person must still hear about."""

import pytest

from tests.support import mail
from tests.support.alerts import ALERTS, alerts, passing, told, wire
from tests.support.destination import created, reply

DAY = 86_400
MAIL = """
adapters:
  mail:
    smtp: {host: 127.0.0.1, port: %d, tls: none, from: shop@example.com, to: "{{ input.to }}",
           subject: Hello, text: Hello}
workflows:
  w: {steps: {mail: {adapter: mail}}}
"""
QUEUED = """
adapters:
  plain:
    http: {url: "{{ env('URL') }}/book"}
    reference: "{{ reply.json.id }}"
  queued:
    http: {url: "{{ env('URL') }}/book"}
    reference: "{{ reply.json.id }}"
    progress:
      http: {url: "{{ env('URL') }}/book/{{ reference }}"}
      done: "{{ reply.json.done }}"
      every: 5h
      %s
workflows:
  w: {steps: {book: {adapter: queued}}}
  undone: {steps: {book: {adapter: plain, withdraw: {adapter: queued}}}}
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


@pytest.mark.parametrize("poll", [reply(200, {"done": False}), reply(500)], ids=["open", "error"])
@pytest.mark.parametrize(("setting", "within"), [("", DAY), ("expected_within: 2h", 7200)])
def test_work_that_stays_queued_alerts_once_and_is_still_polled(
    bench, destination, setting, within, poll
):
    destination.on("POST /book", created())
    destination.on("GET /book/x-1", poll)
    wire(bench, destination).define(QUEUED % setting + ALERTS).start("w")
    passing(bench, within - 1)
    assert (bench.step("r/book")["category"], told(destination)) == ("query_available", [])

    passing(bench, 60)
    step = bench.step("r/book")
    assert (step["state"], step["dead"], told(destination)) == ("accepted", False, [["r/book"]])
    assert bench.count("category=review_required&reason=still_queued") == 1
    assert "longer than expected" in step["outlook"]

    passing(bench, 2 * DAY)
    destination.on("GET /book/x-1", reply(200, {"done": True}))
    passing(bench, DAY)
    step = bench.step("r/book")
    assert (step["ending"], step["category"]) == ("verified_success", None)
    assert (len(told(destination)), len(destination.got("POST /book"))) == (1, 1)


def test_withdrawal_that_stays_queued_alerts(bench, destination):
    destination.on("POST /book", created())
    destination.on("GET /book/x-1", reply(200, {"done": False}))
    wire(bench, destination).define(QUEUED % "" + ALERTS).start("undone")
    passing(bench)
    bench.act("withdraw", "r/book", reference="x-1", reason="It was cancelled.")
    passing(bench, 2 * DAY)
    assert told(destination) == [["r/book.withdraw-1"]]


def test_rate_limit_that_never_ends_alerts_once(bench, destination):
    destination.on("POST /book", reply(429, Retry_After="7000"))
    wire(bench, destination).define(QUEUED % "" + ALERTS).start("undone")
    passing(bench, DAY - 1)
    assert told(destination) == []
    passing(bench, DAY)
    assert (told(destination), bench.count("reason=still_limited")) == ([["r/book"]], 1)
    destination.on("POST /book", created())
    passing(bench, DAY)
    assert bench.run()["fulfilled"]
