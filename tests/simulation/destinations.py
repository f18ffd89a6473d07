"""Destinations that keep their contracts, fail in every other way, and keep their own ledger."""

import json
import math
from collections import defaultdict
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from app.adapters.transport import Failure, Reply
from app.policy.classify.bodies import Integrity
from app.policy.model.enums import ErrorCode
from tests.simulation.editions import KEY_LIFE, LAG, REFUSAL, SERVICES, TIMEOUT
from tests.support.keys import step_of

# The first two are one account's old and new secret.
ACCOUNTS = {"sesame-first-71c2": "ours", "sesame-second-09be": "ours", "sesame-third-55da": "other"}
WRITE_FATES = (
    *("done", "reply_lost", "request_lost", "rejected", "rejection_lost"),
    *("limited", "busy"),
)
_CACHE_LIFE = 90
_WAITS = (None, 20, 20, 90, 90, 700, 200_000)


@dataclass(frozen=True)
class Effect:
    reference: str
    place: tuple  # The host, route, service and account that hold it.
    key: str
    target: str | None
    visible_at: float
    decided_at: float  # When queued work is done or refused.
    refused: bool

    def is_live(self, now):
        return not (self.refused and self.decided_at <= now)

    def is_done(self, now):
        return not self.refused and self.decided_at <= now


@dataclass
class Exchange:
    """One request and what really happened to it, whatever its worker observes."""

    place: tuple
    answer: Reply | Failure | None = None
    arrives_at: float = 0.0
    ends_at: float = 0.0
    effect: Effect | None = None
    is_replay: bool = False
    is_listing: bool = False
    listed_at: float = 0.0  # Earlier than the request, if a cache answered.
    wait: float | None = None


def _reply(status, body, **headers):
    return Reply(status, headers, json.dumps(body).encode())


class Destinations:
    def __init__(self, chance):
        self.chance = chance
        self.ledger = defaultdict(list)  # By "RUN/STEP".
        self.fates = [
            chance.choice(odds) for odds in ((1, 2, 4), (1, 4), *[(0, 1, 3)] * 3, *[(0, 0, 2)] * 2)
        ]
        self.durations = (0.1, 0.1, 1.0, TIMEOUT)
        self.query_trouble = chance.choice((0, 0.3, 0.6))
        self.refusals = chance.choice((0, 0.3, 0.7))
        self.announcements = []  # Callbacks: from when, for which adapter, and the body.
        self.caching = chance.choice((None, None, "Age", "Cache-Control"))
        self._cached = {}
        self._keys = {}
        self._made = 0

    def recover(self):
        self.fates, self.query_trouble = [1, 0, 0, 0, 0, 0, 0], 0
        self.caching = None

    def serve(self, request, now):
        url = urlsplit(request.url)
        _, route, name, *reference = url.path.split("/")
        secret = request.headers["Authorization"]
        exchange = Exchange((url.netloc, route, name, ACCOUNTS[secret]))
        exchange.ends_at = now + self.chance.choice(self.durations)
        arrives_at = exchange.arrives_at = self.chance.choice((now, exchange.ends_at))
        if request.method == "POST":
            self._write(exchange, request, arrives_at)
        elif self.chance.random() < self.query_trouble:
            exchange.answer = self._no_answer(secret)
            if named := getattr(exchange.answer, "headers", None):
                exchange.wait = float(named.get("Retry-After", 0))
        elif reference:
            exchange.answer = self._progress(exchange.place, reference[0], arrives_at)
        else:
            self._list_or_recall(exchange, parse_qs(url.query)["key"][0], arrives_at)
        return exchange

    def enter_by_hand(self, step, reference, target):
        self.ledger[step].append(Effect(reference, (), "", target, 0.0, 0.0, refused=False))

    def _make(self, place, key, target, visible_at):
        service = SERVICES[place[2]]
        self._made += 1
        effect = Effect(
            f"{place[2]}-{self._made}",
            place,
            key,
            target,
            visible_at,
            visible_at + self.chance.choice((0, 20, 100)) if service.queues else 0.0,
            service.queues and self.chance.random() < self.refusals,
        )
        self.ledger[step_of(key)].append(effect)
        return effect

    def _write(self, exchange, request, arrives_at):
        (fate,) = self.chance.choices(WRITE_FATES, self.fates)
        secret = request.headers["Authorization"]
        if fate == "limited":
            exchange.wait = self.chance.choice(_WAITS)
            named = {"Retry-After": str(exchange.wait)} if exchange.wait else {}
            exchange.answer = _reply(429, {}, **named)
            return
        if fate == "busy":
            exchange.answer = _reply(503, {"error": "Busy"})
            return
        if fate != "request_lost":
            self._carry_out(exchange, request, arrives_at, fate)
        if fate.endswith("lost"):
            exchange.answer = self._unclear(secret)
        if SERVICES[exchange.place[2]].in_words and isinstance(exchange.answer, Reply):
            exchange.answer = self._in_words(exchange.answer, is_lost=fate.endswith("lost"))

    def _in_words(self, answer, is_lost):
        """Answer in words. Every reply has an id in a header, so only the body shows success."""
        headers = {**answer.headers, "Request-Id": "of-the-gateway"}
        if is_lost:
            refusal = json.dumps({"error": REFUSAL}, ensure_ascii=False)
            body, charset, integrity = self.chance.choice(
                (
                    (b"<html>Down for maintenance</html>", "utf-8", Integrity.WHOLE),
                    (refusal.encode("latin-1"), "utf-8", Integrity.WHOLE),
                    (refusal.encode(), "utf-16", Integrity.WHOLE),
                    (b'{"ok": true}', "utf-8", Integrity.UNREADABLE),
                    (b'{"ok": fal', "utf-8", Integrity.UNMARKED),
                )
            )
            headers["Content-Type"] = f"application/json; charset={charset}"
            return Reply(200, headers, body, integrity=integrity)
        if answer.status not in (201, 422):
            return answer
        body = json.loads(answer.body)
        if answer.status == 201:
            headers["Request-Id"] = body["id"]
        else:
            body["error"] = REFUSAL
        label, codec = self.chance.choice(
            (("utf-8", "utf-8"), ("iso-8859-1", "latin-1"), ("utf-8", "utf-16"), ("", "utf-8-sig"))
        )
        headers["Content-Type"] = f"application/json; charset={label}".removesuffix("; charset=")
        return Reply(200, headers, json.dumps(body, ensure_ascii=False).encode(codec))

    def _carry_out(self, exchange, request, arrives_at, fate):
        key, place = request.headers["Key"], exchange.place
        service, given = SERVICES[place[2]], json.loads(request.body)["input"]
        if service.keyed and (held := self._keys.get((place, key))):
            began_at, ready_at, status, body = held
            if arrives_at < ready_at:
                exchange.answer = _reply(409, {"error": "Still running"})
                return
            if arrives_at < began_at + KEY_LIFE:
                exchange.answer, exchange.is_replay = _reply(status, body, Replayed="true"), True
                return
        ready_at = arrives_at
        if fate.startswith("reject") or "typo" in given:
            # A stored reply must not echo a secret: once that is replaced, nobody can redact it.
            whom = "you" if service.keyed else request.headers["Authorization"]
            status, body = 422, {"error": f"Refused for {whom}"}
        elif service.mode != "write":
            status, body = 200, {"id": f"output-{given['amount']}", **given}
        else:
            # A write that was cut off may commit late, and any write may be listed late.
            visible_at = exchange.ends_at + self.chance.choice((0, 0, 5, LAG - 0.5))
            ready_at = self.chance.choice((ready_at, visible_at)) if fate != "done" else ready_at
            exchange.effect = self._make(place, key, given.get("target"), visible_at)
            status, body = 201, {"id": exchange.effect.reference, **given}
        if service.calls_back:
            self._announce(place[2], key, exchange.effect, arrives_at)
        self._keys[place, key] = (arrives_at, ready_at, status, body)
        exchange.answer = _reply(status, body)

    def _announce(self, adapter, key, effect, now):
        kind = "made" if effect and not effect.refused else "refused"
        body = {"type": kind, "key": key, "id": effect and effect.reference, "seat": "4A"}
        self.announcements.append((max(now, effect.decided_at if effect else 0), adapter, body))

    def _unclear(self, secret):
        return self.chance.choice(
            (
                Failure(ErrorCode.TIMED_OUT, "No reply in time."),
                Failure(ErrorCode.CONNECTION_LOST, "The connection was cut."),
                Failure(ErrorCode.REPLY_TOO_LARGE, "Too large.", 200),
                _reply(500, {"error": f"Failed for {secret}"}),
                _reply(404, {}),
                Reply(504, {}, b"<html>Gateway Time-out</html>"),
                _reply(502, {}),
                _reply(303, {}, Location="/elsewhere"),
                _reply(200, {"id": None}),
                Reply(200, {}, b"<html>Sign in</html>"),
            )
        )

    def _no_answer(self, secret):
        """Return a reply that is no answer, but could be mistaken for an empty list."""
        return self.chance.choice(
            (
                self._unclear(secret),
                *[_reply(200, {"data": [], "more": True})] * 2,
                _reply(200, {"data": None, "more": False}),
                _reply(200, {"data": []}),
                _reply(503, {"data": [], "more": False}),
                _reply(200, {"data": [], "more": False}, Link='<?page=2>; rel="next"'),
                Reply(200, {}, b'{"data": [], "more": false}', integrity=Integrity.UNREADABLE),
                _reply(429, {"data": [], "more": False}, **{"Retry-After": "45"}),
            )
        )

    def _list_or_recall(self, exchange, key, now):
        """Answer a lookup. A cache may ignore `no-cache`, but then gives `Age` or `max-age`."""
        listed_at, answer = self._cached.get((exchange.place, key), (-math.inf, None))
        if not self.caching or now - listed_at > _CACHE_LIFE:
            listed_at, answer = now, self._list(exchange.place, key, now)
            self._cached[exchange.place, key] = listed_at, answer
        said = {"Age": str(math.ceil(now - listed_at)), "Cache-Control": f"max-age={_CACHE_LIFE}"}
        headers = {self.caching: said[self.caching]} if self.caching else {}
        exchange.is_listing, exchange.listed_at = True, listed_at
        exchange.answer = Reply(200, headers, answer.body)

    def _list(self, place, key, now):
        found = [
            {"id": effect.reference}
            for effect in self.ledger[step_of(key)]
            if (effect.place, effect.key) == (place, key) and effect.visible_at <= now
        ]
        return _reply(200, {"data": found, "more": False})

    def _progress(self, place, reference, now):
        for effect in (effect for effects in self.ledger.values() for effect in effects):
            if (effect.place, effect.reference) == (place, reference):
                verdict = "refused" if effect.refused else "done"
                return _reply(200, {"status": verdict if effect.decided_at <= now else "open"})
        return _reply(404, {})
