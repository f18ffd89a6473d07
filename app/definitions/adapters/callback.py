"""The `callback` part of an adapter: how to read the results that its destination sends to us."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Any

from marshmallow import post_load, validate, validates_schema

from app.definitions.fields import Choice, Computed, Part, Test, Value, Words, at
from app.definitions.privacy.settings import only_secrets

_NAMES = ("body", "env")


class Scheme(StrEnum):
    STANDARD = auto()
    SVIX = auto()
    STRIPE = auto()
    GITHUB = auto()


@dataclass(frozen=True)
class Hmac:
    """An HMAC of the body alone, in one header."""

    header: str
    algorithm: str = "sha256"
    encoding: str = "hex"
    prefix: str = ""


@dataclass(frozen=True)
class Callback:
    secret: Any
    reference: Any
    signature: Scheme | Hmac = Scheme.STANDARD
    key: Any = None
    succeeded: Any = None
    result: Any = None
    rejected: Any = None
    reversed: Any = None
    reason: Any = None


class _HmacSchema(Part):
    # The web server drops a header whose name has an underscore.
    header = Words(
        required=True,
        validate=validate.Regexp(
            r"[A-Za-z0-9-]+\Z", error="Write the header's name in letters, digits and `-`."
        ),
    )
    algorithm = Choice(("sha256", "sha512", "sha1"))
    encoding = Choice(("hex", "base64"))
    prefix = Words()

    @post_load
    def _build(self, given: dict[str, Any], **_: Any) -> Hmac:
        return Hmac(**given)


class _Signature(Choice):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        if isinstance(value, dict):
            return _HmacSchema().load(value)
        return Scheme(super()._deserialize(value))


class CallbackSchema(Part):
    signature = _Signature([*Scheme])
    secret = Value(("secret",), required=True)  # It may be a list, while a secret is rotated.
    key = Computed(_NAMES, allow_none=False)
    succeeded = Test(_NAMES, allow_none=False)
    reference = Computed(_NAMES, required=True)
    result = Value(_NAMES)
    rejected = Test(_NAMES)
    reversed = Test(_NAMES)
    reason = Value(_NAMES)

    @validates_schema
    def _check(self, callback: dict[str, Any], **_: Any) -> None:
        only_secrets(callback["secret"], "secret")
        # It has no default, because most destinations also report failures with the same key.
        if "succeeded" not in callback and callback.get("reversed") is None:
            raise at(("succeeded",), "This field is required, unless there is a `reversed` test.")
