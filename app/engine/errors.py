"""The errors with which the engine refuses a request. Nothing was stored or sent."""

from collections.abc import Mapping
from typing import Any

from app import values
from app.errors import CounterfoilError
from app.policy.actions.spec import Flaw
from app.policy.model.context import StepContext
from app.policy.privacy import sensitive_paths
from app.wording.placeholders import say
from app.wording.sensitive import IS_THE_MASK


class Invalid(CounterfoilError):
    code = "invalid"

    def __init__(self, errors: Mapping[str, list[str]]) -> None:
        self.errors = errors
        super().__init__("\n".join(f"{name}: {' '.join(text)}" for name, text in errors.items()))


class Forbidden(CounterfoilError):
    code = "forbidden"


class IdInUse(CounterfoilError):
    code = "id_in_use"


class PauseChanged(CounterfoilError):
    code = "stale_revision"


class NotFound(CounterfoilError):
    code = "not_found"


def refuse_bad_value(field: str, value: Any) -> None:
    for path, flaw in values.flaws(value):
        raise Invalid({f"{field}{path}": [flaw]})


def refuse_the_mask(field: str, value: Any) -> None:
    if sensitive_paths.holds_the_mask(value):
        raise Invalid({field: [IS_THE_MASK]})


def refuse(ctx: StepContext, flaws: Mapping[str, Flaw], **terms: str) -> None:
    if flaws:
        raise Invalid({field: [say(flaw, ctx, **terms)] for field, flaw in flaws.items()})
