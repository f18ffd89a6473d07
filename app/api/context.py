"""What every view uses: the engine, the authenticated caller and the blueprint class."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial, wraps
from typing import Any, Protocol, TypeVar
from wsgiref.types import WSGIEnvironment

import flask_smorest
from flask import current_app, g, request
from marshmallow import RAISE, Schema
from webargs.core import missing
from webargs.flaskparser import FlaskParser

from app.api import bodies
from app.api.problems import Problem
from app.api.schemas.dumping import dumper
from app.engine.core.engine import Engine
from app.policy.access import Actor
from app.policy.model.enums import Role
from app.storage.accounts import accounts

T = TypeVar("T")
View = Callable[..., Any]
# Set in the WSGI environment by a command that calls the API in its own process.
LOCAL_ACTOR = "counterfoil.actor"
# Set there by the web server: a context manager in which a request does not count as running.
WITHOUT_SLOT = "counterfoil.without_slot"
_CHECKS_TOKEN = "checks_token"  # The attribute that `checks_token_in_transaction` gives a view.
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")


def engine() -> Engine:
    found: Engine = g.get("engine") or current_app.extensions["counterfoil"]
    return found


def actor(at_least: Role = Role.INITIATOR) -> Actor:
    found: Actor = g.actor
    if not found.is_at_least(at_least):
        raise Problem(
            403, "forbidden", f"This needs the role {at_least}, and yours is {found.role}."
        )
    return found


def is_api() -> bool:
    return request.path.startswith("/api/")


def without_slot(environ: WSGIEnvironment) -> AbstractContextManager[None]:
    """Let the web server run another request while this one waits."""
    found: AbstractContextManager[None] = environ.get(WITHOUT_SLOT, nullcontext)()
    return found


@contextmanager
def holding(lock: AbstractContextManager[T], environ: WSGIEnvironment) -> Iterator[T]:
    """Hold a lock, and let the web server run another request during the wait for it."""
    with ExitStack() as stack:
        with without_slot(environ):
            held = stack.enter_context(lock)
        yield held


def refuse_viewer() -> None:
    if not actor().may_change:
        raise Problem(403, "forbidden", "The role viewer can read, and can change nothing.")


def bearer_token() -> str | None:
    given = request.authorization
    return given.token if given and given.type == "bearer" and given.token else None


def authenticate() -> None:
    """Identify the caller from the store, so that a revoked token fails at once."""
    found = request.environ.get(LOCAL_ACTOR) or g.get("actor")
    if token := bearer_token():
        digest, known = accounts.digest_of(token), engine().token_holders
        known.pop(digest, None)
        holder_of = partial(accounts.holder_of, digest=digest, now=engine().clock())
        if (found := engine().store.query_once(holder_of)) and found.may_change:
            known[digest] = replace(found, unchecked_token=digest)
    if found is None:
        advice = "Sign in, or send a valid token as `Authorization: Bearer`."
        cause = " This one is unknown, revoked or expired, or its account is disabled."
        raise Problem(401, "unauthorized", advice + cause if token else advice)
    g.actor = found


def checks_token_in_transaction(view: View) -> View:
    """Spare a view the query for a token that was valid before. It must be the outermost wrapper.

    This is only for a view whose every success comes from `run_requests`, which checks the token
    once for a group of requests. Any other answer waits for the usual check.
    """

    @wraps(view)
    def checked(**arguments: Any) -> Any:
        try:
            return view(**arguments)
        except Exception:
            if g.actor.unchecked_token:
                authenticate()
            raise

    vars(checked)[_CHECKS_TOKEN] = True
    return checked


def unchecked_actor() -> Actor | None:
    """Return the caller, if their token was valid before and the view will check it again."""
    view, token = current_app.view_functions.get(request.endpoint or ""), bearer_token()
    if token and hasattr(view, _CHECKS_TOKEN) and request.method not in SAFE_METHODS:
        return engine().token_holders.get(accounts.digest_of(token))
    return None


class _Decorator(Protocol):
    def __call__(self, *arguments: Any, **options: Any) -> Callable[[View], View]: ...


class _Parser(FlaskParser):
    # Refuse unknown parameters. A misspelt filter would otherwise match everything.
    DEFAULT_UNKNOWN_BY_LOCATION = {"json": RAISE, "query": RAISE}

    def load_json(self, req: Any, schema: Any) -> Any:
        body = bodies.content(bodies.MAX_BYTES, "A request's body")
        return bodies.parse(body, schema) if body else missing


class Blueprint(flask_smorest.Blueprint):  # type: ignore[misc]
    ARGUMENTS_PARSER = _Parser()
    # flask-smorest has no type annotations.
    get: _Decorator
    post: _Decorator
    put: _Decorator
    delete: _Decorator
    alt_response: _Decorator
    doc: _Decorator
    before_request: Callable[[View], View]

    def arguments(self, schema: type[Schema], **options: Any) -> Callable[[View], View]:
        # Given the class, webargs would build the schema again for each request.
        decorator: Callable[[View], View] = super().arguments(schema(), **options)
        return decorator

    def response(self, status: int, schema: Any = None, **options: Any) -> Callable[[View], View]:
        if isinstance(schema, type):
            schema = schema()
            schema.dump = dumper(schema)
        decorator: Callable[[View], View] = super().response(status, schema, **options)
        return decorator
