"""Verifies a callback's signature, in each of the ways that destinations sign."""

import base64
import hashlib
import hmac
import re
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import assert_never

from standardwebhooks import Webhook, WebhookVerificationError
from standardwebhooks.webhooks import EmptyWebhookSecretError

from app.definitions.adapters.callback import Hmac, Scheme
from app.errors import CounterfoilError

Headers = Mapping[str, str]
# It returns an id that a replay of the message cannot change, or raises `Unsigned`.
Verifier = Callable[[bytes, Headers], str]

_TOLERANCE = 300  # In seconds, as in the libraries of Stripe, Svix and Standard Webhooks.
_GITHUB = Hmac("X-Hub-Signature-256", prefix="sha256=")


class Unsigned(CounterfoilError):
    code = "bad_signature"

    def __init__(self, why: str) -> None:
        super().__init__(f"{why}. Nothing was recorded.")


def verifier(signature: Scheme | Hmac, secret: str) -> Verifier:
    """Return the check for one secret. Raises ValueError if the scheme cannot use that secret."""
    key = secret.encode(errors="surrogateescape")
    match signature:
        case Scheme.STANDARD | Scheme.SVIX:
            try:
                return partial(_standard, Webhook(secret), signature is Scheme.SVIX)
            except EmptyWebhookSecretError:
                raise ValueError("The secret is empty.") from None
        case Scheme.STRIPE:
            return partial(_stripe, key)  # Unlike Svix, Stripe does not decode its whsec_ secret.
        case Scheme.GITHUB:
            return partial(_of_body, _GITHUB, key)
        case Hmac():
            return partial(_of_body, signature, key)
    assert_never(signature)


def _standard(signer: Webhook, is_svix: bool, body: bytes, headers: Headers) -> str:
    # Some of Svix's customers have it send the standard names.
    prefix = "svix" if is_svix and "webhook-signature" not in headers else "webhook"
    parts = ("id", "timestamp", "signature")
    given = {f"webhook-{part}": _required(headers, f"{prefix}-{part}") for part in parts}
    try:
        signer.verify(body, given, json_parse=False)
    except WebhookVerificationError as error:
        raise Unsigned(str(error)) from None
    return given["webhook-id"]


def _stripe(key: bytes, body: bytes, headers: Headers) -> str:
    items = [
        item.strip().partition("=") for item in _required(headers, "Stripe-Signature").split(",")
    ]
    sent_at = next((value for name, _, value in items if name == "t"), "")
    if not re.fullmatch("[0-9]{1,12}", sent_at):
        raise Unsigned("The header Stripe-Signature has no timestamp")
    expected = hmac.digest(key, f"{sent_at}.".encode() + body, "sha256").hex()
    # While a secret is rolled there is a v1 for each. Stripe says to ignore every other scheme.
    _require_match(expected, [value for name, _, value in items if name == "v1"])
    if abs(time.time() - int(sent_at)) > _TOLERANCE:
        raise Unsigned("The signature's timestamp is over 5 minutes off")
    return _id_of(key, body)


def _of_body(scheme: Hmac, key: bytes, body: bytes, headers: Headers) -> str:
    items = (item.strip() for item in _required(headers, scheme.header).split(","))
    given = [item[len(scheme.prefix) :].strip() for item in items if item.startswith(scheme.prefix)]
    digest = hmac.digest(key, body, scheme.algorithm)
    if scheme.encoding == "hex":
        _require_match(digest.hex(), [each.lower() for each in given])
    else:
        _require_match(base64.b64encode(digest).decode(), given)
    return _id_of(key, body)


def _required(headers: Headers, name: str) -> str:
    if value := headers.get(name.lower()):
        return value
    raise Unsigned(f"The header {name} is missing")


def _require_match(expected: str, given: list[str]) -> None:
    if not any(hmac.compare_digest(expected.encode(), each.encode()) for each in given):
        raise Unsigned("No matching signature found")


def _id_of(key: bytes, body: bytes) -> str:
    """Name a message by its body, because a header such as X-GitHub-Delivery is not signed.

    The id is shown to people. It is keyed so that nobody can test guesses at the body against it,
    and hashed again so that it is no signature.
    """
    return hashlib.sha256(hmac.digest(key, body, "sha256")).hexdigest()[:32]
