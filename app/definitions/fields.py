"""The field types of counterfoil.yaml. Each has error messages that say how to fix the value."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from marshmallow import Schema, ValidationError, fields, validates_schema
from marshmallow.constants import EXCLUDE

from app.definitions.durations import seconds
from app.definitions.expressions.templates import BadExpression, Expression, Text, compile_value
from app.definitions.suggestions import suggestion

SET_BY_US = "Counterfoil sets this header itself. Remove it."
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_MESSAGES = {"required": "This field is required.", "null": "Give a value, or remove the field."}


def at(path: tuple[str | int, ...], message: str) -> ValidationError:
    tree: Any = [message]
    for part in reversed(path):
        tree = {part: tree}
    return ValidationError(tree)


def check_texts(part: Mapping[str, Any], *names: str) -> None:
    for name in names:
        if not isinstance(part.get(name), str | Text | None):
            raise at((name,), "Write this as text.")


def mapping_in(part: Mapping[str, Any], name: str, noun: str) -> dict[str, Any]:
    found = part.get(name) or {}
    if not isinstance(found, dict):
        raise at((name,), f"Write this as a mapping from {noun} names to values.")
    return found


class Part(Schema):
    error_messages = {"type": "Write this as a mapping of `name: value` lines."}

    class Meta:
        unknown = EXCLUDE

    def on_bind_field(self, field_name: str, field_obj: fields.Field[Any]) -> None:
        field_obj.error_messages.update(_MESSAGES)

    @validates_schema(pass_original=True, skip_on_field_errors=False)
    def _no_unknown_fields(self, _: Any, original: Any, **__: Any) -> None:
        given = original if isinstance(original, Mapping) else ()
        unknown = [name for name in given if name not in self.fields]
        if unknown:
            fixes = {name: suggestion(name, self.fields) for name in unknown}
            raise ValidationError({name: [f"Unknown field. {fixes[name]}"] for name in unknown})


class Duration(fields.Field[float]):
    def __init__(self, may_be_zero: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.may_be_zero = may_be_zero

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> float:
        try:
            total = seconds(value)
        except ValueError as error:
            raise ValidationError(str(error)) from None
        if not (total or self.may_be_zero):
            raise ValidationError("This must be longer than zero.")
        return total


class Count(fields.Field[int]):
    def __init__(self, least: int, most: int, **options: Any) -> None:
        super().__init__(**options)
        self.least, self.most = least, most

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> int:
        if type(value) is not int or not self.least <= value <= self.most:
            raise ValidationError(f"Write a whole number from {self.least} to {self.most:,}.")
        return value


class Choice(fields.Field[str]):
    def __init__(self, choices: Collection[str], any_case: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.choices, self.any_case = [str(choice) for choice in choices], any_case

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        text = str(value).upper() if self.any_case else str(value)
        if text not in self.choices:
            raise ValidationError(f"`{value}` is not a choice. {suggestion(text, self.choices)}")
        return text


class Words(fields.Field[str]):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> str:
        if not isinstance(value, str) or not value.strip() or "\x00" in value:
            raise ValidationError("Write this as text.")
        return value.strip()


class Value(fields.Field[Any]):
    """Any JSON value, in whose strings expressions may use the given names."""

    def __init__(self, names: Collection[str], **options: Any) -> None:
        super().__init__(**{"allow_none": not options.get("required"), **options})
        self.names = names

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            return compile_value(value, self.names)
        except BadExpression as error:
            raise at(error.path, str(error)) from None


class Computed(Value):
    """A value that must be an expression, since a constant would be the same for every reply."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        compiled = super()._deserialize(value)
        if not isinstance(compiled, Text | list):
            raise ValidationError('Write an expression in braces and quotes: "{{ … }}".')
        return compiled


class Test(Value):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        match compiled := super()._deserialize(value.strip() if isinstance(value, str) else value):
            case bool() | Text(parts=(Expression(),)):
                return compiled
        raise ValidationError('A test is one expression in braces and quotes: "{{ a == b }}".')


class Named(fields.Field[dict[str, Any]]):
    """A mapping from names to parts of one kind."""

    def __init__(self, part: type[Schema], **options: Any) -> None:
        super().__init__(**options)
        self.part = part

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ValidationError("Write this as a mapping from names to definitions.")
        made, errors, schema = {}, dict[str, Any](), self.part()
        for name, document in value.items():
            try:
                if not NAME.fullmatch(name):
                    raise ValidationError("A name is 1 to 64 letters, digits, `_` and `-`.")
                made[name] = schema.load(document)
            except ValidationError as error:
                errors[name] = error.messages
        if errors:
            raise ValidationError(errors)
        return made
