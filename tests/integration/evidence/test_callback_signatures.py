"""Callbacks are accepted as Stripe, GitHub, Svix and others sign them, and in no other way."""

import base64
import hmac
import json
import time
from urllib.parse import urlencode

import pytest
from stripe import WebhookSignature

from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from app.web.app import create_app
from tests.support.definitions import one_step
from tests.support.destination import hang_up
from tests.support.guards import CALLBACK, SECRET, signed
from tests.support.keys import key_of

OTHER = "whsec_c29tZWJvZHkgZWxzZSdzIHNlY3JldA=="
MADE = {"type": "made", "key": key_of("r/book"), "id": "x-1", "seat": "4+A & é%20"}
BODY = json.dumps(MADE, ensure_ascii=False).encode()


def stripe(body, secret=SECRET, age=0):
    at = int(time.time()) - age
    return {
        "Stripe-Signature": WebhookSignature.generate_signature_header(body.decode(), secret, at)
    }


def github(body, secret=SECRET):
    return {"X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()}


def standard(body, secret=SECRET):
    return signed(body, "msg-1", secret)[1]


def svix(body, secret=SECRET):
    return {name.replace("webhook", "svix"): it for name, it in standard(body, secret).items()}


def in_hex(body, secret=SECRET):
    return {"x-signature": hmac.digest(secret.encode(), body, "sha256").hex().upper()}


def in_base64(body, secret=SECRET):
    digest = base64.b64encode(hmac.digest(secret.encode(), body, "sha512")).decode()
    return {"X-Mac": f"v1={digest}"}


SCHEMES = [
    ("standard", standard),
    ("svix", svix),
    ("svix", standard),
    ("stripe", stripe),
    ("github", github),
    ({"header": "X-Signature"}, in_hex),
    ({"header": "X-Mac", "algorithm": "sha512", "encoding": "base64", "prefix": "v1="}, in_base64),
]


@pytest.fixture
def endpoint(bench, destination, monkeypatch):
    """Put a step in doubt, and return a function that posts to the whole application."""

    def begin(signature, secret=SECRET):
        monkeypatch.setenv("HOOK", secret)
        secrets = ["{{ secret('NEXT') }}", "{{ secret('HOOK') }}"]
        destination.on("POST /book", hang_up)
        bench.define(one_step(callback={**CALLBACK, "signature": signature, "secret": secrets}))
        bench.start("w")
        bench.work()
        client = create_app(bench.engine).test_client()

        def post(body, headers):
            answer = client.post("/api/v1/callbacks/book", data=body, headers=headers)
            return answer.json["status"] if answer.status_code == 200 else answer.status_code

        return post

    return begin


@pytest.mark.parametrize(("signature", "sign"), SCHEMES, ids=lambda each: str(each)[:20])
def test_only_the_signed_body_counts_and_only_once(bench, endpoint, monkeypatch, signature, sign):
    post, before = endpoint(signature), bench.step("r/book")
    garbled = [dict.fromkeys(sign(BODY), junk) for junk in ("", "é", "t=,v1=", "sha256=", "t=²,v1")]
    for headers in ({}, sign(BODY, OTHER), sign(BODY + b" "), *garbled):
        assert post(BODY, headers) == 403
    for other in ({"zen": "Ping.", "hook_id": 1}, {**MADE, "key": "theirs"}, [], {"type": None}):
        body = json.dumps(other).encode()
        assert post(body, sign(body)) == "ignored"
    assert bench.step("r/book") == before

    monkeypatch.setenv("NEXT", OTHER)
    assert post(BODY, {**sign(BODY), "X-GitHub-Delivery": "one"}) == "recorded"
    assert post(BODY, {**sign(BODY), "X-GitHub-Delivery": "two"}) == "repeated"
    assert post(BODY, sign(BODY, OTHER)) in ("recorded", "repeated")
    step = bench.step("r/book")
    assert (step["references"], step["result"]) == (["x-1"], {"seat": MADE["seat"]})


def test_stripe_signature_must_be_recent_and_of_scheme_v1(endpoint):
    post = endpoint("stripe")
    [header] = stripe(BODY).values()
    at, ours = header.split(",")
    assert [post(BODY, stripe(BODY, age=age)) for age in (360, -360)] == [403, 403]
    assert post(BODY, {"Stripe-Signature": header.replace("v1=", "v0=")}) == 403
    assert post(BODY, {"Stripe-Signature": f"t={int(at[2:]) + 1},{ours}"}) == 403
    rolled = f"{at},v1={'0' * 64},{ours},v0={'0' * 64}"
    assert post(BODY, {"Stripe-Signature": rolled}) == "recorded"


def test_stripe_event_is_known_by_its_id_when_it_is_sent_again(endpoint):
    post = endpoint("stripe", "whsec_not*base64")
    bodies = [json.dumps({**MADE, "pending_webhooks": left}).encode() for left in (2, 1)]
    answers = [post(body, stripe(body, "whsec_not*base64", age=200)) for body in bodies]
    assert answers == ["recorded", "repeated"]


def test_github_may_send_a_form(bench, endpoint):
    post, form = endpoint("github"), urlencode({"payload": BODY}).encode()
    headers = {**github(form), "Content-Type": "application/x-www-form-urlencoded"}
    assert post(form, headers) == "recorded"
    assert bench.step("r/book")["result"] == {"seat": MADE["seat"]}


def test_githubs_published_signature_holds(endpoint):
    post = endpoint("github", "It's a Secret to Everybody")
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    # It passes the signature's check, and is then refused because it is not JSON.
    assert post(b"Hello, World!", {"X-Hub-Signature-256": f"sha256={digest}"}) == 422
    assert post(b"Hello, World!", {"X-Hub-Signature-256": digest}) == 403


@pytest.mark.parametrize(
    ("signature", "said"),
    [
        ("strip", "Did you mean `stripe`"),
        ({"encoding": "hex"}, "signature.header"),
        ({"header": "X Signature"}, "letters, digits"),
        ({"header": "X-Mac", "algorithm": "md5"}, "`md5` is not a choice"),
    ],
)
def test_a_wrong_signature_setting_is_explained(signature, said):
    with pytest.raises(DefinitionsError, match=said):
        from_text(one_step(callback={**CALLBACK, "signature": signature}))
