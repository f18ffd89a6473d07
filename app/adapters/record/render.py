"""Renders the request of a `record` adapter, which is stored for the team and sent nowhere."""

from typing import Any

from app import values
from app.adapters.call import AttemptResult
from app.adapters.rendering import Request
from app.definitions.adapters.record import Record
from app.definitions.expressions.templates import RenderError, Scope, value_of
from app.policy.model.attempt import Observation
from app.policy.model.enums import Outcome


def keep(record: Record, scope: Scope, now: float) -> tuple[Request, AttemptResult]:
    """Return the request and its successful result.

    Both are committed with the attempt, so a record is never in doubt. The initiator comes from the
    run, so that the input cannot name someone else.
    """
    try:
        asked: Any = scope["input"] if record.request is None else value_of(record.request, scope)
    except RenderError as error:
        raise error.within("record.request") from None
    kept = {"initiator": scope["run"]["initiator"], "request": asked}
    observation = Observation(
        Outcome.SUCCEEDED, now, references=(scope["key"],), result=values.digest(kept)
    )
    return Request("RECORD", "", {}, values.text(kept)), AttemptResult(observation, kept)
