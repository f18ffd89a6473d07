"""The input and the result of one attempt, and the observations for attempts that got no reply."""

import traceback
import uuid
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from app import values
from app.adapters.rendering import Rendered
from app.adapters.settings import Settings
from app.definitions.expressions.templates import RenderError, Scope
from app.definitions.model import Adapter
from app.policy.classify.http import outcome_without_reply
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import ErrorCode
from app.policy.model.frozen import frozen, replace
from app.policy.privacy import redaction

# This must never change, because a repeat must send the same key_uuid as the first write.
_KEY_NAMESPACE = uuid.UUID("b6f1f0a4-7c0e-4f55-9d3a-6c1f0e2a9c41")

Clock = Callable[[], float]


@frozen
class Call:
    attempt: Attempt
    adapter: Adapter
    scope: Scope
    rendered: Rendered
    secrets: tuple[str, ...]
    # When this key was first sent. A repeated mail keeps that date.
    first_sent_at: float | None = None
    under_old_key: "Call | None" = None  # The same lookup, for `attempt.old_key`.
    for_unused_key: Rendered | None = None  # The same lookup, for `attempt.unused_key`.
    packed_input: str | None = None  # The scope's `input`, while it is held as text.

    def packed(self) -> "Call":
        """Hold the input as text until a reply comes. Parsed, it can take 25 times the memory."""
        if "input" not in self.scope:
            return self
        scope = dict(self.scope)
        text, second = values.text(scope.pop("input")), self.under_old_key
        second = second and second.packed()
        return replace(self, scope=scope, packed_input=text, under_old_key=second)

    def unpacked(self) -> "Call":
        if self.packed_input is None:
            return self
        scope = {**self.scope, "input": values.decode(self.packed_input)}
        return replace(self, scope=scope, packed_input=None)

    # The health check that must pass first, or why it could not be rendered.
    health: Rendered | str | None = None
    token: str | None = None  # The access token. The sender adds it.
    # The run's own, and not a span of this attempt: a destination that compares a repeat's headers
    # with those of the first write must find them equal.
    traceparent: str | None = None


@frozen
class AttemptResult:
    observation: Observation
    result: Any = None  # The value behind `observation.result`.
    artifact: Any = None  # The value behind `observation.artifact`.
    reply: Any = None  # The value behind `observation.reply`.


def scope_for(adapter: Adapter, settings: Settings, key: str, **names: Any) -> Scope:
    scope = {"key": key, "env": settings.env, "secret": settings.secret, **names}
    if "key_uuid" in adapter.names:
        scope["key_uuid"] = key_uuid(key)
    return scope


@lru_cache(maxsize=256)  # An attempt needs it for its request, its row and a guard's answer.
def key_uuid(key: str) -> str:
    return str(uuid.uuid5(_KEY_NAMESPACE, key))


def render_failed(error: RenderError, now: float) -> Observation:
    code = ErrorCode.SETTING_MISSING if error.is_setting else ErrorCode.REQUEST_INVALID
    detail = redaction.excerpt(str(error), ())
    return Observation(outcome_without_reply(may_have_sent=False), now, code, detail=detail)


def interrupted(may_have_sent: bool, now: float) -> Observation:
    code = ErrorCode.INTERRUPTED if may_have_sent else ErrorCode.WITHHELD
    detail = "The worker was shut down first."
    return Observation(outcome_without_reply(may_have_sent), now, code, detail=detail)


def crashed(error: Exception, may_have_sent: bool, now: float) -> Observation:
    """Describe an error in our own code. Its message is left out, since it could quote anything."""
    return Observation(
        outcome_without_reply(may_have_sent),
        now,
        ErrorCode.EXECUTION_FAILED,
        detail="Counterfoil's own code raised an error.",
        trace=trace_of(error),
    )


def trace_of(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__, limit=-20)
    return "".join(frames.format()) + type(error).__qualname__
