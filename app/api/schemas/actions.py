"""Actions as they are offered, commands as they are submitted, and operations."""

from marshmallow import Schema, fields, validate

from app.api.schemas.fields import (
    Flag,
    Moment,
    Reference,
    Words,
    identifier,
    keepable,
    many,
    one_of,
    optional,
    strings,
)
from app.policy.events import ReceiptKind
from app.policy.model.enums import ActionName, Friction, Role, State


class RevisableField(Schema):
    name = fields.String()
    is_text = fields.Boolean()
    sensitive = fields.Boolean()
    text = fields.String(metadata={"description": "The value itself, or its JSON if not text."})


class Finding(Schema):
    finding = one_of(("exists", "absent"))
    kind = one_of(ReceiptKind)
    required = strings()


class Form(Schema):
    revisable = fields.List(fields.Nested(RevisableField), attribute="fields", data_key="fields")
    references = strings()
    findings = many(Finding)
    input_digest = optional()
    target = optional()
    queued = strings()
    absent_from = Moment()


class ReviewSection(Schema):
    heading = fields.String()
    sentences = strings()


class Action(Schema):
    name = one_of(ActionName)
    label = fields.String()
    button = fields.String()
    available = fields.Boolean()
    primary = fields.Boolean()
    reason = fields.String(metadata={"description": "A stable code for `why`."})
    why = fields.String()
    available_at = Moment()
    looked_for = fields.Boolean(
        metadata={"description": "If unavailable, show `why` in its place."}
    )
    friction = one_of(Friction)
    role = one_of(Role)
    permitted = fields.Boolean(metadata={"description": "Whether the caller may take it."})
    outcomes = fields.List(one_of(State))
    will = fields.List(fields.String(), dump_default=list)
    form = fields.Nested(Form, allow_none=True)
    review = many(ReviewSection)


class PlannedRecovery(Schema):
    step = fields.String()
    revision = fields.Integer()
    effect = fields.String()
    references = strings()
    withdrawable = strings()
    owed = fields.Boolean()
    links = strings()
    text = fields.String()


class RecoveryPlan(Schema):
    label = fields.String()
    primary = fields.Boolean()
    effects = many(PlannedRecovery)


class Operation(Schema):
    id = fields.String()
    action = one_of(ActionName)
    run = fields.String()
    step = optional()
    actor = fields.String()
    revision = fields.Integer()
    received_at = Moment()
    status = one_of(("accepted", "refused"))
    code = optional()
    completion = one_of(("pending", "completed", "dropped"), allow_none=True)
    completed_at = Moment()
    message = fields.String()
    state = one_of(State, allow_none=True)
    linked = optional()


class Command(Schema):
    operation_id = identifier(required=True)
    revision = fields.Integer(required=True, strict=True, validate=validate.Range(0, 2**31))


class PlainCommand(Command):
    reason = Words()


class ReasonedCommand(Command):
    reason = Words(required=True)


class ProceedCommand(ReasonedCommand):
    proceed = Flag(required=True)


class ReviseCommand(PlainCommand):
    input = fields.Dict(required=True, validate=keepable)


class WithdrawCommand(ReasonedCommand):
    reference = Reference(required=True)


class ReceiptCommand(ReasonedCommand):
    finding = one_of(("exists", "absent"), required=True)
    reference = Reference()
    input_digest = Words(100, required=True)
    source = Words(required=True)
    observed_at = Moment(required=True)
    limitation = Words()
    content_digest = Words(100)
    target = Reference()
    resulting_state = Words(200)
    business_result = one_of(("done", "rejected"), allow_none=True)
    result = fields.Raw(allow_none=True, validate=keepable)


STEP_COMMANDS: dict[ActionName, type[Command]] = {
    ActionName.CHECK: PlainCommand,
    ActionName.RETRY: PlainCommand,
    ActionName.STOP: PlainCommand,
    ActionName.REVISE: ReviseCommand,
    ActionName.APPROVE: ReasonedCommand,
    ActionName.ATTACH_RECEIPT: ReceiptCommand,
    ActionName.WITHDRAW: WithdrawCommand,
    ActionName.RISK_DUPLICATE: ReasonedCommand,
    ActionName.ACCEPT_UNCERTAINTY: ProceedCommand,
    ActionName.WAIVE: ProceedCommand,
}
RUN_COMMANDS = (ActionName.CONFIRM, ActionName.STOP, ActionName.MARK_HANDLED)
