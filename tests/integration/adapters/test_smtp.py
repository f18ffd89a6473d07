"""What each answer of a real mail server shows, and that no message is ever sent twice."""

import asyncio
import random
from collections import Counter

import pytest
import trustme

from app.adapters.sender import Sender
from app.adapters.transport import Gate
from app.engine.worker.leases import Report
from tests.support.calls import available
from tests.support.definitions import lookup
from tests.support.destination import reply
from tests.support.mail import (
    BUYER,
    CLERK,
    HANG_UP,
    PACKER,
    STALL,
    MailServer,
    define,
    first_attempt,
)
from tests.support.proxy import Proxy

DOT = rb"\r\n\.\r\n$"
PASSWORD = "pä55 word-of-the-shop"
# aiosmtpd does not count implicit TLS as TLS.
pytestmark = pytest.mark.filterwarnings("ignore:Requiring AUTH")
SIGN_IN = {"username": "shop", "password": "{{ secret('SMTP_PASSWORD') }}"}


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def serve(bench, authority):
    servers = []
    authority.cert_pem.write_to_path(bench.folder / "ca.pem")

    def serving(tls="none", name="127.0.0.1", **options):
        certificate = None if tls == "none" else authority.issue_cert(name)
        servers.append(MailServer(tls, certificate, **options))
        return servers[-1]

    yield serving
    for server in servers:
        server.close()


def said(step):
    return step["evidence"]["observations"][-1]["text"]


@pytest.mark.parametrize(
    ("answers", "state", "error", "stored"),
    [
        ({"greeting": "554 Go away"}, "retryable", "connection_failed", 0),
        ({"MAIL": "451 Later"}, "retryable", "refused_for_now", 0),
        ({"MAIL": "550 Not you"}, "rejected", "rejected", 0),
        ({BUYER: "550 Who?", PACKER: "550 Who?"}, "rejected", "rejected", 0),
        ({BUYER: "550 Who?", PACKER: "450 Later"}, "retryable", "refused_for_now", 0),
        ({BUYER: "552 Too many", PACKER: "552 Too many"}, "retryable", "refused_for_now", 0),
        ({PACKER: "421 Closing"}, "retryable", "refused_for_now", 0),
        ({PACKER: "what?"}, "retryable", "reply_unreadable", 0),
        ({"DATA": "451 Later"}, "retryable", "refused_for_now", 0),
        ({"DATA": "554 No"}, "rejected", "rejected", 0),
        ({"DATA": "250 Out of turn"}, "retryable", "reply_unreadable", 0),
        ({"dot": "451 Later"}, "retryable", "refused_for_now", 0),
        ({"dot": "552 Too large"}, "rejected", "rejected", 0),
        ({"dot": "554 Spam"}, "rejected", "rejected", 0),
        ({"MAIL": HANG_UP}, "retryable", "connection_lost", 0),
        ({PACKER: HANG_UP}, "retryable", "connection_lost", 0),
        ({"DATA": HANG_UP}, "retryable", "connection_lost", 0),
        ({"dot": HANG_UP}, "unknown", "connection_lost", 1),
        ({"dot": "what?"}, "unknown", "reply_unreadable", 1),
        ({"dot": "354 More"}, "unknown", "reply_unreadable", 1),
        ({"dot": "251 Forwarded"}, "resolved", None, 1),
        ({"QUIT": "421 Closing"}, "resolved", None, 1),
        ({"QUIT": HANG_UP}, "resolved", None, 1),
    ],
    ids=str,
)
def test_each_answer_shows_no_more_than_it_proves(bench, serve, answers, state, error, stored):
    server = serve()
    for what, answer in answers.items():
        server.on(what, answer)
    step = first_attempt(define(bench, server.port))
    assert (step["state"], step["error"], len(server.stored)) == (state, error, stored)
    if state in ("retryable", "rejected"):
        assert all(each in said(step) for each in answers.values() if each != HANG_UP)

    bench.work(3600)
    assert bench.step("r/mail")["state"] == ("resolved" if state == "retryable" else state)
    assert len(server.stored) == (state != "rejected")


@pytest.mark.parametrize(("what", "state"), [(PACKER, "retryable"), ("dot", "unknown")])
def test_silence_is_doubt_only_after_the_dot(bench, serve, what, state):
    server = serve()
    server.on(what, STALL)
    step = first_attempt(define(bench, server.port, {"timeout": "1500ms"}))
    assert (step["state"], step["error"]) == (state, "timed_out")
    assert len(server.stored) == (state == "unknown")


@pytest.mark.parametrize(
    ("what", "state"), [(PACKER, "retryable"), ("dot", "unknown"), ("QUIT", "resolved")]
)
def test_shutdown_records_how_far_the_mail_had_come(bench, serve, what, state):
    server = serve()
    server.on(what, STALL)
    define(bench, server.port).start("w", input={"to": [BUYER, PACKER]})
    [claim] = bench.claim()

    async def cut_off():
        sender = Sender(bench.folder)
        task = asyncio.create_task(sender.perform(claim.call, Gate(lambda: True), bench.now))
        while what not in server.asked and not task.done():
            await asyncio.sleep(0.005)
        task.cancel()
        await sender.close()
        return await task

    bench.record([Report(claim.lease, asyncio.run(cut_off()))])
    assert bench.step("r/mail")["state"].replace("ready", "retryable") == state


def test_closed_port_is_retryable(bench, serve):
    server = serve()
    server.close()
    step = first_attempt(define(bench, server.port))
    assert (step["state"], step["error"]) == ("retryable", "connection_failed")
    assert "connection refused" in said(step)


def test_lease_is_checked_just_before_the_message_leaves(bench, serve):
    server = serve()
    define(bench, server.port).start("w", input={"to": BUYER})
    claims = bench.claim()
    bench.time += 31
    [report] = bench.send(claims)
    assert (report.attempt_result.observation.code, server.asked[-1], server.stored) == (
        "withheld",
        "DATA",
        [],
    )


def test_lost_replies_leave_one_message_or_an_honest_doubt(bench, serve):
    server, chance = serve(), random.Random(2)
    with Proxy(server.port) as proxy:
        proxy.lose_reply(lambda _: chance.random() < 0.12, times=1000)
        proxy.lose_reply(DOT, times=3)
        proxy.lose_request(DOT, times=2)
        define(bench, proxy.port, {"retry": {"attempts": 30}})
        for number in range(20):
            bench.start("w", f"r{number}", {"to": f"{number}@example.com"})
        bench.work(86_400)
    copies = Counter(each.recipients[0] for each in server.stored)
    ends = Counter(
        (step["state"], copies[f"{step['run'][1:]}@example.com"])
        for step in bench.get("/steps")["items"]
    )
    assert {*ends} == {("resolved", 1), ("unknown", 1), ("unknown", 0)}
    assert ends["unknown", 1] == sum(lost.endswith(b"\r\n.\r\n") for lost in proxy.lost_replies)
    assert ends["unknown", 0] == 2


def test_authorized_second_send_is_the_same_message(bench, serve):
    server = serve()
    server.on("MAIL", "451 Later")
    server.on("dot", HANG_UP)
    define(bench, server.port, html="<p>Thank you.</p>").start("w", input={"to": BUYER})
    bench.work(3600)
    assert "retry" not in available(bench.step("r/mail"))
    bench.act("risk_duplicate", "r/mail", reason="The customer has nothing.")
    bench.work()
    first, second = server.stored
    assert first.content == second.content
    assert bench.step("r/mail")["references"] == [first.message["Message-ID"]]


def test_lookup_by_http_settles_a_mail_in_doubt(bench, serve, destination):
    server = serve()
    server.on("dot", HANG_UP)
    query = lookup(http={"url": "{{ env('URL') }}/log", "query": {"id": "{{ key_uuid }}"}})
    destination.on("GET /log", reply(200, {"data": [{"id": "Q1"}]}))
    assert first_attempt(define(bench, server.port, {"lookup": query}))["state"] == "unknown"
    bench.work(60)
    [stored], [asked] = server.stored, destination.got("GET /log")
    assert stored.message["Message-ID"] == f"<{asked.query['id'][0]}@example.com>"
    assert bench.step("r/mail")["references"] == ["Q1"]


def test_partial_refusal_names_who_was_missed_and_is_never_sent_again(bench, serve):
    server = serve()
    server.on(PACKER, "550 No such user")
    server.on(CLERK, "450 Mailbox busy")
    define(bench, server.port).start(
        "w", input={"to": [BUYER, PACKER, CLERK]}, who="desk:initiator"
    )
    bench.work(86_400)
    step = bench.step("r/mail")
    assert [each.recipients for each in server.stored] == [[BUYER]]
    assert (step["error"], step["headline"]) == ("partly_refused", "Sent to some recipients only")
    assert f"{PACKER} (550 No such user), {CLERK} (450 Mailbox busy)" in step["claim"]
    assert step["result"]["accepted"] == [BUYER]
    assert [each["address"] for each in step["result"]["refused"]] == [PACKER, CLERK]
    assert not {"retry", "revise", "risk_duplicate"} & available(step)
    assert [row["headline"] for row in bench.get("/steps?error=partly_refused")["items"]] == [
        step["headline"]
    ]
    assert "not to everyone" in str(bench.run(who="desk:initiator")["plain"])
    assert bench.count("category=accepted_risk") == 1


@pytest.mark.parametrize("by", ["lookup", "receipt", "receipt after a send that failed"])
def test_partial_refusal_is_still_named_once_a_doubt_is_settled(bench, serve, destination, by):
    server = serve()
    server.on(PACKER, "550 No such user")
    server.on("dot", HANG_UP)
    destination.on("GET /book", reply(200, {"data": [{"id": "Q1"}]}))
    first_attempt(define(bench, server.port, {"lookup": lookup()} if by == "lookup" else None))
    if "failed" in by:
        server.on("MAIL", "451 Later")
        bench.act("risk_duplicate", "r/mail", reason="It is urgent.")
    bench.work(60)
    if by != "lookup":
        bench.act("attach_receipt", "r/mail", **bench.receipt("r/mail", reference="Q1"))
    step = bench.step("r/mail")
    assert (step["error"], step["headline"]) == ("partly_refused", "Sent to some recipients only")
    assert f"{PACKER} (550 No such user)" in step["claim"]
    assert (bench.run()["plain"]["heading"], bench.run()["fulfilled"]) == ("Done in part", False)
    assert bench.count("category=accepted_risk") == 1


def test_mail_that_reaches_everyone_after_an_absence_is_not_partial(bench, serve, destination):
    server = serve()
    server.on(PACKER, "450 Mailbox busy")
    server.on("dot", HANG_UP, HANG_UP)
    destination.on("GET /book", reply(200, {"data": []}))
    first_attempt(define(bench, server.port, {"lookup": lookup()}))
    bench.work(90)
    assert [each.recipients for each in server.stored] == [[BUYER], [BUYER, PACKER]]
    bench.act("attach_receipt", "r/mail", **bench.receipt("r/mail", reference="Q2"))
    assert bench.run()["plain"]["heading"] == "Done"


def test_doubt_names_the_recipients_that_were_refused_in_any_case(bench, serve):
    server = serve()
    server.on(PACKER, "550 No such user")
    server.on("dot", HANG_UP)
    step = first_attempt(define(bench, server.port))
    assert (step["state"], f"{PACKER} (550 No such user)" in said(step)) == ("unknown", True)


def test_held_mail_goes_to_everyone_or_nobody(bench, serve):
    server = serve()
    server.on(PACKER, "450 Mailbox busy", "550 No such user")
    assert first_attempt(define(bench, server.port, if_some_refused="hold"))["state"] == "retryable"
    bench.work(3600)
    step = bench.step("r/mail")
    assert (step["state"], server.stored) == ("rejected", [])
    assert f"{PACKER} (550 No such user)" in step["claim"]
    bench.act("revise", "r/mail", input={"to": [BUYER, CLERK]})
    bench.work()
    assert [each.recipients for each in server.stored] == [[BUYER, CLERK]]


@pytest.mark.parametrize("tls", [None, "implicit"])
def test_sign_in_and_message_go_over_verified_tls(bench, serve, tls):
    server = serve(tls or "starttls", users={"shop": PASSWORD})
    bench.environment["SMTP_PASSWORD"] = PASSWORD
    step = first_attempt(define(bench, server.port, tls=tls, ca_file="ca.pem", **SIGN_IN))
    assert step["ending"] == "verified_success"
    assert [(each.is_encrypted, each.user) for each in server.stored] == [(True, "shop")]


@pytest.mark.parametrize(
    ("offered", "name", "wanted", "ca_file", "cause"),
    [
        ("none", "", None, "ca.pem", "does not offer TLS"),
        ("none", "", "implicit", "ca.pem", "handshake failed"),
        ("starttls", "127.0.0.1", None, None, "certificate was not accepted"),
        ("starttls", "other.example", None, "ca.pem", "mismatch"),
        ("implicit", "other.example", "implicit", "ca.pem", "mismatch"),
        ("starttls", "127.0.0.1", None, "missing.pem", "missing.pem cannot be used"),
    ],
)
def test_nothing_is_sent_without_trusted_tls(bench, serve, offered, name, wanted, ca_file, cause):
    server = serve(offered, name, users={"shop": PASSWORD})
    bench.environment["SMTP_PASSWORD"] = PASSWORD
    step = first_attempt(define(bench, server.port, tls=wanted, ca_file=ca_file, **SIGN_IN))
    assert (step["state"], step["error"]) == ("retryable", "tls_failed")
    assert cause in said(step)
    assert (server.sign_ins, "MAIL" in server.asked) == ([], False)


@pytest.mark.parametrize("sign_in", [SIGN_IN, {}], ids=["wrong", "none"])
def test_refused_sign_in_is_no_rejection_of_the_mail(bench, serve, sign_in):
    server = serve("starttls", users={"shop": PASSWORD})
    bench.environment["SMTP_PASSWORD"] = "an-old-password"
    step = first_attempt(define(bench, server.port, tls=None, ca_file="ca.pem", **sign_in))
    assert (step["state"], step["error"]) == ("retryable", "sign_in_failed")
    stored = b"".join(file.read_bytes() for file in bench.folder.glob("counterfoil.db*"))
    assert b"an-old-password" not in stored + str(step).encode()

    bench.environment["SMTP_PASSWORD"] = PASSWORD
    define(bench, server.port, tls=None, ca_file="ca.pem", **SIGN_IN).work(60)
    assert len(server.stored) == 1


def test_case_12_users_text_arrives_as_text(bench, serve):
    server = serve()
    text = ".\n..two\r\n.\r\nMAIL FROM:<x@example.com>\rÜber {{ 7*7 }} <b>\n--=_counterfoil--\n."
    name = 'Café "Z", <other@example.com>'
    fields = {
        "to": {"name": "{{ input.name }}", "address": "zoë@Bücher.example"},
        "cc": [BUYER, f"Packer <{PACKER}>"],
        "bcc": [CLERK, BUYER],
        "reply_to": "help@example.com",
        "subject": "{{ input.subject }}",
        "text": "{{ input.text }}",
        "html": "<p>{{ input.name }}</p>{{ '<hr>' | safe }}{{ '&' | e }}",
        "headers": {"X-Order": "{{ run.id }}"},
    }
    subject = "=?utf-8?q?=0D=0ABcc:_x@example.com?= 注文"
    define(bench, server.port, **fields).start(
        "w", input={"name": name, "subject": subject, "text": text}
    )
    bench.work()
    [stored] = server.stored
    message, zoe = stored.message, "zoë@xn--bcher-kva.example"
    assert (stored.sender, stored.recipients) == ("shop@example.com", [zoe, BUYER, PACKER, CLERK])
    assert [(to.display_name, to.addr_spec) for to in message["To"].addresses] == [(name, zoe)]
    assert (message["Subject"], message["X-Order"], message["Bcc"]) == (subject, "r", None)
    assert (message["Cc"], message["Reply-To"]) == (
        f"{BUYER}, Packer <{PACKER}>",
        "help@example.com",
    )
    assert CLERK.encode() not in stored.content
    plain, html = (part.get_content().splitlines() for part in message.iter_parts())
    assert plain == text.splitlines()
    assert html == ["<p>Café &#34;Z&#34;, &lt;other@example.com&gt;</p><hr>&amp;"]
    [sent] = bench.step("r/mail")["evidence"]["requests"]
    assert (sent["url"], sent["headers"]["Bcc"]) == (
        f"127.0.0.1:{server.port} with no TLS",
        f"{CLERK}, {BUYER}",
    )


def test_address_that_the_server_cannot_carry_is_rejected(bench, serve):
    server = serve(utf8=False)
    step = first_attempt(define(bench, server.port), ["zoë@example.com"])
    assert (step["state"], "MAIL" in server.asked) == ("rejected", False)
