"""Renders and sends the health check that goes before a circuit breaker's trial write."""

from collections.abc import Mapping

from app.adapters import settings
from app.adapters.call import Call, Clock
from app.adapters.http.render import origin_of, render_request
from app.adapters.rendering import Rendered
from app.adapters.replies.reading import with_token
from app.adapters.transport import Failure, Gate, Transport
from app.definitions.expressions.templates import RenderError
from app.definitions.model import Adapter
from app.policy.classify.http import outcome_without_reply
from app.policy.classify.tokens import is_healthy, is_refusal
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode
from app.policy.model.frozen import replace
from app.policy.privacy import redaction


def with_health_check(call: Call, current: Adapter | None, environment: Mapping[str, str]) -> Call:
    """Add the current adapter's health check. The write may be bound to an older version."""
    if current is None or current.health is None:
        return call
    secrets = settings.secrets_of(current, environment)
    found = settings.Settings(settings.variables_of(current, environment), secrets)
    try:
        health = render_request(current.health, {"env": found.env, "secret": found.secret})
    except RenderError as error:
        return replace(call, health=str(error.within("health.http")))
    except Exception as error:  # This must not fail the claim. The message could quote a secret.
        return replace(call, health=f"rendering it raised {type(error).__qualname__}")
    return replace(call, health=health)


def shares_origin(call: Call) -> bool:
    """Tell whether the check goes to the write's own server. No other gets its credentials."""
    if not isinstance(call.health, Rendered):
        return False
    return origin_of(call.health.request.url) == origin_of(call.rendered.request.url)


async def check_health(call: Call, transport: Transport, clock: Clock) -> Observation | None:
    """Return the observation of a write that the check holds back, or None if it may be sent.

    The check has a gate and a timeout of its own, so it leaves those of the write untouched.
    """
    code, secrets = ErrorCode.UNHEALTHY, call.secrets
    if isinstance(call.health, Rendered):
        secrets += call.health.secrets
        request = with_token(call.health.request, call.token if shares_origin(call) else None)
        answer = await transport.exchange(request, call.attempt.timeout, Gate(lambda: True))
        if is_healthy(answer.status):
            return None
        if is_refusal(answer.status or 0, has_token=request is not call.health.request):
            code = ErrorCode.SIGN_IN_FAILED
        why = f"The health check answered {answer.status}."
        if isinstance(answer, Failure) and answer.status is None:
            why = f"The health check got no answer. {answer.detail}"
    else:
        why = f"The health check could not be built: {call.health}."
    outcome = outcome_without_reply(may_have_sent=False)
    return Observation(outcome, clock(), code, detail=redaction.excerpt(why, secrets))
