"""Sends requests to Counterfoil. Each is safe to repeat, so it is resent if no answer comes."""

import random
import re
import time
from http.client import HTTPException
from urllib.parse import urlsplit

from counterfoil_client import exact_json
from counterfoil_client.answers import is_answer_to
from counterfoil_client.call import Json
from counterfoil_client.connections import Connections
from counterfoil_client.errors import Refused, Unreachable

_PASSING = (408, 429, 502, 503, 504)
_LONGEST_REQUEST, _SHORTEST_REQUEST = 10.0, 2.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_TRACEPARENT = re.compile("[!-~]{55,512}")


class Link:
    def __init__(self, url: str, token: str, patience: float) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError("Counterfoil's URL is http:// or https:// and a host, with no user.")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("The token contains an invalid character.")
        self._url, self.patience = url.rstrip("/"), patience
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.connections = Connections(urlsplit(self._url))

    def ask(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        patience: float | None = None,
        traceparent: str | None = None,
    ) -> Json:
        content = None if body is None else exact_json.dumps(body).encode()
        headers = self._headers
        # A malformed trace must not fail the work. The server ignores one too.
        if traceparent and _TRACEPARENT.fullmatch(traceparent):
            headers = {**headers, "traceparent": traceparent}
        give_up_at = time.monotonic() + (self.patience if patience is None else patience)
        pause = _FIRST_PAUSE
        while True:
            timeout = min(max(give_up_at - time.monotonic(), _SHORTEST_REQUEST), _LONGEST_REQUEST)
            try:
                reply = self.connections.send(method, f"/api/v1{path}", content, headers, timeout)
                return self._read(path, *reply)
            except (OSError, HTTPException) as error:
                if time.monotonic() + pause >= give_up_at:
                    raise Unreachable(f"No answer came from {self._url}: {error}") from error
            time.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, _LONGEST_PAUSE)

    def _read(self, path: str, status: int, text: bytes) -> Json:
        try:
            document = exact_json.loads(text)
        except ValueError:
            document = None
        if status in _PASSING or (status >= 500 and not isinstance(document, dict)):
            raise HTTPException(f"the answer was HTTP {status}")
        if not isinstance(document, dict) or (status < 300 and not is_answer_to(path, document)):
            detail = f"{self._url} answered HTTP {status}, but does not seem to be Counterfoil."
            raise Refused.of(status, {"detail": detail})
        if status >= 300:
            raise Refused.of(status, document)
        return document
