"""A destination that makes a transfer for each valid request, and recognises no repeat."""

from collections import Counter

from tests.support.definitions import adapter, document
from tests.support.destination import reply

CORRECT = {"amount": "{{ input.amount }}", "to": "{{ input.payee }}"}
MISTYPED = {"amount": "{{ input.amount }}", "too": "{{ input.payee }}"}
PAYMENT = {"amount": 5, "payee": "ann"}


def payouts(input=CORRECT, workflow=None, policy=None, **contract):
    steps = {"book": {"adapter": "book", "input": input, "revisable": ["amount"]}}
    return document({"book": adapter("book", **contract)}, steps, workflow, policy)


class Bank:
    def __init__(self, destination):
        self.destination, self.ledger, self.fates = destination, [], {}
        self.extra = {}  # More fields for each reply to a transfer.
        destination.on("POST /book", self._transfer)
        destination.on("GET /book", self._find)

    @property
    def paid(self):
        """How many transfers each run has made."""
        return Counter(key.partition(".")[0] for key, _ in self.ledger)

    def _transfer(self, request):
        key = request.headers["Idempotency-Key"]
        fate = self.fates.pop(key.partition(".")[0], None)
        if fate == "request_lost":
            return None
        if "to" not in request.json:
            return reply(422, {"error": "No payee"})
        if request.json["to"] == "closed":
            return reply(400, {"error": "Account closed"})
        self.ledger.append((key, reference := f"t-{len(self.ledger) + 1}"))
        body = {"id": reference, "status": "booked", **self.extra}
        return None if fate == "reply_lost" else reply(201, body, Transfer=reference)

    def _find(self, request):
        found = [{"id": made} for key, made in self.ledger if [key] == request.query.get("key")]
        return reply(200, {"data": found})
