"""Sends a call through the client of its adapter type."""

import asyncio
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol, cast

from app.adapters.auth.tokens import Token, TokenSource
from app.adapters.call import AttemptResult, Call, Clock, crashed, interrupted
from app.adapters.health import check_health, shares_origin
from app.adapters.registry import IMPLEMENTATIONS, definition_for
from app.adapters.rendering import Request
from app.adapters.transport import Gate, Transport
from app.definitions.adapters.http import Http
from app.policy.classify import tokens
from app.policy.model.attempt import Observation
from app.policy.model.enums import ErrorCode
from app.policy.model.frozen import replace


class Client(Protocol):
    """Sends the calls of one adapter type.

    Its constructor takes the definitions' folder, and a client certificate if its calls have one.
    """

    async def send(self, call: Call, gate: Gate, clock: Clock) -> AttemptResult:
        """Send at most once, and only after `gate.enter()` has returned True.

        This must return even on an error or when cancelled, because every attempt must be recorded.
        """

    async def close(self) -> None: ...


class Sender:
    def __init__(self, folder: Path) -> None:
        """Load every client. Relative paths in definitions are resolved against `folder`."""
        self._folder = folder
        self._classes = {
            name: resolve_name(row.client) for name, row in IMPLEMENTATIONS.items() if row.client
        }
        # Each client certificate has its own clients, so that no connection serves two of them.
        self._clients: dict[tuple[str, str | None], Client] = {
            (name, None): make(folder) for name, make in self._classes.items()
        }
        self._token_sources: dict[tuple[object, ...], TokenSource] = {}

    async def perform(self, call: Call, gate: Gate, clock: Clock) -> AttemptResult:
        """Get the call's token and check the destination's health, if it needs them. Then send."""
        credentials, token, unsent = call.rendered.credentials, None, None
        try:
            if credentials.token_request:
                source = self._token_source(credentials.token_request, credentials.client_cert)
                found = await source.token_for(call, clock)
                if isinstance(found, Observation):
                    return AttemptResult(found)
                token = found
                call = _with_token(call, token.value, tuple(source.issued))
            if call.health is not None:
                client_cert = credentials.client_cert if shares_origin(call) else None
                unsent = await check_health(call, self._http(client_cert), clock)
        except asyncio.CancelledError:
            return AttemptResult(interrupted(gate.passed, clock()))
        except Exception as error:
            return AttemptResult(crashed(error, gate.passed, clock()))
        type_name = definition_for(call.adapter, call.attempt.kind).type_name
        client = self._client(type_name, credentials.client_cert)
        result = AttemptResult(unsent) if unsent else await client.send(call, gate, clock)
        return _after_use(token, result) if token else result

    async def close(self) -> None:
        for source in self._token_sources.values():
            await source.close()
        for client in self._clients.values():
            await client.close()

    def _client(self, type_name: str, client_cert: str | None) -> Client:
        if (key := (type_name, client_cert)) not in self._clients:
            self._clients[key] = self._classes[type_name](self._folder, client_cert)
        return self._clients[key]

    def _http(self, client_cert: str | None) -> Transport:
        return cast("Transport", self._client(Http.type_name, client_cert))

    def _token_source(self, request: Request, client_cert: str | None) -> TokenSource:
        route = (request.url, request.ca_file, request.proxy, client_cert)
        key = (*route, request.body, *request.headers.values())
        if key not in self._token_sources:
            self._token_sources[key] = TokenSource(request, self._http(client_cert))
        return self._token_sources[key]


def _with_token(call: Call, token: str, issued: tuple[str, ...]) -> Call:
    second = call.under_old_key and _with_token(call.under_old_key, token, issued)
    secrets = (*call.secrets, token, *issued)
    return replace(call, token=token, secrets=secrets, under_old_key=second)


def _after_use(token: Token, result: AttemptResult) -> AttemptResult:
    """Discard a token that was refused, so that the next attempt gets a new one."""
    observation = result.observation
    token.was_accepted |= tokens.shows_acceptance(observation.outcome)
    if observation.code is not ErrorCode.SIGN_IN_FAILED:
        return result
    token.discard()
    code = tokens.code_for_refusal(token.was_accepted)
    return replace(result, observation=replace(observation, code=code))
