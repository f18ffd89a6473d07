"""The scripted destination. Scenario mode reaches it by a function call, and has no network."""

import json
import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from app.adapters.rendering import Request
from app.adapters.transport import WITHHELD, Failure, Gate, Reply
from app.policy.model.enums import ErrorCode
from app.scenarios.ledger import Exchange, Ledger
from app.wording.phrases import series

BAD_ADDRESS, BAD_CARD = "Mill Lane", "expired-card"
_REJECTED = {
    ("address", BAD_ADDRESS): "the address has no house number",
    ("card", BAD_CARD): "the card has expired",
}
_KEY_HOLDS_FOR = 24 * 3600.0
_LATENCY = 1.0
_TIMED_OUT = Failure(ErrorCode.TIMED_OUT, "No reply came in time.")
_REFUSED = Failure(ErrorCode.CONNECTION_FAILED, "The connection was refused.")

Answer = tuple[Reply | Failure, str]


class Mishap(Enum):
    LOSE_REPLY = auto()
    LOSE_REQUEST = auto()
    REFUSE_CONNECTION = auto()
    RATE_LIMIT = auto()
    CRASH = auto()
    MAKE_TWICE = auto()


@dataclass
class _Fault:
    book: str
    mishap: Mishap
    run: str | None
    times: float
    until: float


@dataclass
class Destination:
    ledger: Ledger = field(default_factory=Ledger)
    _faults: list[_Fault] = field(default_factory=list)

    def fail(self, book: str, mishap: Mishap, run: str | None = None, times: int = 1) -> None:
        """Make the next writes to this book suffer the mishap. Faults apply in the order given."""
        self._faults.append(_Fault(book, mishap, run, times, math.inf))

    def fail_until(self, until: float, book: str, mishap: Mishap, run: str | None = None) -> None:
        self._faults.append(_Fault(book, mishap, run, math.inf, until))

    def answer(self, request: Request, gate: Gate, now: float) -> Answer:
        url = urlsplit(request.url)
        book, _, reference = url.path.strip("/").partition("/")
        body = json.loads(request.body or "{}")
        fault = self._next_fault(book, body["for"], now) if request.method == "POST" else None
        if fault and fault.mishap is Mishap.REFUSE_CONNECTION:
            return _REFUSED, "Never arrived: the connection was refused."
        if not gate.enter():
            return WITHHELD, "Never left the worker."
        if request.method == "POST":
            return self._write_with_fault(fault, book, request, body, now)
        if reference:
            return self._progress(unquote(reference), now)
        found = [each.reference for each in self.ledger.under(book, parse_qs(url.query)["key"][0])]
        return _reply(200, ids=found), f"Wrote nothing, and listed {series(found)}."

    def _next_fault(self, book: str, run: str, now: float) -> _Fault | None:
        for fault in self._faults:
            if (
                fault.book == book
                and fault.run in (None, run)
                and fault.times
                and now < fault.until
            ):
                fault.times -= 1
                return fault
        return None

    def _write_with_fault(
        self, fault: _Fault | None, book: str, request: Request, body: Any, now: float
    ) -> Answer:
        if fault is None:
            return self._write(book, request, body, now)
        match fault.mishap:
            case Mishap.LOSE_REQUEST:
                return _TIMED_OUT, "Lost on its way there. Nothing was made."
            case Mishap.CRASH:
                return _reply(500, error="out of memory"), "Crashed. Nothing was made."
            case Mishap.RATE_LIMIT:
                wait = {"Retry-After": str(math.ceil(fault.until - now))}
                return Reply(429, wait, b"{}"), "Rate limited. Nothing was made."
        times = 2 if fault.mishap is Mishap.MAKE_TWICE else 1
        accounts = [self._write(book, request, body, now)[1] for _ in range(times)]
        return _TIMED_OUT, " ".join([*accounts, "The reply was lost."])

    def _write(self, book: str, request: Request, body: Any, now: float) -> Answer:
        if book == "documents":
            return _reply(200, document=f"invoice-{body['for']}.pdf"), "Computed. Nothing is kept."
        for (name, value), reason in _REJECTED.items():
            if body.get(name) == value:
                return _reply(422, error=reason), f"Rejected: {reason}."
        deduplicated = request.headers.get("Idempotency-Key")
        for first in self.ledger.under(book, deduplicated) if deduplicated else ():
            if now < first.made_at + _KEY_HOLDS_FOR:
                account = f"Knew the key, made nothing, and named {first.reference} again."
                return _reply(200, id=first.reference), account
        key = deduplicated or request.headers.get("Request-Key")
        made = self.ledger.make(book, body["for"], key, now, body.get("undoes"))
        is_queued = made.done_at > now
        account = f"{'Queued' if is_queued else 'Made'} {made.reference}."
        return _reply(202 if is_queued else 201, id=made.reference), account

    def _progress(self, reference: str, now: float) -> Answer:
        effect = self.ledger.named(reference)
        if effect is None:
            return _reply(404, error="not found"), f"Wrote nothing, and knew of no {reference}."
        state = "done" if now >= effect.done_at else "queued"
        return _reply(200, state=state), f"Wrote nothing, and said that {reference} is {state}."


@dataclass
class ScriptedTransport:
    """The transport of one attempt. It keeps its own time, since the calls of a batch overlap."""

    destination: Destination
    key: str
    time: float

    def now(self) -> float:
        return self.time

    async def exchange(self, request: Request, timeout: float, gate: Gate) -> Reply | Failure:
        answer, account = self.destination.answer(request, gate, self.time)
        exchange = Exchange(self.time, request.method, request.url, self.key, account)
        self.destination.ledger.exchanges.append(exchange)
        self.time += timeout if answer is _TIMED_OUT else _LATENCY
        return answer


def _reply(status: int, **members: Any) -> Reply:
    return Reply(status, {}, json.dumps(members).encode())
