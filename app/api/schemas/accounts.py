"""Schemas for accounts, invitations and tokens."""

from collections.abc import Callable
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate

from app.api import passwords
from app.api.schemas.fields import Moment, Words, identifier, many, one_of, optional, strings
from app.definitions.durations import seconds
from app.errors import CounterfoilError
from app.policy.accounts import Change
from app.policy.model.enums import Role
from app.storage.accounts.accounts import check_name

_MOST_WORKFLOWS = 100


def _checked(check: Callable[[str], None], **options: Any) -> fields.String:
    def validator(text: str) -> None:
        try:
            check(text)
        except CounterfoilError as error:
            raise ValidationError(str(error)) from None

    return fields.String(validate=validator, **options)


class _Lifetime(fields.String):
    """A duration: text such as `90d` in JSON, and seconds in Python."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            total = seconds(value)
        except ValueError as error:
            raise ValidationError(str(error)) from None
        if total < 1:
            raise ValidationError("The shortest duration is 1s.")
        return total


class NewRole(Schema):
    role = one_of(Role, required=True)


class NewPassword(Schema):
    password = _checked(passwords.check, required=True)


class NewAccount(NewRole):
    name = _checked(check_name, required=True)
    password = _checked(
        passwords.check, metadata={"description": "Without one, the answer has an invitation."}
    )


class OfferedChange(Schema):
    name = one_of(Change)
    label = fields.String()
    heading = fields.String()
    will = strings()


class Account(Schema):
    name = fields.String()
    role = one_of(Role, allow_none=True)
    created_at = Moment()
    disabled_at = Moment()
    sign_in = one_of(("password", "provider"), allow_none=True)
    invited_until = Moment()
    note = optional()
    changes = many(OfferedChange)


class InvitedAccount(Account):
    link = fields.String(allow_none=True, metadata={"description": "It is given only here."})


class Accounts(Schema):
    items = many(Account)


class NewToken(NewRole):
    name = _checked(check_name, required=True)
    expires_in = _Lifetime(allow_none=True, metadata={"description": "Such as 12h or 90d."})
    workflows = fields.List(
        identifier(),
        allow_none=True,
        validate=validate.Length(1, _MOST_WORKFLOWS, error="Name {min} to {max} workflows."),
    )


class Token(Schema):
    id = fields.String()
    account = fields.String()
    role = one_of(Role)
    state = one_of(("active", "revoked", "expired", "account_disabled"))
    created_at = Moment()
    revoked_at = Moment()
    expires_at = Moment()
    workflows = fields.List(fields.String(), allow_none=True)


class CreatedToken(Token):
    token = fields.String(metadata={"description": "It is given only here."})


class Tokens(Schema):
    items = many(Token)


class Revocation(Schema):
    name_or_id = Words(200, required=True)


class Revoked(Schema):
    count = fields.Integer()
