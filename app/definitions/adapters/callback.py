"""The `callback` part of an adapter: how to read the results that its destination sends to us."""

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
    secret = Value(("secret",), required=True)  # It may be a list, while a secret is rotated.
    key = Computed(_BODY, required=True)
    # This has no default, because most destinations also report failures with the same key and id.
    succeeded = Test(_BODY, required=True)
    reference = Computed(_BODY, required=True)
    result = Value(_BODY)
    rejected = Test(_BODY)
    reason = Value(_BODY)

    @validates_schema
    def _secret_is_not_in_the_file(self, callback: dict[str, Any], **_: Any) -> None:
        only_secrets(callback["secret"], "secret")
