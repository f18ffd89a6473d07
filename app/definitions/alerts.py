"""Compiles the `alerts` and `callbacks` sections into built-in adapters and workflows."""

from collections.abc import Iterator
from typing import Any, ClassVar

from marshmallow import ValidationError, fields, post_load, validates_schema

from app.definitions import workflows
from app.definitions.adapters import schema
from app.definitions.adapters.schema import AdapterSchema
from app.definitions.expressions.templates import Expression, Text
from app.definitions.fields import Duration, Named, Part, Words, at
from app.definitions.model import Adapter, Workflow
from app.definitions.privacy.settings import as_secrets
from app.definitions.source import FieldPath
from app.definitions.suggestions import suggestion
from app.policy.alerts import LONGEST_QUIET, Alerting, Subscription, Subscriptions
from app.policy.model.run import OWN

ALERT = f"{OWN}alert"
_MOST_CHANNELS = 20
_MESSAGE_IS_FIXED = "Counterfoil writes the message itself. Remove this."
_RETRY = {"attempts": 20, "backoff": "5s", "max_backoff": "1h"}
_IDEMPOTENT = {"idempotency": {"holds_for": "24h"}}
# Slack and receivers that refuse a signature answer with these, and have then posted nothing.
_REFUSALS = "{{ reply.status in [400, 401, 403, 404, 405, 410, 413, 415, 422] }}"


def callback_name(name: str) -> str:
    """Return the name of the callback's built-in adapter and workflow."""
    return f"{OWN}callback:{name}"


class _Webhook(Part):
    url = Words(required=True)
    secret = fields.Raw()
    headers = fields.Raw()
    ca_file = fields.Raw()
    proxy = fields.Raw()


class _Receiver(Part):
    """A receiver of alerts or callbacks. Its fields are validated as an adapter's fields."""

    contract_fields: ClassVar[dict[str, str]]
    webhook = fields.Nested(_Webhook)
    timeout = fields.Raw()
    retry = fields.Raw()
    idempotency = fields.Raw(allow_none=True)

    @post_load
    def _as_adapter(self, given: dict[str, Any], **_: Any) -> dict[str, Any]:
        call = _mail(given["smtp"]) if "smtp" in given else _webhook(given["webhook"])
        document = {**self.contract_fields, "timeout": "15s", "retry": _RETRY, **call}
        document |= {name: given[name] for name in ("timeout", "idempotency") if name in given}
        if "retry" in given:
            retry = given["retry"]
            document["retry"] = {**_RETRY, **retry} if isinstance(retry, dict) else retry
        document = {name: value for name, value in document.items() if value is not None}
        try:
            loaded = AdapterSchema().load(document)
        except ValidationError as error:
            raise ValidationError(_as_written(error.messages)) from None
        if "http" in loaded:
            _check_address(loaded["http"])
        return {**given, "adapter": (document, loaded)}


class _Channel(_Receiver):
    contract_fields = {"effect": "an alert", "if_duplicated": "The team is told twice."}
    smtp = fields.Dict(error_messages={"invalid": Part.error_messages["type"]})

    @validates_schema
    def _one_way(self, given: dict[str, Any], **_: Any) -> None:
        if ("webhook" in given) == ("smtp" in given):
            raise at(("webhook",), "An alert goes either by `webhook` or by `smtp`.")
        for name in sorted({"subject", "text", "html", "attachments"} & {*given.get("smtp", ())}):
            raise at(("smtp", name), _MESSAGE_IS_FIXED)


class CallbackSchema(_Receiver):
    contract_fields = {
        "effect": "a callback to the initiator",
        "if_duplicated": "The initiator is told twice.",
        "consequence": "low",
    }
    webhook = fields.Nested(_Webhook, required=True)
    initiator = Words(required=True)
    workflows = fields.List(Words(), error_messages={"invalid": "Write a list, such as [a, b]."})

    @validates_schema
    def _is_signed(self, given: dict[str, Any], **_: Any) -> None:
        if "secret" not in given["webhook"]:
            raise at(("webhook", "secret"), "A callback is always signed. This field is required.")


class AlertsSchema(Part):
    to = Named(_Channel, required=True)
    gather = Duration(may_be_zero=True)
    quiet = Duration()
    tests = fields.Boolean(
        truthy={True}, falsy={False}, error_messages={"invalid": "Write true or false."}
    )

    @validates_schema
    def _limits(self, given: dict[str, Any], **_: Any) -> None:
        if not 1 <= len(given["to"]) <= _MOST_CHANNELS:
            raise at(("to",), f"Alerts go to 1 to {_MOST_CHANNELS} receivers.")
        for name in ("gather", "quiet"):
            if given.get(name, 0) > LONGEST_QUIET:
                raise at((name,), "No alert waits longer than an hour. Write 1h or less.")


def _webhook(given: dict[str, Any]) -> dict[str, Any]:
    http = {name: value for name, value in given.items() if name != "secret"}
    http |= {"url": as_secrets(given["url"], is_credential=True), "json": "{{ input.webhook }}"}
    contract: dict[str, Any] = {
        "reference": "{{ key }}",
        "rejected": _REFUSALS,
        "reason": "status {{ reply.status }}",
    }
    if "secret" in given:
        # Under Standard Webhooks, a receiver drops a message whose id it has seen.
        return {"http": {**http, "sign": given["secret"]}, **contract, **_IDEMPOTENT}
    if isinstance(headers := http.get("headers", {}), dict):
        http["headers"] = {"webhook-id": "{{ key_uuid }}", **headers}
    return {"http": http, **contract}


def _mail(given: dict[str, Any]) -> dict[str, Any]:
    smtp = {**given, "subject": "Counterfoil: {{ input.subject }}", "text": "{{ input.text }}"}
    if isinstance(headers := smtp.get("headers") or {}, dict):
        smtp["headers"] = {"Auto-Submitted": "auto-generated", **headers}
    return {"smtp": smtp, "timeout": "2m"}


def _check_address(http: dict[str, Any]) -> None:
    parts = http["url"].parts if isinstance(http["url"], Text) else (http["url"],)
    computed = [part for part in parts if isinstance(part, Expression)]
    if any({*part.names} - {"env", "secret"} for part in computed):
        raise at(("webhook", "url"), "This address is fixed. Only secret() may be part of it.")
    is_the_credential = "sign" not in http or "hooks.slack.com" in str(parts[0])
    if is_the_credential and not computed:
        raise at(
            ("webhook", "url"),
            "Whoever knows this address can post to it, and definitions are stored. "
            "Write \"{{ secret('ALERT_URL') }}\".",
        )


def _as_written(messages: Any) -> Any:
    """Rename the fields in an adapter's validation errors to the names used in the file."""
    if not isinstance(messages, dict):
        return messages
    names = {"http": "webhook", "sign": "secret"}
    return {names.get(name, name): _as_written(inner) for name, inner in messages.items()}


def unknown_workflows(given: dict[str, Any]) -> Iterator[tuple[FieldPath, str]]:
    known = given.get("workflows") or {}
    for callback, loaded in (given.get("callbacks") or {}).items():
        for index, name in enumerate(loaded.get("workflows", ())):
            if name not in known:
                place = ("callbacks", callback, "workflows", index)
                yield place, f"There is no workflow `{name}`. {suggestion(name, known)}"


def build(
    given: dict[str, Any],
) -> tuple[dict[str, Adapter], dict[str, Workflow], Subscriptions | None]:
    alerts, callbacks = given.get("alerts") or {}, given.get("callbacks") or {}
    receivers: dict[str, Any] = {}
    documents: dict[str, Any] = {}
    for name, channel in alerts.get("to", {}).items():
        receivers[f"{ALERT}:{name}"] = channel
        alert = documents.setdefault(ALERT, {"outcome": "Alert: {{ input.subject }}", "steps": {}})
        alert["steps"][name] = {"adapter": f"{ALERT}:{name}", "needs": []}
    for name, callback in callbacks.items():
        receivers[callback_name(name)] = callback
        documents[callback_name(name)] = {
            "outcome": "Callback: {{ input.webhook.type }} for {{ input.webhook.data.id }}",
            "steps": {name: {"adapter": callback_name(name)}},
        }
    if not receivers:
        return {}, {}, None
    timing = {name: value for name, value in alerts.items() if name != "to"}
    wanted = {
        name: Subscription(
            each["initiator"], (*each["workflows"],) if "workflows" in each else None
        )
        for name, each in callbacks.items()
    }
    return (
        {name: schema.build(name, *each["adapter"]) for name, each in receivers.items()},
        {
            name: workflows.build(name, document, workflows.WorkflowSchema().load(document))
            for name, document in documents.items()
        },
        Subscriptions(Alerting(**timing) if alerts else None, wanted),
    )
