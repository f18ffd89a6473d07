"""Each recipe's claims, against a server that answers as the service's documents say."""

import hmac
import json
import re
import uuid
from pathlib import Path
from urllib.parse import parse_qs

import pytest
import trustme
from click.testing import CliRunner
from stripe import WebhookSignature

from app.cli.main import counterfoil
from app.definitions.load import from_text, load
from app.definitions.recipes import preface, texts
from tests.support.calls import epoch
from tests.support.destination import hang_up, reply
from tests.support.keys import key_of
from tests.support.mail import HANG_UP, MailServer
from tests.support.probing import report_of

RECIPES = texts()
ROOM = "/_matrix/client/v3/rooms/%21r%3Ax"
# The workflow, its step, a sample, and the route of the write.
CALLS = {
    "stripe": (
        "payment",
        "pay",
        {"customer": "cus_1", "payment_method": "pm_1", "amount": 5, "currency": "usd"},
        "/v1/payment_intents",
    ),
    "matrix": (
        "message",
        "send",
        {"room": "!r:x", "text": "Hi"},
        f"{ROOM}/send/m.room.message/KEY",
    ),
    "slack": (
        "message",
        "post",
        {"channel": "C1", "text": "<!here> & co"},
        "/api/chat.postMessage",
    ),
    "github": ("issue", "open", {"title": "Broken", "body": "It is."}, "/repos/o/r/issues"),
    "webhook": ("event", "deliver", {"type": "paid", "data": {"n": 1}}, "/"),
    "idempotency-key": ("request", "create", {"n": 1}, "/"),
}


class Service:
    def __init__(self, bench, destination, name, text=None):
        workflow, step, sample, path = CALLS[name]
        self.bench, self.destination, self.name = bench, destination, f"r/{step}"
        self.key = key_of(f"r/{step}")
        self.key_uuid = str(uuid.uuid5(uuid.UUID("b6f1f0a4-7c0e-4f55-9d3a-6c1f0e2a9c41"), self.key))
        self.route = f"{'PUT' if name == 'matrix' else 'POST'} {path.replace('KEY', self.key_uuid)}"
        for setting in settings_of(name):
            bench.environment[setting] = destination.url if "URL" in setting else "a-long-value"
        bench.environment["GITHUB_REPOSITORY"] = "o/r"
        bench.define(text or RECIPES[name]).start(workflow, input=sample)

    def answering(self, *answers, seconds=0):
        self.destination.on(self.route, *answers)
        return self.after(seconds)

    def after(self, seconds):
        self.bench.work(seconds)
        return self.bench.step(self.name)

    def withdraw(self, seconds=0):
        [reference] = self.after(0)["references"]
        self.bench.act("withdraw", self.name, reference=reference, reason="A mistake.")
        return self.after(seconds)

    @property
    def writes(self):
        return self.destination.got(self.route)


@pytest.fixture
def service(bench, destination):
    return lambda *named: Service(bench, destination, *named)


def settings_of(name):
    adapters = from_text(RECIPES[name]).adapters.values()
    return {setting for each in adapters for setting in (*each.variables, *each.secrets)}


def init(*arguments):
    return CliRunner().invoke(counterfoil, ["init", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("name", RECIPES)
def test_init_writes_a_valid_recipe_and_says_what_it_needs(tmp_path, name):
    file = tmp_path / "counterfoil.yaml"
    said = init("--recipe", name, "--config", file).output
    assert [setting for setting in settings_of(name) if setting not in said] == []
    assert "tried against" in " ".join(preface(RECIPES[name])).lower()
    assert re.search("^# Sources?:", file.read_text(), re.MULTILINE)
    lookups = [contract.lookup for contract in load(file).contracts.values() if contract.lookup]
    assert [lookup for lookup in lookups if lookup.absent_after is not None] == []
    assert f"`{name}`" in (Path(__file__).parents[3] / "docs/build/recipes.md").read_text("utf-8")


def test_init_lists_recipes_and_never_overwrites(tmp_path):
    file = tmp_path / "counterfoil.yaml"
    listed = init("--config", file, "--recipe").output.splitlines()[1:]
    assert [line.split()[0] for line in listed] == [*RECIPES] == sorted([*CALLS, "smtp"])
    assert "Did you mean `stripe`?" in init("--config", file, "--recipe", "strip").output
    assert init("--config", file, "--recipe", "../starter").exit_code == 2
    assert not file.exists()
    file.write_text("mine")
    assert (init("--config", file, "--recipe", "smtp").exit_code, file.read_text()) == (1, "mine")


def stripe_error(status, kind="invalid_request_error", **headers):
    return reply(status, {"error": {"type": kind, "message": "No."}}, **headers)


def slack_error(error):
    return reply(200, {"ok": False, "error": error})


def github_error(status, message="No.", **headers):
    return reply(status, {"message": message}, **headers)


PAGE = b"<html>A proxy's page</html>"
FIRST_REPLIES = [
    ("stripe", reply(200, {"id": "pi_1", "status": "processing"}), "accepted"),
    ("stripe", reply(200, PAGE), "unknown"),
    ("stripe", stripe_error(402, "card_error"), "rejected"),
    ("stripe", stripe_error(400), "rejected"),
    ("stripe", stripe_error(400, "idempotency_error"), "unknown"),
    ("stripe", stripe_error(409), "unknown"),
    ("stripe", stripe_error(429), "rate_limited"),
    ("stripe", reply(403, PAGE), "unknown"),
    ("matrix", reply(403, {"errcode": "M_FORBIDDEN"}), "rejected"),
    ("matrix", reply(500, {"errcode": "M_UNKNOWN"}), "unknown"),
    ("matrix", reply(400, PAGE), "unknown"),
    ("slack", reply(200, {"ok": True, "ts": "1.2"}), "resolved"),
    ("slack", slack_error("not_in_channel"), "rejected"),
    ("slack", slack_error("message_limit_exceeded"), "rejected"),
    ("slack", slack_error("messages_tab_disabled"), "rejected"),
    ("slack", slack_error("not_allowed_token_type"), "rejected"),
    ("slack", slack_error("metadata_must_be_sent_from_app"), "rejected"),
    ("slack", slack_error("org_login_required"), "retryable"),
    ("slack", slack_error("service_unavailable"), "unknown"),
    ("slack", slack_error("ratelimited"), "rate_limited"),
    ("slack", slack_error("internal_error"), "unknown"),
    ("slack", slack_error("fatal_error"), "unknown"),
    ("slack", slack_error("an_error_of_tomorrow"), "unknown"),
    ("slack", reply(200, PAGE), "unknown"),
    ("github", reply(201, {"number": 7, "html_url": "u"}), "resolved"),
    ("github", github_error(403, x_ratelimit_remaining=9), "rejected"),
    ("github", github_error(410), "rejected"),
    ("github", github_error(422), "rejected"),
    ("github", github_error(301), "unknown"),
    ("github", github_error(503), "unknown"),
    ("github", reply(403, PAGE), "unknown"),
    ("webhook", reply(204), "resolved"),
    ("webhook", reply(400), "unknown"),
    ("idempotency-key", reply(201, {"id": 1}), "resolved"),
    ("idempotency-key", reply(400, {"title": "No."}), "rejected"),
    ("idempotency-key", reply(409), "unknown"),
    ("idempotency-key", reply(422), "unknown"),
]


@pytest.mark.parametrize(("name", "answer", "state"), FIRST_REPLIES, ids=lambda v: str(v)[:15])
def test_first_reply(service, name, answer, state):
    called = service(name)
    assert (called.answering(answer)["state"], len(called.writes)) == (state, 1)


@pytest.mark.parametrize(
    ("name", "answer", "seconds"),
    [
        ("matrix", reply(429, {"errcode": "M_LIMIT_EXCEEDED", "retry_after_ms": 4500}), 4.5),
        ("matrix", reply(429, {"errcode": "M_LIMIT_EXCEEDED"}, Retry_After=7), 7),
        ("slack", reply(429, Retry_After=30), 30),
        ("github", github_error(403, Retry_After=20), 20),
        ("github", github_error(403, x_ratelimit_remaining=0, x_ratelimit_reset=1900000900), 900),
        ("github", github_error(403, "A secondary Rate Limit.", x_ratelimit_reset=1900000900), 60),
        ("github", reply(403, PAGE, Retry_After=20), 20),
        ("github", github_error(429), 60),
    ],
    ids=lambda value: str(value)[:15],
)
def test_rate_limit_waits_as_documented(service, bench, name, answer, seconds):
    step = service(name).answering(answer)
    assert (step["state"], epoch(step["next_at"]) - bench.time) == ("rate_limited", seconds)


def intents(*entries, has_more=False):
    data = [
        {"id": i, "status": s, "metadata": {"counterfoil_key": k} if k else {}}
        for i, s, k in entries
    ]
    return reply(200, {"data": data, "has_more": has_more})


def test_stripe_replayed_500_stays_unknown_until_the_list_shows_the_payment(service, destination):
    stripe = service("stripe")
    destination.on("GET /v1/payment_intents", intents())
    replayed = stripe_error(500, "api_error", Idempotent_Replayed="true")
    assert (
        stripe.answering(stripe_error(500, "api_error"), replayed, seconds=600)["state"]
        == "unknown"
    )
    assert len(stripe.writes) > 1
    assert {(w.headers["Idempotency-Key"], w.body) for w in stripe.writes} == {
        (stripe.key, stripe.writes[0].body)
    }
    assert parse_qs(stripe.writes[0].body.decode())["metadata[counterfoil_key]"] == [stripe.key]
    others = intents(("pi_1", "succeeded", "other"), ("pi_2", "succeeded", None), has_more=True)
    destination.on("GET /v1/payment_intents", others, intents(("pi_3", "succeeded", stripe.key)))
    assert stripe.after(600)["references"] == ["pi_3"]
    asked = destination.got("GET /v1/payment_intents")[-1].query
    assert (asked["customer"], asked["starting_after"]) == (["cus_1"], ["pi_2"])


def intent(status, name="pi_1", **more):
    return reply(200, {"id": name, "status": status, "last_payment_error": None, **more})


@pytest.mark.parametrize("waiting", ["processing", "requires_action"])
@pytest.mark.parametrize(
    ("last", "state", "said"),
    [
        (intent("succeeded"), "resolved", "pi_1"),
        (intent("canceled"), "rejected", "canceled"),
        (
            intent("requires_payment_method", last_payment_error={"message": "No funds."}),
            "rejected",
            "No funds.",
        ),
    ],
    ids=["succeeds", "is canceled", "fails"],
)
def test_stripe_payment_is_accepted_until_it_ends(service, destination, waiting, last, state, said):
    stripe = service("stripe")
    destination.on("GET /v1/payment_intents/pi_1", intent(waiting))
    assert stripe.answering(intent(waiting), seconds=60)["state"] == "accepted"
    destination.on("GET /v1/payment_intents/pi_1", last)
    step = stripe.after(60)
    assert (step["state"], said in json.dumps(step), len(stripe.writes)) == (state, True, 1)


def test_stripe_payment_that_fails_while_in_doubt_is_settled_by_its_replay(service, destination):
    stripe = service("stripe")
    failed = "requires_payment_method"
    destination.on("GET /v1/payment_intents", intents(("pi_1", failed, stripe.key)))
    destination.on("GET /v1/payment_intents/pi_1", intent(failed))
    assert stripe.answering(hang_up, intent("processing"), seconds=120)["state"] == "rejected"


def test_stripe_payment_gets_a_new_key_with_a_new_payment_method(service, bench, destination):
    stripe = service("stripe")
    destination.on("GET /v1/payment_intents/pi_1", intent("succeeded"))
    stripe.answering(stripe_error(402, "card_error"), intent("succeeded"))
    bench.act("revise", stripe.name, input={"payment_method": "pm_2"}, reason="Another card.")
    assert stripe.after(60)["ending"] == "verified_success"
    sent = [
        (each.headers["Idempotency-Key"], parse_qs(each.body.decode())["payment_method"])
        for each in stripe.writes
    ]
    assert sent == [(stripe.key, ["pm_1"]), (key_of(stripe.name, 2), ["pm_2"])]


def test_stripe_client_secret_is_not_kept(service, bench, destination):
    secret = "pi_3Mtw1_secret_YrKJUKribcBjcG8HVhfZluoGH"
    failed = intent("requires_payment_method", client_secret=secret)
    destination.on("GET /v1/payment_intents/pi_1", failed)
    assert service("stripe").answering(intent("processing"), seconds=60)["state"] == "rejected"
    assert secret.encode() not in bench.stored()


@pytest.mark.parametrize(("mark", "state"), [("true", "rejected"), ("false", "unknown")])
def test_stripe_decline_settles_a_doubt_only_as_a_replay(service, destination, mark, state):
    stripe = service("stripe")
    destination.on(
        "GET /v1/payment_intents", intents(("pi_1", "requires_payment_method", stripe.key))
    )
    step = stripe.answering(hang_up, stripe_error(402, Idempotent_Replayed=mark), seconds=60)
    assert (step["state"], step["references"]) == (state, [])


@pytest.mark.parametrize(
    ("status", "ending"), [("succeeded", "counteracted"), ("pending", None), ("failed", None)]
)
def test_stripe_refund_counts_once_it_has_succeeded(service, destination, status, ending):
    stripe = service("stripe")
    destination.on("GET /v1/payment_intents/pi_1", intent("succeeded"))
    stripe.answering(intent("succeeded"), seconds=60)
    destination.on("POST /v1/refunds", reply(200, {"id": "re_1", "status": "pending"}))
    destination.on("GET /v1/refunds/re_1", reply(200, {"status": status}))
    assert stripe.withdraw(60)["ending"] == ending
    assert parse_qs(destination.got("POST /v1/refunds")[0].body.decode())["payment_intent"] == [
        "pi_1"
    ]
    [version] = {each.headers["Stripe-Version"] for each in destination.received}
    assert re.fullmatch(r"\d{4}-\d\d-\d\d\.[a-z]+", version)


@pytest.fixture
def stripe_event(bench, monkeypatch):
    def send(adapter, kind, key=None, **fields):
        secret = f"whsec_{adapter}"
        monkeypatch.setenv(f"STRIPE_{adapter.upper()}_WEBHOOK_SECRET", secret)
        data = {"object": {"metadata": {"counterfoil_key": key} if key else {}, **fields}}
        body = json.dumps({"id": f"evt_{uuid.uuid4().hex}", "type": kind, "data": data}, indent=2)
        headers = {"Stripe-Signature": WebhookSignature.generate_signature_header(body, secret)}
        return bench.client.post(f"/api/v1/callbacks/{adapter}", data=body, headers=headers).json[
            "status"
        ]

    return send


def test_stripe_refund_that_fails_later_reopens_its_run(service, bench, destination, stripe_event):
    stripe, refund = service("stripe"), "r/pay.withdraw-1"
    stripe.answering(intent("processing"))
    stripe_event("charge", "payment_intent.succeeded", stripe.key, id="pi_1")
    destination.on("POST /v1/refunds", reply(200, {"id": "re_1"}), reply(200, {"id": "re_2"}))
    destination.on("GET /v1/refunds/re_1", reply(200, {"status": "succeeded"}))
    assert (stripe.withdraw(60)["ending"], bench.run()["state"]) == ("counteracted", "closed")

    failed = {"status": "failed", "failure_reason": "expired_or_canceled_card"}
    assert stripe_event("refund", "refund.failed", id="re_by_hand", **failed) == "ignored"
    assert stripe_event("refund", "customer.created", id="cus_1") == "ignored"
    assert stripe_event("refund", "charge.failed", stripe.key, id="ch_1", **failed) == "ignored"
    for kind, fields in (
        ("failed", failed),
        ("updated", failed),
        ("created", {"status": "succeeded"}),
    ):
        stripe_event("refund", f"refund.{kind}", key_of(refund), id="re_1", **fields)
    assert stripe.after(86400)["state"] == "compensation_incomplete"
    step, run = bench.step(refund), bench.run()
    assert (run["state"], run["plain"]["heading"], step["dead"]) == ("open", "Needs review", True)
    assert "expired_or_canceled_card" in step["claim"]
    assert len(destination.got("POST /v1/refunds")) == 1

    bench.act("retry", refund)
    bench.work()
    stripe_event("refund", "refund.updated", key_of(refund, 2), id="re_2", status="succeeded")
    keys = [each.headers["Idempotency-Key"] for each in destination.got("POST /v1/refunds")]
    assert keys == [key_of(refund), key_of(refund, 2)]
    assert (stripe.after(0)["ending"], bench.run()["state"]) == ("counteracted", "closed")


def test_stripe_payment_is_reversed_only_by_a_lost_dispute(service, bench, stripe_event):
    stripe = service("stripe")
    stripe.answering(hang_up)
    stripe_event("charge", "payment_intent.succeeded", stripe.key, id="pi_1")
    dispute = {"id": "du_1", "payment_intent": "pi_1", "reason": "fraudulent"}
    stripe_event("charge", "charge.dispute.created", status="needs_response", **dispute)
    stripe_event("charge", "charge.dispute.closed", status="won", **dispute)
    stripe_event("charge", "payment_intent.payment_failed", stripe.key, id="pi_1")
    assert bench.run()["fulfilled"]
    stripe_event("charge", "charge.dispute.closed", status="lost", **dispute)
    step = stripe.after(86400)
    assert (step["error"], bench.run()["fulfilled"], len(stripe.writes)) == ("reversed", False, 1)


@pytest.mark.parametrize(("name", "hours"), [("stripe", 24), ("matrix", 0.5)])
def test_no_repeat_after_the_documented_lifetime(service, bench, name, hours):
    called = service(name)
    called.answering(hang_up)
    bench.wait(hours * 3600)
    assert (called.after(60)["state"], len(called.writes)) == ("unknown", 1)


@pytest.mark.parametrize("name", ["slack", "github", "webhook", "idempotency-key"])
def test_no_repeat_where_no_key_is_promised(service, destination, name):
    destination.on(
        "GET /api/conversations.history",
        reply(200, {"ok": True, "messages": [], "has_more": False}),
    )
    destination.on("GET /repos/o/r/issues", reply(200, []))
    called = service(name)
    assert (called.answering(hang_up, seconds=900)["state"], len(called.writes)) == ("unknown", 1)


def test_slack_message_is_escaped_found_by_its_metadata_and_deleted(service, destination):
    slack = service("slack")
    slack.answering(hang_up)
    sent = slack.writes[0].json
    assert sent["text"] == "&lt;!here&gt; &amp; co"
    theirs = [{"ts": "1.1"}, {"ts": "1.2", "metadata": {"event_payload": {"counterfoil_key": "x"}}}]
    history = {"ok": True, "messages": [*theirs, sent | {"ts": "1.3"}], "has_more": True}
    destination.on("GET /api/conversations.history", reply(200, history))
    assert slack.after(60)["references"] == ["1.3"]
    assert destination.received[-1].query["include_all_metadata"] == ["true"]
    destination.on("POST /api/chat.delete", reply(200, {"ok": True, "ts": "1.3"}))
    assert slack.withdraw()["ending"] == "counteracted"
    assert destination.received[-1].json == {"channel": "C1", "ts": "1.3"}


def test_github_issue_is_found_by_the_end_of_its_body_and_closed(service, destination):
    github = service("github")
    github.answering(hang_up)
    body = github.writes[0].json["body"]
    bodies = {1: None, 2: f"{body}\n\n<!-- counterfoil another -->", 3: body}
    issues = [{"number": number, "body": text} for number, text in bodies.items()]
    destination.on("GET /repos/o/r/issues", reply(200, issues, Link='<x>; rel="next"'))
    assert github.after(60)["references"] == ["3"]
    assert destination.received[-1].query["state"] == ["all"]
    destination.on("PATCH /repos/o/r/issues/3", reply(200, {"number": 3, "state": "closed"}))
    assert github.withdraw()["ending"] == "counteracted"


def test_github_webhook_settles_a_doubt_only_with_our_own_issue(service, bench, monkeypatch):
    github = service("github")
    github.answering(hang_up)

    def opened(number, body, login="Bot", repository="o/r"):
        issue = {"number": number, "body": body, "user": {"login": login}, "html_url": "u"}
        event = {"action": "opened", "issue": issue, "repository": {"full_name": repository}}
        content = json.dumps(event).encode()
        headers = {"X-Hub-Signature-256": f"sha256={hmac.digest(b'hook', content, 'sha256').hex()}"}
        answer = bench.client.post("/api/v1/callbacks/open-issue", data=content, headers=headers)
        return answer.json["status"]

    ours = github.writes[0].json["body"]
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", "hook")
    monkeypatch.setenv("GITHUB_REPOSITORY", "o/r")
    monkeypatch.delenv("GITHUB_LOGIN", raising=False)
    assert opened(7, ours) == 503
    monkeypatch.setenv("GITHUB_LOGIN", "bot")
    others = [opened(1, None), opened(2, "Hi"), opened(3, ours, "x"), opened(4, ours, "bot", "o/x")]
    assert (others, opened(7, ours)) == (["ignored"] * 4, "recorded")
    assert github.after(0)["references"] == ["7"]


def test_github_write_to_a_renamed_repository_goes_once_to_its_new_name(
    service, bench, destination
):
    moved = github_error(307, "Moved Permanently", Location="/repositories/1/issues")
    github = service("github")
    step = github.answering(moved, seconds=60)
    assert (step["state"], "GITHUB_REPOSITORY to its new" in json.dumps(step)) == ("rejected", True)
    bench.environment["GITHUB_REPOSITORY"] = "o/new"
    destination.on("POST /repos/o/new/issues", reply(201, {"number": 7, "html_url": "u"}))
    bench.act("retry", github.name)
    assert (github.after(60)["references"], len(destination.received)) == (["7"], 2)


def test_github_doubt_outlasts_a_lookup_of_a_renamed_repository(service, destination):
    moved = github_error(301, "Moved Permanently", Location="/repositories/1/issues")
    destination.on("GET /repos/o/r/issues", moved)
    github = service("github")
    assert (github.answering(hang_up, seconds=900)["state"], len(github.writes)) == ("unknown", 1)
    assert {each.path for each in destination.received} == {"/repos/o/r/issues"}


def test_starters_lookup_takes_no_other_order_for_ours(bench, destination):
    starter = (Path(__file__).parents[3] / "app/definitions/starter.yaml").read_text("utf-8")
    bench.environment["ORDERS_URL"] = destination.url
    destination.on("POST /orders", hang_up)
    page = {"data": [{"id": "o-1", "key": "another"}], "has_more": True}
    destination.on("GET /orders", reply(200, page))
    bench.define(re.sub("# (?=lookup:|  )", "", starter)).start("order", input={"item": "lamp"})
    bench.work(900)
    assert destination.got("GET /orders")
    assert (bench.step("r/create")["state"], len(destination.got("POST /orders"))) == ("unknown", 1)


def test_webhook_sends_the_key_twice_and_keeps_its_address_secret(service, destination):
    webhook = service("webhook")
    step = webhook.answering(reply(200))
    [write] = webhook.writes
    assert write.json == {"id": write.headers["Idempotency-Key"], "type": "paid", "data": {"n": 1}}
    assert destination.url not in json.dumps(step)


def test_ietf_key_is_quoted_and_outlasts_a_409_once_its_lifetime_is_filled_in(service):
    filled_in = RECIPES["idempotency-key"].replace("# idempotency: {", "idempotency: {")
    ietf = service("idempotency-key", filled_in)
    step = ietf.answering(hang_up, reply(409), reply(201, {"id": 1}), seconds=60)
    assert step["ending"] == "idempotent_retry"
    assert [write.headers["Idempotency-Key"] for write in ietf.writes] == [f'"{ietf.key_uuid}"'] * 3


MAIL = {"to": "reader@example.com", "subject": "Hello", "text": "A line."}


@pytest.fixture
def mail(tmp_path, bench):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    server = MailServer("starttls", authority.issue_cert("127.0.0.1"), {"shop": "its-password"})
    bench.environment |= {"SMTP_HOST": "127.0.0.1", "SMTP_PORT": str(server.port)}
    bench.environment |= {"SMTP_USER": "shop", "SMTP_PASSWORD": "its-password"}
    bench.environment["MAIL_FROM"] = "Shop <shop@example.com>"
    server.recipe = RECIPES["smtp"].replace("    smtp:\n", "    smtp:\n      ca_file: ca.pem\n")
    yield server
    server.close()


@pytest.mark.parametrize(
    ("answer", "state", "stored"),
    [("451 Later", "resolved", 1), ("554 Never", "rejected", 0), (HANG_UP, "unknown", 1)],
)
def test_mail_is_sent_at_most_once(bench, mail, answer, state, stored):
    mail.on("dot", answer)
    bench.define(mail.recipe).start("mail", input=MAIL)
    bench.work(3600)
    assert bench.step("r/send")["state"] == state
    assert [(each.is_encrypted, each.user) for each in mail.stored] == [(True, "shop")] * stored


def test_probe_sends_one_mail(tmp_path, bench, mail):
    report = report_of(tmp_path, mail.recipe, "send-mail", MAIL, **bench.environment)
    [stored] = mail.stored
    assert (report.code, report.effects) == (0, [(stored.message["Message-ID"], "stands")])
    assert "its-password" not in report.output
