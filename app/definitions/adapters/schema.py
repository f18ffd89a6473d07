"""An adapter's definition."""

from typing import Any

from marshmallow import fields, validate, validates_schema

from app.definitions.adapters import command, http, smtp, validation
from app.definitions.adapters.callback import Callback, CallbackSchema
from app.definitions.adapters.external import External, ExternalSchema
from app.definitions.expressions.templates import computes, expressions_in, names_in
from app.definitions.fields import Choice, Computed, Count, Duration, Part, Test, Value, Words
from app.definitions.model import (
    Adapter,
    Command,
    Http,
    LookupQuery,
    ProgressQuery,
    Record,
    Smtp,
    version_of,
)
from app.policy.model.contract import Contract, Lookup, Retry
from app.policy.model.enums import Consequence, Mode

_REQUEST = ("input", "key", "key_uuid", "run")
_REPLY = (*_REQUEST, "reply", "env")
_POLL_REPLY = (*_REPLY, "reference")
_FILENAME = validate.Regexp(
    r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}\Z", error="Use up to 100 letters, digits, `.`, `_` and `-`."
)
_POLL_EVERY = 30.0


class _RateLimit(Part):
    when = Test(_REPLY)
    until = Value(_REPLY)
    holds = Choice(("adapter", "step"))


class _Idempotency(Part):
    holds_for = Duration(required=True)
    replayed = Test(_REPLY)


class _Lookup(Part):
    http = http.http_field(_REQUEST)
    command = command.command_field(_REQUEST)
    succeeded = Test(_REPLY)
    references = Computed(_REPLY, required=True)
    complete = Test(_REPLY, allow_none=False)
    next_page = Value(_REPLY)
    absent_after = Duration(may_be_zero=True, allow_none=True)
    attempts = Count(0, 10_000)


class _Progress(Part):
    http = http.http_field((*_REQUEST, "reference"))
    command = command.command_field((*_REQUEST, "reference"))
    succeeded = Test(_POLL_REPLY)
    done = Test(_POLL_REPLY, required=True)
    rejected = Test(_POLL_REPLY)
    reason = Value(_POLL_REPLY)
    result = Value(_POLL_REPLY)
    every = Duration()


class _Record(Part):
    request = Value(_REQUEST)


class _Retry(Part):
    attempts = Count(1, 10_000)
    backoff = Duration()
    max_backoff = Duration()


class AdapterSchema(Part):
    effect = Words()
    if_duplicated = Words()
    consequence = Choice(list(Consequence))
    mode = Choice(list(Mode))
    http = http.http_field(_REQUEST)
    smtp = fields.Nested(smtp.SmtpSchema)
    command = command.command_field(_REQUEST)
    record = fields.Nested(_Record, allow_none=True)
    external = fields.Nested(ExternalSchema, allow_none=True)
    timeout = Duration()
    succeeded = Test(_REPLY)
    reference = Computed(_REPLY)
    result = Value(_REPLY)
    filename = Words(validate=_FILENAME)
    rejected = Test(_REPLY)
    retryable = Test(_REPLY)
    reason = Value(_REPLY)
    rate_limit = fields.Nested(_RateLimit)
    idempotency = fields.Nested(_Idempotency)
    lookup = fields.Nested(_Lookup)
    progress = fields.Nested(_Progress)
    callback = fields.Nested(CallbackSchema)
    retry = fields.Nested(_Retry)
    concurrency = Count(1, 10_000)

    @validates_schema(pass_original=True)
    def _holds_together(self, adapter: dict[str, Any], original: Any, **_: Any) -> None:
        # Otherwise, what seems to be missing may be the field that is misspelt.
        if len(adapter) >= len(original):
            validation.check(adapter)


def build(name: str, document: dict[str, Any], given: dict[str, Any]) -> Adapter:
    contract = _contract(name, document, given)
    if contract.records:
        record = Record(**(given["record"] or {}))
        return Adapter(contract, document, record, (), (), names_in(given))
    call = _call(given, contract.mode)
    lookup = progress = None
    if query := given.get("lookup"):
        tests = _pick(query, "references", "succeeded", "complete", "next_page")
        lookup = LookupQuery(_query(query, call), **tests)
    if query := given.get("progress"):
        tests = _pick(query, "done", "succeeded", "rejected", "reason", "result")
        progress = ProgressQuery(_query(query, call), **tests)
    # A callback's secret names no account, so replacing it must not hold up a step in doubt.
    expressions = list(expressions_in({**given, "callback": None}))
    return Adapter(
        contract,
        document,
        call,
        variables=tuple(sorted({found for each in expressions for found in each.variables})),
        secrets=tuple(sorted({found for each in expressions for found in each.secrets})),
        names=names_in(given)
        | ({"key_uuid"} if _carries_the_key(call, lookup, progress) else set()),
        rate_limited=given.get("rate_limit", {}).get("when"),
        limited_until=given.get("rate_limit", {}).get("until"),
        replayed=given.get("idempotency", {}).get("replayed"),
        lookup=lookup,
        progress=progress,
        callback=Callback(**given["callback"]) if "callback" in given else None,
        **_pick(given, "succeeded", "rejected", "retryable"),
        **_pick(given, "reference", "result", "reason", "filename"),
    )


def _call(given: dict[str, Any], mode: Mode) -> Http | Smtp | Command | External:
    if "smtp" in given:
        return smtp.build(given["smtp"])
    if "command" in given:
        return command.build(given["command"])
    if "external" in given:
        return External(**(given["external"] or {}))
    return http.build(given["http"], "GET" if mode is Mode.READ else "POST")


def _query(given: dict[str, Any], write: object) -> Http | Command:
    if "command" in given:
        return command.build(given["command"])
    return http.build(given["http"], "GET", write if isinstance(write, Http) else None)


def _carries_the_key(call: object, *queries: LookupQuery | ProgressQuery | None) -> bool:
    """Unasked: a mail in its Message-ID, and a command in its environment."""
    calls = (call, *(query.call for query in queries if query))
    return any(isinstance(each, Smtp | Command) for each in calls)


def _contract(name: str, document: dict[str, Any], given: dict[str, Any]) -> Contract:
    idempotency, lookup = given.get("idempotency", {}), given.get("lookup")
    job = External(**(given["external"] or {})) if "external" in given else None
    return Contract(
        name,
        version_of(name, document),
        effect=given.get("effect", "a request" if "record" in given else f"a call to {name}"),
        records="record" in given,
        job_within=job.expected_within if job else None,
        calls_back="callback" in given,
        computes=computes([given.get(kind) for kind in ("http", "smtp", "command")]),
        consequence=Consequence(given.get("consequence", Consequence.NORMAL)),
        mode=Mode(given.get("mode", Mode.WRITE)),
        holds_for=idempotency.get("holds_for"),
        marks_replays=bool(idempotency.get("replayed")),
        lookup=_lookup(lookup) if lookup else None,
        queues="progress" in given,
        poll_every=given["progress"].get("every", _POLL_EVERY) if "progress" in given else None,
        limit_holds_adapter=given.get("rate_limit", {}).get("holds") != "step",
        retry=Retry(**given.get("retry", {})),
        **_pick(given, "if_duplicated", "timeout", "concurrency"),
    )


def _lookup(given: dict[str, Any]) -> Lookup:
    return Lookup(**_pick(given, "absent_after", "attempts"), by_input="input" in names_in(given))


def _pick(given: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}
