"""The `record` adapter: a request for the team, kept in the store and sent nowhere."""

from typing import Any

from app import values
from app.adapters.call import AttemptResult
from app.adapters.http.render import Request
from app.definitions.expressions.templates import RenderError, Scope, value_of
from app.definitions.model import Record
from app.policy.model.attempt import Observation
from app.policy.model.enums import Outcome


def keep(record: Record, scope: Scope, now: float) -> tuple[Request, AttemptResult]:
    """Committed with its attempt, so it is never in doubt. The input cannot name the initiator."""
    try:
        asked: Any = scope["input"] if record.request is None else value_of(record.request, scope)
    except RenderError as error:
        raise error.within("record.request") from None
    kept = {"initiator": scope["run"]["initiator"], "request": asked}
    observation = Observation(
        Outcome.SUCCEEDED, now, references=(scope["key"],), result=values.digest(kept)
    )
    return Request("RECORD", "", {}, values.text(kept)), AttemptResult(observation, kept)
