"""Access tokens, client certificates, accounts and health checks, against real sockets."""

import asyncio
import base64
import datetime
import itertools
import json
import random
import ssl
import threading
from urllib.parse import parse_qs

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from app.adapters.sender import Sender
from app.definitions.load import from_text
from app.errors import CounterfoilError
from app.wording.calls import of_adapter
from tests.support import mail
from tests.support.definitions import KEYED, adapter, document, lookup, one_step, progress
from tests.support.destination import Destination, after, created, hang_up, named_by_key, reply
from tests.support.probing import report_of

SECRET = "s3cret of+the:shop"
OAUTH2 = {
    "token_url": "{{ env('URL') }}/token",
    "client_id": "shop",
    "client_secret": "{{ secret('CLIENT_SECRET') }}",
    "scope": "payments",
}
AUTH = {"auth": {"oauth2": OAUTH2}}
WITH_SECRET = {"headers": {"Idempotency-Key": "{{ key }}", "X-Api-Key": "{{ secret('KEY') }}"}}
HEALTH = {"health": {"http": {"url": "{{ env('URL') }}/status"}}}


def issuing(**fields):
    numbers = itertools.count(1)
    return lambda _: reply(200, {"access_token": f"granted-{next(numbers)}-abcdef", **fields})


@pytest.fixture(autouse=True)
def _token_endpoint(bench, destination):
    bench.environment.update(CLIENT_SECRET=SECRET, KEY="first-secret")
    destination.on("POST /token", issuing(token_type="Bearer", expires_in=1000))


@pytest.fixture
def worker(bench):
    """Make the bench send as a worker does: all at once, and through one sender that lasts."""
    with asyncio.Runner() as runner:
        sender = Sender(bench.folder)

        async def send(claims):
            reports = await asyncio.gather(*(bench._send(claim, sender) for claim in claims))
            renewals = asyncio.all_tasks() - {asyncio.current_task()}
            await asyncio.gather(*renewals, return_exceptions=True)
            return reports

        bench.send = lambda claims: runner.run(send(claims))
        yield
        runner.run(sender.close())


def tokens_sent(destination, route="POST /book"):
    return [int(each.headers["Authorization"].split("-")[1]) for each in destination.got(route)]


def said(bench, step="r/book"):
    return " ".join(each["text"] for each in bench.step(step)["evidence"]["observations"])


def breaker_of(bench):
    with bench.engine.read_only() as uow:
        return uow.traffic.breaker("book")


def test_waiting_calls_share_one_token_which_is_renewed_early(bench, destination, worker):
    destination.on("POST /book", named_by_key)
    bench.define(one_step(**AUTH)).start_many("w", 10)
    bench.work(800)
    for run in ("during", "after"):
        bench.start("w", run)
        bench.work()
    assert tokens_sent(destination) == [1] * 11 + [2]
    assert len(destination.got("POST /token")) == 2


def test_failed_early_renewal_leaves_the_token_in_use_until_its_end(bench, destination, worker):
    destination.on("POST /token", issuing(expires_in="1000"), reply(500))
    destination.on("POST /book", named_by_key)
    bench.define(one_step(**AUTH))
    for run, wait in (("a", 800), ("b", 0), ("c", 200), ("r", 0)):
        bench.start("w", run)
        bench.work(wait)
    assert tokens_sent(destination) == [1, 1, 1]
    assert bench.step("r/book")["error"] == "sign_in_failed"


def test_token_revoked_under_many_calls_costs_no_doubt_and_no_outage(bench, destination, worker):
    destination.on("POST /book", named_by_key, *[reply(401, b"<html>")] * 10, named_by_key)
    bench.define(one_step(**AUTH, rejected="{{ reply.status >= 400 }}")).start("w")
    bench.work()
    bench.start_many("w", 10)
    bench.work()
    assert len(destination.got("POST /book")) == 11
    assert not breaker_of(bench).outage
    bench.work(5)
    assert tokens_sent(destination) == [1] * 11 + [2] * 10
    assert bench.count("state=resolved") == 11


@pytest.mark.parametrize("refusal", [reply(401), lambda _: [reply(401, b"cut short")[:-3]]])
def test_tokens_that_never_work_run_out_of_attempts(bench, destination, worker, refusal):
    destination.on("POST /book", refusal)
    bench.define(one_step(**AUTH)).start("w")
    bench.work(600)
    assert tokens_sent(destination) == [1, 2, 3, 4, 5]
    assert bench.step("r/book")["state"] == "retryable"
    assert "had no effect" in said(bench)


def test_401_without_oauth2_still_proves_nothing(bench, destination):
    destination.on("POST /book", reply(401))
    bench.define(one_step()).start("w")
    bench.work(60)
    assert bench.step("r/book")["state"] == "unknown"


def test_401_settles_no_earlier_doubt(bench, destination, worker):
    destination.on("POST /book", hang_up, reply(401))
    destination.on("GET /book", reply(401, {"data": []}))
    query = lookup(succeeded="{{ reply.status in [200, 401] }}", attempts=3)
    bench.define(one_step(**AUTH, **KEYED, lookup=query)).start("w")
    bench.work(3600)
    assert bench.step("r/book")["state"] == "unknown"
    assert len(destination.got("POST /book")) > 1


def test_an_expired_token_does_not_use_up_the_last_lookup(bench, destination, worker):
    nothing = reply(200, {"data": []})
    destination.on("POST /book", hang_up, created())
    destination.on("GET /book", nothing, reply(401), nothing)
    bench.define(one_step(**AUTH, lookup=lookup(attempts=2))).start("w")
    bench.work(600)
    assert bench.step("r/book")["state"] == "resolved"


def test_lookups_and_polls_carry_the_token_and_replace_a_refused_one(bench, destination, worker):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(401), reply(200, {"data": [{"id": "x"}]}))
    destination.on("GET /book/x", reply(401), reply(200, {"status": "done"}))
    bench.define(one_step(**AUTH, lookup=lookup(), progress=progress())).start("w")
    bench.work(600)
    assert bench.step("r/book")["state"] == "resolved"
    assert tokens_sent(destination, "GET /book") == [1, 2]
    assert tokens_sent(destination, "GET /book/x") == [2, 3]


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        (hang_up, "closed"),
        (after(2, hang_up), "within 1 s"),
        (reply(302, Location="/elsewhere"), "answered 302"),
        (reply(401, {"error": "invalid_client", "error_description": SECRET}), "invalid_client"),
        (reply(200, b"access_token=granted-1"), "not a JSON object"),
        (reply(200, ["granted-1"]), "not a JSON object"),
        (reply(204), "not a JSON object"),
        (reply(200, b"[" * 100_000), "not a JSON object"),
        (reply(200, b'{"access_token": "granted-1\xff"}'), "usable"),
        (reply(200, {"access_token": "granted-1" * 2000}), "usable"),
        (reply(200, {"access_token": {"value": "granted-1"}}), "usable"),
        (reply(400, {"error": "bad\0\ud800", "error_description": 1}), "answered 400"),
        (reply(500, {"access_token": "granted-1", "error": "granted-1"}), "answered 500"),
        (lambda _: iter([b'{"access_token": "granted-1"}\r\n\r\n']), "not HTTP"),
        (lambda _: [reply(200, {"access_token": "granted-1"})[:-1]], "no access token"),
        (reply(200, {"access_token": "granted-1\r\nX: y"}), "usable"),
        (reply(200, {"access_token": "granted-1", "token_type": "mac"}), "not Bearer"),
    ],
)
def test_no_write_is_sent_without_a_token(bench, destination, answer, why):
    destination.on("POST /token", answer)
    bench.define(one_step(**AUTH, timeout="1s")).start("w")
    bench.work()
    step = bench.step("r/book")
    assert (step["state"], step["error"]) == ("retryable", "sign_in_failed")
    assert why in said(bench)
    assert [each.path for each in destination.received] == ["/token"]
    assert b"granted-1" not in bench.stored()
    assert SECRET.encode() not in bench.stored()


@pytest.mark.parametrize("life", [0, -5, None, True, "soon", [], 1e30, 10**30, "1e3"], ids=str)
def test_token_with_an_odd_lifetime_is_used(bench, destination, worker, life):
    destination.on("POST /token", issuing(expires_in=life))
    destination.on("POST /book", named_by_key)
    bench.define(one_step(**AUTH)).start_many("w", 3)
    bench.work()
    assert tokens_sent(destination) == [1] * 3


def test_longest_token_is_sent_and_not_stored(bench, destination):
    token = base64.urlsafe_b64encode(random.Random(1).randbytes(12_288)).decode()
    destination.on("POST /token", reply(200, {"access_token": token}))
    destination.on("POST /book", lambda got: reply(500, [got.headers["Authorization"]]))
    bench.define(one_step(**AUTH)).start("w")
    bench.work()
    assert bench.step("r/book")["error"] == "undeclared_status"
    assert token[:20].encode() not in bench.stored()


def test_failing_token_endpoint_opens_the_breaker_and_the_backlog_follows_it(
    bench, destination, worker
):
    destination.on("POST /token", reply(503))
    destination.on("POST /book", named_by_key)
    bench.define(one_step(**AUTH)).start_many("w", 50)
    bench.work(600)
    assert breaker_of(bench).outage
    assert len(destination.received) == len(destination.got("POST /token")) < 30
    destination.on("POST /token", issuing())
    bench.work(60)
    assert tokens_sent(destination) == [1] * 50
    assert bench.count("state=resolved") == 50


def test_slow_token_leaves_the_write_its_whole_timeout(bench, destination):
    destination.on("POST /token", after(1.6, issuing()))
    destination.on("POST /book", after(1.6, created()))
    bench.define(one_step(**AUTH, timeout="3s")).start("w")
    bench.work()
    assert bench.step("r/book")["ending"] == "verified_success"


def test_call_cancelled_while_it_waits_for_a_token_leaves_the_others(bench, destination):
    release = threading.Event()
    destination.on("POST /token", after(release, issuing()))
    destination.on("POST /book", named_by_key)
    bench.define(one_step(**AUTH)).start_many("w", 2)

    async def send():
        sender = Sender(bench.folder)
        calls = [asyncio.create_task(bench._send(claim, sender)) for claim in bench.claim()]
        await asyncio.sleep(0)
        calls[0].cancel()
        release.set()
        reports = await asyncio.gather(*calls)
        await sender.close()
        return [report.attempt_result.observation.outcome for report in reports]

    assert asyncio.run(send()) == ["not_sent", "succeeded"]


def test_hung_request_for_a_token_holds_no_adapter_with_a_shorter_timeout(bench, destination):
    release = threading.Event()
    destination.on("POST /token", after(release, hang_up), issuing())
    destination.on("POST /quick", named_by_key)
    timeouts = {"slow": "5m", "quick": "5s"}
    adapters = {name: adapter(name, **AUTH, timeout=each) for name, each in timeouts.items()}
    bench.define(document(adapters, {name: {"adapter": name, "needs": []} for name in timeouts}))
    bench.start("w")
    claims = {claim.lease.adapter: claim for claim in bench.claim()}

    async def send():
        sender = Sender(bench.folder)
        slow = asyncio.create_task(bench._send(claims["slow"], sender))
        while not destination.received:
            await asyncio.sleep(0.005)
        quick = await bench._send(claims["quick"], sender)
        release.set()
        await slow
        await sender.close()
        return quick.attempt_result.observation.outcome

    assert asyncio.run(send()) == "succeeded"


def test_echoed_tokens_are_not_stored(bench, destination, worker):
    def echo(status):
        return lambda _: reply(status, {"id": "x", "seen": "granted-1-abcdef granted-2-abcdef"})

    destination.on("POST /book", lambda got: reply(401, [got.headers["Authorization"]]), echo(201))
    bench.define(one_step(**AUTH, result="{{ reply.json }}")).start("w")
    bench.work(10)
    assert bench.step("r/book")["state"] == "resolved"
    assert b"granted-" not in bench.stored()


def test_secret_can_go_in_the_form_with_further_fields(bench, destination):
    oauth2 = {**OAUTH2, "secret_in": "form", "form": {"audience": "bank"}}
    bench.define(one_step(auth={"oauth2": oauth2})).start("w")
    bench.work()
    [asked] = destination.got("POST /token")
    form = parse_qs(asked.body.decode())
    assert (form["client_secret"], form["audience"]) == ([SECRET], ["bank"])
    assert "Authorization" not in asked.headers


@pytest.mark.parametrize(
    ("before", "now", "changed", "goes_on"),
    [
        (AUTH, AUTH, "CLIENT_SECRET", True),
        (AUTH, AUTH, "KEY", False),
        ({"auth": {"oauth2": {**OAUTH2, "client_id": "{{ secret('ID') }}"}}}, None, "ID", False),
        ({"health": {"http": {"url": "{{ env('URL') }}/{{ secret('ID') }}"}}}, None, "ID", True),
        ({"account": "eu"}, {"account": "eu", "timeout": "9s"}, "KEY", True),
        ({"account": "eu"}, {"account": "us"}, "KEY", False),
        ({"account": "eu"}, {}, "KEY", False),
        ({}, {"account": "eu"}, "KEY", False),
        ({}, {"account": "eu"}, "NOTHING", True),
    ],
)
def test_step_in_doubt_goes_on_only_under_the_same_account(
    bench, destination, before, now, changed, goes_on
):
    destination.on("POST /book", hang_up, created())
    bench.environment["ID"] = "first-id"
    bench.define(one_step(**KEYED, **before, http=WITH_SECRET)).start("w")
    bench.work()
    bench.environment[changed] = "second-secret"
    bench.define(one_step(**KEYED, **(before if now is None else now), http=WITH_SECRET))
    bench.work(60)
    assert len(destination.got("POST /book")) == 1 + goes_on
    assert bench.step("r/book")["state"] == ("resolved" if goes_on else "unknown")


def in_outage(bench, destination, **contract):
    destination.on("POST /book", *[reply(502)] * 5, named_by_key)
    bench.define(one_step(concurrency=5, **contract)).start_many("w", 10)
    bench.work()
    assert breaker_of(bench).outage


@pytest.mark.parametrize("failure", [reply(503), reply(302), hang_up])
def test_trial_write_waits_for_the_current_health_check(bench, destination, failure):
    in_outage(bench, destination)
    destination.on("GET /status", failure)
    bench.define(one_step(**HEALTH)).work(300)
    assert len(destination.got("POST /book")) == 5
    assert 10 <= (checks := len(destination.got("GET /status"))) <= 16
    destination.on("GET /status", reply(204))
    bench.work(60)
    assert (bench.count("state=resolved"), bench.count("state=unknown")) == (5, 5)
    assert len(destination.got("GET /status")) == checks + 1


@pytest.mark.parametrize(
    "url", ["{{ env('URL') }}/missing", "{{ env('UNSET') }}", "{{ secret('NOT_UTF8') }}"]
)
def test_wrong_health_check_puts_writes_off_for_ten_minutes_at_most(bench, destination, url):
    bench.environment["NOT_UTF8"] = f"{destination.url}/\udcff"
    in_outage(bench, destination, health={"http": {"url": url}})
    bench.work(590)
    assert bench.count("state=resolved") == 0
    bench.work(60)
    assert bench.count("state=resolved") == 5


def test_health_check_gets_the_token_only_on_the_writes_server(bench, destination, worker):
    other = Destination()
    in_outage(bench, destination, **AUTH, health={"http": {"url": f"{other.url}/status"}})
    bench.work(5)
    other.close()
    assert {each.headers["Authorization"] for each in other.received} == {None}
    destination.on("GET /status", reply(401), reply(200))
    bench.define(one_step(**AUTH, **HEALTH)).work(60)
    assert tokens_sent(destination, "GET /status") == [1, 2]


@pytest.fixture
def authority(bench):
    made = trustme.CA()
    made.cert_pem.write_to_path(bench.folder / "ca.pem")
    return made


@pytest.fixture
def mutual(bench, authority):
    """A destination that requires a client certificate."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    made, client = Destination(context), authority.issue_cert("shop.example")
    made.on("POST /token", issuing())
    made.on("POST /book", named_by_key)
    bench.environment.update(
        URL=made.url,
        CERT=client.cert_chain_pems[0].bytes().decode(),
        KEY=client.private_key_pem.bytes().decode(),
    )
    yield made
    made.close()


CERT = ["{{ secret('CERT') }}", "{{ secret('KEY') }}"]


def test_client_certificate_goes_to_the_token_endpoint_and_the_destination(bench, mutual):
    oauth2 = {"token_url": OAUTH2["token_url"], "client_id": "shop"}
    auth = {"oauth2": oauth2, "client_cert": CERT}
    bench.define(one_step(auth=auth, http={"ca_file": "ca.pem"})).start("w")
    bench.work()
    assert bench.step("r/book")["ending"] == "verified_success"
    assert b"client_id=shop" in mutual.received[0].body
    assert bench.environment["KEY"].splitlines()[1].encode() not in bench.stored()


def test_connection_with_a_certificate_serves_no_call_without_it(bench, mutual, worker):
    for run, auth in (("with", {"auth": {"client_cert": CERT}}), ("without", {})):
        bench.define(one_step(**auth, http={"ca_file": "ca.pem"})).start("w", run)
        bench.work()
    assert len(mutual.received) == 1


@pytest.mark.parametrize("fault", ["expired", "stranger"])
def test_refused_certificate_leaves_no_doubt(bench, authority, mutual, fault):
    ends = datetime.datetime(2020, 1, 1) if fault == "expired" else None
    issuer = trustme.CA() if fault == "stranger" else authority
    client = issuer.issue_cert("shop.example", not_after=ends)
    bench.environment["CERT"] = client.private_key_and_cert_chain_pem.bytes().decode()
    auth = {"auth": {"client_cert": CERT[0]}}
    bench.define(one_step(**auth, http={"ca_file": "ca.pem"})).start("w")
    bench.work()
    step = bench.step("r/book")
    assert (step["state"], step["error"], mutual.received) == ("retryable", "tls_failed", [])


def test_certificate_without_its_key_sends_nothing(bench, mutual):
    bench.define(one_step(auth={"client_cert": CERT[0]}, http={"ca_file": "ca.pem"})).start("w")
    bench.work()
    assert bench.step("r/book")["state"] == "retryable"
    assert "unencrypted key" in said(bench)


class TokenMailServer(mail.MailServer):
    async def auth_XOAUTH2(self, server, arguments):  # noqa: N802
        self.sign_ins.append(given := base64.b64decode(arguments[1]))
        if given == b"user=shop\1auth=Bearer granted-2-abcdef\1\1":
            return AuthResult(success=True, auth_data="shop")
        await server.challenge_auth('{"status": "401"}')
        self.refused = arguments[1]
        return AuthResult(success=False, handled=False, message=f"535 {arguments[1]} is wrong")


def test_mail_signs_in_with_a_token_and_replaces_a_refused_one(bench, authority, worker):
    server = TokenMailServer("starttls", authority.issue_cert("127.0.0.1"), users={"shop": "x"})
    try:
        mail.define(bench, server.port, AUTH, tls=None, ca_file="ca.pem", username="shop")
        assert mail.first_attempt(bench)["error"] == "sign_in_failed"
        bench.work(10)
    finally:
        server.close()
    assert [each.user for each in server.stored] == ["shop"]
    assert server.refused[32:48].encode() not in bench.stored()


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
@pytest.mark.parametrize("is_trusted", [True, False])
def test_mail_goes_only_with_a_certificate_that_the_server_trusts(
    bench, authority, tls, is_trusted
):
    class Mutual:
        def configure_cert(self, context):
            authority.issue_cert("127.0.0.1").configure_cert(context)
            authority.configure_trust(context)
            context.verify_mode = ssl.CERT_REQUIRED

    client = (authority if is_trusted else trustme.CA()).issue_cert("shop.example")
    bench.environment["CERT"] = client.private_key_and_cert_chain_pem.bytes().decode()
    server = mail.MailServer(tls, Mutual())
    try:
        auth = {"auth": {"client_cert": CERT[0]}}
        step = mail.first_attempt(mail.define(bench, server.port, auth, tls=tls, ca_file="ca.pem"))
    finally:
        server.close()
    expected = ("resolved", None, 1) if is_trusted else ("retryable", "tls_failed", 0)
    assert (step["state"], step["error"], len(server.stored)) == expected
    assert is_trusted or "client certificate" in said(bench, "r/mail")


def test_probe_signs_in_and_outlasts_a_token(bench, destination):
    destination.on("POST /book", named_by_key, reply(401), named_by_key)
    definitions = json.loads(one_step(**AUTH, **KEYED))
    del definitions["workflows"]["w"]["steps"]["book"]["withdraw"]
    report = report_of(bench.folder, json.dumps(definitions), "book", {}, **bench.environment)
    assert tokens_sent(destination)[:3] == [1, 1, 2]
    assert len({each.headers["Idempotency-Key"] for each in destination.got("POST /book")[:3]}) == 1
    assert "granted-" not in report.output


def test_check_describes_them():
    auth = {"oauth2": OAUTH2, "client_cert": CERT}
    adapter = from_text(one_step(auth=auth, account="eu", **HEALTH)).adapters["book"]
    text = " ".join(of_adapter(adapter))
    for words in ("A 401 had no effect", "mutual TLS", "the account eu", "health check"):
        assert words in text


@pytest.mark.parametrize(
    ("contract", "message"),
    [
        ({"auth": {}}, "needs `oauth2`"),
        ({"auth": {"oauth2": {**OAUTH2, "client_secret": "typed"}}}, "Definitions are stored"),
        ({"auth": {"oauth2": {**OAUTH2, "token_url": "{{ input.url }}"}}}, "input"),
        ({"auth": {"oauth2": {**OAUTH2, "scope": ["a"]}}}, "as text"),
        ({"auth": {"oauth2": {"token_url": "https://a.example", "client_id": "a"}}}, "required"),
        ({"auth": {"client_cert": "client.pem"}}, "Definitions are stored"),
        ({**AUTH, "http": {"headers": {"authorization": CERT[1]}}}, "sets this header"),
        ({"account": "{{ env('ACCOUNT') }}"}, "no expression"),
        ({"health": {}}, "needs `http`"),
        ({**HEALTH, "breaker": False}, "circuit breaker"),
    ],
)
def test_mistakes_are_refused_with_their_cause(contract, message):
    with pytest.raises(CounterfoilError, match=message):
        from_text(one_step(**contract))
