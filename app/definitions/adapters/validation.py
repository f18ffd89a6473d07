"""Whether the parts of an adapter's definition fit one another."""

from typing import Any

from app.definitions.expressions.templates import names_in
from app.definitions.fields import at
from app.policy.model.enums import Mode

_KINDS = ("record", "external", "http", "smtp", "command")
_KEYS = {"key", "key_uuid"}
_OF_A_RECORD = {"record", "effect", "consequence"}
_TESTS = ("succeeded", "rejected", "retryable")
_OF_A_REPLY = (*_TESTS, "reference", "result", "reason", "idempotency.replayed")
_BY_EXIT_CODE = "A command's outcome is declared in its `exit_codes`. Remove this."


def check(adapter: dict[str, Any]) -> None:
    kinds = [kind for kind in _KINDS if kind in adapter]
    if not kinds:
        raise at(("http",), "An adapter needs `http`, `smtp`, `command`, `external` or `record`.")
    if kinds[0] == "record":
        for name in sorted({*adapter} - _OF_A_RECORD):
            raise at((name,), "A record is kept here and calls nothing. Remove this.")
    if kinds[1:]:
        raise at((kinds[1],), f"An adapter makes one call, and has `{kinds[0]}`. Remove this.")
    if "filename" in adapter and adapter.get("mode") != Mode.COMPUTE:
        raise at(("filename",), "Only the output of `mode: compute` is kept. Remove this.")
    match kinds[0]:
        case "external":
            _as_external(adapter)
        case "smtp":
            _as_mail(adapter)
        case "command":
            _refuse(adapter, _BY_EXIT_CODE, *_TESTS, "rate_limit.when")
            _fits_its_mode(adapter)
        case "http":
            _fits_its_mode(adapter)
            _sends_its_key(adapter)
    for name in ("lookup", "progress"):
        if name in adapter:
            _as_query(adapter, name)


def _as_mail(adapter: dict[str, Any]) -> None:
    if adapter.get("mode", Mode.WRITE) != Mode.WRITE:
        raise at(("mode",), "A mail is always a write. Remove this.")
    message = "SMTP itself says what a mail server's reply means. Remove this."
    _refuse(adapter, message, *_OF_A_REPLY, "rate_limit", "progress")


def _as_external(adapter: dict[str, Any]) -> None:
    """Nothing here can see whether the job sends the key."""
    if adapter.get("mode", Mode.WRITE) != Mode.WRITE:
        raise at(("mode",), "Only a write needs a guard. Remove this.")
    message = "Your job reads the reply of an external call, and tells the guard. Remove this."
    _refuse(adapter, message, *_OF_A_REPLY, "rate_limit.when", "rate_limit.until")


def _refuse(adapter: dict[str, Any], message: str, *fields: str) -> None:
    for *outer, name in (field.split(".") for field in fields):
        if name in (adapter.get(outer[0], {}) if outer else adapter):
            raise at((*outer, name), message)


def _fits_its_mode(adapter: dict[str, Any]) -> None:
    mode = adapter.get("mode", Mode.WRITE)
    if mode == Mode.WRITE and adapter.get("reference") is None:
        raise at(
            ("reference",),
            'A write needs the name of its effect, such as "{{ reply.json.id }}". '
            'If its replies name nothing, say "{{ key }}".',
        )
    for name in ("idempotency", "lookup", "callback"):
        if mode != Mode.WRITE and name in adapter:
            raise at((name,), f"A {mode} leaves no effect to be in doubt of. Remove this.")
    if mode == Mode.COMPUTE and (found := {"reference", "progress"} & {*adapter}):
        raise at((min(found),), "A computation is named by its output's digest. Remove this.")


def _sends_its_key(adapter: dict[str, Any]) -> None:
    """A mail and a command always carry theirs."""
    for name in ("idempotency", "lookup"):
        if name in adapter and not _KEYS & names_in(adapter["http"]):
            raise at(
                (name,),
                "This rests on the key, but the request never sends it. "
                'Add a header such as Idempotency-Key: "{{ key }}".',
            )


def _as_query(adapter: dict[str, Any], name: str) -> None:
    query = adapter[name]
    if ("http" in query) == ("command" in query):
        raise at((name, "http"), "A query needs either `http` or `command`.")
    if "command" in query:
        _refuse(adapter, _BY_EXIT_CODE, f"{name}.succeeded")
        if query.get("next_page") is not None:
            raise at((name, "next_page"), "A command gives its whole answer at once. Remove this.")
    elif name == "lookup" and not {*_KEYS, "input", "run"} & names_in(query):
        raise at((name,), 'This would find the same for every step. Add query: {key: "{{ key }}"}.')
