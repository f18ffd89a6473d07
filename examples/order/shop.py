"""A warehouse, a card processor and a mail service, on loopback.

Every effect is a line of out/ledger.txt. The reply to each new effect but a mail is lost.
"""

import json
import os
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

LEDGER = Path("out/ledger.txt")
WAREHOUSE = ("reserve", "unreserve", "wrap")
ids_by_key: dict[str, list[str]] = defaultdict(list)


def record(action: str, fields: dict[str, object]) -> str:
    """Add an effect to the ledger, and return its id."""
    number = len(LEDGER.read_text().splitlines()) + 1
    with LEDGER.open("a") as file:
        print(f"e-{number}", action, *(f"{name}={v}" for name, v in fields.items()), file=file)
    return f"e-{number}"


class Shop(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        fields = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        action, ids = self.path[1:], ids_by_key[self.headers["Idempotency-Key"]]
        if action in WAREHOUSE and ids:
            self.answer(200, id=ids[0])
        elif fields.get("card") == "card-declined":
            self.answer(402, error="The card was declined.")
        else:
            ids.append(record(action, fields))
            if action == "mail":
                self.answer(201, id=ids[-1])

    def do_GET(self) -> None:
        [key] = parse_qs(urlsplit(self.path).query)["key"]
        self.answer(200, ids=ids_by_key[key])

    def answer(self, status: int, **fields: object) -> None:
        body = json.dumps(fields).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    LEDGER.parent.mkdir(exist_ok=True)
    LEDGER.touch()
    HTTPServer(("127.0.0.1", urlsplit(os.environ["SHOP_URL"]).port), Shop).serve_forever()
