"""The API, by URL or inside this process. Either way the same views do the work."""

import getpass
from collections.abc import Callable
from typing import Any

from app import values
from app.cli.options import Place
from app.errors import CounterfoilError

Send = Callable[[str, str, bytes | None], tuple[int, bytes]]
_TIMEOUT = 60


class Refused(CounterfoilError):
    def __init__(self, problem: dict[str, Any]) -> None:
        self.code, self.errors = problem.get("code", "error"), problem.get("errors", {})
        super().__init__(problem.get("detail", "The server refused the request."))

    def members(self) -> dict[str, Any]:
        return {"errors": self.errors}


class Unreachable(CounterfoilError):
    code = "unreachable"


class Client:
    def __init__(self, place: Place) -> None:
        self._send = _by_url(place.url, place.token) if place.url else _in_process(place)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        sent = None if body is None else values.encode(body)
        status, content = self._send(method, f"/api/v1{path}", sent)
        try:
            answer = values.decode(content)
        except ValueError:
            raise Unreachable(
                f"The server answered {status}, and not as Counterfoil does."
            ) from None
        if status >= 300:
            raise Refused(answer)
        return answer


def _by_url(url: str, token: str | None) -> Send:
    import http.client
    from contextlib import closing
    from urllib.parse import urlsplit

    kinds = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
    parts = urlsplit(url)
    if parts.scheme not in kinds or not parts.hostname:
        raise CounterfoilError("--url must start with http:// or https:// and a host.")
    if not token:
        raise CounterfoilError("--url needs a token: pass --token or set COUNTERFOIL_TOKEN.")
    headers = {"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"}

    def send(method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        try:
            with closing(kinds[parts.scheme](parts.netloc, timeout=_TIMEOUT)) as link:
                link.request(method, parts.path.rstrip("/") + path, body, headers)
                reply = link.getresponse()
                return reply.status, reply.read()
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"No answer came from {parts.netloc}: {error}.") from None

    return send


def _in_process(place: Place) -> Send:
    """Whoever can open the database can do anything, so they act as an admin, under their name."""
    from app.api.app import create_api
    from app.api.context import LOCAL_ACTOR
    from app.definitions.load import load
    from app.engine.controls import publish
    from app.policy.access import Actor
    from app.policy.vocabulary import Role

    if not (place.database or place.config.exists()):
        load(place.config)  # Says what is missing, before a store is made in the wrong folder.
    engine = place.engine()
    with engine.reading() as desk:
        is_new = desk.conditions.definitions is None
    if is_new:
        publish(engine, load(place.config))
    client = create_api(engine).test_client()
    environ = {LOCAL_ACTOR: Actor(f"local:{getpass.getuser()}", Role.ADMIN)}

    def send(method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        reply = client.open(path, method=method, data=body, environ_base=environ)
        return reply.status_code, reply.get_data()

    return send
