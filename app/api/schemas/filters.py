"""The filters that lists, the summary, bulk previews and exports share."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from app.api.context import engine
from app.api.schemas.fields import PageQuery, Words, one_of
from app.definitions.durations import seconds
from app.policy.model import enums
from app.policy.model.batches import BatchOutcome
from app.policy.model.enums import ActorFamily, EventFamily, ReasonFamily
from app.step_stats import EVENT_KINDS
from app.storage.queries.filters import WORKLISTS
from app.storage.queries.listings import SORTS

_WHEN = "Write a date (2030-01-31), a time (2030-01-31T14:05+01:00) or how long ago (2h)."
_YES_OR_NO: dict[str, Any] = {"invalid": "Must be one of: true, false."}


class When(fields.String):
    """A date or a time, in UTC unless it names a zone, or a duration before now."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        text = str(value).strip()
        try:
            if re.fullmatch(r"[0-9].*[smhd]", text):
                return engine().clock() - seconds(text)
            # In a URL, the unencoded + of a UTC offset arrives as a space.
            text = re.sub(r"(:[0-9.]+) ([0-9]{2}:?[0-9]{2})$", r"\1+\2", text.upper())
            moment = datetime.fromisoformat(re.sub(r" ?(UTC|GMT)$", "Z", text))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            raise ValidationError(_WHEN) from None


class Duration(fields.String):
    def _serialize(self, value: Any, *_: Any, **__: Any) -> str:
        """Write a duration in a form that can be parsed, since OpenAPI shows defaults this way."""
        return f"{value:.0f}s"

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            length = seconds(value)
        except ValueError as error:
            raise ValidationError(str(error)) from None
        if length < 1:
            raise ValidationError("The minimum is 1s.")
        return length


def _any_of(choices: Iterable[str]) -> fields.List[str]:
    return fields.List(one_of(choices))


def _history(scope: str) -> dict[str, Any]:
    bounds = {
        f"{bound}_{scope}{name}": fields.Integer(validate=validate.Range(0, 2**31))
        for name in ("attempts", "manual_retries", "retries")
        for bound in ("min", "max")
    }
    families = {f"{scope}{n}_family": _any_of(EventFamily) for n in ("latest", "any", "dominant")}
    return {f"{scope}latest_event": _any_of(EVENT_KINDS.values()), **families, **bounds}


_History: Any = Schema.from_dict(_history("") | _history("run_"))


class _RunOrigin(Schema):
    """The filters on a run's id and on how and when it was started, which all lists share."""

    run = Words(100)
    batch = Words(100)
    started_since = When()
    started_before = When()


class StepFilter(_History, _RunOrigin):  # type: ignore[misc]
    query = Words(600)
    contains = Words(600)
    step = Words(200)
    workflow = Words(100)
    adapter = Words(100)
    mode = _any_of(enums.Mode)
    state = _any_of(enums.State)
    ending = _any_of(enums.Ending)
    error = _any_of(enums.ErrorCode)
    category = _any_of(enums.Category)
    worklist = one_of(WORKLISTS)
    direction = _any_of(enums.Direction)
    dead = fields.Boolean(error_messages=_YES_OR_NO)
    retryable = fields.Boolean(error_messages=_YES_OR_NO)
    test = fields.Boolean(error_messages=_YES_OR_NO)
    scheduled = fields.Boolean(error_messages=_YES_OR_NO)
    awaits_write = fields.Boolean(error_messages=_YES_OR_NO)
    absent_in = Words(80)
    cause = Words(2000)
    reason = Words(200)
    reason_is = Words(200)
    reason_family = _any_of(ReasonFamily)
    actor = Words(300)
    actor_family = _any_of(ActorFamily)
    dispatch = Words(300)
    dispatch_is = Words(300)
    stuck_since = When()
    stuck_before = When()
    dead_since = When()
    dead_after = When()
    dead_before = When()

    @validates_schema
    def _check_bounds(self, given: dict[str, Any], **_: Any) -> None:
        for name, least in given.items():
            other = name.replace("min_", "max_")
            if name.startswith("min_") and least > given.get(other, least):
                raise ValidationError(f"Is more than {other}, so nothing could match.", name)

    @validates_schema
    def _check_one_search(self, given: dict[str, Any], **_: Any) -> None:
        if given.get("query") and given.get("contains"):
            raise ValidationError("Search with either query or contains, not both.", "contains")


class StepQuery(StepFilter, PageQuery):
    sort = one_of(SORTS, load_default="oldest")


class RunQuery(PageQuery, _RunOrigin):
    workflow = Words(100)
    state = one_of(enums.RunState)
    initiator = Words(100)
    input_digest = Words(100, attribute="input")
    test = fields.Boolean()
    handled = fields.Boolean()
    outcome = one_of(BatchOutcome)

    @validates_schema
    def _check_outcome(self, query: Any, **_: Any) -> None:
        if query.get("outcome") and not query.get("batch"):
            raise ValidationError("Outcomes are counted within a batch. Name one too.", "outcome")
