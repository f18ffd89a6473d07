"""Definitions with an external adapter or a callback, and the requests that each receives."""

import base64
import itertools
import json
import uuid
from datetime import UTC, datetime

from standardwebhooks import Webhook

from tests.support.definitions import adapter, document

SECRET = "whsec_" + base64.b64encode(b"the destination's own secret").decode()
CALLBACK = {
    "secret": "{{ secret('HOOK') }}",
    "key": "{{ body.key }}",
    "succeeded": "{{ body.type == 'made' }}",
    "reference": "{{ body.id }}",
    "result": {"seat": "{{ body.seat }}"},
    "rejected": "{{ body.type == 'refused' }}",
    "reason": "{{ body.why }}",
}
_numbers = itertools.count(1)


def external(**changes):
    return {"effect": "a booking", "external": {}, "timeout": "10s", **changes}


def guarded(workflow=None, policy=None, **contract):
    """Workflow `w`, whose external step `book` a worker can withdraw by `cancel`."""
    undo = {"adapter": "cancel", "input": {"booking": "{{ reference }}"}}
    steps = {"book": {"adapter": "book", "revisable": ["amount"], "withdraw": undo}}
    adapters = {"book": external(**contract), "cancel": adapter("cancel")}
    return document(adapters, steps, workflow, policy)


class Delivery:
    """One delivery of a job, which uses the HTTP API without the client library."""

    def __init__(self, bench, who="operator", run="r", **asking):
        self._bench, self._who, self.id = bench, who, f"guard-{uuid.uuid4()}"
        self._asking = {"run": run, **(asking or {"workflow": "w", "input": {"amount": 1}})}
        self.ask()

    def ask(self):
        self.reply = self._bench.api("PUT", f"/guards/{self.id}", self._asking, self._who)
        self.answer, self.verdict = self.reply.json, self.reply.json.get("verdict")
        return self.answer

    def tell(self, outcome, who=None, **fields):
        body = {"run": self._asking["run"], "outcome": outcome, **fields}
        return self._bench.api("PUT", f"/guards/{self.id}/report", body, who or self._who)

    def report(self, outcome, **fields):
        reply = self.tell(outcome, **fields)
        assert reply.status == 200, reply.text
        return reply.json

    def overrun(self):
        body = {"run": self._asking["run"]}
        return self._bench.api("POST", f"/guards/{self.id}/overruns", body, self._who).json


def signed(body, message=None, secret=SECRET, at=None):
    """Return the body and the headers of a signed callback."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    message, at = message or f"msg-{next(_numbers)}", at or datetime.now(UTC)
    return content, {
        "webhook-id": message,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret).sign(message, at, content),
    }
