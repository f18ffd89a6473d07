"""Schemas for a step's summary, its row in a list, and its detail."""

from marshmallow import Schema, fields, validate

from app.api.schemas.actions import Action, RecoveryPlan
from app.api.schemas.fields import Moment, Page, Words, identifier, many, one_of, optional, strings
from app.policy.model import enums
from app.policy.model.enums import ActorFamily, EventFamily, ReasonFamily
from app.step_stats import EVENT_KINDS


class StepSummary(Schema):
    run = fields.String()
    name = fields.String()
    revision = fields.Integer()
    key = fields.String()
    state = one_of(enums.State)
    ending = one_of(enums.Ending, allow_none=True)
    category = one_of(enums.Category, allow_none=True)
    references = strings()
    next_at = Moment()
    headline = fields.String()
    outcome = fields.String()
    dead = fields.Boolean()
    deadline = Moment()
    deadline_near = fields.Boolean()
    error = one_of(enums.ErrorCode, allow_none=True)
    workflow = fields.String()
    test = fields.Boolean()
    adapter = fields.String()
    effect = fields.String()
    mode = one_of(enums.Mode)
    consequence = one_of(enums.Consequence)
    direction = one_of(enums.Direction)
    parent = optional()
    target = optional()
    attempt_count = fields.Integer()
    changed_at = Moment()


class Tally(Schema):
    manual_retries = fields.Integer()
    retries = fields.Integer(metadata={"description": "Automatic and manual ones together."})
    latest_event = one_of(EVENT_KINDS.values(), allow_none=True)
    latest_family = one_of(EventFamily, allow_none=True)
    dominant_family = one_of(EventFamily, allow_none=True)
    families = fields.List(one_of(EventFamily))


class RunTally(Tally):
    attempt_count = fields.Integer(attribute="attempts")


class StepRow(StepSummary, Tally):
    reason = optional()
    reason_family = one_of(ReasonFamily, allow_none=True)
    actor = fields.String()
    actor_family = one_of(ActorFamily)
    dispatch = optional()
    dispatch_family = fields.String()
    dead_since = Moment()
    cause = optional()
    why_stuck = optional()
    stuck_since = Moment()
    awaits_breaker = fields.Boolean(metadata={"description": "An open breaker holds its write."})
    awaits_job = fields.Boolean(metadata={"description": "Your job may send from `next_at`."})
    retryable = fields.Boolean(metadata={"description": "Whether a retry is safe."})
    retry_reason = fields.String(metadata={"description": "A stable code for `retry_why`."})
    retry_why = fields.String()
    retry_at = Moment()
    whole_run = fields.Nested(RunTally)


class Entry(Schema):
    id = fields.Integer()
    role = one_of(enums.EventRole)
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
    kind = one_of(enums.Kind)
    key = fields.String()
    digest = fields.String()
    method = fields.String()
    url = fields.String()
    headers = fields.Dict(allow_none=True)
    body = optional()
    same_as = fields.Integer(allow_none=True)


class _Observed(Schema):
    kind = one_of(enums.Kind)
    outcome = one_of(enums.Outcome)
    code = one_of(enums.ErrorCode, allow_none=True)
    status = fields.Integer(allow_none=True)
    references = strings()
    retry_at = Moment()
    detail = optional()
    excerpt = optional()
    late = fields.Boolean()


class Observation(Entry, _Observed):
    attempt = fields.Integer()


class Attempt(_Observed):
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
    retracted = fields.Boolean()
    receipt = fields.Integer(metadata={"description": "The receipt that a retraction is about."})
    warning = optional()


class Gap(Schema):
    code = fields.String()
    text = fields.String()


class Artifact(Schema):
    digest = fields.String()
    bytes = fields.Integer()


class Evidence(Schema):
    intent = fields.Nested(Intent)
    requests = many(Request)
    observations = many(Observation)
    receipts = many(Receipt)
    gaps = many(Gap)
    artifact = fields.Nested(Artifact, allow_none=True)


class Note(Schema):
    id = fields.Integer(dump_only=True)
    author = fields.String(dump_only=True)
    at = Moment(dump_only=True)
    text = Words(10_000, required=True)
    operation_id = identifier(allow_none=True)


class InputVersion(Schema):
    version = fields.Integer()
    key = fields.String()
    input_digest = optional()
    writes = fields.Integer()
    queries = fields.Integer()
    leases = fields.List(fields.Integer())
    outcome = one_of(enums.Outcome, allow_none=True)
    code = one_of(enums.ErrorCode, allow_none=True)


class LeftOut(Schema):
    """Counts the routine events that are not shown.

    Those are queries that found nothing, and writes that had to wait. The export has them all.
    """

    earlier = fields.Integer()
    later = fields.Integer()
    before = fields.Integer(allow_none=True, metadata={"description": "Cursor for older events."})


class DetailQuery(Schema):
    before = fields.Integer(load_default=None, validate=validate.Range(1, 2**31))


class Reveal(Schema):
    field = Words(2000, required=True)
    step = identifier(load_default=None)
    value = fields.Raw(dump_only=True, allow_none=True)
    text = fields.String(dump_only=True)


class Correction(Schema):
    by = fields.String()
    at = Moment()
    paths = strings()
    text = fields.String()


class InspectLink(Schema):
    url = fields.String()
    label = fields.String()


class Effect(Schema):
    reference = fields.String()
    standing = fields.String(metadata={"description": "In words, whether it is still in place."})
    origin = fields.String(metadata={"description": "In words, where the reference came from."})


class StepDetail(StepRow):
    effects = many(Effect)
    inspect = many(InspectLink)
    among_doubts = fields.Boolean(metadata={"description": "Its adapter has other doubts too."})
    corrections = many(Correction)
    sensitive = strings()
    purged = fields.Boolean(metadata={"description": "Its run's data has been removed."})
    left_out = fields.Nested(LeftOut)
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
    input_versions = many(InputVersion)
    faults = strings()
    links = many(StepSummary)
    notes = many(Note)
    notes_left_out = fields.Nested(LeftOut)


class Search(Schema):
    read_as = fields.String(metadata={"description": "`reference`, `run_id` or `text`."})
    note = optional()


class StepPage(Page):
    items = many(StepRow)
    search = fields.Nested(Search, metadata={"description": "How `query` was read, if given."})


class Viewers(Schema):
    others = strings()
