"""A mail's `attachments` in the definitions file, and the checks of their values."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from marshmallow import fields, validates_schema

from app.definitions.expressions.templates import RenderError
from app.definitions.fields import NAME, Part, Value, Words, at, check_texts

MAX_ATTACHMENTS, MAX_BYTES = 20, 10 * 1024 * 1024
_LONGEST_NAME = 255
_SOURCES = ("text", "base64", "output")
# Besides paths and control characters, those that reorder text and so can disguise an extension.
_NOT_IN_A_NAME = re.compile(r"[/\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_TOKEN = r"[A-Za-z0-9][A-Za-z0-9!#$&^_.+-]{0,126}"
_MEDIA_TYPE = re.compile(rf'{_TOKEN}/{_TOKEN}( ?; ?{_TOKEN}=({_TOKEN}|"{_TOKEN}")){{0,2}}')
# MIME does not allow these to be sent as base64.
COMPOSITE_TYPES = ("multipart/", "message/")


@dataclass(frozen=True)
class Attachment:
    filename: Any = None
    content_type: Any = None
    text: Any = None
    base64: Any = None
    output: str | None = None  # A step's name. It is never an expression, so no input can pick it.


def file_name(text: str) -> str:
    name = text.strip()
    if _NOT_IN_A_NAME.search(name):
        raise RenderError("a file's name cannot hold a slash, a backslash or a control character")
    if not name.strip(".") or len(name) > _LONGEST_NAME:
        raise RenderError(f"a file's name has 1 to {_LONGEST_NAME} characters, and not only dots")
    return name


def media_type(text: str) -> str:
    if not _MEDIA_TYPE.fullmatch(kind := text.strip()):
        raise RenderError("write a content type such as application/pdf")
    if kind.lower().startswith(COMPOSITE_TYPES):
        raise RenderError("attach a message or a multipart as application/octet-stream")
    return kind


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise RenderError("this is not base64 in the standard alphabet, with padding") from None


_CHECKS: dict[str, Callable[[str], object]] = {
    "filename": file_name,
    "content_type": media_type,
    "base64": from_base64,
}


class _Checks(Part):
    @validates_schema
    def _has_one_source(self, given: dict[str, Any], **_: Any) -> None:
        sources = [name for name in _SOURCES if given.get(name) is not None]
        if len(sources) != 1:
            raise at(tuple(sources[1:2]), "Give exactly one of `text`, `base64` and `output`.")
        if sources == ["output"] and not NAME.fullmatch(given["output"]):
            raise at(("output",), "Write the name of an earlier `compute` step, with no braces.")
        if sources != ["output"] and given.get("filename") is None:
            raise at(tuple(sources), "This attachment needs a `filename`.")

    @validates_schema
    def _fixed_values(self, given: dict[str, Any], **_: Any) -> None:
        check_texts(given, "text", *_CHECKS)
        for name, check in _CHECKS.items():
            try:
                if isinstance(given.get(name), str):
                    check(given[name])
            except RenderError as error:
                raise at((name,), f"{error.problem[0].upper()}{error.problem[1:]}.") from None


def field(names: tuple[str, ...]) -> fields.List[Any]:
    """Return the schema field of the list, whose expressions may use the given names."""
    one = _Checks.from_dict({**{n: Value(names) for n in ("text", *_CHECKS)}, "output": Words()})
    messages: dict[str, Any] = {
        "invalid": "Write this as a list, with one item for each attachment."
    }
    return fields.List(fields.Nested(one), validate=_check_count, error_messages=messages)


def _check_count(attachments: list[Any]) -> None:
    if len(attachments) > MAX_ATTACHMENTS:
        raise at((), f"A mail has at most {MAX_ATTACHMENTS} attachments.")
