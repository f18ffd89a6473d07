"""Schemas for starting and reading runs."""

import re
from typing import Any

from marshmallow import (
    EXCLUDE,
    Schema,
    ValidationError,
    fields,
    pre_load,
    validate,
    validates_schema,
)

from app.api.schemas.actions import Action, Form, RecoveryPlan
from app.api.schemas.diagrams import Diagram, StateCount
from app.api.schemas.fields import (
    Flag,
    Moment,
    Page,
    Words,
    identifier,
    many,
    one_of,
    optional,
    strings,
)
from app.api.schemas.input_forms import Details
from app.api.schemas.steps import Correction, StepSummary
from app.policy.model.enums import ActionName, RunState
from app.policy.model.plan import MAX_ITEMS
from app.policy.model.trace_context import HEADER, trace_id, traceparent_in
from app.policy.rules.files.file_rows import MAX_ROWS, LostAs, Row
from app.policy.rules.workflows.flow import WaitKind

MAX_BATCH = 1000
TRACEPARENT = {
    "name": HEADER,
    "in": "header",
    "description": "The caller's span, as in W3C Trace Context. An invalid one is ignored.",
    "schema": {"type": "string"},
}
_ROW = re.compile("[0-9a-f]{24} [0-9a-f]{24}")


class NewRun(Schema):
    id = identifier()
    workflow = fields.String(required=True, validate=validate.Length(max=100))
    input = fields.Raw(load_default=dict, allow_none=False)
    test = Flag(load_default=False)
    batch = identifier(allow_none=True)


class _Traceparent(fields.String):
    """Loads an invalid value as None, because a fault in tracing must not refuse a run."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        return traceparent_in(value)


class BatchedRun(NewRun):
    traceparent = _Traceparent(
        allow_none=True, metadata={"description": "For this run, in place of the header."}
    )
    equal_before = fields.Integer(
        allow_none=True,
        strict=True,
        validate=validate.Range(0, MAX_ROWS),
        metadata={"description": "From `POST /row-matches`. The server then derives the id."},
    )


class NewRuns(Schema):
    runs = fields.List(fields.Nested(BatchedRun), required=True, metadata={"maxItems": MAX_BATCH})

    @pre_load
    def _check_size(self, body: Any, **_: Any) -> Any:
        """Check the size of the batch before its runs are validated one by one."""
        runs = body.get("runs") if isinstance(body, dict) else None
        if isinstance(runs, list) and not 1 <= len(runs) <= MAX_BATCH:
            raise ValidationError(
                f"A batch holds 1 to {MAX_BATCH:,} runs, not {len(runs):,}.", "runs"
            )
        return body


class NewSignal(Schema):
    id = identifier(required=True)
    data = fields.Raw(load_default=dict, allow_none=False)


class BatchQuery(Schema):
    dry_run = fields.Boolean(load_default=False, metadata={"description": "Check, and start none."})
    file = identifier()
    revision = Words(
        100, metadata={"description": "With `file`: from the match, or the last batch."}
    )


class TraceHeader(Schema):
    class Meta:
        unknown = EXCLUDE

    traceparent = fields.String(metadata={"description": TRACEPARENT["description"]})


class ViewQuery(Schema):
    brief = fields.Boolean(
        load_default=False,
        metadata={"description": "Add `outline`, and list only some of the items of a list."},
    )
    list = fields.String(load_default=None, metadata={"description": "The step that `page` turns."})
    page = fields.Integer(load_default=1, validate=validate.Range(1, MAX_ITEMS))


class _Rows(fields.Raw):
    """A file's rows, checked in one pass, since a field for each of 100,000 rows would be slow."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> list[Row]:
        if not (isinstance(value, list) and 1 <= len(value) <= MAX_ROWS):
            raise ValidationError(f"A file holds 1 to {MAX_ROWS:,} rows.")
        if not all(isinstance(each, str) and _ROW.fullmatch(each) for each in value):
            raise ValidationError("Each row is two digests of 24 hex digits, with a space between.")
        return [Row(*each.split()) for each in value]


class FileRows(Schema):
    name = identifier(required=True)
    workflow = fields.String(required=True, validate=validate.Length(max=100))
    test = Flag(load_default=False)
    rows = _Rows(
        required=True,
        metadata={
            "type": "array",
            "items": {"type": "string", "pattern": f"^{_ROW.pattern}$"},
            "description": "The digests of each input: normalized, and as written.",
        },
    )
    start_new = Flag(load_default=False)
    lost_as = one_of(LostAs, load_default=None)
    lone_row = fields.Integer(load_default=None, strict=True, validate=validate.Range(0, MAX_ROWS))

    @validates_schema
    def _check_lone_row(self, body: Any, **_: Any) -> None:
        is_lone, row = body["lost_as"] == LostAs.LONE, body["lone_row"]
        if is_lone != (row is not None) or (is_lone and row >= len(body["rows"])):
            raise ValidationError(
                "Give a row's index if `lost_as` is `lone`, and only then.", "lone_row"
            )


class RowMatch(Schema):
    id = fields.String()
    state = one_of(RunState, allow_none=True, metadata={"description": "Null if it has not run."})
    equal_before = fields.Integer(allow_none=True)


class RowMatches(Schema):
    items = many(RowMatch)
    revision = fields.String()


class StartedRun(Schema):
    id = fields.String()
    state = one_of(RunState)
    created = fields.Boolean()


class StartedRuns(Schema):
    items = many(StartedRun)
    count = fields.Integer()
    revision = fields.String(metadata={"description": "With `file`: for the next batch."})
    ids = fields.List(
        fields.String(),
        metadata={"description": "From a dry run in which an id was left out: each run's id."},
    )


class Question(Schema):
    action = one_of(ActionName)
    step = optional()
    revision = fields.Integer()
    text = fields.String()
    will = strings()
    form = fields.Nested(Form)


class PlainView(Schema):
    heading = fields.String()
    text = fields.String()
    milestones = strings()
    steps = strings()
    must_act = fields.Boolean()
    question = fields.Nested(Question, allow_none=True)
    warning = optional()
    cannot_cancel = strings()


class RunStep(StepSummary):
    """An initiator is given `name` and `text` only."""

    text = fields.String()
    milestone = optional()
    result = fields.Raw(allow_none=True)
    result_text = optional()


class Held(Schema):
    step = fields.String()
    effect = fields.String()
    references = strings()


class Lack(Schema):
    step = fields.String()
    text = fields.String()


class Wait(Schema):
    kind = one_of(WaitKind)
    step = optional()
    signal = optional()
    until = Moment()
    text = fields.String()
    may_signal = fields.Boolean(metadata={"description": "The reader may send this signal."})


class StepGroup(Schema):
    """One of the workflow's steps. `first` and `others` are names in the run's `steps`."""

    name = fields.String()
    items = fields.Integer(metadata={"description": "0 unless it has a fixed list."})
    counts = many(StateCount)
    undoing = many(StateCount)
    needing_attention = fields.Integer()
    first = strings()
    others = strings()
    others_total = fields.Integer()
    page = fields.Integer()
    pages = fields.Integer()


class Outline(Schema):
    groups = many(StepGroup)
    diagram = fields.Nested(Diagram)
    keeps_open_left_out = fields.Integer()
    held_left_out = fields.Integer()
    effects_left_out = fields.Integer(metadata={"description": "Of the recovery plan."})


class _TraceId(fields.String):
    def _serialize(self, value: Any, *_: Any, **__: Any) -> str | None:
        return trace_id(value)


class Run(Schema):
    id = fields.String()
    workflow = fields.String()
    version = fields.String()
    state = one_of(RunState)
    revision = fields.Integer()
    outcome = fields.String()
    initiator = fields.String()
    test = fields.Boolean()
    batch = optional()
    trace_id = _TraceId(
        attribute="traceparent",
        allow_none=True,
        metadata={"description": "From the `traceparent` of the request that started it."},
    )
    input = fields.Raw(allow_none=True, metadata={"description": "With its corrections."})
    input_text = fields.String()
    details = fields.Nested(Details, metadata={"description": "With `brief`, and in a preview."})
    input_digest = fields.String()
    corrections = many(Correction)
    sensitive = strings()
    purged = fields.Boolean(metadata={"description": "Its data has been removed."})
    started_at = Moment()
    confirm_by = Moment()
    deadline = Moment()
    moving = fields.Boolean(metadata={"description": "It goes on without a person."})
    fulfilled = fields.Boolean(
        metadata={"description": "Closed, with every effect complete and not withdrawn."}
    )
    waits = many(Wait)
    stopped = fields.Boolean()
    rejected_step = optional()
    handled = fields.Boolean()
    handled_by = optional()
    plain = fields.Nested(PlainView)
    steps = many(RunStep)
    actions = many(Action)
    held = many(Held)
    keeps_open = many(Lack)
    recovery_plan = fields.Nested(RecoveryPlan, allow_none=True)
    outline = fields.Nested(Outline, metadata={"description": "Only with `brief`."})


class Preview(Schema):
    id = fields.String(metadata={"description": "The id that the run would have."})
    alike = fields.List(
        fields.Nested(Run),
        metadata={"description": "Unfinished runs with the same workflow and input."},
    )


class RunPage(Page):
    items = many(Run)
