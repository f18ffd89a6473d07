"""The `callback` part of an adapter: how its destination reports a key's result unasked."""

from dataclasses import dataclass
from typing import Any

from marshmallow import validates_schema

from app.definitions.fields import Computed, Part, Test, Value
from app.definitions.privacy.settings import only_secrets

_BODY = ("body",)


@dataclass(frozen=True)
class Callback:
    secret: Any
    key: Any
    succeeded: Any
    reference: Any
    result: Any = None
    rejected: Any = None
    reason: Any = None


class CallbackSchema(Part):
    secret = Value(("secret",), required=True)  # A list, while one replaces another.
    key = Computed(_BODY, required=True)
    # No default: most destinations also announce what did not happen, with the same key and id.
    succeeded = Test(_BODY, required=True)
    reference = Computed(_BODY, required=True)
    result = Value(_BODY)
    rejected = Test(_BODY)
    reason = Value(_BODY)

    @validates_schema
    def _secret_is_not_in_the_file(self, callback: dict[str, Any], **_: Any) -> None:
        only_secrets(callback["secret"], "secret")
