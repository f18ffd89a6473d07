"""A step's summary, its detail, and the worklist's filters and counts."""

from marshmallow import Schema, fields

from app.api.schemas.actions import Action, RecoveryPlan
from app.api.schemas.fields import Moment, Page, PageQuery, Words, many, one_of, optional, strings
from app.policy import vocabulary as names
from app.storage.listings import SORTS


class StepSummary(Schema):
    run = fields.String()
    name = fields.String()
    revision = fields.Integer()
    key = fields.String()
    state = one_of(names.State)
    ending = one_of(names.Ending, allow_none=True)
    category = one_of(names.Category, allow_none=True)
    references = strings()
    next_at = Moment()
    headline = fields.String()
    outcome = fields.String()
    dead = fields.Boolean()
    deadline = Moment()
    deadline_near = fields.Boolean()
    error = one_of(names.ErrorCode, allow_none=True)
    workflow = fields.String()
    test = fields.Boolean()
    adapter = fields.String()
    effect = fields.String()
    mode = one_of(names.Mode)
    consequence = one_of(names.Consequence)
    direction = one_of(names.Direction)
    parent = optional()
    target = optional()
    attempt_count = fields.Integer()
    changed_at = Moment()


class Entry(Schema):
    id = fields.Integer()
    role = one_of(names.EventRole)
    source = fields.String()
    text = fields.String()
    caused_by = fields.Integer(allow_none=True)
    happened_at = Moment()
    learned_at = Moment()


class Intent(Schema):
    outcome = fields.String()
    effect = fields.String()
    initiator = fields.String()
    adapter = fields.String()
    contract_version = fields.String()
    workflow_version = fields.String()
    guarantees = strings()
    key = fields.String()
    key_ends_at = Moment()
    input = fields.Raw(allow_none=True)
    input_text = optional()
    input_digest = optional()
    input_version = fields.Integer()


class Request(Entry):
    attempt = fields.Integer()
    kind = one_of(names.Kind)
    key = fields.String()
    digest = fields.String()
    method = fields.String()
    url = fields.String()
    headers = fields.Dict(allow_none=True)
    body = optional()
    same_as = fields.Integer(allow_none=True)


class _Seen(Schema):
    kind = one_of(names.Kind)
    outcome = one_of(names.Outcome)
    code = one_of(names.ErrorCode, allow_none=True)
    status = fields.Integer(allow_none=True)
    references = strings()
    retry_at = Moment()
    detail = optional()
    excerpt = optional()
    late = fields.Boolean()


class Observation(Entry, _Seen):
    attempt = fields.Integer()


class Attempt(_Seen):
    lease = fields.Integer()
    key = fields.String()
    worker = fields.String()
    operation = optional()
    repeats = fields.Integer(allow_none=True)
    began_at = Moment()
    ended_at = Moment()
    expired_at = Moment()
    trace = optional()


class Receipt(Entry):
    type = fields.String()
    author = fields.String()
    reason = fields.String()
    reference = optional()
    references = strings()
    input_digest = fields.String(attribute="input")
    observed_at = Moment()
    limitation = optional()
    resulting_state = optional()
    adapter = fields.String()
    contract_version = fields.String(attribute="contract")
    proceed = fields.Boolean()


class Gap(Schema):
    code = fields.String()
    text = fields.String()


class Evidence(Schema):
    intent = fields.Nested(Intent)
    requests = many(Request)
    observations = many(Observation)
    receipts = many(Receipt)
    gaps = many(Gap)


class Note(Schema):
    id = fields.Integer(dump_only=True)
    author = fields.String(dump_only=True)
    at = Moment(dump_only=True)
    text = Words(10_000, required=True)


class StepDetail(StepSummary):
    claim = fields.String()
    outlook = optional()
    justified_by = fields.Integer(allow_none=True)
    result = fields.Raw(allow_none=True)
    result_text = optional()
    evidence = fields.Nested(Evidence)
    actions = many(Action)
    recovery_plan = fields.Nested(RecoveryPlan, allow_none=True)
    timeline = many(Entry)
    attempts = many(Attempt)
    faults = strings()
    links = many(StepSummary)
    notes = many(Note)


class StepPage(Page):
    items = many(StepSummary)


class StepFilter(Schema):
    run = Words(100)
    workflow = Words(100)
    adapter = Words(100)
    state = fields.List(one_of(names.State))
    ending = fields.List(one_of(names.Ending))
    category = fields.List(one_of(names.Category))
    dead = fields.Boolean()
    test = fields.Boolean()
    query = Words(600)


class StepQuery(StepFilter, PageQuery):
    sort = one_of(SORTS, load_default="oldest")


class CategoryCount(Schema):
    name = one_of(names.Category)
    label = fields.String()
    count = fields.Integer()


class Bucket(Schema):
    start = Moment()
    count = fields.Integer()


class Viewers(Schema):
    others = strings()


class Summary(Schema):
    total = fields.Integer(metadata={"description": "Each step once, whatever its flags."})
    oldest_dead_at = Moment()
    trend = fields.List(
        fields.Nested(Bucket),
        metadata={"description": "The steps by the hour of their last change, over 24 hours."},
    )
    total_dead_letters = fields.Integer()
    categories = many(CategoryCount)
