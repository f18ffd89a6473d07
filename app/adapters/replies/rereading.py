"""Reads a stored reply under a newer version of its adapter. Nothing is sent."""

from collections.abc import Mapping
from typing import Any

from app.adapters.call import AttemptResult, Call
from app.adapters.command.reading import ExitReading
from app.adapters.command.render import Exit
from app.adapters.rendering import Rendered, Request
from app.adapters.replies import kept
from app.adapters.replies.perform import read_progress, read_write
from app.adapters.replies.reading import Reading
from app.adapters.transport import Reply
from app.definitions.adapters.command import Command
from app.definitions.adapters.http import Http
from app.definitions.expressions.templates import Scope
from app.definitions.model import Adapter
from app.policy.classify.bodies import Integrity
from app.policy.classify.command import classify_write_exit
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode, Kind
from app.policy.model.frozen import replace
from app.policy.privacy import redaction
from app.policy.rules.edits import rereading
from app.policy.rules.edits.rereading import REFUSALS, PastReply

_NO_REQUEST = Rendered(Request("", "", {}), Request("", "", {}), ())


def reread(
    past: PastReply, stored: Mapping[str, Any] | None, old: Adapter, new: Adapter, scope: Scope
) -> AttemptResult | None:
    """Return the new meaning of a reply, if it has one.

    `stored` is the reply, if it is kept. `old` is the adapter that it was sent with or, if it now
    counts as a refusal, the one that called it that.
    """
    if past.attempt.kind is Kind.POLL:
        return _reread_poll(past, old, new, scope)
    if past.is_refusal and not _refusal_test_differs(past, old, new):
        return None
    is_same_place = old.contract.place == new.contract.place
    reply = _reply(past, stored, old, new)
    if reply is None:
        doubt = rereading.unconfirmed(past, is_same_place) if past.is_refusal else None
        return AttemptResult(doubt) if doubt else None
    call = Call(past.attempt, new, scope, _NO_REQUEST, ())
    result = _read(call, reply, past.first.ended_at)
    is_redacted = stored["is_redacted"] if stored else redaction.MASK in (past.first.excerpt or "")
    without_body = _read(call, reply.with_integrity(Integrity.UNREADABLE), 0.0).observation
    observation = rereading.believed(
        past,
        result.observation,
        is_same_place=is_same_place,
        rests_on_redacted=is_redacted and without_body.code not in REFUSALS,
    )
    return _with_result(observation, result.result, is_excerpt=not stored)


def _reread_poll(past: PastReply, old: Adapter, new: Adapter, scope: Scope) -> AttemptResult | None:
    before, after = (each.document.get("progress", {}) for each in (old, new))
    if new.progress is None or before.get("rejected") == after.get("rejected"):
        return None
    is_same_query = all(before.get(name) == after.get(name) for name in ("http", "command"))
    if old.contract.place != new.contract.place and not is_same_query:
        return None
    first, found = past.first, None
    if first.status and isinstance(new.progress.call, Http):
        scope = {**scope, "reference": past.attempt.reference}
        call = Call(past.attempt, new, scope, _NO_REQUEST, ())
        reply = kept.reply_from_excerpt(first.status, first.excerpt)
        found = read_progress(Reading(call, reply, first.ended_at), new.progress)
    observation = rereading.believed_of_poll(past, found.observation if found else None)
    return _with_result(observation, found.result if found else None, is_excerpt=True)


def _with_result(
    observation: Observation | None, result: Any, is_excerpt: bool
) -> AttemptResult | None:
    if observation is None:
        return None
    if is_excerpt and redaction.MASK in repr(result):  # An excerpt hides more than secrets.
        return AttemptResult(replace(observation, result=None))
    return AttemptResult(observation, result)


def _read(call: Call, reply: Reply, now: float) -> AttemptResult:
    if isinstance(reply, Exit):
        return read_write(ExitReading(call, reply, now))
    return read_write(Reading(call, reply, now))


def _reply(
    past: PastReply, stored: Mapping[str, Any] | None, old: Adapter, new: Adapter
) -> Reply | None:
    """Rebuild the reply. Return None if it was cut, or too little of it was stored."""
    if type(old.call) is not type(new.call) or old.contract.mode is not new.contract.mode:
        return None
    if stored is None:
        status = past.first.status
        was_refusal = past.is_refusal or past.first.code in REFUSALS
        is_usable = was_refusal and status and isinstance(new.call, Http)
        return kept.reply_from_excerpt(status or 0, past.first.excerpt) if is_usable else None
    if stored["is_cut"]:
        return None
    reply = kept.reply_from(stored)
    if not isinstance(new.call, Command):
        return reply
    declared, stderr = new.call.exit_codes, stored["stderr"]
    return Exit(
        reply.status, reply.headers, reply.body, stderr, declared, integrity=reply.integrity
    )


def _refusal_test_differs(past: PastReply, old: Adapter, new: Adapter) -> bool:
    """Tell whether the part of the definition that called this reply a refusal has changed."""
    code = past.latest.code
    if isinstance(old.call, Command) and isinstance(new.call, Command):
        # The exit code is not stored, so each one that it could have been must still be a refusal.
        before, after = old.call.exit_codes, new.call.exit_codes
        return any(
            classify_write_exit(status, before).code is code
            and classify_write_exit(status, after).code not in REFUSALS
            for status in (*before.rejected, *before.retryable, *before.rate_limited)
        )
    return isinstance(old.call, Http) and _test_for(code, old) != _test_for(code, new)


def _test_for(code: ErrorCode | None, adapter: Adapter) -> Any:
    if code is ErrorCode.RATE_LIMITED:
        return adapter.document.get("rate_limit", {}).get("when")
    return adapter.document.get("rejected" if code is ErrorCode.REJECTED else "retryable")
