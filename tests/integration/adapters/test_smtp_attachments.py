"""Files and computed outputs reach a real mail server whole, and nothing else can be attached."""

import base64
import json
import random

import pytest

from app import values
from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from tests.support.definitions import adapter, document
from tests.support.destination import hang_up, reply
from tests.support.keeping import kept, purge
from tests.support.mail import BUYER, HANG_UP, MailServer, define

STATEMENT = b"%PDF-1.7\r\n.\r\n--=_attached--\n" + bytes(range(256))
GIVEN = {"filename": "{{ input.name }}", "base64": "{{ input.content }}"}


@pytest.fixture
def server():
    started = MailServer()
    yield started
    started.close()


def statement(port, attachments=({"output": "make"},), workflow=None, mail=None, **make):
    """Workflow `w`, which computes in step `make` and then mails."""
    smtp = {"host": "127.0.0.1", "port": port, "tls": "none", "from": "shop@example.com"}
    smtp |= {"to": BUYER, "subject": "Statement", "text": "Here.", "attachments": attachments}
    computing = adapter("make", mode="compute", filename="statement.pdf", retry={"attempts": 1})
    computing = {k: v for k, v in (computing | make).items() if k != "reference" and v is not None}
    steps = {"make": {"adapter": "make"}, "mail": {"adapter": "mail", **(mail or {})}}
    return document({"make": computing, "mail": {"smtp": smtp}}, steps, workflow)


def files(stored):
    return [
        (part.get_filename(), part.get_content_type(), part.get_payload(decode=True))
        for part in stored.message.iter_attachments()
    ]


def recorded(bench, run="r"):
    return bench.step(f"{run}/mail")["evidence"]["requests"][-1]["headers"]


def why_not_sent(bench, server, run="r"):
    step = bench.step(f"{run}/mail")
    assert (step["error"], step["dead"], server.asked) == ("request_invalid", True, [])
    return step["attempts"][-1]["detail"]


@pytest.mark.both_databases
def test_each_run_mails_its_own_output_and_records_only_a_digest(bench, destination, server):
    bench.define(statement(server.port))
    for run, output in (("other", b"Somebody else's"), ("r", STATEMENT)):
        destination.on("POST /make", reply(200, output))
        bench.start("w", run, {"output": "other/make"})
        bench.work()
    assert files(server.stored[1]) == [("statement.pdf", "application/pdf", STATEMENT)]
    assert server.stored[1].message.get_body().get_content().strip() == "Here."
    assert recorded(bench)["Attachment 1 content"].endswith(values.digest_of_bytes(STATEMENT))
    assert base64.b64encode(STATEMENT)[:40].decode() not in json.dumps(bench.step("r/mail"))
    assert bench.run()["fulfilled"]


def test_a_mail_that_is_sent_again_has_the_same_bytes(bench, destination, server):
    note = {"filename": "Übersicht.txt", "text": "a\nb"}
    bench.define(statement(server.port, [{"output": "make"}, note]))
    destination.on("POST /make", reply(200, STATEMENT))
    server.on("dot", HANG_UP)
    bench.start("w")
    bench.work(3600)
    bench.act("attach_receipt", "r/mail", **bench.receipt("r/mail", "absent"))
    bench.act("retry", "r/mail")
    bench.work(60)
    first, second = server.stored
    assert first.content == second.content
    assert files(second)[1] == ("Übersicht.txt", "text/plain", b"a\nb")
    assert b"text/plain; charset=utf-8" in second.content


def test_any_name_and_content_arrive_as_they_were_given(bench, server):
    chance = random.Random(18)
    pieces = [*"a \"';%*=.é漢ש😀", "=?utf-8?q?x?=", "--=_attached", "y" * 30]
    define(bench, server.port, to=BUYER, html="<p>Hi</p>", attachments=[GIVEN])
    for number in range(30):
        name = f"x{''.join(chance.choices(pieces, k=chance.randrange(8)))}.bin"
        content = chance.randbytes(chance.choice([0, 1, 57, 3000]))
        given = {"name": name, "content": base64.encodebytes(content).decode()}
        bench.start("w", f"r{number}", given)
        bench.work()
        stored = server.stored[number]
        assert files(stored) == [(name, "application/octet-stream", content)]
        assert stored.message.get_body(["html"]).get_content().strip() == "<p>Hi</p>"
        assert not any(part.defects for part in stored.message.walk())
        assert stored.content.isascii()
        assert max(map(len, stored.content.splitlines())) <= 90


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"name": "/etc/passwd"}, "0.filename: a file's name cannot hold a slash"),
        ({"name": "a\r\nBcc: x@example.com"}, "0.filename: a file's name cannot hold"),
        ({"name": "a\u202efdp.exe"}, "0.filename: a file's name cannot hold"),
        ({"name": " "}, "0.filename: a file's name has 1 to 255"),
        ({"content": "file:///etc/passwd"}, "0.base64: this is not base64"),
        ({"content": {"output": "make"}}, "0.base64: the value is a list or an object"),
        ({"type": "text/plain\r\nX: y"}, "0.content_type: write a content type"),
        ({"type": "multipart/mixed; boundary=x"}, "0.content_type: attach a message"),
    ],
)
def test_bad_input_sends_nothing_and_names_its_field(bench, server, given, problem):
    attachment = {**GIVEN, "content_type": "{{ input.type }}"}
    define(bench, server.port, to=BUYER, attachments=[attachment])
    bench.start("w", input={"name": "a.txt", "content": "YQ==", "type": "text/plain", **given})
    bench.work()
    assert f"smtp.attachments.{problem}" in why_not_sent(bench, server)


def test_attachments_are_limited_to_ten_mebibytes_together(bench, destination, server):
    half = b"x" * (5 * 2**20)
    bench.define(statement(server.port, [{"output": "make"}] * 2))
    destination.on("POST /make", reply(200, half + b"x"), reply(200, half))
    bench.start("w")
    bench.work()
    assert "limited to 10 MiB" in why_not_sent(bench, server)
    bench.start("w", "fits")
    bench.work()
    assert [content for _, _, content in files(server.stored[0])] == [half, half]


def test_an_output_known_only_by_a_receipt_is_not_mailed(bench, destination, server):
    bench.define(statement(server.port))
    destination.on("POST /make", hang_up)
    bench.start("w")
    bench.work(60)
    digest = values.digest_of_bytes(STATEMENT)
    bench.act("attach_receipt", "r/make", **bench.receipt("r/make", content_digest=digest))
    bench.work()
    assert "known only by a manual receipt" in why_not_sent(bench, server)


def test_every_item_can_mail_an_output_but_a_step_that_was_not_needed_has_none(
    bench, destination, server
):
    defined = json.loads(statement(server.port, mail={"for_each": "{{ input.copies }}"}))
    make = defined["workflows"]["w"]["steps"]["make"]
    make["when"] = "{{ input.is_due }}"
    bench.define(json.dumps(defined))
    destination.on("POST /make", reply(200, STATEMENT))
    bench.start("w", input={"copies": [1], "is_due": False})
    bench.start("w", "due", {"copies": [1, 2], "is_due": True})
    bench.work()
    assert "that step made none" in bench.step("r/mail.1")["attempts"][-1]["detail"]
    assert [files(stored)[0][2] for stored in server.stored] == [STATEMENT] * 2
    make["for_each"] = "{{ input.copies }}"
    with pytest.raises(DefinitionsError, match="no single output"):
        from_text(json.dumps(defined))


def test_a_purged_output_is_not_mailed(bench, destination, server):
    """A withdrawal can be asked for long after its run closed."""
    defined = json.loads(kept(statement(server.port)))
    defined["adapters"]["book"] = adapter("book")
    undo = {"adapter": "mail", "input": {"id": "{{ reference }}"}}
    defined["workflows"]["w"]["steps"] = {
        "make": {"adapter": "make"},
        "book": {"adapter": "book", "withdraw": undo},
    }
    bench.define(json.dumps(defined))
    destination.on("POST /make", reply(200, STATEMENT))
    destination.on("POST /book", reply(201, {"id": "b-1"}))
    bench.start("w")
    bench.work(31 * 86400)
    purge(bench)
    bench.act("withdraw", "r/book", reference="b-1", reason="It was a mistake.")
    bench.work()
    step = bench.step(f"r/{bench.run()['steps'][-1]['name']}")
    assert "retention has removed it" in step["attempts"][-1]["detail"]
    assert server.asked == []


def test_what_is_made_from_a_sensitive_value_is_masked(bench, destination, server):
    attachments = [
        {"output": "make"},
        {"filename": "{{ input.iban }}.txt", "text": "Pay {{ input.iban }}"},
        {"filename": "terms.txt", "text": "Terms"},
    ]
    workflow = {"input": {"properties": {"iban": {}}}, "sensitive": ["iban"]}
    bench.define(statement(server.port, attachments, workflow))
    destination.on("POST /make", reply(200, STATEMENT))
    bench.start("w", input={"iban": "NL91ABNA0417164300"})
    bench.work()
    assert files(server.stored[0])[1][::2] == ("NL91ABNA0417164300.txt", b"Pay NL91ABNA0417164300")
    hidden = {name for name, value in recorded(bench).items() if value == "[sensitive]"}
    assert hidden == {"Attachment 1 content", "Attachment 2", "Attachment 2 content"}
    assert "NL91" not in json.dumps(bench.step("r/mail"))


@pytest.mark.parametrize(
    ("changes", "on_line", "problem"),
    [
        ({"attachments": "{{ input.files }}"}, '"attachments"', "Write this as a list"),
        ({"attachments": [{"output": "{{ input.step }}"}]}, '"output"', "with no braces"),
        ({"attachments": [{"output": "make", "path": "/a"}]}, '"path"', "Unknown field"),
        ({"attachments": [{"text": "a", "output": "make"}]}, '"output"', "exactly one of"),
        ({"attachments": [{"base64": "YQ=="}]}, '"base64"', "needs a `filename`"),
        ({"attachments": [{"filename": "a", "base64": "?"}]}, '"base64"', "not base64"),
        ({"attachments": [{"filename": "a/b", "text": ""}]}, '"a/b"', "cannot hold a slash"),
        ({"attachments": [{"filename": "a", "text": "{{ secret('A') }}"}]}, "attach", "credential"),
        ({"attachments": [{"output": "make"}] * 21}, '"attachments"', "at most 20"),
        ({"attachments": [{"output": "mkae"}]}, '"adapter": "mail"', "no such step"),
        ({"mail": {"needs": []}}, '"adapter": "mail"', "does not wait for it"),
        ({"mode": "read", "filename": None}, '"adapter": "mail"', "`mode: compute`"),
    ],
)
def test_a_mistake_in_the_file_is_found_with_its_line(changes, on_line, problem):
    text = statement(25, **changes)
    with pytest.raises(DefinitionsError, match=problem) as refused:
        from_text(text)
    [found] = refused.value.problems
    assert on_line in text.splitlines()[found.line - 1]


def test_an_alert_cannot_attach_an_output():
    defined = json.loads(statement(25))
    smtp = {k: v for k, v in defined["adapters"]["mail"]["smtp"].items() if k != "text"}
    del smtp["subject"]
    with pytest.raises(DefinitionsError, match=r"alerts\.to\.team\.smtp\.attachments: "):
        from_text(json.dumps({**defined, "alerts": {"to": {"team": {"smtp": smtp}}}}))
