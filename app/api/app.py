"""Builds the Flask application that serves the API. app.web adds the console to it."""

from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import flask_smorest
from flask import Flask, Response, g, jsonify, request
from flask.json.provider import JSONProvider
from flask.typing import ResponseReturnValue
from werkzeug.routing import BaseConverter

from app import values
from app.api import bodies, problems
from app.api.context import (
    SAFE_METHODS,
    authenticate,
    engine,
    is_api,
    refuse_viewer,
    unchecked_actor,
)
from app.api.views import (
    accounts,
    actions,
    alerts,
    artifacts,
    audit,
    batches,
    breakers,
    bulk,
    callbacks,
    definitions,
    destinations,
    erasures,
    exports,
    guards,
    health,
    reveals,
    runs,
    signals,
    statements,
    steps,
    summary,
    viewers,
)
from app.engine.core.engine import Engine

PREFIX = "/api/v1"
_VIEWS = (
    accounts,
    batches, erasures,
    runs, steps, artifacts, summary, exports, actions, bulk, definitions, viewers, audit,
    guards, callbacks, alerts, reveals, breakers, signals, statements, destinations,
)  # fmt: skip


class _ExactJson(JSONProvider):
    def dumps(self, obj: Any, **_: Any) -> str:
        return values.text(obj)

    def loads(self, s: str | bytes, **_: Any) -> Any:
        return values.parse(s)


class _Id(BaseConverter):
    regex = values.ID_PATTERN


class _Api(flask_smorest.Api):  # type: ignore[misc]
    ERROR_SCHEMA = problems.ProblemSchema

    def _register_responses(self) -> None:
        """Describe errors as problem documents. The library would give them the usual JSON type."""
        super()._register_responses()
        content = {problems.MEDIA_TYPE: {"schema": self.ERROR_SCHEMA}}
        problem = {"description": "A problem document.", "content": content}
        for name in ("DEFAULT_ERROR", HTTPStatus.UNPROCESSABLE_ENTITY.name):
            self.spec.components.response(name, problem, lazy=True)


def create_api(
    served: Engine,
    identify: Callable[[], ResponseReturnValue | None] | None = None,
) -> Flask:
    """Build the application.

    `identify` runs first in each request. It may answer the request, or set `g.actor` and
    `g.engine`.
    """
    app = Flask("app", static_folder=None)
    app.request_class = bodies.BoundedRequest
    app.json = _ExactJson(app)
    # No view or hook is async, and Flask would inspect each of them again for every request.
    app.ensure_sync = lambda func: func  # type: ignore[method-assign]
    app.url_map.converters["id"] = _Id
    app.extensions["counterfoil"] = served
    app.config.update(
        MAX_CONTENT_LENGTH=bodies.MAX_FORM_BYTES,  # A view raises this after authentication.
        API_TITLE="Counterfoil",
        API_VERSION="1",
        OPENAPI_VERSION="3.1.0",
    )
    api = _Api(app, spec_kwargs={"security": [{"token": []}]})
    api.spec.components.security_scheme("token", {"type": "http", "scheme": "bearer"})
    for view in _VIEWS:
        api.register_blueprint(view.blueprint, url_prefix=PREFIX)
    app.add_url_rule(f"{PREFIX}/openapi.json", "openapi", lambda: jsonify(api.spec.to_dict()))
    app.register_blueprint(health.blueprint)
    if identify:
        app.before_request(identify)
    app.before_request(_authorize)
    app.after_request(_add_headers)
    app.teardown_request(bodies.release_lock)
    problems.register(app)
    return app


def _authorize() -> None:
    if known := unchecked_actor():
        g.actor = known
    elif is_api() and not callbacks.is_callback_request():
        authenticate()
        if request.method not in SAFE_METHODS:
            refuse_viewer()  # Checked here, so that no route can forget it.


def _add_headers(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    if is_api():
        response.headers["Cache-Control"] = "no-store"
        # The time goes in a header, so that it does not change the ETag.
        response.headers["Counterfoil-Time"] = values.timestamp(engine().clock())
        if request.method == "GET" and response.status_code == 200 and not response.is_streamed:
            response.add_etag()
            response.make_conditional(request)
    return response
