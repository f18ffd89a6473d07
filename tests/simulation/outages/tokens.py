"""A token server whose tokens expire, and a sender that gets its tokens from there."""

import asyncio
import json

from app.adapters.auth.tokens import TokenSource
from app.adapters.replies.perform import perform
from app.adapters.sender import Sender
from app.adapters.transport import Failure, Reply
from app.policy.model.enums import ErrorCode

PREFIX = "access-token-"
_FAILURES = (
    Failure(ErrorCode.TIMED_OUT, "No reply in time."),
    Reply(503, {}, b""),
    Reply(200, {}, b"<html>Sign in</html>"),
)


class TokenServer:
    def __init__(self, story):
        self.story, self._ends_at = story, {}
        self._life = story.chance.choice((2, 20, 200))
        # It may state the life of its tokens, overstate it, or say nothing.
        self._stated = story.chance.choice((self._life, 3600, None))
        self._failures = story.chance.choice((0, 0.2))

    def accepts(self, authorization):
        return self.story.now < self._ends_at[authorization.removeprefix("Bearer ")]

    async def exchange(self, request, timeout, gate):
        story = self.story
        if story.now < story.destinations.calm_at and story.chance.random() < self._failures:
            story.tally["token", "not issued"] += 1
            return story.chance.choice(_FAILURES)
        token = f"{PREFIX}{len(self._ends_at):05}"
        self._ends_at[token] = story.now + self._life
        body = {"access_token": token, "expires_in": self._stated}
        return Reply(200, {}, json.dumps(body).encode())


class _BlockingSource(TokenSource):
    """Finishes each fetch before it returns, because flights run without an event loop."""

    async def token_for(self, call, clock):
        return asyncio.run(self._with_renewal(call, clock))

    async def _with_renewal(self, call, clock):
        found = await super().token_for(call, clock)
        await asyncio.sleep(0)
        return found


class FlightSender(Sender):
    """The real sender's handling of tokens, with one flight as its only client."""

    def __init__(self, flight, sources):
        self._flight, self._sources = flight, sources

    async def send(self, call, gate, clock):
        return await perform(call, self._flight, gate, clock)

    def _client(self, type_name, client_cert):
        return self

    def _token_source(self, request, client_cert):
        if not self._sources:
            self._sources.append(_BlockingSource(request, self._flight.story.destinations.tokens))
        return self._sources[0]
