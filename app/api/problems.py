"""Turns every error into an RFC 9457 problem document with a stable `code`."""

import logging
from collections.abc import Iterator
from http import HTTPStatus
from itertools import islice
from typing import Any

from flask import Flask, Response, jsonify
from marshmallow import Schema, fields
from werkzeug.exceptions import HTTPException

from app.adapters.call import trace_of
from app.definitions.input_schema.keywords import Undecided
from app.engine.commands.accounts import ChangeRefused
from app.engine.commands.submit import FORBIDDEN
from app.engine.core.copied_store import StoreHeld
from app.engine.errors import IdInUse, Invalid, NotFound, PauseChanged
from app.errors import CounterfoilError
from app.policy.privacy.redaction import visible
from app.storage.backends.base import StoreReplaced, StoreUnavailable

MEDIA_TYPE = "application/problem+json"
_MOST_FIELDS = 100
_STATUSES = {
    FORBIDDEN: 403,
    NotFound.code: 404,
    ChangeRefused.code: 409,
    IdInUse.code: 409,
    PauseChanged.code: 409,
    StoreHeld.code: 503,
}
_CODES = {413: "body_too_large", 422: "invalid"}
_DETAILS = {413: "A form is limited to 256 KiB."}
log = logging.getLogger("counterfoil")


class ProblemSchema(Schema):
    type = fields.String()
    title = fields.String()
    status = fields.Integer()
    code = fields.String()
    detail = fields.String()
    errors = fields.Dict(fields.String(), fields.List(fields.String()))
    current = fields.Dict(metadata={"description": "The step or the run in its current state."})
    operation = fields.Dict()


class Problem(Exception):
    def __init__(self, status: int, code: str, detail: str, **members: Any) -> None:
        self.status, self.code, self.detail, self.members = status, code, detail, members

    def document(self) -> dict[str, Any]:
        return {
            "type": "about:blank",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "code": self.code,
            "detail": visible(self.detail),
            **self.members,
        }

    def response(self) -> Response:
        response = jsonify(self.document())
        response.status_code, response.mimetype = self.status, MEDIA_TYPE
        if self.status == HTTPStatus.UNAUTHORIZED:
            response.headers["WWW-Authenticate"] = "Bearer"
        if self.status == HTTPStatus.SERVICE_UNAVAILABLE:
            response.headers["Retry-After"] = "1"
        return response


def register(app: Flask) -> None:
    app.register_error_handler(Exception, answer)
    app.register_error_handler(HTTPException, answer)


def answer(error: Exception) -> Response:
    response = problem_of(error).response()
    if methods := getattr(error, "valid_methods", None):
        response.headers["Allow"] = ", ".join(methods)
    return response


def problem_of(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case Invalid():
            return _invalid(error.errors)
        case Undecided():
            return _invalid({"input": [str(error)]})
        case StoreUnavailable():
            log.warning("%s", error)
            cause = getattr(error.__cause__, "orig", "it is busy")
            if isinstance(error, StoreReplaced):
                cause = error.cause
            detail = f"The database cannot be used ({cause}). Send the same request again."
            return Problem(503, error.code, detail)
        case CounterfoilError():
            return Problem(_STATUSES.get(error.code, 400), error.code, str(error))
        case HTTPException(code=422):
            by_location = getattr(error, "data", {}).get("messages", {})
            return _invalid(next(iter(by_location.values()), {}))
        case HTTPException(code=int(status)):
            code = _CODES.get(status, error.name.lower().replace(" ", "_"))
            return Problem(status, code, _DETAILS.get(status, error.description or error.name))
    log.error("A request raised this error:\n%s", trace_of(error))
    return Problem(500, "execution_failed", "Counterfoil's own code raised an error.")


def _invalid(messages: Any) -> Problem:
    errors = dict(islice(_by_field(messages, ""), _MOST_FIELDS))
    first = next((f"{name}: {said[0]}" for name, said in errors.items()), "It is not valid.")
    more = f" ({len(errors) - 1} more in `errors`.)" if len(errors) > 1 else ""
    return Problem(422, "invalid", first + more, errors=errors)


def _by_field(messages: Any, path: str) -> Iterator[tuple[str, list[str]]]:
    if isinstance(messages, list) and len(messages) == 1 and isinstance(messages[0], dict):
        messages = messages[0]  # A field's validator reported an error inside its value.
    if not isinstance(messages, dict):
        yield visible(path[:300]) or "body", [visible(str(message)) for message in messages]
        return
    for name, inner in messages.items():
        yield from _by_field(inner, path if name == "_schema" else f"{path}.{name}".lstrip("."))
