"""The schema of an adapter, for the fields that all types share, and how it becomes a model."""

from collections.abc import Iterable
from typing import Any

from marshmallow import Schema, fields, validate, validates_schema

from app.definitions.adapters import auth, http
from app.definitions.adapters.adapter_type import REQUEST_NAMES, CallDefinition
from app.definitions.adapters.callback import Callback, CallbackSchema
from app.definitions.adapters.external import External
from app.definitions.adapters.inspect import InspectUrl
from app.definitions.adapters.rate import CallRate
from app.definitions.adapters.record import Record
from app.definitions.adapters.registry import ADAPTER_TYPES, QUERY_TYPES
from app.definitions.adapters.statement import StatementSchema
from app.definitions.expressions.templates import computes, expressions_in, names_in
from app.definitions.fields import Choice, Computed, Count, Duration, Part, Test, Value, Words, at
from app.definitions.model import Adapter, LookupQuery, ProgressQuery, version_of
from app.policy.model.contract import DONE_WITHIN, Contract, Lookup, Retry
from app.policy.model.enums import Consequence, Mode
from app.policy.model.run import OWN

_REPLY = (*REQUEST_NAMES, "reply", "env")
_POLL_REPLY = (*_REPLY, "reference")
_FILENAME = validate.Regexp(
    r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}\Z", error="Use up to 100 letters, digits, `.`, `_` and `-`."
)
_ACCOUNT = validate.Regexp(r"[^{}]{1,200}\Z", error="Write a short name, with no expression.")
_POLL_EVERY = 30.0


def _with_types(schema: type[Part], types: Iterable[str], names: tuple[str, ...]) -> type[Schema]:
    """Extend a schema with one field for each of the given adapter types."""
    return schema.from_dict({name: ADAPTER_TYPES[name].field(names) for name in types})


def _switch() -> fields.Boolean:
    errors: dict[str, Any] = {"invalid": "Write true or false."}
    return fields.Boolean(truthy={True}, falsy={False}, error_messages=errors)


class _RateLimit(Part):
    when = Test(_REPLY)
    until = Value(_REPLY)
    holds = Choice(("adapter", "step"))


class _Idempotency(Part):
    holds_for = Duration(required=True)
    replayed = Test(_REPLY)


class _Lookup(Part):
    succeeded = Test(_REPLY)
    references = Computed(_REPLY, required=True)
    complete = Test(_REPLY, allow_none=False)
    next_page = Value(_REPLY)
    absent_after = Duration(may_be_zero=True, allow_none=True)
    attempts = Count(0, 10_000)


class _Progress(Part):
    succeeded = Test(_POLL_REPLY)
    done = Test(_POLL_REPLY, required=True)
    rejected = Test(_POLL_REPLY)
    reason = Value(_POLL_REPLY)
    result = Value(_POLL_REPLY)
    every = Duration()
    expected_within = Duration()


class _Retry(Part):
    attempts = Count(1, 10_000)
    backoff = Duration()
    max_backoff = Duration()


class _Health(Part):
    http = http.TYPE.field(())

    @validates_schema(pass_original=True)
    def _has_a_request(self, _: Any, original: Any, **__: Any) -> None:
        if not original:
            raise at(("http",), "A health check needs `http`.")


class _Adapter(Part):
    effect = Words()
    if_duplicated = Words()
    inspect = InspectUrl()
    consequence = Choice(list(Consequence))
    mode = Choice(list(Mode))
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
    lookup = fields.Nested(_with_types(_Lookup, QUERY_TYPES, REQUEST_NAMES))
    progress = fields.Nested(_with_types(_Progress, QUERY_TYPES, (*REQUEST_NAMES, "reference")))
    callback = fields.Nested(CallbackSchema)
    retry = fields.Nested(_Retry)
    statement = fields.Nested(StatementSchema)
    concurrency = Count(1, 10_000)
    rate = CallRate()
    auth = fields.Nested(auth.AuthSchema)
    account = Words(validate=_ACCOUNT)
    health = fields.Nested(_Health)
    breaker = _switch()
    traceparent = _switch()

    @validates_schema(pass_original=True)
    def _fields_agree(self, adapter: dict[str, Any], original: Any, **_: Any) -> None:
        if len(adapter) < len(original):
            return  # A field is unknown, and may be a misspelling of one that seems to be missing.
        types = [name for name in ADAPTER_TYPES if name in adapter]
        if not types:
            raise at(("http",), f"An adapter needs {_one_of(ADAPTER_TYPES)}.")
        if types[1:]:
            raise at((types[1],), f"An adapter makes one call, and has `{types[0]}`. Remove this.")
        if "filename" in adapter and adapter.get("mode") != Mode.COMPUTE:
            raise at(("filename",), "Only the output of `mode: compute` is kept. Remove this.")
        if "rate" in adapter and types[0] in ("external", "record"):
            raise at(("rate",), "Counterfoil makes no write here that it could pace. Remove this.")
        ADAPTER_TYPES[types[0]].check(adapter)
        for query in filter(adapter.__contains__, ("lookup", "progress")):
            types = [name for name in QUERY_TYPES if name in adapter[query]]
            if len(types) != 1:
                raise at((query, "http"), f"A query needs either {_one_of(QUERY_TYPES)}.")
            QUERY_TYPES[types[0]].check(adapter, query)
        if "auth" in adapter:
            auth.check(adapter)
        if "health" in adapter and ("external" in adapter or adapter.get("breaker") is False):
            message = "This is only sent before a circuit breaker's own trial write. Remove it."
            raise at(("health",), message)


AdapterSchema = _with_types(_Adapter, ADAPTER_TYPES, REQUEST_NAMES)


def _one_of(names: Iterable[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} or {last}"


def build(name: str, document: dict[str, Any], given: dict[str, Any]) -> Adapter:
    """Build an adapter from its `document` as written, and from what the schema loaded of it."""
    # A link for people is no part of the adapter's version, so editing it affects no step.
    inspect = given.get("inspect")
    document, given = ({k: v for k, v in d.items() if k != "inspect"} for d in (document, given))
    [type_name] = ADAPTER_TYPES.keys() & given
    mode = Mode(given.get("mode", Mode.WRITE))
    call = ADAPTER_TYPES[type_name].build(given[type_name] or {}, mode)
    lookup = progress = None
    if query := given.get("lookup"):
        tests = _pick(query, "references", "succeeded", "complete", "next_page")
        lookup = LookupQuery(_query(query, call), **tests)
    if query := given.get("progress"):
        tests = _pick(query, "done", "succeeded", "rejected", "reason", "result")
        progress = ProgressQuery(_query(query, call), **tests)
    # A callback's secret identifies no account, so rotating it must not block a step in doubt.
    expressions = list(expressions_in({**given, "callback": None}))
    calls = (call, *(query.call for query in (lookup, progress) if query))
    sends_key = any(ADAPTER_TYPES[each.type_name].always_sends_key for each in calls)
    return Adapter(
        _contract(name, document, given, call, mode),
        document,
        call,
        variables=tuple(sorted({found for each in expressions for found in each.variables})),
        secrets=tuple(sorted({found for each in expressions for found in each.secrets})),
        account_secrets=_account_secrets(given),
        lookup_variables=_variables(given) - _variables({**given, "lookup": None}),
        auth=auth.build(given["auth"], call) if "auth" in given else None,
        health=http.build_query(given["health"]["http"], call) if "health" in given else None,
        names=names_in(given) | ({"key_uuid"} if sends_key else set()),
        rate_limited=given.get("rate_limit", {}).get("when"),
        limited_until=given.get("rate_limit", {}).get("until"),
        replayed=given.get("idempotency", {}).get("replayed"),
        inspect=inspect,
        sends_traceparent=given.get("traceparent", True),
        lookup=lookup,
        progress=progress,
        callback=Callback(**given["callback"]) if "callback" in given else None,
        **_pick(given, "succeeded", "rejected", "retryable"),
        **_pick(given, "reference", "result", "reason", "filename", "account"),
    )


def _variables(tree: Any) -> frozenset[str]:
    return frozenset(name for each in expressions_in(tree) for name in each.variables)


def _account_secrets(given: dict[str, Any]) -> frozenset[str]:
    """Return the secrets whose change could lead the adapter's calls to another account."""
    parts = {**given, "callback": None, "health": None}
    if oauth2 := given.get("auth", {}).get("oauth2"):
        # The client's secret and certificate only prove that it is the client that its id names.
        parts["auth"] = {**oauth2, "client_secret": None}
    return frozenset(name for each in expressions_in(parts) for name in each.secrets)


def _query(given: dict[str, Any], write: CallDefinition) -> CallDefinition:
    [type_name] = QUERY_TYPES.keys() & given
    return QUERY_TYPES[type_name].build(given[type_name], write)


def _contract(
    name: str, document: dict[str, Any], given: dict[str, Any], call: CallDefinition, mode: Mode
) -> Contract:
    idempotency, lookup = given.get("idempotency", {}), given.get("lookup")
    records = isinstance(call, Record)
    return Contract(
        name,
        version_of(name, document),
        effect=given.get("effect", "a request" if records else f"a call to {name}"),
        records=records,
        job_within=call.expected_within if isinstance(call, External) else None,
        calls_back="callback" in given,
        reverses=given.get("callback", {}).get("reversed") is not None,
        sends_uuid=not name.startswith(OWN) and _sends_uuid(given, call),
        computes=not records and computes(given[call.type_name]),
        consequence=Consequence(given.get("consequence", Consequence.NORMAL)),
        mode=mode,
        holds_for=idempotency.get("holds_for"),
        marks_replays=bool(idempotency.get("replayed")),
        lookup=_lookup(lookup, document["lookup"]) if lookup else None,
        place=_place(call.type_name, document[call.type_name] or {}),
        callback_refusal=version_of("callback", _pick(document.get("callback", {}), "rejected")),
        queues="progress" in given,
        done_within=given.get("progress", {}).get("expected_within", DONE_WITHIN),
        poll_every=given["progress"].get("every", _POLL_EVERY) if "progress" in given else None,
        limit_holds_adapter=given.get("rate_limit", {}).get("holds") != "step",
        retry=Retry(**given.get("retry", {})),
        has_breaker=given.get("breaker", not (isinstance(call, External) or name.startswith(OWN))),
        **_pick(given, "if_duplicated", "timeout", "concurrency", "rate"),
    )


def _sends_uuid(given: dict[str, Any], call: CallDefinition) -> bool:
    is_given = isinstance(call, External) or ADAPTER_TYPES[call.type_name].always_sends_key
    return is_given or "key_uuid" in names_in(given[call.type_name])


def _lookup(given: dict[str, Any], written: dict[str, Any]) -> Lookup:
    limits, names = _pick(given, "absent_after", "attempts"), names_in(given)
    [type_name] = QUERY_TYPES.keys() & given
    return Lookup(
        **limits,
        by_input="input" in names,
        by_key=bool(names & {"key", "key_uuid"}) or ADAPTER_TYPES[type_name].always_sends_key,
        version=version_of(
            "lookup", sorted(item for item in written.items() if item[0] not in limits)
        ),
    )


def _place(type_name: str, written: dict[str, Any]) -> str:
    """Digest the fields of a write that say where it goes."""
    return version_of(type_name, _pick(written, "url", "run", "host", "port"))


def _pick(given: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}
