"""A payment provider for Counterfoil's quick start. It listens on the port of PROVIDER_URL.

It writes each new charge to charges.txt and then hangs up, so the caller never gets the reply.

POST /charges         charges the card on every request.
POST /keyed-charges   answers a repeated Idempotency-Key with the first charge.
"""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import urlsplit

LEDGER = Path("charges.txt")


def charge(order: str, cents: int, key: str) -> None:
    number = len(LEDGER.read_text().splitlines()) + 1
    with LEDGER.open("a") as file:
        print(f"ch-{number}  {order}  {cents} cents  {key}".rstrip(), file=file)


def find(key: str) -> str | None:
    """Return the id of the charge that was made under this key."""
    rows = [line.split() for line in LEDGER.read_text().splitlines()]
    return next((row[0] for row in rows if row[-1] == key), None)


class Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers["Idempotency-Key"] if self.path == "/keyed-charges" else ""
        if found := find(key):
            self.answer(json.dumps({"id": found}).encode())
        else:
            charge(body["order"], body["cents"], key)  # Returning with no answer hangs up.

    def answer(self, body: bytes) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = urlsplit(os.environ.get("PROVIDER_URL", "")).port
    if port is None:
        raise SystemExit("Set PROVIDER_URL first, for example to http://127.0.0.1:8431.")
    LEDGER.touch()
    HTTPServer(("127.0.0.1", port), Provider).serve_forever()
