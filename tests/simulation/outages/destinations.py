"""Destinations that go down for a time or flap, and that may always fail some steps."""

from collections import defaultdict
from dataclasses import replace
from urllib.parse import urlsplit

from app.adapters.transport import Failure, Reply
from app.policy.model.enums import ErrorCode
from tests.simulation.destinations import WRITE_FATES, Destinations, Exchange, step_of
from tests.simulation.editions import TIMEOUT
from tests.simulation.outages.tokens import TokenServer
from tests.simulation.workers import SETTINGS

_TROUBLES = ("busy", "gateway", "hang", "refuse")
# A gateway's error and a hang leave it open whether the write was carried out.
_EITHER = {"reply_lost": 1, "request_lost": 1}
_FATES = {"busy": {"busy": 1}, "gateway": _EITHER, "hang": _EITHER, "broken": {"request_lost": 1}}
_ANSWERS = {
    "busy": Reply(503, {}, b'{"error": "Busy"}'),
    "gateway": Reply(503, {}, b"<html>Service Unavailable</html>"),
    "hang": Failure(ErrorCode.TIMED_OUT, "No reply in time."),
    "broken": Reply(500, {}, b"{}"),
}


def _adapter_of(request):
    return urlsplit(request.url).path.split("/")[2]


class FailingDestinations(Destinations):
    def __init__(self, story, adapters):
        super().__init__(story.chance)
        self.story, self.caching = story, None
        self.tokens = TokenServer(story)
        self.broken = set()  # The steps that always fail.
        self.arrivals = defaultdict(list)  # When each request arrived, by adapter.
        self._outages = {name: [*self._plan(story.now)] for name in adapters}
        self.calm_at = max(end for spans in self._outages.values() for _, end, _ in spans)

    def _plan(self, at):
        chance = self.chance
        flaps = chance.random() < 0.35
        self.story.tally["trouble", "flapping"] += flaps
        at += chance.choice((0, 0, 0.5, 3))
        for _ in range(chance.randint(3, 8) if flaps else 1):
            lasts = chance.choice((3, 12, 40) if flaps else (25, 25, 90, 300, 300, 1500))
            yield at, at + lasts, chance.choice(_TROUBLES)
            at += lasts + chance.choice((0.3, 2, 10))

    def _trouble(self, request):
        spans, now = self._outages[_adapter_of(request)], self.story.now
        return next((trouble for start, end, trouble in spans if start <= now < end), None)

    def refuses(self, request):
        refuses = self._trouble(request) == "refuse"
        self.story.tally["trouble", "refuse"] += refuses
        return refuses

    def serve(self, request, now):
        given = request.headers["Authorization"]
        if given == SETTINGS["TOKEN"] or self.tokens.accepts(given):
            headers = {**request.headers, "Authorization": SETTINGS["TOKEN"]}
            exchange = self._serve_account(replace(request, headers=headers), now)
        else:
            self.story.tally["token", "refused"] += 1
            url = urlsplit(request.url)
            place = (url.netloc, *url.path.split("/")[1:3], "ours")
            exchange = Exchange(place, Reply(401, {}, f"{given} expired".encode()), now, now + 0.1)
        self.arrivals[_adapter_of(request)].append(exchange.arrives_at)
        return exchange

    def _serve_account(self, request, now):
        trouble = self._trouble(request)
        if trouble:
            self.story.tally["trouble", trouble] += 1
        elif request.method == "POST" and step_of(request.headers["Key"]) in self.broken:
            self.story.tally["trouble", "step that always fails"] += 1
            trouble = "broken"
        usual = {"done": 20, "rejected": 1, "reply_lost": now < self.calm_at}
        self.fates = [_FATES.get(trouble, usual).get(fate, 0) for fate in WRITE_FATES]
        self.durations = (TIMEOUT,) if trouble == "hang" else (0.1, 0.1, 1.0)
        self.query_trouble = 0
        exchange = super().serve(request, now)
        if trouble:
            exchange.answer, exchange.is_listing = _ANSWERS[trouble], False
            exchange.is_replay = False
        return exchange
