"""Reads a signed callback with its adapter's expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote_to_bytes

from app import values
from app.adapters.callback_signatures import Unsigned, verifier
from app.adapters.external.report import storable_result
from app.adapters.replies.evaluation import evaluate
from app.adapters.settings import Settings, secrets_of, variables_of
from app.definitions.adapters.callback import Callback, Scheme
from app.definitions.expressions.templates import (
    RenderError,
    Scope,
    as_text,
    expressions_in,
    value_of,
)
from app.definitions.model import Adapter
from app.errors import CounterfoilError
from app.policy.classify.http import Test, Tests, as_reference, classify_result
from app.policy.events import CallbackReceived
from app.policy.model.enums import Outcome
from app.policy.privacy import redaction

_ID_LENGTH = 256
_FORM_FIELD = b"payload="
NO_REFERENCE = "`reference` gave no integer or text of 1 to 512 characters."


class NoSecret(CounterfoilError):
    code = "setting_missing"


class Unreadable(CounterfoilError):
    code = "callback_unreadable"


@dataclass(frozen=True)
class Message:
    # Its `key` is as the destination gave it: a key, a `key_uuid`, or empty to go by the reference.
    data: CallbackReceived
    result: Any = None  # The value behind `data.result`.
    flaw: str | None = None  # Why it cannot be used, which matters only if it is about our step.


def read(
    adapter: Adapter, body: bytes, headers: Mapping[str, str], environment: Mapping[str, str]
) -> Message | None:
    """Verify and read a callback. Return None if it reports no result that could be ours.

    The names in `headers` must be in lower case.
    """
    callback = adapter.callback
    assert callback is not None
    message, secrets = _verify(adapter, callback, body, headers, environment)
    secrets += secrets_of(adapter, environment).values()
    scope = {"body": _parsed(callback, body), "env": _settings(adapter, callback, environment).env}
    if callback.signature is Scheme.STRIPE and isinstance(scope["body"], dict):
        # Stripe says to recognise a repeat by the event's id, and not by the whole body.
        message = as_reference(scope["body"].get("id")) or message

    succeeded, rejected, reversal = (
        evaluate(name, getattr(callback, name), scope)
        for name in ("succeeded", "rejected", "reversed")
    )
    # Most destinations send many kinds of event, and the tests were not written for the others.
    if not (succeeded.matched or rejected.matched or reversal.matched):
        return None
    named = as_reference(_or_none(callback.reference, scope))
    reference = redaction.scrub_value(named, secrets)
    key = _text(callback.key, scope) or ""
    # A return is often an object of its own, which names the effect but lacks its key.
    if not (key or (reference and (reversal.matched or callback.key is None))):
        return None

    result = digest = flaw = None
    if succeeded.matched:
        result, digest, detail = _result(callback, scope, secrets)
        flaw = None if reference else NO_REFERENCE
    else:
        reason = _text(callback.reason, scope)
        detail = reason and redaction.excerpt(reason, secrets)
    # One event may mean "failed" both before and after a success. If it names the effect, it is
    # taken as a reversal, which covers both.
    is_reversal = reversal.matched and bool(reference or not rejected.matched)
    failed = Test(rejected.matched or reversal.matched, rejected.error or reversal.error)
    outcome, _, why = classify_result(Tests(succeeded, failed))
    if outcome is Outcome.UNCLEAR:
        other = "reversed" if reversal.matched else "rejected"
        flaw = redaction.excerpt(why or f"It matches both `succeeded` and `{other}`.", secrets)
    if len(message) > _ID_LENGTH:
        flaw = f"A message's id has at most {_ID_LENGTH} characters."
    data = CallbackReceived(
        redaction.scrub_value(message, secrets),
        key,
        reference,
        rejected.matched and not is_reversal,
        digest,
        detail,
        reversed=is_reversal,
        read_by=adapter.contract.version if rejected.matched else None,
    )
    return Message(data, result, flaw)


def _verify(
    adapter: Adapter,
    callback: Callback,
    body: bytes,
    headers: Mapping[str, str],
    environment: Mapping[str, str],
) -> tuple[str, list[str]]:
    """Return the message's id and the secrets. Unset ones are skipped, to allow rotation."""
    names = tuple(name for each in expressions_in(callback.secret) for name in each.secrets)
    found = [*secrets_of(replace(adapter, secrets=names), environment).values()]
    if not found:
        raise NoSecret(f"{' or '.join(names)} must hold the callback's secret.")
    try:
        checks = [verifier(callback.signature, secret) for secret in found]
    except ValueError:
        raise NoSecret(f"{' or '.join(names)} must hold whsec_ and base64.") from None
    refusals = []
    for check in checks:
        try:
            return check(body, headers), found
        except Unsigned as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _settings(adapter: Adapter, callback: Callback, environment: Mapping[str, str]) -> Settings:
    """Read the callback's `env()` values. Without one, a test would fail to match unnoticed."""
    names = {name for each in expressions_in(vars(callback)) for name in each.variables}
    found = variables_of(replace(adapter, variables=(*names,)), environment)
    if missing := sorted(names - found.keys()):
        raise NoSecret(f"{' and '.join(missing)} must be set, and hold no password.")
    return Settings(found, {})


def _parsed(callback: Callback, body: bytes) -> Any:
    if callback.signature is Scheme.GITHUB and body.startswith(_FORM_FIELD):
        # By default GitHub sends the JSON as the only field of a form, and signs the whole form.
        body = unquote_to_bytes(body.removeprefix(_FORM_FIELD).replace(b"+", b" "))
    try:
        return values.parse(body)
    except ValueError as error:
        raise Unreadable(f"The body cannot be read as JSON: {error}.") from None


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
