"""A stand-in for the payment provider and the warehouse. The tests use it too.

The card `declined` is refused. The card `lost-reply` is charged, and gets no reply.
"""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any


class Providers(HTTPServer):
    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.charges: list[dict[str, Any]] = []
        self.reservations: dict[str, dict[str, Any]] = {}  # By idempotency key.


class _Handler(BaseHTTPRequestHandler):
    server: Providers

    def do_GET(self) -> None:
        reservations = [*self.server.reservations.values()]
        self._reply(200, {"charges": self.server.charges, "reservations": reservations})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        charges, reservations = self.server.charges, self.server.reservations
        if self.path == "/reservations":
            new = {"id": f"rs-{len(reservations) + 1}", **body}
            self._reply(201, reservations.setdefault(self.headers["Idempotency-Key"], new))
        elif body["card"] == "declined":
            self._reply(402, {"error": "card_declined"})
        else:
            charges.append({"id": f"ch-{len(charges) + 1}", **body})
            if body["card"] != "lost-reply":
                self._reply(201, charges[-1])

    def _reply(self, status: int, document: dict[str, Any]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(f"{json.dumps(document)}\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the terminal for the shop's own output."""


if __name__ == "__main__":
    Providers(8001).serve_forever()
