"""An adapter's `inspect` field: the URL of the destination's own page for a key or a reference."""

from typing import Any

from marshmallow import ValidationError, fields

from app.definitions.adapters import http
from app.definitions.adapters.adapter_type import REQUEST_NAMES
from app.definitions.expressions.templates import names_in


class InspectUrl(fields.Field[Any]):
    """A URL template that passes the same checks as a request's, and reads no secret."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            url = http.TYPE.field((*REQUEST_NAMES, "reference")).deserialize({"url": value})["url"]
        except ValidationError as error:
            raise ValidationError(error.messages_dict["url"]) from None
        if "secret" in names_in(url):
            raise ValidationError("People see this link, so it cannot use secret(). Remove it.")
        return url
