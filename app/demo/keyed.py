"""An endpoint that is safe to repeat: the key, the effect and the reply commit together."""

import hashlib
import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from flask import Response, request

Reply = tuple[dict[str, Any], int]

SCHEMA = """
CREATE TABLE IF NOT EXISTS replies (
    key TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL,
    status INTEGER NOT NULL,
    body TEXT NOT NULL
)
"""


def reply_once(database: Path, perform: Callable[[sqlite3.Connection], Reply]) -> Response:
    """Answer the current request. `perform` must make its whole effect through the connection."""
    key = request.headers.get("Idempotency-Key")
    if not key:
        return _json(json.dumps({"error": "Send an Idempotency-Key header."}), 400)
    fingerprint = hashlib.sha256(f"{request.path}\n".encode() + request.get_data()).hexdigest()

    with closing(sqlite3.connect(database, timeout=30)) as conn, conn:
        # The lock comes before the read, so a concurrent repeat waits and then finds the reply.
        conn.execute("BEGIN IMMEDIATE")
        query = "SELECT fingerprint, status, body FROM replies WHERE key = ?"
        stored = conn.execute(query, (key,)).fetchone()
        if stored is None:
            result, status = perform(conn)
            body = json.dumps(result)
            row = (key, fingerprint, status, body)
            conn.execute("INSERT INTO replies VALUES (?, ?, ?, ?)", row)
            return _json(body, status)  # Leaving the block commits, before any byte is sent.

    first_fingerprint, status, body = stored
    if fingerprint != first_fingerprint:
        return _json(json.dumps({"error": "This key was used for another request."}), 409)
    return _json(body, status, {"Idempotent-Replayed": "true"})


def _json(body: str, status: int, headers: dict[str, str] | None = None) -> Response:
    return Response(body, status, headers, mimetype="application/json")
