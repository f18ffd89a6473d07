"""Situations that have hurt people, in process and on both databases.

`pytest -k case_N_` also finds those of each that need real processes or a browser.
"""

import gzip
import json
from urllib.parse import parse_qs, unquote

import pytest

from tests.support.definitions import document, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.mail import HANG_UP, MailServer

pytestmark = pytest.mark.both_databases

LINE = "=1+1 <b>{{ 7*7 }}</b> ../..?a=b#c %0d%0a"
CONTROLS = ["a\r\nX-Other: b", "a\x1b[31m"]


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE"])
def test_case_1_doubt_is_stored_and_never_sent_again(bench, destination, method):
    destination.on(f"{method} /book", reply(500), created())
    bench.define(one_step(http={"method": method})).start("w")
    bench.work(7 * 86400)
    assert (bench.step("r/book")["state"], len(destination.received)) == ("unknown", 1)


@pytest.mark.parametrize(
    ("gone_at", "state", "taken"),
    [("dot", "unknown", 1), ("DATA", "retryable", 0), ("connection", "retryable", 0)],
)
def test_case_2_mail_is_in_doubt_only_once_it_is_whole(bench, gone_at, state, taken):
    server = MailServer("none", None)
    smtp = {"host": "127.0.0.1", "port": server.port, "tls": "none", "subject": "A", "text": "B"}
    mail = {"smtp": {**smtp, "from": "shop@example.com", "to": "buyer@example.com"}}
    bench.define(document({"mail": mail}, {"mail": {"adapter": "mail"}})).start("w")
    server.close() if gone_at == "connection" else server.on(gone_at, HANG_UP)
    try:
        bench.work(3600 if state == "unknown" else 0)
    finally:
        if gone_at != "connection":
            server.close()
    assert (bench.step("r/mail")["state"], len(server.stored)) == (state, taken)


def test_case_10_evidence_says_that_reading_stopped(bench, destination):
    bomb = reply(201, gzip.compress(b"0" * 9 * 2**20, 1), Content_Encoding="gzip")
    destination.on("POST /book", bomb)
    bench.define(one_step()).start("w")
    bench.work()
    step = bench.step("r/book")
    assert (step["state"], step["error"]) == ("unknown", "reply_too_large")
    assert "8 MiB" in step["evidence"]["observations"][0]["text"]


def test_case_11_revising_the_memo_leaves_every_other_digit(bench, destination):
    destination.on("POST /book", reply(422, {"error": "memo"}), created())
    bench.define(one_step(step={"revisable": ["memo"]}))
    given = b'{"account":9007199254740993,"amount":19.90,"memo":"old"}'
    bench.api("POST", "/runs", b'{"id": "r", "workflow": "w", "input": %s}' % given)
    bench.work()
    bench.act("revise", "r/book", input={"memo": "new"})
    bench.work()
    assert (
        destination.received[1].body == b'{"account":9007199254740993,"amount":19.9,"memo":"new"}'
    )
    shown = bench.step("r/book")["evidence"]["intent"]["input_text"]
    assert json.loads(shown) == {"account": 9007199254740993, "amount": 19.9, "memo": "new"}


@pytest.mark.parametrize("text", [LINE, *CONTROLS])
def test_case_12_text_stays_text_in_a_url_and_a_form(bench, destination, text):
    fields = {"q": "{{ input.text }}"}
    url = "{{ env('URL') }}/book/{{ input.text }}/end"
    bench.define(one_step(http={"url": url, "query": fields, "form": fields, "json": None}))
    bench.start("w", input={"text": text})
    bench.work()
    [sent] = destination.received
    assert [*map(unquote, sent.path.split("/"))] == ["", "book", text, "end"]
    assert sent.query == parse_qs(sent.body.decode()) == {"q": [text]}


def test_case_12_header_carries_a_line_and_nothing_that_ends_one(bench, destination):
    bench.define(one_step(http={"headers": {"Note": "{{ input.text }}"}}))
    for number, text in enumerate([LINE, *CONTROLS]):
        bench.start("w", f"r{number}", {"text": text})
    bench.work(60)
    assert [sent.headers["Note"] for sent in destination.received] == [LINE]
    for number in (1, 2):
        step = bench.step(f"r{number}/book")
        assert (step["error"], "http.headers.Note" in step["claim"]) == ("request_invalid", True)


def test_case_12_receipt_is_inert_in_exports(bench, destination):
    destination.on("POST /book", hang_up)
    bench.define(one_step()).start("w")
    bench.work(60)
    text = " ".join([LINE, *CONTROLS])
    fields = bench.receipt("r/book", reference=LINE, source=text, reason=text)
    bench.act("attach_receipt", "r/book", **fields)
    token = {"Authorization": f"Bearer {bench.token('admin')}"}
    table, lines = (
        bench.client.get(f"/api/v1/export?format={form}", headers=token).text
        for form in ("csv", "jsonl")
    )
    assert f'"\'{LINE}"' in table
    assert json.dumps(text) in lines
    assert lines.replace("\n", "").isprintable()
