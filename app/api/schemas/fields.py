"""Fields that several schemas share."""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from marshmallow import Schema, ValidationError, fields, validate

from app import values

ID = re.compile(rf"{values.ID_PATTERN}\Z")
MAX_PAGE = 1000
_REQUIRED: dict[str, Any] = {"required": "This needs an answer."}


def identifier(most: int = 100, **options: Any) -> fields.String:
    error = f"Use 1 to {most} of A-Z, a-z, 0-9 and . _ : -, starting with a letter or a digit."

    def check(text: str) -> None:
        if len(text) > most or not ID.match(text):
            raise ValidationError(error)

    # OpenAPI patterns use JavaScript's syntax, and need anchors.
    described = {"pattern": f"^{values.ID_PATTERN}$", "maxLength": most}
    return fields.String(validate=check, metadata=described, **options)


def one_of(choices: Iterable[str], **options: Any) -> fields.String:
    allowed = validate.OneOf([str(choice) for choice in choices])
    return fields.String(validate=allowed, error_messages=_REQUIRED, **options)


def strings() -> fields.List[str]:
    return fields.List(fields.String())


def many(schema: type[Schema]) -> fields.List[Any]:
    return fields.List(fields.Nested(schema))


def optional() -> fields.String:
    return fields.String(allow_none=True)


def keepable(value: Any) -> None:
    for path, flaw in values.flaws(value):
        raise ValidationError({path[1:]: [flaw]} if path else flaw)


class Words(fields.String):
    """Text that a person typed or pasted, with the surrounding whitespace removed."""

    def __init__(self, most: int = 2000, **options: Any) -> None:
        super().__init__(allow_none=not options.get("required"), **options)
        self.most, self.metadata = most, {**self.metadata, "maxLength": most}

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        text = self._text(value).strip()
        if len(text) > self.most:
            raise ValidationError(f"Use at most {self.most:,} characters.")
        if "\x00" in text or not values.is_text(text):
            raise ValidationError("Holds \\u0000 or half of a surrogate pair. Remove it.")
        if not text and self.required:
            raise ValidationError("This cannot be empty.")
        return text or None

    def _text(self, value: Any) -> str:
        if not isinstance(value, str):
            raise self.make_error("invalid")
        return value


class Reference(Words):
    def __init__(self, **options: Any) -> None:
        super().__init__(512, **options)

    def _text(self, value: Any) -> str:
        return str(value) if type(value) is int else super()._text(value)


class Flag(fields.Boolean):
    """A strict boolean for bodies, where "no" or 1 is more likely a mistake than a choice."""

    default_error_messages = _REQUIRED

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> bool:
        if not isinstance(value, bool):
            raise ValidationError("Use true or false.")
        return value


class EventId(fields.Integer):
    """An event's number, which a form sends as text."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> int:
        if not re.fullmatch("[0-9]{1,9}", str(value)):
            raise self.make_error("invalid")
        return int(value)


class Moment(fields.String):
    """A time: RFC 3339 in JSON, and seconds since 1970 in Python."""

    def __init__(self, **options: Any) -> None:
        options = {"allow_none": not options.get("required"), **options}
        super().__init__(metadata={"format": "date-time"}, **options)

    def _serialize(self, value: Any, *_: Any, **__: Any) -> str | None:
        return None if value is None else values.timestamp(value)

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            spelled = re.sub(r" ?(Z|UTC|GMT)$", "Z", value.strip().upper())
            moment = datetime.fromisoformat(re.sub(r" (?=[+-])", "", spelled))
        except (ValueError, AttributeError):
            raise ValidationError("Write an ISO time, such as 2030-01-31T14:05:00Z.") from None
        if moment.tzinfo is None:
            raise ValidationError("Name the time of day and its zone, as in 14:05Z or 15:05+01:00.")
        if not 1970 < moment.year < 9000:
            raise ValidationError("Check the year.")
        return moment.timestamp()


class PageQuery(Schema):
    offset = fields.Integer(load_default=0, validate=validate.Range(0, 2**31))
    limit = fields.Integer(load_default=100, validate=validate.Range(1, MAX_PAGE))


class Page(Schema):
    count = fields.Integer()
    total = fields.Integer()
    offset = fields.Integer()
    limit = fields.Integer()


def page(items: list[Any], total: int, offset: int, limit: int) -> dict[str, Any]:
    return {"items": items, "count": len(items), "total": total, "offset": offset, "limit": limit}
