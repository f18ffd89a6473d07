"""An unreliable bank and a mail server, on loopback.

The bank's ledger is out/bank.csv, and each mail is kept in out/mail.
"""

import base64
import csv
import json
import os
import secrets
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

LEDGER, MAIL = Path("out/bank.csv"), Path("out/mail")
CLIENT = base64.b64encode(f"payouts:{os.environ['BANK_SECRET']}".encode()).decode()
TOKEN = secrets.token_hex()
CLOSED_ACCOUNT = "00104"
# What goes wrong with the first transfer to an account.
faults = {"00102": "reply lost", "00103": "request lost"}


def book(*row: str) -> None:
    with LEDGER.open("a", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(row)


class Bank(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = (self.path, self.headers["Authorization"])
        if request == ("/token", f"Basic {CLIENT}"):
            self.answer(200, access_token=TOKEN, token_type="Bearer", expires_in=300)
        elif request == ("/transfers", f"Bearer {TOKEN}"):
            self.transfer(**json.loads(body))
        else:
            self.answer(401, error="invalid_client")

    def transfer(self, account: str, amount: str, remittance: str) -> None:
        """Book a transfer, even if it repeats an earlier one. To return early is to hang up."""
        fault = faults.pop(account, None)
        if fault == "request lost":
            return
        if account == CLOSED_ACCOUNT:
            self.answer(422, error="The account is closed.")
            return
        reference = f"tr-{len(LEDGER.read_text().splitlines())}"
        book(reference, account, amount, "booked", remittance)
        if fault != "reply lost":
            self.answer(201, id=reference)

    def answer(self, status: int, **fields: object) -> None:
        body = json.dumps(fields).encode()
        self.send_response_only(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Mailbox(StreamRequestHandler):
    """Speaks just enough SMTP to accept every mail."""

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may hang up once its mail is accepted.
            self.converse()

    def converse(self) -> None:
        self.wfile.write(b"220 Ready\r\n")
        for line in self.rfile:
            command = line.strip().upper()
            if command == b"DATA":
                self.wfile.write(b"354 Go on\r\n")
                self.keep_message()
            self.wfile.write(b"221 Bye\r\n" if command == b"QUIT" else b"250 OK\r\n")

    def keep_message(self) -> None:
        message = b""
        for line in self.rfile:
            if line == b".\r\n":
                (MAIL / f"{uuid.uuid4()}.eml").write_bytes(message)
                return
            message += line.removeprefix(b".")


if __name__ == "__main__":
    MAIL.mkdir(parents=True, exist_ok=True)
    if not LEDGER.exists():
        book("Transfer id", "Account", "Amount", "Status", "Remittance")
    ThreadingTCPServer.allow_reuse_address = True
    mailbox = ThreadingTCPServer(("127.0.0.1", int(os.environ["SMTP_PORT"])), Mailbox)
    threading.Thread(target=mailbox.serve_forever, daemon=True).start()
    HTTPServer(("127.0.0.1", urlsplit(os.environ["BANK_URL"]).port), Bank).serve_forever()
