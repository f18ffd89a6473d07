"""Injects lost requests, lost replies and rate limits. None of them breaks a contract."""

import contextlib
import socket
import threading
from collections import Counter

from flask import Flask, Response, g, request

from app.demo.destinations import field
from app.demo.orders import Fault, fault_for

_RETRY_AFTER = {"/courier/bookings": 20}
_USUAL_RETRY_AFTER = 2


def inject(application: Flask) -> None:
    seen, counting = Counter[tuple[str, str]](), threading.Lock()

    @application.before_request
    def before_the_effect() -> Response | None:
        if request.method != "POST" or request.url_rule is None:
            return None
        write = (field("order"), request.path)
        with counting:
            g.fault = fault_for(*write, seen[write])
            seen[write] += 1
        if g.fault is Fault.RATE_LIMIT:
            wait = _RETRY_AFTER.get(request.path, _USUAL_RETRY_AFTER)
            return Response("Too many requests.", 429, {"Retry-After": str(wait)})
        return Response(status=503) if g.fault is Fault.LOSE_REQUEST else None

    @application.after_request
    def after_the_effect(response: Response) -> Response:
        # The caller cannot tell a lost request from a lost reply.
        if g.get("fault") in (Fault.LOSE_REQUEST, Fault.LOSE_REPLY):
            with contextlib.suppress(OSError):
                request.environ["gunicorn.socket"].shutdown(socket.SHUT_RDWR)
        return response
