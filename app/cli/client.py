"""Calls the API, over HTTP or inside this process. Either way the same views do the work."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any
from urllib.parse import quote, urlsplit

from app import values
from app.cli.local import local_name
from app.cli.options import Place
from app.errors import CounterfoilError
from app.policy.model.trace_context import HEADER, VARIABLE, traceparent_in

_TIMEOUT, _UPLOAD_TIMEOUT, _PART = 60, 600, 64 * 1024


class Upload(bytes):
    """A file that is sent as the body of a request, as it is."""


Send = Callable[[str, str, bytes | None], tuple[int, Iterator[bytes]]]


class Refused(CounterfoilError):
    def __init__(self, problem: dict[str, Any], status: int) -> None:
        self.problem, self.status = problem, status
        self.code, self.errors = problem.get("code", "error"), problem.get("errors", {})
        super().__init__(problem.get("detail", "The server refused the request."))

    def members(self) -> dict[str, Any]:
        return {"errors": self.errors}


class Unreachable(CounterfoilError):
    code = "unreachable"


class Client:
    def __init__(
        self, place: Place, person: str | None = None, create: bool = False, defines: bool = True
    ) -> None:
        """`person` is who acts in local use. With a URL, only the token says that.

        With `defines`, a local store that has no definitions yet is given those of the file.
        """
        if place.url:
            self._send = _by_url(place.url, place.token)
            self._store = f"the store of {urlsplit(place.url).netloc.rpartition('@')[2]}"
        else:
            self._send, self._store = _in_process(place, person, create, defines)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return _decoded(*self._answer(method, path, body))

    def no_worker(self) -> str | None:
        """Return a warning that names the store, if no worker that is alive serves it."""
        with suppress(Unreachable):  # A proxy may not pass this path on.
            answer = _decoded(*self._send("GET", "/readyz", None))
            if answer.get("code") in ("no_worker", "no_scheduler"):
                return (
                    f"No worker serves {self._store}, so nothing is sent or looked up until "
                    "`counterfoil serve` or `counterfoil worker` runs on that store."
                )
        return None

    def stream(self, method: str, path: str) -> Iterator[bytes]:
        return self._answer(method, path, None)[1]

    def _answer(self, method: str, path: str, body: Any) -> tuple[int, Iterator[bytes]]:
        sent = body if body is None or isinstance(body, Upload) else values.encode(body)
        status, parts = self._send(method, f"/api/v1{path}", sent)
        if status >= 300:
            raise Refused(_decoded(status, parts), status)
        return status, parts


def segment(typed: str) -> str:
    """Quote text so that it stays one segment of a URL's path."""
    return quote(typed, safe=":", errors="replace")


def _decoded(status: int, parts: Iterator[bytes]) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(answer := values.decode(b"".join(parts)), dict):
            return answer
    raise Unreachable(f"The server answered {status}, but does not seem to be Counterfoil.")


def _trace() -> dict[str, str]:
    """Return the header for the trace that this command runs in, such as a CI job's."""
    traceparent = traceparent_in(os.environ.get(VARIABLE))
    return {HEADER: traceparent} if traceparent else {}


def _by_url(url: str, token: str | None) -> Send:
    import http.client

    kinds = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
    parts = urlsplit(url)
    if parts.scheme not in kinds or not parts.hostname:
        raise CounterfoilError("--url must start with http:// or https:// and a host.")
    if not token:
        raise CounterfoilError("--url needs a token: pass --token or set COUNTERFOIL_TOKEN.")
    if not (token.isascii() and token.strip().isprintable()):
        raise CounterfoilError("The token contains an invalid character. Copy it again.")
    authorization = f"Bearer {token.strip()}"

    def exchange(method: str, path: str, body: bytes | None) -> Iterator[Any]:
        """Yield the status, and then the body in parts."""
        kind, timeout = "application/json", _TIMEOUT
        if isinstance(body, Upload):
            kind, timeout = "application/octet-stream", _UPLOAD_TIMEOUT
        headers = {"Authorization": authorization, "Content-Type": kind, **_trace()}
        try:
            with closing(kinds[parts.scheme](parts.netloc, timeout=timeout)) as conn:
                conn.request(method, parts.path.rstrip("/") + path, body, headers)
                reply = conn.getresponse()
                if reply.status < 300 and not reply.getheader("Counterfoil-Time"):
                    raise Unreachable(
                        f"{parts.netloc} answered, but does not seem to be Counterfoil."
                    )
                yield reply.status
                while part := reply.read(_PART):
                    yield part
                if reply.length:
                    raise http.client.IncompleteRead(b"", reply.length)
        except (OSError, http.client.HTTPException) as error:
            raise Unreachable(f"No complete answer came from {parts.netloc}: {error}.") from None

    def send(method: str, path: str, body: bytes | None) -> tuple[int, Iterator[bytes]]:
        answer = exchange(method, path, body)
        return next(answer), answer

    return send


def _in_process(place: Place, person: str | None, create: bool, defines: bool) -> tuple[Send, str]:
    """Return how to call the API, and the store's name for messages.

    Whoever can open the database can do anything, so they act as an admin, under their name.
    """
    from app.api.app import create_api
    from app.api.context import LOCAL_ACTOR
    from app.definitions.load import load
    from app.engine.commands.publish import at_start
    from app.policy.access import Actor
    from app.policy.model.enums import Role
    from app.storage.accounts.accounts import is_name

    name = local_name()
    if person is not None:
        if not is_name(person):
            raise CounterfoilError("A name is 1 to 100 letters, digits, spaces and . @ + ' -.")
        name = f"{person} ({name})"

    if create and defines and not (place.database or place.config.exists()):
        load(place.config)  # Fail now, before a store is created in the wrong folder.
    engine = place.engine(create)
    with engine.read_only() as uow:
        is_new = uow.stored_state.definitions is None
    if is_new and defines:
        at_start(engine, load(place.config), str(place.config.absolute()), name)
    client = create_api(engine).test_client()
    environ = {LOCAL_ACTOR: Actor(name, Role.ADMIN)}

    def send(method: str, path: str, body: bytes | None) -> tuple[int, Iterator[bytes]]:
        reply = client.open(path, method=method, data=body, headers=_trace(), environ_base=environ)
        return reply.status_code, reply.iter_encoded()

    store = engine.store.file.resolve() if engine.store.file else engine.store.backend.name
    return send, f"the {'new ' * is_new}store {store}"
