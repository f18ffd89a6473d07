"""Schemas for a guard's requests and responses, and for the response to a callback."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from app.api.schemas.fields import (
    Flag,
    Moment,
    Reference,
    Words,
    identifier,
    one_of,
    optional,
    strings,
)
from app.engine.inbound.callbacks import CallbackStatus
from app.policy.classify.external import CODES
from app.policy.model.enums import Ending, Outcome, State
from app.policy.rules.external_jobs import GuardVerdict


class OfRun(Schema):
    """Names a run by `run`, or by `workflow` and `input` if the workflow makes its own ids."""

    run = identifier()
    workflow = fields.String(validate=validate.Length(max=100))
    input = fields.Raw(allow_none=False)

    @validates_schema
    def _check_run(self, body: dict[str, Any], **_: Any) -> None:
        if not {"run", "workflow"} & {*body}:
            raise ValidationError("Give the run's id.", "run")


class Asking(OfRun):
    """With `workflow`, this starts the run if it does not exist yet."""

    step = fields.String(
        load_default=None, metadata={"description": "Which external step to send."}
    )
    test = Flag()

    @validates_schema
    def _check_workflow(self, body: dict[str, Any], **_: Any) -> None:
        if "workflow" not in body and {"input", "test"} & {*body}:
            raise ValidationError("`input` and `test` need a `workflow` to start.", "workflow")


class Report(OfRun):
    outcome = one_of(CODES, required=True)
    reference = Reference()
    result = fields.Raw(allow_none=True)
    reason = Words(10_000)
    retry_after = Words(100, metadata={"description": "Seconds, or a date."})
    withheld = Flag(metadata={"description": "The block never ran, so no attempt is used up."})

    @validates_schema
    def _check_reference(self, body: dict[str, Any], **_: Any) -> None:
        if (body["outcome"] == Outcome.SUCCEEDED) != bool(body.get("reference")):
            raise ValidationError("Give a reference for a success, and only then.", "reference")


class Call(Schema):
    key_uuid = fields.String()
    attempt = fields.Integer()
    input = fields.Raw()
    timeout = fields.Float()
    send_within = fields.Float(metadata={"description": "Seconds left in which to begin the call."})
    notice_in = fields.Float(metadata={"description": "Seconds until an overrun must be reported."})


class Answer(Schema):
    verdict = one_of(GuardVerdict)
    run = fields.String()
    step = fields.String()
    key = fields.String()
    state = one_of(State)
    ending = one_of(Ending, allow_none=True)
    in_doubt = fields.Boolean()
    reason = optional()
    message = fields.String()
    call = fields.Nested(Call)
    references = strings()
    result = fields.Raw(allow_none=True)
    until = Moment()
    wait = fields.Float()
    rejection = optional()


class NextNotice(Schema):
    notice_in = fields.Float()


class Acknowledgement(Schema):
    status = one_of(CallbackStatus)
