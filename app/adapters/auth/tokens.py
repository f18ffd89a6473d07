"""Fetches OAuth 2.0 access tokens, and keeps them in this process's memory."""

import asyncio
import math
import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from app.adapters.call import Call, Clock
from app.adapters.rendering import Request
from app.adapters.transport import Failure, Gate, Reply, Transport
from app.definitions.expressions.templates import RenderError
from app.policy.classify import named_times
from app.policy.classify.http import outcome_without_reply
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode
from app.policy.privacy import redaction

_TOKEN = re.compile(r"[!-~]{1,16384}")
_SECONDS = re.compile(r"-?[0-9]{1,12}(\.[0-9]+)?")
_REMEMBERED = 4


@dataclass
class Token:
    value: str = field(repr=False)
    renew_at: float
    use_until: float
    was_accepted: bool = False

    def discard(self) -> None:
        self.use_until = -math.inf


class TokenSource:
    """Holds the token for one token request. Calls that need a new one share one fetch."""

    def __init__(self, request: Request, transport: Transport) -> None:
        self._request, self._transport = request, transport
        self._token: Token | None = None
        # By timeout, so that no call waits longer for a token than its own adapter allows.
        self._fetching: dict[float, asyncio.Task[Token | Observation]] = {}
        self.issued: deque[str] = deque(maxlen=_REMEMBERED)  # The latest tokens, for redaction.

    async def token_for(self, call: Call, clock: Clock) -> Token | Observation:
        """Return a token, or the observation of an attempt that could not get one."""
        token, now = self._token, clock()
        if token is None or now >= token.use_until:
            # The shield keeps one cancelled call from ending the fetch for the others.
            return await asyncio.shield(self._fetch_once(call, clock))
        if now >= token.renew_at:
            # Calls go on with the old token meanwhile. If this fetch fails, another follows later.
            token.renew_at = (now + token.use_until) / 2
            self._fetch_once(call, clock)
        return token

    async def close(self) -> None:
        for task in self._fetching.values():
            task.cancel()
        await asyncio.gather(*self._fetching.values(), return_exceptions=True)

    def _fetch_once(self, call: Call, clock: Clock) -> asyncio.Task[Token | Observation]:
        timeout = call.attempt.timeout
        if timeout not in self._fetching or self._fetching[timeout].done():
            self._fetching[timeout] = asyncio.create_task(self._fetch(timeout, call.secrets, clock))
        return self._fetching[timeout]

    async def _fetch(
        self, timeout: float, secrets: tuple[str, ...], clock: Clock
    ) -> Token | Observation:
        asked_at = clock()
        answer = await self._transport.exchange(self._request, timeout, Gate(lambda: True))
        found = answer.detail if isinstance(answer, Failure) else _read(answer, asked_at)
        if isinstance(found, Token):
            self._token = found
            self.issued.append(found.value)
            return found
        now, detail = clock(), f"The token endpoint gave no access token. {found}"
        return Observation(
            outcome_without_reply(may_have_sent=False),
            now,
            ErrorCode.SIGN_IN_FAILED,
            retry_at=named_times.retry_after(answer.headers or {}, now),
            detail=redaction.excerpt(detail, (*secrets, *self.issued)),
        )


def _read(reply: Reply, asked_at: float) -> Token | str:
    """Return the reply's token, or say why it has none.

    The body is never quoted whole, because it may hold a token that we cannot recognise.
    """
    try:
        body: dict[str, Any] = reply.json if isinstance(reply.json, dict) else {}
    except RenderError:
        body = {}
    value, said = body.get("access_token"), [body.get("error"), body.get("error_description")]
    is_success = 200 <= reply.status < 300
    if not value and (words := [each for each in said if isinstance(each, str)]):
        return f"It answered {reply.status}: {', '.join(words)}"
    if not is_success:
        return f"It answered {reply.status}."
    if not (isinstance(value, str) and _TOKEN.fullmatch(value)):
        return "Its reply is not a JSON object with a usable `access_token`."
    if str(body.get("token_type") or "bearer").lower() != "bearer":
        return "Its `token_type` is not Bearer."
    if not _SECONDS.fullmatch(seconds := str(body.get("expires_in"))):
        return Token(value, math.inf, math.inf)  # It is used until the destination refuses it.
    life = float(seconds)
    ends_at = asked_at + life
    return Token(value, ends_at - min(life / 4, 300), ends_at - min(life / 10, 30))
