"""The warehouse, payment provider, courier and messaging provider that `shop.yaml` describes."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from flask import Blueprint, Response, abort, request

from app.demo import ledger
from app.demo.keyed import Reply, reply_once

DECLINED_CARD = "test-card-declined"
_POSTCODE = re.compile(r"\b\d{5}\b")

Write = Callable[[Connection], Reply]


def destinations(database: Path) -> Blueprint:
    def keyed(write: Write) -> Response:
        return reply_once(database, write)

    def unkeyed(write: Write) -> Reply:
        """Perform a write without deduplication, so that every request takes effect."""
        with ledger.transaction(database) as conn:
            return write(conn)

    def look_up(kind: str) -> Reply:
        with ledger.transaction(database) as conn:
            found = ledger.find(conn, kind=kind, key=request.args["key"])
        return {"ids": [effect.reference for effect in found]}, 200

    def progress(reference: str) -> Reply:
        with ledger.transaction(database) as conn:
            found = ledger.find(conn, kind="message", reference=reference) or abort(404)
        return {"state": found[0].state}, 200

    routes: dict[str, Callable[..., Response | Reply]] = {
        "POST /warehouse/holds": partial(unkeyed, _hold),
        "GET /warehouse/holds": partial(look_up, "hold"),
        "POST /warehouse/releases": partial(keyed, partial(_undo, "release", "hold")),
        "POST /payments/charges": partial(keyed, _charge),
        "POST /payments/refunds": partial(keyed, partial(_undo, "refund", "charge")),
        "POST /courier/bookings": partial(unkeyed, _book),
        "POST /courier/cancellations": partial(unkeyed, partial(_undo, "cancellation", "booking")),
        "GET /courier/cancellations": partial(look_up, "cancellation"),
        "POST /messaging/messages": partial(keyed, _queue_message),
        "GET /messaging/messages/<reference>": progress,
    }
    blueprint = Blueprint("destinations", __name__)
    for route, view in routes.items():
        method, path = route.split()
        blueprint.add_url_rule(path, route, view, methods=[method])
    return blueprint


def field(name: str) -> str:
    """Return a field of the request's body."""
    body = request.get_json()
    if not isinstance(body, dict) or name not in body:
        abort(400, f"The body needs `{name}`.")
    return str(body[name])


def _hold(conn: Connection) -> Reply:
    return {"id": _add(conn, "hold", field("item"))}, 201


def _charge(conn: Connection) -> Reply:
    if field("card") == DECLINED_CARD:
        return {"error": "The card was declined. Use another card."}, 402
    return {"id": _add(conn, "charge", f"{field('cents')} cents from {field('card')}")}, 201


def _book(conn: Connection) -> Reply:
    if not _POSTCODE.search(field("address")):
        return {"error": "The address has no five-digit postcode."}, 422
    return {"id": _add(conn, "booking", field("address"))}, 201


def _queue_message(conn: Connection) -> Reply:
    return {"id": _add(conn, "message", field("text"))}, 202


def _undo(kind: str, target_kind: str, conn: Connection) -> Reply:
    target = field(target_kind)
    found = ledger.find(conn, kind=target_kind, reference=target, order=field("order"))
    if not found or found[0].undone:
        return {"error": f"This order has no open {target_kind} {target}."}, 422
    return {"id": _add(conn, kind, f"of {target}", target)}, 201


def _add(conn: Connection, kind: str, detail: str, target: str | None = None) -> str:
    key = request.headers.get("Idempotency-Key") or request.headers.get("Request-Key")
    return ledger.add(conn, kind, field("order"), detail, key, target)
