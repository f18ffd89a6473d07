"""Serves the ordinary pages and API from a visitor's own copy.

A copy lives under a path prefix, /scenarios/NAME/COPY/SEAT, so the console needs to know nothing
about it, and one browser can have several open.
"""

import re
import secrets
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Response, g, redirect, request, session
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf

from app.api.bodies import MAX_FORM_BYTES
from app.api.context import SAFE_METHODS, holding, is_api
from app.api.problems import Problem
from app.scenarios.copies import Copies, Copy
from app.scenarios.drills import colleague_acts
from app.scenarios.scenario import Seat, Surprise

INDEX = "/scenarios"
_PREFIX = re.compile(rf"{INDEX}/([a-z-]+)/([0-9a-f]+)/({'|'.join(Seat)})(?=/|$)")
_VISIT = "counterfoil.visit"
_ANYWHERE = ("assets", "scenario_files")
_GONE = "That copy has been removed, or was opened in another browser."


def mounted(inner: WSGIApplication, copies: Copies) -> WSGIApplication:
    def application(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        copies.sweep()
        found = _PREFIX.match(environ["PATH_INFO"])
        if found is None:
            return inner(environ, start)
        environ["SCRIPT_NAME"], environ["PATH_INFO"] = found[0], found.string[found.end() :] or "/"
        with holding(copies.using(found[2]), environ) as copy:
            environ[_VISIT] = found[1], copy, Seat(found[3])
            return inner(environ, start)

    return application


def root_of(copy: Copy, seat: Seat) -> str:
    return f"{INDEX}/{copy.scenario.name}/{copy.id}/{seat}"


def visitor() -> str:
    # Do this when the cookie is first set, so that no tab overwrites another's token.
    generate_csrf()
    found: str = session.setdefault("visitor", secrets.token_hex(16))
    return found


def current_copy() -> Copy:
    copy: Copy = g.copy
    return copy


def admit(copies: Copies) -> ResponseReturnValue | None:
    """Set the request's engine and actor. A visitor without a copy of their own gets neither."""
    if request.blueprint in _ANYWHERE:
        return None
    if _VISIT not in request.environ:
        is_open = request.blueprint == "index" or request.endpoint in (None, "health.serving")
        return None if is_open or is_api() else redirect(INDEX)
    name, copy, seat = request.environ[_VISIT]
    if copy is None or copy.visitor != session.get("visitor"):
        if is_api() or request.method != "GET":
            raise Problem(404, "not_found", _GONE)
        return redirect(f"{INDEX}?gone={name}")
    if request.blueprint == "index":
        return redirect(INDEX)  # Opening one copy while holding another could deadlock.
    if (request.content_length or 0) > MAX_FORM_BYTES:  # Nobody here has signed in.
        raise Problem(413, "body_too_large", "In a scenario, a body is limited to 256 KiB.")
    if _is_change() and copy.is_full:
        raise Problem(409, "copy_full", "This copy is full. Reset the scenario.")
    copies.touch(copy)
    g.copy, g.seat, g.engine, g.actor = copy, seat, copy.stage.engine, seat.actor
    return None


def let_colleague_act_first() -> None:
    if _triggers(Surprise.COLLEAGUE_ACTS_FIRST):
        colleague_acts(g.copy.stage, g.copy.scenario.drill)


def run_worker(response: Response) -> Response:
    """Run the worker before the reply is sent, so that nobody waits and nothing races."""
    if "copy" not in g or not (is_api() and _is_change()) or response.status_code >= 300:
        return response
    g.copy.stage.work()
    if _triggers(Surprise.REPLY_IS_LOST):
        # Answer as a proxy would. A browser may resend by itself if the connection is just cut.
        return Response("The scenario has lost this reply.", 504, mimetype="text/plain")
    return response


def _triggers(surprise: Surprise) -> bool:
    if "copy" not in g or g.copy.surprise is not surprise:
        return False
    if request.blueprint != "actions" or request.method != "POST":
        return False
    g.copy.surprise = None
    return True


def _is_change() -> bool:
    return request.method not in SAFE_METHODS and request.blueprint != "viewers"
