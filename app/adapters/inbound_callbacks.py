"""Verifies a signed callback (Standard Webhooks) and reads it with its adapter's expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from standardwebhooks import Webhook, WebhookVerificationError
from standardwebhooks.webhooks import EmptyWebhookSecretError

from app import values
from app.adapters.external.report import storable_result
from app.adapters.replies.evaluation import evaluate
from app.adapters.settings import secrets_of
from app.definitions.adapters.callback import Callback
from app.definitions.expressions.templates import (
    RenderError,
    Scope,
    as_text,
    expressions_in,
    value_of,
)
from app.definitions.model import Adapter
from app.errors import CounterfoilError
from app.policy.classify.http import Tests, as_reference, classify_result
from app.policy.events import CallbackReceived
from app.policy.model.enums import Outcome
from app.policy.privacy import redaction

_ID_LENGTH = 256


class Unsigned(CounterfoilError):
    code = "bad_signature"


class NoSecret(CounterfoilError):
    code = "setting_missing"


class Unreadable(CounterfoilError):
    code = "callback_unreadable"


@dataclass(frozen=True)
class Message:
    data: CallbackReceived
    result: Any = None  # The value behind `data.result`.
    flaw: str | None = None  # Why it cannot be used, which matters only if its key is ours.


def read(
    adapter: Adapter, body: bytes, headers: Mapping[str, str], environment: Mapping[str, str]
) -> Message | None:
    """Verify and read a callback. Return None if it does not report the result for a key.

    The names in `headers` must be in lower case.
    """
    callback = adapter.callback
    assert callback is not None
    secrets = _verify(adapter, callback, body, headers, environment)
    secrets += secrets_of(adapter, environment).values()
    if len(message := headers["webhook-id"]) > _ID_LENGTH:
        raise Unreadable(f"A webhook-id has at most {_ID_LENGTH} characters.")
    try:
        scope = {"body": values.parse(body)}
    except ValueError as error:
        raise Unreadable(f"The body cannot be read as JSON: {error}.") from None

    succeeded = evaluate("succeeded", callback.succeeded, scope)
    refused = evaluate("rejected", callback.rejected, scope)
    key, rejected = _text(callback.key, scope), refused.matched
    # Most destinations send many kinds of event, and the tests were not written for the others.
    if key is None or not (succeeded.matched or rejected):
        return None
    named = as_reference(_or_none(callback.reference, scope))
    reference = redaction.scrub_value(named, secrets)
    result = digest = flaw = None
    if rejected:
        reason = _text(callback.reason, scope)
        detail = reason and redaction.excerpt(reason, secrets)
    else:
        result, digest, detail = _result(callback, scope, secrets)
        flaw = None if reference else "`reference` gave no integer or text of 1 to 512 characters."
    outcome, _, why = classify_result(Tests(succeeded, refused))
    if outcome is Outcome.UNCLEAR:
        flaw = redaction.excerpt(why or "It matches both `succeeded` and `rejected`.", secrets)
    message = redaction.scrub_value(message, secrets)
    return Message(
        CallbackReceived(message, key, reference, rejected, digest, detail), result, flaw
    )


def _verify(
    adapter: Adapter,
    callback: Callback,
    body: bytes,
    headers: Mapping[str, str],
    environment: Mapping[str, str],
) -> list[str]:
    """Check the signature and return the secrets. Unset ones are skipped, to allow rotation."""
    names = tuple(name for each in expressions_in(callback.secret) for name in each.secrets)
    found = [*secrets_of(replace(adapter, secrets=names), environment).values()]
    try:
        signers = [Webhook(secret) for secret in found]
    except (ValueError, EmptyWebhookSecretError):
        signers = []
    if not signers:
        raise NoSecret(f"{' or '.join(names)} must hold the callback's secret: whsec_ and base64.")
    for signer in signers:
        try:
            signer.verify(body, dict(headers), json_parse=False)
        except WebhookVerificationError as error:
            refusal = Unsigned(f"{error}. Nothing was recorded.")
        else:
            return found
    raise refusal


def _result(
    callback: Callback, scope: Scope, secrets: list[str]
) -> tuple[Any, str | None, str | None]:
    try:
        return storable_result(value_of(callback.result, scope), secrets)
    except RenderError as error:
        return None, None, redaction.excerpt(str(error.within("callback.result")), secrets)


def _or_none(tree: Any, scope: Scope) -> Any:
    try:
        return value_of(tree, scope)
    except RenderError:
        return None


def _text(tree: Any, scope: Scope) -> str | None:
    value = _or_none(tree, scope)
    return None if value is None or any(values.flaws(value)) else as_text(value)
